"""The terms in which a question is put: variables, and projections of them."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

from crosstally_kernels.contract import Binning, Channel

from ..._core.axis import Axis
from ..._core.errors import InputError, Place
from ..._inputs.query import MAX_DISCOVERED

# The names of the variables, which are also those of their axes.
TRUTH = "truth"
MASK = "mask"
WEIGHT = "weight"
SLICE = "slice"
RANK = "rank"
#: In a sweep: the class that a score is for, and whether that is its row's true class.
SCORE_CLASS = "score class"
IS_POSITIVE = "is positive"
#: The axes of a score: without a grid, and on one.
SCORE = "score"
PAGE = "page"
STEP = "step"

#: The axis of rows that have no slices, and of scores that are one to a row.
SINGLE = Axis((None,))
NO_LABELS = Axis(())


@cache
def numbers(size: int) -> Axis:
    return Axis(range(size))


def pred_of(model: int) -> str:
    return f"pred {model}"


def outcome_of(model: int) -> str:
    return f"outcome {model}"


def score_of(model: int) -> str:
    return f"score {model}"


#: Of one model: the truth against its predictions; or for many classes, the truth by outcome and the false alarms,
#: with the cells of all slices together. Then the ranks of the truth, and all outcomes, which show invalid values.
#: Of a sweep: each score by whether it is positive, and the same for the highest score of each row.
#: Of all models: their outcomes or predictions together, the rows that are not skipped, and the kinds of weights.
Kind: TypeAlias = Literal[
    "cells",
    "by truth",
    "false alarms",
    "pooled",
    "ranks",
    "outcomes",
    "scores",
    "top scores",
    "joint",
    "rows",
    "weights",
]


class Name(NamedTuple):
    """Histograms of the same name have the same axes, and add up."""

    kind: Kind
    model: int = 0
    #: For scores on a grid: its bits of mantissa, and whether they are still in the bins of a `Grid`.
    bits: int | None = None
    is_paged: bool = False
    #: For a projection that has one more axis, which says how rows go together: what that axis is.
    grouping: Hashable = None


class Variable(NamedTuple):
    """One binning of a block's rows, and the axes that its bins run through."""

    binning: Binning
    axes: Mapping[str, Axis]
    #: Whether a row that is counted can be in the bin after those.
    has_overflow: bool = False
    #: How many new values a device may report before it gives up listing them.
    most_found: int = MAX_DISCOVERED
    #: The error for a value outside it, unless its values are labels.
    refusal: Callable[[Place, Any], InputError] | None = None

    @property
    def size(self) -> int:
        size = 1
        for axis in self.axes.values():
            size *= axis.size
        return size


class Projection(NamedTuple):
    name: Name
    #: The variables that it keeps. A name that is no variable is an axis of one bin, or a column of raw values.
    kept: tuple[str, ...]
    channels: tuple[Channel, ...]
    #: The variables whose overflow bin it keeps too. A row in any other overflow bin of its own is left out.
    overflows: frozenset[str] = frozenset()
    #: A row is also left out unless its bins on these variables are below their limits.
    limits: Mapping[str, int] = {}


class Question(NamedTuple):
    """The variables are in the order in which faults are named: the truth, the first model, the mask, and others."""

    variables: Mapping[str, Variable]
    projections: list[Projection]
    #: For each axis of raw values: its name in a histogram.
    raw: Mapping[str, str] = {}
