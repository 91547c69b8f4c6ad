"""The rules for bad rows, and how histograms become results. They run on the host, in NumPy."""
