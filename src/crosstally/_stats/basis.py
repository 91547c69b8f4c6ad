"""What an interval or a test may take as independent, or why there can be none."""

import math
from typing import Literal, TypeAlias

from .._core.errors import InputError, Words
from .._core.grouping import distinct_values
from .._core.sizes import check_total
from .._scoring.tallies.clusters import Clusters
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.entries import OTHER
from .._scoring.tallies.sweep_counts import SweepCounts

#: Rows that count once each; rows with sampling weights; or clusters of either.
Basis: TypeAlias = Literal["rows", "weights", "clusters", "weighted clusters"]
CLUSTERED = ("clusters", "weighted clusters")
WEIGHTED = ("weights", "weighted clusters")
FEWEST_CLUSTERS = 5

_NAME_THEM = Words("pass each sample's id in {cluster}")
_FLATTEN = "if the labels are independent, flatten them"
_DEPENDENT = "The labels of one sample are not independent, and"
_ONE_SAMPLE = ("These labels are all from one sample, so they do not show how samples vary.", "score more", _FLATTEN)
_MIXED = ("Some of these rows are in clusters, and others are not, or in clusters of another kind.", "count all alike")
_SERIAL = (
    "The errors of neighbouring samples go together, as in the rows of one image or the slices of one scan.",
    "if the first axis is not that of the samples, pass each image as mask[None]",
    Words("pass the id of each sample's patient or video in {cluster}"),
)
_LACKS = {
    "slices": _ONE_SAMPLE,
    "device": (
        f"{_DEPENDENT} updates on a GPU had no room to keep the samples apart.",
        _NAME_THEM,
        "count with axis=0",
    ),
    "classes": (f"{_DEPENDENT} with this many classes the samples are not kept apart unasked.", _NAME_THEM),
    # The states of JAX have this reason, and results that an earlier release has saved.
    "size": (f"{_DEPENDENT} these samples were not kept apart.", _NAME_THEM, _FLATTEN),
    "mixed": _MIXED,
    "merged": ("Each cluster kept only its margins, so its classes cannot be merged.", "merge them before counting"),
}


class NoIntervalError(InputError):
    """The counts are sound, but do not show how far a score can be trusted."""


def basis_of(counts: Counts | SweepCounts, frequencies: bool | None) -> Basis:
    """For one matrix, or for the sweep of one class. Without clusters, also for matrices with slices."""
    if counts.clusters is not None and counts.clusters.kind != "rows":
        _check_clusters(counts.clusters, counts.checked_total() if isinstance(counts, Counts) else counts.total)
        # Whole weights that may count rows are taken for sampling weights here, which errs on the safe side.
        counts_rows = frequencies and not counts.fractional
        if counts.weighted and not counts_rows:
            return "weighted clusters"
        return "clusters"
    if isinstance(counts, Counts):
        arrays = [counts.table]
    else:
        arrays = [side for each in counts.histograms for side in each[1:]]
    are_floats = any(array.dtype.kind == "f" for array in arrays)
    if frequencies and are_floats:
        if counts.fractional or any((array % 1).any() for array in arrays):
            raise InputError(
                Words("{frequencies:True} says that the weights count rows, but they are not whole numbers.")
            )
        check_total(int(sum(array.sum() for array in arrays)))
    if frequencies or not (counts.weighted or are_floats):
        return "rows"
    as_rows = Words("if each weight is a number of identical rows, pass {frequencies:True}")
    if counts.squares is None:
        problem = "These counts are weighted, and do not tell how their weights vary."
        raise NoIntervalError(problem, as_rows, "count the rows again, with their weights")
    if frequencies is None and not counts.fractional:
        problem = "These counts are weighted by whole numbers, which may count rows or be sampling weights."
        raise NoIntervalError(problem, as_rows, Words("for sampling weights, {frequencies:False}"))
    return "weights"


def basis_or_reason(counts: Counts | SweepCounts, frequencies: bool | None) -> Basis | NoIntervalError:
    try:
        return basis_of(counts, frequencies)
    except NoIntervalError as reason:
        return reason


def size_of(clusters: Clusters) -> int:
    """The clusters or buckets that have rows."""
    return len(distinct_values(clusters.entries.clusters))


def _check_clusters(clusters: Clusters, total: float) -> None:
    if clusters.lack:
        raise NoIntervalError(*_LACKS[clusters.lack])
    entries = clusters.entries
    if entries.scores is not None:
        rows = entries.amounts
    else:
        rows = entries.amounts[entries.truth != OTHER]
    if not math.isclose(rows.sum(), total, rel_tol=1e-9):
        raise NoIntervalError(*_MIXED)
    size = size_of(clusters)
    if size == 1 and clusters.kind == "samples":
        raise NoIntervalError(*_ONE_SAMPLE)
    if size < FEWEST_CLUSTERS:
        name = "sample"
        if clusters.kind == "ids":
            name = "cluster"
        problem = f"These rows are in {size} {name}{'s' * (size != 1)}, which are too few to show how {name}s vary."
        raise NoIntervalError(problem, f"score {FEWEST_CLUSTERS} or more")
    if clusters.are_serial:
        raise NoIntervalError(*_SERIAL)


def independent(counts: Counts | SweepCounts, basis: Basis) -> str:
    """What was taken as independent."""
    if basis not in CLUSTERED or counts.clusters is None:
        return "rows"
    if counts.clusters.kind == "ids":
        return "clusters"
    return "samples"


def statement(counts: Counts | SweepCounts, basis: Basis | NoIntervalError, subject: str = "Intervals") -> str:
    """For a report, which both a program and a command may print."""
    if isinstance(basis, NoIntervalError):
        return f"{subject} are left out. {basis._for_both_interfaces()}"
    weights = ""
    if basis in WEIGHTED:
        weights = ", and their weights as sampling weights"
    if basis not in CLUSTERED or counts.clusters is None:
        return f"{subject} take the rows as independent{weights}."
    size = ""
    if not counts.clusters.entries.buckets:
        size = f"{size_of(counts.clusters):,} "
    return (
        f"{subject} take the {size}{independent(counts, basis)} as independent, and not the rows within one{weights}."
    )
