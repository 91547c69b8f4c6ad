"""Sweeps, top-k and tables of several metrics by slice, against scikit-learn on each slice's own rows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import crosstally as ct
from tests.optional import drop_in, torch

RANDOM = np.random.default_rng(0)
TRUTH, COUNTRY = RANDOM.integers(2, size=600), RANDOM.choice(["DE", "FR", "US"], 600)
SCORES = (TRUTH + RANDOM.normal(size=600)).round(2)
TAGS = RANDOM.integers(2, size=(200, 4))
TAG_SCORES = (TAGS * np.arange(4) + RANDOM.normal(size=TAGS.shape)).round(2)
CLASSES = RANDOM.integers(4, size=600)
PROBABILITIES = RANDOM.dirichlet(np.ones(4), 600)
ORACLES = {"roc_auc": sklearn.metrics.roc_auc_score, "average_precision": sklearn.metrics.average_precision_score}


@pytest.mark.parametrize("metric", ORACLES)
def test_each_slice_has_its_own_sweep(metric):
    sweeps = ct.sweep(TRUTH, SCORES, by=COUNTRY)
    expected = [ORACLES[metric](TRUTH[key == COUNTRY], SCORES[key == COUNTRY]) for key in sweeps]
    assert [getattr(sweep, metric)() for sweep in sweeps.values()] == pytest.approx(expected)
    assert sweeps.mean(metric) == pytest.approx(np.mean(expected))
    assert sweeps.to_pandas(metric)[metric].tolist() == pytest.approx(expected)
    assert f"{expected[0]:.4f}" in sweeps.table(metric) or f"{expected[0]:.2%}" in sweeps.table(metric)
    assert sweeps.total() == ct.sweep(TRUTH, SCORES)


def test_sweeps_by_several_columns():
    frame = pd.DataFrame({"y": TRUTH, "s": SCORES, "country": COUNTRY, "half": np.arange(600) // 300})
    rows = frame[(frame.country == "FR") & (frame.half == 1)]
    assert ct.sweep("y", "s", by=["country", "half"], data=frame)["FR", 1] == ct.sweep(rows.y, rows.s)


def in_batches():
    acc = ct.SweepAccumulator(axis=-1)
    for rows in np.split(np.arange(200), [1, 70]):
        acc.update(TAGS[rows], TAG_SCORES[rows])
    return acc.groups()


def from_lists(path):
    frame = pd.DataFrame({"y": TAGS.tolist(), "s": TAG_SCORES.tolist()})
    frame.to_parquet(path) if path.endswith("parquet") else frame.to_json(path, orient="records", lines=True)
    return ct.sweep("y", "s", axis=-1, data=path)


MULTILABEL = {
    "arrays": lambda: ct.sweep(TAGS, TAG_SCORES, axis=-1),
    "transposed": lambda: ct.sweep(TAGS.T, TAG_SCORES.T, axis=0),
    "accumulator": in_batches,
    "parquet": lambda: from_lists("a.parquet"),
    "json": lambda: from_lists("a.jsonl"),
}


@pytest.mark.parametrize("route", MULTILABEL)
def test_each_label_of_a_table_has_its_own_sweep(folder, route):
    sweeps = MULTILABEL[route]()
    for metric, oracle in ORACLES.items():
        assert sweeps.mean(metric) == pytest.approx(oracle(TAGS, TAG_SCORES, average="macro"))
        assert getattr(sweeps.total(), metric)() == pytest.approx(oracle(TAGS, TAG_SCORES, average="micro"))


def test_a_metric_sweeps_each_label():
    metric = drop_in.SweepMetric(["macro_roc_auc", "average_precision"], num_labels=4)
    metric.update(torch.tensor(TAG_SCORES), torch.tensor(TAGS))
    found = metric.compute()
    assert found["macro_roc_auc"].item() == pytest.approx(ORACLES["roc_auc"](TAGS, TAG_SCORES))
    expected = ORACLES["average_precision"](TAGS[:, 3], TAG_SCORES[:, 3])
    assert found["average_precision_3"].item() == pytest.approx(expected)


def test_the_command_sweeps_slices_and_labels(cli):
    pd.DataFrame({"y": TRUTH, "s": SCORES, "country": COUNTRY}).to_csv("a.csv", index=False)
    flags = ("sweep", "a.csv", "--truth", "y", "--score", "s", "--by", "country")
    groups = json.loads(cli(*flags, "--json", "--save", "a.json"))["groups"]
    assert groups[0]["roc_auc"] == pytest.approx(ORACLES["roc_auc"](TRUTH[COUNTRY == "DE"], SCORES[COUNTRY == "DE"]))
    assert cli("merge", "a.json") == cli(*flags, "--html", "a.html", "--plot", "a.png")
    np.save("y.npy", TAGS)
    np.save("s.npy", TAG_SCORES)
    found = json.loads(cli("sweep", "--truth", "y.npy", "--score", "s.npy", "--axis", "-1", "--json"))
    assert found["roc_auc"] == pytest.approx(ORACLES["roc_auc"](TAGS, TAG_SCORES))


def test_sliced_sweeps_add_save_and_pickle(folder):
    whole = ct.sweep(TRUTH, SCORES, by=COUNTRY)
    order = np.argsort(COUNTRY)
    assert sum(ct.sweep(TRUTH[rows], SCORES[rows], by=COUNTRY[rows]) for rows in np.split(order, 2)) == whole
    whole.save("a.json")
    assert ct.load("a.json") == pickle.loads(pickle.dumps(whole)) == whole


@pytest.mark.parametrize("keep", ["cells", "margins"])
def test_top_k_of_each_slice(backend, keep):
    groups = ct.count_by(CLASSES, scores=PROBABILITIES, by=COUNTRY, top_k=(2, 3), keep=keep, backend=backend)
    for key, cm in {**groups, None: groups.total()}.items():
        rows = slice(None) if key is None else key == COUNTRY
        for k in (2, 3):
            expected = sklearn.metrics.top_k_accuracy_score(CLASSES[rows], PROBABILITIES[rows], k=k)
            assert cm.top_k_accuracy(k) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(groups + groups)).mean("top_2_accuracy") == groups.mean("top_2_accuracy")


def test_the_calibration_of_several_classes_is_that_of_the_top_label():
    top, is_right = PROBABILITIES.max(1), PROBABILITIES.argmax(1) == CLASSES
    bins = [rows for at in range(15) if (rows := (top * 15).astype(int) == at).any()]
    expected = sum(rows.mean() * abs(is_right[rows].mean() - top[rows].mean()) for rows in bins)
    halves = [ct.sweep(CLASSES[rows], PROBABILITIES[rows]) for rows in (slice(300), slice(300, None))]
    assert pickle.loads(pickle.dumps(sum(halves))).calibration(bins=15).error == pytest.approx(expected)


def test_a_table_of_several_metrics():
    pred = (SCORES > 0.5).astype(int)
    groups = ct.count_by(TRUTH, pred, by=COUNTRY)
    frame = groups.to_pandas(["accuracy", "recall", "selection_rate"], label=1)
    assert frame["selection_rate"].tolist() == pytest.approx(pd.Series(pred).groupby(COUNTRY).mean().tolist())
    assert frame["recall_low"].tolist() == groups.to_pandas("recall", label=1)["low"].tolist()
    assert "selection rate of 1" in groups.table(["accuracy", "selection_rate"], label=1)


def test_a_cell_by_its_labels_and_flat_metrics():
    cm = ct.count(["A", "A", "B"], ["B", "A", "B"])
    assert (cm["A", "B"], cm["B", "A"]) == (1, 0)
    assert cm.to_dict(["accuracy", "recall"]) == {"accuracy": 2 / 3, "recall_A": 0.5, "recall_B": 1}
    with pytest.raises(ct.InputError, match="'C'"):
        cm["A", "C"]


def test_rules_at_a_threshold_of_a_multilabel_sweep_apply_to_its_labels(cli):
    np.save("y.npy", TAGS)
    np.save("s.npy", TAG_SCORES)
    macro = sklearn.metrics.f1_score(TAGS, TAG_SCORES >= 0.5, average="macro")
    recall = sklearn.metrics.recall_score(TAGS[:, 3], TAG_SCORES[:, 3] >= 0.5)
    rules = [f"macro_f1>={macro - 1e-9}", f"macro_f1<={macro + 1e-9}", f"recall:3>={recall}", f"recall:3<={recall}"]
    flags = ["sweep", "--truth", "y.npy", "--score", "s.npy", "--axis", "-1", "--at", "0.5"]
    flags += [f"--require={rule}" for rule in rules]
    assert json.loads(cli(*flags, "--json"))["matrix"]["macro_f1"] == pytest.approx(macro)
    assert f"{macro:.4f}" in cli(*flags)


def test_sweeps_of_several_classes_default_to_their_macro_auc():
    sweeps = ct.sweep(CLASSES, PROBABILITIES, by=COUNTRY)
    rows = COUNTRY == "DE"
    expected = ORACLES["roc_auc"](CLASSES[rows], PROBABILITIES[rows], multi_class="ovr")
    assert sweeps.to_dict()["groups"][0]["score"] == pytest.approx(expected)
    with pytest.raises(ct.InputError, match="each row by itself"):
        ct.sweep(CLASSES, PROBABILITIES, axis=-1)


def test_a_label_without_positives_can_enter_a_mean_as_zero():
    sweeps = ct.sweep([[1, 0], [0, 0]], [[0.9, 0.1], [0.2, 0.3]], axis=-1)
    assert (sweeps.mean("average_precision"), sweeps.mean("average_precision", zero_division=0)) == (1, 0.5)
