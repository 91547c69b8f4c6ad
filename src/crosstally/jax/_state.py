"""The pytree that holds the counts, and how it becomes a result."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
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
    #: Their truth is one of K values along the last axis, of which one is 1 and the others are 0.
    ONE_HOT = 8


class Lineage(NamedTuple):
    """What shows that copies of one state were added up, each with all the earlier rows. Both are uint32.

    JAX does not always say that devices share a state. But a loop that goes wrong in this way adds up states leaf by
    leaf, updates that sum in several places, and adds those up again.
    """

    #: How many states have been added up leaf by leaf since the last update.
    terms: jax.Array
    #: How many of those go on from an earlier sum.
    continued_sums: jax.Array

    def updated(self, has_rows: jax.Array) -> "Lineage":
        continues_a_sum = ((self.terms > 1) & has_rows).astype(jnp.uint32)
        # Repeated sums must not wrap around to zero.
        earlier = self.continued_sums.clip(max=2).astype(jnp.uint32)
        return Lineage(jnp.ones_like(self.terms, jnp.uint32), jnp.maximum(earlier, continues_a_sum))

    def plus(self, other: "Lineage") -> "Lineage":
        return Lineage(*(jnp.maximum(*pair).astype(jnp.uint32) for pair in zip(self, other, strict=True)))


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
    lineage: Lineage

    num_classes: int = field(metadata={"static": True})
    ignore_index: int | None = field(metadata={"static": True})
    has_margins: bool = field(metadata={"static": True})

    @classmethod
    def empty(cls, num_classes: int, ignore_index: int | None, has_margins: bool) -> "State":
        size = matrix_size(num_classes, has_margins)
        sums = Counters.zeros(size), Floats.zeros(size), Floats.zeros(size), Counters.zeros(len(Note))
        lineage = Lineage(jnp.zeros((), jnp.uint32), jnp.zeros((), jnp.uint32))
        return cls(*sums, lineage, num_classes, ignore_index, has_margins)

    def __add__(self, other: "State") -> "State":
        if not isinstance(other, State):
            return NotImplemented
        if repr(self) != repr(other):
            raise InputError(f"States add up only if their options are the same, but these are {self} and {other}.")
        _check_is_no_mean(self)
        _check_is_no_mean(other)
        first = on_one_device_only(self, other.notes.low)
        second = on_one_device_only(other, self.notes.low)
        return replace(
            self,
            whole=first.whole.plus(second.whole),
            floats=first.floats.plus(second.floats),
            more_squares=first.more_squares.plus(second.more_squares),
            notes=first.notes.plus(second.notes),
            lineage=first.lineage.plus(second.lineage),
        )

    def __radd__(self, other: int) -> "State":
        """For the 0 with which `sum` starts."""
        if not (isinstance(other, int) and other == 0):
            return NotImplemented
        return self

    def __repr__(self) -> str:
        keep = "margins" if self.has_margins else "cells"
        return f"State(num_classes={self.num_classes}, ignore_index={self.ignore_index}, keep={keep!r})"


def on_one_device_only(state: State, rows: jax.Array) -> State:
    """Under ``shard_map``, a state that all devices share goes on on the first, so that ``psum`` takes it once."""
    for axis in sorted(_varying_axes(rows) - _varying_axes(state.notes.low), key=str):
        is_first = jax.lax.axis_index(axis) == 0
        state = jax.tree.map(partial(_zeros_unless, is_first), state)
    return state


def _zeros_unless(is_kept: jax.Array, leaf: jax.Array) -> jax.Array:
    return jnp.where(is_kept, leaf, jnp.zeros_like(leaf))


def _varying_axes(array: jax.Array) -> frozenset[Any]:
    """The axes of a mesh along which the devices have different values. Before JAX 0.10 they had another name."""
    kind = jax.typeof(array)
    return frozenset(kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma)


def _check_is_no_mean(state: State) -> None:
    if not jnp.issubdtype(state.notes.low.dtype, jnp.integer):
        problem = "The state's counts have become floats, as a mean over states leaves them."
        raise InputError(problem, "add states up with psum or +, and not with pmean")


def check_is_one(state: State) -> None:
    if not isinstance(state, State):
        raise TypeError(f"The first argument must be a state from crosstally.jax.zeros, not {type(state).__name__}.")
    _check_is_no_mean(state)
    if leading := state.notes.low.shape[:-1]:
        raise InputError(
            f"The state has the leading axes {leading}, as vmap, pmap and the outputs of scan give it.",
            "add those up with jax.tree.map(lambda leaf: leaf.sum(0), state)",
            "take one with jax.tree.map(lambda leaf: leaf[0], state)",
        )


def counts_of(state: State) -> Counts:
    """This waits for the device."""
    if state.lineage.continued_sums > 1:
        raise InputError(
            "A state was updated on several devices or under vmap, and the copies were added up, so its earlier rows "
            "would count several times.",
            "update a new zeros there, and add the state after the sum, as in state + psum(update(zeros, ...))",
            "if those states held different rows, add them with +",
        )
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
        raise InputError(problem, "pass logits and probabilities as scores=", "leave such rows out with where=")
    if rows := notes[Note.BAD_WEIGHT]:
        problem = f"sample_weight was negative, NaN or too large for 32 bits in {rows:,} of the rows."
        raise InputError(problem, "leave such rows out with where=")
    if notes[Note.ONE_HOT] == notes[Note.COUNTED] > 0:
        problem = "y_true is one-hot along its last axis, so each of its zeros and ones would count as a row."
        raise InputError(problem, "pass y_true.argmax(-1)", "to count each cell, flatten the labels")
