"""`scan`."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.errors import InputError, Words, show
from .._core.labels import as_label, declared_labels
from .._files.scan import Scan, checked_ids, checked_reading
from .._files.where import filters


def scan(
    paths: Any,
    *,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    quotes: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    records: str | None = None,
    tags: str | bool | None = None,
    flatten: bool = False,
    where: Mapping[str, Any] | Sequence[tuple[str, str, Any]] | None = None,
    truth_from: Any = None,
    on: str | tuple[str, str] | list[Any] | None = None,
    by_position: bool = False,
    default_truth: Any = None,
    progress: bool = False,
    scheduler: Any = None,
) -> Scan:
    """Say how a table is to be read, for ``data=``. Nothing is read yet.

    Parameters
    ----------
    paths : path, list of paths, or any table that ``data=`` takes
        Files, globs, folders and ``s3://`` or ``gs://`` URLs. ``"-"`` is standard input.
    separator : str, optional
        The character between the cells of delimited text. By default, the one under which the header has the columns.
    header : bool, optional
        A table has one by default. Without, its columns are named 1, 2 and so on, and -1 is the last. Files of one
        label a line need this only where their first lines leave it open.
    encoding : str
        That of text files.
    quotes : bool, optional
        Whether double quotes enclose cells. By default they do, unless a TSV can only be read without them.
    sheet : str, optional
        The sheet of a workbook. Needed if several have the columns.
    decimal : {".", ","}, optional
        The mark before the decimals of scores and weights in text, where the other one groups thousands.
    records : str, optional
        The key under which a JSON file lists its rows.
    tags : str or True, optional
        The labels are sets of tags, with this text between them; or True, if they are lists. Count with ``axis=-1``.
    flatten : bool
        Say that each cell of a table of labels is a row, even if the table looks one-hot or multilabel.
    where : dict or list of tuples, optional
        Count only the rows in which each of these columns has the value, or one of a list of values. Or only those for
        which comparisons such as ``("day", ">=", "2026-03-02")`` all hold. Their signs are ``==``, ``!=``, ``<``,
        ``<=``, ``>``, ``>=``, ``in`` and ``not in``.
    truth_from : optional
        The table that has the truth. It is read like this one, unless it is a `scan` of its own.
    on : str, tuple or list, optional
        The id that pairs the rows, or a list of several. A tuple has an id's name in this table and then in that one.
    by_position : bool
        Pair the rows in their order instead.
    default_truth : optional
        The truth of the ids that `truth_from` lacks, such as 0 for payments without a chargeback. The result's
        ``defaulted`` is their number. Without it such an id is an error, or under ``invalid="drop"`` is dropped.
    progress : bool
        Draw a progress bar on standard error.
    scheduler : str or distributed.Client, optional
        Count on this Dask cluster. Its workers must see the files under the same paths.

    Examples
    --------
    >>> from pathlib import Path
    >>> import crosstally as ct
    >>> _ = Path("gold.csv").write_text("id,label\\na,1\\nb,0\\n")
    >>> _ = Path("run.csv").write_text("id,label\\nb,0\\na,1\\n")
    >>> ct.count("label", "label", data=ct.scan("run.csv", truth_from="gold.csv", on="id")).accuracy()
    1.0
    """
    if isinstance(paths, Scan) or (isinstance(truth_from, Scan) and truth_from.truth_from is not None):
        raise InputError("A scan takes paths or a table, not another scan, and only one truth_from.")
    reading = checked_reading(separator, header, encoding, quotes, sheet, decimal, records, tags)
    ids = checked_ids(None if truth_from is None else Words("{truth_from}"), on, by_position)
    if truth_from is not None and not isinstance(truth_from, Scan):
        truth_from = Scan(truth_from, reading)
    default = None
    if default_truth is not None:
        if isinstance(default_truth, list | tuple | set) or as_label(default_truth, "default_truth") is None:
            raise InputError(f"default_truth is {show(default_truth)}, but must be one label.")
        (default,) = declared_labels([default_truth])
    tests = () if where is None else filters(where)
    return Scan(paths, reading, tests, progress, scheduler, truth_from, ids, bool(flatten), default_truth=default)
