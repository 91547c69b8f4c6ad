"""Intervals and tests that take clusters as independent."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics

import crosstally as ct
from tests.helpers import slow_on_numba
from tests.optional import da, sms, torch
from tests.stats.samples import clustered, coverage

IDS, TRUTH, SCORES, OTHER = clustered(np.random.default_rng(0), 30, models=2)
PRED = (SCORES >= 0).astype(int)


def jackknife(score, ids):
    """The estimate, its standard error and its degrees of freedom. `score` takes a mask of the rows."""
    estimate = score(np.ones(len(ids), bool))
    changes = np.array([score(ids != each) for each in np.unique(ids)]) - estimate
    size = len(changes)
    kurtosis = size * np.sum(changes**4) / np.sum(changes**2) ** 2
    return estimate, np.sqrt((size - 1) / size * np.sum(changes**2)), min(size - 1, 2 * size / (kurtosis - 1))


def logit_interval(score, ids):
    estimate, error, freedom = jackknife(score, ids)
    return estimate, *expit(logit(estimate) + stats.t.ppf([0.025, 0.975], freedom) * error / estimate / (1 - estimate))


def ends(result, metric="macro_f1", **arguments):
    return pytest.approx(result.interval(metric, **arguments)[:3], rel=1e-9)


def many_classes(classes, rows=3000, clusters=12):
    random = np.random.default_rng(classes)
    ids, truth = random.integers(clusters, size=rows), random.integers(classes, size=rows)
    scores = random.random((rows, classes)) + np.eye(classes)[truth] * (ids[:, None] / clusters)
    return ids, truth, scores


@slow_on_numba
@pytest.mark.parametrize("classes", [3, 70, 400])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_an_interval_is_the_jackknifes(count, classes, is_weighted):
    ids, truth, scores = many_classes(classes)
    weights = np.random.default_rng(0).random(len(ids)) if is_weighted else np.ones(len(ids))
    cm = count(truth, scores=scores, top_k=2, cluster=ids, sample_weight=weights if is_weighted else None)
    pred, ranks = scores.argmax(1), (scores > scores[np.arange(len(ids)), truth, None]).sum(1)
    oracles = {
        "accuracy": lambda k: np.average((truth == pred)[k], weights=weights[k]),
        "top_2_accuracy": lambda k: np.average(ranks[k] < 2, weights=weights[k]),
        "macro_f1": lambda k: metrics.f1_score(truth[k], pred[k], average="macro", sample_weight=weights[k]),
    }
    for name in ("accuracy", "top_2_accuracy"):
        assert logit_interval(oracles[name], ids) == ends(cm, name)
    estimate, low, high = logit_interval(oracles["macro_f1"], ids)
    # With 7 rows a class, macro F1 is biased by enough to be corrected.
    bias = 11 * (np.mean([oracles["macro_f1"](ids != each) for each in range(12)]) - estimate) * (classes == 400)
    found = cm.interval("macro_f1")
    assert (found.estimate, (found.low + found.high) / 2) == pytest.approx((estimate, (low + high) / 2 - bias))
    # Weights widen it by a twentieth over a class's rows, at each end.
    assert found.high - found.low == pytest.approx(high - low + is_weighted * 0.1 * classes / 3000, abs=classes / 5e4)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_a_sweeps_interval_and_a_paired_test_are_the_jackknifes(metric):
    def oracle(scores):
        return lambda k: getattr(metrics, f"{metric}_score")(TRUTH[k], scores[k])

    sweep = ct.sweep(TRUTH, SCORES, cluster=IDS)
    assert sweep.interval(metric)[:3] == pytest.approx(logit_interval(oracle(SCORES), IDS), abs=2e-4)
    grid = ct.sweep(TRUTH, SCORES, cluster=IDS, exact=False)
    assert grid.interval(metric)[:3] == pytest.approx(sweep.interval(metric)[:3], abs=2e-3)
    assert sweep.at(0).matrix.interval("mcc")[:3] == ends(ct.count(TRUTH, PRED, cluster=IDS), "mcc")
    difference, error, freedom = jackknife(lambda k: oracle(OTHER)(k) - oracle(SCORES)(k), IDS)
    found = ct.compare(TRUTH, SCORES, OTHER, metric=metric, cluster=IDS)
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(difference) / error, freedom), rel=0.01)


def test_two_grids_of_a_few_rows_are_compared():
    truth = np.array([0, 1, 0, 1, 1, 0, 0, 1])
    first = np.array([0.1, 0.9, 0.4, 0.3, 0.8, 0.2, 0.6, 0.7])
    second = np.array([0.2, 0.4, 0.5, 0.6, 0.7, 0.1, 0.9, 0.8])
    kept = np.arange(8) > 0
    before, after = (metrics.roc_auc_score(truth[kept], scores[kept]) for scores in (first, second))
    found = ct.compare(truth, first, second, metric="roc_auc", exact=False, where=kept)
    assert found.difference == pytest.approx(after - before)


def test_a_paired_test_of_labels_is_the_jackknifes():
    other = OTHER >= 0
    difference, error, freedom = jackknife(lambda k: np.mean((other == TRUTH)[k] * 1 - (PRED == TRUTH)[k]), IDS)
    found = ct.compare(TRUTH, PRED, other * 1, cluster=IDS)
    assert found[:4] == pytest.approx(
        (
            difference,
            *stats.t.interval(0.95, freedom, difference, error),
            2 * stats.t.sf(abs(difference) / error, freedom),
        )
    )
    assert ct.leaderboard(TRUTH, {"a": PRED, "b": other * 1}, cluster=IDS).pairwise()["a", "b"] == found
    assert "30 clusters as independent" in str(found)
    assert found.rows_needed(0.01) > 1.5 * ct.compare(TRUTH, PRED, other * 1).rows_needed(0.01)


def test_no_error_at_all_gives_wilsons_interval_of_the_clusters():
    found = ct.count(TRUTH, TRUTH.copy(), cluster=IDS).interval("accuracy")
    assert found[1:3] == pytest.approx(sms.proportion_confint(30, 30, method="wilson"))


@slow_on_numba
@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), clusters=st.sampled_from([8, 1024, 1025, 4000]), parts=st.integers(2, 5))
@pytest.mark.parametrize("is_sliced", [False, True])
def test_the_batches_do_not_matter(backend, is_sliced, seed, clusters, parts):
    random = np.random.default_rng(seed)
    ids = random.permutation(np.arange(9000) % clusters) * 7919 - 50
    truth, pred, by = random.integers(3, size=(3, 9000))
    pred = np.where(ids % 3, truth, pred)
    function, slices = (ct.count_by, lambda rows: {"by": by[rows]}) if is_sliced else (ct.count, lambda rows: {})
    whole = function(truth, pred, cluster=ids, backend=backend, **slices(slice(None)))
    cut = np.array_split(random.permutation(9000), parts)
    acc = ct.Accumulator(backend=backend)
    for rows, kind in zip(cut, [np.int64, str, float, np.int32, object], strict=False):
        acc.update(truth[rows], pred[rows], cluster=ids[rows].astype(kind), **slices(rows))
    added = sum(pickle.loads(pickle.dumps(function(truth[k], pred[k], cluster=ids[k], **slices(k)))) for k in cut)
    for found in (acc.groups() if is_sliced else acc.compute(), added):
        for ours, theirs in [(found.total(), whole.total()), (found[1], whole[1])] if is_sliced else [(found, whole)]:
            assert ours.interval("macro_f1")[:3] == ends(theirs)


@slow_on_numba
@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("clusters", [30, 3000])
def test_every_route_gives_one_interval(small_blocks, backend, clusters):
    ids, truth, scores = clustered(np.random.default_rng(1), clusters, size=30 if clusters < 100 else 1)
    frame = pd.DataFrame({"y": truth, "s": scores, "p": (scores >= 0) * 1, "id": ids, "g": ids % 2})
    frame.to_csv("a.csv")
    frame.to_parquet("a.parquet", row_group_size=700)
    frame.assign(id=ids.astype(str)).to_json("a.jsonl", orient="records", lines=True, double_precision=15)
    cm, sweep = ct.count(truth, frame.p, cluster=ids), ct.sweep(truth, scores, cluster=ids)
    for data in (frame, "a.csv", "a.parquet", "a.jsonl", pa.Table.from_pandas(frame).to_reader(500)):
        assert ct.count("y", "p", cluster="id", data=data, backend=backend, threads=3).interval("mcc")[:3] == ends(
            cm, "mcc"
        )
    for data in (frame, "a.csv", "a.parquet"):
        sweeps = ct.sweep("y", "s", by="g", cluster="id", data=data, backend=backend, threads=3)
        assert sweeps.total().interval()[:3] == ends(sweep, "roc_auc")
    lazy = [da.from_array(each, 900) for each in (truth, frame.p.to_numpy(), ids)]
    assert ct.count(*lazy[:2], cluster=lazy[2]).interval("mcc")[:3] == ends(cm, "mcc")
    for result, metric in ((cm, "mcc"), (sweep, "roc_auc")):
        result.save("saved.json")
        assert ct.load("saved.json").interval(metric)[:3] == ends(result, metric)


@pytest.mark.slow
@pytest.mark.parametrize("clusters", [30, 3000])
def test_a_device_gives_the_same(clusters):
    ids, truth, scores, other = clustered(np.random.default_rng(1), clusters, size=9, models=2)
    options = {"threshold": 0, "by": ids % 2, "cluster": ids}
    tensors = {name: torch.tensor(value) if name != "threshold" else value for name, value in options.items()}
    y, a, b = map(torch.tensor, (truth, scores, other))
    found, expected = ct.count_by(y, scores=a, backend="torch", **tensors), ct.count_by(truth, scores=scores, **options)
    assert found[1].interval("mcc")[:3] == ends(expected[1], "mcc")
    found, expected = ct.compare(y, a, b, backend="torch", **tensors), ct.compare(truth, scores, other, **options)
    assert found[1][:4] == pytest.approx(expected[1][:4])
    sweep = ct.sweep(y, a, cluster=tensors["cluster"], backend="torch")
    assert sweep.interval()[:3] == pytest.approx(
        ct.sweep(truth, scores, cluster=ids, exact=False).interval()[:3], abs=2e-3
    )


def masks(images, side=8, seed=0):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=(images, side, side))
    is_wrong = random.random(truth.shape) < random.beta(1, 4, (images, 1, 1))
    return truth, np.where(is_wrong, random.integers(3, size=truth.shape), truth)


@slow_on_numba
@pytest.mark.parametrize(("images", "side"), [(20, 8), (20, 70), (1500, 4)])
def test_each_sample_is_a_cluster_unasked(backend, images, side):
    truth, pred = masks(images, side)
    named = ct.count(truth.ravel(), pred.ravel(), cluster=np.arange(images).repeat(side**2))
    acc, by_image = ct.Accumulator(num_classes=3, backend=backend), ct.Accumulator(axis=0, backend=backend)
    for rows in np.array_split(np.arange(images), 7):
        acc.update(truth[rows], pred[rows])
        by_image.update(truth[rows], pred[rows])
    restored = ct.Accumulator(num_classes=3)
    restored.load_state_dict(json.loads(json.dumps(acc.state_dict())))
    half = images // 2
    results = [
        ct.count(truth, pred, backend=backend),
        ct.count(truth, pred, cluster=np.arange(images), backend=backend),
        ct.count(np.asfortranarray(truth), pred, backend=backend),
        ct.count(truth, scores=np.eye(3)[pred], backend=backend),
        ct.count(*(pa.array(list(side.reshape(images, -1))) for side in (truth, pred)), backend=backend),
        ct.count(*(da.from_array(side, (7 + images // 4, 5, -1)) for side in (truth, pred))),
        ct.count(truth[:half], pred[:half]) + ct.count(truth[half:], pred[half:]),
        ct.count_by(truth, pred, axis=0, backend=backend).total(),
        ct.count_by(truth, pred, axis=1, backend=backend).total(),
        ct.count_by(truth, pred, by=np.arange(images) % 2, backend=backend).total(),
        acc.compute(),
        restored.compute(),
        by_image.compute(),
    ]
    assert [result.interval("macro_f1")[:3] for result in results] == [ends(named)] * len(results)
    assert "samples as independent" in acc.compute().report()


def test_lists_in_files_are_clusters_and_gates_follow(cli):
    truth, pred = (side.reshape(20, -1) for side in masks(20))
    for number, rows in enumerate((slice(0, 9), slice(9, None))):
        frame = pd.DataFrame({"y": list(truth[rows]), "p": list(pred[rows])})
        frame.to_json(f"{number}.jsonl", orient="records", lines=True)
        frame.to_parquet(f"{number}.parquet")
    expected = ct.count(truth, pred).interval("accuracy")
    for files in ("*.jsonl", "*.parquet"):
        found = json.loads(cli("score", files, "--truth", "y", "--pred", "p", "--json"))
        assert (found["intervals"]["accuracy"], found["independent"]) == (pytest.approx(expected[1:3]), "samples")
    assert expected.low < ct.count(truth.ravel(), pred.ravel()).interval("accuracy").low - 0.01


def test_the_samples_of_a_sweep_are_clusters():
    truth, scores = TRUTH[:1000].reshape(20, 5, 10), SCORES[:1000].reshape(20, 5, 10)
    named = ct.sweep(TRUTH[:1000], SCORES[:1000], cluster=np.arange(1000) // 50)
    table = np.stack([-scores, scores], -1)
    acc = ct.SweepAccumulator(softmax=False)
    for rows in (slice(0, 7), slice(7, None)):
        acc.update(truth[rows], table[rows])
    for found in (acc.compute()[1], ct.sweep(truth, scores, axis=0).total()):
        assert found.interval()[:3] == ends(named, "roc_auc")


def test_each_label_of_a_table_keeps_its_own_interval():
    truth, pred = (side.reshape(40, -1)[:, :6] > 0 for side in masks(40))
    labels = pickle.loads(pickle.dumps(ct.count_by(truth, pred, axis=-1)))
    assert labels[2].interval("accuracy") == ct.count(truth[:, 2], pred[:, 2]).interval("accuracy")
    assert labels.total().interval("mcc")[:3] == ends(
        ct.count(truth.ravel(), pred.ravel(), cluster=np.arange(240) // 6), "mcc"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda y, p: ct.count(y[:1], p[:1]), "one sample"),
        (lambda y, p: ct.count_by(y, p, axis=0)[3], "one sample"),
        (lambda y, p: ct.count(y, p, cluster=np.arange(20) % 3), "3 clusters, which are too few"),
        (lambda y, p: ct.count(y, p, num_classes=50_000), "many classes.*cluster="),
        (lambda y, p: ct.count(y, p) + ct.count(y.ravel(), p.ravel()), "others are not"),
    ],
)
def test_where_no_interval_would_hold_there_is_none(make, message):
    cm = make(*masks(20))
    for call in (lambda: cm.interval("accuracy"), cm.baseline_test):
        with pytest.raises(ct.InputError, match=message):
            call()
    assert "% to" not in cm.report()
    assert "Intervals are left out" in cm.report()
    assert cm.to_dict()["majority_p_value"] is cm.to_dict()["intervals"]["mcc"] is None


def test_a_comparison_of_one_sample_has_no_p_value():
    (truth, a), b = masks(1), masks(1, seed=1)[1]
    found = ct.compare(truth, a, b)
    assert np.isnan([found.p_value, found.low]).all()
    assert "one sample" in str(found)
    assert not any(each.significant for each in ct.leaderboard(truth, {"a": a, "b": b}).values())
    with pytest.raises(ct.InputError, match="too few"):
        ct.compare(TRUTH, PRED, 1 - PRED, cluster=IDS % 2)


def test_a_counted_row_needs_a_cluster(backend, cli):
    for function in (ct.count, ct.sweep):
        with pytest.raises(ct.InputError, match=r"cluster\[1\] is missing"):
            function([0, 1, 1], [0, 1, 0], cluster=["a", None, "b"], backend=backend)
    assert ct.count([0, 9, 1], [0, 1, 0], cluster=[1, np.nan, 2], ignore_index=9, backend=backend).total == 2
    pd.DataFrame({"y": [0, 1], "p": [0, 1], "id": [7, "NA"]}).to_csv("a.csv")
    assert "row 2 of the column 'id' is missing" in cli(
        "score", "a.csv", "--truth", "y", "--pred", "p", "--cluster", "id", fails=True
    )


def test_relabelled_classes_keep_their_clusters():
    truth, pred = masks(20)
    merged = ct.count(truth, pred).relabel({0: "no", 1: "yes", 2: "yes"})
    expected = ct.count(truth > 0, pred > 0)
    assert merged.interval("mcc")[:3] == ends(expected, "mcc")
    assert merged.predictive_values(0.1, positive="yes")[0][:3] == pytest.approx(expected.predictive_values(0.1)[0][:3])
    assert "20 samples as independent" in " ".join(merged.diagnostic_report(positive="yes").split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("clusters", "prevalence", "least"), [(10, 0.3, 0.91), (30, 0.3, 0.93), (30, 0.02, 0.93), (1500, 0.005, 0.93)]
)
def test_intervals_hold_and_equal_models_are_seldom_told_apart(clusters, prevalence, least):
    random, runs, size = np.random.default_rng(0), 400, 40 if clusters < 100 else 4

    def results(ids, truth, scores):
        return ct.count(truth, scores=scores, threshold=0.3, cluster=ids), ct.sweep(truth, scores, cluster=ids)

    asked = [
        (0, "accuracy", {}),
        (0, "recall", {"label": 1}),
        (0, "mcc", {}),
        (1, "roc_auc", {}),
        (1, "average_precision", {}),
    ]
    population = results(None, *clustered(random, 3_000_000 // size, size, prevalence)[1:])
    intervals, p_values = [], []
    for _ in range(runs):
        ids, truth, a, b = clustered(random, clusters, size, prevalence, models=2)
        found = results(ids, truth, a)
        intervals.append([found[at].interval(name, **own) for at, name, own in asked])
        tests = [{"threshold": 0.3}, {"threshold": 0.3, "metric": "mcc"}, {"metric": "roc_auc"}]
        p_values.append([ct.compare(truth, a, b, cluster=ids, **options).p_value for options in tests])
    for each, (at, name, own) in zip(zip(*intervals, strict=True), asked, strict=True):
        held, width = coverage(each, getattr(population[at], name)(**own))
        assert held >= least - 2 * np.sqrt(0.95 * 0.05 / runs)
        assert width <= 1.5
    assert (np.mean(np.array(p_values) < 0.05, axis=0) <= 0.065).all()


@pytest.mark.slow
@pytest.mark.parametrize("having", [2, 3, 4])
def test_positives_in_only_a_few_of_many_clusters(having):
    random, ids, runs = np.random.default_rng(0), np.arange(50).repeat(40), 400
    truth = ids < having
    intervals = []
    for _ in range(runs):
        is_right = random.random(len(ids)) < np.where(truth, random.beta(7, 3, 50)[ids], 0.95)
        intervals.append(ct.count(truth, truth == is_right, cluster=ids).interval("recall", label=True))
    assert coverage(intervals, 0.7)[0] >= 0.93 - 2 * np.sqrt(0.95 * 0.05 / runs)


def test_weights_that_count_rows_give_the_intervals_and_tests_of_those_rows():
    by = IDS % 3
    (ids, truth, pred, key), times = np.unique([IDS, TRUTH, PRED, by], axis=1, return_counts=True)
    grouped = ct.count_by(truth, pred, by=key, cluster=ids, sample_weight=times)
    rows = ct.count_by(TRUTH, PRED, by=by, cluster=IDS)
    for metric in ("accuracy", "mcc", "balanced_accuracy"):
        assert grouped.total().interval(metric, frequencies=True)[:3] == ends(rows.total(), metric)
    assert grouped.total().baseline_test(frequencies=True) == pytest.approx(rows.total().baseline_test())
    assert grouped.worst(level=0.5, frequencies=True) == rows.worst(level=0.5)
    assert "sampling weights" in " ".join(grouped.total().report().split())
