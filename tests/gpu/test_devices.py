"""What both device backends do alike, against the NumPy backend."""

import numpy as np
import pytest

import crosstally as ct
from tests.gpu.test_counts import assert_same, labels
from tests.gpu.test_scores import draw


def both(on_device, function, *arrays, **options):
    backend, move = on_device
    moved = {name: move(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}
    return function(*map(move, arrays), backend=backend, **moved), function(*arrays, backend="numpy", **options)


def assert_same_groups(ours, expected):
    assert list(ours) == list(expected)
    for key in expected:
        assert_same(ours[key], expected[key])
    assert_same(ours.total(), expected.total())


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "u8", "f2"])
@pytest.mark.parametrize("classes", [{}, {"labels": [1, 0, 70]}, {"labels": range(-2, 3)}, {"labels": [2**40, 0, 1]}])
def test_labels(on_device, dtype, classes):
    assert_same(*both(on_device, ct.count, *labels(2, dtype, 300), **classes))


@pytest.mark.parametrize("invalid", ["wrong", "drop"])
@pytest.mark.parametrize("k", [5, 70])
def test_scores_with_every_option(on_device, invalid, k):
    truth, scores = draw((4, 30, k))
    truth[:, -3:] = -100
    options = {"sample_weight": truth % 3, "where": np.arange(4) != 2, "ignore_index": -100, "top_k": (2, 4)}
    assert_same(*both(on_device, ct.count, truth, scores=scores, invalid=invalid, keep="margins", **options))


@pytest.mark.parametrize(
    "options", [{}, {"invalid": "drop", "num_classes": 3}, {"ignore_index": 1, "invalid": "wrong"}, {"num_classes": 90}]
)
@pytest.mark.parametrize("weights", [None, np.arange(600) % 3 / 2])
def test_slices(on_device, options, weights):
    truth, pred = labels(4, rows=600)
    by = np.random.default_rng(0).choice([7.0, -3, 2**30, np.nan], 600)
    by[0], truth[0], by[3] = 5, 1, 6
    assert_same_groups(*both(on_device, ct.count_by, truth, pred, by=by, sample_weight=weights, **options))


def test_slices_of_samples_with_scores(on_device, monkeypatch):
    monkeypatch.setattr("crosstally._inputs.query.AUTO_CELLS", 80)
    truth, scores = draw((6, 8, 70))
    ours, expected = both(
        on_device, ct.count_by, truth, scores=scores, by=np.int32([4, 4, 9, 1, 9, 4]), invalid="wrong"
    )
    assert_same_groups(ours, expected)
    assert (ours[4].has_cells, ours.total().has_cells) == (False, True)


@pytest.mark.parametrize(("k", "metric"), [(4, "accuracy"), (4, "mcc"), (5000, "accuracy")])
@pytest.mark.parametrize("invalid", ["wrong", "drop"])
def test_comparison(on_device, k, metric, invalid):
    (truth, a), b = labels(k, "f4", 900), labels(k, "f4", 900, seed=1)[0]
    b[::3] = truth[::3]
    a[::50], b[7::40], a[7] = np.nan, np.nan, k + 1
    ours, expected = both(on_device, ct.compare, truth, a, b, metric=metric, invalid=invalid, resamples=40)
    assert ours == expected


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("y_true", 9, r"y_true\[41\] is 9,"),
        ("pred_a", 0.5, r"pred_a\[41\] is 0.5,"),
        ("pred_b", np.nan, r"pred_b\[41\] is missing"),
        ("sample_weight", -2, r"sample_weight\[41\] is -2"),
    ],
)
def test_the_first_bad_row_is_named(on_device, column, value, message):
    backend, move = on_device
    given = {name: np.ones(300, "f4") for name in ("y_true", "pred_a", "pred_b", "sample_weight")}
    given[column][[41, 200, 299]] = value
    with pytest.raises(ct.InputError, match=message + r".*: 3\.\)"):
        ct.compare(**{name: move(array) for name, array in given.items()}, num_classes=2, backend=backend)


