"""JAX arrays that are spread over several devices."""

import sys
from typing import Any, NamedTuple

import numpy as np

from .dimensions import ArgMax, Dimensions
from .fields import Field
from .given import Given
from .shapes import squeezed


def is_sharded(data: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(data, jax.Array) and len(data.sharding.device_set) > 1


class ShardedBatch(NamedTuple):
    """The rows of each shard that this process holds, once each, with all their arguments on one device."""

    shards: list[Given]
    width: int


def sharded_batch(dimensions: Dimensions, given: Given) -> ShardedBatch:
    jax = sys.modules["jax"]
    model = dimensions.model
    truth = given.data[dimensions.truth]
    shapes = {field: np.shape(data) for field, data in given.data.items()}
    dimensions.check(shapes)
    shape = shapes[dimensions.truth]

    def part(field: Field, index: tuple[slice, ...], device: Any) -> Any:
        data = given.data[field]
        if isinstance(model, ArgMax) and field == model.field:
            axis = model.axis_in(shapes[field], shape)
            index = (*index[:axis], slice(None), *index[axis:])
        index = (*index, slice(None))[: np.ndim(data)]
        if not isinstance(data, jax.Array):
            return np.asarray(data)[index]
        held = (shard.data for shard in data.addressable_shards if shard.device == device and shard.index == index)
        if (found := next(held, None)) is not None:
            return found
        return jax.device_put(data[index], device)

    if isinstance(truth, jax.Array):
        pieces = [(shard.index, shard.device) for shard in truth.addressable_shards if shard.replica_id == 0]
    else:
        pieces = [((slice(None),) * len(shape), jax.local_devices(backend="cpu")[0])]
    shards = []
    for index, device in pieces:
        first = tuple(rows.start or 0 for rows in index[: len(squeezed(shape))])
        data = {field: part(field, index, device) for field in given.data}
        shards.append(Given(data, given.origin._replace(first=first)))
    return ShardedBatch(shards, dimensions.width(shapes))
