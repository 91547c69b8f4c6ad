"""A table for each model, side by side.

DuckDB first makes one table of all the ids, with the columns that the models share. It then writes each model's column
to a file, in the order of those ids. Memory is thus that of one join, however many models there are.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._engine.query import Query
from ..._inputs.class_labels import renumbered
from ..._inputs.given import Origin
from ..fields import same_name
from ..formats.arrow_tables import is_text, without_dates
from ..request import Constant, Field, Part, Request, Role, Rows, Step, agreed, mixed_types
from ..scan import Scan
from ..tables import Table
from ..text.tokens import MISSING, cleaned, number
from . import ids
from .join_sides import Side, SideReader
from .joining import connection_for

MEMORY_LIMIT = "900MB"
_BATCH_ROWS = 2**17


class Runs:
    """The `tables` are those of the models, and last that of the truth if it has one of its own."""

    def __init__(
        self, scan: Scan, tables: Sequence[Table], request: Request, query: Query, scratch: Path, notes: list[str]
    ) -> None:
        self._scan, self._tables, self._query = scan, tables, query
        self._models = [model.field for model in query.dimensions.models]
        self._name = "the runs" if scan.truth_from is None else f"the runs joined to {tables[-1]}"
        self._folder = Path(mkdtemp(dir=scratch))
        request = request._replace(keeps_blanks=not scan.on)
        _check_distinct(scan, tables)
        readers = self._readers(request)
        coded = agreed(request, *((reader.request, reader.parts) for reader in reversed(readers)))
        self._in_utc = coded.in_utc
        self._class_labels = set[Field]().union(*(reader.class_labels for reader in readers))
        sides = [reader.side(f"r{at}", coded, scratch, notes) for at, reader in enumerate(readers)]
        self.typed = all(side.typed for side in sides)
        with connection_for(self._name, request.threads, scratch, True, MEMORY_LIMIT) as connection:
            sides = self._checked(sides, connection)
            base = self._base(sides, connection)
            for side in sides:
                self._check_agreement(side, base, sides, connection)
            for side in sides[: len(self._models)]:
                ids.check_answered(base, side, query, connection)
            self._write(base, sides, connection)

    def _readers(self, request: Request) -> list[SideReader]:
        """A shared column comes from the truth's table if that has it, and otherwise from each run that has it."""
        tables, runs, on = self._tables, range(len(self._models)), self._scan.on
        truth = len(runs) if len(tables) > len(runs) else None
        keys = [[Field(names[at == truth], Role.ID) for names in on] for at in range(len(tables))]
        role = Role.SCORE if self._models[-1].role is Role.SCORE else Role.PRED
        fields = [[Field(run.column, role)] for run in self._scan.runs] + [[]]
        tests = [list(table.scan.filters) for table in tables]
        #: Filters that have been applied before the join.
        self._applied = set[Field]()
        self._shared = [field for field in request.fields if field not in self._models]

        def has(at: int, field: Field) -> bool:
            return tables[at].has(field, fields[at] + keys[at], request)

        for field in list(self._shared):
            in_truth = truth is not None and (field.role is Role.TRUTH or has(truth, field))
            if field.role is Role.FILTER and on and (not in_truth or all(has(at, field) for at in runs)):
                self._applied.add(field)
                self._shared.remove(field)
                for own in tests if in_truth else tests[: len(runs)]:
                    own.append(field)
            elif in_truth:
                fields[-1].append(field)
            else:
                # Where none has it, the first one says so.
                for at in [at for at in runs if has(at, field)] or [0]:
                    fields[at].append(field)
        self._is_filtered_alone = truth is not None and not self._applied <= set(tests[truth])
        return [
            SideReader(table, fields[at] + keys[at], tests[at], request, prune=not self._is_filtered_alone)
            for at, table in enumerate(tables)
        ]

    def _checked(self, sides: list[Side], connection: Any) -> list[Side]:
        """The sides, with keys that each occur once. By position, the number of a row is its id."""
        if not self._scan.on:
            ids.check_same_size(sides, [side.size(connection) for side in sides])
            return ids.with_keys(list(map(_numbered, sides)), connection)
        sides = ids.with_keys(sides, connection)
        if self._is_filtered_alone:
            sides[0], sides[-1] = ids.under_one_filter(sides[0], sides[-1], connection)
        for side in sides:
            side.size(connection)
            ids.check_unique(side, connection)
        for side in sides[: len(self._models)] if self._scan.truth_from else ():
            ids.check_matched(side, sides[-1], f"no truth in {sides[-1].name}", connection)
        return sides

    def _base(self, sides: Sequence[Side], connection: Any) -> Side:
        """Every id once, with the shared columns of the first side that has it, and its place in a column `row`."""
        for field in self._shared:
            kinds = {
                is_text(s.layouts[0][s.fields.index(field)]): s.name for s in sides if s.typed and field in s.fields
            }
            if True in kinds and False in kinds:
                raise mixed_types(field.name, kinds[True], kinds[False])
        keys = [f"c{len(self._shared) + at}" for at in range(len(sides[0].keys))]
        selects = []
        for place, side in enumerate(sides):
            slots = [
                (slot, side.fields.index(field)) for slot, field in enumerate(self._shared) if field in side.fields
            ]
            columns = [f"{side.alias}.c{own} AS c{slot}" for slot, own in slots]
            columns += [f"{key} AS {name}" for key, name in zip(side.keys, keys, strict=True)]
            selects.append(f"SELECT {place} AS place, {', '.join(columns)} FROM {side.table}")
        firsts = [f"arg_min(c{slot}, place) AS c{slot}" for slot in range(len(self._shared))]
        listed = ", ".join(keys)
        distinct = f"SELECT {', '.join(firsts + keys)} FROM ({' UNION ALL BY NAME '.join(selects)}) GROUP BY {listed}"
        connection.execute(
            f"CREATE TEMP TABLE base AS SELECT *, row_number() OVER (ORDER BY {listed}) AS row FROM ({distinct})"
        )
        fields = (*self._shared, *sides[0].fields[-len(keys) :])
        name = sides[-1].name if self._scan.truth_from else "the other runs"
        base = Side(name, "base", self.typed, [], "", "b", fields, tuple(f"b.{key}" for key in keys))
        for side in (side for side in sides if list(side.keys) != side.ids):
            ids.check_matched(side, base, "another type than those of the other runs", connection)
        return base

    def _check_agreement(self, side: Side, base: Side, sides: Sequence[Side], connection: Any) -> None:
        """Values that differ only in how they are spelled, as 1 and 1.0 do, agree."""
        for slot, field in enumerate(self._shared):
            having = [each for each in sides if field in each.fields]
            if len(having) < 2 or side not in having:
                continue
            ours, theirs = f"{side.alias}.c{side.fields.index(field)}::VARCHAR", f"b.c{slot}::VARCHAR"
            both = f"{side.table} JOIN {base.table} ON {ids.matched(side, base)}"
            differing = f"FROM {both} WHERE {ours} IS DISTINCT FROM {theirs} GROUP BY ALL ORDER BY id"
            found = connection.execute(f"SELECT {ours}, {theirs}, min({ids.whole_id(base)}) AS id {differing}")
            for own, other, example in iter(found.fetchone, None):
                if not _agree(own, other, field):
                    raise self._disagreement(field, side, own, other, ids.plain_id(example))

    def _disagreement(self, field: Field, side: Side, own: str | None, other: str | None, example: Any) -> InputError:
        where = f"at the id {show(example)}" if self._scan.on else f"in row {example:,}"
        what = "the truth" if field.role is Role.TRUTH else "a column that they must share"
        return InputError(
            f"The runs disagree about {what}: {where}, {show(field.name)} is {show(own)} in {side.name} "
            f"and {show(other)} in another run.",
            Words("check that {on} names the same row in each" if self._scan.on else "name an id in {on}"),
            Words("take the column from one table, in {truth_from} (data= in Python)"),
            value=example,
        )

    def _write(self, base: Side, sides: Sequence[Side], connection: Any) -> None:
        arrow, ipc = require("pyarrow", "files"), require("pyarrow.ipc", "files")
        self._rows = base.size(connection)
        self._own = [side.fields[0] for side in sides[: len(self._models)]]
        #: The format that each model's scores have in its files, to which a threshold is rounded.
        self._formats = [_format_of(side, arrow) for side in sides[: len(self._models)]]
        self._text = None
        queries = ["SELECT * EXCLUDE row FROM base ORDER BY row"]
        for side in sides[: len(self._models)]:
            both = f"{base.table} LEFT JOIN {side.table} ON {ids.matched(base, side)}"
            queries.append(f"SELECT {side.alias}.c0 FROM {both} ORDER BY b.row")
        self._files = [self._folder / str(at) for at in range(len(queries))]
        for query, path in zip(queries, self._files, strict=True):
            batches = connection.sql(query).to_arrow_reader(_BATCH_ROWS)
            with ipc.new_stream(str(path), batches.schema) as writer:
                for batch in batches:
                    writer.write(batch)
        for side in (side for side in sides if side.typed and self._query.dimensions.truth in side.fields):
            self._text = is_text(side.layouts[0][side.fields.index(self._query.dimensions.truth)])

    def parts(self) -> list[Part]:
        return [Part(self._name, 1, self._steps, self.typed, self._rows if self.typed else None, self._text)]

    def _column(self, field: Field, shared: Any, each: Sequence[Any], request: Request) -> Any:
        if field in self._applied:
            return Constant(field.accepted[0])
        if field in self._shared:
            column = shared.column(self._shared.index(field))
        else:
            at = self._models.index(field)
            field, column = self._own[at], each[at].column(0)
            column = column if self._formats[at] is None else column.cast(self._formats[at])
        if field in self._class_labels:
            column = renumbered(column, (), (), request.ignore)
        return without_dates(column, self._in_utc) if self._tables[0].is_stored else column

    def _steps(self, request: Request) -> Iterator[Step]:
        ipc, done = require("pyarrow.ipc", "files"), 0
        with ExitStack() as stack:
            readers = [ipc.open_stream(stack.enter_context(path.open("rb"))) for path in self._files]
            for shared, *each in zip(*readers, strict=True):
                origin = Origin("column", self._name, (done,))
                if self._scan.on:
                    origin = origin._replace(identify=partial(ids.id_at, shared.columns[len(self._shared) :]))
                yield Rows(
                    [self._column(field, shared, each, request) for field in request.fields], len(shared), origin
                )
                done += len(shared)
                yield done / self._rows