def test_an_update_only_records_a_bad_row(on_device):
    backend, move = on_device
    acc, good = ct.Accumulator(num_classes=2, backend=backend), move(np.int64([0, 1, 1]))
    acc.update(good, good)
    acc.update(good, move(np.int64([0, 1, -5])))
    acc.update(good, scores=move(np.eye(2)[[0, 1, 1]]))
    with pytest.raises(ct.InputError, match=r"\[2\] is -5"):
        acc.compute()
    acc.reset()
    acc.update(good, good)
    assert acc.compute().total == 3


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("width", [(), (3,)])
def test_sweeps(on_device, dtype, width):
    random = np.random.default_rng(0)
    truth, scores = random.integers(-1, 2, 200), random.normal(size=(200, *width)) ** 9
    scores.flat[:9] = [0, -0.0, 1, 0.5, np.inf, -np.inf, np.nan, 1e-44, np.finfo(dtype).min]
    with np.errstate(over="ignore"):
        scores = scores.astype(dtype)
    options = {"ignore_index": -1, "invalid": "drop", "exact": False, "where": np.arange(200) != 20}
    options["softmax"] = False
    ours, expected = both(
        on_device,
        ct.sweep,
        truth,
        scores,
        sample_weight={"f2": None, "f4": truth + 1, "f8": truth / 4 + 1}[dtype],
        **options,
    )
    assert ours == expected
    assert ours.total > 90


def test_a_sweeps_update_only_records_a_bad_row(on_device):
    backend, move = on_device
    acc, truth = ct.SweepAccumulator(num_classes=2, backend=backend), move(np.int64([0, 1, 1]))
    acc.update(truth, move(np.float32([0.1, np.nan, 0.3])))
    with pytest.raises(ct.InputError, match=r"scores\[1\] has a NaN"):
        acc.compute()
    acc.reset()
    acc.update(truth, move(np.float32([0.2, 0.1, 0.3])))
    assert (acc.compute().roc_auc(), acc.compute().exact) == (0.5, False)
    with pytest.raises(ct.InputError, match="on a GPU"):
        ct.sweep(truth, move(np.float32([0.2, 0.1, 0.3])), exact=True, backend=backend)


@pytest.mark.parametrize("axis", [0, -1, None])
def test_an_accumulator_of_slices(on_device, axis, monkeypatch):
    monkeypatch.setattr("crosstally._engine.driver.discovery.ROOM", 60)
    (backend, move), (truth, scores) = on_device, draw((9, 4, 3))
    acc, by = ct.Accumulator(num_classes=3, axis=axis, invalid="wrong", backend=backend), np.arange(9) % 2
    for part in (slice(2), slice(2, 4), slice(4, 9)):
        acc.update(move(truth[part]), scores=move(scores[part]), by=move(by[part]) if axis is None else None)
    ours, expected = both(
        on_device, ct.count_by, truth, scores=scores, axis=axis, by=by if axis is None else None, invalid="wrong"
    )
    assert_same_groups(ours, expected)
    assert_same_groups(acc.groups(), expected)


def test_logits_need_a_softmax_on_a_device_too(on_device):
    random = np.random.default_rng(0)
    truth, logits = random.integers(3, size=(5, 40)), random.normal(size=(5, 3, 40)).astype("f4")
    ours, expected = both(on_device, ct.sweep, truth, logits, class_axis=1, softmax=True, exact=False)
    assert ours == expected
    backend, put = on_device
    with pytest.raises(ct.InputError, match="softmax=True"):
        ct.sweep(put(truth), put(logits), class_axis=1, backend=backend)


def test_one_hot_labels_are_refused_on_a_device(on_device):
    backend, put = on_device
    truth, pred = (put(np.eye(4, dtype="u1")[side]) for side in ([0, 1, 2, 3], [0, 2, 3, 1]))
    with pytest.raises(ct.InputError, match="one-hot along axis 1"):
        ct.count(truth, pred, backend=backend)
    acc = ct.Accumulator(num_classes=2, backend=backend)

    def counted(*sides):
        acc.reset()
        acc.update(*sides)
        return acc.compute()

    with pytest.raises(ct.InputError, match="one-hot along axis 1"):
        counted(truth, pred)
    assert counted(put(np.tri(4, dtype="u1")), pred).total == 16


@pytest.mark.parametrize("width", [1, 3])
def test_sweeps_by_slices(on_device, width):
    random = np.random.default_rng(0)
    truth, by = random.integers(max(width, 2), size=200), random.integers(3, size=200) * 7
    scores = random.random((200, width)).astype("f4").squeeze()
    ours, expected = both(on_device, ct.sweep, truth, scores, by=by, exact=False)
    assert (list(ours), ours.total()) == (list(expected), expected.total())
    for key, sweep in expected.items():
        assert ours[key] == sweep
        assert ours[key].calibration().observed.tolist() == sweep.calibration().observed.tolist()


