"""`benchmark`."""

import inspect
from collections.abc import Sequence
from typing import Any

from .._api.count_by import count_by
from .._api.tables.rows import TableRows
from .._core.checks import check_choice, whole_number
from .._core.errors import InputError
from .._core.types import BACKENDS
from .._files.locations.scratch import scratch_folder
from .._files.scan import Scan
from .measure import measure
from .result import Benchmark


def benchmark(
    y_true: Any, y_pred: Any = None, *, backend: str | Sequence[str] | None = None, repeats: int = 5, **options: Any
) -> Benchmark:
    """Time a call of `count` or `count_by` on each backend, and check that they agree.

    Parameters
    ----------
    y_true, y_pred, **options
        As for `count`; or with ``by=`` or ``axis=``, as for `count_by`. The data may be arrays on the host or on a GPU,
        or a table in ``data=``.
    backend : str or sequence of str, optional
        The backends to time. By default, all that can run here.
    repeats : int
        The warm calls of each backend, of which the best is reported. The first call is timed by itself.

    Returns
    -------
    Benchmark

    Raises
    ------
    RuntimeError
        If the backends' counts differ.

    Examples
    --------
    >>> import crosstally as ct
    >>> result = ct.benchmark([0, 1, 1], [0, 1, 0], by=["a", "b", "b"], backend="numpy")
    >>> result.fastest
    'numpy'
    >>> result.to_dict()["rows"]
    3
    """
    inspect.signature(count_by).bind(y_true, y_pred, **options)
    names = list(dict.fromkeys([backend] if isinstance(backend, str) else backend or ["auto"]))
    for name in names:
        check_choice("backend", name, ("auto", *BACKENDS))
    if not _can_repeat(options.get("data")):
        raise InputError(
            "A benchmark counts the rows several times, but a stream gives them only once.",
            "read it into a table first, as with read_all()",
        )
    arguments = {"y_true": y_true, "y_pred": y_pred, **options}
    return Benchmark(*measure(arguments, BACKENDS if "auto" in names else names, whole_number("repeats", repeats, 1)))


def _can_repeat(data: Any) -> bool:
    if data is None or isinstance(data, TableRows):
        return True
    with scratch_folder() as scratch:
        return TableRows(data if isinstance(data, Scan) else Scan(data), scratch).can_repeat
