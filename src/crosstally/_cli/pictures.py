"""``--plot FILE``."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._core.errors import InputError
from .._render.canvas import blank_axes, picture
from .._results.saving.storage import write_atomically


def add_arguments(parser: argparse._ActionsContainer, what: str) -> None:
    parser.add_argument("--plot", metavar="FILE", help=f"also draw {what}, as .png, .svg or .pdf")


def _format(path: str) -> str:
    return Path(path).suffix.removeprefix(".").lower()


def check(path: str | None) -> None:
    """Fail before the work, not after it."""
    if path and _format(path) not in blank_axes().figure.canvas.get_supported_filetypes():
        raise InputError(f"The name {path!r} does not say what kind of picture to write. End it in .png, .svg or .pdf.")


def write(path: str, draw: Callable[[Any], Any]) -> None:
    write_atomically(path, picture(draw, _format(path)))
