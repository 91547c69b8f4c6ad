"""Copies of the counters, so that a card's threads do not queue on the cell that most rows fall in."""

from typing import TYPE_CHECKING

from .columns import library

if TYPE_CHECKING:
    from torch import Tensor

#: A shorter batch adds to the first copy alone.
LONG = 2**16
#: There are as many copies as fit in this many counters, which stay in a card's cache.
_MOST_COUNTERS = 2**20
#: On an H100, two classes take 2.6 times as long with 64 copies, and no less with more than these.
_MOST_COPIES = 1024


def copies_of(size: int) -> int:
    """How many copies to keep of `size` counters."""
    return max(1, min(_MOST_COPIES, _MOST_COUNTERS // max(size, 1)))


def spread(index: "Tensor", copies: int, size: int) -> "Tensor":
    """The positions of a batch's rows among all the copies, where neighbouring rows take different ones."""
    if copies == 1 or len(index) < LONG:
        return index
    return index.add(library().arange(len(index), device=index.device) % copies, alpha=size)


def sums(index: "Tensor", amounts: "Tensor", size: int) -> "Tensor":
    """The total of the amounts at each position. Unlike `torch.bincount`, this does not wait for the device."""
    if len(index) < LONG:
        return amounts.new_zeros(size).index_add_(0, index, amounts)
    copies = copies_of(size)
    counters = amounts.new_zeros(copies * size).index_add_(0, spread(index, copies, size), amounts)
    return counters.view(copies, size).sum(0)
