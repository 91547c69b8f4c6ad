"""The CUDA kernel for scores against the NumPy backend."""

import numpy as np
import pytest

import crosstally as ct
from crosstally._backends import device_backend
from crosstally._backends.cuda import launch
from crosstally._backends.cuda.backend import CupyBackend
from tests.gpu.test_counts import assert_same

SPECIAL = [0.0, -0.0, np.inf, -np.inf, 1.0, 1.0, -2.0, 6e-8, 1e-40, -1e-40, 5e-324]


def draw(shape, dtype="f4"):
    random = np.random.default_rng(shape)
    scores = np.where(random.random(shape) < 0.3, random.choice(SPECIAL, shape), random.normal(size=shape))
    scores[random.random(shape[:-1]) < 0.5] = random.normal(size=shape[-1]).round(1)
    scores[random.random(shape) < 0.05 / shape[-1]] = -np.nan
    return random.integers(shape[-1], size=shape[:-1]), scores.astype(dtype)


def check(cupy, truth, scores, view=lambda scores: scores, **options):
    options = {"invalid": "wrong"} | options
    moved = {name: cupy.asarray(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}
    cm = ct.count(cupy.asarray(truth), scores=view(cupy.asarray(scores)), **moved)
    assert_same(cm, ct.count(truth, scores=view(scores), backend="numpy", **options))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_every_size_of_team_and_every_alignment(cupy, dtype):
    for shape in [(1, 2), (700, 3), (300, 17), (130, 65), (67, 1001), (3, 4099), (9, 50_257)]:
        check(cupy, *draw(shape, dtype), top_k=(2, 5, 40))


def test_bfloat16(cupy, monkeypatch):
    import torch

    truth, scores = draw((90, 300))
    tensor = torch.from_numpy(scores).bfloat16()

    # CuPy has this format only with ml_dtypes, so name the bits as the torch adapter would.
    def renamed(backend, data, name):
        found = describe(backend, data, name)
        return found._replace(dtype="bfloat16") if name == "scores" else found

    describe, column = CupyBackend.describe, tensor.flatten()[:90].contiguous()
    monkeypatch.setattr(CupyBackend, "describe", renamed)
    options = {"invalid": "wrong", "top_k": 3}
    cm = ct.count(cupy.asarray(truth), scores=cupy.asarray(tensor.view(torch.int16).numpy()), **options)
    assert_same(cm, ct.count(truth, scores=tensor, **options))
    assert_same(ct.count(truth, scores=tensor, backend="cupy", **options), cm)
    for threshold in (-2.001, 0, 1.001):
        options = {"threshold": threshold, "invalid": "wrong", "num_classes": 2}
        cm = ct.count(cupy.asarray(truth % 2), scores=cupy.asarray(column.view(torch.int16).numpy()), **options)
        assert_same(cm, ct.count(truth % 2, scores=column, **options))


@pytest.mark.parametrize("top_k", [None, 2])
def test_layouts(cupy, top_k):
    truth, scores = draw((2, 9, 33, 19))
    images = np.ascontiguousarray(scores.transpose(0, 3, 1, 2))
    check(cupy, truth, images, class_axis=1, top_k=top_k)
    check(cupy, truth, images, lambda s: s[:, ::-1], class_axis=1, top_k=top_k)
    check(cupy, truth, scores, lambda s: s.transpose(0, 3, 1, 2), class_axis=1, top_k=top_k)
    check(cupy, truth[:, 1:], scores, lambda s: s[:, :-1], top_k=top_k)
    check(cupy, truth[0, 0, :2], images, lambda s: s[:, :, 0, 0], top_k=top_k)


@pytest.mark.parametrize("scale", [1, 0.25])
@pytest.mark.parametrize("k", [5, 200])
def test_options(cupy, scale, k):
    truth, scores = draw((6, 50, k))
    truth[:, -9:] = -100
    options = {"sample_weight": truth % 3 * scale, "where": np.arange(6) != 2, "ignore_index": -100, "top_k": (2, 60)}
    check(cupy, truth, scores, labels=list(range(k))[::-1], **options)
    check(cupy, truth - 1, scores, invalid="drop", **options)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_thresholds(cupy, dtype):
    scores = np.array([*SPECIAL, 0.1, np.nan, 0.0999] * 9, dtype)
    truth = np.arange(len(scores)) % 2
    for threshold in (0, -0.0, 0.1, -2, 1e-40, np.inf):
        check(cupy, truth, scores, threshold=threshold, num_classes=2)
    check(cupy, 2 * truth - 1, scores[:, None], threshold=0.1, positive=-1)


@pytest.mark.parametrize(("dtype", "k"), [("f2", 19), ("f4", 8), ("f4", 3), ("f8", 9)])
def test_planes_are_read_in_groups_of_rows(cupy, dtype, k):
    truth, scores = draw((3, 16, 40, k), dtype)
    images, where = np.ascontiguousarray(scores.transpose(0, 3, 1, 2)), truth != 1
    check(cupy, truth, images, class_axis=1, top_k=2, where=where, sample_weight=truth + 1)
    check(cupy, truth[:, 1:, 8:], images, lambda s: s[:, :, 1:, 8:], class_axis=1, ignore_index=0)
    assert all(launched.name.endswith("true>") for launched in getattr(cupy, "launches", ()))


def test_a_nan_is_reported_by_compute(cupy):
    scores, acc = np.zeros((2, 30, 5), "f4"), ct.Accumulator()
    scores[1, 2, 4] = np.nan
    acc.update(cupy.asarray(np.zeros((2, 30), "i8")), scores=cupy.asarray(scores))
    with pytest.raises(ValueError, match=r"scores\[flat index 32\] has a NaN score"):
        acc.compute()


def test_host_scores_stream_in_chunks(cupy, monkeypatch):
    monkeypatch.setattr(device_backend, "STREAMED_ROWS", 1000)
    truth, scores = draw((3, 200, 7))
    options = {"scores": scores.swapaxes(1, 2).copy(), "class_axis": 1, "top_k": 3}
    expected = ct.count(truth, invalid="wrong", **options)
    assert_same(ct.count(truth, invalid="wrong", backend="cupy", **options), expected)
    with pytest.raises(ValueError, match="NaN score"):
        ct.count(truth, backend="cupy", **options)


def test_a_warm_update_is_one_launch(shim):
    cupy = shim()
    truth, scores = map(cupy.asarray, draw((40, 9)))
    acc = ct.Accumulator(top_k=2, invalid="wrong")
    acc.update(truth, scores=scores)
    cupy.log.clear()
    acc.update(truth[1:], scores=scores[1:])
    assert cupy.log == ["launch"]
    assert acc.compute().total == 79


def test_a_missing_barrier_in_a_team_is_caught(shim):
    cupy = shim("thread")
    cupy.edit = lambda code: code.replace("__syncthreads();\n                if (lane < half)", "if (lane < half)")
    truth, scores = map(cupy.asarray, draw((launch.THREADS, 500)))
    with pytest.raises(AssertionError, match="data race"):
        ct.count(truth, scores=scores, invalid="wrong")
