"""Argument types and actions that several commands share."""

import argparse
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

_RANGES = re.compile(r"(-?\d+)\.\.(-?\d+)=(-?\d+)\.\.(-?\d+)")
_LONGEST_RANGE = 10**6


class UsageError(Exception):
    """Flags that do not go together, which argparse cannot tell. The exit status is the same as for its errors."""


class Once(argparse.Action):
    """A flag that must not be given again with another value, since only one would be used."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            advice = " To score several models, use crosstally compare." * (self.dest in ("pred", "score"))
            raise UsageError(f"{flag} was given more than once, but takes one value.{advice}")
        setattr(namespace, self.dest, value)


def pair(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def renamings(text: str) -> list[tuple[str, str]]:
    """From OLD=NEW pairs with commas between. A pair may be two ranges of whole numbers, as in 1..10=0..9."""
    pairs = []
    for old, new in map(pair, filter(None, text.split(","))):
        if not (ends := _RANGES.fullmatch(f"{old}={new}")):
            pairs.append((old.strip(), new))
            continue
        first, last, new_first, new_last = map(int, ends.groups())
        if not 0 <= last - first == new_last - new_first < _LONGEST_RANGE:
            raise argparse.ArgumentTypeError(
                f"{old} and {new} must rise, and be equally long, up to {_LONGEST_RANGE:,}"
            )
        pairs += [(str(first + step), str(new_first + step)) for step in range(last - first + 1)]
    return pairs


def at_least(least: int) -> Callable[[str], int]:
    """A whole number, which may be written 1e9, 1_000 or 1,000."""

    def parse(text: str) -> int:
        try:
            value = Decimal(re.sub(r",(?=\d{3}(?!\d))", "", text))
            if least <= value < 2**63 and value == int(value):
                return int(value)
        except InvalidOperation:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")

    return parse
