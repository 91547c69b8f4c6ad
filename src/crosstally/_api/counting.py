"""What the counting functions share: from their arguments, which are arrays or the names of columns, to counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import InputError
from .._engine.dispatch import OnDevice, count_batch
from .._engine.prepare import prepare
from .._engine.spec import CountSpec
from .._files.frames import FrameRows
from .._files.request import Request
from .._files.scan import Scan
from .._files.scoring import ScoredRows, open_rows
from .._inputs.arguments import Arguments
from .._scoring.grid_error import is_too_coarse


def counted(given: Arguments, spec: CountSpec, threshold: Any, positive: Any, data: Any) -> Any:
    """What the spec's counter gives."""
    if data is not None:
        scan = data if isinstance(data, Scan) else Scan(data)
        with open_rows(scan, Request.of(given, threshold, spec.threads)) as rows:
            return counted_rows(rows, spec, positive)
    if isinstance(given.truth, str):
        raise InputError(
            "y_true must be an array, a column or a list, not str.", "if it names a column, pass data= too"
        )
    batch, spec = prepare(given, spec, threshold, positive)
    result = count_batch(batch, spec).counts()
    # The scores on a device stay there, where they have only the grid.
    if spec.sweep and not isinstance(batch, OnDevice) and is_too_coarse(result):
        return count_batch(batch, replace(spec, sweep="fine")).counts()
    return result


def counted_rows(rows: ScoredRows | FrameRows, spec: CountSpec, positive: Any) -> Any:
    result = rows.count(spec, positive)
    if spec.sweep and rows.can_repeat and is_too_coarse(result):
        return rows.count(replace(spec, sweep="fine"), positive)
    return result


def with_slices(
    given: Arguments, by: Any, are_names: bool, models: Sequence[tuple[str, Any]] = ()
) -> tuple[Arguments, tuple[str, ...]]:
    """The arguments with further `models` and then the columns of `by`; and their names, if the slices are tuples."""
    columns = _several(by, given.truth, are_names)
    if columns == {}:
        raise InputError("by is empty. Pass each row's slice.")
    if columns is not None:
        named = [(f"by[{name!r}]", column) for name, column in columns.items()]
    else:
        named = [] if by is None else [("by", by)]
    given = given.with_further([*models, *named])._replace(models=1 + len(models), tupled=columns is not None)
    return given, tuple(map(str, columns or ()))


def _several(by: Any, truth: Any, are_names: bool) -> dict[Any, Any] | None:
    """The columns of `by`, unless it is just one."""
    if isinstance(by, Mapping):
        return dict(by)
    if are_names:
        return {name: name for name in by} if isinstance(by, list | tuple) else None
    # Beside a table of labels, a table of slices has one for each label.
    if getattr(truth, "ndim", 1) != 1 or (isinstance(truth, list) and truth and isinstance(truth[0], list)):
        return None
    if hasattr(by, "columns") and len(names := getattr(by, "column_names", by.columns)) > 1:
        return {name: by[name] for name in names}
    if (
        isinstance(by, list | tuple)
        and by
        and all(getattr(column, "ndim", 0) == 1 and len(column) > 1 for column in by)
    ):
        return {f"by{at}": column for at, column in enumerate(by)}
    return None
