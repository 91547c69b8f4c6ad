"""The updates that replace those of torchmetrics' classes. Whatever is unusual in a batch is left to their own."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from .._api.registry import is_tracing
from .._core.types import Array
from ._base import value_to_trace
from ._tensors import classes_on_the_host, count_binary, count_classes, traced_binary, traced_classes

_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
_OUTCOMES = ("tp", "fp", "tn", "fn")
#: The state that holds what would change if every score were a logit, and whether any must be one.
AS_LOGITS = "as_logits"


class Counting(Metric):  # type: ignore[misc]
    """It comes before torchmetrics' own class among the bases. That has either a `confmat`, or the four outcomes."""

    confmat: Tensor
    #: Where an update cannot look without waiting: how many rows had a bad label. `compute` then raises.
    _bad_rows: Any = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._add_states()

    @classmethod
    def _adopt(cls, metric: Metric) -> "Counting":
        """From a new metric of torchmetrics' class."""
        ours = cls.__new__(cls)
        ours.__setstate__(metric.__getstate__())
        ours._add_states()
        return ours

    def _add_states(self) -> None:
        pass

    def _takes(self, preds: Any, target: Any) -> bool:
        return (
            isinstance(preds, Tensor)
            and isinstance(target, Tensor)
            and preds.device == target.device == self._device
            and target.ndim > 0
            and target.numel() > 0
        )

    def _note(self, bad_rows: Tensor) -> None:
        if self._bad_rows is None:
            self._bad_rows = bad_rows
        else:
            self._bad_rows = self._bad_rows + bad_rows

    def __setattr__(self, name: str, value: Any) -> None:
        # torchmetrics sets these in each update, and a module's own way takes as long as the count of a small batch.
        if name in ("_computed", "_update_count") and not is_tracing():
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value_to_trace(name, value))

    def merge_state(self, incoming_state: Any) -> None:
        is_torchmetrics_own = isinstance(incoming_state, Metric) and type(incoming_state) in type(self).__bases__
        self._merge(incoming_state.metric_state if is_torchmetrics_own else incoming_state)

    def _merge(self, incoming_state: Any) -> None:
        super().merge_state(incoming_state)

    def compute(self) -> Any:
        if self._bad_rows is not None and not is_tracing() and (rows := int(self._bad_rows)):
            raise RuntimeError(f"{rows:,} values of `target` or `preds` were neither a class nor `ignore_index`.")
        return super().compute()

    def reset(self) -> None:
        super().reset()
        self._bad_rows = None


