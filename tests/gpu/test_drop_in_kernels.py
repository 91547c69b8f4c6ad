"""The drop-in's fills in the CUDA kernels, which the shim runs on the memory of CPU tensors."""

from functools import cache

import pytest

from crosstally._backends.cuda.backend import CupyBackend
from crosstally._inputs.device import describe_tensor


@pytest.fixture
def cupy_for_tensors(shim, monkeypatch):
    import torch

    from crosstally.torchmetrics._drop_in import counters, tables

    cupy = shim()
    address_of = torch.Tensor.data_ptr
    regions = []

    def shared_address(tensor):
        regions.append(torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy())
        cupy.regions[regions[-1].ctypes.data] = regions[-1]
        return address_of(tensor)

    class Backend(CupyBackend):
        def describe(self, data, name):
            return describe_tensor(data, name)._replace(device="cuda:0")

    monkeypatch.setattr(torch.Tensor, "data_ptr", shared_address)
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    monkeypatch.setattr(counters, "backend_for", lambda _: Backend())
    monkeypatch.setattr(tables, "_table", cache(tables._table.__wrapped__))
    return cupy


@pytest.mark.parametrize(
    ("name", "options", "scores", "labels", "dtype"),
    [
        ("MulticlassF1Score", {"num_classes": 19, "ignore_index": 255}, (2, 19, 4, 8), (2, 4, 8), "float16"),
        ("MulticlassRecall", {"num_classes": 200, "average": None}, (50, 200), (50,), "float32"),
        ("MulticlassConfusionMatrix", {"num_classes": 5}, (300,), (300,), "int64"),
        ("BinaryStatScores", {"ignore_index": -1}, (300, 1), (300, 1), "bfloat16"),
        ("MultilabelROC", {"num_labels": 3, "thresholds": 40}, (50, 3, 2), (50, 3, 2), "float32"),
        ("MulticlassROC", {"num_classes": 3, "thresholds": 7, "ignore_index": -1}, (50, 3), (50,), "float64"),
    ],
)
def test_an_update_is_one_launch(cupy_for_tensors, name, options, scores, labels, dtype):
    import torch
    from torchmetrics import classification as theirs

    from crosstally.torchmetrics import classification as ours

    torch.manual_seed(0)
    classes = options.get("num_classes", 2)
    target = torch.randint(classes, labels)
    target.view(-1)[::7] = options.get("ignore_index", 0)
    preds = torch.randn(scores).to(getattr(torch, dtype)) if "float" in dtype else torch.randint(classes, scores)
    if name == "MulticlassRecall":
        preds[3, 150] = torch.nan
    found, expected = getattr(ours, name)(**options), getattr(theirs, name)(**options)
    found.update(preds, target)
    cupy_for_tensors.log.clear()
    found.update(preds, target)
    assert cupy_for_tensors.log == ["launch"]
    cupy_for_tensors.cuda.Device().synchronize()
    for _ in range(2):
        expected.update(preds, target)
    torch.testing.assert_close(found.compute(), expected.compute())


def test_a_label_that_is_no_class_or_a_fraction_raises_in_compute(cupy_for_tensors):
    import torch

    from crosstally.torchmetrics.classification import BinaryRecall

    metric = BinaryRecall()
    metric.update(torch.rand(4), torch.tensor([0, 0.5, 2, 1]))
    cupy_for_tensors.cuda.Device().synchronize()
    with pytest.raises(RuntimeError, match=r"^2 values"):
        metric.compute()
