"""Counters hand the tensors of a batch to a backend, and hold its counts until a metric's states are wanted."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from crosstally_kernels.contract import Rows, Scores

from ..._backends import UPDATE_COST, Backend, choose, choose_for_device
from ..._backends.device_backend import DeviceBackend
from ..._backends.protocol import Filler, HostStorage
from ..._backends.torch.backend import TorchBackend
from ..._backends.torch.storage import TorchStorage, is_capturing
from ..._core.types import Array
from ..._engine.threads import run_shares
from ..._inputs.block import column_part
from ..._inputs.device import DeviceArray, tensor_at
from ..._inputs.scores import ScoreTable
from ..._inputs.shapes import squeezed
from .tables import Counted, Table

#: A thread is worth starting for this many values.
_VALUES_FOR_A_THREAD = 2**20
#: NumPy takes as long to put a score between edges as to count this many labels.
_ROWS_FOR_A_SCORE = 16
_MOST_FILLERS = 64
#: Up to so many empty counters, of up to so many words, are kept for the next batch.
_MOST_IDLE = 16
_MOST_IDLE_WORDS = 2**21


class _Share:
    """One thread's storage."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.storage = HostStorage(table.words + 1)
        self._fillers: dict[Hashable, Filler] = {}

    def add(self, columns: Sequence[Any], start: int, stop: int, backend: Backend) -> bool:
        """Add rows up to the first that has a bad label. Returns whether there was none."""
        for first in range(start, stop, backend.block_rows):
            last = min(first + backend.block_rows, stop)
            block = [column_part(column, first, last) for column in columns]
            if isinstance(block[1], Scores):
                block[1] = backend.arg_max(block[1], None, ranked=False)[0]
            if not self._fill(block, last - first, backend):
                return False
        return True

    def _fill(self, block: list[Any], size: int, backend: Backend) -> bool:
        types = block[0].dtype, block[1].dtype
        fill = self._table.fill(types, can_stop=True)
        rows = Rows(block + [None] * (len(fill.binnings) - len(block)), size)
        key = backend.name, types
        if key not in self._fillers:
            self._fillers[key] = backend.filler(fill, self.storage, rows)
        return self._fillers[key](rows) == size


