"""Which two classes a threshold decides between."""

from collections.abc import Callable, Iterable, Sequence

from ..._core.axis import Axis
from ..._core.errors import InputError, Words, show
from ..._core.labels import as_label, show_some, sorted_union
from ..._core.types import Label
from ..._inputs.block import Block
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.fields import Field, Role
from ..._inputs.query import Query
from ..rules.validation import validate

#: The rows of the truth that are looked at first for the two classes.
FIRST_ROWS = 2**14


def labels_in_truth(block: Block, query: Query) -> list[Label]:
    return validate(block.of_the_truth(), Axis(()), query.of_the_truth()).classes


def with_two_classes(
    query: Query,
    first: Iterable[Block],
    whole_truth: Callable[[], Sequence[Label]],
    held: Sequence[Label] | None = None,
) -> Query:
    """The query that declares the two classes, and has them as the sides of its thresholds.

    Undeclared classes come from the first block, if that settles them, and otherwise from a pass over the whole truth.
    An accumulator gives the classes that it has `held` so far.
    """
    positive = as_label(query.positive, "positive")
    classes = query.declared
    subject = "A sweep of one score a row"
    if not query.sweep:
        subject = Words("{threshold}")
    source = "the first batch"
    if not query.sweep:
        source = Words("{threshold} on the first batch")
    if classes is None:
        block = next(iter(first), None)
        if block:
            seen = {*labels_in_truth(block, query)}
        else:
            seen = set()
        presumed = len({*seen, positive} - {None}) > 1 or (positive is None and seen in ({0}, {1}))
        labels = sorted_union(seen if presumed else whole_truth(), held or ())
        if positive is not None and positive not in labels:
            labels = sorted_union(labels, [positive])
        # Later batches would lose their negative rows without an error, if those turned out not to be 0 or 1.
        risky = held is not None and positive is not None and query.invalid == "drop"
        if query.sweep and len(labels) < 2 and (positive is not None or set(labels) <= {1}):
            # A shard or a batch may well hold no negative. Its sweep takes that class from one that it is added to.
            query = query._replace(provisional=True)
            risky = False
            if not set(labels) <= {0, 1}:
                labels = (f"not {positive}" if isinstance(positive, str) else 0, *labels)
        if len(labels) < 2 and set(labels) <= {0, 1} and not risky:
            if labels and isinstance(labels[0], bool):
                labels = (False, True)
            else:
                labels = (0, 1)
        classes = Axis(labels, source)
        query = query._replace(presumed=presumed)
    listed = show_some(classes.labels)
    if classes.size != 2:
        if query.declared or positive is None:
            with_positive = ""
        else:
            with_positive = Words(", with {positive:{}},", show(positive).strip("'"))
        problem = Words("{} needs two classes, but these{} are {}.", subject, with_positive, listed)
        raise InputError(problem, Words("name both in {labels}"), *(["check its spelling"] if with_positive else []))
    if positive is None and set(classes.labels) != {0, 1}:
        raise InputError(Words("{} needs {positive} to say which of {} a high score stands for.", subject, listed))
    if (at := classes.position(1 if positive is None else positive)) == 2:
        raise InputError(f"positive is {show(positive)}, which is not among the classes ({listed}).")
    cuts = (model for model in query.dimensions.models if isinstance(model, Cut))
    models = tuple(cut._replace(negative=classes.labels[1 - at], positive=classes.labels[at]) for cut in cuts)
    return query.with_dimensions(models=models).declaring(classes)


def most_likely(query: Query) -> Query:
    """The query of a sweep that has had no scores."""
    if query.declared and query.positive is None and query.declared.consecutive != range(2):
        return query.with_dimensions(models=(ArgMax(Field("scores", Role.CLASS_SCORES)),))
    return with_two_classes(query.with_dimensions(models=(Cut(Field("scores", Role.SCORE), 0),)), (), tuple, ())
