"""The result of comparing many models."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core.checks import not_addable
from .._core.tally import Tally
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text, columns_as_rows, heading
from .._render.score_plot import plot_scores
from .._render.summary import plain
from .._render.text import amount, decimal, namer, p_value, percent, span
from .._stats.intervals import Interval, interval_if_possible
from .._stats.proportions import holm
from .comparison import Testing, compare_counts
from .matrix import ConfusionMatrix
from .sliced import BySlice as BySlice  # Pickles name it in this module.


@not_addable
class Standing(NamedTuple):
    """A model's score with its interval, and how it differs from the best model."""

    name: Any
    score: float
    low: float
    high: float
    #: Its score less the best one's; the two-sided p-value of that; and the same after Holm's correction.
    difference: float
    p_value: float
    adjusted_p_value: float
    #: Whether the difference survives the correction.
    significant: bool
    matrix: ConfusionMatrix


@dataclass(frozen=True, repr=False)
class Leaderboard(Mapping[Any, Standing]):
    """A read-only mapping from each model, best first, to its `Standing`. Printing it gives a report."""

    _standings: dict[Any, Standing]
    _testing: Testing

    @classmethod
    def _of(cls, tally: Tally, names: Sequence[Any], testing: Testing) -> "Leaderboard":
        metric, matrices = testing.metric, list(map(ConfusionMatrix._of, tally.matrices))
        scores = [interval_if_possible(cm, *testing) for cm in matrices]
        best, *rest = sorted(range(len(names)), key=lambda at: _rank(metric.direction * scores[at].estimate))
        tests = [compare_counts(tally.pair(best, at), testing) for at in rest]
        standings = {
            names[best]: Standing(names[best], *scores[best][:3], 0.0, math.nan, math.nan, False, matrices[best])
        }
        for at, test, adjusted in zip(rest, tests, holm([test.p_value for test in tests]), strict=True):
            (score, low, high), survives = scores[at][:3], adjusted < 1 - testing.level
            standings[names[at]] = Standing(
                names[at], score, low, high, test.difference, test.p_value, adjusted, survives, matrices[at]
            )
        return cls(standings, testing)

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
        return (percent if self._testing.metric.limits == (0, 1) else decimal)(value)

    def _sections(self, names: Any = None) -> list[Section]:
        testing, name, standings = self._testing, namer(list(self)), list(self.values())
        missed = [each.matrix.unanswered.sum().item() for each in standings]
        columns = {
            "": [str(rank) for rank in range(1, len(self) + 1)],
            "model": list(map(name, self)),
            str(testing.metric): [self._style(each.score) for each in standings],
            f"{testing.level * 100:g}% interval": [span(each.low, each.high, self._style) for each in standings],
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
        close = [name(each.name) for each in standings[1:] if not each.significant]
        notes = [
            f"* Worse than the best at the {100 - testing.level * 100:g}% level, "
            f"by the {testing.test_name} with Holm's correction."
        ]
        notes.append(
            f"These rows do not tell {name(self.best.name)} from {', '.join(close)}."
            if close
            else f"{name(self.best.name)} is better than every other model."
        )
        return [
            Section(heading(self.best.matrix, unanswered=False)),
            Section((), columns_as_rows(columns), notes, (1,)),
        ]

    def report(self) -> str:
        """The ranking with intervals, and which differences from the best survive Holm's correction."""
        return as_text(self._sections())

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally compare --json`` prints for three models or more."""
        testing, cm = self._testing, self.best.matrix
        models = [dict(zip(Standing._fields, plain(each[:-1]), strict=False)) for each in self.values()]
        about = {"metric": str(testing.metric), "method": testing.method, "level": testing.level}
        return {"total": cm.total, "dropped": cm.dropped, **about, "best": plain(self.best.name), "models": models}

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
        marks = "< marks a slice's best, and * those that are worse after Holm's correction."
        return columns, f"The models are numbered as above. {marks}"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each model, best first."""
        import pandas

        return pandas.DataFrame([each[:-1] for each in self.values()], columns=Standing._fields[:-1]).set_index("name")

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's score with its interval, and return the Matplotlib ``Axes``."""
        name, testing = namer(list(self)), self._testing
        scores = [
            (name(each.name), each.matrix.total, Interval(*each[1:4], "", testing.level)) for each in self.values()
        ]
        return plot_scores(ax, scores, testing.metric, "models", len(self), ("best", self.best.score), in_order=True)

    def _plots(self) -> dict[str, Callable[[Any], Any]]:
        return {"Each model's score": self.plot}

    def to_html(self, *, about: Mapping[str, object] | None = None) -> str:
        """The report and its plot as one self-contained page."""
        return page("Leaderboard", self._sections(), self._plots(), about)

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Leaderboard: {len(self):,} models by {self._testing.metric}, led by {self.best.name!r}>"


def _rank(score: float) -> float:
    return math.inf if math.isnan(score) else -score
