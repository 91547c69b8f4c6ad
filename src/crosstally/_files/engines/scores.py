"""What an engine groups by in place of scores, and scores that stand in for those of a group."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from crosstally_kernels.grid import bins_of

from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.scores import check_integer_scores, rounded
from .statement import Statement, UnusualError, as_floats, as_integers

#: Gives the stand-ins of some groups: a vector, or a table with a column for each class.
StandIns: TypeAlias = Callable[[Any], Array]
#: Where the order of the classes is not known, those that have a row's highest score are the bits of one integer.
MOST_CLASSES_IN_BITS = 62
#: This is taken off a logarithm, so that rounding never gives too high an exponent. One too low only splits a bin.
_MARGIN = 1e-6


class Scores(NamedTuple):
    """The scores of a row, as float64."""

    each: list[Any]
    #: Whether none is missing or NaN.
    are_sound: Any
    #: The format in which the rows themselves would be compared.
    format: str

    @classmethod
    def of(cls, statement: Statement, values: Sequence[tuple[Any, Any]], name: str) -> "Scores":
        """From expressions and their Arrow types."""
        nw = statement.nw
        types = require("pyarrow", "files").types
        formats = [f"float{kind.bit_width}" if types.is_floating(kind) else "float64" for _, kind in values]
        for value in [value for value, kind in values if types.is_integer(kind) and kind.bit_width == 64]:
            ends = [statement.aggregate(value, how) for how in ("min", "max")]
            statement.checks.append(partial(_check_integers, ends, name))
        each = statement.columns(*(value.cast(nw.Float64) for value, _ in values))
        tests = (~score.is_null() & ~score.is_nan() for score in each)
        (are_sound,) = statement.columns(nw.all_horizontal(*tests, ignore_nulls=False))
        total = statement.aggregate(nw.when(are_sound).then(nw.sum_horizontal(*(score.abs() for score in each))), "sum")
        statement.checks.append(partial(_check_no_nan, total))
        return cls(each, are_sound, np.result_type(*formats).name)

    def key(self, statement: Statement, value: Any) -> str:
        """It is null for a row whose scores are not sound."""
        return statement.key(statement.nw.when(self.are_sound).then(value))


def _check_integers(ends: Sequence[str], name: str, groups: Any) -> None:
    for end in ends:
        check_integer_scores(np.asarray(groups[end].drop_null()), name)


def _check_no_nan(total: str, groups: Any) -> None:
    """DuckDB takes a Parquet column to have no NaN if its statistics show none, and most writers leave it out there."""
    if np.isnan(as_floats(groups[total].fill_null(0))).any():
        raise UnusualError


def by_thresholds(statement: Statement, scores: Scores, thresholds: Sequence[float]) -> StandIns:
    steps = sorted({rounded(threshold, scores.format).item() for threshold in thresholds})
    reached = scores.key(
        statement, sum((scores.each[0] >= statement.float(step)).cast(statement.nw.Int32) for step in steps)
    )
    stand_ins = np.array([-np.inf, *steps, np.nan], scores.format)
    return lambda groups: stand_ins[as_integers(groups[reached])]


def by_bins(statement: Statement, scores: Scores, bits: int) -> StandIns:
    """For one score a row, on the grid of `crosstally_kernels.grid`. A group's lowest score stands in for the others.

    SQL cannot read the bits of a float, so the bin is found by arithmetic. The groups then show whether that was right.
    """
    nw = statement.nw
    (score,) = scores.each
    largest = statement.float(sys.float_info.max)
    is_folded = (score >= statement.float(0.5)) & (score < 2)
    (offset,) = statement.columns(nw.when(is_folded).then(score - 1).otherwise(score).clip(largest * -1, largest))
    size = offset.abs().clip(statement.float(sys.float_info.min), largest)
    (exponent,) = statement.columns((size.log(2) - statement.float(_MARGIN)).floor().cast(nw.Float64))
    step = statement.float(2.0) ** (exponent - bits)
    for value in (is_folded, offset == 0, exponent, (offset / step).floor()):
        scores.key(statement, value)
    lowest, highest = (statement.aggregate(nw.when(scores.are_sound).then(score), how) for how in ("min", "max"))

    def check(groups: Any) -> None:
        ends = [bins_of(as_floats(groups[end].drop_null()), bits) for end in (lowest, highest)]
        if not np.array_equal(*ends):
            raise UnusualError

    statement.checks.append(check)
    return lambda groups: as_floats(groups[lowest]).astype(scores.format)


def by_highest(statement: Statement, scores: Scores) -> StandIns:
    """By the classes that share the highest score. Ties stay open, since the order of the classes is not known yet."""
    nw = statement.nw
    (highest,) = statement.columns(nw.max_horizontal(*scores.each))
    terms = ((score == highest).cast(nw.Int64) * nw.lit(2**at, nw.Int64) for at, score in enumerate(scores.each))
    key = scores.key(statement, nw.sum_horizontal(*terms))

    def stand_ins(groups: Any) -> Array:
        bits = as_integers(groups[key])[:, None]
        return np.where(bits < 0, np.nan, bits >> np.arange(len(scores.each)) & 1).astype(np.float32)

    return stand_ins


def _winner(statement: Statement, scores: Scores) -> str:
    """The key of the first class that has the highest score."""
    nw = statement.nw
    (highest,) = statement.columns(nw.max_horizontal(*scores.each))
    places = (nw.when(score == highest).then(at).otherwise(len(scores.each)) for at, score in enumerate(scores.each))
    return scores.key(statement, nw.min_horizontal(*places))


def by_ranks(statement: Statement, scores: Scores, position: Any, most: int) -> StandIns:
    """By the winner, and by how many classes up to `most` come before the true one, which is at a `position` or -1."""
    nw = statement.nw
    numbered = list(enumerate(scores.each))
    (own,) = statement.columns(nw.coalesce(*(nw.when(position == at).then(score) for at, score in numbered)))
    are_before = (((score > own) | ((score == own) & (position > at))).cast(nw.Int32) for at, score in numbered)
    keys = _winner(statement, scores), statement.key(position)
    rank = scores.key(statement, nw.sum_horizontal(*are_before).clip(0, most))

    def stand_ins(groups: Any) -> Array:
        winners, truths, ranks = (as_integers(groups[key])[:, None] for key in (*keys, rank))
        classes = np.arange(len(numbered))
        are_others = (classes != winners) & (classes != truths)
        are_ahead = are_others & (are_others.cumsum(1) < ranks)
        table = np.select([winners < 0, classes == winners, are_ahead, classes == truths], [np.nan, 3, 2, 1])
        return table.astype(np.float32)

    return stand_ins


def by_top_scores(statement: Statement, scores: Scores, probabilities: Scores, bits: int) -> StandIns:
    """By the winner, and by the bin of its probability."""
    winner = _winner(statement, scores)
    top = statement.columns(statement.nw.max_horizontal(*probabilities.each))
    of_the_winner = by_bins(statement, probabilities._replace(each=top), bits)

    def stand_ins(groups: Any) -> Array:
        highest = of_the_winner(groups)[:, None]
        lower = np.where(highest > 0, 0, -np.inf).astype(highest.dtype)
        return np.where(np.arange(len(scores.each)) < as_integers(groups[winner])[:, None], lower, highest)

    return stand_ins


def softmax(statement: Statement, scores: Scores) -> Scores:
    """As the engine's own `softmax`."""
    nw = statement.nw
    (top,) = statement.columns(nw.max_horizontal(*scores.each))
    one = statement.float(1.0)
    powers = statement.columns(*(nw.when(each == top).then(one).otherwise((each - top).exp()) for each in scores.each))
    # A row without scores must not divide by zero.
    (total,) = statement.columns(nw.when(scores.are_sound).then(nw.sum_horizontal(*powers)))
    return Scores(statement.columns(*(power / total for power in powers)), scores.are_sound, "float64")
