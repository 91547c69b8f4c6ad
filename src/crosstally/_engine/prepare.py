"""From the arguments of a call to a batch, and to the classes that its scores imply."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.types import Label
from .._inputs.arguments import Arguments
from .._inputs.batch import Batch
from .._inputs.encoder import Encoder
from .._inputs.scores import Threshold, check_threshold
from .dispatch import AnyBatch, as_batch, count_batch
from .spec import CountSpec
from .thresholds import FIRST_ROWS, check_positive, for_truth, with_two_classes


def prepare(
    given: Arguments, spec: CountSpec, threshold: Any = None, positive: Any = None, held: Sequence[Label] | None = None
) -> tuple[AnyBatch, CountSpec]:
    """The batch, and the spec to count it under. With scores, that always declares classes.

    An accumulator gives the classes that it has `held` so far.
    """
    _check_combination(given, spec, threshold, positive)
    if given.scores is None:
        return as_batch(given, spec), spec
    given = given._replace(names=given.names._replace(pred="scores"))
    if threshold is not None:
        sides, spec = _name_sides(given, Threshold(check_threshold(threshold)), positive, spec, held)
        return as_batch(given._replace(threshold=sides), spec), spec
    batch = as_batch(given, spec)
    classes = spec.declared or Axis(range(batch.width), "the first scores")
    if batch.width != classes.size:
        raise InputError(
            f"scores has shape {tuple(np.shape(given.scores))}, with {batch.width} classes along class_axis="
            f"{given.class_axis}, but {classes.source or 'num_classes or labels'} gave {classes.size}.",
            "pass one score for each class, in their order",
        )
    return batch, spec.declaring(classes)


def _name_sides(
    given: Arguments, threshold: Threshold, positive: Any, spec: CountSpec, held: Sequence[Label] | None
) -> tuple[Threshold, CountSpec]:
    truth: Any = None if spec.declared else as_batch(Arguments(given.truth, given.truth, where=given.where), spec)
    # An accumulator's first batch declares the classes for good, so all of it is looked at.
    first = truth.blocks(Encoder(), FIRST_ROWS) if isinstance(truth, Batch) and held is None else ()
    return with_two_classes(
        threshold, positive, spec, first, lambda: count_batch(truth, for_truth(spec)).counts().classes.labels, held
    )


def _check_combination(given: Arguments, spec: CountSpec, threshold: Any, positive: Any) -> None:
    if given.pred is not None and given.scores is not None:
        y_pred, scores = tuple(np.shape(given.pred)), tuple(np.shape(given.scores))
        raise InputError(f"Both y_pred, of shape {y_pred}, and scores, of shape {scores}, were given.", "pass only one")
    if given.pred is None and given.scores is None:
        raise InputError("There are no predictions.", "pass labels as y_pred", "logits or probabilities as scores=")
    if threshold is not None and given.scores is None:
        raise InputError("threshold= applies to scores=, but y_pred was given.", "pass the scores as scores=")
    check_positive(positive, threshold)
    if spec.top_k and (given.scores is None or threshold is not None):
        raise InputError("top_k needs scores= with a score for each class, not labels or one score a row.")
