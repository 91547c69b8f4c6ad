"""Print the drop-in's table of docs/performance.md: each class beside torchmetrics' own, on CPU tensors.

Both have their defaults, and their results are compared first. Exits with 1 if a target is missed.
"""

import sys
from functools import partial
from typing import NamedTuple

import torch
from torchmetrics import classification as theirs

from benchmarks.ratios import median_ratios, repeated
from crosstally._bench.measure import processor
from crosstally._engine.threads import usable_cores
from crosstally.torchmetrics import classification as ours


class Case(NamedTuple):
    metric: str
    options: dict
    #: That of the logits, or of the labels.
    shape: tuple
    #: The target for `update`.
    floor: float | None = None
    #: Calls in one timing.
    calls: int = 1
    has_labels: bool = False


CASES = {
    "F1 of 256 labels, K=10": Case("MulticlassF1Score", {"num_classes": 10}, (256,), 3, 500, has_labels=True),
    "F1 of 2^22 labels, K=10": Case("MulticlassF1Score", {"num_classes": 10}, (2**22,), has_labels=True),
    "F1 of (256, 10) logits": Case("MulticlassF1Score", {"num_classes": 10}, (256, 10), None, 200),
    "F1 of (256, 1000) logits": Case("MulticlassF1Score", {"num_classes": 1000}, (256, 1000), 15, 50),
    "F1 of (8, 19, 512, 512) logits": Case("MulticlassF1Score", {"num_classes": 19}, (8, 19, 512, 512), 15),
    "Binary F1 of 2^20 logits": Case("BinaryF1Score", {}, (2**20,)),
    "AUROC of 2^18 logits, 200 thresholds": Case("BinaryAUROC", {"thresholds": 200}, (2**18,), 15),
    "AUROC of (2^15, 8) logits, 200 thresholds": Case(
        "MulticlassAUROC", {"num_classes": 8, "thresholds": 200}, (2**15, 8), 15
    ),
    "Exact AUROC of 2^20 logits": Case("BinaryAUROC", {}, (2**20,)),
    "Exact ROC curve of 2^20 logits": Case("BinaryROC", {}, (2**20,)),
}


def batch_of(case):
    torch.manual_seed(0)
    classes = case.options.get("num_classes", 2)
    if case.has_labels:
        return torch.randint(classes, (2, *case.shape)).unbind()
    # On this grid the sigmoid makes no ties, so that torchmetrics has the same exact curve.
    logits = (torch.randn(case.shape) * 2**12).round() / 2**12
    return logits, torch.randint(classes, case.shape[:1] + case.shape[2:])


def contenders(case, method):
    """Our calls and torchmetrics', after checking that both give the same result."""
    batch = batch_of(case)
    metrics = [getattr(library, case.metric)(**case.options) for library in (ours, theirs)]
    torch.testing.assert_close(*(metric(*batch) for metric in metrics))
    return [repeated(partial(getattr(metric, method), *batch), case.calls) for metric in metrics]


def timed(case, method):
    """The microseconds of one call of ours, and torchmetrics' time over ours."""
    own, rival = contenders(case, method)
    seconds, ratios = median_ratios({"ours": own, "rival": rival}, "ours", 9)
    return 1e6 * seconds / case.calls, ratios["rival"]


def main():
    print(f"{processor()}, {usable_cores()} threads\n")
    print("| Batch | `update`, us | x torchmetrics | `forward`, us | x torchmetrics |\n|---|--:|--:|--:|--:|")
    missed = False
    for name, case in CASES.items():
        update, ratio = timed(case, "update")
        forward, forward_ratio = timed(case, "forward")
        cell = f"{ratio:.2f}" + (f" ({case.floor})" if case.floor else "")
        if ratio < (case.floor or 0):
            cell = f"**{cell}**"
            missed = True
        print(f"| {name} | {update:,.0f} | {cell} | {forward:,.0f} | {forward_ratio:.2f} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
