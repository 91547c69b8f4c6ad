"""Truth and predictions that are coded differently, as the counts show."""

from .._core.counts import Counts
from .._core.errors import InputError, Words
from .._core.labels import show_some


def check_overlap(counts: Counts) -> None:
    """Refuse sides that each have several labels and share none, unless the classes were declared.

    One label against another is what a tiny batch that is all wrong gives.
    """
    # The first counter holds hits, in either layout, and spares most small calls a look at the rest.
    if counts.ordered or counts.classes.size < 4 or counts.sheet[0]:
        return
    if (counts.body[0] if counts.margins else counts.body.diagonal()).any():
        return
    _, misses, predicted, unanswered = counts.as_margins().table > 0
    actual = misses | unanswered
    if actual.sum() > 1 and predicted.sum() > 1 and not (actual & predicted).any():
        truth, pred = (show_some(counts.classes.where(side).labels) for side in (actual, predicted))
        raise InputError(
            f"The truth ({truth}) and the predictions ({pred}) share no label.",
            "check that these are the right columns, and code them alike",
            Words("if every row is indeed wrong, list all the classes in {labels}"),
        )
