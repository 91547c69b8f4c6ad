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
from ..._core.spellings import MISSING
from ..._inputs.class_labels import renumbered
from ..._inputs.fields import Origin
from ..._inputs.query import Query
from ..fields import same_name
from ..formats.arrow_tables import as_read_from_files, is_text
from ..request import APPLIED, Field, Part, Request, Role, Rows, Step, agreed, mixed_types
from ..scan import Scan
from ..tables import Table
from ..text.tokens import cleaned, number
from . import ids, late_truth
from .join_sides import Side, SideReader
from .joining import connection_for

MEMORY_LIMIT = "500MB"
_BATCH_ROWS = 2**17


class Runs:
    """The `tables` are those of the models, and last that of the truth if it has one of its own."""

    def __init__(
        self, scan: Scan, tables: Sequence[Table], request: Request, query: Query, scratch: Path, notes: list[str]
    ) -> None:
        self._scan = scan
        self._tables = tables
        self._query = query
        self._models = [model.field for model in query.dimensions.models]
        if scan.truth_from is None:
            self._name = "the runs"
        else:
            self._name = f"the runs joined to {tables[-1]}"
        self._are_ids_sound = False
        #: The ids that have been given the default truth.
        self.defaulted = 0
        self._folder = Path(mkdtemp(dir=scratch))
        request = request._replace(keeps_blanks=not scan.on)
        _check_distinct(scan, tables)
        for table in () if scan.on else tables:
            table.check_order()
        readers = self._readers(request)
        coded = agreed(request, *((reader.request, reader.parts) for reader in reversed(readers)))
        self._in_utc = coded.in_utc
        self._class_labels = set[Field]().union(*(reader.class_labels for reader in readers))
        sides = [reader.side(f"r{at}", coded, scratch, notes) for at, reader in enumerate(readers)]
        self.typed = all(side.typed for side in sides)
        with connection_for(self._name, request.threads, scratch, True, MEMORY_LIMIT) as connection:
            self._sides = sides = self._with_keys(sides, connection)
            self._base = self._all_ids(sides, connection)
            self._rows = self._base.size(connection)
            if scan.truth_from:
                self._check_ids(connection)
            if scan.default_truth is not None:
                self.defaulted = self._rows - sides[-1].size(connection)
            _write(connection.sql("SELECT * EXCLUDE row FROM base ORDER BY row"), self._folder / self._base.alias)
            for side in self._runs:
                self._align(side, connection)

    @property
    def _runs(self) -> list[Side]:
        return self._sides[: len(self._models)]

    def _readers(self, request: Request) -> list[SideReader]:
        """A shared column comes from the truth's table if that has it, and otherwise from each run that has it."""
        tables = self._tables
        runs = range(len(self._models))
        on = self._scan.on
        truth = len(runs) if len(tables) > len(runs) else None
        keys = [[Field(names[at == truth], Role.ID) for names in on] for at in range(len(tables))]
        if self._models[-1].role is Role.SCORE:
            role = Role.SCORE
        else:
            role = Role.PRED
        fields = [[Field(run.column, role)] for run in self._scan.runs] + [[]]
        tests = [list(table.scan.filters) for table in tables]
        #: Filters that have been applied before the join.
        self._applied = set[Field]()
        self._shared = [field for field in request.fields if field not in self._models]

        def has(at: int, field: Field) -> bool:
            return tables[at].has(field, fields[at] + keys[at], request)

        for field in list(self._shared):
            in_truth = truth is not None and (field.role is Role.TRUTH or has(truth, field))
            if self._scan.default_truth is not None and field.role is not Role.TRUTH and in_truth:
                in_truth = not all(has(at, field) for at in runs)
                if in_truth and field.role is Role.FILTER:
                    raise late_truth.filter_error(field, str(tables[-1]))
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
        is_filtered_too = truth is not None and not self._applied.isdisjoint(tests[truth])
        self._may_drop_known_truths = is_filtered_too and self._query.invalid == "drop"
        prune = not (self._is_filtered_alone or self._may_drop_known_truths)
        return [SideReader(table, fields[at] + keys[at], tests[at], request, prune) for at, table in enumerate(tables)]

    def _with_keys(self, sides: list[Side], connection: Any) -> list[Side]:
        """By position, the number of a row is its id."""
        sizes = [side.size(connection) for side in sides]
        if not self._scan.on:
            ids.check_same_size(sides, sizes)
            return ids.with_keys(list(map(_numbered, sides)), connection)
        sides = ids.with_keys(sides, connection)
        if self._is_filtered_alone:
            sides[0], sides[-1] = ids.under_one_filter(sides[0], sides[-1], connection)
        return sides

    def _all_ids(self, sides: Sequence[Side], connection: Any) -> Side:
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
        if self._scan.default_truth is not None:
            slot = self._shared.index(self._query.dimensions.truth)
            default = late_truth.default_in_sql(self._scan.default_truth, sides[-1])
            firsts[slot] = (
                f"CASE WHEN max(place) < {len(sides) - 1} THEN {default} ELSE any_value(c{slot}) END AS c{slot}"
            )
        listed = ", ".join(keys)
        distinct = f"SELECT {', '.join(firsts + keys)} FROM ({' UNION ALL BY NAME '.join(selects)}) GROUP BY {listed}"
        connection.execute(
            f"CREATE TEMP TABLE base AS SELECT *, row_number() OVER (ORDER BY {listed}) AS row FROM ({distinct})"
        )
        fields = (*self._shared, *sides[0].fields[-len(keys) :])
        name = "the other runs"
        if self._scan.truth_from:
            name = sides[-1].name
        return Side(name, "base", self.typed, [], "", "b", fields, tuple(f"b.{key}" for key in keys))

    def _align(self, side: Side, connection: Any) -> None:
        """Write a model's column in the order of the ids. That join also shows whether anything needs a closer look."""
        base = self._base
        shared = self._shared_with(side)
        differs = " OR ".join([f"{ours} IS DISTINCT FROM {theirs}" for ours, theirs in shared.values()] or ["false"])
        is_absent = f"{side.keys[0]} IS NULL"
        columns = f"{side.alias}.c0, {is_absent} AS is_absent, NOT {is_absent} AND ({differs}) AS differs"
        both = f"{base.table} LEFT JOIN {side.table} ON {ids.matched(base, side)}"
        rows, flags = _write(connection.sql(f"SELECT {columns} FROM {both} ORDER BY b.row"), self._folder / side.alias)
        absent, differing = flags
        if rows != self._rows or rows - absent != side.size(connection) or (absent and not self._are_ids_sound):
            self._check_ids(connection)
        for field, columns_of_both in shared.items() if differing else ():
            self._check_agreement(field, side, *columns_of_both, connection)
        if absent:
            ids.check_answered(base, side, self._query, connection)

    def _check_ids(self, connection: Any) -> None:
        for side in self._sides:
            ids.check_unique(side, connection)
        for side in self._sides:
            ids.check_matched(side, self._base, "another type than those of the other runs", connection)
        may_lack_truths = self._scan.default_truth is not None or self._query.invalid == "drop"
        truth = self._sides[-1]
        for side in self._runs if self._scan.truth_from and not may_lack_truths else ():
            ids.check_matched(side, truth, f"no truth in {truth.name}", connection, *late_truth.REMEDIES)
        for side in self._runs if self._may_drop_known_truths else ():
            late_truth.check_not_filtered_out(side, truth, connection)
        for side in () if self._scan.truth_from else self._runs:
            ids.check_overlap(side, [other for other in self._runs if other is not side], connection)
        self._are_ids_sound = True

    def _shared_with(self, side: Side) -> dict[Field, tuple[str, str]]:
        """SQL for the text of each shared column that a side has, there and beside the ids."""
        return {
            field: (f"{side.alias}.c{side.fields.index(field)}::VARCHAR", f"b.c{slot}::VARCHAR")
            for slot, field in enumerate(self._shared)
            if field in side.fields
        }

    def _check_agreement(self, field: Field, side: Side, ours: str, theirs: str, connection: Any) -> None:
        """Values that differ only in how they are spelled, as 1 and 1.0 do, agree."""
        both = f"{side.table} JOIN {self._base.table} ON {ids.matched(side, self._base)}"
        differing = f"FROM {both} WHERE {ours} IS DISTINCT FROM {theirs} GROUP BY ALL ORDER BY id"
        found = connection.execute(f"SELECT {ours}, {theirs}, min({ids.whole_id(self._base)}) AS id {differing}")
        for own, other, example in iter(found.fetchone, None):
            if not _agree(own, other, field):
                raise self._disagreement(field, side, own, other, ids.plain_id(example))

    def _disagreement(self, field: Field, side: Side, own: str | None, other: str | None, example: Any) -> InputError:
        if self._scan.on:
            where = f"at the id {show(example)}"
        else:
            where = f"in row {example:,}"
        what = "a column that they must share"
        if field.role is Role.TRUTH:
            what = "the truth"
        return InputError(
            f"The runs disagree about {what}: {where}, {show(field.name)} is {show(own)} in {side.name} "
            f"and {show(other)} in another run.",
            Words("check that {on} names the same row in each" if self._scan.on else "name an id in {on}"),
            Words("take the column from one table, in {truth_from} (data= in Python)"),
            value=example,
        )

    def parts(self) -> list[Part]:
        truth = self._query.dimensions.truth
        kinds = (is_text(s.layouts[0][s.fields.index(truth)]) for s in self._sides if s.typed and truth in s.fields)
        return [Part(self._name, 1, self._steps, self.typed, self._rows if self.typed else None, next(kinds, None))]

    def _column(self, field: Field, shared: Any, each: Sequence[Any], request: Request) -> Any:
        if field in self._applied:
            return APPLIED
        if field in self._shared:
            side = next(side for side in self._sides if field in side.fields)
            column = side.in_own_zone(shared.column(self._shared.index(field)), field)
        else:
            at = self._models.index(field)
            field = self._runs[at].fields[0]
            column = _in_own_format(each[at].column(0), self._runs[at])
        if field in self._class_labels:
            column = renumbered(column, (), (), request.ignore)
        if not self._tables[0].is_stored:
            return column
        return as_read_from_files(column, field, self._in_utc)

    def _steps(self, request: Request) -> Iterator[Step]:
        ipc = require("pyarrow.ipc", "files")
        done = 0
        with ExitStack() as stack:
            files = [stack.enter_context((self._folder / side.alias).open("rb")) for side in (self._base, *self._runs)]
            readers = list(map(ipc.open_stream, files))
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


def _write(rows: Any, path: Path) -> tuple[int, list[int]]:
    """Returns how many rows there were, and for each of the flags `is_absent` and `differs`, how many had it."""
    batches = rows.to_arrow_reader(_BATCH_ROWS)
    written = 0
    flags = {name: 0 for name in ("is_absent", "differs") if name in batches.schema.names}
    with require("pyarrow.ipc", "files").new_stream(str(path), batches.schema) as writer:
        for batch in batches:
            writer.write(batch)
            written += batch.num_rows
            flags = {name: count + batch[name].true_count for name, count in flags.items()}
    return written, list(flags.values())


def _in_own_format(column: Any, side: Side) -> Any:
    """Scores in the format that their files have, since a threshold is rounded to that."""
    kinds = {types[0] for types in side.layouts if side.fields[0].role is Role.SCORE and side.typed}
    if len(floats := set(filter(require("pyarrow", "files").types.is_floating, kinds))) > 1:
        listed = " and ".join(sorted(map(str, floats)))
        raise InputError(f"In {side.name}, the shards hold scores as {listed}.", "give them one type")
    if floats and floats == kinds:
        return column.cast(floats.pop())
    return column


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
