"""Print the training-loop table of docs/performance.md: one `update` on CPU tensors, beside torchmetrics.

An `Accumulator` runs beside a confusion matrix with its validation off. Exits with 1 if a target is missed.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torchmetrics.classification import MulticlassConfusionMatrix

import crosstally as ct
from benchmarks.ratios import median_ratios, repeated
from crosstally._bench.measure import processor, read_all
from crosstally._engine.threads import usable_cores


class Case(NamedTuple):
    #: None for 256 labels of 10 classes.
    shape: tuple | None
    class_axis: int
    rival: str
    floor: float | None
    #: Updates in one timing.
    updates: int = 1
    dtype: str = "float32"


CASES = {
    "256 labels, K=10": Case(None, -1, "torchmetrics", 4, 2000),
    "(256, 1000) logits": Case((256, 1000), 1, "torchmetrics", 8, 200),
    "(8, 19, 512, 512) logits": Case((8, 19, 512, 512), 1, "torchmetrics", 15),
    "(4, 512, 50000) logits": Case((4, 512, 50_000), 2, "torch.argmax", 4),
    "(4, 512, 50000) logits, bfloat16": Case((4, 512, 50_000), 2, "torch.argmax", None, 1, "bfloat16"),
}


class Contenders(NamedTuple):
    ours: Callable
    rival: Callable
    preds: torch.Tensor
    #: For "ours", "rival" and "expected": a function that gives the accuracy so far.
    accuracy: dict


def contenders(case, device="cpu"):
    """Our update and the rival's, after checking our counts."""
    torch.manual_seed(0)
    if case.shape is None:
        k, preds = 10, torch.randint(10, (256,), device=device)
        winners, given = preds, {"y_pred": preds}
    else:
        k, preds = case.shape[case.class_axis], torch.randn(case.shape, device=device).to(getattr(torch, case.dtype))
        winners, given = preds.argmax(case.class_axis), {"scores": preds, "class_axis": case.class_axis}
    target = torch.where(torch.rand(winners.shape, device=device) < 0.75, winners, torch.randint_like(winners, k))
    acc = ct.Accumulator(num_classes=k)
    ours = partial(acc.update, target, **given)
    ours()
    assert np.array_equal(acc.compute().tp(), torch.bincount(target[target == winners], minlength=k).cpu())
    accuracy = {
        "ours": lambda: acc.compute().accuracy(),
        "expected": lambda: (winners == target).double().mean().item(),
    }
    if case.rival == "torch.argmax":
        rival = partial(preds.argmax, case.class_axis)
        accuracy["rival"] = lambda: (rival() == target).double().mean().item()
    else:
        metric = MulticlassConfusionMatrix(k, validate_args=False).to(device)
        rival = partial(metric.update, preds, target)
        accuracy["rival"] = lambda: metric.confmat.trace().item() / metric.confmat.sum().item()
    return Contenders(ours, rival, preds, accuracy)


def main():
    print(f"{processor()}, {usable_cores()} threads\n")
    print("| Batch | crosstally | Rival | Ratio | Reading the scores |\n|---|--:|--:|--:|--:|")
    missed = False
    for name, case in CASES.items():
        ours, rival, preds, _ = contenders(case)
        calls = {"ours": repeated(ours, case.updates), "rival": repeated(rival, case.updates)}
        if case.updates == 1:
            calls["read"] = partial(read_all, [preds.view(torch.uint8).numpy()], usable_cores())
        seconds, ratios = median_ratios(calls, "ours", 9)
        micros = {key: 1e6 * seconds * ratio / case.updates for key, ratio in (ratios | {"ours": 1}).items()}
        shown = {key: f"{time / 1e3:,.1f} ms" if time > 5000 else f"{time:,.1f} us" for key, time in micros.items()}
        ratio = micros["rival"] / micros["ours"]
        cell = f"{ratio:.1f}" + (f" ({case.floor})" if case.floor else "")
        if ratio < (case.floor or 0):
            cell, missed = f"**{cell}**", True
        print(
            f"| {name} | {shown['ours']} | {case.rival} {shown['rival']} | {cell} | {shown.get('read', '')} |",
            flush=True,
        )
    return missed


if __name__ == "__main__":
    sys.exit(main())
