"""Copies of the cells, so that a card's threads do not queue on the cell that most rows fall in."""

from typing import TYPE_CHECKING

from ..._inputs.array_libraries import torch_library

if TYPE_CHECKING:
    from torch import Tensor

#: A shorter batch needs no copies.
LONG = 2**16
#: There are as many copies as fit in this many cells, which stay in a card's cache.
_MOST_CELLS = 2**20
#: On an H100, two classes take 2.6 times as long with 64 copies, and no less with more than these.
_MOST_COPIES = 1024


def add_at(cells: "Tensor", positions: "Tensor", amounts: "Tensor") -> "Tensor":
    """Add the amounts to the cells, and return those. Unlike `torch.bincount`, this does not wait for the device."""
    size = len(cells)
    copies = min(_MOST_COPIES, _MOST_CELLS // size)
    if copies < 2 or len(positions) < LONG:
        return cells.index_add_(0, positions, amounts)
    # Neighbouring rows take different copies.
    lanes = torch_library().counting_up(positions, 0, len(positions)) % copies
    sums = amounts.new_zeros(copies * size).index_add_(0, positions.add(lanes, alpha=size), amounts)
    return cells.add_(sums.view(copies, size).sum(0))
