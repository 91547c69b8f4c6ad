"""The counting loops behind crosstally. Nothing here is public API.

Importing this package loads neither Numba nor CuPy.
"""
