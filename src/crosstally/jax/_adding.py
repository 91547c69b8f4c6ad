"""One batch, added to a state."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from .._inputs.dimensions import Model
from .._inputs.shapes import squeezed
from . import _rows
from ._state import Note, State, on_one_device_only
from ._sums import Counters, Floats, add_floats, add_integers, count_rows

Sums = TypeVar("Sums", Counters, Floats)


class Batch(NamedTuple):
    truth: jax.Array
    #: Labels or scores.
    given: jax.Array
    threshold: Any
    sample_weight: jax.Array | None
    where: jax.Array | None


def added(state: State, batch: Batch, model: Model) -> State:
    """On a mesh with explicit axes, JAX has no rule for the sharding of a scatter, so it is left to the compiler."""
    meshes = (jax.typeof(array).sharding.mesh for array in jax.tree.leaves((batch, state)))
    mesh = next((each for each in meshes if each.explicit_axes), None)
    if mesh is None:
        return _added(state, batch, model)
    on_all = jax.sharding.PartitionSpec()
    with jax.sharding.use_abstract_mesh(mesh):
        add = jax.sharding.auto_axes(partial(_added, model=model), axes=mesh.explicit_axes, out_sharding=on_all)
        total: State = add(state, batch)
    return total


def _added(state: State, batch: Batch, model: Model) -> State:
    truth, given, threshold, sample_weight, where = batch
    actual = _rows.classes_of(truth, state.num_classes)
    predicted = _rows.predictions_of(model, given, threshold, truth.shape, state.num_classes)

    is_live = ~_rows.is_ignored(truth, state.ignore_index)
    if where is not None:
        is_live &= _rows.mask_of(where, truth.shape)
    is_counted = is_live & actual.is_class & predicted.is_class
    notes = {Note.BAD_TRUTH: is_live & ~actual.is_class, Note.BAD_PREDICTION: is_live & ~predicted.is_class}
    weights = None
    if sample_weight is not None:
        weights, is_sound = _rows.weights_of(sample_weight, truth.shape)
        is_counted &= is_sound
        notes |= {Note.BAD_WEIGHT: is_live & ~is_sound, Note.WEIGHTED: is_counted}
        if _rows.is_float(weights):
            notes |= {Note.WITH_FLOAT_WEIGHT: is_counted, Note.WITH_FRACTION: is_counted & (weights % 1 != 0)}
    notes[Note.COUNTED] = is_counted
    if len(squeezed(truth.shape)) > 1:
        notes[Note.WITHIN_A_SAMPLE] = is_counted
    if truth.ndim > 1 and truth.shape[-1] == state.num_classes > 1:
        notes[Note.ONE_HOT] = is_counted & _rows.is_one_hot(truth)

    state = replace(state, lineage=state.lineage.updated(state.notes.estimate.any()))
    state = on_one_device_only(state, is_counted)
    rows = jnp.stack([notes.get(note, jnp.zeros((), bool)).sum(dtype=jnp.uint32) for note in Note])
    state = replace(state, notes=state.notes.plus(Counters.of(rows)))
    return _with_rows(state, _positions(state, actual.numbers, predicted.numbers, is_counted), weights)


def _positions(state: State, truth: jax.Array, pred: jax.Array, is_counted: jax.Array) -> list[jax.Array]:
    """Where each row is added: at its cell; or as a hit or a miss, and as a false alarm."""
    classes = state.num_classes
    nowhere = len(state.whole.low)
    if not state.has_margins:
        return [jnp.where(is_counted, truth * classes + pred, nowhere)]
    is_miss = truth != pred
    by_truth = jnp.where(is_miss, truth + classes, truth)
    return [jnp.where(is_counted, by_truth, nowhere), jnp.where(is_counted & is_miss, pred + 2 * classes, nowhere)]


def _with_rows(state: State, positions: list[jax.Array], weights: jax.Array | None) -> State:
    def plus(held: Sums, sums_at: Callable[..., Sums]) -> Sums:
        for each in positions:
            held = held.plus(sums_at(each, size=len(state.whole.low)))
        return held

    if weights is None:
        return replace(state, whole=plus(state.whole, count_rows))
    if _rows.is_float(weights):
        state = replace(state, floats=plus(state.floats, partial(add_floats, amounts=weights)))
        more_squares = weights * weights
    else:
        state = replace(state, whole=plus(state.whole, partial(add_integers, amounts=weights)))
        more_squares = weights.astype(jnp.float32) * (jnp.maximum(weights, 1) - 1).astype(jnp.float32)
    return replace(state, more_squares=plus(state.more_squares, partial(add_floats, amounts=more_squares)))