def test_an_accumulator_sweeps_each_label(on_device):
    backend, move = on_device
    random, acc = np.random.default_rng(0), ct.SweepAccumulator(axis=-1, num_classes=2, exact=False, backend=backend)
    truth, scores = random.integers(2, size=(60, 3)), random.random((60, 3)).astype("f4")
    for rows in (slice(0, 25), slice(25, 60)):
        acc.update(move(truth[rows]), move(scores[rows]))
    assert acc.groups() == ct.sweep(truth, scores, axis=-1, exact=False)


def test_top_k_by_slices(on_device):
    truth, scores = draw((200, 5))
    options = {"by": np.arange(200) % 3, "top_k": (2, 3), "invalid": "wrong"}
    ours, expected = both(on_device, ct.count_by, truth, scores=scores, **options)
    assert [cm.top_k_accuracy(3) for cm in ours.values()] == [cm.top_k_accuracy(3) for cm in expected.values()]
    assert_same_groups(ours, expected)


def test_slices_of_several_columns(on_device):
    backend, move = on_device
    (truth, pred), by = labels(3, "i4", 300), {"shop": np.arange(300) % 4 - 1, "day": np.arange(300) // 100 * 2**40}
    ours = ct.count_by(move(truth), move(pred), by={name: move(column) for name, column in by.items()}, backend=backend)
    assert_same_groups(ours, ct.count_by(truth, pred, by=by))


@pytest.mark.parametrize("metric", ["accuracy", "mcc"])
@pytest.mark.parametrize("threshold", [None, 1.5])
def test_a_leaderboard_by_slices(on_device, metric, threshold):
    backend, move = on_device
    truth, *preds = np.random.default_rng(0).integers(3, size=(4, 300))
    if threshold:
        truth, preds = truth % 2, [pred.astype("f4") for pred in preds]
    by, weights = np.arange(300) % 4, np.arange(300) % 3
    options = {"metric": metric, "threshold": threshold, "resamples": 50, "frequencies": True}
    models = {name: move(pred) for name, pred in zip("abc", preds, strict=True)}
    ours = ct.leaderboard(move(truth), models, by=move(by), sample_weight=move(weights), backend=backend, **options)
    expected = ct.leaderboard(truth, dict(zip("abc", preds, strict=True)), by=by, sample_weight=weights, **options)
    assert ours.to_dict() == expected.to_dict()


def scored(rows=600):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=rows)
    return truth, *(random.random((2, rows)) + truth / 2).astype("f4"), random.random(rows) + 0.5


def test_masks_on_a_device_have_the_interval_of_their_samples(on_device):
    truth, scores, _, _ = scored()
    truth = truth.reshape(20, 5, 6)
    pred = (scores > 0.75).astype("u1").reshape(truth.shape)
    ours, expected = both(on_device, ct.count, truth, pred)
    backend, move = on_device
    acc = ct.Accumulator(num_classes=2, backend=backend)
    for batch in np.split(np.arange(20), 4):
        acc.update(move(truth[batch]), move(pred[batch]))
    assert ours.interval("accuracy") == acc.compute().interval("accuracy") == expected.interval("accuracy")


def test_sampling_weights_on_a_device_have_the_hosts_intervals(on_device):
    truth, scores, _, weights = scored()
    backend, move = on_device
    found = []
    for options, place in (({"backend": backend}, move), ({}, np.asarray)):
        counts = ct.Accumulator(num_classes=2, **options)
        counts.update(place(truth), scores=place(scores), threshold=0.75, sample_weight=place(weights))
        sweep = ct.SweepAccumulator(num_classes=2, exact=False, **options)
        sweep.update(place(truth), place(scores), sample_weight=place(weights))
        found.append([*counts.compute().interval("accuracy")[:3], *sweep.compute().interval("roc_auc")[:3]])
    assert found[0] == pytest.approx(found[1])


def test_two_aucs_on_a_device_are_compared_as_on_the_hosts_grid(on_device):
    ours, expected = both(on_device, ct.compare, *scored(3000)[:3], metric="roc_auc", exact=False)
    assert ours[:4] == pytest.approx(expected[:4])
    assert 0 < ours.p_value < 1
