"""torchmetrics' contract, for a metric whose counts live in an accumulator and not in tensors."""

import copy
import json
import secrets
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torchmetrics import Metric

from .._api.registry import is_tracing, register
from .._api.traced import queue
from .._core.errors import InputError
from .._results.groups import Groups
from .._scoring.names import Metric as Measure
from ..torch import all_reduce

Method = TypeVar("Method", bound=Callable[..., Any])


def not_compiled(method: Method) -> Method:
    """Keep `torch.compile` from tracing into NumPy and the kernels."""
    return cast(Method, torch.compiler.disable(method))


def note_new_rows(metric: Any, batch_scores: Any = None) -> None:
    """Do the bookkeeping of `Metric.forward`, which only private attributes allow. Lightning logs the batch's scores.

    tests/test_private_names.py fails if these attributes move.
    """
    metric._computed = None
    if batch_scores is not None:
        metric._update_count += 1
        metric._forward_cache = batch_scores


def value_to_trace(name: str, value: Any) -> Any:
    """`torch.compile` compiles again for each value of a module's integer, so there the count of updates stays at 1."""
    if name == "_update_count" and is_tracing():
        return min(value, 1)
    return value


class CountingMetric(Metric):  # type: ignore[misc]
    """Its only state is `handle`, a tensor that carries the accumulator as an attribute.

    A compute group hands its first member's states to the others, which so get its counts. The handle's values are
    random, so that a collection never groups two metrics by itself.
    """

    is_differentiable = False
    # `forward` does not read this. It makes `Running`, which works by copying state tensors, refuse the metric.
    full_state_update = True
    _counts: Any
    _num_labels: int | None = None
    #: The result of all ranks, between `sync` and `unsync`.
    _synced: Any = None
    #: The metric whose accumulator this one has been handed.
    _leader: Callable[[], Any] | None = None

    def __init__(self, counts: Any, metrics: str | Sequence[str], **kwargs: Any) -> None:
        if kwargs.get("dist_sync_fn") is not None:
            raise InputError(f"{type(self).__name__} syncs with all_reduce, and takes no dist_sync_fn. Leave it out.")
        # With a cache, a rank that saw no new rows would skip the collective and leave the others waiting.
        super().__init__(**{"compute_with_cache": False, **kwargs})
        if isinstance(metrics, str):
            self._names = [metrics]
        else:
            self._names = list(metrics)
        self._bare = isinstance(metrics, str)
        self._counts = counts
        self._checkpointed = False
        self._add_handle()

    def _add_handle(self) -> None:
        self._key = register(self)
        self.add_state("handle", torch.tensor([secrets.randbits(40) for _ in range(2)]), "max")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "handle":
            if not hasattr(value, "counts"):
                value = value.clone()
                value.counts = self._counts
                value.leader = weakref.ref(self)
            self._counts = value.counts
            self._leader = value.leader
        super().__setattr__(name, value_to_trace(name, value))

    @property
    def _follows(self) -> bool:
        """Whether another metric adds each batch to the accumulator that this one reads."""
        leader = self._leader and self._leader()
        return leader is not None and leader is not self and leader._counts is self._counts

    def _set_direction(self, metrics: Iterable[Measure]) -> None:
        """torchmetrics takes this for a constant of the class, and refuses to set it."""
        directions = {metric.direction > 0 for metric in metrics}
        if len(directions) == 1:
            self.__dict__["higher_is_better"] = directions.pop()
        else:
            self.__dict__["higher_is_better"] = None

    def _count(self, acc: Any, preds: Any, target: Any, sample_weight: Any, where: Any) -> None:
        raise NotImplementedError

    def update(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> None:
        """Add a batch. On a GPU this does not wait, and `torch.compile` traces it without a break."""
        if is_tracing():
            queue(self._key, [preds, target, sample_weight, where])
        else:
            self._traced_update([preds, target, sample_weight, where])

    def _traced_update(self, columns: list[Any], *options: Any, **named: Any) -> None:
        self._before_update()
        self._count(self._counts, *columns)

    def _values(self, result: Any, name: str) -> tuple[Any, Sequence[Any] | None]:
        """One number; or one for each class, and those classes."""
        raise NotImplementedError

    def _scores(self, result: Any, values_of: Callable[[Any, str], Any] | None = None) -> Any:
        found: dict[str, Any] = {}
        for name in self._names:
            values, labels = (values_of or self._values)(result, name)
            found |= (
                {name: values}
                if labels is None
                else {f"{name}_{label}": v for label, v in zip(labels, values, strict=True)}
            )
        tensor = torch.tensor(list(found.values()), dtype=torch.float32 if self.device.type == "mps" else torch.float64)
        # A blocking copy would wait for the device.
        tensor = tensor.to(self.device, non_blocking=self.device.type == "cuda")
        if self._bare:
            return tensor[0] if labels is None else tensor
        return dict(zip(found, tensor.unbind(), strict=True))

    def _own_result(self) -> Any:
        return self._counts._saved()

    def _result(self) -> Any:
        if self._synced is not None:
            return self._synced
        is_shared = self.sync_on_compute and self.distributed_available_fn()
        if is_shared:
            return all_reduce(self._counts, self.process_group)
        return self._own_result()

    @not_compiled
    def compute(self) -> Any:
        """The chosen metrics, as tensors."""
        return self._scores(self._result())

    @not_compiled
    def groups(self) -> Groups:
        """For multilabel input, the matrix or the sweep of each label."""
        if not isinstance(result := self._result(), Groups):
            raise InputError("Only a metric with num_labels has a result for each label.")
        return result

    def _check_labels(self, target: Any, axis: int) -> None:
        shape = tuple(np.shape(target))
        if self._num_labels is not None and (len(shape) < 2 or shape[axis] != self._num_labels):
            raise InputError(f"target has shape {shape}, but needs {self._num_labels} labels along axis {axis}.")

    def sync(
        self,
        dist_sync_fn: Any = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> None:
        """Read the counts of all ranks, until `unsync`."""
        total = self._synced
        if total is None and should_sync and (distributed_available or self.distributed_available_fn)():
            total = all_reduce(self._counts, process_group or self.process_group)
        # The handle itself needs no collective.
        super().sync(lambda state, group=None: [state], process_group, should_sync, distributed_available)
        self._synced = total

    def unsync(self, should_unsync: bool = True) -> None:
        """Go back to this rank's own counts."""
        super().unsync(should_unsync)
        if should_unsync:
            self._synced = None

    def _before_update(self) -> None:
        if self._synced is not None:
            raise InputError("The metric is synced, so new rows would not show. Call unsync() first.")

    @not_compiled
    def reset(self) -> None:
        """Forget the counts."""
        super().reset()
        self._counts.reset()
        self._synced = None

    def merge_state(self, incoming_state: Any) -> None:
        """Add the counts of another metric of this kind, or those in its `metric_state`."""
        if isinstance(incoming_state, Mapping):
            handle = incoming_state.get("handle")
        else:
            handle = getattr(incoming_state, "handle", None)
        if not hasattr(handle, "counts"):
            raise InputError(f"merge_state takes a {type(self).__name__} or its metric_state.")
        self._counts.merge(handle.counts)  # type: ignore[union-attr]
        note_new_rows(self)

    def persistent(self, mode: bool = False) -> None:
        """Choose whether the counts go into the model's ``state_dict``: this rank's, or while synced those of all."""
        self._checkpointed = mode

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        if self._checkpointed:
            if self._synced is None:
                document = self._counts.state_dict()
            else:
                document = self._synced.__getstate__()
            # Many tools take every value of a state dict for a tensor.
            destination[f"{prefix}counts"] = torch.frombuffer(
                bytearray(json.dumps(document).encode()), dtype=torch.uint8
            )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if f"{prefix}counts" in state_dict:
            stored = state_dict.pop(f"{prefix}counts")
            is_packed = isinstance(stored, torch.Tensor)
            self._counts.load_state_dict(
                json.loads(stored.to("cpu", torch.uint8).numpy().tobytes()) if is_packed else stored
            )
            note_new_rows(self)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        own = {}
        if self._follows:
            own = {"_counts": copy.deepcopy(self._counts)}
        state = {**super().__getstate__(), **own, "_batch": None, "_leader": None, "handle": None}
        # While the metric is synced, torchmetrics keeps the handle in a dict of its own.
        return {
            name: {"handle": self.handle.clone()} if _holds_handle(value) else value for name, value in state.items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._add_handle()


def _holds_handle(value: Any) -> bool:
    return isinstance(value, dict) and hasattr(value.get("handle"), "counts")
