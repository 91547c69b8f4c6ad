"""Pair predictions with their truth in another table, by ids or by position.

Unless `OneToOne` or `Lookup` can pair the rows, DuckDB joins them, and spills to disk. A full join has as many rows as
each side exactly if every id occurs once on each, so the ids are looked into only when the numbers disagree.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..._core.extras import require
from ..._inputs.class_labels import renumbered
from ..._inputs.fields import Origin
from ..._inputs.query import Query
from .. import duck
from ..fields import check_distinct, same_name
from ..formats.arrow_tables import BATCH_ROWS, as_read_from_files, is_text
from ..formats.streams import Stream
from ..request import APPLIED, Field, Part, Request, Role, Rows, Step, agreed, truth_is_text
from ..tables import Table
from . import ids, late_truth
from .id_keys import takes_kernels
from .join_sides import Side, SideReader
from .lookup import MOST_TRUTHS, Lookup
from .one_to_one import OneToOne

MEMORY_LIMIT = "2700MB"
_SCORED = (Role.SCORE, Role.CLASS_SCORES)
_PREDICTED = (Role.PRED, *_SCORED)


def connection_for(name: str, threads: int, scratch: Path, in_order: bool, memory: str) -> Any:
    return duck.connection(
        threads,
        lambda reason: InputError(f"{name} could not be read: {reason}"),
        preserve_insertion_order=in_order,
        memory_limit=memory,
        temp_directory=str(scratch / "spilled"),
        # These trust the least and the greatest value that a Parquet footer states, which may be wrong.
        disabled_optimizers="statistics_propagation,compressed_materialization,join_filter_pushdown",
    )


class Join:
    """A field other than the truth comes from the truth's table if that has it, since a prediction may be absent.

    With a default truth it is the other way round.
    """

    def __init__(
        self, ours: Table, theirs: Table, request: Request, query: Query, scratch: Path, notes: list[str]
    ) -> None:
        self._request = request
        self._scratch = scratch
        self._on = ours.scan.on
        self._query = query
        self._default = ours.scan.default_truth
        self._may_lack_truths = bool(self._on) and (self._default is not None or query.invalid == "drop")
        self._are_ids_sound = False
        self._defaulted = 0
        self._lookup: Lookup | None = None
        self._name = f"{ours} joined to {theirs}"
        self._are_files = ours.is_stored and theirs.is_stored
        #: Whether the predictions' dates are text, as in any file.
        self._are_ours_files = self._are_files or (ours.is_stored and self._may_lack_truths)
        request = request._replace(keeps_blanks=request.keeps_blanks or not self._on)
        _check_distinct(ours, theirs, request)
        for table in () if self._on else (ours, theirs):
            table.check_order()
        fields, tests = self._shared_out(ours, theirs, request)
        #: Filters that have been applied before the join.
        self._applied = set(tests[0])
        is_filtered_alone = not self._applied <= set(tests[1])
        self._may_drop_known_truths = self._may_lack_truths and not self._applied.isdisjoint(tests[1])
        readers = [
            SideReader(ours, fields[0], tests[0], request, prune=not is_filtered_alone),
            SideReader(theirs, fields[1], tests[1], request, prune=not self._may_drop_known_truths),
        ]
        coded = agreed(request, *((reader.request, reader.parts) for reader in reversed(readers)))
        self._in_utc = coded.in_utc
        self._text = truth_is_text(readers[1].parts, request)
        self._direct = [] if any(tests) else self._paired_directly(readers, coded)
        if self._direct:
            return

        self._class_labels = readers[0].class_labels | readers[1].class_labels
        truths = readers[1].side("t", coded, scratch, notes)
        if self._may_lack_truths:
            with self._connection() as connection:
                truths = late_truth.with_types(truths, readers[0].parts, query, self._default, connection)
                self._direct = self._looked_up(readers[0], truths, coded, connection)
        if self._direct:
            return

        sides = [readers[0].side("p", coded, scratch, notes), truths]
        self.typed = all(side.typed for side in sides)
        with self._connection() as connection:
            self._ours, self._theirs = ids.with_keys([side._replace(typed=self.typed) for side in sides], connection)
            if self.typed:
                self._text = is_text(self._theirs.types(connection)[0])
            if is_filtered_alone:
                self._ours, self._theirs = ids.under_one_filter(self._ours, self._theirs, connection)
            self._sizes = [side.size(connection) for side in (self._ours, self._theirs)]
        if not self._on:
            ids.check_same_size(sides, self._sizes)

    def _shared_out(self, ours: Table, theirs: Table, request: Request) -> tuple[list[list[Field]], list[list[Field]]]:
        """The fields of each table, and the filters that are applied to it before the join."""
        keys = [[Field(names[side], Role.ID) for names in self._on] for side in (0, 1)]
        fields = [[field for field in request.fields if field.role in roles] for roles in (_PREDICTED, [Role.TRUTH])]
        tests: list[list[Field]] = [[], list(theirs.scan.filters)]
        for field in (field for field in request.fields if field.role not in (Role.TRUTH, *_PREDICTED)):
            in_ours = ours.has(field, fields[0] + keys[0], request)
            in_theirs = theirs.has(field, fields[1] + keys[1], request)
            if self._default is not None and field.role is Role.FILTER and in_theirs and not in_ours:
                raise late_truth.filter_error(field, str(theirs))
            if self._default is not None and in_ours:
                # A column such as a chargeback's day is not the payment's, although it may have the same name.
                in_theirs = False
            if field.role is Role.FILTER and self._on and in_ours:
                # Ids need to be unique only among the rows that pass, as for one model of several in one file.
                tests[0].append(field)
                tests[1] += [field] if in_theirs else []
            else:
                fields[in_theirs].append(field)
                if self._may_lack_truths and in_ours and in_theirs:
                    fields[0].append(field)
        return [fields[0] + keys[0], fields[1] + keys[1]], tests

    def _paired_directly(self, readers: Sequence[SideReader], coded: Request) -> list[Part]:
        """For files that say how many rows they have."""
        if not self._are_files or not all(_can_be_numbered(reader.parts) for reader in readers):
            return []
        ours, theirs = (reader.numbered(coded) for reader in readers)
        return OneToOne(self._name, ours, theirs).parts(self._query.backend, self._text)

    def _looked_up(self, reader: SideReader, truths: Side, coded: Request, connection: Any) -> list[Part]:
        """For a short table of truths, and files of predictions that say how many rows they have."""
        is_plain = len(self._on) == 1 and truths.typed and not (self._class_labels or self._may_drop_known_truths)
        is_shared = not set(truths.fields[:-1]).isdisjoint(reader.request.fields)
        if not is_plain or is_shared or not self._are_ours_files or not _can_be_numbered(reader.parts):
            return []
        ours = reader.numbered(coded)
        if not ours.size or not 0 < truths.size(connection) <= MOST_TRUTHS:
            return []
        lookup = Lookup(self._name, ours, list(self._applied), takes_kernels(self._query.backend, ours.size))
        held = late_truth.held(truths, lookup.has_text_ids(), self._default, connection)
        for field, column in held.columns.items() if self._are_files else ():
            held.columns[field] = as_read_from_files(column, field, self._in_utc)
        parts = lookup.parts(held, is_text(truths.types(connection)[0]))
        if parts:
            self._lookup = lookup
        return parts

    @property
    def defaulted(self) -> int:
        """The ids that have been given the default so far."""
        if self._lookup is not None and self._default is not None:
            return self._lookup.without_truths
        return self._defaulted

    def parts(self) -> list[Part]:
        if self._direct:
            return self._direct
        steps = partial(self._steps, Stream(self._joined(), self._scratch))
        return [Part(self._name, 1, steps, self.typed, None, self._text)]

    def _connection(self) -> Any:
        return connection_for(self._name, self._request.threads, self._scratch, not self._on, MEMORY_LIMIT)

    @cached_property
    def _score_types(self) -> dict[tuple[Any, ...], list[int]]:
        """The layouts of the predictions whose scores have each combination of types."""
        slots = [slot for slot, field in enumerate(self._ours.fields) if field.role in _SCORED]
        layouts = defaultdict(list)
        for number, types in enumerate(self._ours.layouts):
            layouts[tuple((slot, types[slot]) for slot in slots)].append(number)
        return layouts

    def _in_own_formats(self, batch: Any) -> Iterator[Any]:
        """The rows, with each score in the format that its file has, since a threshold is rounded to that."""
        arrow = require("pyarrow", "files")
        for types, layouts in self._score_types.items():
            part = batch
            if len(self._score_types) > 1:
                # A truth without a prediction has no layout, and goes with the first.
                part = batch.filter(np.isin(batch.column("layout").fill_null(0).to_numpy(), layouts))
            for slot, kind in types:
                at = part.schema.get_field_index(f"p{slot}")
                if arrow.types.is_floating(kind) and part.column(at).type != kind:
                    part = part.set_column(at, f"p{slot}", part.column(at).cast(kind))
            if part.num_rows:
                yield part

    def _of_the_truths_table(self, slot: int) -> str:
        """SQL for one of its fields, which also gives a value where it lacks the id."""
        ours = self._ours
        theirs = self._theirs
        field = theirs.fields[slot]
        if self._default is not None and late_truth.is_truth(field, theirs):
            other = late_truth.default_in_sql(self._default, theirs)
        elif field.role is not Role.ID and field in ours.fields:
            at = ours.fields.index(field)
            other = f"p.c{at}" if is_text(ours.layouts[0][at]) == is_text(theirs.layouts[0][slot]) else "NULL"
        else:
            return f"t.c{slot}"
        return f"CASE WHEN {theirs.ids[-1]} IS NULL THEN {other} ELSE t.c{slot} END"

    def _joined(self) -> Iterator[Any]:
        ours = self._ours
        theirs = self._theirs
        columns = []
        if len(self._score_types) > 1:
            columns = ["p.layout AS layout"]
        if self._request.numbers_rows:
            columns.append("coalesce(p.number, -1)::BIGINT AS number")
        columns += [f"p.c{at} AS p{at}" for at in range(len(ours.fields))]
        columns += [f"{self._of_the_truths_table(at)} AS t{at}" for at in range(len(theirs.fields))]
        how = f"POSITIONAL JOIN {theirs.table}"
        if self._on:
            how = f"FULL JOIN {theirs.table} ON {ids.matched(ours, theirs)}"
        rows = unanswered = 0
        with self._connection() as connection:
            joined = connection.sql(f"SELECT {', '.join(columns)} FROM {ours.table} {how}")
            for batch in joined.to_arrow_reader(BATCH_ROWS):
                rows += batch.num_rows
                unanswered += self._unanswered_in(batch, rows, connection) if self._on else 0
                if self._default is not None:
                    self._defaulted += batch.columns[-1].null_count
                yield from self._in_own_formats(batch)
            if self._on and (unanswered or rows != self._sizes[0] or rows != self._sizes[1]):
                self._check_ids(connection.cursor())

    def _unanswered_in(self, batch: Any, rows_so_far: int, connection: Any) -> int:
        """Raises if the batch shows that something is wrong with the ids."""
        our_id = batch.column(f"p{len(self._ours.fields) - 1}")
        if batch.columns[-1].null_count or rows_so_far > self._sizes[1]:
            self._check_ids(connection.cursor())
        if our_id.null_count:
            truths = batch.filter(our_id.is_null()).columns[-len(self._theirs.fields) :]
            if ids.need_predictions(truths, self._theirs, self._query).any():
                self._check_ids(connection.cursor())
                ids.check_answered(
                    self._theirs, self._ours, self._query, connection.cursor(), self._default is not None
                )
        return int(our_id.null_count)

    def _check_ids(self, connection: Any) -> None:
        if self._are_ids_sound:
            return
        ids.check_unique(self._ours, connection)
        ids.check_unique(self._theirs, connection)
        if not self._may_lack_truths:
            lack = f"no truth in {self._theirs.name}"
            ids.check_matched(self._ours, self._theirs, lack, connection, *late_truth.REMEDIES)
        if self._may_drop_known_truths:
            late_truth.check_not_filtered_out(self._ours, self._theirs, connection)
        self._are_ids_sound = True

    def _column(self, batch: Any, field: Field, request: Request) -> Any:
        if field in self._applied:
            return APPLIED
        if field.role is Role.SCORE and field not in self._ours.fields:
            # A sweep's column has turned out to hold one score a row.
            field = field._replace(role=Role.CLASS_SCORES)
        if field in self._theirs.fields:
            side = self._theirs
        else:
            side = self._ours
        column = batch.column(f"{side.alias}{side.fields.index(field)}")
        if field in self._class_labels:
            column = renumbered(column, (), (), request.ignore)
        column = side.in_own_zone(column, field)
        if self._are_files or (side is self._ours and self._are_ours_files):
            return as_read_from_files(column, field, self._in_utc)
        return column

    def _steps(self, stream: Stream, request: Request) -> Iterator[Step]:
        done = 0
        for batch in stream.tables(request.again):
            origin = Origin("column", self._name, (done,))
            if self._on:
                origin = origin._replace(identify=partial(self._id_at, batch))
            rows = Rows([self._column(batch, field, request) for field in request.fields], batch.num_rows, origin)
            if request.numbers_rows:
                rows = rows._replace(numbers=np.asarray(batch.column("number")))
            yield rows
            done += batch.num_rows
            yield min(1.0, done / max(self._sizes))

    def _id_at(self, batch: Any, row: int) -> object:
        """Either side may lack it."""
        end = batch.num_columns
        if not batch.columns[-1][row].is_valid:
            end -= len(self._theirs.fields)
        return ids.id_at(batch.columns[end - len(self._on) : end], row)


def _can_be_numbered(parts: Sequence[Part]) -> bool:
    """Whether they say how many rows they have, and agree on whether their labels are text."""
    return all(part.rows is not None for part in parts) and len({part.text for part in parts}) <= 1


def _check_distinct(ours: Table, theirs: Table, request: Request) -> None:
    """A table that is joined to itself, row for row, is no other table."""
    is_read_alike = ours.scan.reading == theirs.scan.reading and theirs.scan.filters in ((), ours.scan.filters)
    if ours.is_the_same_as(theirs) and is_read_alike and all(same_name(*names) for names in ours.scan.on):
        check_distinct(request, [name.strip().casefold() for name in request.columns])
