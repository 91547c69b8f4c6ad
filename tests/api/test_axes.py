"""Slices from several columns, from dates and from positions along an axis; and layouts that need a step first."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics

import crosstally as ct
from tests.helpers import contents, reference, slow_on_numba
from tests.optional import da, pl, torch


@slow_on_numba
@pytest.mark.usefixtures("small_blocks")
@given(st.integers(0, 2**32))
def test_each_position_equals_a_plain_loop(backend, seed):
    random = np.random.default_rng(seed)
    shape = [(5, 7, 40), (900, 3), (4, 600), (50, 1), (6,)][random.integers(5)]
    axis, k, order = int(random.integers(-len(shape), len(shape))), random.choice([2, 2, 5]), random.choice(list("CF"))
    truth, pred = (np.asarray(side, order=order) for side in random.integers(k, size=(2, *shape)))
    options = [{}, {"labels": [1, 0], "invalid": "drop"}, {"ignore_index": 1, "invalid": "wrong"}][random.integers(3)]
    weights = [None, None, random.integers(3, size=shape)][random.integers(3)]
    assume(truth.size > 6 or k == 2 or "labels" in options)
    groups = ct.count_by(truth, pred, axis=axis, sample_weight=weights, backend=backend, **options)
    assert list(groups) == list(range(shape[axis]))
    for at in sorted({0, len(groups) // 2, len(groups) - 1}):
        y, p, w = (None if side is None else side.take([at], axis).ravel().tolist() for side in (truth, pred, weights))
        assert contents(groups[at]) == reference(y, p, sample_weight=w, **options | {"labels": groups.total().labels})
    assert groups.total() == ct.count(truth, pred, sample_weight=weights, **options)


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor, lambda array: da.from_array(array, (700, 4))])
def test_multilabel_equals_sklearn(wrap):
    random = np.random.default_rng(0)
    truth, scores = random.random((3000, 9)) < 0.2, random.random((3000, 9))
    for groups in (
        ct.count_by(wrap(truth), wrap(scores >= 0.7), axis=-1),
        ct.count_by(wrap(truth), scores=wrap(scores), threshold=0.7, axis=1),
    ):
        assert np.array_equal(
            [cm.counts for cm in groups.values()], metrics.multilabel_confusion_matrix(truth, scores >= 0.7)
        )
        assert groups.mean("f1", label=1) == pytest.approx(metrics.f1_score(truth, scores >= 0.7, average="macro"))


def test_a_bad_cell_of_a_multilabel_table_is_named():
    truth = np.zeros((3000, 9), int)
    truth[2000, 4] = 1
    with pytest.raises(ct.InputError, match=r"y_true\[2000, 4\] is 1"):
        ct.count_by(truth, 0 * truth, axis=-1, labels=[0, 5])


def test_images_are_numbered_on_across_batches_checkpoints_and_merges(monkeypatch):
    monkeypatch.setattr("crosstally._inputs.query.AUTO_CELLS", 200)
    random = np.random.default_rng(0)
    truth, pred = random.integers(70, size=(2, 12, 8, 8))
    truth[5] = 255
    first, second = (ct.Accumulator(axis=0, ignore_index=255, num_classes=70) for _ in range(2))
    first.update(truth[:3], pred[:3])
    second.load_state_dict(first.state_dict())
    second.update(truth[3:7], scores=np.eye(70)[pred[3:7]])
    first.reset()
    first.update(truth[7:], pred[7:])
    total = pickle.loads(pickle.dumps(second)).merge(first)
    assert total.groups() == ct.count_by(truth, pred, axis=0, ignore_index=255, num_classes=70)
    assert total.compute() == ct.count(truth, pred, ignore_index=255, num_classes=70)
    dice = metrics.f1_score(truth[11].ravel(), pred[11].ravel(), average="macro")
    assert total.groups()[11].dice(average="macro") == pytest.approx(dice)


def test_an_accumulator_takes_keys():
    acc = ct.Accumulator()
    acc.update([0, 1], [0, 0], by={"land": ["a", "b"], "year": [1, 1]})
    with pytest.raises(ct.InputError, match="missing"):
        acc.update([0, None], [0, 0], by={"land": ["z", "z"], "year": [1, 1]})
    acc.update([2], [2], by={"land": ["a"], "year": [1]})
    acc.update([1], [1])
    groups = pickle.loads(pickle.dumps(acc)).groups()
    assert {key: cm.total for key, cm in groups.items()} == {("a", 1): 2, ("b", 1): 1, None: 1}
    assert acc.compute() == ct.count([0, 1, 2, 1], [0, 0, 2, 1])


DAYS = [datetime.date(2024, 2, 1), None, datetime.date(2023, 12, 31), datetime.date(2024, 2, 1)]


@pytest.mark.parametrize("wrap", [list, lambda days: np.array(days, "M8[D]"), pa.array, pl.Series, pd.Series])
def test_dates_and_tuples_are_keys_and_survive_saving(tmp_path, wrap, backend):
    by_day = ct.count_by([0, 1, 1, 1], [0, 1, 0, 0], by=wrap(DAYS), backend=backend)
    by_both = ct.count_by([0, 1, 1, 1], [0, 1, 0, 0], by={"land": ["b", "a", "a", None], "day": wrap(DAYS)})
    assert list(by_day) == [DAYS[2], DAYS[0], None]
    assert list(by_both) == [("a", DAYS[2]), ("a", None), ("b", DAYS[0]), (None, DAYS[0])]
    for groups in (by_day, by_both):
        groups.save(tmp_path / "groups.json")
        assert list((copy := ct.load(tmp_path / "groups.json")) + copy) == list(groups)
        assert copy == groups
        assert copy.table() == groups.table()
    assert by_both.to_pandas().index.names == ["land", "day"]


def test_times_are_keys_but_never_labels():
    times = pd.Series(pd.to_datetime(["2024-01-01 10:00", "2024-02-01 00:00"]))
    assert ct.count_by([0, 1], [0, 0], by=times)[times[0]].accuracy() == 1
    assert list(ct.count_by([0, 1], [0, 0], by=times.dt.to_period("M"))) == ["2024-01", "2024-02"]
    with pytest.raises(ct.InputError, match="a label is an integer"):
        ct.count(times, times)
    with pytest.raises(ct.InputError, match="cannot hold"):
        ct.count_by([0], [0], by=np.array([1], "M8[ns]"))


def test_many_slices_get_the_intervals_of_single_matrices():
    random = np.random.default_rng(0)
    groups = ct.count_by(*random.integers(3, size=(2, 200)), by=random.integers(60, size=200))
    for metric, arguments in (("accuracy", {}), ("f1", {"label": 2}), ("micro_recall", {"exclude": [0]})):
        expected = [cm.interval(metric, **arguments)[:3] for cm in groups.values()]
        assert np.allclose(groups.to_pandas(metric, **arguments).iloc[:, 3:6], expected, equal_nan=True)


@pytest.mark.parametrize("wrap", [list, pa.array, pl.Series, pd.Series, lambda rows: [np.array(row) for row in rows]])
def test_sequences_of_labels(wrap):
    truth, pred = wrap([["O", "B"], [], ["O"]]), wrap([["O", "O"], [], ["O"]])
    assert ct.count(truth, pred, sample_weight=[1, 5, 2]) == ct.count(
        ["O", "B", "O"], ["O"] * 3, sample_weight=[1, 1, 2]
    )
    assert [cm.total for cm in ct.count_by(truth, pred, by=["a", "b", "c"]).values()] == [2, 1]
    with pytest.raises(ct.InputError, match=r"y_pred\[0\] has 1 values, but y_true has 2"):
        ct.count(truth, wrap([["O"], [], ["O", "O"]]))
    with pytest.raises(ct.InputError, match=r"y_true\[0, 1\] is 'B'"):
        ct.count(truth, pred, labels=["O"])


def test_masks_with_a_channel():
    random = np.random.default_rng(0)
    truth, scores = random.integers(2, size=(4, 5, 6)), random.random((4, 2, 5, 6))
    expected = ct.count(truth, scores.argmax(1))
    assert ct.count(truth[:, None], scores.argmax(1), where=truth[:, None] >= 0) == expected
    assert ct.count(torch.tensor(truth[:, None]), scores=torch.tensor(scores), class_axis=1) == expected
    assert ct.count(truth, scores=scores[:, 1:] - scores[:, :1], threshold=0) == expected
    assert ct.count_by(truth[:, None], scores.argmax(1), axis=-1) == ct.count_by(truth, scores.argmax(1), axis=2)
    with pytest.raises(ct.InputError, match="class_axis=0 or class_axis=1"):
        ct.count(truth, scores=np.zeros((4, 4, 5, 6)))


@pytest.mark.parametrize("wrap", [pd.Series, pl.Series, lambda rows: pa.chunked_array([rows[:1], rows[1:]])])
@pytest.mark.parametrize("axis", [0, -1])
def test_columns_of_lists_are_tables(wrap, axis):
    truth, scores = [[0, 1, 1], [1, 1, 0]], [[0.1, 0.2, 0.9], [0.8, 0.7, 0.6]]
    options = {"axis": axis, "threshold": 0.5, "sample_weight": [1, 2]}
    assert ct.count_by(wrap(truth), scores=wrap(scores), **options) == ct.count_by(truth, scores=scores, **options)
    with pytest.raises(ct.InputError, match="rows of one length"):
        ct.count_by(wrap([[0], [1, 1]]), wrap([[0], [1, 1]]), axis=axis)


def test_slices_by_other_columns_do_not_add():
    one, other = (ct.count_by([1], [1], by=by) for by in ({"a": [0], "b": [1]}, {"b": [1], "a": [0]}))
    for add in (lambda: one + other, lambda: ct.Accumulator().merge(one).merge(other)):
        with pytest.raises(ct.InputError, match="slices by 'b', 'a' to slices by 'a', 'b'"):
            add()


def test_a_mean_over_labels_takes_zero_division():
    groups = ct.count_by([[1, 1], [0, 1], [1, 0]], [[1, 0], [0, 0], [1, 0]], axis=-1)
    assert (groups.mean("precision", label=1), groups.mean("precision", label=1, zero_division=0)) == (1, 0.5)


@pytest.mark.parametrize(
    "keys", [pd.date_range("2024-10-27", periods=2, freq="h", tz="UTC").tz_convert("Europe/Berlin"), [1, np.inf]]
)
def test_a_repeated_hour_and_infinity_are_slices_that_survive_saving(keys, tmp_path):
    groups = ct.count_by([1, 1], [1, 0], by=keys)
    groups.save(tmp_path / "slices.json")
    assert [cm.total for cm in (groups + ct.load(tmp_path / "slices.json")).values()] == [2, 2]


@pytest.mark.parametrize(
    ("axis", "first", "second"),
    [
        (None, {"by": ["a"]}, {"by": [1]}),
        (None, {"by": {"c": [None], "d": ["a"]}}, {"by": {"c": [1], "d": [1]}}),
        (None, {"by": [pd.Timestamp("2024")]}, {"by": [pd.Timestamp("2024", tz="UTC")]}),
        (0, {}, {"y_true": ["a"], "y_pred": ["a"]}),
    ],
)
def test_a_batch_that_does_not_go_with_earlier_ones_changes_nothing(axis, first, second):
    acc, rows = ct.Accumulator(axis=axis), {"y_true": [1], "y_pred": [1]}
    acc.update(**rows | first)
    with pytest.raises(ct.InputError, match=r"mix|never matches"):
        acc.update(**rows | second)
    assert acc.compute().total == 1
    acc.reset()
    acc.update(**rows | second)
    assert acc.compute().total == 1


def test_images_are_numbered_on_after_a_checkpoint_however_the_axis_is_written():
    acc, images = ct.Accumulator(axis=-3), np.zeros((2, 3, 3), int)
    acc.update(images, images)
    acc = pickle.loads(pickle.dumps(acc))
    acc.update(images, images)
    assert list(acc.groups()) == [0, 1, 2, 3]
