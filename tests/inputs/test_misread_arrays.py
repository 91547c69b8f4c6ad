"""Arrays that would give a confident wrong score are counted as they were meant, or refused. Their likes count."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.special
import sklearn.metrics

import crosstally as ct
from crosstally import metrics
from crosstally._cli import main
from crosstally._engine.driver import held_scores
from crosstally._engine.results import curves, sweeps
from tests.optional import da, datasets, dd, drop_in, pl, torch

pytestmark = pytest.mark.usefixtures("folder")
ONE_HOT = np.eye(10, dtype=int)[[0, 1, 2, 3]], np.eye(10, dtype=int)[[0, 2, 3, 4]]
MULTILABEL = np.array([[1, 0], [1, 0], [1, 0], [0, 1]]), np.array([[0.6, 0.2], [0.7, 0.3], [0.8, 0.4], [0.9, 0.1]])


def as_npy(truth, pred, **options):
    np.save("y", truth)
    np.save("p", pred)
    return "y.npy", "p.npy", ct.scan(None, **options)


def as_npz(truth, pred, **options):
    np.savez("t", y=truth, p=pred)
    return "y", "p", ct.scan("t.npz", **options)


def in_lists(write):
    def table(truth, pred, **options):
        return "y", "p", ct.scan(write(pa.table({"y": truth.tolist(), "p": pred.tolist()})), **options)

    return table


def as_parquet(table):
    pq.write_table(table, "t.parquet", row_group_size=1)
    return "t.parquet"


def as_json(table):
    Path("t.jsonl").write_text("\n".join(map(json.dumps, table.to_pylist())))
    return "t.jsonl"


TABLES = {
    "npy": as_npy,
    "npz": as_npz,
    "parquet": in_lists(as_parquet),
    "json": in_lists(as_json),
    "pandas": in_lists(pa.Table.to_pandas),
    "polars": in_lists(pl.from_arrow),
    "stream": in_lists(pa.Table.to_reader),
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


def called(function, table, *sides, scan=None, **options):
    truth, pred, data = table(*sides, **scan or {})
    return function(truth, pred, data=data, **options)


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda table: table.astype(bool),
        np.ma.array,
        pd.DataFrame,
        lambda table: pd.Series(list(table)),
        lambda table: pa.array(table.tolist()),
        lambda table: torch.tensor(table, dtype=torch.bfloat16),
        lambda table: da.from_array(table, 3),
    ],
)
def test_one_hot_arrays_are_refused(wrap):
    truth, pred = map(wrap, ONE_HOT)
    calls = [
        lambda: ct.count(truth, pred),
        lambda: ct.count_by(truth, pred, by=[0, 0, 1, 1]),
        lambda: ct.compare(truth, pred, truth),
        lambda: ct.leaderboard(truth, {"a": pred, "b": truth}),
        lambda: after_one_update(truth, pred, num_classes=2),
    ]
    for call in calls:
        with pytest.raises(ct.InputError, match=r"one-hot along axis 1.*arg max.*axis=1.*flatten"):
            call()


def test_each_remedy_for_one_hot_arrays_works():
    truth, pred = ONE_HOT
    assert ct.count(truth.argmax(1), pred.argmax(1)).accuracy() == 1 / 4
    assert ct.count_by(truth, pred, axis=1).total().recall(label=1) == 1 / 4
    assert ct.count(truth.ravel(), pred.ravel()).accuracy() == 0.85
    assert metrics.accuracy_score(truth, pred) == 1 / 4


@each_table
def test_one_hot_columns_and_files_are_refused(table):
    with pytest.raises(ct.InputError, match=r"one-hot along axis 1.*pass axis=1.*flatten=True"):
        called(ct.count, table, *ONE_HOT)
    assert called(ct.count, table, *ONE_HOT, scan={"flatten": True}).accuracy() == 0.85
    assert called(ct.count_by, table, *ONE_HOT, axis=1) == ct.count_by(*ONE_HOT, axis=1)


@each_table
@pytest.mark.parametrize(("off", "on"), [(-1, 1), (0, 255)])
def test_one_hot_tables_in_other_codings_are_refused(table, off, on):
    truth, pred = (np.where(side, on, off) for side in ONE_HOT)
    calls = [
        lambda: ct.count(truth, pred),
        lambda: ct.count(truth.astype("f4"), pred.tolist()),
        lambda: after_one_update(torch.tensor(truth), torch.tensor(pred), labels=[off, on]),
        lambda: called(ct.count, table, truth, pred),
    ]
    for call in calls:
        with pytest.raises(ct.InputError, match="one-hot along axis 1"):
            call()
    assert called(ct.count, table, truth, pred, scan={"flatten": True}).accuracy() == 0.85


@each_table
@pytest.mark.parametrize(("row", "ignored", "total"), [([1, -1, -1], -1, 9), ([0, 0, 255], 255, 18)])
def test_ignored_cells_are_no_coding_of_a_one_hot_table(table, row, ignored, total):
    tokens = np.array([row] * 9)
    assert ct.count(tokens, tokens, ignore_index=ignored).total == total
    assert called(ct.count, table, tokens, tokens, ignore_index=ignored).total == total


@pytest.mark.parametrize("axis", [0, 1, 3])
def test_one_hot_images_are_refused(axis):
    masks = np.random.default_rng(0).integers(3, size=(2, 4, 8, 8))
    truth, pred = (np.moveaxis(np.eye(3)[mask], -1, axis) for mask in masks)
    with pytest.raises(ct.InputError, match=f"one-hot along axis {axis}"):
        ct.count(truth, pred)
    with pytest.raises(ct.InputError, match=f"one-hot along axis {axis}"):
        ct.count_by(truth, pred, axis=2)
    with pytest.raises(ct.InputError, match=f"one-hot along axis {axis}"):
        ct.sweep(truth, pred * 0.9)
    with pytest.raises(ct.InputError, match=f"one-hot along axis {axis}"):
        drop_in.ConfusionMetric(2)(torch.tensor(pred), torch.tensor(truth))
    assert len(ct.count_by(truth, pred, axis=axis)) == 3


@pytest.mark.parametrize("threshold", [0.5, 0.1])
def test_one_hot_labels_against_thresholded_probabilities_are_refused(threshold):
    random = np.random.default_rng(0)
    truth, probabilities = np.eye(5)[random.integers(5, size=20)], random.dirichlet(np.ones(5), 20)
    with pytest.raises(ct.InputError, match="one-hot"):
        ct.count(truth, probabilities > threshold)
    with pytest.raises(ct.InputError, match="one-hot"):
        ct.count(truth, scores=probabilities, threshold=threshold)


def test_an_accumulator_judges_all_its_batches_together():
    rows = ct.Accumulator()
    rows.update(ONE_HOT[0][:1], ONE_HOT[1][:1])
    rows.update(ONE_HOT[0][1:2], ONE_HOT[1][1:2])
    for _ in range(2):
        with pytest.raises(ct.InputError, match="one-hot"):
            rows.compute()
    rows.update(np.tri(2, 10), np.tri(2, 10))
    assert rows.compute().total == 40
    many = ct.Accumulator()
    with pytest.raises(ct.InputError, match="one-hot"):
        many.update(*(side.repeat(2000, 0) for side in ONE_HOT))
    assert many.compute().total == 0
    masks = ct.Accumulator()
    masks.update(np.tri(4, 10), np.tri(4, 10))
    masks.reset()
    masks.update(*ONE_HOT)
    assert masks.compute().total == 40


@pytest.mark.parametrize("dtype", [str, object])
def test_a_lazy_table_of_words_is_counted(dtype):
    words = np.array([["a", "b"], ["b", "b"], ["a", "a"]], dtype)
    assert ct.count(da.from_array(words, 2), da.from_array(words[::-1], 2)) == ct.count(words, words[::-1])


def test_masks_and_tokens_still_count():
    random = np.random.default_rng(0)
    framed = np.zeros((200, 200), int)
    framed[:, 0] = framed[150, 70] = 1
    sound = [
        random.random((2, 3, 16, 16)) < 0.06,
        random.integers(2, size=(2, 8, 8)),
        random.integers(500, size=(2, 4, 30)),
        np.zeros((2, 5, 5), int),
        (framed, framed),
        ([np.ones((9, 9)), np.zeros((9, 9))],) * 2,
        ([[0, 1], [1, 0]], [[1, 0], [0, 1]]),
    ]
    for truth, pred in sound:
        assert ct.count(truth, pred) == ct.count(np.ravel(truth), np.ravel(pred))
    assert ct.count([[0, 1], [0, 0, 1], [1, 0]], [[0, 1], [0, 1, 0], [1, 0]]).total == 7


def test_a_multilabel_table_is_not_swept_as_one_class():
    truth, scores = MULTILABEL
    calls = [
        lambda: ct.sweep(truth, scores),
        lambda: ct.sweep(truth.tolist(), scores.tolist()),
        lambda: ct.sweep(truth | [0, 1], scores),
        lambda: ct.SweepAccumulator().update(truth | [0, 1], scores),
        lambda: drop_in.SweepMetric("macro_roc_auc").update(torch.tensor(scores), torch.tensor(truth)),
    ]
    for call in calls:
        with pytest.raises(ct.InputError, match="flatten"):
            call()
    assert ct.sweep(truth.ravel(), scores.ravel()).roc_auc() == 0.5625


@each_table
def test_a_multilabel_file_is_not_swept_as_one_class(table):
    truth, scores = MULTILABEL[0] | [0, 1], MULTILABEL[1]
    with pytest.raises(ct.InputError, match=r"tables with 2 columns.*flatten=True"):
        called(ct.sweep, table, truth, scores)
    assert called(ct.sweep, table, truth, scores, scan={"flatten": True}) == ct.sweep(truth.ravel(), scores.ravel())


def test_masks_sentences_and_tables_of_tokens_are_still_swept():
    random = np.random.default_rng(0)
    masks, scores = random.integers(2, size=(3, 5, 5)), random.random((3, 5, 5))
    assert ct.sweep(masks, scores) == ct.sweep(masks.ravel(), scores.ravel())
    assert ct.sweep(masks[:, 0], scores).total == 15
    assert ct.sweep([[0, 1], [1]], [[0.1, 0.9], [0.8]]).roc_auc() == 1


def test_one_sweep_has_no_average():
    with pytest.raises(ct.InputError, match="average='macro' is a mean over classes"):
        ct.sweep([0, 1], [0.1, 0.9]).roc_auc(average="macro")


@pytest.mark.parametrize("table", [as_npy, as_npz, TABLES["parquet"], TABLES["json"]])
def test_a_command_needs_to_be_told_what_tables_of_zeros_and_ones_are(cli, capsys, table):
    random = np.random.default_rng(0)
    truth = (random.random((300, 4)) < [0.4, 0.1, 0.05, 0.02]).astype(int)
    pred = truth ^ (random.random(truth.shape) < 0.03)
    names = table(truth, pred)
    command = ["score", *(names[2].paths or ()), "--truth", names[0], "--pred", names[1]]
    assert "pass --axis -1, or if each cell is a row of its own, as in a mask, pass --flatten" in cli(
        *command, fails=True
    )
    assert json.loads(cli(*command, "--flatten", "--json"))["total"] == 1200
    macro = sklearn.metrics.f1_score(truth, pred, average="macro")
    found = json.loads(cli(*command, "--axis", -1, "--json", "--save", "a.json"))
    assert found["macro_f1"] == pytest.approx(macro) == found["mean"]
    assert f"{macro:.4f}" in cli(*command, "--axis", -1)
    assert json.loads(cli("merge", "a.json", "--json"))["macro_f1"] == pytest.approx(macro)
    assert main([*command, "--axis=-1", "--require", f"macro_f1>={macro + 0.001}"]) == 3
    assert main([*command, "--axis=-1", "--require", f"macro_f1>={macro - 0.001}"]) == 0


def test_logits_need_a_softmax(cli):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=200)
    logits = random.normal(size=(200, 3)) + np.eye(3)[truth]
    shifted = logits + random.normal(0, 30, (200, 1))
    expected = sklearn.metrics.roc_auc_score(truth, scipy.special.softmax(logits, 1), multi_class="ovr")
    acc, metric = ct.SweepAccumulator(softmax=True), drop_in.SweepMetric("macro_roc_auc", num_classes=3, softmax=True)
    acc.update(truth, shifted)
    metric.update(torch.tensor(shifted), torch.tensor(truth))
    as_npy(truth, shifted)
    command = ("sweep", "--truth", "y.npy", "--scores", "p.npy", "--json")
    found = [
        ct.sweep(truth, shifted, softmax=True).roc_auc(average="macro"),
        pickle.loads(pickle.dumps(acc)).compute().roc_auc(average="macro"),
        metric.compute().item(),
        json.loads(cli(*command, "--softmax"))["roc_auc"],
    ]
    assert found == pytest.approx([expected] * 4)
    assert "pass --softmax, or to rank each class's scores as they are, --no-softmax" in cli(*command, fails=True)
    with pytest.raises(ct.InputError, match="softmax=True"):
        ct.SweepAccumulator().update(truth, logits)
    as_they_are = sklearn.metrics.roc_auc_score(truth == 1, shifted[:, 1])
    assert ct.sweep(truth, shifted, softmax=False).roc_auc(label=1) == pytest.approx(as_they_are)


def test_a_softmax_keeps_confident_and_infinite_logits_apart():
    logits = np.float32([[0, 18], [0, 19], [0, 20], [-np.inf, 0], [0, np.inf]])
    assert ct.sweep([0, 0, 1, 1, 1], logits, softmax=True).roc_auc().tolist() == [1, 1]
    with pytest.raises(ct.InputError, match="needs a score for each class"):
        ct.sweep([0, 1], [-1, 2], softmax=True)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: dd.from_pandas(pd.DataFrame(columns), 1)]
)
@pytest.mark.parametrize("options", [{}, {"labels": ["cat", "dog"]}])
def test_a_frame_of_scores_is_matched_by_its_names(frame, options):
    scores = frame({"dog": [0.1, 0.9], "cat": [0.9, 0.1]})
    assert ct.count(["cat", "dog"], scores=scores, **options).accuracy() == 1
    assert ct.sweep(["cat", "dog"], scores, **options).roc_auc(average="macro") == 1


def test_an_accumulator_matches_each_batch_of_scores_by_its_names():
    acc = ct.Accumulator()
    acc.update(["cat"], scores=pd.DataFrame({"dog": [0.1], "cat": [0.9]}))
    acc.update(["dog"], scores=pd.DataFrame({"cat": [0.1], "dog": [0.9]}))
    assert acc.compute().accuracy() == 1


def scored(names, classes, truth, source, **options):
    """The accuracy of a perfect model whose columns of scores stand for these classes."""
    columns = {name: [float(label == own) for label in truth] for name, own in zip(names, classes, strict=True)}
    if source == "frame":
        return ct.count(truth, scores=pd.DataFrame(columns), **options).accuracy()
    pd.DataFrame({"y": truth, **columns}).to_csv("t.csv", index=False)
    return ct.count("y", scores=names, data="t.csv", **options).accuracy()


@pytest.mark.parametrize("source", ["frame", "csv"])
@pytest.mark.parametrize(
    ("names", "classes", "truth", "options"),
    [
        (["p_1", "p_0"], [1, 0], [0, 1], {}),
        (["p_1", "p_0"], [1, 0], [0, 1], {"num_classes": 2}),
        (["P(y=1)", "P(y=-1)"], [1, -1], [-1, 1], {}),
        (["p1", "p2", "p3"], [1, 2, 3], [1, 2], {}),
        (["p1", "p2", "p3"], [0, 1, 2], [0, 2], {"labels": [0, 1, 2]}),
        (["prob_true", "prob_false"], [True, False], [False, True], {}),
        (["prob.Dog", "prob.Hot dog", "prob.Cat"], ["dog", "hot dog", "cat"], ["hot dog", "dog"], {}),
        (["dog_p", "cat_p"], ["dog", "cat"], ["cat", "dog"], {"labels": ["cat", "dog"]}),
        (["neg", "pos"], [0, 1], [0, 1], {}),
        (["first", "second"], ["dog", "cat"], ["cat", "dog"], {"labels": ["dog", "cat"]}),
    ],
)
def test_scores_are_matched_by_the_endings_of_their_names(source, names, classes, truth, options):
    assert scored(names, classes, truth, source, **options) == 1


@pytest.mark.parametrize("source", ["frame", "csv"])
@pytest.mark.parametrize(
    ("names", "truth", "options"),
    [
        (["p1", "p2", "p3"], [0, 1], {"invalid": "drop"}),
        (["p1", "p2", "p3"], [1, 2], {"num_classes": 3}),
        (["p_1", "rest"], [0, 1], {}),
        (["p_dog", "p_cat", "p_other"], ["cat"], {"labels": ["cat", "dog", "emu"]}),
    ],
)
def test_names_of_scores_that_contradict_the_classes_are_refused(source, names, truth, options):
    with pytest.raises(ct.InputError, match="the class of each column in labels="):
        scored(names, names, truth, source, **options)


@pytest.mark.parametrize("index", [None, ["a", "b", "c", "d"], [7, 7, 8, 9]])
def test_series_with_one_index_in_two_orders_are_refused(index):
    truth = pd.Series([0, 1, 1, 0], index)
    turned = truth.iloc[[1, 3, 2, 0]]
    calls = [
        lambda: ct.count(truth, turned),
        lambda: ct.count(truth, truth, sample_weight=turned),
        lambda: ct.count_by(truth, truth, by=turned),
        lambda: ct.compare(truth, truth, turned),
        lambda: ct.sweep(truth, turned / 2),
        lambda: ct.Accumulator().update(truth, turned),
        lambda: ct.count("y", "p", data={"y": truth, "p": turned}),
    ]
    for call in calls:
        with pytest.raises(ct.InputError, match="by position, or by index"):
            call()
    assert ct.count(truth, turned.to_numpy()).accuracy() == metrics.accuracy_score(truth, turned) == 0.5
    assert metrics.roc_auc_score(truth, turned) == 0.5


def test_series_with_other_indexes_pair_by_position():
    assert ct.count(pd.Series([0, 1, 1], [5, 0, 1]), pd.Series([0, 1, 1])).accuracy() == 1


def test_frames_with_one_set_of_columns_in_two_orders_are_refused():
    truth = pd.DataFrame({"cat": [1, 1], "dog": [0, 1]})
    with pytest.raises(ct.InputError, match="same columns in another order"):
        ct.count_by(truth, truth[["dog", "cat"]], axis=-1)


def labelled(nest=lambda kind: kind, **columns):
    """A dataset from each column's names and numbers."""
    features = datasets.Features({name: nest(datasets.ClassLabel(names=names)) for name, (names, _) in columns.items()})
    return datasets.Dataset.from_dict({name: values for name, (_, values) in columns.items()}, features)


