"""Describe strided arrays with as few axes as possible."""

from collections.abc import Sequence


def merge_axes(shape: Sequence[int], arrays: Sequence[Sequence[int]]) -> tuple[list[int], list[list[int]]]:
    """Merge the axes that all the `arrays`, given by their strides, can run through as one.

    Returns at least one length, and for each length the arrays' strides.
    """
    lengths: list[int] = []
    steps: list[list[int]] = []
    for length, *strides in zip(shape, *arrays, strict=True):
        if length == 1:
            continue
        if steps and steps[-1] == [stride * length for stride in strides]:
            lengths[-1] = lengths[-1] * length
            steps[-1] = strides
        else:
            lengths.append(length)
            steps.append(strides)
    if lengths:
        return (lengths, steps)
    return ([1], [[0] * len(arrays)])
