"""From scikit-learn's arguments to exact sweeps: which classes there are, and which scores belong to each."""

from typing import Any, NamedTuple

import numpy as np

from .._core.axis import Axis
from .._core.labels import as_label, show_some
from .._core.types import Array, Label
from .._inputs.codes import distinct_integers, factorize
from .._inputs.columns import Values
from .._inputs.device import is_on_device
from .._inputs.encoder import Encoder
from .._scoring.tallies.sweep_counts import ScoreCounts
from ._arguments import array_like
from ._counting import histogram
from ._indicators import checked_weights
from ._targets import Targets


def on_host(data: Any, name: str) -> Array:
    """Every score is needed on the host, to be sorted."""
    array_like(name, data, optional=False)
    if is_on_device(data):
        raise ValueError(
            f"{name} is on a GPU, but this function works on the host. Copy it there, or use crosstally.sweep."
        )
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        if "bfloat16" in str(data.dtype):
            data = data.float()
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        raise ValueError(f"{name} has masked values.")
    # From a list, NumPy would make text of a number among words.
    if (array := np.asarray(data)).dtype.kind == "U" and isinstance(data, list):
        return np.array(data, object)
    return array


def finite_scores(data: Any, name: str) -> Array:
    scores = on_host(data, name)
    if scores.dtype.kind not in "biuf":
        scores = scores.astype(np.float64)
    if not 1 <= scores.ndim <= 2 or not scores.size:
        raise ValueError(f"{name} has shape {scores.shape}, but must be a vector or a table that is not empty.")
    if scores.dtype.kind == "f" and not np.isfinite([scores.min(), scores.max()]).all():
        raise ValueError(f"{name} contains {'NaN' if np.isnan(scores).any() else 'infinity'}.")
    if scores.shape[1:] != (1,):
        return scores
    return scores[:, 0]


class Scored(NamedTuple):
    """The truth is a vector of labels, or a table of 0 and 1."""

    truth: Array
    scores: Array
    weights: Array | None
    #: The classes in the truth, sorted. For a table they are its columns.
    classes: tuple[Label, ...]

    @classmethod
    def check(cls, y_true: Any, scores: Any, weights: Any, name: str = "y_score") -> "Scored":
        truth = on_host(y_true, "y_true")
        scores = finite_scores(scores, name)
        truth, targets = truth[:, 0] if truth.shape[1:] == (1,) else truth, Targets.check(truth, truth, None)
        if len(truth) != len(scores):
            raise ValueError(f"y_true has {len(truth):,} rows and {name} has {len(scores):,}. Pass one for each.")
        if weights is not None:
            weights = checked_weights(on_host(weights, "sample_weight"), len(truth))
        if truth.ndim == 1 and truth.dtype.kind in "iub":
            return cls(truth, scores, weights, tuple(sorted(distinct_integers(truth))))
        if targets.indicators is None:
            return cls(truth, scores, weights, targets.matrix().labels)
        return cls(truth, scores, weights, tuple(range(len(targets.indicators.outcomes().tp))))

    def positive(self, pos_label: Any) -> Label:
        if pos_label is None and not (set(self.classes) <= {0, 1} or set(self.classes) <= {-1, 1}):
            raise ValueError(f"y_true has the classes {show_some(self.classes)}. Name the positive one in pos_label.")
        if (label := as_label(pos_label, "pos_label")) is None:
            return 1
        return label

    def positions(self, classes: tuple[Label, ...]) -> Array:
        """Each row's class among these, or their number if it is none of them."""
        codes = factorize(Encoder().labels(Values(self.truth), "y_true"))
        return np.asarray(Axis(classes).positions(codes.labels)[codes.values])

    def as_table(self, classes: tuple[Label, ...]) -> Array:
        """The truth as bools, with a column for each class."""
        if self.truth.ndim > 1:
            return np.asarray(self.truth != 0)
        return np.asarray(self.positions(classes)[:, None] == np.arange(len(classes)))

    def rows_of(self, label: Label) -> Array:
        if self.truth.dtype.kind in "biuf" and not isinstance(label, str):
            return np.asarray(self.truth == label)
        return np.asarray(self.positions((label,)) == 0)

    def against_the_rest(self, label: Label) -> ScoreCounts:
        if self.truth.ndim > 1 or self.scores.ndim > 1:
            raise ValueError(
                f"y_true has shape {self.truth.shape} and y_score {self.scores.shape}, but both must be vectors."
            )
        return histogram(self.rows_of(label), self.scores, self.weights)
