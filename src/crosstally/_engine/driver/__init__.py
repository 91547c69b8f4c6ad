"""The one driver, and the ways in which batches reach it: threads, Dask, and an accumulator's updates."""
