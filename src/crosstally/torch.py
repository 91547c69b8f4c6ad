"""Exact metrics across the ranks of a ``torch.distributed`` run."""

import zlib
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import torch
from torch import distributed

from ._api.accumulator import Accumulator
from ._api.ranks import Evidence, check_rows_differ
from ._api.sweep_accumulator import SweepAccumulator
from ._core.errors import InputError
from ._core.sizes import check_total
from ._core.types import Array
from ._engine.results.matrices import zeros
from ._results.groups import Groups
from ._results.matrix import ConfusionMatrix
from ._scoring.tallies.counts import Counts

__all__ = ["all_reduce"]

#: Each rank has a slot of numbers: a checksum of its options, flags for its counts, its `Evidence`, and then its error
#: in words of 32 bits.
_SLOT_WORDS = 128
_EVIDENCE = slice(2, 2 + len(Evidence._fields))
_ERROR = slice(_EVIDENCE.stop, _SLOT_WORDS)
_FLOATS = 1
_WEIGHTED = 2
_GATHERED = 4
#: Buffers of different sizes abort the process, so the first collective has one size whatever the classes are. It
#: carries this many counters. Any others follow once the ranks have been seen to agree.
_FIRST_COUNTERS = 2**11
_DIFFERENT = "The ranks differ in their classes, keep, ignore_index or top_k. Give all the same options."


def all_reduce(acc: Accumulator | SweepAccumulator | Groups, group: Any = None) -> Any:
    """The counts of all ranks, on every rank. `acc` is left as it is.

    Every rank must call this, with an accumulator that declares the same classes; it need not have seen any rows.
    If one rank has recorded an error, all of them raise it. They also raise if several hold the same rows, as far as
    that shows. Outside a distributed run this is ``acc.compute()``.

    Parameters
    ----------
    acc : Accumulator, SweepAccumulator or Groups
    group : torch.distributed.ProcessGroup, optional
        By default, all ranks.

    Returns
    -------
    ConfusionMatrix; or Groups if the accumulator has slices; or Sweep
        Samples along ``axis=0`` are numbered rank after rank.

    Examples
    --------
    >>> import crosstally as ct
    >>> acc = ct.Accumulator(num_classes=2, defer_errors=True)
    >>> acc.update([0, 1], [1, 1])
    >>> all_reduce(acc).accuracy()
    0.5
    """
    if isinstance(acc, SweepAccumulator):
        return _merged(acc, group)
    if isinstance(acc, Groups):
        gathered = _gathered(lambda: (acc, Evidence.of(acc)), group)
        check_rows_differ([evidence for _, evidence in gathered])
        return reduce(add, [groups for groups, _ in gathered])
    query = acc._run.query
    if query.declared is None or query.declared.source:
        raise InputError("all_reduce needs declared classes, the same on every rank. Pass num_classes or labels.")
    if not (distributed.is_available() and distributed.is_initialized()):
        return acc._saved()
    rank = _rank_in(group)
    layout = zeros(query, query.declared, query.keeps_margins(query.declared.size), np.int64, None)
    slots = np.zeros((distributed.get_world_size(group), _SLOT_WORDS), np.int64)
    halves = np.zeros((2, max(layout.buffer.size, _FIRST_COUNTERS)))
    slots[rank, 0] = _checksum(layout)
    try:
        own = None
        if not acc._run.is_sliced:
            result = acc.compute()
            own = result._counts
        is_plain = own and not own.squares and own.clusters is None
        if own and is_plain:
            slots[rank, 1] = _split(own, layout, halves[:, : layout.buffer.size])
            slots[rank, _EVIDENCE] = acc._evidence(result)
        else:
            slots[rank, 1] = _GATHERED
    except InputError as error:
        room = 4 * (_ERROR.stop - _ERROR.start)
        slots[rank, _ERROR] = np.frombuffer(str(error).encode(errors="replace")[:room].ljust(room, b"\0"), np.uint32)
    # The accumulator's own device, which need not be the current one.
    device = next((device for device in acc._run.devices if device.startswith("cuda")), "cuda")
    first = _summed(np.append(slots, halves[:, :_FIRST_COUNTERS]), device, group)
    slots = first[: slots.size].astype(np.int64).reshape(slots.shape)
    _raise_for(slots)
    if (slots[:, 1] & _GATHERED).any():
        return _merged(acc, group)
    check_rows_differ(list(map(Evidence._make, slots[:, _EVIDENCE].tolist())))
    halves[:, :_FIRST_COUNTERS] = first[slots.size :].reshape(2, -1)
    if layout.buffer.size > _FIRST_COUNTERS:
        halves[:, _FIRST_COUNTERS:] = _summed(np.ascontiguousarray(halves[:, _FIRST_COUNTERS:]), device, group)
    numbers = _join(halves[:, : layout.buffer.size], floats=bool((slots[:, 1] & _FLOATS).any()))
    counts = layout.copy(numbers.dtype)
    counts.buffer[:] = numbers
    counts.weighted = bool((slots[:, 1] & (_FLOATS | _WEIGHTED)).any())
    counts.squares = None
    counts.checked_total()
    return ConfusionMatrix._of(counts)


