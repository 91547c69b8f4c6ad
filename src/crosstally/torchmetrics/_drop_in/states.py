"""torchmetrics' states, which catch up with a metric's counters whenever somebody looks at them."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torchmetrics import Metric

from ..._api.registry import is_tracing
from .._base import not_compiled, value_to_trace
from .counters import Counter, Place, borrow, give_back
from .operators import check_labels, check_labels_in_a_graph, count_in_a_graph
from .tables import Counted, Request, table_for

OUTCOME_STATES = ("tp", "fp", "tn", "fn")
#: The state that says how many rows had a bad label, where an update could not look without waiting.
BAD_ROWS = "bad_rows"
#: The state that holds what would change if every score were a logit, and whether any must be one.
AS_LOGITS = "as_logits"
_COUNTED_STATES = (*OUTCOME_STATES, "confmat", AS_LOGITS, BAD_ROWS)
#: torchmetrics sets these for each batch, and a module's own way takes longer than the count of a small one.
_SET_DIRECTLY = frozenset(
    [*_COUNTED_STATES, "compute_on_cpu", "_cache", "_computed", "_enable_grad", "_forward_cache", "_is_synced"]
) | {"_should_unsync", "_to_sync", "_update_count"}


def _counted_state(name: str) -> property:
    def get(metric: "Counting") -> Any:
        if name not in metric._held:
            raise AttributeError(name)
        if metric._counters:
            metric._settle()
        return metric._held[name]

    def set(metric: "Counting", value: Any) -> None:
        if metric._counters:
            metric._settle()
        metric._held[name] = value

    return property(get, set)


class Counting(Metric):  # type: ignore[misc]
    """It comes before torchmetrics' own class among the bases. Whatever is unusual in a batch is left to that."""

    __jit_unused_properties__: ClassVar[list[str]] = [*Metric.__jit_unused_properties__, *_COUNTED_STATES]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._start_holding({})
        super().__init__(*args, **kwargs)
        self._add_states()

    def _start_holding(self, states: dict[str, Any]) -> None:
        #: The states, without what the counters hold.
        self._held: dict[str, Any]
        self._counters: dict[Place, Counter]
        self.__dict__.update(_held=states, _counters={})

    @classmethod
    def _adopt(cls, metric: Metric) -> Self:
        """From a new metric of torchmetrics' class."""
        ours: Self = cls.__new__(cls)
        ours.__setstate__(metric.__getstate__())
        return ours

    def _add_states(self) -> None:
        """Add those that torchmetrics lacks, unless they are there."""
        self._add_counts(BAD_ROWS, ())

    def _add_counts(self, name: str, shape: tuple[int, ...]) -> None:
        if name not in self._defaults:
            zeros = torch.zeros(shape, dtype=torch.int64, device=self._device)
            self.add_state(name, zeros, "sum", persistent=any(self._persistent.values()))

    def _request(self, preds: Tensor, target: Tensor) -> Request | None:
        """None for a batch of the wrong shapes or types."""
        raise NotImplementedError

    def _as_counted(self, preds: Tensor, target: Tensor) -> Tensor:
        """The predictions that go to the backend."""
        return preds

    def _add(self, counted: Counted) -> None:
        """Add to the states that are held."""
        raise NotImplementedError

    def _update_as_torchmetrics(self, preds: Tensor, target: Tensor) -> None:
        if self._counters:
            self._settle()
        for name, held in self._held.items():
            # torchmetrics adds in place, which a state refuses if it has caught up under inference mode.
            if isinstance(held, Tensor) and not is_tracing() and held.is_inference():
                self._held[name] = held.clone()
        super().update(preds, target)

    def _is_samplewise(self) -> bool:
        return bool(getattr(self, "multidim_average", "global") != "global")

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Update state with predictions and targets."""
        request = None
        if is_a_batch(preds, target) and target.device == self._device:
            request = self._request(preds, target)
        if request is None or not self._count(request, self._as_counted(preds, target), target):
            self._update_as_torchmetrics(preds, target)

    def _count(self, request: Request, preds: Tensor, target: Tensor) -> bool:
        """Returns False for a batch that the host has refused."""
        if is_tracing():
            self._take_in(count_in_a_graph(request, preds, target))
            return True
        table = table_for(request, preds, target)
        place = table, target.device
        if place not in self._counters:
            self._counters[place] = borrow(table, target)
        is_counted = self._counters[place].add(preds, target)
        if self._is_samplewise() and is_counted:
            self._settle()
        elif self._is_samplewise():
            del self._counters[place]
        return is_counted

    def _take_in(self, counted: Counted) -> None:
        self._add(counted)
        self._increase(BAD_ROWS, counted.bad_rows)

    def _increase(self, name: str, counts: Tensor) -> None:
        held = self._held[name]
        if isinstance(held, list):
            held.append(counts)
        else:
            self._held[name] = held + counts.to(held.device)

    @not_compiled
    def _settle(self) -> None:
        """Move what the counters hold to the states. On a device this does not wait."""
        for place, counter in list(self._counters.items()):
            self._take_in(counter.take())
            if not counter.is_captured or self._is_samplewise():
                give_back(place, self._counters.pop(place))

    def _may_wait(self) -> bool:
        """Whether `compute` may read values. It may not for the batch of a `forward`, on a device or in a graph."""
        return not self._enable_grad or (self._device.type == "cpu" and not is_tracing())

    def _check_labels(self, bad_rows: Tensor) -> None:
        """The batch of a `forward` is not checked. Its bad rows go to the states, for the next `compute`."""
        if not self._enable_grad:
            (check_labels_in_a_graph if is_tracing() else check_labels)(bad_rows)

    def compute(self) -> Any:
        self._check_labels(self.bad_rows)
        if "confmat" in self._held:
            return self._of_matrices(self._final_matrices())
        return self._compute_as_torchmetrics()

    def _final_matrices(self) -> Tensor:
        return self.confmat

    def _of_matrices(self, matrices: Tensor) -> Any:
        return self._compute_as_torchmetrics(confmat=matrices)

    def _compute_as_torchmetrics(self, **states: Any) -> Any:
        """With these in place of the metric's own states."""
        own = {name: getattr(self, name) for name in states}
        try:
            for name, value in states.items():
                setattr(self, name, value)
            return super().compute()
        finally:
            for name, value in own.items():
                setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SET_DIRECTLY and not is_tracing():
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value_to_trace(name, value))

    @property
    def metric_state(self) -> dict[str, Any]:
        """Get the current state of the metric."""
        return {name: getattr(self, name) for name in self._defaults if name != BAD_ROWS}

    def _completed(self, states: Mapping[str, Any]) -> dict[str, Any]:
        """With our further states, for those that torchmetrics has counted."""
        return {BAD_ROWS: torch.zeros_like(self._defaults[BAD_ROWS]), **states}

    def merge_state(self, incoming_state: Any) -> None:
        is_alike = isinstance(incoming_state, type(self)) or type(incoming_state) in type(self).__bases__
        if is_alike:
            incoming_state = {name: getattr(incoming_state, name) for name in incoming_state._defaults}
        if isinstance(incoming_state, dict) and incoming_state.keys() & self._defaults.keys():
            incoming_state = self._completed(incoming_state)
        super().merge_state(incoming_state)

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        states = super().state_dict(destination, prefix, keep_vars)
        # Without this state, torchmetrics can load the others.
        bad_rows = states.get(prefix + BAD_ROWS)
        if bad_rows is not None and (bad_rows.is_meta or not bad_rows):
            del states[prefix + BAD_ROWS]
        return states

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        given = {name: state_dict[prefix + name] for name in self._defaults if prefix + name in state_dict}
        if given:
            state_dict.update({prefix + name: value for name, value in self._completed(given).items()})
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        if self._counters:
            self._settle()
        own = {name: value for name, value in super().__getstate__().items() if name not in ("_held", "_counters")}
        return own | self._held

    def __setstate__(self, state: dict[str, Any]) -> None:
        others = dict(state)
        self._start_holding({name: others.pop(name) for name in _COUNTED_STATES if name in others})
        # The pickles of release 0.2 have the bad rows under this name.
        bad_rows = others.pop("_bad_rows", None)
        super().__setstate__(others)
        self._add_states()
        if bad_rows is not None:
            self.bad_rows = bad_rows

    tp, fp, tn, fn, confmat, as_logits, bad_rows = map(_counted_state, _COUNTED_STATES)


def is_a_batch(preds: Any, target: Any) -> bool:
    """Whether these are real tensors on one device, with some rows."""
    if not (isinstance(preds, Tensor) and isinstance(target, Tensor)):
        return False
    is_real = not (preds.is_complex() or target.is_complex())
    return bool(is_real and preds.device == target.device and target.ndim > 0 and target.numel() > 0)
