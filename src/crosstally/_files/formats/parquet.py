"""Parquet files as parts: a large file is cut between its row groups, and small ones with one schema are joined."""

import math
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import accumulate, groupby, takewhile
from typing import Any, NamedTuple

from ..._core.extras import require
from ..._inputs.codes import Codes
from ..._inputs.columns import from_array
from ..._inputs.fields import Origin
from ..request import Constant, Part, Request, Source, Step, name_of_all
from .arrow_tables import BATCH_ROWS, Selection
from .parquet_footer import Footer, RowGroups
from .parquet_reader import Reader, runs_of
from .parquet_schema import Schema
from .small_files import asked_folders, in_runs

#: A file is cut into parts of whole row groups: of about this many rows, and no more parts than the second.
PART_ROWS = 2**23
_MOST_PARTS = 256
#: In a store, where each part costs a request, a part has about this many bytes instead.
_STORED_PART_BYTES = 2**24
#: A table keeps the footers of its files up to this many bytes, which spares small files a second reading.
_KEPT_BYTES = 2**25


class _Plan(NamedTuple):
    """What is read of the files that have one schema, and the same values in any folders that are asked for."""

    selection: Selection
    #: The paths of the columns. Of a struct, that is only the field that was named.
    wanted: list[str]

    @classmethod
    def of(cls, schema: Schema, request: Request, source: Source) -> "_Plan":
        selection = Selection.of(schema.arrow, request, source)
        wanted = []
        for place in selection.places:
            if not isinstance(place, Constant):
                path = ".".join([place[0], *map(str, takewhile(lambda step: isinstance(step, str), place[1]))])
                wanted.append(path if path in schema.below else place[0])
        return cls(selection, list(dict.fromkeys(wanted)))


def parts(source: Source, request: Request) -> list[Part]:
    return joint_parts([source], request)


def joint_parts(sources: Iterable[Source], request: Request) -> list[Part]:
    """For files that follow each other in a table."""
    found = []
    for _, files in groupby(_planned(sources, request), lambda file: id(file[1])):
        footers, (plan, *_) = zip(*files, strict=True)
        leaves = footers[0].schema.leaves
        is_flat = all(name in leaves and not leaves[name].has_lists for name in plan.wanted)
        room = min(BATCH_ROWS, PART_ROWS) if is_flat else 0
        stretches = (stretch for footer in footers for stretch in _stretches(footer, plan, request))
        for is_read, alike in groupby(stretches, lambda stretch: stretch[1]):
            for run in in_runs((groups for groups, _ in alike), _rows_to_join, room):
                if not is_read:
                    found.append(_part(run, plan)._replace(size=0, read=_no_steps))
                elif len(run) == 1:
                    found += [_part([groups], plan) for groups in _cut(run[0], plan)]
                else:
                    found.append(_part(run, plan))
    return found


def _stretches(footer: Footer, plan: _Plan, request: Request) -> list[tuple[RowGroups, bool]]:
    """A file's row groups, in runs that must be read and runs that the filters skip. Those still number their rows."""
    whole = RowGroups.all_of(footer)
    if not (request.skipping and whole.groups):
        return [(whole, True)] * bool(whole.groups)
    from .parquet_skipping import may_pass

    kept = may_pass(footer, plan.selection, request).tolist()
    return [(RowGroups(footer, list(groups)), is_read) for is_read, groups in groupby(whole.groups, kept.__getitem__)]


def _no_steps(request: Request) -> Iterator[Step]:
    return iter(())


def _planned(sources: Iterable[Source], request: Request) -> Iterator[tuple[Footer, _Plan]]:
    plans: dict[Hashable, _Plan] = {}
    schema = None
    room = _KEPT_BYTES
    for source in sources:
        footer = Footer(source, like=schema, room=room)
        schema = footer.schema
        room -= footer.kept_bytes
        key = (schema, asked_folders(source, request))
        if key not in plans:
            plans[key] = _Plan.of(schema, request, source)
            schema.look_at(plans[key].wanted)
        yield footer, plans[key]


def _rows_to_join(groups: RowGroups) -> float:
    """A file in a store is read alone, and so is a part of a file."""
    if groups.footer.source.store or groups.rows < sum(groups.footer.rows):
        return math.inf
    return groups.rows


def _cut(whole: RowGroups, plan: _Plan) -> list[RowGroups]:
    footer = whole.footer
    if footer.source.store and plan.wanted:
        columns = footer.schema.positions(plan.wanted)
        groups = map(footer.metadata(columns).row_group, whole.groups)
        amounts = [sum(group.column(at).total_compressed_size for at in columns) for group in groups]
        step = _STORED_PART_BYTES
    else:
        amounts = [footer.rows[group] for group in whole.groups]
        step = max(PART_ROWS // max(1, len(plan.selection.columns) // 2), whole.rows // _MOST_PARTS)
    return [RowGroups(footer, whole.groups[run]) for run in runs_of(amounts, step)]


def _part(files: list[RowGroups], plan: _Plan) -> Part:
    name = name_of_all([each.footer.source for each in files])
    size = sum(each.footer.source.size * each.rows / sum(each.footer.rows) for each in files)
    rows = sum(each.rows for each in files)
    selection = plan.selection
    return Part(name, size, partial(_steps, files, name), True, rows, selection.text, selection.codings, len(files))


def plain_columns(source: Source, request: Request) -> tuple[tuple[str, Any], ...] | None:
    """The names and types of the fields' columns, if DuckDB can read them by those names, and as they are read here."""
    both = Footer(source).schema
    schema = both.arrow
    selection = Selection.of(schema, request, source)
    names = schema.names
    plain = [place[0] for place in selection.places if not isinstance(place, Constant) and not place[1]]
    if schema != both.stored or len(plain) < len(selection.places) or len(set(map(str.casefold, names))) < len(names):
        return None
    # DuckDB numbers the rows in columns of these names.
    if request.numbers_rows and {"file_index", "file_row_number"} & set(map(str.casefold, names)):
        return None
    columns = tuple((name, schema.field(name).type) for name in plain)
    has_dates = any(require("pyarrow", "files").types.is_temporal(kind) for _, kind in columns)
    if has_dates or any(coding.class_names for coding in selection.codings):
        return None
    return columns


def _steps(files: list[RowGroups], name: str, request: Request) -> Iterator[Step]:
    first = files[0].footer
    selection, wanted = _Plan.of(first.schema, request, first.source)
    *starts, rows = accumulate((each.rows for each in files), initial=0)
    origin = Origin("column", name, (sum(first.rows[: files[0].groups[0]]),))
    if len(files) > 1:
        origin = origin._replace(files=tuple(zip(starts, (each.footer.source.name for each in files), strict=True)))

    done = 0
    for read, size in Reader(first.schema, selection, wanted, request).pieces(files):
        columns = {column: _as_column(values, column) for column, values in read.items()}
        yield selection.rows(columns, size, request, origin.after(done))
        done += size
        yield done / rows


def _as_column(values: Any, name: str) -> Any:
    if not isinstance(values, Codes):
        return values
    return from_array(values.values, name, dictionary=values.dictionary)
