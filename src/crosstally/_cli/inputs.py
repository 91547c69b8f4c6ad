"""The flags that say what to count, which `score`, `compare` and `sweep` share."""

import argparse
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .._api.runs import table_of_runs
from .._api.scan import scan
from .._api.tables.rows import TableRows
from .._core.errors import InputError
from .._core.types import BACKENDS
from .._files.locations.listing import one_file
from .._files.locations.opening import named_format
from .._files.locations.scratch import scratch_folder
from .._files.locations.stores import is_url, without_secrets
from .._files.request import Source
from .._files.scan import Scan
from .._files.text.tokens import Word, from_words, number
from .._files.where import filters
from .._inputs.label_tables import TableCheck
from .._results.groups import total_of
from .._results.matrix import ConfusionMatrix
from .._results.sweep import Sweep
from . import outputs, slicing
from .arguments import Once, UsageError, at_least, pair, renamings


def add_files(parser: argparse.ArgumentParser, needs_truth: bool = True) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="Parquet, CSV, TSV, JSON, ORC, Feather, .xlsx or .npz: files, globs, folders, s3:// or gs:// URLs, or - "
        "for standard input. With no FILE, each COLUMN is a .npy file, a text file with one value a line, or "
        "a folder of PNG or TIFF masks",
    )
    parser.add_argument(
        "--truth",
        action=Once,
        required=needs_truth,
        metavar="COLUMN",
        help="the true labels, such as label or doc.answer",
    )


