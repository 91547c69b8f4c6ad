"""The CUDA kernels and their host code against the NumPy backend."""

import math

import numpy as np
import pytest

import crosstally as ct
from crosstally._backends import device_backend
from crosstally._backends.cuda import device, launch
from tests.routes import POOLS, by_a_plain_loop, generate, outcome

INTEGERS = [f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)]


def labels(k, dtype="i4", rows=3001, skew=0.0, seed=0):
    random = np.random.default_rng(seed)
    data = random.integers(k, size=(2, rows))
    data[1] = np.where(random.random(rows) < 0.5, data[0], data[1])
    data[:, random.random(rows) < skew] = [[k - 1], [seed % k]]
    return data.astype(dtype)


def assert_same(ours, expected):
    assert repr(ours.labels) == repr(expected.labels)
    assert ours.unanswered.dtype == expected.unanswered.dtype
    assert ours == expected


def check(cupy, truth, pred, view=lambda array: array, **options):
    def moved(move):
        return {name: view(move(v)) if isinstance(v, np.ndarray) else v for name, v in options.items()}

    expected = ct.count(view(truth), view(pred), backend="numpy", **moved(np.asarray))
    assert_same(ct.count(view(cupy.asarray(truth)), view(cupy.asarray(pred)), **moved(cupy.asarray)), expected)


@pytest.mark.parametrize(
    ("truth", "pred"),
    [*zip(INTEGERS, INTEGERS, strict=True), ("?", "?"), ("u1", "i8"), ("i4", "u2"), ("f4", "?"), ("f2", "f8")],
)
def test_dtypes(cupy, truth, pred):
    k = 2 if "?" in (truth, pred) else 100
    check(cupy, labels(k, truth)[0], labels(k, pred)[1], num_classes=k)


@pytest.mark.parametrize("rows", [0, 1, 15, 16, 17, 511, 512, 513, 2047, 2048, 2049, 4113])
def test_lengths_around_groups_blocks_and_the_grid(cupy, rows):
    check(cupy, *labels(3, "u1", rows), num_classes=3)


