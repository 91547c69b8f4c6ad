"""Exact confusion matrices and classifier metrics at the speed of memory."""

import importlib as _importlib
import sys as _sys
import typing as _typing

if _typing.TYPE_CHECKING:
    from ._api.accumulator import Accumulator as Accumulator
    from ._api.compare import compare as compare
    from ._api.compare import leaderboard as leaderboard
    from ._api.count import count as count
    from ._api.count_by import count_by as count_by
    from ._api.count_files import count_files as count_files
    from ._api.load import load as load
    from ._api.mistakes import mistakes as mistakes
    from ._api.scan import scan as scan
    from ._api.sweep import sweep as sweep
    from ._api.sweep_accumulator import SweepAccumulator as SweepAccumulator
    from ._backends import backends as backends
    from ._bench.own_data import benchmark as benchmark
    from ._bench.plot import plot_benchmark as plot_benchmark
    from ._bench.result import Benchmark as Benchmark
    from ._core.errors import InputError as InputError
    from ._inputs.bands import bands as bands
    from ._inputs.periods import periods as periods
    from ._results.comparison import Comparison as Comparison
    from ._results.groups import Groups as Groups
    from ._results.leaderboard import Leaderboard as Leaderboard
    from ._results.matrix import ConfusionMatrix as ConfusionMatrix
    from ._results.sliced import BySlice as BySlice
    from ._results.sweep import Sweep as Sweep
    from ._stats.baselines import BaselineTest as BaselineTest
    from ._stats.intervals import Interval as Interval

#: The module of each public name. It is imported when the name is first used, so a command loads only what it needs.
_MODULES = {
    "Accumulator": "._api.accumulator",
    "BaselineTest": "._stats.baselines",
    "Benchmark": "._bench.result",
    "BySlice": "._results.sliced",
    "Comparison": "._results.comparison",
    "ConfusionMatrix": "._results.matrix",
    "Groups": "._results.groups",
    "InputError": "._core.errors",
    "Interval": "._stats.intervals",
    "Leaderboard": "._results.leaderboard",
    "Sweep": "._results.sweep",
    "SweepAccumulator": "._api.sweep_accumulator",
    "backends": "._backends",
    "bands": "._inputs.bands",
    "benchmark": "._bench.own_data",
    "compare": "._api.compare",
    "count": "._api.count",
    "count_by": "._api.count_by",
    "count_files": "._api.count_files",
    "leaderboard": "._api.compare",
    "load": "._api.load",
    "mistakes": "._api.mistakes",
    "periods": "._inputs.periods",
    "plot_benchmark": "._bench.plot",
    "scan": "._api.scan",
    "sweep": "._api.sweep",
}
__all__ = list(_MODULES)
__version__ = "0.3.0"

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(_MODULES[name], __name__), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *_MODULES})


# A pickle names the module of each class and function in it. These modules held public names in earlier releases.
for _module in ("_comparison", "_counting.count", "_counting.slices", "_files.count", "_loading", "_plots.benchmark"):
    _sys.modules[f"{__name__}.{_module}"] = _sys.modules[__name__]
