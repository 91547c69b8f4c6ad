"""`count` and `Accumulator`."""

from collections.abc import Iterable
from typing import Any, Self

from .._backends import UPDATE_COST, choose, choose_for_device
from .._inputs.batch import Batch
from .._inputs.device import DeviceBatch, device_batch, is_on_device
from .._inputs.labels import show
from .._matrix import ConfusionMatrix
from .._record import Record, check_compatible
from .._types import Invalid, Keep, Label
from .device_tally import DeviceTally, tally_on_device
from .options import Options
from .tally import Tally
from .threads import tally_batch, thread_count


def count(
    y_true: Any,
    y_pred: Any,
    *,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
) -> ConfusionMatrix:
    """Count the confusion matrix of true and predicted labels.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of one shape: lists, NumPy arrays, pandas, Polars or Arrow columns, or torch tensors.
        CuPy, torch and DLPack arrays on a CUDA device are counted there.
    num_classes : int, optional
        The classes are 0 to ``num_classes - 1``.
    labels : sequence, optional
        The classes, in order. With neither option they are the sorted values that occur.
    ignore_index : int or str, optional
        Skip the rows whose truth has this value.
    invalid : {"raise", "wrong", "drop"}
        For a missing or unknown label: raise, count such a prediction as unanswered, or leave the row out.
    keep : {"auto", "cells", "margins"}
        Hold K x K cells, or only their diagonal and sums. "auto" holds cells up to 4,096 classes.
    backend : str
        "auto", or a name from `backends`.
    threads : int, optional
        The most threads to use. By default all cores, within a memory budget.
    sample_weight : array-like, optional
        A finite, non-negative weight for each label, or for each sample along the first axis.
    where : array-like of bool, optional
        Count only the rows where it is True. Shaped like `sample_weight`.

    Returns
    -------
    ConfusionMatrix

    Examples
    --------
    >>> import crosstally as ct
    >>> cm = ct.count(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
    >>> cm.counts
    array([[1, 1],
           [0, 2]])
    >>> cm.accuracy()
    0.75
    """
    options = Options.check(num_classes, labels, ignore_index, invalid, keep, backend, threads)
    batch = _batch(options, y_true, y_pred, where, sample_weight)
    if isinstance(batch, DeviceBatch):
        return _result(tally_on_device(batch, options))
    return _result(tally_batch(batch, options, choose(backend, batch.size).labels))


def _batch(options: Options, y_true: Any, y_pred: Any, where: Any, sample_weight: Any) -> Batch | DeviceBatch:
    if any(map(is_on_device, (y_true, y_pred, where, sample_weight))):
        return device_batch(y_true, y_pred, where, sample_weight, choose_for_device(options.backend))
    return Batch(y_true, y_pred, where, sample_weight)


def _result(tally: Tally) -> ConfusionMatrix:
    """Hand over the counters of a tally that will not be used again."""
    options, sheet = tally.options, tally.sheet
    if options.keeps_margins(sheet.classes):
        sheet = sheet.as_margins()
    record = Record(tuple(tally.classes.labels), sheet, options.declared is not None, options.ignore, tally.dropped)
    return ConfusionMatrix._from_record(record)


class Accumulator:
    """Count batch after batch. The result equals one `count` of all the rows.

    An accumulator is for one thread at a time. Give each thread its own, and `merge` them.

    Parameters
    ----------
    num_classes, labels, ignore_index, invalid, keep, backend, threads
        As for `count`.

    Examples
    --------
    >>> import crosstally as ct
    >>> acc = ct.Accumulator(num_classes=3, ignore_index=255)
    >>> acc.update([0, 1, 255], [0, 2, 1])
    >>> acc.update([2, 2], [2, 2])
    >>> acc.compute().accuracy()
    0.75
    """

    def __init__(
        self,
        *,
        num_classes: int | None = None,
        labels: Iterable[Any] | None = None,
        ignore_index: Label | None = None,
        invalid: Invalid = "raise",
        keep: Keep = "auto",
        backend: str = "auto",
        threads: int | None = None,
    ) -> None:
        self._options = Options.check(num_classes, labels, ignore_index, invalid, keep, backend, threads)
        self._history = 0
        self._on_devices: dict[int, DeviceTally] = {}
        self.reset()

    def reset(self) -> None:
        """Forget the counts, any discovered classes and any recorded error."""
        self._tally = Tally(self._options)
        for counters in self._on_devices.values():
            counters.reset()

    def update(self, y_true: Any, y_pred: Any, *, sample_weight: Any = None, where: Any = None) -> None:
        """Add a batch, given as to `count`. If this raises, the accumulator is as it was.

        On a GPU, with declared classes, this is one launch on the current stream and does not wait. A bad label is
        then only recorded, and `compute` raises.
        """
        batch = _batch(self._options, y_true, y_pred, where, sample_weight)
        if isinstance(batch, DeviceBatch):
            self._add_on_device(batch)
        else:
            self._add_on_host(batch)

    def _add_on_device(self, batch: DeviceBatch) -> None:
        options, index = self._options, batch.truth.device
        if options.declared is None:
            self._tally.merge(tally_on_device(batch, options))
            return
        if index not in self._on_devices:
            self._on_devices[index] = DeviceTally(options, options.declared, index)
        self._on_devices[index].add(batch)

    def _add_on_host(self, batch: Batch) -> None:
        tally = self._tally
        kernel = choose(self._options.backend, batch.size, self._history).labels
        self._history += batch.size + UPDATE_COST
        blocks = list(batch.blocks())
        # Counting in place saves clearing and adding a whole sheet, which dwarfs a small batch.
        in_place = len(blocks) == 1 and thread_count(batch, self._options, tally.classes.size) == 1
        if blocks and not (in_place and tally.try_add(batch.read(blocks[0]), kernel)):
            tally.merge(tally_batch(batch, self._options, kernel))

    def compute(self) -> ConfusionMatrix:
        """The counts so far. Later updates do not change the result."""
        tally = self._tally.copy()
        for counters in self._on_devices.values():
            counters.collect(tally)
        return _result(tally)

    def merge(self, other: "Accumulator | ConfusionMatrix") -> Self:
        """Add the counts of another accumulator, or of a result, to this one, and return it.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.Accumulator().merge(ct.count([1, 2], [1, 1])).compute().total
        2
        """
        matrix = other.compute() if isinstance(other, Accumulator) else other
        if not isinstance(matrix, ConfusionMatrix):
            raise TypeError(f"merge takes an Accumulator or a ConfusionMatrix, not {type(other).__name__}.")
        record, declared = matrix._record, self._options.declared
        check_compatible(self._options.ignore, record.ignore_index)
        for label in record.labels if declared else ():
            if declared and label not in declared.index:
                raise ValueError(f"Cannot merge the class {show(label)}, which this accumulator does not declare.")
        weight = 0 if record.sheet.is_float else int(matrix.total)
        self._tally.absorb(record.labels, record.sheet, record.dropped, weight)
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Public names only, so that a pickle outlives changes to the internals.
        options = self._options
        arguments: dict[str, Any] = {name: getattr(options, name) for name in ("invalid", "keep", "backend", "threads")}
        if options.declared is not None:
            labels = options.declared.labels
            arguments |= {"num_classes": len(labels)} if isinstance(labels, range) else {"labels": labels}
        return {"options": arguments | {"ignore_index": options.ignore}, "counts": self.compute()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Accumulator.__init__(self, **state["options"])
        self.merge(state["counts"])
