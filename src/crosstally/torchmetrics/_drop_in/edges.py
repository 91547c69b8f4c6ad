"""torchmetrics' comparisons with a threshold, as edges that a score exceeds."""

import math
from bisect import bisect_left
from functools import lru_cache

import torch

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
#: torch computes a sigmoid in vector code only for a tensor that fills a vector, and the last bit may differ.
_VECTOR = 64


def edge_below(threshold: float) -> float:
    """The edge that a score exceeds if it reaches the threshold."""
    if threshold == 0:
        # Some devices take a subnormal number for zero.
        return -(2.0**-126)
    return math.nextafter(threshold, -math.inf)


def edge_of_probabilities(threshold: float, dtype: torch.dtype) -> float:
    """torch rounds a threshold to the format of the scores."""
    return float(torch.tensor(threshold, dtype=dtype, device="cpu"))


@lru_cache(256)
def edge_of_logits(threshold: float, dtype: torch.dtype) -> float:
    """The highest logit of a format whose sigmoid, as torch rounds it, does not exceed the threshold."""
    integers = _INTEGERS[dtype.itemsize]
    infinity = int(torch.tensor(math.inf, dtype=dtype, device="cpu").view(integers))

    def logits(number: int) -> torch.Tensor:
        """The floats are numbered from zero in both directions."""
        magnitudes = torch.full((_VECTOR,), abs(number), dtype=integers, device="cpu").view(dtype)
        return -magnitudes if number < 0 else magnitudes

    def is_positive(number: int) -> bool:
        return bool((logits(number).sigmoid() > threshold)[0])

    # Python's bisection takes fewer than 2**63 items, so each sign is searched by itself.
    first = -infinity if is_positive(0) else 0
    numbers = range(first, first + infinity + 1)
    last_negative = first + bisect_left(numbers, True, key=is_positive) - 1
    return float(logits(max(last_negative, -infinity))[0])
