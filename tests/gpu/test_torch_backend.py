import logging

import numpy as np
import pytest
import torch

import crosstally as ct
from crosstally import _backends
from crosstally._backends import torch_backend


@pytest.mark.parametrize("invalid", ["raise", "wrong", "drop"])
@pytest.mark.parametrize("classes", [{"num_classes": 100, "keep": "margins"}, {"labels": [2**40, *range(99)]}])
def test_an_update_never_waits(invalid, classes):
    """A meta tensor has no values, so anything that would have to wait for them raises."""

    def meta(*shape, dtype=torch.float32):
        return torch.empty(shape, dtype=dtype, device="meta")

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
    monkeypatch.setattr(torch_backend, "PART_ROWS", 700)
    monkeypatch.setattr(torch_backend, "_LONG", 100)
    truth, pred = torch.randint(5, (2, 30, 100), generator=torch.Generator().manual_seed(0))
    assert ct.count(truth.T, pred.T, backend="torch") == ct.count(truth, pred, backend="numpy")
    pred[25, 3] = 5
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
