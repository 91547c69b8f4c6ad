"""The flags that choose rows, and those that slice them."""

import argparse
import re
from typing import Any

from .._core.errors import InputError
from .._files.text.tokens import number
from .._inputs.bands import Bands, bands
from .._inputs.periods import PERIODS, Periods, periods
from .arguments import UsageError, pair

_COMPARISON = re.compile(r"(.+?)\s*(<=|>=|!=|==|=|<|>)(.*)", re.DOTALL)
_LISTING = re.compile(r"([^<>=]+?)\s+(in|not in)\s+(.+)", re.DOTALL)
_SECOND_COMPARISON = re.compile(r"(\s(and|or)\s|[,&|]).*(<|>|!=)", re.IGNORECASE)
_BRACKETS = ("()", "[]")


def comparison(text: str) -> tuple[str, str, str]:
    """The column, the sign and the rest."""
    found = _LISTING.fullmatch(text)
    signed = _COMPARISON.fullmatch(text)
    # "logged in user=a" has a sign, and "note in a=b,c" cannot be told from it.
    if signed is not None:
        found = signed
    if found is None:
        raise argparse.ArgumentTypeError(
            f'{text!r} is not like split=test, "day>=2026-03-02" or "country in DE,FR". '
            "Quotes keep the shell from taking < and > for its own"
        )
    if found[2] == "=" and found[3][:1] in ("<", ">"):
        raise argparse.ArgumentTypeError(f"{text!r} has the sign ={found[3][0]}. Write {found[3][0]}=, or == for text")
    name, sign, value = found.groups()
    is_quoted = _unquoted(value) != value.strip()
    if sign == "<" and value.startswith(">"):
        raise argparse.ArgumentTypeError(f"{text!r} has the sign <>. Write !=")
    if _SECOND_COMPARISON.search(value) and not is_quoted:
        raise argparse.ArgumentTypeError(
            f"{text!r} has several comparisons. Give each its own --where, or put one value in single quotes"
        )
    if sign == "!=" and "," in value and not is_quoted:
        raise argparse.ArgumentTypeError(
            f'{text!r} has a comma. For several values write "{name} not in {value}", or put one in single quotes'
        )
    return name, sign, value


def where(comparisons: list[tuple[str, str, str]]) -> list[tuple[str, str, Any]]:
    """As the library takes it. A row may have any of the values that are given for one column with "=" or "in"."""
    listed: dict[tuple[str, str], list[str | None]] = {}
    bounds = []
    for name, sign, value in comparisons:
        if sign.startswith(("<", ">")):
            bounds.append((name, sign, _unquoted(value)))
            continue
        values = [value]
        if sign.endswith("in"):
            values = (value[1:-1] if value[0] + value[-1] in _BRACKETS else value).split(",")
        kept = "not in" if sign in ("!=", "not in") else "in"
        listed.setdefault((name, kept), []).extend(_unquoted(each) or None for each in values)
    return [*((name, sign, values) for (name, sign), values in listed.items()), *bounds]


def _unquoted(value: str) -> str:
    """Someone who is used to SQL writes "split != 'train'"."""
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] == "'":
        return value[1:-1]
    return value


def _periods(text: str) -> Periods:
    column, period = pair(text)
    if period.lower() not in PERIODS:
        raise argparse.ArgumentTypeError(f"{period!r} is not one of {', '.join(PERIODS)}")
    return periods(column, period.lower())  # type: ignore[arg-type]


def _bands(text: str) -> Bands:
    column, edges = pair(text)
    try:
        return bands(column, [number(edge.strip()) for edge in edges.split(",")])
    except InputError:
        raise argparse.ArgumentTypeError(f"{edges!r} is not up to 1,000 numbers that rise, such as 10,100") from None


def add_slices(parser: argparse.ArgumentParser, along_an_axis: bool = True) -> None:
    group = parser.add_argument_group("slices", "--by, --periods and --bands may be repeated and combined.")
    group.add_argument("--by", action="append", metavar="COLUMN", help="also score each value of this column apart")
    group.add_argument(
        "--periods",
        action="append",
        dest="by",
        type=_periods,
        metavar="COLUMN=PERIOD",
        help=f"also score each {', '.join(PERIODS[:-1])} or {PERIODS[-1]} of a column of times",
    )
    group.add_argument(
        "--bands",
        action="append",
        dest="by",
        type=_bands,
        metavar="COLUMN=A,B",
        help="also score each band between these edges",
    )
    if along_an_axis:
        group.add_argument(
            "--axis",
            type=int,
            metavar="N",
            help="in place of --by: score each position along this axis, as -1 for labels or 0 for images",
        )


def slices(arguments: argparse.Namespace) -> dict[str, Any]:
    """`by` or `axis`, as the library takes it, if either was given."""
    if getattr(arguments, "tags", None) and arguments.axis is None and arguments.by is None:
        arguments.axis = -1
    if getattr(arguments, "axis", None) is not None:
        if arguments.by:
            raise UsageError("--axis does not go with --by, --periods or --bands.")
        if arguments.flatten:
            raise UsageError("--axis and --flatten say opposite things.")
        return {"axis": arguments.axis}
    if getattr(arguments, "by", None) is None:
        return {}
    return {"by": arguments.by[0] if len(set(arguments.by)) == 1 else arguments.by}


def sliced_columns(arguments: argparse.Namespace) -> list[str]:
    return [key if isinstance(key, str) else key.column for key in getattr(arguments, "by", None) or ()]


def described(key: object) -> str:
    """For a page."""
    if isinstance(key, Periods):
        return f"{key.column} by {key.period}"
    if isinstance(key, Bands):
        return f"{key.column} in bands at {', '.join(map(str, key.edges))}"
    return str(key)