def saved(dataset):
    dataset.to_parquet("d.parquet")
    return "d.parquet"


DATASET_ROUTES = {
    "dataset": lambda dataset, **options: ct.count("y", "p", data=dataset, **options),
    "parquet": lambda dataset, **options: ct.count("y", "p", data=saved(dataset), **options),
    "table": lambda dataset, **options: ct.count("y", "p", data=dataset.data.table, **options),
    "columns": lambda dataset, **options: ct.count(dataset["y"], dataset["p"], **options),
    "join": lambda dataset, **options: ct.count(
        "y",
        "p",
        data=ct.scan(saved(dataset.select_columns("p")), truth_from=dataset.select_columns("y"), by_position=True),
        **options,
    ),
}


@pytest.mark.parametrize("route", DATASET_ROUTES.values(), ids=DATASET_ROUTES)
def test_class_labels_are_matched_by_name(route):
    cm = route(labelled(y=(["neg", "pos"], [0, 1, 1]), p=(["pos", "neg"], [1, 0, 0])))
    assert (cm.labels, cm.counts.tolist()) == ((0, 1), [[1, 0], [0, 2]])
    assert route(labelled(datasets.List, y=(["O", "B"], [[0, 1], [1]]), p=(["B", "O"], [[1, 0], [0]]))).accuracy() == 1
    assert route(labelled(y=(["neg", "pos"], [0, 1]), p=(["LABEL_0", "LABEL_1"], [0, 1]))).accuracy() == 1
    with pytest.raises(ct.InputError, match="'neg', 'pos', and another has 'good', 'bad'"):
        route(labelled(y=(["neg", "pos"], [0, 1]), p=(["good", "bad"], [1, 0])))


