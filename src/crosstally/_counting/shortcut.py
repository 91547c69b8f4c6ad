"""The shortest way to a kernel, for the small batches of a training loop.

It only skips the steps that do nothing for plain integer vectors. Anything else, a bad label included, is left
for the full path.
"""

import sys
from typing import Any

import numpy as np

from crosstally_kernels.plan import Plan, Rows

from .._backends import Backend
from .._inputs.codes import Codes
from .._types import Array
from .tally import Tally

MAX_ROWS = 2**16


def plain_vector(data: Any) -> Array | None:
    """`data` as a small contiguous vector, if it is a NumPy array or a CPU tensor of integers."""
    if type(data) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is None or type(data) is not torch.Tensor or not data.is_cpu or data.is_floating_point():
            return None
        data = data.numpy()
    flags = data.flags
    return data if data.ndim == 1 and len(data) <= MAX_ROWS and flags.c_contiguous and flags.aligned else None


class Shortcut:
    """Remembers the plan for each pair of dtypes, for a tally with declared classes."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._plans: dict[tuple[object, object, int], tuple[Rows, Plan] | None] = {}

    def try_add(self, truth: Array, pred: Array, backend: Backend) -> bool:
        """Count all of the rows, or none."""
        tally, sheet = self._tally, self._tally.sheet
        key = (truth.dtype, pred.dtype, sheet.stray)
        if (prepared := self._plans.get(key)) is None:
            prepared = self._plans[key] = self._plan(truth, pred)
        if prepared is None or sheet.is_float:
            return False
        (_, _, _, truth_table, pred_table), plan = prepared
        rows = Rows(truth, pred, None, truth_table, pred_table)
        done = backend.labels(rows, None, sheet.flat, sheet.margins, plan)
        if done < len(truth):
            rows = rows._replace(truth=truth[:done], pred=pred[:done])
            backend.labels(rows, None, sheet.flat, sheet.margins, plan._replace(step=-1))
            return False
        if not plan.halt:
            tally.dropped += sheet.take_strays()
        return True

    def _plan(self, truth: Array, pred: Array) -> tuple[Rows, Plan] | None:
        for dtype in (truth.dtype, pred.dtype):
            if dtype.kind not in "iub" or not dtype.isnative or self._tally.classes.integer_lookup(dtype) is None:
                return None
        return self._tally.prepare(Codes(np.empty(0, truth.dtype)), Codes(np.empty(0, pred.dtype)))
