"""Numbers, labels and tables as terminal text."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import repeat, takewhile
from typing import Any

#: Prose is wrapped at this many columns.
WIDTH = 88


def percent(share: float) -> str:
    """Two decimals, or as many more as it takes not to round to 0% or 100%."""
    if math.isnan(share):
        return "n/a"
    gap = min(share, 1 - share)
    if gap <= 0 or gap >= 1e-4:
        digits = 2
    else:
        digits = min(14, -math.floor(math.log10(gap)) - 2)
    return f"{share:.{digits}%}"


def decimal(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:.4f}"


def ratio(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    if value >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def span(low: float, high: float, style: Callable[[float], str]) -> str:
    if math.isnan(low):
        return ""
    return f"{style(low)} to {style(high)}"


def p_value(value: float) -> str:
    if value < 1e-4:
        return "p < 0.0001"
    return f"p = {value:.2g}"


def amount(value: float) -> str:
    """A number of rows, or a weight."""
    if isinstance(value, int):
        return f"{value:,}"
    if value >= 1:
        return f"{value:,.2f}"
    return f"{value:.3g}"


def size_of(total: float, weighted: bool, rows: int | None) -> str:
    """The rows, and any total weight, each by its name."""
    if not weighted and isinstance(total, int):
        return f"{total:,} rows"
    if rows is None:
        return f"Total weight {amount(total)}"
    return f"{rows:,} rows, total weight {amount(total)}"


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def name(label: object, most: int = 40) -> str:
    """A label for a table: bare where that is unambiguous, and cut in the middle if it is long."""
    text = str(label)
    if not text or not text.isprintable() or text != text.strip():
        text = repr(label)
    if len(text) <= most:
        return text
    return f"{text[: most // 2 - 1]}...{text[2 - most // 2 :]}"


def namer(labels: Sequence[Any], most: int = 40) -> Callable[[object], str]:
    """Like `name`, except that labels which would be cut to the same text show the part in which they differ."""
    alike = defaultdict(list)
    special = {}
    for label in (
        ()
        if isinstance(labels, range)
        else {each for each in labels if isinstance(each, str) and len(repr(each)) > most}
    ):
        alike[name(label, most)].append(label)
    for group in (sorted(group) for group in alike.values() if len(group) > 1):
        start = max(sum(1 for _ in takewhile(bool, map(str.__eq__, group[0], group[-1]))) - most // 5, 0)
        parts = [printable(f"{text[: most // 4]}...{text[start : start + most // 2]}...") for text in group]
        for number, (label, part) in enumerate(zip(group, parts, strict=True), 1):
            if parts.count(part) == 1:
                special[label] = part
            else:
                special[label] = f"{part}({number})"
    return lambda label: special.get(label) or name(label, most)  # type: ignore[call-overload]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Align the columns to the right, except those listed in `left`."""
    columns = []
    for at, cells in enumerate(zip(*rows, strict=True)):
        pad = str.ljust if at in left else str.rjust
        is_plain = "".join(cells).isascii()
        width = max(map(len if is_plain else _width, cells))
        columns.append(map(pad, cells, repeat(width) if is_plain else [width + len(c) - _width(c) for c in cells]))
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
