"""Have an engine group its rows by the axes of a question, so that only counts travel.

The groups come back as rows that each stand for many. Every rule about labels, filters and weights is then applied to
them as to any other rows. In place of its scores, a group has scores that fall into the same bins.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from crosstally_kernels.contract import Positions

from ..._core.labels import as_label
from ..._core.sizes import grid_bits
from ..._inputs.chunked import is_list
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.fields import Origin
from ..._inputs.query import Query
from ..formats.arrow_tables import Selection, batch_rows, is_text
from ..formats.streams import FRAME
from ..request import Field, Part, Request, Role, Rows, Step
from . import ranges, scores
from .scores import Scores, StandIns
from .statement import Statement, UnusualError, as_integers
from .tables import FIRST_ROWS, EngineTable
from .weights import Weights

#: A statement has a few terms for each class, and Spark takes minutes to compile those of many more.
_MOST_CLASSES = 256
_TEXT_TYPES = ("string", "large_string", "string_view")
_SUMMARISED = (Role.SCORE, Role.CLASS_SCORES, Role.WEIGHT)
#: The expression and the Arrow type of each field.
Values: TypeAlias = Mapping[Field, tuple[Any, Any]]


def grouped_parts(table: EngineTable, request: Request, query: Query) -> list[Part]:
    """No part, if the query needs the rows themselves or their groups are too many. A sweep is put on its grid."""
    dimensions = query.dimensions
    # Several sweeps are compared row by row.
    if dimensions.axis is not None or request.numbers_rows or (query.sweep and len(dimensions.models) > 1):
        return []
    selection = Selection.of(table.arrow_schema, request, FRAME)
    try:
        every = _Grouping(table, selection, request, query).fetch()
    except UnusualError:
        return []
    return [Part(FRAME.name, 1, partial(_steps, every), True, None, selection.text, selection.codings)]


class _Groups(NamedTuple):
    #: In Arrow.
    table: Any
    #: The name of the column of each field of labels.
    labels: Mapping[Field, str]
    #: For one field, or for the columns of a score for each class.
    stand_ins: Mapping[tuple[Field, ...], StandIns]
    weights: Weights | None
    width: int = 1
    #: For a sweep of classes, unless these are the groups of the highest scores: the class that the scores are for.
    score_class: int | None = None

    def rows(self, groups: Any, request: Request) -> Rows:
        """For some of its groups."""
        columns = {field: groups[name].combine_chunks() for field, name in self.labels.items()}
        for fields, stand_ins in self.stand_ins.items():
            table = stand_ins(groups)
            columns |= {fields[0]: table} if len(fields) == 1 else dict(zip(fields, table.T, strict=True))
        size = groups.num_rows
        rows = Rows((), size, Origin("id", FRAME.name), as_integers(groups["rows"]))
        if self.weights is not None:
            columns |= {field: self.weights.sums(groups) for field in request.fields if field.role is Role.WEIGHT}
            rows = rows._replace(squares=self.weights.squares(groups), fractional=self.weights.are_fractional(groups))
        if self.score_class is not None:
            rows = rows._replace(score_classes=Positions(0, size, self.width, self.score_class * size))
        return rows._replace(columns=[columns[field] for field in request.fields])


def _steps(every: Sequence[_Groups], request: Request) -> Iterator[Step]:
    for groups in every:
        step = batch_rows(groups.width)
        for start in range(0, groups.table.num_rows, step):
            yield groups.rows(groups.table.slice(start, step), request)


class _Grouping:
    def __init__(self, table: EngineTable, selection: Selection, request: Request, query: Query) -> None:
        self._table = table
        self._query = query
        self._frame = table.filtered(selection, request)
        self._values: dict[Field, tuple[Any, Any]] = {}
        for slot, field in enumerate(request.fields):
            if (found := table.value(selection, slot)) is None or _is_number_as_text(field, found[1]):
                raise UnusualError
            if is_list(found[1]) and field.role is not Role.CLASS_SCORES:
                raise UnusualError
            self._values[field] = found
        self._class_fields = tuple(field for field in self._values if field.role is Role.CLASS_SCORES)

    def fetch(self) -> list[_Groups]:
        statement = Statement(self._table, self._frame)
        labels = self._keys_of(statement, self._values)
        weights = self._weights(statement, self._values)
        stand_ins: dict[tuple[Field, ...], StandIns] = {
            (field,): self._of_one_score(statement, field) for field in self._values if field.role is Role.SCORE
        }
        if not self._class_fields:
            return [_Groups(statement.fetch(), labels, stand_ins, weights)]

        given = self._class_scores(statement)
        width = len(given.each)
        if not self._query.ranks_scores:
            of_classes = scores.by_highest(statement, given)
        elif not self._query.sweep:
            of_classes = scores.by_ranks(statement, given, self._position(statement, labels), self._query.top_k[-1])
        else:
            self._position(statement, labels)
            of_classes = scores.by_top_scores(statement, given, self._probabilities(statement, given), grid_bits(1))
        groups = _Groups(statement.fetch(), labels, {self._class_fields: of_classes}, weights, width)
        if not self._query.sweep:
            return [groups]
        # These come first, so that an error about the scores names a real one.
        return [*self._of_each_class(), groups]

    def _keys_of(self, statement: Statement, values: Values) -> dict[Field, str]:
        """For each field that is no score and no weight, the column of the groups that has its values or stand-ins."""
        names = {}
        for field, (value, kind) in values.items():
            if ranges.is_cut_into_ranges(field, kind):
                names[field] = ranges.by_ranges(statement, field, value, kind, self._query.dimensions)
            elif field.role not in _SUMMARISED:
                names[field] = statement.key(value, str(kind) in _TEXT_TYPES)
        return names

    def _weights(self, statement: Statement, values: Values) -> Weights | None:
        field = self._query.dimensions.weights
        return None if field is None else Weights(statement, *values[field])

    def _of_one_score(self, statement: Statement, field: Field) -> StandIns:
        given = Scores.of(statement, [self._values[field]], field.name)
        if self._query.sweep:
            return scores.by_bins(statement, given, grid_bits(1))
        cuts = [model for model in self._query.dimensions.models if isinstance(model, Cut) and model.field == field]
        return scores.by_thresholds(statement, given, [each for cut in cuts for each in cut.thresholds])

    def _class_scores(self, statement: Statement) -> Scores:
        model = self._query.dimensions.model
        assert isinstance(model, ArgMax)
        values = [self._values[field] for field in self._class_fields]
        if any(is_list(kind) for _, kind in values) != (len(values) == 1):
            raise UnusualError
        if len(values) == 1:
            lists, kind = values[0]
            width = model.width or self._longest(lists)
            values = [(self._table.item(lists, at), kind.value_type) for at in range(width)]
            statement.checks.append(partial(_check_lengths, statement.key(lists.list.len()), width))
        if not 2 <= len(values) <= (_MOST_CLASSES if self._query.ranks_scores else scores.MOST_CLASSES_IN_BITS):
            raise UnusualError
        return Scores.of(statement, values, model.field.name)

    def _longest(self, lists: Any) -> int:
        """Among the first rows."""
        lengths = self._table.fetched(self._frame.select(length=lists.list.len()).head(FIRST_ROWS))["length"]
        return int(max(filter(None, lengths.to_pylist()), default=0))

    def _probabilities(self, statement: Statement, given: Scores) -> Scores:
        return scores.softmax(statement, given) if self._query.softmax else given

    def _position(self, statement: Statement, labels: Mapping[Field, str] | None) -> Any:
        """That of a row's truth among the classes, or -1. With the keys of the `labels`, the groups will check it."""
        query = self._query
        nw = statement.nw
        assert query.declared is not None
        positions = {label: at for label, at in query.declared.index.items() if label != query.ignore}
        truth, kind = self._values[query.dimensions.truth]
        if str(kind) in _TEXT_TYPES:
            tests = {at: truth == label for label, at in positions.items() if isinstance(label, str)}
        elif is_text(kind) is False:
            numbers = {
                at: statement.float(float(label)) for label, at in positions.items() if not isinstance(label, str)
            }
            tests = {at: truth.cast(nw.Float64) == number for at, number in numbers.items()}
        else:
            raise UnusualError
        if not tests:
            raise UnusualError
        (position,) = statement.columns(
            nw.coalesce(*(nw.when(test).then(at) for at, test in tests.items()), nw.lit(-1))
        )
        if labels is not None:
            keys = labels[query.dimensions.truth], statement.key(position)
            statement.checks.append(partial(_check_positions, positions, *keys))
        return position

    def _of_each_class(self) -> list[_Groups]:
        """For a sweep of classes: each class's scores by their bins, and by whether it is their row's true class."""
        wide = Statement(self._table, self._frame)
        nw = wide.nw
        probabilities = self._probabilities(wide, self._class_scores(wide))
        position = self._position(wide, None)
        width = len(probabilities.each)
        others = {f"field{at}": field for at, field in enumerate(self._values) if field not in self._class_fields}
        kept = {name: self._values[field][0] for name, field in others.items()} | {"position": position}
        classes = {f"class{at}": score for at, score in enumerate(probabilities.each)}
        # The groups of the highest scores have the rows that are left out here, and raise for them if need be.
        frame = wide.frame.filter(probabilities.are_sound & (position >= 0)).select(**kept, **classes)
        frame = frame.unpivot(list(classes), index=list(kept), variable_name="class_name", value_name="score")

        statement = Statement(self._table, frame)
        values = {field: (nw.col(name), self._values[field][1]) for name, field in others.items()}
        truth = self._query.dimensions.truth
        labels = {truth: statement.aggregate(values.pop(truth)[0], "min")} | self._keys_of(statement, values)
        (number,) = statement.columns(nw.col("class_name").str.slice(len("class")).cast(nw.Int32))
        statement.key(nw.col("position") == number)
        score_class = statement.key(number)
        given = Scores([nw.col("score")], ~nw.col("score").is_null(), probabilities.format)
        stand_ins = {
            self._class_fields: partial(_in_every_column, scores.by_bins(statement, given, grid_bits(width)), width)
        }
        weights = self._weights(statement, values)
        groups = statement.fetch()
        numbers = as_integers(groups[score_class])
        return [_Groups(groups.filter(numbers == at), labels, stand_ins, weights, width, at) for at in range(width)]


def _is_number_as_text(field: Field, kind: Any) -> bool:
    return field.is_number and not field.is_bound and is_text(kind) is not False


def _in_every_column(stand_ins: Callable[[Any], Any], width: int, groups: Any) -> Any:
    return stand_ins(groups)[:, None].repeat(width, 1)


def _check_lengths(key: str, width: int, groups: Any) -> None:
    if set(groups[key].unique().to_pylist()) - {None, 0, width}:
        raise UnusualError


def _check_positions(positions: Mapping[Any, int], truth: str, position: str, groups: Any) -> None:
    """An engine may take two labels for equal that are not, as under a collation."""
    for pair in groups.group_by([truth, position]).aggregate([]).to_pylist():
        if positions.get(as_label(pair[truth], "The truth"), -1) != pair[position]:
            raise UnusualError