class HostCounter:
    is_captured = False

    def __init__(self, table: Table) -> None:
        self.table = table
        self._shares = [_Share(table)]
        self._history = 0

    def add(self, preds: Tensor, target: Tensor) -> bool:
        """Returns False, and adds nothing, for a batch with a bad label or with a NaN among the scores of classes."""
        if self._add_up_to_a_fault(preds, target):
            return True
        added = HostCounter(self.table)
        added._add_up_to_a_fault(preds, target)
        self._shares[0].storage.words -= added._taken_words()
        return False

    def _add_up_to_a_fault(self, preds: Tensor, target: Tensor) -> bool:
        tensors = self.table.columns(preds, target)
        shape = tensors[0].shape
        size = tensors[0].numel()
        cost = preds.numel()
        if self.table.request.thresholds:
            cost *= _ROWS_FOR_A_SCORE
        self._history += UPDATE_COST
        backend = choose("auto", cost, self._history)
        columns: list[Any] = [self._column(number, tensors, backend) for number in range(len(tensors))]
        if columns[0] is None or columns[1] is None:
            return False
        columns += self.table.positions(shape)

        # Each thread has storage of its own, which its rows must repay.
        threads = min(torch.get_num_threads(), cost // _VALUES_FOR_A_THREAD, size // self.table.words)
        if threads <= 1:
            return self._shares[0].add(columns, 0, size, backend)
        self._shares += [_Share(self.table) for _ in range(threads - len(self._shares))]

        def add(share: int) -> bool:
            start, stop = (size * end // threads for end in (share, share + 1))
            return self._shares[share].add(columns, start, stop, backend.another())

        return all(run_shares(add, threads))

    def _column(self, number: int, tensors: Sequence[Tensor], backend: Backend) -> Array | Scores | None:
        """None for labels that are fractions."""
        truth = tensors[0]
        tensor = tensors[number]
        if tensor.ndim > truth.ndim:
            scores = ScoreTable(tensor, tuple(truth.shape), class_axis=1)
            return Scores(scores.read(()), scores.infinity, 0, truth.numel())
        is_float = tensor.is_floating_point()
        if is_float and tensor.itemsize < 4:
            tensor = tensor.float()
        vector: Array = tensor.numpy(force=True).ravel()
        if not is_float or (number and self.table.request.thresholds):
            return vector
        labels, fractions = backend.whole_numbers(vector, "labels")
        return None if fractions else labels

    def _taken_words(self) -> Array:
        first, *others = (share.storage.read(and_clear=True)[0] for share in self._shares)
        return sum(others, first)

    def take(self) -> Counted:
        """The counts so far, as tensors. The counter is then empty."""
        counts, bad_rows, logits = self.table.read(self._taken_words())
        arrays = [counts, bad_rows] if logits is None else [counts, bad_rows, logits]
        return Counted(*[torch.from_numpy(np.asarray(each, order="C")) for each in arrays])


def backend_for(tensor: Tensor) -> DeviceBackend:
    if tensor.is_cuda:
        return choose_for_device("auto", [tensor])
    return TorchBackend()


class DeviceCounter:
    """Nothing here waits for the device."""

    def __init__(self, table: Table, target: Tensor) -> None:
        self.table = table
        self._backend = backend_for(target)
        self._storage = TorchStorage(str(target.device), table.words, self._backend.more_notes)
        self._fillers: dict[Hashable, tuple[Filler, list[Any]]] = {}
        #: Whether a CUDA graph has recorded a fill, whose replays then add to the storage at any time.
        self.is_captured = False

    def add(self, preds: Tensor, target: Tensor) -> bool:
        """Bad labels are counted by themselves."""
        arrays = list(map(self._described, self.table.columns(preds, target)))
        # A kernel is chosen for the alignment of its columns too.
        key = tuple([(array.dtype, array.shape, array.strides, array.pointer % 16) for array in arrays])
        self.is_captured = self.is_captured or (target.is_cuda and is_capturing())
        if key not in self._fillers:
            if len(self._fillers) >= _MOST_FILLERS and not self.is_captured:
                self._fillers.clear()
            self._fillers[key] = self._filler(arrays)
        filler, further = self._fillers[key]
        self._storage.follow()
        filler(Rows(arrays + further, arrays[0].size))
        return True

    def _described(self, tensor: Tensor) -> DeviceArray:
        if isinstance(self._backend, TorchBackend):
            return tensor_at(0, tensor)
        array = self._backend.describe(tensor, "A tensor")
        assert array is not None
        return array

    def _filler(self, arrays: Sequence[DeviceArray]) -> tuple[Filler, list[Any]]:
        """Also gives the columns that follow the arrays."""
        truth, pred, *_ = arrays
        shape = squeezed(truth.shape)
        columns: list[Any] = [array.spread(shape) for array in arrays]
        types = truth.value_type, pred.value_type
        if len(pred.shape) > len(truth.shape):
            columns[1] = pred.winners(1, shape)._replace(nan_wins=True)
        fill = self.table.fill(types, can_stop=False)
        further: list[Any] = self.table.positions(shape)
        further += [None] * (len(fill.binnings) - len(arrays) - len(further))
        return self._backend.filler(fill, self._storage, Rows(columns + further, truth.size)), further

    def take(self) -> Counted:
        """The counts so far. The counter is then empty."""
        self._storage.follow()
        counted = self.table.read(self._storage.words)
        self._storage.queue_clearing()
        return counted


Counter: TypeAlias = HostCounter | DeviceCounter
#: A counter's table, and where its storage is.
Place: TypeAlias = tuple[Table, torch.device]
_idle: dict[Place, Counter] = {}
#: A graph that has been captured may be replayed for as long as the process lives.
_captured: set[Counter] = set()


def borrow(table: Table, target: Tensor) -> Counter:
    """An empty counter for the device of a target. One that has served before knows its kernels."""
    counter = _idle.pop((table, target.device), None)
    if counter is not None:
        return counter
    return HostCounter(table) if target.is_cpu else DeviceCounter(table, target)


def give_back(place: Place, counter: Counter) -> None:
    """For a counter that is empty again."""
    if counter.is_captured:
        _captured.add(counter)
    elif counter.table.words <= _MOST_IDLE_WORDS:
        _idle[place] = counter
        for oldest in list(_idle)[:-_MOST_IDLE]:
            _idle.pop(oldest, None)
