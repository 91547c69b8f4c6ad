"""What a command prints: its report, and errors and warnings in the command line's own terms."""

import shlex
import sys
from typing import NamedTuple

from .._core.errors import InputError, reword
from .._render.text import printable

_FLAGS = {"separator": "sep", "sample_weight": "weight"}


class Printout(NamedTuple):
    """What to print, and a line for each rule of ``--require`` that is not met."""

    text: str
    unmet: tuple[str, ...] = ()


def as_flag(name: str, value: str | None) -> str:
    if name == "count_by":
        return "crosstally score"
    flag = _FLAGS.get(name, name.replace("_", "-"))
    if value == "False":
        return f"--no-{flag}"
    if value == ".":
        # It would run into the full stop of the sentence.
        return f"--{flag} '.'"
    if value and value != "True":
        return f"--{flag} {shlex.quote(value)}"
    return f"--{flag}"


def tell(kind: str, message: BaseException | str) -> None:
    if isinstance(message, InputError):
        text = message._worded(as_flag)
    elif isinstance(message, BaseException) and len(message.args) == 1 and isinstance(message.args[0], str):
        text = reword(message.args[0], as_flag)
    else:
        text = str(message)
    print(f"crosstally: {kind}: {printable(text)}", file=sys.stderr)
