"""The pytree that holds the counts, and how it becomes a result."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import jax
import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.sizes import matrix_size
from .._core.types import Array
from .._scoring.tallies.clusters import Clusters
from .._scoring.tallies.counts import Counts
from ._sums import Counters, Floats


class Note(IntEnum):
    """The kinds of rows that a state counts beside its cells."""

    BAD_TRUTH = 0
    BAD_PREDICTION = 1
    BAD_WEIGHT = 2
    COUNTED = 3
    WEIGHTED = 4
    WITH_FLOAT_WEIGHT = 5
    WITH_FRACTION = 6
    #: Such as the pixels of an image, which are not independent.
    WITHIN_A_SAMPLE = 7


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class State:
    """The counts so far, as a pytree whose structure and types never change. `zeros` makes one.

    States add up with ``+``, with ``jax.lax.psum``, and leaf by leaf. The leaves are not meant to be read.
    """

    #: In the layout of `Counts.tables`: the rows without weights, and the integer weights.
    whole: Counters
    #: Likewise the float weights, and by how much the squares of all weights exceed `whole`.
    floats: Floats
    more_squares: Floats
    notes: Counters

    num_classes: int = field(metadata={"static": True})
    ignore_index: int | None = field(metadata={"static": True})
    has_margins: bool = field(metadata={"static": True})

    @classmethod
    def empty(cls, num_classes: int, ignore_index: int | None, has_margins: bool) -> "State":
        size = matrix_size(num_classes, has_margins)
        sums = Counters.zeros(size), Floats.zeros(size), Floats.zeros(size), Counters.zeros(len(Note))
        return cls(*sums, num_classes, ignore_index, has_margins)

    def __add__(self, other: "State") -> "State":
        if not isinstance(other, State):
            return NotImplemented
        if repr(self) != repr(other):
            raise InputError(f"States add up only if their options are the same, but these are {self} and {other}.")
        return replace(
            self,
            whole=self.whole.plus(other.whole),
            floats=self.floats.plus(other.floats),
            more_squares=self.more_squares.plus(other.more_squares),
            notes=self.notes.plus(other.notes),
        )

    def __repr__(self) -> str:
        keep = "margins" if self.has_margins else "cells"
        return f"State(num_classes={self.num_classes}, ignore_index={self.ignore_index}, keep={keep!r})"


def check_is_one(state: State) -> None:
    if not isinstance(state, State):
        raise TypeError(f"The first argument must be a state from crosstally.jax.zeros, not {type(state).__name__}.")
    if leading := state.notes.low.shape[:-1]:
        raise InputError(
            f"The state has the leading axes {leading}, as vmap, pmap and the outputs of scan give it.",
            "add those up with jax.tree.map(lambda leaf: leaf.sum(0), state)",
            "take one with jax.tree.map(lambda leaf: leaf[0], state)",
        )


def counts_of(state: State) -> Counts:
    """This waits for the device."""
    notes = state.notes.on_the_host()
    _raise_for_bad_rows(notes, state.num_classes)
    whole = state.whole.on_the_host()
    counts = _as_counts(state, whole + state.floats.on_the_host() if notes[Note.WITH_FLOAT_WEIGHT] else whole)
    if notes[Note.WEIGHTED]:
        counts.weighted = True
        counts.rows = int(notes[Note.COUNTED])
        counts.fractional = bool(notes[Note.WITH_FRACTION])
        squares = whole + state.more_squares.on_the_host()
        if np.isfinite(squares).all():
            counts.squares = _as_counts(state, squares)
    if notes[Note.WITHIN_A_SAMPLE]:
        counts.clusters = Clusters("samples", lack="size")
    if not np.isfinite(counts.buffer).all():
        raise InputError("The weights add up to more than float32 holds.", "scale them down")
    counts.checked_total()
    return counts


def _as_counts(state: State, numbers: Array) -> Counts:
    classes = Axis(range(state.num_classes))
    counts = Counts(classes, state.has_margins, numbers.dtype, ordered=True, ignore_index=state.ignore_index)
    counts.buffer[: len(numbers)] = numbers
    return counts


def _raise_for_bad_rows(notes: Array, classes: int) -> None:
    allowed = f"num_classes={classes} allows 0 to {classes - 1}"
    if rows := notes[Note.BAD_TRUTH]:
        problem = f"y_true was no class in {rows:,} of the rows: {allowed}."
        raise InputError(problem, "raise num_classes", "name padding as ignore_index")
    if rows := notes[Note.BAD_PREDICTION]:
        problem = f"y_pred was no class, or a score was NaN, in {rows:,} of the rows: {allowed}."
        raise InputError(problem, "look for an overflow", "leave such rows out with where=")
    if rows := notes[Note.BAD_WEIGHT]:
        problem = f"sample_weight was negative, NaN or too large for 32 bits in {rows:,} of the rows."
        raise InputError(problem, "leave such rows out with where=")
