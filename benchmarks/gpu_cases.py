"""One case of `benchmarks.gpu`. It checks the counts, and prints a line of JSON for each measurement."""

import json
import sys
import time
from functools import partial
from unittest import mock

import numpy as np
import torch
from torchmetrics.classification import BinaryAUROC, MulticlassConfusionMatrix, MulticlassF1Score

import crosstally as ct
from crosstally._backends.cuda.launch import Launcher
from crosstally._bench.workloads import Workload
from crosstally.torchmetrics import classification as ours

READ_LIMIT = "read limit"
#: About 10 ms, in which the host queues a call, so that the events around it time the device alone.
_DELAY_CYCLES = 20_000_000
#: The rivals and the torch backend make int64 copies, so they get at most this many rows. Speeds are per row.
_RIVAL_ROWS = 2**26
#: For each kind of logits: the shape of one sample, and the axis of the classes.
LOGITS = {
    "images": ((19, 512, 512), 1),
    "channels-last": ((19, 512, 512), 1),
    "tokens": ((512, 50_257), 2),
    "rows": ((1000,), 1),
}


def seconds(call, repeats=5):
    """The least time on the device, between two events; and the least time on the host."""
    device, host = [], []
    for _ in range(repeats + 1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(_DELAY_CYCLES)
        start.record()
        call()
        end.record()
        end.synchronize()
        device.append(start.elapsed_time(end) / 1e3)
        before = time.perf_counter()
        call()
        host.append(time.perf_counter() - before)
        torch.cuda.synchronize()
    return min(device[1:]), min(host[1:])


def reading(*tensors):
    """A call that reads the tensors once."""
    import cupy

    from crosstally._bench.gpu import read_both

    flat = (tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8) for tensor in tensors)
    halves = [cupy.from_dlpack(bytes_[: len(bytes_) // 32 * 32]).reshape(2, -1) for bytes_ in flat]
    calls = [read_both(*pair) for pair in halves]
    return lambda: [call() for call in calls], halves


def report(case, calls, floors, clock=0):
    """`calls` has the rows and the call of each contender. `floors` has the least speed of one against another."""
    found = {name: (rows, seconds(call)) for name, (rows, call) in calls.items()}
    speeds = {name: rows / times[clock] for name, (rows, times) in found.items()}
    ratios = {f"{ours} / {rival}": (speeds[ours] / speeds[rival], floor) for (ours, rival), floor in floors.items()}
    result = {
        "case": case,
        "card": torch.cuda.get_device_name(),
        "times": {name: {"rows": rows, "device": t[0], "host": t[1]} for name, (rows, t) in found.items()},
        "ratios and floors": ratios,
        "missed": [name for name, (ratio, floor) in ratios.items() if ratio < floor],
    }
    print(json.dumps(result), flush=True)


def update(backend, k, truth, **given):
    """The rows and the call of an update, and the counts of one."""
    acc = ct.Accumulator(num_classes=k, backend=backend)
    acc.update(truth, **given)
    return (truth.numel(), partial(acc.update, truth, **given)), acc.compute()


def label_calls(truth, pred, k):
    import cupy

    few, calls = [side[:_RIVAL_ROWS] for side in (truth, pred)], {}
    calls["cupy"], whole = update("cupy", k, truth, y_pred=pred)
    # A launch is worked out in the first update, so this accumulator stays with the general kernel.
    with mock.patch.object(Launcher, "_of_pairs", return_value=None):
        calls["general kernel"], general = update("cupy", k, truth, y_pred=pred)
    assert general == whole
    calls["torch"], part = update("torch", k, few[0], y_pred=few[1])
    assert (
        part == ct.count(*(side.cpu() for side in few), num_classes=k) == ct.count(*few, num_classes=k, backend="cupy")
    )
    assert whole.tp().sum() == sum(
        (a == b).sum().item() for a, b in zip(truth.split(2**26), pred.split(2**26), strict=True)
    )
    if k <= 1000:
        metric, (t, p) = MulticlassConfusionMatrix(k, validate_args=False).cuda(), map(cupy.from_dlpack, few)
        calls["torchmetrics"] = (len(t), partial(metric.update, few[1].long(), few[0].long()))
        calls["cupy.bincount"] = (len(t), lambda: cupy.bincount(t.astype("i4") * k + p, minlength=k * k))
        calls["torch.bincount"] = (len(t), lambda: torch.bincount(few[0].int() * k + few[1], minlength=k * k))
    return calls


def small(most_rows, _):
    truth, pred = (torch.as_tensor(side, device="cuda") for side in Workload(4096, 10, "int64", 0).generate())
    floors = {("cupy", "torchmetrics"): 5, ("torch", "torchmetrics"): 1}
    report("an update of 4,096 int64 rows, by its time on the host", label_calls(truth, pred, 10), floors, clock=1)


def labels(most_rows, dtype, classes):
    k, rows = int(classes), min(most_rows, torch.cuda.mem_get_info()[0] // (5 * np.dtype(dtype).itemsize))
    for skew in (0, 0.999):
        drawn = Workload(min(rows, 2**22), k, dtype, skew).generate()
        truth, pred = (torch.as_tensor(side, device="cuda").repeat(rows // len(side)) for side in drawn)
        read, _held = reading(truth, pred)
        floors = {("cupy", READ_LIMIT): 0.5 if dtype == "uint8" else 0.8, ("cupy", "cupy.bincount"): 5}
        floors |= {("cupy", "torchmetrics"): 10, ("torch", "torchmetrics"): 1}
        # These ratios have no target.
        floors |= {("general kernel", rival): 0 for rival in ("cupy", "cupy.bincount", "torch.bincount")}
        calls = label_calls(truth, pred, k) | {READ_LIMIT: (len(truth), read)}
        report(str(Workload(len(truth), k, dtype, skew)), calls, floors if k <= 100 else {})
        del truth, pred, read, _held, calls


def logits(most_rows, kind):
    sample, axis = LOGITS[kind]
    for dtype in (torch.float32, torch.bfloat16):
        scores = torch.randn(max(1, min(most_rows, 2**29) // np.prod(sample)), *sample, device="cuda", dtype=dtype)
        scores = scores.contiguous(memory_format=torch.channels_last) if kind == "channels-last" else scores
        truth, calls = scores.argmax(axis).contiguous(), {}
        for backend in ("cupy", "torch"):
            calls[backend], cm = update(backend, scores.shape[axis], truth, scores=scores, class_axis=axis)
            assert (cm.total, cm.accuracy()) == (truth.numel(), 1)
        read, _held = reading(scores, truth)
        calls |= {"torch.argmax": (truth.numel(), partial(scores.argmax, axis)), READ_LIMIT: (truth.numel(), read)}
        report(f"{tuple(scores.shape)} {dtype} logits, {kind}", calls, {("cupy", READ_LIMIT): 0.7})


def binary(most_rows, _):
    """One row in 1,000 is positive, and has a float32 probability."""
    rows = min(most_rows, 2**28)
    truth = (torch.rand(rows, device="cuda") < 0.001).to(torch.uint8)
    scores = (torch.randn(rows, device="cuda") + 2 * truth - 1).sigmoid()
    pred = (scores >= 0.5).to(torch.uint8)
    calls = {}
    calls["threshold"], cm = update("cupy", 2, truth, scores=scores, threshold=0.5)
    assert cm == ct.count(truth.cpu(), pred.cpu())
    calls["weights"], weighted = update("cupy", 2, truth, y_pred=pred, sample_weight=scores)
    assert np.isclose(weighted.total, scores.sum(dtype=torch.float64).item())
    grid = ct.SweepAccumulator(num_classes=2, backend="cupy")
    grid.update(truth, scores)
    assert grid.compute().at(0.5).matrix == cm
    calls["grid"] = (rows, partial(grid.update, truth, scores))
    read, _held = reading(truth, scores)
    report(f"{rows:,} binary scores", calls | {READ_LIMIT: (rows, read)}, {("threshold", READ_LIMIT): 0.7})


def drop_in(most_rows, _):
    scores = torch.randn(8, 19, 512, 512, device="cuda")
    truth = torch.randint(19, (8, 512, 512), device="cuda")
    metrics = {"drop-in": ours.MulticlassF1Score(19).cuda(), "torchmetrics": MulticlassF1Score(19).cuda()}
    calls = {name: (truth.numel(), partial(metric.update, scores, truth)) for name, metric in metrics.items()}
    calls |= {f"{name}, forward": (truth.numel(), partial(metric, scores, truth)) for name, metric in metrics.items()}
    calls["cupy"], _ = update("cupy", 19, truth, scores=scores, class_axis=1)
    floors = {("drop-in", "torchmetrics"): 10, ("cupy", "torchmetrics"): 10}
    floors["drop-in, forward", "torchmetrics, forward"] = 0
    report(f"MulticlassF1Score of {tuple(scores.shape)} logits", calls, floors)
    torch.testing.assert_close(*(metric.compute() for metric in metrics.values()))


def curve(most_rows, _):
    scores = torch.randn(2**18, device="cuda")
    truth = torch.randint(2, (2**18,), device="cuda")
    metrics = {"drop-in": ours.BinaryAUROC(thresholds=200).cuda(), "torchmetrics": BinaryAUROC(thresholds=200).cuda()}
    calls = {name: (truth.numel(), partial(metric.update, scores, truth)) for name, metric in metrics.items()}
    report("BinaryAUROC of 2^18 logits at 200 thresholds", calls, {("drop-in", "torchmetrics"): 15})
    torch.testing.assert_close(*(metric.compute() for metric in metrics.values()))


if __name__ == "__main__":
    cases = {"small": small, "labels": labels, "logits": logits, "binary": binary, "drop-in": drop_in, "curve": curve}
    cases[sys.argv[2]](int(sys.argv[1]), *sys.argv[3:])
