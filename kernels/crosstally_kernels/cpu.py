"""The Numba kernels that a backend calls. Importing this module imports Numba, and compiles nothing."""

from .labels import count_labels
from .scores import arg_max

__all__ = ["arg_max", "count_labels"]