@pytest.mark.parametrize("route", DATASET_ROUTES.values(), ids=DATASET_ROUTES)
def test_the_class_label_minus_one_is_missing(route):
    dataset = labelled(y=(["neg", "pos"], [0, -1, 1]), p=(["neg", "pos"], [0, 1, 1])).cast_column(
        "p", datasets.Value("int64")
    )
    with pytest.raises(ct.InputError, match="is missing"):
        route(dataset)
    assert (route(dataset, invalid="drop").dropped, route(dataset, ignore_index=-1).total) == (1, 2)


def test_the_images_of_two_results_stay_apart(cli):
    found = ct.count_by(np.ones((1, 30), int), np.ones((1, 30), int), axis=0)
    missed = ct.count_by([[1, 0]], [[0, 1]], axis=-2)
    found.save("a.json")
    missed.save("b.json")
    cli("merge", "a.json", "b.json", "--save", "both.json")
    sums = [
        found + missed,
        sum([found.relabel({1: 1}), pickle.loads(pickle.dumps(missed))]),
        ct.Accumulator().merge(found).merge(missed).groups(),
        ct.load("both.json"),
    ]
    for both in sums:
        assert (list(both), both.mean("dice", label=1)) == ([0, 1], 0.5)
    assert len(found + missed + found) == 3
    with pytest.raises(ct.InputError, match="numbers its samples"):
        found + ct.count_by([1], [1], by=[0])


