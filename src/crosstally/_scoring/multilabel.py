"""The labels of a multilabel table as the classes of one set of metrics."""

from .._core.axis import Axis
from .outcomes import Outcomes
from .overall_metrics import ManyMetrics, Metrics
from .tallies.counts import Counts


def outcomes_by_label(counts: Counts, labels: Axis) -> Outcomes:
    """The outcomes of the class 1 in each slice. `counts` has a slice for each label, or none yet."""
    both = ManyMetrics(counts.laid_out(Axis(range(2)), labels))._outcomes
    return Outcomes(*(each[:, 1] for each in both))


class LabelMetrics(Metrics):
    """Only its per-class metrics, and their averages, have a meaning."""

    def __init__(self, counts: Counts, labels: Axis) -> None:
        super().__init__(Counts(labels, margins=True))
        vars(self)["_outcomes"] = outcomes_by_label(counts, labels)
