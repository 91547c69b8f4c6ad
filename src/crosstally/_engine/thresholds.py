"""Which two classes a threshold decides between."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from .._core.axis import Axis
from .._core.errors import InputError, Words, show
from .._core.labels import as_label, show_some, sorted_union
from .._core.types import Label
from .._inputs.block import Block
from .._inputs.scores import Threshold
from .review import review
from .spec import CountSpec

#: The rows of the truth that are looked at first for the two classes.
FIRST_ROWS = 2**14


def check_positive(positive: Any, threshold: object, spec: CountSpec) -> None:
    if positive is not None and threshold is None and spec.sweep:
        problem = Words("{positive} goes with one score a row, but there is a score for each class.")
        raise InputError(problem, "pass that class's scores alone", "leave it out")
    if positive is not None and threshold is None:
        problem = Words("{positive} names the class that reaches {threshold}.")
        raise InputError(problem, Words("pass {threshold} too"), "leave it out")


def check_softmax(threshold: object, spec: CountSpec) -> None:
    if spec.softmax and threshold is not None:
        raise InputError(Words("{softmax:True} needs a score for each class, but there is one a row."), "leave it out")


def for_truth(spec: CountSpec) -> CountSpec:
    """The spec under which the truth is counted against itself, to find its labels."""
    return replace(spec, invalid="drop", third=None, top_k=(), sweep=None, softmax=None)


def truth_only(block: Block) -> Block:
    return block._replace(
        pred=block.truth,
        third=None,
        more=(),
        scores=None,
        positions=None,
        weights=None,
        names=block.names._replace(pred=block.names.truth),
    )


def labels_in_truth(block: Block, spec: CountSpec) -> list[Label]:
    return review(truth_only(block), Axis(()), for_truth(spec)).classes


def with_two_classes(
    threshold: Threshold,
    named: Any,
    spec: CountSpec,
    first: Iterable[Block],
    whole_truth: Callable[[], Sequence[Label]],
    held: Sequence[Label] | None = None,
) -> tuple[Threshold, CountSpec]:
    """The threshold with its sides named, and the spec that declares them.

    Undeclared classes come from the first block, if that settles them, and otherwise from a pass over the whole truth.
    An accumulator gives the classes that it has `held` so far.
    """
    positive, classes = as_label(named, "positive"), spec.declared
    subject = "A sweep of one score a row" if spec.sweep else Words("{threshold}")
    source = "the first batch" if spec.sweep else Words("{threshold} on the first batch")
    if classes is None:
        block = next(iter(first), None)
        seen = {*labels_in_truth(block, spec)} if block else set()
        presumed = len({*seen, positive} - {None}) > 1 or (positive is None and seen in ({0}, {1}))
        labels = sorted_union(seen if presumed else whole_truth(), held or ())
        if positive is not None and positive not in labels:
            labels = sorted_union(labels, [positive])
        # Later batches would lose their negative rows without an error, if those turned out not to be 0 or 1.
        risky = held is not None and positive is not None and spec.invalid == "drop"
        if spec.sweep and len(labels) < 2 and (positive is not None or set(labels) <= {1}):
            # A shard or a batch may well hold no negative. Its sweep takes that class from one that it is added to.
            spec, risky = replace(spec, provisional=True), False
            if not set(labels) <= {0, 1}:
                labels = (f"not {positive}" if isinstance(positive, str) else 0, *labels)
        if len(labels) < 2 and set(labels) <= {0, 1} and not risky:
            labels = (False, True) if labels and isinstance(labels[0], bool) else (0, 1)
        classes, spec = Axis(labels, source), replace(spec, presumed=presumed)
    listed = show_some(classes.labels)
    if classes.size != 2:
        with_positive = (
            "" if spec.declared or positive is None else Words(", with {positive:{}},", show(positive).strip("'"))
        )
        problem = Words("{} needs two classes, but these{} are {}.", subject, with_positive, listed)
        raise InputError(problem, Words("name both in {labels}"), *(["check its spelling"] if with_positive else []))
    if positive is None and set(classes.labels) != {0, 1}:
        raise InputError(Words("{} needs {positive} to say which of {} a high score stands for.", subject, listed))
    if (at := classes.position(1 if positive is None else positive)) == 2:
        raise InputError(f"positive is {show(positive)}, which is not among the classes ({listed}).")
    spec = replace(spec, positive=at) if spec.sweep else spec
    return threshold._replace(negative=classes.labels[1 - at], positive=classes.labels[at]), spec.declaring(classes)
