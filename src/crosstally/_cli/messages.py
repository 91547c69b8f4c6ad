"""Errors and warnings, in the command line's own terms."""

import re
import sys

from .._render.text import printable

_OPTIONS = "invalid|keep|backend|labels|num_classes|ignore_index|threshold|positive|scores?|pred|label|frequencies"
#: Users' text comes quoted, and the first two branches pass it over.
_ARGUMENT = re.compile(
    rf"""(?<!\w)'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\b({_OPTIONS})=(?:"(\w+)"|True|(-?\d+))?|\b(num_classes|ignore_index)\b"""
)


def _as_flag(match: re.Match[str]) -> str:
    if not (name := match[1] or match[4]):
        return match[0]
    flag = "--score" if name == "scores" else "--" + name.replace("_", "-")
    value = match[2] or match[3] or ""
    return f"{flag} {value}" if value or match.string.startswith(("'", '"'), match.end()) else flag


def tell(kind: str, message: object) -> None:
    print(f"crosstally: {kind}: {printable(_ARGUMENT.sub(_as_flag, str(message)))}", file=sys.stderr)