def test_the_labels_of_two_results_still_align():
    tags = ct.count_by([[1, 1, 0]], [[1, 0, 0]], axis=-1)
    assert [cm.total for cm in (tags + tags).values()] == [2, 2, 2]


def narrow(rows, dtype="f4"):
    """Scores of about 1000 that separate the classes."""
    noise = np.random.default_rng(0).normal(size=rows)
    scores = (1000 + noise / 20).astype(dtype)
    return scores > scores.dtype.type(1000.02), scores


@pytest.fixture
def few_exact_rows(monkeypatch):
    monkeypatch.setattr(sweeps, "EXACT_ROWS", 1000)
    monkeypatch.setattr(held_scores, "SORTED_AT_A_TIME", 900)


@pytest.mark.slow
def test_auto_is_right_one_row_past_its_limit():
    assert ct.sweep(*narrow(2**24 + 1)).roc_auc() == 1


@pytest.mark.usefixtures("few_exact_rows", "small_blocks")
def test_auto_reads_again_what_the_grid_cannot_tell_apart():
    truth, scores = narrow(5000, "f8")
    frame = pd.DataFrame({"y": truth, "s": scores, "id": range(5000)})
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv")
    sources = [frame, "t.parquet", "t.csv", pl.scan_parquet("t.parquet"), ct.scan("t.csv", truth_from=frame, on="id")]
    sweeps = [ct.sweep("y", "s", data=source) for source in sources]
    sweeps += [ct.sweep(truth, scores, threads=3), ct.sweep(da.from_array(truth, 700), scores)]
    assert sweeps == [ct.sweep(truth, scores, exact=True)] * len(sweeps)


