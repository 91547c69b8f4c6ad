"""Exact confusion matrices and classifier metrics at the speed of memory."""

from ._backends import backends
from ._comparison import Comparison, compare
from ._counting.accumulator import Accumulator
from ._counting.count import count
from ._counting.slices import count_by
from ._files.count import count_files
from ._groups import Groups
from ._loading import load
from ._matrix import ConfusionMatrix
from ._plots.benchmark import plot_benchmark
from ._stats.baselines import BaselineTest
from ._stats.intervals import Interval

__all__ = [
    "Accumulator",
    "BaselineTest",
    "Comparison",
    "ConfusionMatrix",
    "Groups",
    "Interval",
    "backends",
    "compare",
    "count",
    "count_by",
    "count_files",
    "load",
    "plot_benchmark",
]
__version__ = "0.1.0"

# Pickles name a class by its module, which must be one that stays.
for _class in (Accumulator, BaselineTest, Comparison, ConfusionMatrix, Groups, Interval):
    _class.__module__ = __name__
