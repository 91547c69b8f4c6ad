"""The rules for bad rows, and for sides that are coded differently. They run on the host, in NumPy."""
