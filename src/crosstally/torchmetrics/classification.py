"""``torchmetrics.classification``, with crosstally's counting. Change the import, and nothing else.

The classes that rest on stat scores, a confusion matrix or a curve are subclasses of torchmetrics' own, and so are
their ``task=`` factories. Every other name is torchmetrics' own.

Examples
--------
>>> import torch
>>> from crosstally.torchmetrics.classification import MulticlassF1Score
>>> MulticlassF1Score(3)(torch.tensor([2, 1, 0, 1]), torch.tensor([2, 1, 0, 0]))
tensor(0.7778)
"""

import re
from functools import wraps
from typing import Any, cast

from torchmetrics import classification as _theirs

from ._drop_in import mirrors as _mirrors
from ._drop_in.counts import OfClasses, OfZerosAndOnes
from ._drop_in.curves import AveragePrecision as _AveragePrecision
from ._drop_in.curves import Curves, OfRanks, RocAuc, WholeCurves
from ._drop_in.matrix_metrics import Correlation, NormalisedMatrix

__all__ = list(_theirs.__all__)
_TASKS = {"Binary": OfZerosAndOnes, "Multiclass": OfClasses, "Multilabel": OfZerosAndOnes}
#: What replaces each update of torchmetrics.
_UPDATES: dict[object, type] = {
    getattr(_theirs, task + base).update: Curves if base == "PrecisionRecallCurve" else ours
    for task, ours in _TASKS.items()
    for base in ("StatScores", "ConfusionMatrix", "PrecisionRecallCurve")
}
#: The metrics that have a computation of ours too.
_COMPUTATIONS: dict[str, type] = {
    "AUROC": RocAuc,
    "AveragePrecision": _AveragePrecision,
    "ConfusionMatrix": NormalisedMatrix,
    "EER": OfRanks,
    "LogAUC": OfRanks,
    "MatthewsCorrCoef": Correlation,
    "PrecisionRecallCurve": WholeCurves,
    "ROC": WholeCurves,
}


def _namespace(base: type) -> dict[str, Any]:
    return {"__module__": __name__, "__doc__": base.__doc__}


def _subclass(base: Any) -> type:
    update = _UPDATES[base.update]
    computation = _COMPUTATIONS.get(re.sub("|".join(_TASKS), "", base.__name__, count=1), update)
    bases = (computation, base) if issubclass(computation, update) else (computation, update, base)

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
_FACTORIES: dict[type, type] = {
    base: _factory(base)
    for name, base in _NAMED.items()
    if any(_NAMED.get(task + name) in _SUBCLASSES for task in _TASKS)
}
for _base, _ours in (_SUBCLASSES | _FACTORIES).items():
    _mirrors.replace(_base, _ours)
for _base, _ours in _SUBCLASSES.items():
    # So that a BinaryAccuracy is an instance of BinaryStatScores here too.
    for _parent in _SUBCLASSES.keys() & _base.__mro__[1:]:
        _SUBCLASSES[_parent].register(_ours)
globals().update({name: _mirrors.mirrored(base) for name, base in _NAMED.items()})
_mirrors.answer_for(_theirs, globals())
