"""What a command writes beside its report."""

import argparse
from pathlib import Path

from .._core.errors import InputError
from .._results.saving.storage import write_atomically
from . import pictures

#: Those that name a file to write.
FLAGS = ("save", "plot", "html", "output")


def add_html(group: argparse._ActionsContainer) -> None:
    group.add_argument("--html", metavar="FILE", help="also write the report and its plots as one page")


def check(arguments: argparse.Namespace) -> None:
    """Refuse what would otherwise fail after a long count."""
    paths = [path for flag in FLAGS if (path := getattr(arguments, flag, None))]
    pictures.check(getattr(arguments, "plot", None))
    for path in paths:
        if not Path(path).resolve().parent.is_dir():
            raise InputError(f"{path!r} cannot be written: its folder does not exist.")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same name, so one would overwrite the other.")


def write_html(path: str, page: str) -> None:
    write_atomically(path, page.encode(errors="backslashreplace"))
