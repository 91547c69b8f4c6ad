import logging

import numpy as np
import pytest
import torch

import crosstally as ct
from crosstally import _backends
from crosstally._backends.torch import contention, filler
from tests.gpu.watch import Watch


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


@pytest.mark.parametrize("invalid", ["raise", "wrong", "drop"])
@pytest.mark.parametrize("classes", [{"num_classes": 100, "keep": "margins"}, {"labels": [2**40, *range(99)]}])
def test_an_update_never_waits(invalid, classes):
    """A meta tensor has no values, so anything that would have to wait for them raises."""

    truth, options = meta(4, 7, dtype=torch.int64), {"invalid": invalid, "ignore_index": -1, "backend": "torch"}
    acc = ct.Accumulator(**classes, **options)
    acc.update(truth, truth)
    acc.update(meta(4, 7), meta(4, 7, dtype=torch.uint8), where=meta(4, dtype=torch.bool), sample_weight=meta(4, 7))
    ct.Accumulator(**classes, **options, top_k=5).update(
        truth, scores=meta(4, 100, 7), class_axis=1, sample_weight=truth
    )
    ct.Accumulator(num_classes=2, **options).update(truth, scores=meta(4, 7), threshold=0)
    with pytest.raises(NotImplementedError, match="meta"):
        acc.compute()


def test_long_batches_are_counted_in_parts_and_copies(monkeypatch):
    monkeypatch.setattr(filler, "PART_ROWS", 70)
    monkeypatch.setattr(contention, "LONG", 50)
    truth, pred = torch.randint(5, (2, 30, 100), generator=torch.Generator().manual_seed(0))
    assert ct.count(truth.T, pred.T, backend="torch") == ct.count(truth, pred, backend="numpy")
    acc = ct.Accumulator(num_classes=5, backend="torch")
    acc.update(truth.T, pred.T)
    assert acc.compute() == ct.count(truth, pred, backend="numpy")
    pred[25, 3] = 5
    acc.update(truth, pred)
    with pytest.raises(ct.InputError, match=r"y_pred\[flat index 2503\] is 5.*cpu: 1\."):
        acc.compute()
    with pytest.raises(ct.InputError, match=r"y_pred\[flat index 2503\] is 5"):
        ct.count(truth, pred, num_classes=5, backend="torch")


def test_counters_made_in_inference_mode_stay_usable():
    acc, logits = ct.Accumulator(num_classes=2, backend="torch"), torch.eye(2, dtype=torch.bfloat16).requires_grad_()
    with torch.inference_mode():
        acc.update(torch.arange(2), scores=logits * 2)
    acc.reset()
    acc.update(torch.arange(2), scores=logits)
    assert np.array_equal(acc.compute().counts, np.eye(2))


@pytest.mark.parametrize(
    ("has_cupy", "hip", "name"), [(True, None, "cupy"), (False, None, "torch"), (True, "6.2", "torch")]
)
def test_auto_takes_torch_without_cupy_and_on_rocm(monkeypatch, caplog, has_cupy, hip, name):
    monkeypatch.setattr(
        _backends, "_status", lambda name: _backends.BackendStatus(has_cupy or name != "cupy", "a test")
    )
    monkeypatch.setattr(torch.version, "hip", hip)
    with caplog.at_level(logging.DEBUG, "crosstally"):
        assert _backends.choose_for_device("auto", [torch.zeros(1)]).name == name
    assert f"with {name}" in caplog.text


@pytest.mark.parametrize("options", [{}, {"ignore_index": -100}, {"invalid": "wrong"}, {"invalid": "drop"}])
@pytest.mark.parametrize(
    ("classes", "shape", "dtype", "width", "most"),
    [(10, (256,), torch.int64, 0, 12), (1000, (256,), torch.int64, 1000, 15)],
)
def test_a_plain_update_takes_few_operations(options, classes, shape, dtype, width, most):
    acc, truth = ct.Accumulator(num_classes=classes, backend="torch", **options), meta(*shape, dtype=dtype)
    given = {"scores": meta(*shape, width)} if width else {"y_pred": truth}
    acc.update(truth, **given)
    with Watch() as watch:
        acc.update(truth, **given)
    assert 0 < len(watch.operations) <= most, watch.operations


@pytest.mark.parametrize(
    ("make", "shape", "class_axis"),
    [
        (lambda: ct.Accumulator(num_classes=128_256, top_k=5, backend="torch"), (8, 2048, 128_256), 2),
        (lambda: ct.Accumulator(num_classes=2, class_axis=1, backend="torch"), (1, 2, 512, 1024, 1024), 1),
        (
            lambda: ct.SweepAccumulator(num_classes=19, softmax=True, class_axis=1, backend="torch"),
            (8, 19, 512, 1024),
            1,
        ),
    ],
)
def test_temporaries_are_bounded_at_any_shape(make, shape, class_axis):
    acc, truth = make(), meta(*shape[:class_axis], *shape[class_axis + 1 :], dtype=torch.int64)
    acc.update(truth[:1, :2], scores=meta(*shape)[:1, :, :2] if class_axis == 1 else meta(*shape)[:1, :2])
    scores = meta(*shape)
    with Watch() as watch:
        acc.update(truth, scores=scores)
    assert 0 < watch.largest <= 2**27


def test_an_update_of_new_slices_cannot_be_captured(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    masks = torch.zeros(2, 3, dtype=torch.int64)
    with pytest.raises(ct.InputError, match="CUDA graph"):
        ct.Accumulator(num_classes=3, axis=0, backend="torch").update(masks, masks)
