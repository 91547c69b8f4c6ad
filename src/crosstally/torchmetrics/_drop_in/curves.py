"""The metrics that rest on a curve: with thresholds on a matrix for each, and without on the rows themselves."""

import math
from collections.abc import Mapping
from copy import copy
from typing import Any

import torch
from torch import Tensor
from torchmetrics.utilities.data import dim_zero_cat

from ..._api.registry import is_tracing
from .._base import not_compiled
from . import areas
from .areas import Points
from .counts import OfZerosAndOnes, has_class_axis
from .ranked import Scored, told_apart
from .states import Counting, is_a_batch
from .tables import AS_GIVEN, SIGMOID, SOFTMAX, Request

#: The state that says of each row whether its scores are as they were given. torchmetrics stores probabilities.
IS_RAW = "is_raw"
#: The names under which a checkpoint has the rows as they are held, since torchmetrics would misread those.
_AS_HELD = {"preds": "held_preds", "target": "held_target"}


class Curves(OfZerosAndOnes):
    """Without thresholds, `preds` and `target` hold the rows as they came, and `compute` decides on logits."""

    def _add_states(self) -> None:
        if self.thresholds is not None:
            super()._add_states()
            self._note_thresholds()
            return
        Counting._add_states(self)
        if IS_RAW not in self._defaults:
            self.add_state(IS_RAW, [], dist_reduce_fx="cat")

    def _note_thresholds(self) -> None:
        """An update could not read them from a device without waiting."""
        if self.thresholds is not None and not self.thresholds.is_meta:
            self._thresholds_on_the_host = tuple(map(float, self.thresholds.tolist()))

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        applied = super()._apply(*args, **kwargs)
        self._note_thresholds()
        return applied

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "thresholds":
            self._note_thresholds()

    def _kind(self) -> str:
        if hasattr(self, "num_classes"):
            return SOFTMAX
        return SIGMOID if getattr(self, "normalization", SIGMOID) else AS_GIVEN

    def _is_pooled(self) -> bool:
        return getattr(self, "average", None) == "micro"

    def _fits(self, preds: Tensor, target: Tensor) -> bool:
        if not preds.is_floating_point() or (target.is_floating_point() and self.validate_args):
            return False
        if self._kind() == SOFTMAX:
            return self.num_classes > 1 and has_class_axis(preds, target, self.num_classes)
        return getattr(self, "normalization", None) != SOFTMAX and self._kept_axes(preds, target) is not None

    def _request(self, preds: Tensor, target: Tensor) -> Request | None:
        if not self._fits(preds, target) or not getattr(self, "_thresholds_on_the_host", ()):
            return None
        axes = (1,) * len(self._label_shape())
        classes = getattr(self, "num_classes", 2)
        thresholds = self._thresholds_on_the_host
        return Request(self._kind(), classes, self.ignore_index, axes, thresholds, self._reads_ignored())

    def _readings(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        as_probabilities, as_logits = counts.unbind()
        return as_probabilities, as_probabilities if self._kind() == AS_GIVEN else as_logits

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Update metric states."""
        if self.thresholds is not None:
            super().update(preds, target)
            return
        is_sound = is_a_batch(preds, target) and self._fits(preds, target) and not self._computes_for_itself()
        if is_sound and target.is_cpu and not is_tracing():
            is_sound = not self._is_bad(target).any()
        if not is_sound:
            self._update_as_torchmetrics(preds, target)
            theirs = self._completed({"preds": [self.preds.pop()], "target": [self.target.pop()]})
            for name in ("preds", "target", IS_RAW):
                getattr(self, name).extend(theirs[name])
            return
        self.preds.append(_as_rows(preds, self._kind() == SOFTMAX or bool(self._label_shape())))
        self.target.append(_as_rows(target, bool(self._label_shape())))
        self.is_raw.append(self._for_each_row(True, self.target[-1]))

    def _computes_for_itself(self) -> bool:
        """Whether this is a subclass of the user's with its own `compute`, which may read torchmetrics' states."""
        return type(self).compute is not Curves.compute

    def _for_each_row(self, is_raw: bool, target: Tensor) -> Tensor:
        """In the metric's dtype, since that is what a rank without rows sends to the others."""
        return target.new_full((), is_raw, dtype=self._dtype).expand(len(target))

    def _is_live(self, target: Tensor) -> Tensor:
        if self.ignore_index is None:
            return torch.ones_like(target, dtype=torch.bool)
        return target.long() != self.ignore_index

    def _is_bad(self, target: Tensor) -> Tensor:
        is_bad = target.long().clamp(0, getattr(self, "num_classes", 2) - 1) != target
        return is_bad if self.ignore_index is None else is_bad & self._is_live(target)

    def _completed(self, states: Mapping[str, Any]) -> dict[str, Any]:
        completed = super()._completed(states)
        _restore_held_rows(completed, "")
        if self.thresholds is not None or IS_RAW in completed or not completed.keys() >= {"preds", "target"}:
            return completed
        for name in ("preds", "target"):
            # A state that has been synced is one tensor.
            if isinstance(completed[name], Tensor):
                completed[name] = [completed[name]]
        if self._kind() == SOFTMAX and self._is_pooled():
            # torchmetrics has flattened the scores, and the target as zeros and ones.
            completed["preds"] = [each.reshape(-1, self.num_classes) for each in completed["preds"]]
            completed["target"] = [each.reshape(-1, self.num_classes).argmax(1) for each in completed["target"]]
        return completed | {IS_RAW: [self._for_each_row(False, each) for each in completed["target"]]}

    def _exported(self) -> dict[str, Any]:
        """The rows of an exact curve in both forms. Nothing, if it has none."""
        if self.thresholds is not None or not len(self.preds) or self._device.type == "meta":
            return {}
        rows = self._rows()
        held = {key: copy(getattr(self, name)) for name, key in _AS_HELD.items()}
        return held | self._states_of_torchmetrics(rows, rows.probabilities())

    @property
    def metric_state(self) -> dict[str, Any]:
        """Get the current state of the metric."""
        return super().metric_state | self._exported()

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        states = super().state_dict(destination, prefix, keep_vars)
        if prefix + "preds" in states:
            states.update({prefix + name: value for name, value in self._exported().items()})
        return states

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        _restore_held_rows(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def compute(self) -> Any:
        if self.thresholds is not None:
            return super().compute()
        return self._compute_exactly()

    def _final_matrices(self) -> Tensor:
        matrices = super()._final_matrices()
        return matrices.sum(1) if self._kind() == SOFTMAX and self._is_pooled() else matrices

    @not_compiled
    def _compute_exactly(self) -> Any:
        rows = self._rows()
        self._check_labels((self._is_bad(rows.target) & rows.is_raw).sum())
        return self._of_rows(rows)

    def _rows(self) -> Scored:
        states = {"preds": self.preds, "target": self.target, IS_RAW: self.is_raw}
        if not len(self.is_raw):
            # The update of a user's subclass may fill only the states that torchmetrics has.
            states = self._completed({"preds": self.preds, "target": self.target})
        scores, target, is_raw = (_as_columns(dim_zero_cat(states[name])) for name in ("preds", "target", IS_RAW))
        if not scores.is_floating_point():
            scores = scores.float()
        return Scored(scores, target, self._is_live(target), is_raw.bool(), self._kind())

    def _of_rows(self, rows: Scored) -> Any:
        """A threshold that is chosen is a probability, and so cannot part the scores that round to one."""
        return self._by_torchmetrics(rows, rows.probabilities())

    def _by_torchmetrics(self, rows: Scored, scores: Tensor) -> Any:
        return self._compute_as_torchmetrics(**self._states_of_torchmetrics(rows, scores))

    def _states_of_torchmetrics(self, rows: Scored, scores: Tensor) -> dict[str, list[Tensor]]:
        """Those that it would hold if the rows had these scores."""
        target = rows.target
        if not self._label_shape():
            is_live = rows.is_live[:, 0]
            scores = scores[is_live]
            target = target[is_live, 0]
            if self._is_pooled():
                target = rows.is_positive()[is_live].flatten().long()
            if self._is_pooled() or rows.kind != SOFTMAX:
                scores = scores.flatten()
        return {"preds": [scores], "target": [target]}


def _restore_held_rows(states: dict[str, Any], prefix: str) -> None:
    for name, key in _AS_HELD.items():
        if prefix + key in states:
            states[prefix + name] = states.pop(prefix + key)


def _as_rows(tensor: Tensor, has_columns: bool) -> Tensor:
    """A copy, with any classes or labels along the second of two axes."""
    if not has_columns:
        return tensor.detach().flatten().clone()
    rows = tensor.detach().movedim(1, -1).clone(memory_format=torch.contiguous_format)
    return rows.view(-1, tensor.shape[1])


def _as_columns(state: Tensor) -> Tensor:
    return state.unsqueeze(1) if state.ndim == 1 else state


class OfRanks(Curves):
    """A metric that depends only on the order of the scores."""

    def _of_rows(self, rows: Scored) -> Any:
        return self._by_torchmetrics(rows, rows.keys())


class WholeCurves(Curves):
    """A curve has a point for each distinct score, also where their probabilities are rounded to the same threshold."""

    def _of_rows(self, rows: Scored) -> Any:
        if not rows.are_logits():
            return super()._of_rows(rows)
        # MPS has no float64.
        moved = Scored._make([*(each.cpu() for each in rows[:-1]), rows.kind]) if rows.scores.is_mps else rows
        probabilities = moved.probabilities()
        keys = moved.keys()
        if self._is_pooled():
            scores = told_apart(probabilities.flatten(), keys.flatten()).view_as(keys)
        else:
            scores = torch.stack(list(map(told_apart, probabilities.T, keys.T)), 1)
        return tuple(_narrowed(part, rows.scores) for part in self._by_torchmetrics(moved, scores))


def _narrowed(part: Tensor | list[Tensor], scores: Tensor) -> Tensor | list[Tensor]:
    """A part of a curve, where the scores are. What has come from them in float64 gets their format again."""
    if isinstance(part, list):
        return [_narrowed(each, scores) for each in part]
    if part.dtype == torch.float64:
        part = part.clamp(max=1).to(scores.dtype)
    return part.to(scores.device)


class Area(OfRanks):
    def _values(self, points: Points) -> Tensor:
        raise NotImplementedError

    def _averaged(self, values: Tensor, positives: Tensor) -> Tensor:
        return areas.averaged(values, positives, getattr(self, "average", "micro")).to(torch.get_default_dtype())

    def _of_matrices(self, matrices: Tensor) -> Any:
        if self._may_wait():
            return super()._of_matrices(matrices)
        points = Points.of_matrices(matrices.sum(1) if self._is_pooled() else matrices)
        return self._averaged(self._values(points), points.positives[:, 0])

    def _of_rows(self, rows: Scored) -> Any:
        curves = [
            (self._values(each), each.positives[:, 0], each.negatives[:, 0]) for each in rows.points(self._is_pooled())
        ]
        values, positives, negatives = map(torch.cat, zip(*curves, strict=True))
        if self._may_wait() and not (positives.all() and negatives.all()):
            # torchmetrics has the warnings for a class that lacks a side.
            return super()._of_rows(rows)
        return self._averaged(self._without_undefined(values, positives), positives)

    def _without_undefined(self, values: Tensor, positives: Tensor) -> Tensor:
        return values


class RocAuc(Area):
    def _values(self, points: Points) -> Tensor:
        return areas.roc_auc(points, getattr(self, "max_fpr", None))


class AveragePrecision(Area):
    def _values(self, points: Points) -> Tensor:
        return areas.average_precision(points)

    def _without_undefined(self, values: Tensor, positives: Tensor) -> Tensor:
        """In torchmetrics, one of several classes has NaN if it has no row, unless all rows are of the first."""
        if self._kind() != SOFTMAX:
            return values
        return values.masked_fill((positives == 0) & positives[1:].any(), math.nan)
