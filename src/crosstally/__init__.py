"""Exact confusion matrices and classifier metrics at the speed of memory."""

from ._backends import backends
from ._counting.accumulator import Accumulator
from ._counting.count import count
from ._matrix import ConfusionMatrix, load

__all__ = ["Accumulator", "ConfusionMatrix", "backends", "count", "load"]
__version__ = "0.1.0"

# Pickles name a class by its module, which must be one that stays.
Accumulator.__module__ = ConfusionMatrix.__module__ = __name__
