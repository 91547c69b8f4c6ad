"""The shortest way to a kernel, for the small batches of a training loop.

It only skips steps that do nothing for a plain vector of integers, beside another or beside (N, C) floats.
Anything else, a bad label included, is left for the full path.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from crosstally_kernels.plan import Plan, Rows, Scores

from .._backends import Backend
from .._core.types import Array
from .._inputs.codes import Codes
from .._inputs.scores import INFINITY
from .dense import Tally

#: The most labels or scores. Above it the full path's fixed cost is no longer felt.
MAX_ITEMS = 2**20
#: Given the truth and the predictions, count all of the rows or none, and say which.
Attempt: TypeAlias = Callable[[Array, Array], bool]


def plain_array(data: Any) -> Array | None:
    """`data` if it is a small contiguous NumPy array, or a view of it if it is such a CPU tensor."""
    if type(data) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is None or type(data) is not torch.Tensor or not data.is_cpu:
            return None
        try:
            data = data.detach().numpy() if data.requires_grad else data.numpy()
        except TypeError:
            # NumPy has no such dtype.
            return None
    flags = data.flags
    return data if 0 < data.size <= MAX_ITEMS and flags.c_contiguous and flags.aligned else None


class Shortcut:
    """Remembers what it prepared for each kind of batch, for a tally with declared classes."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self._sheet = tally, tally.sheet
        self._attempts: dict[tuple[object, ...], Attempt | None] = {}

    def try_add(self, y_true: Any, predictions: Any, scored: bool, choose: Callable[[int], Backend]) -> bool:
        truth, pred, tally = plain_array(y_true), plain_array(predictions), self._tally
        if truth is None or pred is None or truth.ndim != 1:
            return False
        if pred.shape != ((len(truth), tally.classes.size) if scored else truth.shape):
            return False
        if tally.sheet is not self._sheet:
            self._sheet, self._attempts = tally.sheet, {}
        backend = choose(pred.size)
        key = (truth.dtype, pred.dtype, scored, backend.name)
        if (attempt := self._attempts.get(key)) is None:
            attempt = self._attempts[key] = self._prepare(truth, pred, scored, backend)
        return attempt is not None and attempt(truth, pred)

    def _is_label_type(self, dtype: np.dtype[Any]) -> bool:
        return dtype.kind in "iub" and dtype.isnative and self._tally.classes.integer_lookup(dtype) is not None

    def _prepare(self, truth: Array, pred: Array, scored: bool, backend: Backend) -> Attempt | None:
        tally, sheet = self._tally, self._sheet
        infinity, bits = INFINITY.get(pred.dtype.name, 0), f"i{pred.itemsize}"
        if scored:
            usable = infinity and pred.dtype.isnative and sheet.classes > 1
        else:
            usable = self._is_label_type(pred.dtype) and not tally.options.top_k
        if sheet.is_float or not (usable and self._is_label_type(truth.dtype)):
            return None
        (_, _, _, truth_table, pred_table, _), plan = tally.prepare(
            Codes(truth), Scores(pred, infinity, 0, 0) if scored else Codes(pred)
        )
        flat, margins, undo = sheet.flat, sheet.margins, plan._replace(step=-1)

        def count(truth: Array, pred: Array, plan: Plan) -> int:
            if not scored:
                return backend.labels(Rows(truth, pred, None, truth_table, pred_table), None, flat, margins, plan)
            rows = Rows(truth, Scores(pred.view(bits), infinity, 0, len(truth)), None, truth_table, None)
            return backend.scores(rows, None, flat, sheet.near_misses, margins, plan)

        def attempt(truth: Array, pred: Array) -> bool:
            if (done := count(truth, pred, plan)) < len(truth):
                if done:
                    count(truth[:done], pred[:done], undo)
                return False
            if not plan.halt:
                tally.dropped += sheet.take_strays()
            return True

        return attempt
