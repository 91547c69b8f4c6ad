"""Seeded label arrays."""

from typing import NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.types import Array
from .._inputs.lookups import value_range

#: Larger arrays repeat this many random rows, which is far more than a cache or a branch predictor holds.
_PERIOD = 2**24 + 13
_STEP = 2**20
_BALANCED_ACCURACY = 0.75


class Workload(NamedTuple):
    """`skew` is the share of rows in one class, and the share predicted right. 0 means even classes, 75% right."""

    rows: int
    classes: int
    dtype: str
    skew: float

    def __str__(self) -> str:
        return self.describe("labels")

    def describe(self, kind: str) -> str:
        form = {"labels": self.dtype, "text": "text"}.get(kind, f"{self.dtype} with float32 {kind}")
        mix = "balanced"
        if self.skew:
            mix = f"{self.skew * 100:g}% in one class"
        return f"{self.rows:,} rows, {self.classes:,} classes, {form}, {mix}"

    def generate(self, seed: int = 0) -> tuple[Array, Array]:
        """The truth and the predictions. The seed also picks the class that dominates."""
        if self.classes - 1 not in value_range(np.dtype(self.dtype)):
            raise InputError(f"{self.dtype} cannot hold {self.classes:,} classes. Choose a wider dtype.")
        random = np.random.default_rng(seed)
        k = self.classes
        dominant = random.integers(k)
        truth = np.empty(self.rows, self.dtype)
        pred = np.empty(self.rows, self.dtype)

        def mostly(labels: Array, share: float) -> Array:
            changed = np.flatnonzero(random.random(len(labels)) >= share)
            labels[changed] = (labels[changed] + random.integers(1, k, len(changed))) % k
            return labels

        drawn = min(self.rows, _PERIOD)
        for start in range(0, drawn, _STEP):
            size = min(_STEP, drawn - start)
            if self.skew:
                labels = mostly(np.full(size, dominant), self.skew)
            else:
                labels = random.integers(k, size=size)
            truth[start : start + size] = labels
            pred[start : start + size] = mostly(labels, self.skew or _BALANCED_ACCURACY)
        for array in (truth, pred):
            for start in range(drawn, self.rows, drawn):
                array[start : start + drawn] = array[: min(drawn, self.rows - start)]
        return truth, pred