def add_options(
    parser: argparse.ArgumentParser, invalid: tuple[str, ...] = ("raise", "wrong", "drop"), has_intervals: bool = True
) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--truth-from", action="append", metavar="FILE", help="the table that has the truth; may be repeated"
    )
    pairing = group.add_mutually_exclusive_group()
    pairing.add_argument(
        "--on",
        action="append",
        metavar="ID[=ID]",
        help="the id that pairs the rows, or its two names with the truth's last; may be repeated",
    )
    pairing.add_argument("--by-position", action="store_true", help="in place of --on: pair the rows in their order")
    group.add_argument("--default-truth", metavar="LABEL", help="the truth of the ids that --truth-from lacks")
    group.add_argument(
        "--where",
        action="append",
        type=slicing.comparison,
        default=[],
        metavar="COLUMN=VALUE",
        help='count only these rows; also !=, <, <=, >, >= and "COLUMN in A,B"; may be repeated',
    )
    group.add_argument(
        "--sep", metavar="CHARACTER", help="the separator of a text file's cells (default: found from the header)"
    )
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the file has a header; without one, the columns are 1, 2, ... and -1 is the last",
    )
    group.add_argument(
        "--decimal",
        choices=(".", ","),
        metavar="MARK",
        help="the decimal mark, '.' or ',', where the other one groups thousands",
    )
    group.add_argument("--flatten", action="store_true", help="count each cell of a table of labels as a row")
    group.add_argument("--encoding", default="utf-8", help="the encoding of text files (default: utf-8)")
    group.add_argument(
        "--quotes", action=argparse.BooleanOptionalAction, help="whether quotes enclose the cells of a CSV or TSV file"
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--records", metavar="KEY", help="the key under which a JSON file lists its rows")
    group.add_argument(
        "--truth-where",
        action="append",
        type=slicing.comparison,
        metavar="COLUMN=VALUE",
        help="read only these rows of --truth-from",
    )
    group.add_argument("--truth-sep", metavar="CHARACTER", help="--sep for --truth-from, if it differs")
    group.add_argument(
        "--truth-header", action=argparse.BooleanOptionalAction, help="--header for --truth-from, if it differs"
    )
    group.add_argument("--truth-encoding", metavar="ENCODING", help="--encoding for --truth-from, if it differs")
    group.add_argument("--truth-sheet", metavar="NAME", help="--sheet for --truth-from, if it differs")
    group.add_argument(
        "--truth-records", metavar="KEY", help="--records for --truth-from, if it differs; '' for no key"
    )

    group = parser.add_argument_group("counting")
    group.add_argument(
        "--weight", action=Once, metavar="COLUMN", help="each row's weight, or the count of a grouped row"
    )
    if has_intervals:
        group.add_argument(
            "--cluster", action=Once, metavar="COLUMN", help="the id of a patient or passage whose rows go together"
        )
    classes = group.add_mutually_exclusive_group()
    classes.add_argument("--num-classes", type=at_least(1), metavar="K", help="the classes are 0 to K-1")
    classes.add_argument("--labels", metavar="A,B,C", help="the classes, in order (default: those that occur)")
    group.add_argument("--ignore-index", metavar="LABEL", help="skip the rows whose truth is this")
    group.add_argument(
        "--invalid",
        choices=invalid,
        default="raise",
        help="for a missing or unknown label: raise stops, drop leaves the row out"
        + ", wrong counts the prediction as a miss" * ("wrong" in invalid),
    )
    if "wrong" in invalid:
        group.add_argument(
            "--map-pred",
            action="append",
            type=renamings,
            metavar="OLD=NEW,...",
            help="rename predicted labels, as in --map-pred=-1=0 or 1..10=0..9; once, or once for each model",
        )
        group.add_argument(
            "--keep",
            choices=("auto", "cells", "margins"),
            default="auto",
            help="keep the whole matrix (cells), or only each class's sums (margins)",
        )
    group.add_argument(
        "--backend", choices=("auto", *BACKENDS), default="auto", help="the kernels that count (default: auto)"
    )
    group.add_argument("--threads", type=at_least(1), metavar="N", help="the most threads to use (default: all cores)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="count on this Dask cluster")


def add_exact(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exact",
        action=argparse.BooleanOptionalAction,
        help="hold every score, or use the grid (default: exact up to 2^24 rows)",
    )


def _truth_table(arguments: argparse.Namespace, reading: dict[str, Any]) -> Any:
    """It is read as the predictions are, but for the flags of its own."""
    flags = {"separator": arguments.truth_sep, "header": arguments.truth_header}
    flags |= {"encoding": arguments.truth_encoding, "sheet": arguments.truth_sheet}
    own = {name: value for name, value in flags.items() if value is not None}
    if arguments.truth_records is not None:
        own["records"] = arguments.truth_records or None
    if arguments.truth_where:
        own["where"] = slicing.where(arguments.truth_where)
    if own and not arguments.truth_from:
        raise UsageError("--truth-sep, --truth-header and their like go with --truth-from.")
    return arguments.truth_from and scan(arguments.truth_from, **reading | own)


def _reading(arguments: argparse.Namespace) -> dict[str, Any]:
    reading = {"separator": arguments.sep, "header": arguments.header, "encoding": arguments.encoding}
    reading |= {"quotes": arguments.quotes, "sheet": arguments.sheet, "decimal": arguments.decimal}
    return reading | {"records": arguments.records, "tags": getattr(arguments, "tags", None)}


def table_of(arguments: argparse.Namespace, runs: Mapping[str, str] | None = None, column: str | None = None) -> Scan:
    """The files as one table; or with `runs`, the path of each model by its name, that `column` of each."""
    where = slicing.where(arguments.where)
    reading = _reading(arguments)
    truth = _truth_table(arguments, reading)
    on = arguments.on and [pair(name) if "=" in name else name for name in dict.fromkeys(arguments.on)]
    options = reading | {"flatten": arguments.flatten, "scheduler": arguments.scheduler}
    options["progress"] = sys.stderr.isatty() and find_spec("tqdm") is not None
    default = arguments.default_truth and Word(arguments.default_truth)
    if runs is None:
        table = scan(arguments.files or None, **options, truth_from=truth, on=on, by_position=arguments.by_position)
        return replace(table, filters=filters(where), default_truth=default)
    tables = {name: scan(path, **options) for name, path in runs.items()}
    table = table_of_runs(tables, column, truth and replace(truth, default_truth=default), on, arguments.by_position)
    return replace(table, filters=(*table.filters, *filters(where)), default_truth=default)


def label_columns(arguments: argparse.Namespace, predicted: str) -> tuple[Any, Any]:
    """The truth and the predictions. With --axis, either may list a column for each label."""
    if arguments.axis in (1, -1) and not arguments.files and (names := _header_of_both(arguments, predicted)):
        arguments.files, arguments.truth_from, arguments.by_position = [predicted], [arguments.truth], True
        # Every column is taken for a label, so one of ids must be refused.
        arguments.num_classes = arguments.num_classes or (None if arguments.labels else 2)
        return names, names
    if arguments.axis is None or not arguments.files or "," not in arguments.truth:
        return arguments.truth, predicted
    return [name.strip() for name in arguments.truth.split(",")], [name.strip() for name in predicted.split(",")]


def _header_of_both(arguments: argparse.Namespace, predicted: str) -> list[str]:
    """For two CSV files that are each a multilabel table: the columns of the truth."""
    if not all(named_format(name) == "csv" and Path(name).is_file() for name in (arguments.truth, predicted)):
        return []
    from .._files.formats import delimited

    with scratch_folder() as scratch:
        names = delimited.column_names(one_file(arguments.truth, scratch), scan(None, **_reading(arguments)).reading)
    return names if len(names) > 1 else []


def call(
    function: Callable[..., Any],
    arguments: argparse.Namespace,
    truth: str | list[str] | None,
    predicted: Sequence[str],
    positive: str | None,
    table: Scan | None = None,
    counts_of: Callable[[Any], ConfusionMatrix | Sweep] = total_of,
    **options: Any,
) -> Any:
    """Call a public function on the files, with the flags that all commands share. It reads the `predicted` columns.

    `counts_of` finds in its result the counts of all the rows, for one model.
    """
    truths = truth if isinstance(truth, list) else list(filter(None, [truth]))
    names = [*truths, *predicted, *slicing.sliced_columns(arguments)]
    names += filter(None, [arguments.weight, getattr(arguments, "cluster", None)])
    for name in () if arguments.files or Path(names[0]).is_dir() else names:
        if name != "-" and not is_url(name) and not Path(name).exists():
            raise InputError(f"No such file: {name!r}. If it is a column, name its FILE too, or - for standard input.")
    with scratch_folder() as scratch:
        rows = TableRows(table or table_of(arguments), scratch)
        rows.may_differ = bool(getattr(arguments, "map", None))
        _check_outputs(arguments, rows.sources(names))
        options |= _labels(arguments, positive, lambda: rows.truth_is_text(names[0], names[1:]) if truths else None)
        if given := getattr(arguments, "map_pred", None):
            text = rows.truth_is_text(names[0], names[1:])
            each = [_new_names(pairs, text) for pairs in given]
            has_models = "pred_a" in options or "predictions" in options
            options["map_pred"] = each if has_models and len(each) > 1 else dict(ChainMap(*each))
        options |= {
            name: getattr(arguments, name)
            for name in ("invalid", "keep", "backend", "threads", "cluster")
            if name in arguments
        }
        result = function(truth, sample_weight=arguments.weight, data=rows, **options)
    _check(counts_of(result), rows.tables if truths else None, arguments)
    return result


def _check_outputs(arguments: argparse.Namespace, sources: Sequence[Source]) -> None:
    for output in filter(None, (getattr(arguments, flag, None) for flag in outputs.FLAGS)):
        if Path(output).exists() and any(not source.store and Path(output).samefile(source.path) for source in sources):
            raise InputError(f"{output!r} is one of the inputs, and would be overwritten. Choose another name.")


def _labels(arguments: argparse.Namespace, positive: str | None, is_text: Callable[[], bool | None]) -> dict[str, Any]:
    """The options that name classes, typed like the truth."""
    listed = []
    if arguments.labels is not None:
        listed = arguments.labels.split(",")
    cell = [word for word in getattr(arguments, "cell", None) or () if word.strip()]
    words = [*listed, *cell, *(word for word in (arguments.ignore_index, positive) if word is not None)]
    text = is_text() if words else None
    typed: dict[Any, Any] = dict(
        zip(words, from_words(words, False if text is None and arguments.num_classes else text), strict=True)
    )
    return {
        **({"cell": tuple(map(typed.get, arguments.cell))} if cell else {}),
        "num_classes": arguments.num_classes,
        "labels": [typed[word] for word in listed] or None,
        "ignore_index": typed.get(arguments.ignore_index),
        "positive": typed.get(positive),
    }


def _new_names(pairs: Sequence[tuple[str, str]], truth_is_text: bool | None) -> dict[Any, Any]:
    """An old name matches as text or as a number, and a new one is typed like the truth."""
    names: dict[Any, Any] = {}
    for old, new in pairs:
        (names[old],) = from_words([new], truth_is_text is not False)
        if number(old) is not None:
            names[number(old)] = names[old]
    return names


def _check(result: ConfusionMatrix | Sweep, tables: TableCheck | None, arguments: argparse.Namespace) -> None:
    """A program can look at its arrays and its result. A command would just report on the wrong rows, or on none."""
    if result.dropped and not result.total:
        raise InputError(f"All {result.dropped:,} rows were dropped: none has both a known truth and a prediction.")
    if tables is not None and tables.width and set(result.labels) <= {0, 1} and arguments.ignore_index is None:
        raise InputError(
            f"The labels are tables of zeros and ones, with {tables.width:,} columns.",
            *(["if each column is a label, pass --axis -1"] if "axis" in arguments else []),
            "if each cell is a row of its own, as in a mask, pass --flatten",
        )


def about(arguments: argparse.Namespace) -> dict[str, str]:
    """What was scored, for a page."""
    titles = {"files": "Files", "truth_from": "Truth from", "on": "Paired on", "sheet": "Sheet", "truth": "Truth"}
    titles |= {"records": "Records", "tags": "Tags", "default_truth": "Truth of other ids", "correct": "Right or wrong"}
    titles |= {"pred": "Predictions", "score": "Score", "scores": "Scores", "threshold": "Threshold"}
    titles |= {
        "positive": "Positive class",
        "weight": "Weights",
        "cluster": "Clusters",
        "by": "Slices",
        "where": "Only where",
    }
    titles |= {"truth_where": "Truth only where"}
    titles |= {"ignore_index": "Ignored", "invalid": "Bad labels", "map": "Renamed", "map_pred": "Predictions renamed"}
    given = {
        title: value
        for flag, title in titles.items()
        if (value := getattr(arguments, flag, None)) not in (None, [], "raise")
    }

    def spelled(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(spelled, value))
        if isinstance(value, tuple) and len(value) == 3:
            return " ".join(value) if value[1].endswith("in") else "".join(value)
        if isinstance(value, tuple):
            return "=".join(value)
        return without_secrets(slicing.described(value))

    return {
        title: ", ".join(map(spelled, value if isinstance(value, list) else [value])) for title, value in given.items()
    }