class OfClasses(Counting):
    """For multiclass metrics."""

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Update state with predictions and targets."""
        if not self._takes(preds, target):
            super().update(preds, target)
            return
        has_cells = "confmat" in self._defaults
        arguments = (preds, target, self.num_classes, self.ignore_index, has_cells)
        if target.is_cpu and not is_tracing():
            if (found := classes_on_the_host(*arguments)) is None:
                super().update(preds, target)
            elif has_cells:
                self.confmat += torch.from_numpy(found)
            else:
                self._add_on_the_host(found.sum(1, keepdims=True) if self.average == "micro" else found)
            return
        count = count_classes
        if is_tracing():
            count = traced_classes
        counts, bad_rows = count(preds.detach(), *arguments[1:])
        self._note(bad_rows)
        if has_cells:
            self.confmat += counts
        else:
            self._update_state(*(counts.sum(1) if self.average == "micro" else counts).unbind())

    def _add_on_the_host(self, outcomes: Array) -> None:
        """NumPy adds short vectors several times sooner than torch. The states are new tensors, as in torchmetrics."""
        states = self.__dict__
        for name, counts in zip(_OUTCOMES, outcomes, strict=True):
            held = states[name]
            if held.dtype is torch.int64:
                states[name] = torch.from_numpy(held.numpy() + counts)
            else:
                states[name] = held + torch.from_numpy(counts)

    def _takes(self, preds: Any, target: Any) -> bool:
        if not super()._takes(preds, target) or target.dtype not in _INTEGERS or self.num_classes is None:
            return False
        if "confmat" not in self._defaults and (self.top_k != 1 or self.multidim_average != "global"):
            return False
        if preds.dtype in _INTEGERS:
            return bool(preds.shape == target.shape)
        return bool(preds.is_floating_point() and preds.shape == (target.shape[0], self.num_classes, *target.shape[1:]))


class OfZerosAndOnes(Counting):
    """For binary and multilabel metrics.

    torchmetrics takes the scores of a batch for logits if any lies outside [0, 1]. Its states here are just as it would
    leave them. One more holds what changes if all rows are logits, and `compute` adds that if any batch had some.
    """

    as_logits: Any

    def _add_states(self) -> None:
        if self._is_samplewise():
            self.add_state(AS_LOGITS, [], dist_reduce_fx="cat")
        else:
            self.add_state(AS_LOGITS, torch.zeros(*self._label_shape(), 3, dtype=torch.long), dist_reduce_fx="sum")

    def _is_samplewise(self) -> bool:
        return bool(getattr(self, "multidim_average", "global") != "global")

    def _label_shape(self) -> list[int]:
        if not hasattr(self, "num_labels"):
            return []
        return [self.num_labels]

    def _takes(self, preds: Any, target: Any) -> bool:
        if not super()._takes(preds, target) or preds.shape != target.shape:
            return False
        labels = self._label_shape()
        has_shape = list(target.shape[1 : 1 + len(labels)]) == labels
        return bool(has_shape and target.ndim > len(labels) + self._is_samplewise() and not preds.is_complex())

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Update state with predictions and targets."""
        if not self._takes(preds, target):
            super().update(preds, target)
            self._add_shift(None, target)
            return
        outcomes, shift, bad_rows = self._readings(preds.detach(), target.detach())
        if is_tracing() or not target.is_cpu:
            self._note(bad_rows)
        elif bad_rows:
            super().update(preds, target)
            self._add_shift(None, target)
            return
        if "confmat" in self._defaults:
            self.confmat += _as_matrices(*outcomes.unbind())
        else:
            self._update_state(*self._squeezed(outcomes).unbind())
        self._add_shift(shift, target)

    def _squeezed(self, outcomes: Tensor) -> Tensor:
        """torchmetrics drops every axis of length 1 from a batch's outcomes."""
        return outcomes.reshape(4, *[length for length in outcomes.shape[1:] if length != 1])

    def _readings(self, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The outcomes as torchmetrics reads the batch, what to add to `AS_LOGITS`, and the rows with a bad label."""
        kept = [0] * self._is_samplewise() + [1] * len(self._label_shape())
        count = traced_binary if is_tracing() else count_binary
        if not preds.is_floating_point():
            outcomes, bad_rows = count(preds, target, self.ignore_index, kept)
            return outcomes, None, bad_rows
        are_logits = self._are_logits(preds, target)
        as_logits, bad_rows = count(preds.sigmoid() > self.threshold, target, self.ignore_index, kept)
        outcomes = as_logits
        if is_tracing() or not target.is_cpu or not are_logits:
            outcomes = torch.where(
                are_logits, as_logits, count(preds > self.threshold, target, self.ignore_index, kept)[0]
            )
        more_hits, more_alarms = (as_logits - outcomes)[:2].unbind()
        return outcomes, torch.stack([more_hits, more_alarms, are_logits.long().expand_as(more_hits)], -1), bad_rows

    def _are_logits(self, preds: Tensor, target: Tensor) -> Tensor:
        """As in torchmetrics, an ignored row counts in all but a binary matrix. A NaN is no sign of logits."""
        if "confmat" in self._defaults and not self._label_shape() and self.ignore_index is not None:
            preds = preds.masked_fill(target == self.ignore_index, 0)
        return ((preds < 0) | (preds > 1)).any()

    def _add_shift(self, shift: Tensor | None, target: Tensor) -> None:
        if self._is_samplewise():
            nothing = torch.zeros(len(target), *self._label_shape(), 3, dtype=torch.long, device=self._device)
            self.as_logits.append(nothing if shift is None else shift)
        elif shift is not None:
            self.as_logits = self.as_logits + shift

    def _shift(self) -> tuple[Tensor, Tensor]:
        """The true and the false positives that are added."""
        if isinstance(self.as_logits, list):
            held = torch.cat(self.as_logits)
        else:
            held = self.as_logits
        more_hits, more_alarms, _ = (held * held[..., 2].any()).unbind(-1)
        return more_hits, more_alarms

    def _final_state(self) -> tuple[Tensor, ...]:
        tp, fp, tn, fn = super()._final_state()
        hits, alarms = self._shift()
        if self._is_samplewise():
            hits = hits.reshape(tp.shape)
            alarms = alarms.reshape(tp.shape)
        return tp + hits, fp + alarms, tn - alarms, fn - hits

    def compute(self) -> Any:
        if "confmat" not in self._defaults:
            return super().compute()
        held = self.confmat
        hits, alarms = self._shift()
        self.confmat = held + _as_matrices(hits, alarms, -alarms, -hits)
        try:
            return super().compute()
        finally:
            self.confmat = held

    def _unshifted(self, states: dict[str, Any], prefix: str = "") -> Any:
        """`AS_LOGITS` for states that torchmetrics has counted."""
        if not self._is_samplewise():
            return torch.zeros_like(self.as_logits)
        labels = self._label_shape()
        return [
            counts.new_zeros(counts.reshape(-1, *labels).shape).unsqueeze(-1).repeat_interleave(3, -1)
            for counts in states[f"{prefix}tp"]
        ]

    def _merge(self, incoming_state: Any) -> None:
        if (
            isinstance(incoming_state, dict)
            and AS_LOGITS not in incoming_state
            and incoming_state.keys() & self._defaults.keys()
        ):
            incoming_state = incoming_state | {AS_LOGITS: self._unshifted(incoming_state)}
        super()._merge(incoming_state)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if prefix + AS_LOGITS not in state_dict and any(prefix + name in state_dict for name in self._defaults):
            self.as_logits = self._unshifted(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)


def _as_matrices(tp: Tensor, fp: Tensor, tn: Tensor, fn: Tensor) -> Tensor:
    return torch.stack([tn, fp, fn, tp], -1).unflatten(-1, (2, 2))
