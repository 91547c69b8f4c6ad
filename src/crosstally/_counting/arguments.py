"""From the arguments of a call to a batch, and to the classes that its scores imply."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import choose, choose_for_device
from .._inputs.batch import Batch, Names
from .._inputs.classes import Classes
from .._inputs.device import DeviceBatch, device_batch, is_on_device
from .._inputs.labels import as_label, show, show_some, sorted_union
from .._inputs.lazy import LazyBatch, is_lazy
from .._inputs.scores import Threshold, check_threshold
from .._types import Label
from .cells import Cells
from .cluster import count_lazy
from .crossing import Crossing, cross_batch
from .device_tally import tally_on_device
from .options import Options
from .tally import Tally
from .threads import tally_batch

AnyBatch: TypeAlias = Batch | DeviceBatch | LazyBatch


class Call(NamedTuple):
    y_true: Any
    y_pred: Any
    scores: Any = None
    where: Any = None
    sample_weight: Any = None
    third: Any = None
    class_axis: int = -1
    threshold: float | None = None
    positive: Any = None
    names: Names = Names()


def prepare(call: Call, options: Options, held: Sequence[Label] | None = None) -> tuple[AnyBatch, Options]:
    """The batch, and the options to count it with. With scores, those always declare classes.

    `held` is given by an accumulator: the classes that it has so far.
    """
    _check_combination(call, options)
    if call.scores is None:
        return _batch(call, options, None), options
    if call.threshold is not None:
        value = check_threshold(call.threshold)
        classes, positive = binary_classes(call.positive, options, partial(_truth_labels, call, options), held)
        (negative,) = (label for label in classes.labels if label != positive)
        return _batch(call, options, Threshold(value, negative, positive)), _declaring(options, classes)
    batch = _batch(call, options, None)
    classes = options.declared or Classes(range(batch.width), "the first scores")
    if batch.width != classes.size:
        raise ValueError(
            f"scores has shape {_shape(call.scores)}, with {batch.width} classes "
            f"along class_axis={call.class_axis}, but {classes.source or 'num_classes or labels'} gave {classes.size}. "
            "Pass one score for each class, in their order."
        )
    return batch, _declaring(options, classes)


def tally_anywhere(batch: AnyBatch, options: Options) -> Tally:
    """Count a batch from nothing, wherever it lives."""
    if isinstance(batch, DeviceBatch):
        return tally_on_device(batch, options)
    if isinstance(batch, LazyBatch):
        return count_lazy(
            batch, partial(_on_partition, tally_anywhere, batch.settings, options), partial(Tally, options)
        )
    return tally_batch(batch, options, choose(options.backend, batch.work))


def count_cells(call: Call, options: Options) -> Cells:
    """Count a call that has a third column."""
    batch, options = prepare(call, options)
    if isinstance(batch, LazyBatch):
        count = partial(_on_partition, cross_batch, batch.settings, options)
        crossing = count_lazy(batch, count, partial(Crossing, options, call.names))
    else:
        assert isinstance(batch, Batch)
        crossing = cross_batch(batch, options)
    return Cells.resolve(crossing.result(), options, call.names)


def _on_partition(count: Callable[[Any, Options], Any], settings: Any, options: Options, columns: Sequence[Any]) -> Any:
    """Count one partition of a `LazyBatch`. The cluster's own threads run these side by side."""
    class_axis, threshold, names = settings
    call = Call(*columns)._replace(class_axis=class_axis, names=names)
    return count(_batch(call, options, threshold), replace(options, threads=options.threads or 1))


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
    if call.positive is not None and call.threshold is None:
        raise ValueError("positive= names the class that reaches threshold=. Pass threshold= too, or leave it out.")
    if options.top_k and (call.scores is None or call.threshold is not None):
        raise ValueError("top_k needs scores= with a score for each class, not labels or one score a row.")


def _batch(call: Call, options: Options, threshold: Threshold | None) -> AnyBatch:
    data = call[:6]
    if any(map(is_lazy, data)):
        return LazyBatch(data, call.class_axis, threshold, call.names)
    if not any(map(is_on_device, data)):
        return Batch(*data, call.class_axis, threshold, call.names)
    if call.third is not None:
        raise ValueError("count_by and compare take arrays on the host, not on a CUDA device. Copy them there first.")
    return device_batch(choose_for_device(options.backend), *call[:5], call.class_axis, threshold)


def _truth_labels(call: Call, options: Options) -> Sequence[Label]:
    truth = _batch(Call(call.y_true, call.y_true, where=call.where), options, None)
    return tally_anywhere(truth, replace(options, invalid="drop")).classes.labels


def binary_classes(
    named: Any, options: Options, in_truth: Callable[[], Sequence[Label]], held: Sequence[Label] | None = None
) -> tuple[Classes, Label]:
    """The two classes of a thresholded count, and the positive one."""
    positive, classes = as_label(named, "positive"), options.declared
    if classes is None:
        labels = sorted_union(in_truth(), held or ())
        if positive is not None and positive not in labels:
            labels = sorted_union(labels, [positive])
        # Later batches would lose their negative rows without an error, if those turned out not to be 0 or 1.
        risky = held is not None and positive is not None and options.invalid == "drop"
        if len(labels) < 2 and set(labels) <= {0, 1} and not risky:
            labels = (False, True) if labels and isinstance(labels[0], bool) else (0, 1)
        classes = Classes(labels, "threshold= on the first batch")
    listed = show_some(classes.labels)
    if classes.size != 2:
        with_positive = "" if options.declared or positive is None else f", with positive={show(positive)},"
        raise ValueError(f"threshold= needs two classes, but these{with_positive} are {listed}. Name both in labels=.")
    if positive is None and set(classes.labels) != {0, 1}:
        raise ValueError(f"threshold= needs positive= to say which of {listed} a high score stands for.")
    if positive is not None and positive not in classes.index:
        raise ValueError(f"positive is {show(positive)}, which is not among the classes ({listed}).")
    return classes, classes.labels[classes.index[1 if positive is None else positive]]
