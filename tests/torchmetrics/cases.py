"""Every replaced class with every option, and batches for it."""

import inspect
from contextlib import contextmanager
from functools import cache

import pytest
import torch
from hypothesis import strategies as st
from torchmetrics import classification as theirs

from crosstally.torchmetrics import classification as ours
from crosstally.torchmetrics._drop_in import tables
from crosstally.torchmetrics._drop_in.states import Counting

REPLACED = [name for name in theirs.__all__ if getattr(ours, name) is not getattr(theirs, name)]
CLASSES = [name for name in REPLACED if name.startswith(("Binary", "Multi"))]


def is_exact_curve(metric):
    return getattr(metric, "thresholds", ()) is None


def same(found, expected):
    torch.testing.assert_close(found, expected, equal_nan=True, rtol=0, atol=0)


def close(found, expected, **options):
    torch.testing.assert_close(found, expected, equal_nan=True, **options)


@contextmanager
def as_on_a_device():
    """CPU tensors take the operations of a GPU that has no CuPy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
        patch.setattr(Counting, "_may_wait", lambda metric: not metric._enable_grad)
        # With tables of their own, such counters are never lent to a later test.
        patch.setattr(tables, "_table", cache(tables._table.__wrapped__))
        yield


def _averages(name):
    if name.endswith(("ROC", "Curve", "EER")) and not name.endswith("AUROC"):
        return [None, "micro", "macro"]
    if name.endswith(("AUROC", "AveragePrecision", "LogAUC")):
        has_micro = name.startswith("Multilabel") and not name.endswith("LogAUC")
        return ["macro", "none", *["weighted"] * (not name.endswith("LogAUC")), *["micro"] * has_micro]
    return ["micro", "macro", "weighted", "none"]


@st.composite
def cases(draw):
    """The name of a class, its options, and some batches, of which all or none have logits."""
    name = draw(st.sampled_from(CLASSES))
    known = inspect.signature(getattr(theirs, name)).parameters
    is_curve = "thresholds" in known
    is_multiclass = "num_classes" in known
    size = draw(st.sampled_from([2, 3] if is_curve else [2, 3, 20, 130]))
    inner = draw(st.sampled_from([(), (1,), (5,), (2, 3)]))
    choices = {
        "num_classes": [size],
        "num_labels": [size],
        "beta": [2.0],
        "threshold": [0.5, 0.3],
        "thresholds": [None, None, 11, 40, [0.0, 0.6, 0.3, 0.3, 1.0]],
        "average": _averages(name),
        "ignore_index": [None, -1, 0, 255],
        "top_k": [1, 1, 2],
        "multidim_average": ["global", "samplewise"] if inner else ["global"],
        "validate_args": [True, False],
        "normalize": [None, "true", "pred", "all"],
        "normalization": ["sigmoid", None],
        "weights": [None, "quadratic"],
        "zero_division": [0, 1],
        "max_fpr": [None, 0.25, 1.0],
        **{f"min_{each}": [0.5, 0.7] for each in ("precision", "recall", "sensitivity", "specificity")},
    }
    options = {key: draw(st.sampled_from(values)) for key, values in choices.items() if key in known}
    kinds = [torch.float32, torch.float64]
    are_logits = draw(st.booleans())
    # torchmetrics rounds an exact curve's probabilities to the format of the logits.
    if not (is_curve and are_logits and options["thresholds"] is None):
        kinds += [torch.bfloat16, torch.float16]
    if not is_curve and options.get("top_k", 1) == 1:
        kinds += [torch.int64, torch.int32]
    kind = draw(st.sampled_from(kinds))
    target_kind = draw(st.sampled_from([torch.int64, torch.int64, torch.int16, *[torch.float32] * (not is_curve)]))
    random = torch.Generator().manual_seed(draw(st.integers(0, 999)))
    shape = (draw(st.integers(1, 9)), *[size] * ("num_labels" in known), *inner)
    batches = []
    for _ in range(3):
        target = torch.randint(size if is_multiclass else 2, shape, generator=random)
        preds = torch.randint(size if is_multiclass else 2, shape, generator=random)
        if kind.is_floating_point:
            # Tenths make ties, and scores that equal a threshold.
            preds = torch.randint(11, (shape[0], size, *inner) if is_multiclass else shape, generator=random) / 10
            if are_logits and is_curve:
                preds = torch.rand(preds.shape, generator=random, dtype=torch.float64) * -4
            elif are_logits:
                preds = (preds - 0.55) * 40
        if options["ignore_index"] is not None:
            target[1:][torch.rand(target[1:].shape, generator=random) < 0.2] = options["ignore_index"]
        if options["ignore_index"] == 0 and is_curve:
            target[0] = 1
        batches.append((preds.to(kind), target.to(target_kind)))
    return name, options, batches
