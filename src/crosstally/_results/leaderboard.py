"""The result of comparing many models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Any, NamedTuple

from .._core.checks import not_addable
from .._core.errors import InputError
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text, columns_as_rows
from .._render.score_plot import Shown, plot_scores
from .._render.slices import style_of
from .._render.summary import defaulted_summary, plain
from .._render.text import amount, namer, p_value, span
from .._stats.intervals import Interval
from .comparison import TEST_NAMES, Comparison, Testing, heading_of, unanswered_of
from .paired_models import PairedModels, Pairs
from .sliced import BySlice as BySlice  # Pickles name it in this module.


@not_addable
class Standing(NamedTuple):
    """A model's score with its interval, and how it differs from the best model."""

    name: Any
    score: float
    low: float
    high: float
    #: Its score less the best one's; the two-sided p-value of that; and the same after Holm's correction for all pairs.
    difference: float
    p_value: float
    adjusted_p_value: float
    #: Whether the difference survives the correction.
    significant: bool
    #: Its `ConfusionMatrix`, or in a ranking by scores its `Sweep`.
    matrix: Any
    #: The best and the worst rank that it may truly have, where 1 is the best. These hold for all the models at once.
    rank_low: int | None = None
    rank_high: int | None = None


_FIGURES = [name for name in Standing._fields if name != "matrix"]
_OF_A_PAIR = ("difference", "low", "high", "p_value", "adjusted_p_value")


class _BothWays(Mapping[tuple[Any, Any], Comparison]):
    """Lists each pair once, and gives it in either order."""

    def __init__(self, pairs: dict[tuple[Any, Any], Comparison]) -> None:
        self._pairs = pairs

    def __getitem__(self, pair: tuple[Any, Any]) -> Comparison:
        if pair not in self._pairs and isinstance(pair, tuple) and pair[::-1] in self._pairs:
            return self._pairs[pair[::-1]]._reversed()
        return self._pairs[pair]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter(self._pairs)

    def __len__(self) -> int:
        return len(self._pairs)

    def __repr__(self) -> str:
        return f"<A Comparison for each of {len(self):,} pairs of models>"


