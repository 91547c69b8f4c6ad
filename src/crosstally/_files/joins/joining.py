"""Pair predictions with their truth in another table, by an id or by position. DuckDB joins, and spills to disk.

Nothing is checked ahead. A full join has as many rows as each side exactly if every id occurs once on each, so the
ids are looked into only when the numbers disagree.
"""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._core.labels import as_label
from ..._engine.query import Query
from ..._inputs.chunked import is_list
from ..._inputs.class_labels import renumbered
from ..._inputs.given import Origin
from .. import duck
from ..fields import check_distinct, same_name
from ..formats.arrow_tables import BATCH_ROWS, is_text, without_dates
from ..formats.streams import Stream
from ..locations.listing import identity
from ..request import Constant, Field, Part, Request, Role, Rows, Step, agreed, truth_is_text
from ..tables import Table
from .join_sides import Side, SideReader, passing

MEMORY_LIMIT = "2700MB"
_SCORED = (Role.SCORE, Role.CLASS_SCORES)
_PREDICTED = (Role.PRED, *_SCORED)


class Join:
    """A field other than the truth comes from the truth's table if that has it, since a prediction may be absent."""

    def __init__(
        self, ours: Table, theirs: Table, request: Request, query: Query, scratch: Path, notes: list[str]
    ) -> None:
        self._request, self._scratch, self._on = request, scratch, ours.scan.on
        request = request._replace(keeps_blanks=not self._on)
        _check_distinct(ours, theirs, request)
        self._are_files = bool(ours.sources and theirs.sources)
        ids = [[Field(name, Role.ID)] for name in self._on] if self._on else [[], []]
        fields = [[*(f for f in request.fields if f.role in _PREDICTED), *ids[0]], [request.truth, *ids[1]]]
        tests: list[list[Field]] = [[], list(theirs.scan.filters)]
        #: Filters that have been applied before the join.
        self._applied = set()
        for field in (field for field in request.fields if field.role not in (Role.TRUTH, *_PREDICTED)):
            in_ours, in_theirs = (
                table.has(field, own, request) for table, own in zip((ours, theirs), fields, strict=True)
            )
            if field.role is Role.FILTER and self._on and in_ours:
                # Ids need to be unique only among the rows that pass, as for one model of several in one file.
                tests[0].append(field)
                tests[1] += [field] if in_theirs else []
                self._applied.add(field)
            else:
                own = fields[in_theirs]
                own.insert(len(own) - bool(self._on), field)
        is_filtered_alone = not set(tests[0]) <= set(tests[1])
        readers = [
            SideReader(ours, fields[0], tests[0], request, prune=not is_filtered_alone),
            SideReader(theirs, fields[1], tests[1], request, prune=True),
        ]
        coded = agreed(request, *((reader.request, reader.parts) for reader in reversed(readers)))
        self._in_utc, self._text = coded.in_utc, truth_is_text(readers[1].parts, request)
        #: The fields in which -1 is no label.
        self._class_labels = {
            field
            for reader in readers
            for part in reader.parts
            for field, coding in zip(reader.request.fields, part.codings, strict=False)
            if coding.class_names
        }
        self._sides = [reader.side(coded, scratch, notes) for reader in readers]
        self._fields, self._ids = fields, [f"c{len(own) - 1}" for own in fields]
        self.typed, self._name = all(side.typed for side in self._sides), f"{ours} joined to {theirs}"
        self._query = query
        with self._connection() as connection:
            queries = [f"SELECT * EXCLUDE run FROM {side.query} LIMIT 0" for side in self._sides]
            self._schemas = [connection.sql(query).to_arrow_table().schema for query in queries]
            if is_filtered_alone:
                self._filter_the_truth(connection)
            self._sizes = [connection.sql(f"SELECT count(*) FROM {s.query}").fetchall()[0][0] for s in self._sides]
        for side, size in zip(self._sides, self._sizes, strict=True):
            if not size and side.unfiltered:
                raise InputError(f"No row in {side.name} passes the filter.", Words("check the spelling in {where!s}"))
        if not self._on and self._sizes[0] != self._sizes[1]:
            sizes = f"{ours} has {self._sizes[0]:,} rows and {theirs} has {self._sizes[1]:,}"
            problem = f"{sizes}, so they do not pair by position."
            raise InputError(problem, Words("name an id in {on}"))

    def _filter_the_truth(self, connection: Any) -> None:
        """Where only the predictions have a filter's column, leave out the truths whose prediction fails it.

        That holds if each id has one prediction, as with a split. Otherwise the filter chooses among an id's
        predictions, as for one model of several, and an id for which none passes has been left out by that model.
        """
        ours, theirs = self._sides
        unique = f"SELECT count(*) = count(DISTINCT {self._ids[0]}) FROM {ours.unfiltered}"
        if connection.sql(unique).fetchall()[0][0]:
            failing = f"(FROM {ours.unfiltered} WHERE NOT passes) p"
            query = "(SELECT t.* FROM {} t ANTI JOIN {} ON {} = {})".format(theirs.query, failing, *self._keys())
            self._sides[1] = theirs._replace(query=query)
        else:
            self._sides[0] = ours._replace(name=f"the chosen rows of {ours.name}")

    def parts(self) -> list[Part]:
        text = is_text(self._schemas[1].types[0]) if self.typed else self._text
        return [
            Part(self._name, 1, partial(self._steps, Stream(self._joined(), self._scratch)), self.typed, None, text)
        ]

    def _connection(self) -> Any:
        settings = {"memory_limit": MEMORY_LIMIT, "temp_directory": str(self._scratch / "spilled")}
        return duck.connection(
            self._request.threads,
            lambda reason: InputError(f"{self._name} could not be read: {reason}"),
            preserve_insertion_order=not self._on,
            **settings,
        )

    def _keys(self) -> list[str]:
        """Text matches text as it is spelled, and a number by its value."""
        ids = [f"{alias}.{column}" for alias, column in zip("pt", self._ids, strict=True)]
        kinds = [schema.types[-1] for schema in self._schemas]
        numeric = [is_text(kind) is False for kind in kinds]
        if numeric[0] == numeric[1]:
            return ids if numeric[0] or kinds[0] == kinds[1] else [f"{column}::VARCHAR" for column in ids]
        text = f"{ids[numeric[0]]}::VARCHAR"
        is_whole = "int" in str(kinds[numeric[1]]) or getattr(kinds[numeric[1]], "scale", None) == 0
        # A plain cast would round 1.5 to an integer.
        whole = rf"TRY_CAST(nullif(regexp_extract({text}, '^([+-]?\d+)(\.0*)?$', 1), '') AS HUGEINT)"
        ids[numeric[0]] = whole if is_whole else f"TRY_CAST({text} AS DOUBLE)"
        return ids

    def _tables(self) -> list[str]:
        return [f"{side.query} {alias}" for side, alias in zip(self._sides, "pt", strict=True)]

    @cached_property
    def _score_types(self) -> dict[tuple[Any, ...], list[int]]:
        """The runs of predictions whose scores have each combination of types."""
        slots = [slot for slot, field in enumerate(self._fields[0]) if field.role in _SCORED]
        runs = defaultdict(list)
        for number, types in enumerate(self._sides[0].runs):
            runs[tuple((slot, types[slot]) for slot in slots)].append(number)
        return runs

    def _in_own_formats(self, batch: Any) -> Iterator[Any]:
        """The rows, with each score in the format that its file has, since a threshold is rounded to that."""
        arrow = require("pyarrow", "files")
        for types, runs in self._score_types.items():
            part = batch
            if len(self._score_types) > 1:
                # A truth without a prediction is in no run, and goes with the first.
                part = batch.filter(np.isin(batch.column("run").fill_null(0).to_numpy(), runs))
            for slot, kind in types:
                at = part.schema.get_field_index(f"p{slot}")
                if arrow.types.is_floating(kind) and part.column(at).type != kind:
                    part = part.set_column(at, f"p{slot}", part.column(at).cast(kind))
            if part.num_rows:
                yield part

    def _joined(self) -> Iterator[Any]:
        columns = [
            f"{alias}.c{at} AS {alias}{at}"
            for alias, own in zip("pt", self._fields, strict=True)
            for at in range(len(own))
        ]
        runs = ["p.run AS run"] if len(self._score_types) > 1 else []
        how = (
            "FULL JOIN {} ON {} = {}".format(self._tables()[1], *self._keys())
            if self._on
            else f"POSITIONAL JOIN {self._tables()[1]}"
        )
        rows = unanswered = 0
        with self._connection() as connection:
            query = f"SELECT {', '.join(runs + columns)} FROM {self._tables()[0]} {how}"
            for batch in connection.sql(query).to_arrow_reader(BATCH_ROWS):
                rows += batch.num_rows
                if self._on:
                    ours, theirs = (
                        batch.column(alias + column[1:]) for alias, column in zip("pt", self._ids, strict=True)
                    )
                    unanswered += ours.null_count
                    if theirs.null_count or rows > self._sizes[1]:
                        self._check_ids(connection.cursor())
                    if ours.null_count and self._lacks_predictions(batch.filter(ours.is_null())).any():
                        self._check_ids(connection.cursor())
                        self._refuse_unanswered(connection.cursor(), columns)
                yield from self._in_own_formats(batch)
            if self._on and (unanswered or rows != self._sizes[0] or rows != self._sizes[1]):
                self._check_ids(connection.cursor())

    def _lacks_predictions(self, batch: Any) -> Any:
        """Of truths without a prediction, those that the options do not allow."""
        needed = np.full(batch.num_rows, self._query.invalid != "wrong")
        for at, field in enumerate(self._fields[1]):
            if field.role in (Role.FILTER, Role.MASK):
                needed &= passing(batch.column(f"t{at}"), field, self.typed)
        if self._query.ignore is not None and not is_list(batch.column("t0").type):
            needed &= ~passing(batch.column("t0"), Field("", Role.FILTER, (self._query.ignore,)), self.typed)
        return needed

    def _refuse_unanswered(self, connection: Any, columns: list[str]) -> None:
        (ours, theirs), own = self._tables(), ", ".join(column for column in columns if column[0] == "t")
        query = "SELECT {} FROM {} ANTI JOIN {} ON {} = {}".format(own, theirs, ours, *self._keys())
        count, examples = 0, list[Any]()
        for batch in connection.sql(query).to_arrow_reader(BATCH_ROWS):
            ids = batch.column(batch.num_columns - 1).filter(self._lacks_predictions(batch))
            count, examples = count + len(ids), sorted([*examples, *ids.to_pylist()])[:1]
        problem = _about(count, min(examples), self._sides[1], f"no prediction in {self._sides[0].name}")
        remedies = [] if self._query.sweep else [Words("count those rows as misses with {invalid:wrong}")]
        raise InputError(problem, *remedies, Words("choose the rows to score with {where}"), value=min(examples))

    def _check_ids(self, connection: Any) -> None:
        """Raise for an id that is missing, is repeated or has no truth."""
        assert self._on is not None
        tables, keys = self._tables(), self._keys()
        for side, table, key, column, name in zip(self._sides, tables, keys, self._ids, self._on, strict=True):
            if missing := connection.sql(f"SELECT count(*) FROM {table} WHERE {column} IS NULL").fetchall()[0][0]:
                raise InputError(
                    f"In {side.name}, the id {show(name)} is missing in {missing:,} of the rows.", "fill it in"
                )
            repeated = (
                f"SELECT min({column}) AS id FROM {table} WHERE {key} IS NOT NULL GROUP BY {key} HAVING count(*) > 1"
            )
            count, example = connection.sql(f"SELECT count(*), min(id) FROM ({repeated})").fetchall()[0]
            if count:
                remedy = Words("choose one row for each with {where}")
                raise InputError(
                    _about(count, example, side, "more than one row"), "remove the repeats", remedy, value=example
                )
        query = "SELECT count(*), min(p.{}) FROM {} ANTI JOIN {} ON {} = {}".format(self._ids[0], *tables, *keys)
        count, example = connection.sql(query).fetchall()[0]
        if count:
            problem = _about(count, example, self._sides[0], f"no truth in {self._sides[1].name}")
            raise InputError(problem, Words("check that {on} names the same id in both"), value=example)

    def _steps(self, stream: Stream, request: Request) -> Iterator[Step]:
        done = 0
        for batch in stream.tables(request.again):
            columns = []
            for field in request.fields:
                if field in self._applied:
                    columns.append(Constant(field.accepted[0]))
                    continue
                if field.role is Role.SCORE and field not in self._fields[0]:
                    # A sweep's column has turned out to hold one score a row.
                    field = field._replace(role=Role.CLASS_SCORES)
                side = int(field in self._fields[1])
                column = batch.column(f"{'pt'[side]}{self._fields[side].index(field)}")
                if field in self._class_labels:
                    column = renumbered(column, (), (), request.ignore)
                columns.append(without_dates(column, self._in_utc) if self._are_files else column)
            origin = Origin("column", self._name, (done,))
            if self._on:
                origin = origin._replace(identify=partial(_id_at, batch.column(batch.num_columns - 1)))
            yield Rows(columns, batch.num_rows, origin)
            done += batch.num_rows
            yield done / self._sizes[1]


def _check_distinct(ours: Table, theirs: Table, request: Request) -> None:
    """A table that is joined to itself, row for row, is no other table."""
    files = [list(map(identity, table.sources)) for table in (ours, theirs)]
    is_itself = files[0] == files[1] if ours.sources else ours.scan.data is theirs.scan.data
    is_read_alike = ours.scan.reading == theirs.scan.reading and theirs.scan.filters in ((), ours.scan.filters)
    if is_itself and is_read_alike and (ours.scan.on is None or same_name(*ours.scan.on)):
        check_distinct(request, [name.strip().casefold() for name in request.columns])


def _id_at(ids: Any, row: int) -> object:
    return _plain_id(ids[row].as_py())


def _plain_id(value: object) -> object:
    return as_label(value, "") if isinstance(value, Decimal) else value


def _about(count: int, example: object, side: Side, what: str) -> str:
    example = _plain_id(example)
    if count == 1:
        return f"1 id in {side.name} has {what}: {show(example)}."
    return f"{count:,} ids in {side.name} have {what}, such as {show(example)}."
