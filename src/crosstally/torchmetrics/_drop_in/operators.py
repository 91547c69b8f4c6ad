"""What a graph of `torch.compile` calls, since that cannot read the backends."""

from typing import Any

import torch
from torch import Tensor

from .counters import DeviceCounter, borrow, give_back
from .tables import CELLS, OUTCOMES, Counted, Request, table_for

#: The operators keep memory between calls, which a CUDA graph of Inductor's must not own. Older releases lack the tag.
_OPTIONS: dict[str, Any] = {"tags": [torch.Tag.cudagraph_unsafe]} if hasattr(torch.Tag, "cudagraph_unsafe") else {}


@torch.library.custom_op("crosstally::count", mutates_args=(), **_OPTIONS)  # type: ignore[untyped-decorator]
def count(
    preds: Tensor,
    target: Tensor,
    kind: str,
    classes: int,
    ignore_index: int | None,
    axes: list[int],
    thresholds: list[float],
    reads_ignored: bool,
) -> list[Tensor]:
    """The fields of one batch's `Counted`, for those of a `Request`."""
    request = Request(kind, classes, ignore_index, tuple(axes), tuple(thresholds), reads_ignored)
    table = table_for(request, preds, target)
    counter = borrow(table, target)
    is_counted = counter.add(preds, target)
    counted = counter.take()
    give_back((table, target.device), counter)
    if not is_counted:
        # A graph cannot turn to torchmetrics' update, so the host counts the bad labels as a device would.
        counter = DeviceCounter(table, target)
        counter.add(preds, target)
        counted = counter.take()
    return [each.contiguous() for each in counted if each is not None]


@count.register_fake  # type: ignore[untyped-decorator]
def _(preds: Tensor, target: Tensor, *fields: Any) -> list[Tensor]:
    request = Request(*fields)
    shapes = [request.shape_of_counts(target.shape), ()]
    if request.kind not in (CELLS, OUTCOMES):
        shapes.append(())
    return [target.new_empty(shape, dtype=torch.int64) for shape in shapes]


def count_in_a_graph(request: Request, preds: Tensor, target: Tensor) -> Counted:
    kind, classes, ignore_index, axes, thresholds, reads_ignored = request
    return Counted(
        *count(preds.detach(), target.detach(), kind, classes, ignore_index, [*axes], [*thresholds], reads_ignored)
    )


def check_labels(bad_rows: Tensor) -> None:
    """This waits for the device."""
    if rows := int(bad_rows):
        raise RuntimeError(f"{rows:,} values of `target` or `preds` were neither a class nor `ignore_index`.")


# It claims to change its argument, so that no graph drops it.
check_labels_in_a_graph = torch.library.custom_op(
    "crosstally::check_labels", check_labels, mutates_args=("bad_rows",), **_OPTIONS
)