@dataclass(frozen=True, repr=False)
class Leaderboard(Mapping[Any, Standing]):
    """A read-only mapping from each model, best first, to its `Standing`. Printing it gives a report."""

    _standings: dict[Any, Standing]
    _testing: Testing
    #: A pickle of an earlier release has none.
    _pairs: dict[tuple[Any, Any], Comparison] | None = None

    @classmethod
    def _of(cls, paired: PairedModels, pairs: Pairs, names: Sequence[Any]) -> "Leaderboard":
        """The pairs have been corrected."""
        testing = paired.testing
        direction = paired.testing.metric.direction
        either = _BothWays(pairs)
        order = sorted(range(len(names)), key=lambda at: _rank(direction * paired.scores[at]))

        def survives(test: Comparison) -> bool:
            return test.adjusted_p_value is not None and test.adjusted_p_value < 1 - testing.level

        standings = {}
        for at in order:
            tests = [either[other, at] for other in order if other != at]
            leads = [direction * test.difference > 0 for test in tests if survives(test)]
            from_best: Any = (0.0, math.nan, math.nan, False)
            if at != order[0]:
                from_best = (tests[0].difference, tests[0].p_value, tests[0].adjusted_p_value, survives(tests[0]))
            ranks = 1 + leads.count(False), len(names) - leads.count(True)
            figures = (*paired.interval(at)[:3], *from_best, paired.results[at], *ranks)
            standings[names[at]] = Standing._make((names[at], *figures))
        return cls(standings, testing, {(names[a], names[b]): test for (a, b), test in pairs.items()})

    def pairwise(self) -> Mapping[tuple[Any, Any], Comparison]:
        """A mapping from any two models ``(a, b)`` to their `Comparison`, corrected for the number of pairs.

        Examples
        --------
        >>> import crosstally as ct
        >>> board = ct.leaderboard([0, 1] * 9, {"no": [0, 0] * 9, "sure": [0, 1] * 9, "yes": [1, 1] * 9})
        >>> board.pairwise()["no", "sure"].difference
        0.5
        """
        if self._pairs is None:
            raise InputError("This leaderboard is from a release that did not test all pairs.", "rank the models again")
        return _BothWays(self._pairs)

    def __getitem__(self, name: Any) -> Standing:
        return self._standings[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._standings)

    def __len__(self) -> int:
        return len(self._standings)

    @property
    def best(self) -> Standing:
        """The first of the standings."""
        return self[next(iter(self))]

    def _style(self, value: float) -> str:
        return style_of(self._testing.metric)(value)

    def _sections(self, names: Any = None) -> list[Section]:
        testing = self._testing
        name = namer(list(self))
        standings = list(self.values())
        missed = [unanswered_of(each.matrix) for each in standings]
        columns = {
            "": [str(rank) for rank in range(1, len(self) + 1)],
            "model": list(map(name, self)),
            str(testing.metric): [self._style(each.score) for each in standings],
            f"{testing.level * 100:g}% interval": [span(each.low, each.high, self._style) for each in standings],
            "rank": list(map(_ranks, standings)),
            "unanswered": [amount(rows) if any(missed) else "" for rows in missed],
            "from the best": [
                "",
                *("n/a" if math.isnan(each.difference) else f"{each.difference:+.4f}" for each in standings[1:]),
            ],
            "after Holm": [
                "" if math.isnan(each.adjusted_p_value) else p_value(each.adjusted_p_value) for each in standings
            ],
            " ": ["*" * each.significant for each in standings],
        }
        return [Section(heading_of(self.best.matrix)), Section((), columns_as_rows(columns), self._notes(), (1,))]

    @property
    def _method(self) -> str:
        """That of most of its tests."""
        if self._pairs is None:
            if self._testing.joint == "agreement":
                return "mcnemar"
            return "bootstrap"
        return mode(test.method for test in self._pairs.values())

    @property
    def _note(self) -> str:
        return next((test.note for test in (self._pairs or {}).values()), "")

    def _notes(self) -> list[str]:
        name = namer(list(self))
        notes = [self._note] * bool(self._note)
        if not self._method:
            return notes
        level = f"{100 - self._testing.level * 100:g}%"
        family = " for all pairs" * bool(self._pairs)
        test = f"{_test_name(self._method)} with Holm's correction{family}"
        notes.append(f"* Worse than the best at the {level} level, by {test}.")
        others = list(self.values())[1:]
        if unscored := [name(each.name) for each in others if not math.isfinite(each.score)]:
            notes.append(f"The score of {', '.join(unscored)} is undefined or infinite, and so has no test.")
        if close := [name(each.name) for each in others if math.isfinite(each.score) and not each.significant]:
            return [*notes, f"These rows do not tell {name(self.best.name)} from {', '.join(close)}."]
        return [*notes, f"{name(self.best.name)} is better than every other model{' that has one' * bool(unscored)}."]

    def report(self) -> str:
        """The ranking, with intervals for the scores and the ranks, and which models are worse than the best."""
        return as_text(self._sections())

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally compare --json`` prints for three models or more."""
        testing = self._testing
        cm = self.best.matrix
        models = [{name: plain(getattr(each, name)) for name in _FIGURES} for each in self.values()]
        about = {"metric": str(testing.metric), "method": self._method, "level": testing.level}
        pairs = [
            {"a": plain(a), "b": plain(b), **{name: plain(getattr(test, name)) for name in _OF_A_PAIR}}
            for (a, b), test in (self._pairs or {}).items()
        ]
        about["note"] = self._note
        found = {"best": plain(self.best.name), "models": models, "pairs": pairs}
        return {"total": cm.total, "dropped": cm.dropped, **defaulted_summary(cm.defaulted), **about, **found}

    def _rows(self) -> list[dict[str, Any]]:
        return list(self.to_dict()["models"])

    def _by_slice(self, boards: Sequence["Leaderboard"], names: object) -> tuple[dict[str, list[str]], str]:
        """As for a comparison."""

        def cell(board: Leaderboard, model: Any) -> str:
            standing = board[model]
            mark = "*" if standing.significant else " "
            if standing.score == board.best.score:
                mark = "<"
            return self._style(standing.score).removesuffix("%") + mark

        columns = {"rows": [amount(board.best.matrix.total) for board in boards]}
        columns |= {f"#{rank}": [cell(board, model) for board in boards] for rank, model in enumerate(self, 1)}
        marks = "< marks a slice's best, and * those that are worse after one correction for all pairs in all slices."
        return columns, f"The models are numbered as above. {marks}"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each model, best first."""
        import pandas

        rows = [[getattr(each, name) for name in _FIGURES] for each in self.values()]
        return pandas.DataFrame(rows, columns=_FIGURES).set_index("name")

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's score with its interval, and return the Matplotlib ``Axes``."""
        name = namer(list(self))
        testing = self._testing
        scores = [
            Shown(
                name(each.name) + f" (rank {_ranks(each)})" * bool(each.rank_low),
                Interval(*each[1:4], "", testing.level),
            )
            for each in self.values()
        ]
        return plot_scores(ax, scores, testing.metric, "models", len(self), ("best", self.best.score), in_order=True)

    def _plot_slices(self, results: object, slicing: object, names: object, ax: Any) -> Any:
        """Slices of many models are too many to draw, so this draws all the rows."""
        return self.plot(ax)

    def to_html(self, *, about: Mapping[str, object] | None = None) -> str:
        """The report and its plot as one self-contained page."""
        return page("Leaderboard", self._sections(), {"Each model's score": self.plot}, about)

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Leaderboard: {len(self):,} models by {self._testing.metric}, led by {self.best.name!r}>"


def _ranks(standing: Standing) -> str:
    if standing.rank_low == standing.rank_high:
        return str(standing.rank_low or "")
    return f"{standing.rank_low} to {standing.rank_high}"


def _test_name(method: str) -> str:
    if method.endswith("delong"):
        return TEST_NAMES[method]
    return f"the {TEST_NAMES[method]}"


def _rank(score: float) -> float:
    if math.isnan(score):
        return math.inf
    return -score
