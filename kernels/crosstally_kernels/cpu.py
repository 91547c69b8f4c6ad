"""The Numba kernels that a backend calls. Importing this module imports Numba, and compiles nothing."""

from .bins import add_bins
from .conversions import fold, sides, whole_numbers
from .hashing import Table
from .labels import bind_labels, count_labels
from .plain_bins import PlainBins
from .scores import arg_max
from .sorting import count_scores

__all__ = [
    "PlainBins",
    "Table",
    "add_bins",
    "arg_max",
    "bind_labels",
    "count_labels",
    "count_scores",
    "fold",
    "sides",
    "whole_numbers",
]