def _numbered(side: Side) -> Side:
    query = f"(SELECT *, row_number() OVER () AS c{len(side.fields)} FROM {side.query})"
    return side._replace(query=query, fields=(*side.fields, Field("row", Role.ID)))


def _format_of(side: Side, arrow: Any) -> Any:
    kinds = {types[0] for types in side.layouts if side.fields[0].role is Role.SCORE and side.typed}
    if len(floats := set(filter(arrow.types.is_floating, kinds))) > 1:
        listed = " and ".join(sorted(map(str, floats)))
        raise InputError(f"In {side.name}, the shards hold scores as {listed}.", "give them one type")
    return floats.pop() if floats and floats == kinds else None


def _agree(own: str | None, other: str | None, field: Field) -> bool:
    texts = [cleaned(value) for value in (own, other)]
    if None in texts:
        return all(text is None or text in MISSING for text in texts)
    ours, theirs = (number(str(text)) for text in texts)
    if ours is None or theirs is None:
        return texts[0] == texts[1]
    # One file may hold a weight as a float32, and another as text.
    return bool(math.isclose(ours, theirs, rel_tol=1e-6) if field.is_number else ours == theirs)


def _check_distinct(scan: Scan, tables: Sequence[Table]) -> None:
    for (first, ours), (second, theirs) in combinations(zip(scan.runs, tables, strict=False), 2):
        is_read_alike = (ours.scan.reading, ours.scan.filters) == (theirs.scan.reading, theirs.scan.filters)
        if is_read_alike and same_name(first.column, second.column) and ours.is_the_same_as(theirs):
            problem = f"One table ({ours}) is named as two models, which could not differ."
            raise InputError(problem, "if that is meant, name a copy of it")
    for run, table in zip(scan.runs, tables, strict=False) if scan.truth_from else ():
        if table.is_the_same_as(tables[-1]) and not table.scan.filters:
            raise InputError(f"One table ({table}) is named as the truth and as the model {show(run.name)}.")
