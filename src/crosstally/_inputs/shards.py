"""JAX arrays that are spread over several devices."""

import sys
from typing import Any, NamedTuple

import numpy as np

from .arguments import Arguments
from .shapes import check_one_score_a_row, check_shapes, check_spread, class_axis_of, squeezed


def is_sharded(data: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(data, jax.Array) and len(data.sharding.device_set) > 1


class ShardedBatch(NamedTuple):
    """The rows of each shard that this process holds, once each, with all their arguments on one device."""

    shards: list[Arguments]
    width: int


def sharded_batch(given: Arguments) -> ShardedBatch:
    jax, shape, scores, axis = sys.modules["jax"], np.shape(given.truth), given.scores, None
    if scores is None:
        check_shapes(shape, np.shape(given.pred), given.names.pred)
    elif given.threshold is not None:
        check_one_score_a_row(np.shape(scores), shape)
    else:
        axis = class_axis_of(np.shape(scores), shape, given.class_axis)
    for name, data in zip(given.data_names[3:], given.data[3:], strict=True):
        if data is not None:
            check_spread(name, np.shape(data), squeezed(shape))

    def part(data: Any, index: tuple[slice, ...], device: Any) -> Any:
        if data is None:
            return None
        if data is scores and axis is not None:
            index = (*index[:axis], slice(None), *index[axis:])
        index = (*index, slice(None))[: np.ndim(data)]
        if not isinstance(data, jax.Array):
            return np.asarray(data)[index]
        held = (shard.data for shard in data.addressable_shards if shard.device == device and shard.index == index)
        return found if (found := next(held, None)) is not None else jax.device_put(data[index], device)

    if isinstance(given.truth, jax.Array):
        pieces = [(shard.index, shard.device) for shard in given.truth.addressable_shards if shard.replica_id == 0]
    else:
        pieces = [((slice(None),) * len(shape), jax.local_devices(backend="cpu")[0])]
    shards = []
    for index, device in pieces:
        first = tuple(rows.start or 0 for rows in index[: len(squeezed(shape))])
        shard = given.with_data([part(data, index, device) for data in given.data])
        shards.append(shard._replace(names=given.names._replace(first=first)))
    return ShardedBatch(shards, 1 if axis is None else np.shape(scores)[axis])
