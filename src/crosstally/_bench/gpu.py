"""Time labels that are already on a GPU, with device events."""

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import GROUP_BYTES, packed

from .._api.accumulator import Accumulator
from .._backends.cuda import device, launch
from .._backends.cuda.arrays import describe_array
from .._core.types import Array
from .._results.matrix import ConfusionMatrix
from .timing import READ_LIMIT, best_times

ON_DEVICE = "cupy, on the device"
_XOR_WORDS = 1024


def device_seconds(call: Callable[[], object]) -> float:
    """From before `call` to the end of the work that it queued on the default stream, which torch shares."""
    cuda = device.library().cuda
    start = cuda.Event()
    end = cuda.Event()
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(cuda.get_elapsed_time(start, end)) / 1e3


def read_both(truth: Any, pred: Any) -> Callable[[], object]:
    """A call that XORs two device arrays of one size."""
    arrays = [describe_array(truth, "y_true"), describe_array(pred, "y_pred")]
    card = device.device_named(arrays[0].device)
    groups = truth.nbytes // GROUP_BYTES
    out = card.allocate(8 * _XOR_WORDS, True)
    words = packed([arrays[0].pointer, arrays[1].pointer, groups, out.ptr])
    reading = launch.Launch("xor_words<Words>", launch.grid(card, groups, 1), 0)

    def call() -> object:
        launch.run(card, reading, arrays, words)
        return out

    return call


def _rivals(truth: Any, pred: Any, k: int) -> dict[str, Callable[[], Any]]:
    cupy = device.library()
    wide = np.promote_types(truth.dtype, np.int32 if k * k < 2**31 else np.int64)
    calls = {"cupy.bincount": lambda: cupy.bincount(truth.astype(wide, copy=False) * k + pred, minlength=k * k)}
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            t, p = (torch.from_dlpack(array) for array in (truth, pred))
            if wide.kind == "i":
                kind = getattr(torch, wide.name, torch.int64)
            else:
                kind = torch.int64
            calls["torch.bincount"] = lambda: torch.bincount(t.to(kind) * k + p.to(kind), minlength=k * k)
            if importlib.util.find_spec("torchmetrics"):
                from torchmetrics.functional.classification import multiclass_confusion_matrix

                calls["torchmetrics"] = lambda: multiclass_confusion_matrix(p.long(), t.long(), k, validate_args=False)
    return calls


def compare_on_device(truth: Array, pred: Array, expected: ConfusionMatrix, repeats: int) -> dict[str, float]:
    """Seconds for an update, for each installed rival and for the read limit, after checking their counts."""
    cupy = device.library()
    k = len(expected.labels)
    on_device = (cupy.asarray(truth), cupy.asarray(pred))
    acc = Accumulator(num_classes=k)
    calls: dict[str, Callable[[], object]] = {
        ON_DEVICE: partial(acc.update, *on_device),
        READ_LIMIT: read_both(*on_device),
    }
    for call in calls.values():
        call()
    agrees = {ON_DEVICE: acc.compute() == expected}
    for name, call in (_rivals(*on_device, k) if expected.has_cells else {}).items():
        calls[name] = call
        agrees[name] = np.array_equal(np.reshape(call().tolist(), (k, k)), expected.counts)
    if wrong := [name for name in agrees if not agrees[name]]:
        raise RuntimeError(f"These counts are wrong: {', '.join(wrong)}. Please report this.")
    return best_times(calls, repeats, device_seconds)
