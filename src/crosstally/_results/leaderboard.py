"""The results of comparing many models, and of comparing models slice by slice."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from .._core.checks import not_addable
from .._engine.lineup import Lineup
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text, columns_as_rows, heading
from .._render.score_plot import plot_scores
from .._render.slices import slice_names
from .._render.summary import plain
from .._render.text import amount, decimal, namer, p_value, percent, span
from .._stats.intervals import Interval, interval_if_possible
from .._stats.proportions import holm
from .comparison import Comparison, Testing, compare_counts
from .matrix import ConfusionMatrix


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
    def _of(cls, lineup: Lineup, names: Sequence[Any], testing: Testing) -> "Leaderboard":
        metric, matrices = testing.metric, [ConfusionMatrix._of(lineup.matrix(at)) for at in range(len(names))]
        scores = [interval_if_possible(cm, *testing) for cm in matrices]
        best, *rest = sorted(range(len(names)), key=lambda at: _rank(metric.direction * scores[at].estimate))
        tests = [compare_counts(lineup.pair(best, at, testing.third), testing) for at in rest]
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


Result = TypeVar("Result", Comparison, Leaderboard)


@dataclass(frozen=True, repr=False)
class BySlice(Mapping[Any, Result], Generic[Result]):
    """A read-only mapping from each slice to its `Comparison` or `Leaderboard`. Printing it gives a report."""

    _pooled: Result
    _slices: dict[Any, Result]

    def __getitem__(self, key: Any) -> Result:
        return self._slices[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._slices)

    def __len__(self) -> int:
        return len(self._slices)

    def total(self) -> Result:
        """The result for all rows, pooled."""
        return self._pooled

    def _sections(self, names: tuple[str, str] = ("A", "B")) -> list[Section]:
        results: list[Any] = list(self.values())
        table = _pairs(results, names) if isinstance(self._pooled, Comparison) else _rankings(results, self._pooled)
        keys = {"slice  ": slice_names(list(self))}
        return [*self._pooled._sections(names), Section((), columns_as_rows(keys | table[0]), [table[1]])]

    def report(self, names: tuple[str, str] = ("A", "B")) -> str:
        """The report of all rows, and then a line for each slice. `names` are those of two compared models."""
        return as_text(self._sections(names))

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally compare --by COLUMN --json`` prints."""
        return self._pooled.to_dict() | {
            "groups": [{"group": plain(key), **each.to_dict()} for key, each in self.items()]
        }

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each slice, or for a leaderboard, for each model in each slice."""
        import pandas

        found = [
            {"slice": key, **row}
            for key, each in self.items()
            for row in each.to_dict().get("models") or [each.to_dict()]
        ]
        return pandas.DataFrame(found)

    def _plots(self) -> dict[str, Callable[[Any], Any]]:
        return self._pooled._plots()

    def to_html(self, *, about: Mapping[str, object] | None = None) -> str:
        """The report as one self-contained page."""
        return page("Models by slice", self._sections(), self._plots(), about)

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<BySlice: a {type(self._pooled).__name__} for each of {len(self):,} slices>"


def _pairs(results: Sequence[Comparison], names: tuple[str, str]) -> tuple[dict[str, list[str]], str]:
    signed, adjusted = "{:+.4f}".format, holm([each.p_value for each in results])
    name = namer(names, 24)
    columns = {
        "rows": [amount(each.matrix_a.total) for each in results],
        f"{name(names[0])} ": [decimal(each.a) for each in results],
        f"{name(names[1])}   ": [decimal(each.b) for each in results],
        "difference": ["n/a" if math.isnan(each.difference) else signed(each.difference) for each in results],
        "interval": [span(each.low, each.high, signed) for each in results],
        "after Holm": ["" if math.isnan(p) else p_value(p) for p in adjusted],
    }
    return columns, "The p-values are corrected for the number of slices, and the intervals are not."


def _rankings(results: Sequence[Leaderboard], pooled: Leaderboard) -> tuple[dict[str, list[str]], str]:
    def cell(board: Leaderboard, model: Any) -> str:
        mark = "<" if board[model].score == board.best.score else "*" if board[model].significant else " "
        return pooled._style(board[model].score).removesuffix("%") + mark

    columns = {"rows": [amount(board.best.matrix.total) for board in results]}
    columns |= {f"#{rank}": [cell(board, model) for board in results] for rank, model in enumerate(pooled, 1)}
    return (
        columns,
        "The models are numbered as above. < marks a slice's best, and * those that are worse after Holm's correction.",
    )
