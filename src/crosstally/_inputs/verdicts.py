"""Columns of right and wrong. They are counted as predictions of a truth that is always "right"."""

from .._core.types import Label

WRONG, RIGHT = VERDICTS = ("wrong", "right")
#: Inspect writes C for correct, I for incorrect, and N where there was no answer.
_SPELLINGS = {
    **dict.fromkeys(("1", "true", "c", "correct", "right", "yes", "pass"), RIGHT),
    **dict.fromkeys(("0", "false", "i", "n", "incorrect", "wrong", "no", "fail"), WRONG),
    **dict.fromkeys(("", "na", "n/a", "nan", "null", "none")),
}


def verdict_of(label: Label | None) -> str | None:
    """What is neither right, wrong nor missing stays as it is spelled, to be refused."""
    text = str(label)
    whole, _, fraction = text.strip().lower().partition(".")
    if fraction.strip("0"):
        return text
    return _SPELLINGS.get(whole, text)