@pytest.mark.usefixtures("few_exact_rows", "small_blocks")
def test_a_second_pass_over_very_many_scores_takes_a_finer_grid(monkeypatch):
    monkeypatch.setattr(curves, "THRESHOLDS", 2000)
    truth, scores = narrow(9000, "f8")
    truth[::7] ^= True
    fine, exact = ct.sweep(truth, scores, threads=1), ct.sweep(truth, scores, exact=True)
    assert (fine.exact, 1000 < len(fine.thresholds) <= 2000) == (False, True)
    assert fine == ct.sweep(truth[::-1], scores[::-1], threads=3)
    for metric in ("roc_auc", "average_precision"):
        low, high = fine.bounds(metric)
        assert low <= getattr(exact, metric)() <= high < low + 0.002
    fine.save("fine.json")
    assert ct.load("fine.json").bounds("roc_auc") == fine.bounds("roc_auc")
    grid = ct.sweep(truth, scores, exact=False)
    assert fine + grid == grid + grid


@pytest.mark.usefixtures("few_exact_rows")
def test_what_cannot_be_read_again_gives_only_its_bounds():
    truth, scores = narrow(5000)
    acc = ct.SweepAccumulator()
    acc.update(truth, scores)
    stream = pa.table({"y": truth, "s": scores}).to_reader()
    on_device = ct.sweep(torch.tensor(truth), torch.tensor(scores), backend="torch")
    for sweep in (acc.compute(), pickle.loads(pickle.dumps(acc.compute())), ct.sweep("y", "s", data=stream), on_device):
        assert sweep.bounds("roc_auc")[1] == 1
        for call in (sweep.roc_auc, sweep.average_precision, sweep.interval, sweep.report, sweep.to_dict):
            with pytest.raises(ct.InputError, match=r"bounds\(.*exact=True.*exact=False"):
                call()
    assert ct.sweep(truth, scores, exact=False).roc_auc() < 0.9
    assert drop_in.SweepMetric("roc_auc", backend="torch")(torch.tensor(scores), torch.tensor(truth)).isnan()


