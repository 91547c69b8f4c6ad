"""``torchmetrics`` with crosstally's counting, and two more subclasses of its ``Metric``.

Every name and module of torchmetrics is here too, so a script needs only another import.

Examples
--------
>>> import torch
>>> from crosstally.torchmetrics import AUROC
>>> AUROC(task="binary")(torch.tensor([40.0, 41.0, 42.0, 43.0]), torch.tensor([0, 0, 1, 1]))
tensor(1.)
"""

import torchmetrics as _theirs

from . import classification, functional
from ._confusion import ConfusionMetric
from ._drop_in import mirrors as _mirrors
from ._sweep import SweepMetric

__all__ = ["ConfusionMetric", "SweepMetric", "classification", "functional"]
__all__ += [name for name in _theirs.__all__ if name not in __all__]
_mirrors.answer_for(_theirs, globals())
_mirrors.mirror_the_other_modules()
