"""A batch as vectors of one value a row. Shapes and types are checked while JAX traces, and values are only marked."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .._core.errors import InputError
from .._inputs.codes import mask_error
from .._inputs.dimensions import ArgMax, Cut, Model
from .._inputs.lookups import value_range
from .._inputs.shapes import Shape, check_one_score_a_row, check_shapes, check_spread, class_axis_of, squeezed


class Classes(NamedTuple):
    #: As int32. Where a row has no class, any number.
    numbers: jax.Array
    is_class: jax.Array


def _widened(labels: jax.Array) -> jax.Array:
    """A narrow type could not be compared with every class."""
    if labels.dtype.itemsize >= 4:
        return labels
    return labels.astype(jnp.float32 if is_float(labels) else jnp.int32)


def is_float(array: jax.Array) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating))


def classes_of(labels: jax.Array, size: int) -> Classes:
    labels = _widened(labels).ravel()
    numbers = labels.astype(jnp.int32)
    return Classes(numbers, (labels >= 0) & (labels < size) & (labels == numbers.astype(labels.dtype)))


def is_ignored(labels: jax.Array, ignore_index: int | None) -> jax.Array:
    labels = _widened(labels).ravel()
    if ignore_index is None or not (is_float(labels) or ignore_index in value_range(np.dtype(labels.dtype))):
        return jnp.zeros(labels.shape, bool)
    return labels == np.array(ignore_index, labels.dtype)


def is_one_hot(labels: jax.Array) -> jax.Array:
    """For each label, whether that holds of its vector along the last axis."""
    ones, zeros = ((labels == value).sum(-1, keepdims=True) for value in (1, 0))
    return jnp.broadcast_to((ones == 1) & (zeros == labels.shape[-1] - 1), labels.shape).ravel()


def as_array(name: str, given: Any) -> jax.Array:
    """Without its 64-bit mode, JAX would silently wrap NumPy's larger integers."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "iu":
        narrowed = given.astype(jax.dtypes.canonicalize_dtype(given.dtype), copy=False)
        if narrowed is not given and (narrowed != given).any():
            raise InputError(
                f"{name} has integers beyond {narrowed.dtype}, to which JAX would wrap them.",
                "convert them to uint32 if they fit, or weights to floats",
            )
    return jnp.asarray(given)


def predictions_of(model: Model, given: jax.Array, threshold: Any, truth: Shape, size: int) -> Classes:
    """`given` holds what the model names: labels or scores."""
    if not isinstance(model, ArgMax | Cut):
        check_shapes(truth, given.shape)
        return classes_of(given, size)
    if not is_float(given):
        raise InputError(f"scores has the dtype {given.dtype}, but in JAX must hold floats.", "convert it")
    if isinstance(model, Cut):
        check_one_score_a_row(given.shape, truth)
        if size != 2:
            raise InputError(f"A threshold decides between two classes, but the state has {size:,}.")
        scores = given.ravel()
        cut = jnp.asarray(threshold).astype(scores.dtype)
        return Classes((scores >= cut).astype(jnp.int32), ~(jnp.isnan(scores) | jnp.isnan(cut)))
    axis = class_axis_of(given.shape, truth, model.class_axis)
    if given.shape[axis] != size:
        raise InputError(f"scores has {given.shape[axis]:,} classes along axis {axis}, but the state has {size:,}.")
    return Classes(given.argmax(axis).ravel().astype(jnp.int32), ~jnp.isnan(given).any(axis).ravel())


def for_each_row(name: str, given: Any, truth: Shape) -> jax.Array:
    """From one value for each label, or for each sample along the first axis."""
    values = jnp.asarray(given)
    shape = squeezed(truth)
    check_spread(name, values.shape, shape)
    own = squeezed(values.shape)
    return jnp.broadcast_to(values.reshape(own + (1,) * (len(shape) - len(own))), shape).ravel()


def mask_of(where: Any, truth: Shape) -> jax.Array:
    mask = for_each_row("where", where, truth)
    if mask.dtype != bool:
        raise mask_error(str(mask.dtype))
    return mask


def weights_of(sample_weight: Any, truth: Shape) -> tuple[jax.Array, jax.Array]:
    """As float32 or uint32, and whether each is sound."""
    given = jax.lax.stop_gradient(for_each_row("sample_weight", sample_weight, truth))
    if is_float(given):
        weights = given.astype(jnp.float32)
        return weights, (given >= 0) & jnp.isfinite(weights)
    weights = given.astype(jnp.uint32)
    return weights, (given >= 0) & (weights.astype(given.dtype) == given)
