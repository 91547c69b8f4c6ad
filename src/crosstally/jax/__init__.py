"""Count inside a jitted step: a state that is a pytree, and a pure `update`. Nothing here needs JAX's 64-bit mode.

Examples
--------
>>> import jax, jax.numpy as jnp
>>> import crosstally.jax as ctj
>>> state = ctj.zeros(num_classes=3)
>>> state = jax.jit(ctj.update)(state, jnp.array([0, 1, 2, 2]), jnp.array([0, 1, 2, 1]))
>>> ctj.compute(state).accuracy()
0.75
"""

from typing import Any

import jax
import jax.numpy as jnp

from .._api.accumulating import NO_DIMENSIONS
from .._api.arguments import Arguments
from .._core.errors import InputError
from .._core.types import Keep
from .._inputs.query import Query
from .._inputs.scores import check_threshold
from .._results.matrix import ConfusionMatrix
from ._adding import Batch, added
from ._rows import as_array
from ._state import State, check_is_one, counts_of

__all__ = ["State", "compute", "update", "zeros"]

#: A call outside a jitted function is then one computation too.
_added = jax.jit(added, static_argnames="model")
#: Positions are int32, and so is the number of rows in one update.
_MOST_POSITIONS = 2**31 - 1


def zeros(num_classes: int, *, ignore_index: int | None = None, keep: Keep = "auto") -> State:
    """A state that has seen no rows.

    Parameters
    ----------
    num_classes : int
        The classes are 0 to ``num_classes - 1``.
    ignore_index : int, optional
        Skip the rows whose truth has this value.
    keep : {"auto", "cells", "margins"}
        As for `crosstally.count`. Each update passes over all that the state holds, so for a thousand classes or more
        "margins" is quicker.

    Examples
    --------
    >>> zeros(10, ignore_index=-100)
    State(num_classes=10, ignore_index=-100, keep='cells')
    """
    query = Query.of(NO_DIMENSIONS, num_classes=num_classes, ignore_index=ignore_index, keep=keep)
    if query.declared is None:
        raise InputError("A state cannot discover classes, since its shapes are fixed. Pass num_classes.")
    classes = query.declared.size
    has_margins = query.keeps_margins(classes)
    if not has_margins and (classes + 1) * classes > _MOST_POSITIONS:
        raise InputError(f"JAX cannot index the cells of {classes:,} classes in 32 bits.", 'pass keep="margins"')
    return State.empty(classes, None if query.ignore is None else int(query.ignore), has_margins)


def update(
    state: State,
    y_true: Any,
    y_pred: Any = None,
    *,
    scores: Any = None,
    class_axis: int = -1,
    threshold: Any = None,
    sample_weight: Any = None,
    where: Any = None,
) -> State:
    """A new state, with the rows of a batch added. It works under ``jit``, ``scan``, ``vmap`` and ``shard_map``.

    Wrong shapes raise at once. A bad label, score or weight is noted in the state, and raises in `compute`.

    Parameters
    ----------
    state : State
    y_true, y_pred, scores, class_axis, sample_weight, where
        As for `crosstally.count`.
    threshold : float, optional
        For two classes and one score a row: predict 1 where ``score >= threshold``. It may be traced.

    Examples
    --------
    >>> state = update(zeros(2), jnp.array([0, 1, 1]), scores=jnp.array([-2.0, 3.0, -1.0]), threshold=0)
    >>> compute(state).recall(label=1)
    0.5
    """
    check_is_one(state)
    truth = as_array("y_true", y_true)
    if truth.size > _MOST_POSITIONS:
        raise InputError(f"One update takes at most {_MOST_POSITIONS:,} rows, not {truth.size:,}.", "split the batch")
    if isinstance(class_axis, jax.core.Tracer):
        raise InputError("class_axis cannot be traced.", 'pass static_argnames="class_axis" to jax.jit')
    if threshold is not None and not (isinstance(threshold, jax.Array) and threshold.shape == ()):
        threshold = check_threshold(threshold)
    # The threshold goes with the batch, so that it may be traced.
    model = Arguments(truth).model(y_pred, scores, None if threshold is None else 0, class_axis)
    given = as_array("y_pred", y_pred) if scores is None else jnp.asarray(scores)
    weights = None if sample_weight is None else as_array("sample_weight", sample_weight)
    mask = None if where is None else jnp.asarray(where)
    total: State = _added(state, Batch(truth, given, threshold, weights, mask), model)
    return total


def compute(state: State) -> ConfusionMatrix:
    """The counts of a state. Call it outside ``jit``; it waits for the device, and raises if any row was bad.

    Examples
    --------
    >>> first = update(zeros(2), jnp.array([0, 1]), jnp.array([0, 0]))
    >>> compute(first + first).counts
    array([[2, 0],
           [2, 0]])
    """
    check_is_one(state)
    if isinstance(state.notes.low, jax.core.Tracer):
        raise InputError("compute needs the counts themselves.", "return the state from the jitted function first")
    return ConfusionMatrix._of(counts_of(state))