def _summed(values: Array, device: str, group: Any) -> Array:
    tensor = torch.from_numpy(values)
    if "cpu:" not in distributed.get_backend_config(group):
        tensor = tensor.to(device)
    distributed.all_reduce(tensor, group=group)
    return np.asarray(tensor.cpu().numpy())


def _rank_in(group: Any) -> int:
    if (rank := distributed.get_rank(group)) < 0:
        raise InputError("This rank is not in the group. Call all_reduce on the group's ranks only.")
    return int(rank)


def _gathered(compute: Callable[[], Any], group: Any) -> list[Any]:
    """Every rank's result. These differ in size, so they cannot be summed in place."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return [compute()]
    _rank_in(group)
    try:
        own = compute()
    except InputError as error:
        own = error
    found: list[Any] = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(found, own, group)
    for rank, result in enumerate(found):
        if isinstance(result, InputError):
            raise InputError(f"On rank {rank}: {result}")
    return found


def _merged(acc: Accumulator | SweepAccumulator, group: Any) -> Any:
    """A rank that has had no rows shows its classes only in its options."""
    options = acc._options()
    own = tuple(options.get("labels", range(options.get("num_classes", 0))))

    def told() -> tuple[object, Any, Evidence]:
        result = acc._saved()
        return own, result, acc._evidence(result)

    classes, results, evidence = zip(*_gathered(told, group), strict=True)
    if any(each != own for each in classes):
        raise InputError(_DIFFERENT)
    check_rows_differ(evidence)
    total = type(acc)(**options)
    for result in results:
        total.merge(result)
    return total._saved()


def _checksum(layout: Counts) -> int:
    labels = layout.classes.consecutive or layout.classes.labels
    return zlib.crc32(ascii((labels, layout.ignore_index, layout.top_k, layout.margins)).encode())


def _split(counts: Counts, layout: Counts, halves: Array) -> int:
    """Write counts as float64, and return their flags. Integers go in two halves, which add up exactly."""
    if counts.margins != layout.margins:
        raise InputError("This accumulator holds margins only, from a merge.", 'pass keep="margins" on every rank')
    numbers = counts.buffer
    if counts.is_float:
        halves[:] = (0 * numbers, numbers)
    else:
        halves[:] = divmod(numbers, 2**32)
    return _FLOATS * counts.is_float + _WEIGHTED * counts.weighted


def _join(halves: Array, floats: bool) -> Array:
    if floats:
        return np.asarray(halves[0] * 2**32 + halves[1])
    high, low = halves.astype(np.int64)
    check_total(int((high + (low >> 32)).max()) << 32)
    return np.asarray((high << 32) + low)


def _raise_for(slots: Array) -> None:
    for rank, slot in enumerate(slots):
        if message := slot[_ERROR].astype(np.uint32).tobytes().rstrip(b"\0"):
            raise InputError(f"On rank {rank}: {message.decode(errors='replace')}")
    if len(set(slots[:, 0])) > 1:
        raise InputError(_DIFFERENT)
