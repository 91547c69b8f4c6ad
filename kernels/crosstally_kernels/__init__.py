"""The counting loops behind crosstally. Nothing here is public API.

The modules of this folder choose a kernel and call it. Those of `loops` and `cuda` hold the kernels' source.
Importing this package loads neither Numba nor CuPy.
"""
