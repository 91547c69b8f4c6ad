"""The kernel contract in NumPy: `bincount` over chunks that stay in the cache."""

import numpy as np

from crosstally_kernels.plan import ATOMIC_ROWS, Plan, Rows

from .._core.counts import matrix_size
from .._core.types import Array
from .._inputs.codes import bad_weights, widened
from .._inputs.lookups import Lookup, unsigned
from .protocol import Backend, BackendStatus

CHUNK = 2**15


class NumpyBackend(Backend):
    name = "numpy"

    @classmethod
    def status(cls) -> BackendStatus:
        return BackendStatus(True, f"NumPy {np.__version__}")

    def count(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        size = len(rows.truth)
        for start in range(0, size, step := CHUNK if len(sheet) <= size else ATOMIC_ROWS):
            part = slice(start, start + step)
            counters = locate(rows, part, margins, plan)
            halts, amounts = counters[0] == plan.stray, None
            if weights is not None:
                halts |= bad_weights(weights[part]) & (counters[0] < plan.stray)
                amounts = np.where(counters[0] < plan.dropped, widened(weights[part]), 1)
            done = int(halts.argmax()) if np.count_nonzero(halts) else len(halts)
            if plan.step:
                _add(sheet, [each[:done] for each in counters], None if amounts is None else amounts[:done])
            if done < len(halts):
                return start + done
        return size


def truth_positions(rows: Rows, part: slice, plan: Plan) -> Array:
    """The index of each row's true class: K if it has none, and K + 1 if the row is skipped."""
    truth, k = rows.truth[part], plan.classes
    found = Lookup(plan.truth_first, plan.truth_span, plan.truth_shift, rows.truth_table).positions(truth, k)
    if plan.ignoring:
        found[np.equal(*unsigned(truth, plan.ignore))] = k + 1
    if rows.where is not None:
        found[~rows.where[part]] = k + 1
    return found


def locate(rows: Rows, part: slice, margins: bool, plan: Plan) -> list[Array]:
    """Each row's own counter; then, where they are kept, its counters among the false alarms and the near misses."""
    k, skipped, size = plan.classes, plan.stray + 1, matrix_size(plan.classes, margins)
    row = truth_positions(rows, part, plan)
    column = Lookup(plan.pred_first, plan.pred_span, plan.pred_shift, rows.pred_table).positions(rows.pred[part], k)
    own = k * (row != column if margins else row)
    own += row if margins else column
    base: Array | int = 0
    dropped: Array | int = plan.dropped
    if rows.slices is not None:
        key = Lookup(plan.slice_first, plan.slice_span, plan.slice_shift, rows.slice_table).positions(
            rows.slices[part], -1
        )
        known = (key >= 0) & (key < plan.near_misses - plan.dropped)
        row, base = np.where(known, row, np.maximum(row, k)), size * key
        dropped = np.where(known, dropped + key, plan.stray)
        own += base
    if column.max() == k:
        no_answer = base + size - k + row if plan.unanswered else dropped if plan.drop_pred else plan.stray
        own = np.where(column < k, own, no_answer)
    if row.max() >= k:
        excused = np.where((column < k) | bool(plan.drop_pred), dropped, plan.stray) if plan.drop_truth else plan.stray
        own = np.where(row < k, own, np.where(row == k, excused, skipped))
    counters = [own]
    if margins:
        counters.append(np.where((row < k) & (column < k) & (row != column), base + 2 * k + column, skipped))
    if rows.ranks is not None:
        counters.append(np.where(rows.ranks[part], rows.ranks[part].astype(np.intp) + plan.near_misses - 1, skipped))
    return counters


def _add(sheet: Array, counters: list[Array], amounts: Array | None) -> None:
    """One operation changes the sheet."""
    at = counters[0] if len(counters) == 1 else np.concatenate(counters)
    if amounts is None and len(sheet) <= max(len(at), 256):
        sheet += np.bincount(at, minlength=len(sheet))
    else:
        # `bincount` would make a whole sheet for each chunk, and round integer weights to float64.
        np.add.at(sheet, at, sheet.dtype.type(1) if amounts is None else np.tile(amounts, len(counters)))
