"""``torchmetrics.classification``, with crosstally's counting. Change the import, and nothing else.

The classes that rest on stat scores or on a confusion matrix are subclasses of torchmetrics' own, and so are their
``task=`` factories. Every other name is torchmetrics' own.

Examples
--------
>>> import torch
>>> from crosstally.torchmetrics.classification import MulticlassF1Score
>>> MulticlassF1Score(3)(torch.tensor([2, 1, 0, 1]), torch.tensor([2, 1, 0, 0]))
tensor(0.7778)
"""

from functools import wraps
from typing import Any, cast

from torchmetrics import classification as _theirs

from ._updates import OfClasses, OfZerosAndOnes

__all__ = list(_theirs.__all__)
_TASKS = {"Binary": OfZerosAndOnes, "Multiclass": OfClasses, "Multilabel": OfZerosAndOnes}
_UPDATES = {
    getattr(_theirs, task + base).update: ours
    for task, ours in _TASKS.items()
    for base in ("StatScores", "ConfusionMatrix")
}


def _namespace(base: type) -> dict[str, Any]:
    return {"__module__": __name__, "__doc__": base.__doc__}


def _subclass(base: Any) -> type:
    bases = (_UPDATES[base.update], base)

    # With torchmetrics' signature, since Lightning's command line and editors read that.
    @wraps(base.__init__)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super(subclass, self).__init__(*args, **kwargs)

    subclass = type(base)(base.__name__, bases, _namespace(base) | {"__init__": __init__})
    return cast(type, subclass)


def _factory(base: Any) -> type:
    """torchmetrics picks the class and checks the arguments. Its metric, which is still empty, then becomes ours."""

    @wraps(base.__new__)
    def __new__(cls: type, *args: Any, **kwargs: Any) -> Any:
        metric = base(*args, **kwargs)
        if type(metric) not in _SUBCLASSES:
            return metric
        return _SUBCLASSES[type(metric)]._adopt(metric)

    return cast(type, type(base)(base.__name__, (base,), _namespace(base) | {"__new__": __new__}))


_NAMED = {name: getattr(_theirs, name) for name in __all__}
_SUBCLASSES: dict[type, Any] = {
    base: _subclass(base) for base in _NAMED.values() if getattr(base, "update", None) in _UPDATES
}
for _name, _base in _NAMED.items():
    _is_factory = any(_NAMED.get(task + _name) in _SUBCLASSES for task in _TASKS)
    globals()[_name] = _factory(_base) if _is_factory else _SUBCLASSES.get(_base, _base)


def __getattr__(name: str) -> Any:
    """For type checkers, and for the modules of torchmetrics' package."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_theirs, name)
