"""Exact metrics across the ranks of a ``torch.distributed`` run."""

import zlib
from typing import Any

import numpy as np
import torch
from torch import distributed

from ._api.accumulator import Accumulator
from ._core.counts import Record, checked_total
from ._core.sheet import Sheet, check_total
from ._core.types import Array
from ._engine.spec import Options
from ._results.matrix import ConfusionMatrix

__all__ = ["all_reduce"]

#: Each rank has a slot of 32-bit words: a checksum of its options, flags for its counts, then its error.
_SLOT_WORDS = 128
_FLOATS, _WEIGHTED = 1, 2


def all_reduce(acc: Accumulator, group: Any = None) -> ConfusionMatrix:
    """The counts of all ranks, on every rank, from one collective. `acc` is left as it is.

    Every rank must call this, with an accumulator that declares the same classes; it need not have seen any rows.
    If one rank has recorded an error, all of them raise it. Outside a distributed run this is ``acc.compute()``.

    Parameters
    ----------
    acc : Accumulator
    group : torch.distributed.ProcessGroup, optional
        By default, all ranks.

    Examples
    --------
    >>> import crosstally as ct
    >>> acc = ct.Accumulator(num_classes=2, defer_errors=True)
    >>> acc.update([0, 1], [1, 1])
    >>> all_reduce(acc).accuracy()
    0.5
    """
    options = acc._options
    if options.declared is None or options.declared.source:
        raise ValueError("all_reduce needs declared classes, the same on every rank. Pass num_classes or labels.")
    if not (distributed.is_available() and distributed.is_initialized()):
        return acc.compute()
    if (rank := distributed.get_rank(group)) < 0:
        raise ValueError("This rank is not in the group. Call all_reduce on the group's ranks only.")
    labels = tuple(options.declared.labels)
    sheet = Sheet(len(labels), options.keeps_margins(len(labels)), np.float64, options.near_misses)
    slots = np.zeros((distributed.get_world_size(group), _SLOT_WORDS), np.uint32)
    halves = np.zeros((2, sheet.stray + options.near_misses + 1))
    slots[rank, 0] = _checksum(options, sheet)
    try:
        slots[rank, 1] = _split(acc.compute()._record, sheet, halves)
    except ValueError as error:
        message = np.frombuffer(str(error).encode(errors="replace")[: 4 * (_SLOT_WORDS - 2)], np.uint8)
        slots[rank, 2:].view(np.uint8)[: len(message)] = message

    tensor = torch.from_numpy(np.concatenate([slots.ravel(), halves.ravel()]))
    if "cpu:" not in distributed.get_backend_config(group):
        tensor = tensor.cuda()
    distributed.all_reduce(tensor, group=group)
    summed = tensor.cpu().numpy()

    slots = summed[: slots.size].astype(np.uint32).reshape(slots.shape)
    _raise_for(slots)
    counts = _join(summed[slots.size :].reshape(halves.shape), floats=bool((slots[:, 1] & _FLOATS).any()))
    sheet = sheet.copy(counts.dtype)
    sheet.flat[: sheet.stray], sheet.near_misses[:] = np.split(counts[:-1], [sheet.stray])
    checked_total(sheet)
    record = Record(labels, sheet, True, options.ignore, int(counts[-1]), options.top_k, bool(slots[:, 1].any()))
    return ConfusionMatrix._from_record(record)


def _checksum(options: Options, sheet: Sheet) -> int:
    labels = options.declared and (options.declared.consecutive or options.declared.labels)
    return zlib.crc32(ascii((labels, options.ignore, options.top_k, sheet.margins)).encode())


def _split(record: Record, layout: Sheet, halves: Array) -> int:
    """Write counts as float64, and return their flags. Integers go in two halves, which add up exactly."""
    sheet = record.sheet
    if sheet.margins != layout.margins:
        raise ValueError('This accumulator holds margins only, from a merge. Pass keep="margins" on every rank.')
    counts = np.concatenate([sheet.table.ravel(), sheet.near_misses, [record.dropped]])
    halves[:] = (0 * counts, counts) if sheet.is_float else divmod(counts, 2**32)
    return _FLOATS * sheet.is_float + _WEIGHTED * record.weighted


def _join(halves: Array, floats: bool) -> Array:
    if floats:
        return np.asarray(halves[0] * 2**32 + halves[1])
    high, low = halves.astype(np.int64)
    check_total(int((high + (low >> 32)).max()) << 32)
    return np.asarray((high << 32) + low)


def _raise_for(slots: Array) -> None:
    for rank, slot in enumerate(slots):
        if message := slot[2:].tobytes().rstrip(b"\0"):
            raise ValueError(f"On rank {rank}: {message.decode(errors='replace')}")
    if len(set(slots[:, 0])) > 1:
        raise ValueError("The ranks differ in their classes, ignore_index or top_k. Give all the same options.")
