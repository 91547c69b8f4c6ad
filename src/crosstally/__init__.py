"""Exact confusion matrices and classifier metrics at the speed of memory."""

import sys as _sys

from ._api.accumulator import Accumulator
from ._api.compare import compare, leaderboard
from ._api.count import count
from ._api.count_by import count_by
from ._api.count_files import count_files
from ._api.load import load
from ._api.scan import scan
from ._api.sweep import sweep
from ._api.sweep_accumulator import SweepAccumulator
from ._backends import backends
from ._bench.plot import plot_benchmark
from ._core.errors import InputError
from ._results.comparison import Comparison
from ._results.groups import Groups
from ._results.leaderboard import Leaderboard
from ._results.matrix import ConfusionMatrix
from ._results.sliced import BySlice
from ._results.sweep import Sweep
from ._stats.baselines import BaselineTest
from ._stats.intervals import Interval

__all__ = [
    "Accumulator",
    "BaselineTest",
    "BySlice",
    "Comparison",
    "ConfusionMatrix",
    "Groups",
    "InputError",
    "Interval",
    "Leaderboard",
    "Sweep",
    "SweepAccumulator",
    "backends",
    "compare",
    "count",
    "count_by",
    "count_files",
    "leaderboard",
    "load",
    "plot_benchmark",
    "scan",
    "sweep",
]
__version__ = "0.3.0"

# A pickle names the module of each class and function in it. These modules held public names in earlier releases.
for _module in ("_comparison", "_counting.count", "_counting.slices", "_files.count", "_loading", "_plots.benchmark"):
    _sys.modules[f"{__name__}.{_module}"] = _sys.modules[__name__]
