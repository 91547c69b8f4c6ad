"""From the arguments of a call to a batch, and to the classes that its scores imply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.types import Label
from .._inputs.arguments import Arguments
from .._inputs.batch import Batch
from .._inputs.class_labels import with_class_labels
from .._inputs.device import is_on_device
from .._inputs.encoder import Encoder
from .._inputs.label_tables import TableCheck
from .._inputs.layouts import with_axis, without_channel
from .._inputs.lazy import is_lazy
from .._inputs.pandas_order import check_order
from .._inputs.scores import Threshold, thresholds_of
from .dispatch import AnyBatch, as_batch, count_batch
from .score_names import by_their_names, column_names, first_truths
from .spec import CountSpec
from .thresholds import FIRST_ROWS, check_positive, check_softmax, for_truth, with_two_classes


def prepare(
    given: Arguments,
    spec: CountSpec,
    threshold: Any = None,
    positive: Any = None,
    held: Sequence[Label] | None = None,
    tables: TableCheck | None = None,
) -> tuple[AnyBatch, CountSpec]:
    """The batch, and the spec to count it under. With scores, that always declares classes.

    An accumulator gives the classes that it has `held` so far, and what it has seen of `tables` of labels.
    """
    _check_combination(given, spec, threshold, positive)
    if not spec.as_given and not given.are_plain:
        check_order(given)
        given = with_class_labels(given, spec.ignore)
    if given.axis is not None:
        given, length = with_axis(given)
        spec = replace(spec, positions=Axis(range(length)))
        spec.check_slices(spec.declared.size if spec.declared else 1, length)
    sides = None if threshold is None else thresholds_of(threshold, given.models)
    given = without_channel(given._replace(threshold=sides) if sides else given)
    if given.scores is not None and given.names.pred == "y_pred":
        given = given._replace(names=given.names._replace(pred="scores"))
    if sides is not None:
        sides, spec = _name_sides(given, sides, positive, spec, held)
        given = given._replace(threshold=sides)
    elif given.scores is not None:
        given, spec = _with_named_scores(given, spec)
    batch = as_batch(given, spec)
    if given.scores is not None and sides is None:
        subject = f"scores has shape {tuple(np.shape(given.scores))}, with"
        spec = with_score_classes(spec, batch.width, subject, given.class_axis)
    is_vector = isinstance(batch, Batch) and len(batch.shape) == 1 and batch.lengths is None
    if not spec.as_given and not (is_vector and tables is None):
        tables = tables or TableCheck()
        tables.see(given, batch)
        tables.check_on_host()
    return batch, spec


def _with_named_scores(given: Arguments, spec: CountSpec) -> tuple[Arguments, CountSpec]:
    """A frame of scores with its columns in the order of the classes."""
    keys = column_names(given.scores)
    if keys is None or given.class_axis not in (1, -1):
        return given, spec

    def truths() -> list[Label]:
        if is_lazy(given.truth) or is_on_device(given.truth):
            return list(count_batch(as_batch(_truth_only(given), spec), for_truth(spec)).counts().classes.labels)
        return first_truths(Batch(Arguments(given.truth, given.truth, names=given.names)))

    order, spec = by_their_names(list(map(str, keys)), spec, truths)
    if order != sorted(order):
        chosen = [keys[column] for column in order]
        given = given._replace(
            scores=given.scores.select(chosen) if hasattr(given.scores, "select") else given.scores[chosen]
        )
    return given, spec


def is_empty(data: Any) -> bool:
    return not is_lazy(data) and (
        0 in data.shape if hasattr(data, "shape") else hasattr(data, "__len__") and not len(data)
    )


def with_score_classes(spec: CountSpec, width: int, subject: str, class_axis: int | None = None) -> CountSpec:
    """The spec that declares a class for each of a row's scores."""
    classes = spec.declared or Axis(range(width), "the first scores")
    if width != classes.size:
        along = "" if class_axis is None else f" along class_axis={class_axis}"
        raise InputError(
            f"{subject} {width} classes{along}, but {classes.source or 'num_classes or labels'} gave {classes.size}.",
            "pass one score for each class, in their order",
        )
    return spec.declaring(classes)


def _name_sides(
    given: Arguments, threshold: Threshold, positive: Any, spec: CountSpec, held: Sequence[Label] | None
) -> tuple[Threshold, CountSpec]:
    truth: Any = None if spec.declared else as_batch(_truth_only(given), for_truth(spec))
    # An accumulator's first batch declares the classes for good, so all of it is looked at.
    first = truth.blocks(Encoder(), FIRST_ROWS) if isinstance(truth, Batch) and held is None else ()
    return with_two_classes(
        threshold, positive, spec, first, lambda: count_batch(truth, for_truth(spec)).counts().classes.labels, held
    )


def _truth_only(given: Arguments) -> Arguments:
    names = given.names._replace(pred=given.names.truth, more=())
    return Arguments(given.truth, given.truth, where=given.where, names=names)


def _check_combination(given: Arguments, spec: CountSpec, threshold: Any, positive: Any) -> None:
    if given.pred is not None and given.scores is not None:
        y_pred, scores = tuple(np.shape(given.pred)), tuple(np.shape(given.scores))
        raise InputError(f"Both y_pred, of shape {y_pred}, and scores, of shape {scores}, were given.", "pass only one")
    if given.pred is None and given.scores is None:
        raise InputError("There are no predictions.", "pass labels as y_pred", "logits or probabilities as scores=")
    if threshold is not None and given.scores is None:
        raise InputError("threshold= applies to scores=, but y_pred was given.", "pass the scores as scores=")
    check_positive(positive, threshold, spec)
    check_softmax(threshold, spec)
    if spec.top_k and (given.scores is None or threshold is not None):
        raise InputError("top_k needs scores= with a score for each class, not labels or one score a row.")
