"""``torchmetrics.functional``, with crosstally's counting. Its ``classification`` is here too.

Each function whose class `crosstally.torchmetrics.classification` replaces gives that class's result for one batch.
Every other name is torchmetrics' own.

Examples
--------
>>> import torch
>>> from crosstally.torchmetrics.functional import accuracy
>>> accuracy(torch.tensor([2, 1, 0, 1]), torch.tensor([2, 1, 0, 0]), task="multiclass", num_classes=3)
tensor(0.7500)
"""

import inspect
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torchmetrics import functional as _theirs

from .._api.registry import is_tracing as _is_tracing
from . import classification as _classes
from ._drop_in import mirrors as _mirrors
from ._drop_in.states import is_a_batch as _is_a_batch

__all__ = list(_theirs.__all__)
_mirrors.answer_for(_theirs, globals())
#: Making a metric takes longer than counting a small batch, so some are kept for the next call.
_idle: dict[object, Any] = {}
_MOST_IDLE = 32


def _of_one_batch(metric_class: Any, options: dict[str, Any], preds: Tensor, target: Tensor) -> Any:
    key = metric_class, repr(options), target.device
    metric = _idle.pop(key, None)
    if metric is None:
        metric = metric_class(**options).to(target.device)
        # BinaryAUROC never validates a batch, but its function does.
        metric.validate_args = options["validate_args"]
    # These leave out what a metric does around them, such as adding up the ranks.
    metric_class.update(metric, preds, target)
    result = metric_class.compute(metric)
    # A result may hold the metric's own thresholds.
    if options.get("thresholds") is None and len(_idle) < _MOST_IDLE:
        metric.reset()
        _idle[key] = metric
    return result


def _through(metric_class: Any, theirs: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(theirs)

    @wraps(theirs)
    def ours(*args: Any, **kwargs: Any) -> Any:
        if _is_tracing() or torch.jit.is_tracing():
            return theirs(*args, **kwargs)
        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        options = arguments.arguments
        preds = options.pop("preds")
        target = options.pop("target")
        # The classes refuse some values of zero_division that the functions take, and ignore others.
        if not _is_a_batch(preds, target) or options.get("zero_division"):
            return theirs(*args, **kwargs)
        result = _of_one_batch(metric_class, options, preds, target)
        # A class holds a binary metric's counts in vectors of one item.
        is_a_number = isinstance(result, Tensor) and result.shape == (1,)
        if is_a_number and (theirs.__name__.startswith("binary") or options.get("multidim_average") != "samplewise"):
            return result[0]
        return result

    return ours


def _of_any_task(theirs: FunctionType) -> Callable[..., Any]:
    """torchmetrics' own choice of a task's function, which then finds ours under each name."""
    names = {name: _mirrors.mirrored(value) for name, value in theirs.__globals__.items() if callable(value)}
    ours = FunctionType(theirs.__code__, theirs.__globals__ | names, theirs.__name__, theirs.__defaults__)
    return wraps(theirs)(ours)


def _replace_functions() -> None:
    module = _theirs.classification
    functions = {name.replace("_", ""): value for name, value in vars(module).items() if inspect.isfunction(value)}

    def replace(theirs: FunctionType, ours: Callable[..., Any]) -> None:
        ours.__module__ = f"{__name__}.classification"
        _mirrors.replace(theirs, ours)

    for base, subclass in _classes._SUBCLASSES.items():
        theirs = functions[base.__name__.lower()]
        replace(theirs, _through(subclass, theirs))
    for base in _classes._FACTORIES:
        theirs = functions[base.__name__.lower()]
        replace(theirs, _of_any_task(theirs))


_replace_functions()
