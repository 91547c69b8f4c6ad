"""What the two accumulators share: an open run, and the ways in which results go into it and come out."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from .._core.axis import Axis
from .._core.checks import check_same_width
from .._core.errors import InputError
from .._engine.rules.coding.check import check_coding
from .._engine.updates import Updates
from .._inputs.clusters import Samples
from .._inputs.dimensions import Dimensions, Model
from .._inputs.fields import Field, Role
from .._inputs.given import Given
from .._inputs.query import Query
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix
from .._results.slicing import Slicing
from .._results.sweep import Sweep
from .._scoring.tallies.tally import Tally
from .arguments import Arguments
from .load import from_document
from .ranks import SAVED_BY, Evidence, FirstRows, checkpoint_of, own_rank
from .registry import register

#: Each batch brings its own.
NO_DIMENSIONS = Dimensions(Field("y_true", Role.TRUTH), clusters=Samples())


class Accumulating:
    #: What it gives without slices.
    _result_type: ClassVar[type[ConfusionMatrix] | type[Sweep]]

    def __init__(self, query: Query, axis: int | None, defer_errors: bool) -> None:
        self._run = Updates(query, defer_errors)
        self._axis = axis
        #: The columns that its slices come from.
        self._columns = Slicing()
        #: Which state dict the counts go on from, so that `all_reduce` can tell if several ranks have loaded one.
        self._checkpoint = 0
        self._first_rows = FirstRows()
        self._lock = threading.RLock()
        self._key = register(self)
        if axis is not None:
            self._run.expect_slices()

    def _traced_update(
        self, columns: list[Any], class_axis: int | None, threshold: float | None, positive: int | None
    ) -> None:
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        """Public names only, so that a pickle outlives changes to the internals."""
        query = self._run.query
        options = {name: getattr(query, name) for name in ("invalid", "backend", "threads")}
        return options | {"ignore_index": query.ignore, "axis": self._axis, "defer_errors": self._run.defers_errors}

    def _add(
        self,
        given: Arguments,
        model: Model,
        positive: Any,
        where: Any,
        weights: Any,
        by: Any,
        cluster: Any,
        repeatable: tuple[Sequence[Any], Hashable] | None = None,
    ) -> None:
        if by is not None and self._axis is not None:
            raise InputError("This accumulator slices along an axis, so update takes no by=.")
        query = self._run.query
        dimensions = given.dimensions([model], where, weights, by, self._axis, cluster, swept=query.sweep is not None)
        columns = self._columns
        if by is not None:
            columns = columns.plus(given.slicing(dimensions))
        self._run.add(query._replace(dimensions=dimensions, positive=positive), Given(given.arrays), repeatable)
        self._columns = columns

    def reset(self) -> None:
        """Forget the counts, any discovered classes and any recorded error."""
        with self._lock:
            self._run.reset()
            self._checkpoint = 0
            self._first_rows = FirstRows()
            self._columns = Slicing()

    def _saved(self, and_clear: bool = False, checked: bool = False) -> Any:
        """All that it holds, with any slices. For `and_clear`, see `Updates.result`. Only a result is `checked`."""
        with self._lock:
            slicing = self._columns._replace(kind="keys" if self._axis is None else "positions")
            if self._run.sliced_samples or self._axis == 0:
                slicing = Slicing("samples")
            tally = self._run.result(and_clear)
            if checked:
                check_coding(tally, self._run.query)
            if tally.slices is not None:
                return Groups._of(tally, slicing)
            if tally.sweep:
                return Sweep._of(tally.sweep)
            return ConfusionMatrix._of(tally.matrices[0])

    def _evidence(self, result: Any) -> Evidence:
        """What tells the other ranks whether they hold the same rows as this result of ours."""
        return Evidence.of(result, self._checkpoint, self._first_rows)

    def _total(self) -> Any:
        saved = self._saved(checked=True)
        if not isinstance(saved, Groups):
            return saved
        return saved.total()

    def groups(self) -> Groups:
        """The slices so far. Rows that came without any form the slice None.

        Examples
        --------
        >>> import crosstally as ct
        >>> acc = ct.Accumulator(num_classes=2, axis=0)
        >>> acc.update([[0, 1], [1, 1]], [[0, 1], [0, 0]])
        >>> acc.update([[1, 1]], [[1, 0]])
        >>> [cm.accuracy() for cm in acc.groups().values()]
        [1.0, 0.0, 0.5]
        """
        saved = self._saved(checked=True)
        if not isinstance(saved, Groups):
            sliced = type(self)(**self._options()).merge(saved)
            sliced._run.expect_slices()
            saved = sliced._saved()
        return saved  # type: ignore[no-any-return]

    def merge(self, other: Any) -> Self:
        """Add the counts of another accumulator of this kind, or of a result, to this one, and return it.

        With ``axis=0``, the other's samples are numbered after these.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.Accumulator().merge(ct.count([1, 2], [1, 1])).compute().total
        2
        """
        result = other
        if isinstance(other, Accumulating):
            result = other._saved()
        tally = _tally_of(result)
        if tally is None or (tally.sweep is None) != (self._result_type is ConfusionMatrix):
            article = "an" if type(self).__name__[0] == "A" else "a"
            kinds = f"{article} {type(self).__name__} or a {self._result_type.__name__}, or Groups of those"
            found = "Groups of another kind"
            if not isinstance(other, Groups):
                found = type(other).__name__
            raise TypeError(f"merge takes {kinds}, not {found}.")
        with self._lock:
            if not isinstance(result, Groups):
                self._run.absorb(tally)
                return self
            columns = self._columns.plus(result._slicing)
            check_same_width(self._run.width, result._width)
            if self._axis == 0 or result._slicing.kind == "samples":
                self._merge_samples(tally)
            else:
                self._run.absorb(tally)
            self._columns = columns
            self._run.width = self._run.width or result._width
        return self

    def _merge_samples(self, tally: Tally) -> None:
        keys = ()
        if tally.slices:
            keys = tuple(tally.slices.labels)
        samples = range(len(keys) - (None in keys))
        if keys[: len(samples)] != tuple(samples):
            raise InputError("With axis=0 the slices are numbered from 0, but these have other keys.")
        self._run.absorb(tally.only(Axis(samples)), are_samples=bool(samples))
        if None in keys:
            self._run.absorb(tally.select(len(samples)))

    def state_dict(self) -> dict[str, Any]:
        """The counts as plain Python values, which ``torch.load(weights_only=True)`` accepts.

        Examples
        --------
        >>> import crosstally as ct
        >>> before, after = ct.Accumulator(), ct.Accumulator()
        >>> before.update([0, 1], [1, 1])
        >>> after.load_state_dict(before.state_dict())
        >>> after.compute().total
        2
        """
        state = dict(self._saved().__getstate__())
        rank = own_rank()
        if rank is not None:
            state[SAVED_BY] = rank
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts with those of a `state_dict`. The options must agree with it."""
        loaded = from_document({key: value for key, value in state.items() if key != SAVED_BY}, "The state dict")
        try:
            # This raises, before anything is lost, if it does not fit.
            type(self)(**self._options()).merge(loaded)
        except TypeError:
            raise InputError(f"The state dict is not that of a {type(self).__name__}.") from None
        with self._lock:
            self.reset()
            self.merge(loaded)
            self._checkpoint = checkpoint_of(state, loaded)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = {"options": self._options(), "checkpoint": self._checkpoint, SAVED_BY: own_rank()}
        try:
            return state | {"counts": self._saved()}
        except InputError as error:
            return state | {"error": error}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["options"])
        self._run.error = state.get("error")
        self._checkpoint = state.get("checkpoint", 0)
        if "counts" not in state:
            return
        counts = state["counts"]
        self.merge(counts)
        if state.get(SAVED_BY) is not None and not self._checkpoint:
            self._checkpoint = checkpoint_of({**counts.__getstate__(), SAVED_BY: state[SAVED_BY]}, counts)


def _tally_of(result: object) -> Tally | None:
    if isinstance(result, Groups):
        return replace(result._slices.tally(), orders=result._slicing.orders)
    if isinstance(result, Sweep):
        return Tally(sweep=result._counts)
    if not isinstance(result, ConfusionMatrix):
        return None
    return Tally((result._counts,))
