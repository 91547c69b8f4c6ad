"""The Numba kernels that a backend calls. Importing this module imports Numba, and compiles nothing."""

from .conversions import sides, whole_numbers
from .hashing import Table
from .labels import bind_labels, count_labels
from .scores import arg_max

__all__ = ["Table", "arg_max", "bind_labels", "count_labels", "sides", "whole_numbers"]
