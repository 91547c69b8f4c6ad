"""The flags that say what to count, which `score` and `compare` share."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .._backends import NAMES
from .._core.errors import InputError
from .._engine.spec import CountSpec
from .._files.fileset import open_files
from .._files.request import Request
from .._files.tokens import from_words
from .arguments import at_least


def add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="Parquet, CSV, TSV or JSON Lines: files, globs, folders, or - for standard input. "
        "With no FILE, each COLUMN is a .npy file, or a text file with one value a line",
    )
    parser.add_argument(
        "--quotes", action=argparse.BooleanOptionalAction, help="whether quotes enclose the cells of a CSV or TSV file"
    )
    parser.add_argument("--truth", required=True, metavar="COLUMN", help="the true labels")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("counting")
    group.add_argument("--weight", metavar="COLUMN", help="each row's weight, or the count of a grouped row")
    classes = group.add_mutually_exclusive_group()
    classes.add_argument("--num-classes", type=at_least(1), metavar="K", help="the classes are 0 to K-1")
    classes.add_argument("--labels", metavar="A,B,C", help="the classes, in order (default: those that occur)")
    group.add_argument("--ignore-index", metavar="LABEL", help="skip the rows whose truth is this")
    group.add_argument(
        "--invalid",
        choices=("raise", "wrong", "drop"),
        default="raise",
        help="for a missing or unknown label: stop, count the prediction as wrong, or leave the row out",
    )
    group.add_argument("--keep", choices=("auto", "cells", "margins"), default="auto", help="what is counted")
    group.add_argument("--backend", choices=("auto", *NAMES), default="auto")
    group.add_argument("--threads", type=at_least(1), metavar="N", help="default: all cores")
    group.add_argument("--scheduler", metavar="ADDRESS", help="count on this Dask cluster")


def count(arguments: argparse.Namespace, request: Request, third: Any, positive: str | None = None) -> Any:
    """The counts of the files, with `third` as for `CountSpec`."""
    if not arguments.files and (
        absent := [name for name in request.columns if name != "-" and not Path(name).exists()]
    ):
        raise InputError(f"No such file: {absent[0]!r}. If it is a column, name its FILE too, or - for standard input.")
    with open_files(arguments.files or None, request) as files:
        for output in filter(None, (getattr(arguments, flag, None) for flag in ("save", "plot"))):
            if Path(output).exists() and any(Path(output).samefile(source.path) for source in files.sources):
                raise InputError(f"{output!r} is one of the inputs, and would be overwritten. Choose another name.")
        listed = [] if arguments.labels is None else arguments.labels.split(",")
        named = [word for word in (arguments.ignore_index, positive) if word is not None]
        words = [*listed, *named]
        text = False if arguments.num_classes and files.text is None else files.text
        typed: dict[Any, Any] = dict(zip(words, from_words(words, text), strict=True))
        labels, ignore = [typed[word] for word in listed] or None, typed.get(arguments.ignore_index)
        spec = CountSpec.check(
            arguments.num_classes,
            labels,
            ignore,
            arguments.invalid,
            arguments.keep,
            arguments.backend,
            arguments.threads,
            third=third,
        )
        progress = sys.stderr.isatty() and find_spec("tqdm") is not None
        return files.count(spec, typed.get(positive), progress, arguments.scheduler)