@pytest.mark.parametrize("keep", ["cells", "margins"])
@pytest.mark.parametrize("skew", [0, 0.999])
@pytest.mark.parametrize("weighted", [False, True])
def test_both_sides_of_each_limit_on_shared_memory(cupy, keep, skew, weighted):
    room = device.current_device().shared_bytes
    # A table of pairs has four bytes a cell, and a slot of the general kernel 24 under float weights.
    fits = math.isqrt(min(room, launch.CELL_BYTES) // 24 - 2 if weighted else room // 4)
    for k in [fits, fits + 1, *([1, 1000] if keep == "cells" else [65, 100_000])]:
        weights = np.arange(3001) % 5 / 4 if weighted else None
        check(cupy, *labels(k, skew=skew, seed=k - k % 2), num_classes=k, keep=keep, sample_weight=weights)


VIEWS = {
    "both offset": lambda a: a[3:],
    "shorter than the offset": lambda a: a[1:5],
    "strided": lambda a: a[::3],
    "reversed": lambda a: a[::-1],
    "transposed": lambda a: a.reshape(10, 15, 20).transpose(2, 0, 1),
    "sliced": lambda a: a.reshape(10, 15, 20)[:, :-1],
    "five strided axes": lambda a: a.reshape(4, 5, 5, 5, 6)[::2, ::2, ::2, ::2, 1::2],
    "column": lambda a: a[:, None],
}


@pytest.mark.parametrize("view", VIEWS)
def test_views(cupy, view):
    truth, pred = labels(7, "u1", 3000)
    check(cupy, truth, pred, VIEWS[view], num_classes=7)
    check(cupy, truth, pred, VIEWS[view], num_classes=7, where=pred != 2, sample_weight=truth.astype("i2"))


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_sides_that_are_misaligned_with_each_other(cupy, dtype):
    truth, pred = labels(7, dtype)
    cm = ct.count(cupy.asarray(truth)[1:], cupy.asarray(pred)[:-1], num_classes=7)
    assert_same(cm, ct.count(truth[1:], pred[:-1], num_classes=7))


def test_weights_and_masks_for_each_sample(cupy):
    truth, pred = labels(7, "u1", 3000).reshape(2, 10, 300)
    check(cupy, truth, pred, num_classes=7, where=np.arange(10) != 4, sample_weight=np.arange(10, dtype="i2"))


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8"])
def test_weight_types(cupy, dtype):
    weights = (np.arange(3001) % 4 * (2**40 + 1 if dtype == "i8" else 2.0**-20 if dtype[0] == "f" else 70)).astype(
        dtype
    )
    check(cupy, *labels(5), num_classes=4, invalid="drop", sample_weight=weights)


@pytest.mark.parametrize("invalid", ["wrong", "drop"])
@pytest.mark.parametrize(
    "classes", [{"num_classes": 4}, {"num_classes": 300}, {"labels": [3, 0, 2, 1, -7]}, {"labels": range(-2, 4)}, {}]
)
@pytest.mark.parametrize("ignore_index", [None, 1, -100, 2**40])
def test_options(cupy, invalid, classes, ignore_index):
    truth, pred = labels(4)
    pred[::50], pred[7] = 999, -7
    truth[::70] = ignore_index if ignore_index == -100 else 3 if invalid == "wrong" else -1
    check(cupy, truth, pred, invalid=invalid, ignore_index=ignore_index, **classes)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_sparse_and_extreme_labels(cupy, dtype):
    pool = [int(np.iinfo(dtype).max), 5, int(np.iinfo(dtype).min), 2**40]
    truth, pred = np.array(pool, dtype)[labels(4)]
    check(cupy, truth, pred)
    check(cupy, truth, pred, labels=[*pool[:3], -1, 2**64], invalid="drop")


def test_ignore_index_is_not_narrowed(cupy):
    check(cupy, np.uint8([156, 1] * 20), np.uint8([0, 1] * 20), num_classes=200, ignore_index=-100)
    check(cupy, np.int8([-100, 1] * 20), np.int8([0, 1] * 20), num_classes=200, ignore_index=-100)


def test_discovery_of_bools_of_floats_and_of_many_classes(cupy):
    check(cupy, *labels(2, "?"))
    check(cupy, np.float32([0, 5, np.nan, 8]), np.float32([np.nan, 5, 7, -3]), invalid="drop")
    check(cupy, *labels(50_000, rows=9000))
    check(cupy, np.int32([1, 1]), np.int32([2, 2]), ignore_index=1)


@pytest.mark.parametrize(
    ("column", "dtype", "value", "invalid", "message"),
    [
        ("y_true", "i4", -5, "wrong", r"y_true\[1042\] is -5, but num_classes=5"),
        ("y_pred", "i4", 5, "raise", r"y_pred\[1042\] is 5, but num_classes=5"),
        ("y_pred", "f4", 0.1, "drop", r"y_pred\[1042\] is 0.1, which is not a whole number"),
        ("y_pred", "f4", 1e-45, "drop", r"y_pred\[1042\] is 1e-45"),
        ("y_pred", "f4", np.inf, "drop", r"y_pred\[1042\] is inf"),
        ("y_pred", "f4", np.nan, "raise", r"y_pred\[1042\] is missing"),
        ("sample_weight", "i8", -1, "drop", r"sample_weight\[1042\] is -1"),
        ("sample_weight", "f4", np.nan, "drop", r"sample_weight\[1042\] is nan"),
        ("sample_weight", "f2", np.inf, "drop", r"sample_weight\[1042\] is inf"),
    ],
)
def test_a_bad_row_is_reported_by_compute_until_reset(cupy, column, dtype, value, invalid, message):
    batch = dict(zip(["y_true", "y_pred"], labels(5), strict=True))
    batch[column] = batch["y_true"].astype(dtype)
    good = {name: cupy.asarray(array) for name, array in batch.items()}
    batch[column][1042] = value
    acc = ct.Accumulator(num_classes=5, invalid=invalid)
    acc.update(**{name: cupy.asarray(array) for name, array in batch.items()})
    for _ in range(2):
        with pytest.raises(ValueError, match=message + r".*cuda:0: 1\."):
            acc.compute()
        acc.update(**good)
    acc.reset()
    acc.update(**good)
    assert acc.compute() == ct.count(**{name: array.get() for name, array in good.items()}, num_classes=5)


@pytest.mark.parametrize("rows", [2, 4, 5])
def test_integer_weights_cannot_wrap(cupy, rows):
    zeros = cupy.asarray(np.zeros(rows, "i4"))
    with pytest.raises(ValueError, match="limit of int64"):
        ct.count(zeros, zeros, num_classes=2, sample_weight=cupy.asarray(np.full(rows, 2**62)))


@pytest.mark.parametrize("options", [{"num_classes": 5}, {}])
def test_an_accumulator_mixes_host_and_device_batches(cupy, options):
    truth, pred = labels(5)
    on_device, acc = [cupy.asarray(truth), cupy.asarray(pred)], ct.Accumulator(**options)
    acc.update(*on_device)
    acc.update(truth, pred)
    acc.update(*on_device, sample_weight=cupy.asarray(np.full(3001, 0.5)))
    for _ in range(2):
        assert np.array_equal(acc.compute().counts, 2.5 * ct.count(truth, pred).counts)


def test_host_arrays_stream_in_chunks(cupy, monkeypatch):
    monkeypatch.setattr(device_backend, "STREAMED_ROWS", 1000)
    truth, pred = labels(5)
    words = np.array(list("abcde"))
    for sides, options in [
        ((truth, pred), {"num_classes": 4, "invalid": "drop", "ignore_index": 1}),
        ((truth, pred), {"sample_weight": pred / 4, "where": truth != 2}),
        ((words[truth], words[pred]), {"labels": list("edcba")}),
    ]:
        assert_same(ct.count(*sides, backend="cupy", **options), ct.count(*sides, backend="numpy", **options))

    acc = ct.Accumulator(num_classes=5, backend="cupy")
    pred[[2500, 2900]] = 9
    with pytest.raises(ValueError, match=r"y_pred\[2500\] is 9"):
        acc.update(truth, pred)
    assert acc.compute().total == 0


def test_what_cannot_be_counted_is_named(cupy):
    array = cupy.asarray(np.zeros(4, "i4"))
    for arguments, message in [
        ({"y_pred": np.zeros(4)}, "y_true is on cuda:0, y_pred is on the host"),
        ({"sample_weight": [1] * 4}, "sample_weight is on the host"),
        ({"y_pred": array[:3]}, r"shape \(4,\) and y_pred has shape \(3,\)"),
        ({"where": array}, "where must hold bools"),
        ({"y_pred": cupy.asarray(np.zeros(4, "c8"))}, "y_pred has the dtype complex64"),
        ({"labels": ["a", "b"]}, r"integers, but the classes include 'a' \(str\)"),
        ({"backend": "numba"}, "the data is on a CUDA device"),
    ]:
        with pytest.raises(ValueError, match=message):
            ct.count(**{"y_true": array, "y_pred": array} | arguments)


def test_a_benchmark_gives_the_transfer_apart(cupy):
    labels = np.arange(3000) % 3
    for place, auto, copying in [(np.asarray, "numpy", "cupy"), (cupy.asarray, "cupy", "numpy")]:
        result = ct.benchmark(place(labels), place(labels // 2), backend=["numpy", "cupy"], repeats=1).to_dict()
        assert result["auto"] == auto
        assert [each["backend"] for each in result["results"] if each["transfer_seconds"]] == [copying]


def test_the_benchmark_runs_and_checks_its_results(cupy):
    from crosstally._bench.gpu import compare_on_device

    truth, pred = labels(5, rows=4000)
    seconds = compare_on_device(truth, pred, ct.count(truth, pred), repeats=1)
    assert {"cupy, on the device", "cupy.bincount", "read limit"} <= set(seconds)
    with pytest.raises(RuntimeError, match="counts are wrong"):
        compare_on_device(truth, pred, ct.count(pred, truth), repeats=1)


@pytest.mark.parametrize("seed", range(16))
def test_the_rows_of_every_other_route(cupy, seed):
    """As in tests/test_one_answer.py. On a device a missing label is NaN, so the labels are floats."""
    case = generate(seed, POOLS[:3])

    def moved(values):
        return cupy.asarray(np.array(values, float if None in values else None))

    assert outcome(lambda case: ct.count(**case.arguments(moved)), case) == by_a_plain_loop(case)
    assert outcome(lambda case: ct.count(**case.arguments(), backend="cupy"), case) == by_a_plain_loop(case)
