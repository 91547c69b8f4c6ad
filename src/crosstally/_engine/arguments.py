"""From the arguments of a call to a batch, and to the classes that its scores imply."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core.types import Label
from .._inputs.lookups import Classes
from .._inputs.scores import Threshold, check_threshold
from .dispatch import AnyBatch, Call, as_batch, tally_anywhere
from .spec import Options
from .thresholds import binary_classes, check_positive


def prepare(call: Call, options: Options, held: Sequence[Label] | None = None) -> tuple[AnyBatch, Options]:
    """The batch, and the options to count it with. With scores, those always declare classes.

    `held` is given by an accumulator: the classes that it has so far.
    """
    _check_combination(call, options)
    if call.scores is None:
        return as_batch(call, options, None), options
    if call.threshold is not None:
        value = check_threshold(call.threshold)
        classes, sides = binary_classes(call.positive, options, partial(_truth_labels, call, options), held)
        return as_batch(call, options, Threshold(value, *sides)), _declaring(options, classes)
    batch = as_batch(call, options, None)
    classes = options.declared or Classes(range(batch.width), "the first scores")
    if batch.width != classes.size:
        raise ValueError(
            f"scores has shape {_shape(call.scores)}, with {batch.width} classes "
            f"along class_axis={call.class_axis}, but {classes.source or 'num_classes or labels'} gave {classes.size}. "
            "Pass one score for each class, in their order."
        )
    return batch, _declaring(options, classes)


def _shape(data: Any) -> tuple[int, ...]:
    return tuple(np.shape(data))


def _declaring(options: Options, classes: Classes) -> Options:
    if classes is not options.declared:
        options = replace(options, declared=classes)
        options.check_classes(classes)
    return options


def _check_combination(call: Call, options: Options) -> None:
    if call.y_pred is not None and call.scores is not None:
        y_pred, scores = _shape(call.y_pred), _shape(call.scores)
        raise ValueError(f"Both y_pred, of shape {y_pred}, and scores, of shape {scores}, were given. Pass only one.")
    if call.y_pred is None and call.scores is None:
        raise ValueError("There are no predictions. Pass labels as y_pred, or logits or probabilities as scores=.")
    if call.threshold is not None and call.scores is None:
        raise ValueError("threshold= applies to scores=, but y_pred was given. Pass the scores as scores=.")
    check_positive(call.positive, call.threshold)
    if options.top_k and (call.scores is None or call.threshold is not None):
        raise ValueError("top_k needs scores= with a score for each class, not labels or one score a row.")


def _truth_labels(call: Call, options: Options) -> Sequence[Label]:
    truth = as_batch(Call(call.y_true, call.y_true, where=call.where), options, None)
    return tally_anywhere(truth, replace(options, invalid="drop")).classes.labels
