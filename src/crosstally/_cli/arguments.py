"""Argument types that several commands share."""

import argparse
from collections.abc import Callable
from decimal import Decimal, InvalidOperation


def at_least(least: int) -> Callable[[str], int]:
    """A whole number, which may be written 1e9, 1_000 or 1,000."""

    def parse(text: str) -> int:
        try:
            value = Decimal(text.replace(",", ""))
            if least <= value < 2**63 and value == int(value):
                return int(value)
        except InvalidOperation:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")

    return parse
