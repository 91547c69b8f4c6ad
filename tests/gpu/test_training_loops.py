"""The metrics of a training loop, on a card. The same tests run on the host, so that they are sound before that."""

from contextlib import contextmanager

import pytest

import crosstally as ct

CLASSES = {
    "MulticlassF1Score": ({"num_classes": 7, "ignore_index": -100}, (64, 7, 5), (64, 5), 7),
    "MulticlassConfusionMatrix": ({"num_classes": 7}, (64, 7), (64,), 7),
    "BinaryRecall": ({}, (64,), (64,), 2),
    "MultilabelJaccardIndex": ({"num_labels": 4}, (64, 4), (64, 4), 2),
    "MulticlassAccuracy": ({"num_classes": 300, "top_k": 5}, (64, 300), (64,), 300),
    "MulticlassMatthewsCorrCoef": ({"num_classes": 7}, (64, 7), (64,), 7),
    "BinaryAUROC": ({"thresholds": 200}, (64,), (64,), 2),
    "MulticlassAveragePrecision": ({"num_classes": 3, "thresholds": 50}, (64, 3), (64,), 3),
    "MultilabelAUROC": ({"num_labels": 4}, (64, 4), (64, 4), 2),
}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.card)])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("torch")
    return request.param


@pytest.fixture(params=["auto", "torch"])
def backend(request):
    """On a card, "auto" is CuPy's kernels wherever they can run."""
    return request.param


def batch(device, scores_shape, target_shape, classes):
    import torch

    torch.manual_seed(0)
    return torch.randn(scores_shape).to(device), torch.randint(classes, target_shape).to(device)


@contextmanager
def no_waiting(device):
    """torch raises if anything within makes the host wait for the card."""
    import torch

    if device == "cpu":
        yield
        return
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("name", CLASSES)
def test_a_drop_in_class_equals_torchmetrics_and_never_waits(device, name):
    theirs = pytest.importorskip("torchmetrics.classification")
    import torch

    from crosstally.torchmetrics import classification as ours

    options, *layout = CLASSES[name]
    scores, target = batch(device, *layout)
    metric = getattr(ours, name)(**options).to(device)
    expected = getattr(theirs, name)(**options)
    metric(scores, target)
    with no_waiting(device):
        metric.update(scores, target)
        of_the_batch = metric(scores, target)
    for _ in range(3):
        torch.testing.assert_close(of_the_batch.cpu(), expected(scores.cpu(), target.cpu()))
    torch.testing.assert_close(metric.compute().cpu(), expected.compute())


@pytest.mark.parametrize("classes", [3, 200])
def test_the_drop_in_spreads_a_long_batch_over_copies_of_its_counters(device, classes):
    pytest.importorskip("torchmetrics")
    import torch
    from torchmetrics.functional.classification import multiclass_stat_scores

    from crosstally.torchmetrics._drop_in.counters import DeviceCounter
    from crosstally.torchmetrics._drop_in.tables import OUTCOMES, Request, table_for

    scores, target = batch(device, (70_000, classes), (70_000,), classes)
    counter = DeviceCounter(table_for(Request(OUTCOMES, classes, None), scores, target), target)
    counter.add(scores, target)
    counted = counter.take()
    assert torch.equal(counted.counts.T, multiclass_stat_scores(scores, target, classes, average=None)[:, :4])
    assert counted.bad_rows == 0


def test_the_metrics_of_our_own_never_wait(device, backend):
    pytest.importorskip("torchmetrics")
    from crosstally.torchmetrics import ConfusionMetric, SweepMetric

    scores, target = batch(device, (300, 4), (300,), 4)
    scores = scores.softmax(1)
    accuracy = ConfusionMetric(4, "accuracy", backend=backend).to(device)
    auc = SweepMetric("macro_roc_auc", num_classes=4, backend=backend).to(device)
    for metric in (accuracy, auc):
        metric.update(scores, target)
        with no_waiting(device):
            metric.update(scores, target)
    on_the_host = target.cpu().numpy(), scores.cpu().numpy()
    assert float(accuracy.compute()) == pytest.approx(ct.count(on_the_host[0], scores=on_the_host[1]).accuracy())
    assert float(auc.compute()) == pytest.approx(ct.sweep(*on_the_host).roc_auc(average="macro"), abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"ignore_index": 1}, {"top_k": 2}, {"keep": "margins", "invalid": "wrong"}])
def test_an_accumulator_never_waits(device, backend, options):
    scores, target = batch(device, (300, 4), (300,), 4)
    acc = ct.Accumulator(num_classes=4, backend=backend, **options)
    acc.update(target, scores=scores)
    with no_waiting(device):
        acc.update(target, scores=scores)
    once = ct.count(target.cpu().numpy(), scores=scores.cpu().numpy(), num_classes=4, **options)
    assert acc.compute() == once + once