def test_one_class_of_many_keeps_their_coarser_grid():
    random = np.random.default_rng(0)
    truth, scores = random.integers(300, size=2000), random.random((2000, 300)).astype("f2")
    low, high = ct.sweep(truth, scores, exact=False).bounds("roc_auc")
    exact = ct.sweep(truth, scores, exact=True).roc_auc()
    assert not ((exact < low) | (exact > high)).any()


def test_never_predicting_the_positive_class_may_be_all_that_meets_a_constraint():
    point = ct.sweep([0, 1, 0, 1], [0.5] * 4).best("recall", at_most={"false_positive_rate": 0.01})
    assert (point.threshold, point.matrix.recall(label=1)) == (math.inf, 0)


def test_the_report_points_out_hard_labels():
    assert "hard labels" in ct.sweep([0, 1, 1, 0], [0, 1, 0, 0]).report()
    assert "hard labels" in ct.sweep([0, 1, 2], np.eye(3)).report()
    assert "hard labels" not in ct.sweep([0, 1], [0.2, 0.7]).report()


def after_one_update(truth, pred, **options):
    acc = ct.Accumulator(**options)
    acc.update(truth, pred)
    return acc.compute()


def from_accumulator(truth, pred, **options):
    acc = ct.Accumulator(**options)
    for row in zip(truth, pred, strict=True):
        acc.update(*([label] for label in row))
    return pickle.loads(pickle.dumps(acc)).compute()


