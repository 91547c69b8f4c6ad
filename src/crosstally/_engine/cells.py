"""Apply the rules about classes to a `Joint`, and lay its counts out as results."""

from typing import NamedTuple

import numpy as np

from crosstally_kernels.plan import SINKS, Plan, Rows

from .._backends.numpy_backend import count_labels
from .._core.counts import Record
from .._core.labels import sorted_keys, sorted_union
from .._core.sheet import Sheet
from .._core.types import Array, Label
from .._inputs.batch import Batch, Names
from .._inputs.columns import Dictionary, from_array
from .._inputs.lookups import Classes
from .combinations import Joint
from .review import review
from .spec import Options

#: The counters of all slices together: 1 GB.
MAX_COUNTERS = 2**27


def review_joint(joint: Joint, options: Options, names: Names) -> list[Label]:
    """Like `review`. The position in an error is that of an entry."""
    if len(joint.rows) == 0:
        return []
    truth, pred, *third = (from_array(c.values, "", dictionary=c.dictionary) for c in joint.columns)
    batch = Batch(truth, pred, third=third[0] if third else None, names=names)
    return review(batch.read((slice(0, batch.size),)), options.declared or Classes(()), options)


class Cells(NamedTuple):
    """The entries of a `Joint` that are not ignored, as class indices. A prediction of K is no answer."""

    options: Options
    classes: Classes
    truth: Array
    preds: list[Array]
    #: Rows or weights; none for an entry that is dropped.
    amounts: Array
    dropped: Array
    weighted: bool
    #: Each entry's index among the slices, and those.
    groups: Array
    keys: Dictionary

    @classmethod
    def resolve(cls, joint: Joint | None, options: Options, names: Names) -> "Cells":
        if joint is None:
            joint = Joint((np.zeros(0, np.int32),) * 3, ((),) * 3, np.zeros(0, np.int64), None)
        found = review_joint(joint, options, names)
        classes = options.declared or Classes(sorted_union(found))
        options.check_classes(classes)
        if options.ignore is not None:
            joint = joint.without_truth(lambda value: value == options.ignore)
        truth, *preds = (_indices(joint, side, classes.index) for side in range(names.sides))
        dropped = np.zeros(len(truth), bool)
        if options.invalid == "drop":
            dropped = np.maximum.reduce([truth, *preds]) == classes.size
        amounts = np.where(dropped, 0, joint.rows if joint.weights is None else joint.weights)
        keys: Dictionary = ()
        groups = np.zeros(len(truth), np.intp)
        if len(joint.codes) > names.sides:
            keys = sorted_keys(joint.values[2], names.third)
            groups = _indices(joint, 2, {key: index for index, key in enumerate(keys)})
        weighted = joint.weights is not None
        return cls(options, classes, truth, preds, amounts, joint.rows * dropped, weighted, groups, keys)

    def pooled(self, model: int = 0) -> Record:
        margins = self.options.keeps_margins(self.classes.size)
        return self._records(self.preds[model], np.zeros_like(self.groups), 1, margins)[0]

    def by_slice(self) -> dict[Label | None, Record]:
        slices, k = len(self.keys), self.classes.size
        margins = self.options.keeps_margins(k, slices)
        if slices * Sheet.counters(k, margins) > MAX_COUNTERS:
            raise ValueError(
                f"{slices:,} slices of {k:,} classes need more than {MAX_COUNTERS:,} counters, the limit. "
                + ("Use fewer slices." if margins else 'Pass keep="margins".')
            )
        return dict(zip(self.keys, self._records(self.preds[0], self.groups, slices, margins), strict=True))

    def _records(self, pred: Array, groups: Array, slices: int, margins: bool) -> list[Record]:
        k, options, labels = self.classes.size, self.options, tuple(self.classes.labels)
        layout, live = Sheet(k, margins, self.amounts.dtype), self.dropped == 0
        size = layout.stray
        counters, dropped = np.zeros(slices * size + SINKS, self.amounts.dtype), np.zeros(slices, np.int64)
        plan = Plan(k, slices * size, 0, k - 1, 0, 0, k - 1, 0, 0, 0, 1, 0, 1, 0, slices - 1)
        rows = Rows(self.truth[live], pred[live], None, None, None, groups[live])
        count_labels(rows, self.amounts[live], counters, margins, plan)
        np.add.at(dropped, groups, self.dropped)
        ordered = options.declared is not None
        return [
            Record(labels, layout.over(counters[index * size :]), ordered, options.ignore, lost, (), self.weighted)
            for index, lost in enumerate(dropped.tolist())
        ]


def _indices(joint: Joint, column: int, index: dict[Label | None, int]) -> Array:
    return np.array([index.get(value, len(index)) for value in joint.values[column]], np.intp)[joint.codes[column]]
