"""List the rows behind a count: the errors, or those of one cell."""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .._api.mistakes import Listing, list_rows
from .._files.locations.scratch import scratch_folder
from .._files.writing import records, writer_for
from .._render.page import page
from .._render.report import as_text
from .._render.rows import rows_section
from .._results.saving.storage import replacing
from . import inputs, outputs, questions
from .arguments import Once, at_least

#: Without --limit, this many rows are printed or put on a page.
_SHOWN_ROWS = 20


def _cell(text: str) -> tuple[str, str]:
    if text.count(",") != 1 or not text.partition(",")[0].strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not a true label and a predicted one, such as cat,dog")
    truth, pred = text.split(",")
    return truth, pred


def add_arguments(parser: argparse.ArgumentParser) -> None:
    questions.add_model(parser, is_required=True)
    parser.add_argument("--positive", metavar="LABEL", help="the class that a high score stands for")
    group = parser.add_argument_group("rows")
    group.add_argument(
        "--cell",
        action=Once,
        type=_cell,
        metavar="TRUTH,PRED",
        help="only the rows of this cell; without PRED, the unanswered (default: all errors)",
    )
    group.add_argument(
        "--right-before", action=Once, metavar="COLUMN", help="only the rows that this earlier model got right"
    )
    group.add_argument(
        "--threshold-before", type=float, metavar="T", help="the earlier model's threshold, if it is not --threshold"
    )
    questions.add_columns(group, "--columns", "to show of each row")
    group.add_argument(
        "--limit",
        type=at_least(0),
        metavar="N",
        help=f"the first or the most confident rows (default: {_SHOWN_ROWS}, or all for --output and --json)",
    )
    group.add_argument("--output", metavar="FILE", help="write the rows as .csv, .jsonl or .parquet")
    group.add_argument("--html", metavar="FILE", help="also write the rows that are printed as a page")
    inputs.add_options(parser, has_intervals=False)
    parser.set_defaults(axis=None)


def run(arguments: argparse.Namespace) -> str:
    outputs.check(arguments)
    write = arguments.output and writer_for(arguments.output)
    limit = arguments.limit
    if limit is None and not (arguments.output or arguments.json):
        limit = _SHOWN_ROWS
    with scratch_folder() as scratch:
        listing = _listing(arguments, limit, scratch)
        (kept,) = listing.lists
        if write:
            with replacing(arguments.output) as file:
                write(kept.tables(), file)
        most = kept.size
        if write or arguments.limit is None:
            most = _SHOWN_ROWS
        first = _first(kept.tables(), most) if arguments.html or not write else []
        everything = _first(kept.tables(), kept.size) if arguments.json and not write else None

    section = rows_section(first, _summary(listing, len(first), arguments))
    if arguments.html:
        outputs.write_html(arguments.html, page("Mistakes", [section], {}, inputs.about(arguments)))
    if arguments.json:
        found = {"found": kept.found if listing.is_whole else None, "listed": kept.size}
        return json.dumps(found if write else found | {"rows": everything})
    if write:
        return f"{_summary(listing, kept.size, arguments)} They are in {arguments.output!r}."
    return as_text([section])


def _listing(arguments: argparse.Namespace, limit: int | None, scratch: Path) -> Listing:
    def of_one_cell(truth: Any, *, cell: Any = None, **options: Any) -> Listing:
        return list_rows(truth, cells=[cell], limit=limit, scratch=scratch, **options)

    function = partial(of_one_cell, **{name: getattr(arguments, name) for name in ("right_before", "threshold_before")})
    function = partial(function, columns=arguments.columns)
    listing: Listing = questions.answer(function, arguments, {}, arguments.positive, lambda found: found.matrix)
    return listing


def _first(tables: Any, most: int) -> Sequence[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for table in tables:
        rows += records(table.slice(0, most - len(rows)))
        if len(rows) == most:
            break
    return rows


def _summary(listing: Listing, shown: int, arguments: argparse.Namespace) -> str:
    found = listing.lists[0].found
    what = "in this cell" if arguments.cell else "wrong"
    if arguments.right_before:
        what += f" that {arguments.right_before!r} got right"
    if not listing.is_whole:
        return f"These are the first {shown:,} rows {what}. The rest of the table was not read."
    summary = f"Rows {what}: {found:,} of {listing.matrix._counts.counted_rows:,}."
    if shown == found:
        return summary
    return f"{summary} These are the {'first' if arguments.pred else 'most confident'} {shown:,}."