def from_table(table):
    return lambda truth, pred, **options: called(ct.count, table, np.array(truth), np.array(pred), **options)


LABEL_ROUTES = {name: from_table(table) for name, table in TABLES.items()} | {
    "arrays": ct.count,
    "accumulator": from_accumulator,
    "slices": lambda truth, pred, **options: ct.count_by(truth, pred, by=truth, **options).total(),
    "comparison": lambda truth, pred, **options: ct.compare(truth, truth, pred, **options).matrix_b,
    "leaderboard": lambda truth, pred, **options: ct.leaderboard(truth, {0: truth, 1: pred}, **options)[1].matrix,
}


@pytest.mark.parametrize("route", LABEL_ROUTES.values(), ids=LABEL_ROUTES)
def test_sides_that_share_no_label_have_one_outcome(route):
    with pytest.raises(ct.InputError, match=r"\(0, 1\) and the predictions \(2, 3\) share no label"):
        route([0, 1], [2, 3])
    assert route([0, 1], [2, 3], num_classes=4).accuracy() == 0
    assert route([0, 0], [1, 1]).accuracy() == route([0, 1], [1, 0]).accuracy() == 0
    assert route([0, 1], [2, 3], num_classes=2, invalid="wrong").accuracy() == 0
    assert route([0, 1], [2, 3], num_classes=2, invalid="drop").dropped == 2
    assert metrics.accuracy_score([0, 1], [2, 3]) == 0


