"""The source of the kernels. It needs Numba, and is imported only when one must be compiled."""
