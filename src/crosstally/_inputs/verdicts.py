"""Columns of right and wrong. They are counted as predictions of a truth that is always "right"."""

import numpy as np

from .._core.types import Label
from .codes import Codes, factorize

WRONG, RIGHT = VERDICTS = ("wrong", "right")
#: Inspect writes C for correct, I for incorrect, and N where there was no answer.
_SPELLINGS = {
    **dict.fromkeys(("1", "true", "c", "correct", "right", "yes", "pass"), RIGHT),
    **dict.fromkeys(("0", "false", "i", "n", "incorrect", "wrong", "no", "fail"), WRONG),
    **dict.fromkeys(("", "na", "n/a", "nan", "null", "none")),
}


def _verdict(label: Label | None) -> str | None:
    whole, _, fraction = (text := str(label)).strip().lower().partition(".")
    return text if fraction.strip("0") else _SPELLINGS.get(whole, text)


def as_verdicts(codes: Codes) -> Codes:
    """What is neither right, wrong nor missing stays as it is spelled, to be refused."""
    return factorize(codes).mapped(_verdict)


def all_right(like: Codes) -> Codes:
    return Codes(np.zeros(len(like.values), np.uint8), (RIGHT,))