@pytest.mark.parametrize("name", sorted(set(TABLES) - {"npy"}))
@pytest.mark.parametrize("function", [ct.count, ct.sweep])
def test_a_filter_that_matches_no_row_is_refused(name, function):
    with pytest.raises(ct.InputError, match=r"No row to count in .* has 'y' as 7"):
        called(function, TABLES[name], np.array([0, 1]), np.array([1, 1]), where={"y": 7})


def test_results_that_are_tuples_cannot_be_added():
    comparison = ct.compare([0, 1], [0, 0], [0, 1])
    for result in (comparison, comparison.matrix_a.interval("accuracy"), ct.sweep([0, 1], [0, 1]).at(1)):
        with pytest.raises(TypeError, match="cannot be added"):
            result + result


@pytest.mark.parametrize("metric", ["accuracy", "recall"])
def test_a_misspelt_option_is_named(metric):
    with pytest.raises(ct.InputError, match="no option 'ignore_idx'"):
        ct.compare([0, 1], [0, 0], [0, 1], metric=metric, ignore_idx=0)


@pytest.mark.parametrize("blank", [-100, 255, np.nan])
@pytest.mark.parametrize("row", [0, 2])
def test_an_ignored_row_does_not_hide_a_one_hot_table(blank, row):
    truth, pred = np.eye(10)[[0, 1, 2, 3, 4]], np.eye(10)[[0, 2, 3, 4, 5]]
    truth[row] = blank
    options = {"invalid": "drop"} if np.isnan(blank) else {"ignore_index": blank}
    with pytest.raises(ct.InputError, match="one-hot"):
        ct.count(truth if np.isnan(blank) else truth.astype(int), pred, **options)


@pytest.mark.parametrize("shape", [(4, 1, 2), (4, 2, 1)])
def test_an_axis_of_length_one_does_not_hide_a_multilabel_sweep(shape):
    truth, scores = np.reshape([1, 0, 1, 1, 1, 0, 0, 1], shape), np.linspace(0, 1, 8).reshape(shape)
    with pytest.raises(ct.InputError, match="multilabel"):
        ct.sweep(truth, scores)


def test_classes_that_names_give_are_in_rising_order():
    truth, table = [0, 1, 2, 2], np.eye(3)[[0, 2, 2, 1]]
    frame = pd.DataFrame(table[:, [1, 0, 2]], columns=["p_1", "p_0", "p_2"])
    assert ct.count(truth, scores=frame).kappa(weights="linear") == ct.count(truth, scores=table).kappa(
        weights="linear"
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_made_up_names_of_columns_leave_the_order_to_the_labels(frame):
    assert ct.count([2, 0, 1, 1], scores=frame(np.eye(3)[[0, 1, 2, 2]]), labels=[2, 0, 1]).accuracy() == 1


def test_the_names_that_r_makes_up_need_their_last_class():
    frame = pd.DataFrame(np.eye(3)[[1, 2]], columns=["V1", "V2", "V3"])
    assert ct.count([2, 3], scores=frame).accuracy() == 1
    with pytest.raises(ct.InputError, match="begin at 0 or at 1"):
        ct.count([1, 2], scores=frame)


@pytest.mark.parametrize(
    ("names", "labels"), [(["class_1_prob", "class_0_prob"], [0, 1]), (["probCow", "probCat"], ["cat", "cow"])]
)
def test_a_class_within_a_name_is_found(names, labels):
    frame = pd.DataFrame([[0.1, 0.9], [0.8, 0.2]], columns=names)
    assert ct.count(labels, scores=frame, labels=labels).accuracy() == 1


def test_scores_are_matched_to_the_names_of_a_class_label():
    dataset = labelled(y=(["neg", "pos"], [0, 1])).add_column("pos", [0.1, 0.8]).add_column("neg", [0.9, 0.2])
    assert ct.count("y", scores=["pos", "neg"], data=dataset).accuracy() == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_of_scores_in_another_order_than_their_labels_are_refused(frame):
    truth, scores = frame({"a": [1, 1], "b": [0, 1]}), frame({"p_b": [0.1, 0.9], "p_a": [0.9, 0.9]})
    with pytest.raises(ct.InputError, match="same columns in another order"):
        ct.count_by(truth, scores=scores, threshold=0.5, axis=-1)
