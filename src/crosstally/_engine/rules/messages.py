"""What an error says of a bad label or weight, and what it advises."""

from datetime import date

from ..._core.axis import Axis
from ..._core.errors import InputError, Place, Words, show
from ..._core.labels import show_some, with_type
from ..._core.types import Label
from ..._inputs.query import Query
from .coding.remedies import as_labels


def is_other_kind(value: Label, classes: Axis, query: Query) -> bool:
    return classes.size > 0 and isinstance(value, str) != classes.is_text and not query.untyped


_RENAME = Words("rename the predictions with {map_pred!s}")


def label_error(place: Place, value: Label | None, is_truth: bool, classes: Axis, query: Query) -> InputError:
    problem, *remedies = _diagnosis(place, value, is_truth, classes, query)
    return InputError(problem, *remedies, place=place, value=value)


def _diagnosis(place: Place, value: Label | None, is_truth: bool, classes: Axis, query: Query) -> tuple[str, ...]:
    """What is wrong with `value`, and then the remedies."""
    excuse = Words("pass {invalid:drop}" if is_truth or query.sweep else "pass {invalid:wrong} or {invalid:drop}")
    shown = show(value)
    listed = show_some(classes.labels)
    if value is None:
        is_score = place.argument == "scores" and not place.source
        return "has a NaN score." if is_score else "is missing (empty, None, NaN or null).", "fill it in", excuse
    if isinstance(value, date):
        return f"is {with_type(value)}, but a label is an integer, a bool or text.", "convert it first"
    if is_other_kind(value, classes, query):
        problem = f"is {with_type(value)}, but the classes are like {with_type(classes.labels[0])}."
        if classes.source:
            return problem, Words("name the classes in {labels}")
        return f"{problem} Text never matches a number.", "convert them to one type", *[_RENAME] * (not is_truth)
    if isinstance(value, float) and len(query.dimensions.models) > 1 and not query.dimensions.has_verdicts:
        return f"is {value}, which is not a whole number.", Words(
            "scores are compared at a {threshold}, or by {metric:roc_auc}; "
            "classes that are fractions must be listed in {labels}"
        )
    if isinstance(value, float) and not query.dimensions.has_verdicts:
        return f"is {value}, which is not a whole number.", Words(
            "probabilities and logits go in {scores}, or one a row with {threshold}; "
            "classes that are fractions must be listed in {labels}"
        )
    if query.dimensions.has_verdicts:
        problem = f"is {shown}, but a column of right and wrong holds 1 and 0, or True and False."
        return problem, "make a column that says which rows are right"
    if query.presumed:
        problem = Words("is {}, but a threshold needs two classes, and those so far are {}.", shown, listed)
        return problem, Words("name both in {labels}")
    if value == query.ignore:
        return Words("is {}, which is {ignore_index!s} and so not a class.", shown), "declare it as a class", excuse
    if classes.source:
        problem = Words("is {}, but {} gave the classes {}.", shown, classes.source, listed)
        if is_truth and value == classes.size and classes.labels == range(classes.size):
            # Skipping or dropping the highest class would leave all the others shifted.
            shifted = Words("if the classes are numbered from 1, pass {}", as_labels(range(1, classes.size + 1)))
            return problem, shifted, Words("if {} marks rows to skip, pass {ignore_index:{}}", value, value)
        return problem, Words("declare the classes, pass {ignore_index!s}"), excuse
    if not isinstance(classes.labels, range):
        return f"is {shown}, which is not in labels ({listed}).", "add it there", excuse
    fix = Words("raise {num_classes!s}" if isinstance(value, int) and value > 0 else "list the classes in {labels}")
    problem = Words("is {}, but {num_classes:{}} allows 0 to {}.", shown, classes.size, classes.size - 1)
    return problem, Words("{}, pass {ignore_index:{}}", fix, value) if is_truth else fix, excuse
