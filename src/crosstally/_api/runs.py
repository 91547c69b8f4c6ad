"""From ``runs=``, a table for each model, to one table that has a column for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import InputError, Words, show
from .._files.request import column_name
from .._files.scan import Run, Scan, checked_ids


def table_of_runs(runs: Any, columns: Any, truth: Any, on: Any, by_position: bool) -> Scan:
    """`columns` is the name of the column in every run, or has one for each. `truth` is the truth's table, or None."""
    if not isinstance(runs, Mapping) or len(runs) < 2:
        raise InputError("runs needs a dict from the names of two models or more to their files or tables.")
    tables = [table if isinstance(table, Scan) else Scan(table) for table in runs.values()]
    if not isinstance(truth, Scan | None):
        truth = Scan(truth)
    if any(table.truth_from for table in [*tables, *filter(None, [truth])]):
        raise InputError("Beside runs, no scan takes a truth_from.", "pass the truth's table as data=")
    each = tuple(map(Run, runs, _column_of_each(list(runs), columns), tables))
    # The runs have the same names for their ids, so here a tuple lists several.
    ids = checked_ids(Words("A file for each model"), list(on) if isinstance(on, tuple) else on, by_position)
    first = replace(tables[0], data=None, filters=(), on=ids, runs=each)
    if not truth:
        return first
    if truth.default_truth is not None:
        return replace(first, truth_from=truth, default_truth=truth.default_truth)
    # A filter of the truth chooses the rows to score, for every model.
    return replace(first, filters=truth.filters, truth_from=replace(truth, filters=()))


def _column_of_each(names: Sequence[Any], columns: Any) -> list[str]:
    if isinstance(columns, Mapping):
        if lacking := [name for name in names if name not in columns]:
            raise InputError(f"No column is named for the run {show(lacking[0])}.")
        columns = [columns[name] for name in names]
    listed = columns
    if not isinstance(columns, list | tuple):
        listed = [columns] * len(names)
    if len(listed) != len(names):
        raise InputError(f"There are {len(names)} runs, but {len(listed)} columns are named.", "name one for all")
    return list(map(column_name, listed))
