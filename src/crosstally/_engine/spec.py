"""What to count, and under which options, checked once."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from .._backends import NAMES
from .._core.axis import Axis
from .._core.checks import check_choice, check_top_k, whole_number
from .._core.counts import Counts, matrix_size
from .._core.errors import InputError, Words
from .._core.labels import as_label, check_one_kind, declared_labels
from .._core.types import Invalid, Keep, Label

#: ``keep="auto"`` keeps as many cells as one matrix of this many classes has.
AUTO_CELLS = 4096
#: The kernels index a sheet with 32 bits.
MAX_CELLS = 65_000
#: The metrics of this many classes can be computed in about 4 GB.
MAX_CLASSES = 20_000_000
#: More distinct values than this are taken for ids or scores.
MAX_DISCOVERED = 1_000_000
#: The counters of all slices together, which take 1 GB.
MAX_COUNTERS = 2**27
#: Up to this many cells are faster to count than margins, and few enough to reduce afterwards.
_CHEAP_CELLS = 64**2

Third: TypeAlias = Literal["slices", "model", "model combinations", "lineup"]


@dataclass(frozen=True)
class CountSpec:
    #: None if the classes are to be discovered.
    declared: Axis | None
    ignore: Label | None
    invalid: Invalid
    keep: Keep
    backend: str
    threads: int | None
    top_k: tuple[int, ...]
    #: What a third column holds. Of a second model, either its matrix is wanted, or every combination with the first.
    #: A lineup has any number of `models`, and may have slices after them.
    third: Third | None = None
    models: int = 1
    #: The slices, where they are the positions along an axis.
    positions: Axis | None = None
    #: Whether to count every threshold, and how. "fine" is the second pass of "auto", where the grid was too coarse.
    sweep: Literal["auto", "exact", "grid", "fine"] | None = None
    #: For a sweep of a score for each class: whether to take their softmax. None accepts probabilities only.
    softmax: bool | None = None
    #: For a sweep of one score a row: the position of the positive class, and whether the other one is a stand-in.
    positive: int | None = None
    provisional: bool = False
    #: Whether a threshold's two classes came from the first rows only. A third one is then an error in any case.
    presumed: bool = False
    #: Whether the labels come from a text file, where a word among numbers is merely unknown.
    untyped: bool = False
    #: Whether fractions may be discovered as classes.
    fractions: bool = False
    #: A lower limit on discovered classes.
    class_limit: int | None = None
    #: Whether to count what is given even if it most likely means something else, as a drop-in must.
    as_given: bool = False

    @classmethod
    def check(
        cls,
        num_classes: Any,
        labels: Any,
        ignore_index: Any,
        invalid: Invalid,
        keep: Keep,
        backend: str,
        threads: Any,
        top_k: Any = None,
        third: Third | None = None,
    ) -> "CountSpec":
        check_choice("invalid", invalid, ("raise", "wrong", "drop"))
        check_choice("keep", keep, ("auto", "cells", "margins"))
        check_choice("backend", backend, ("auto", *NAMES))
        ignore = as_label(ignore_index, "ignore_index")
        if ignore_index is not None and not isinstance(ignore, int | str):
            raise InputError(Words("{ignore_index!s} is {!r}, but must be an integer or text.", ignore_index))
        threads = None if threads is None else whole_number("threads", threads, 1)
        spec = cls(_declared(num_classes, labels), ignore, invalid, keep, backend, threads, check_top_k(top_k), third)
        if spec.declared is not None:
            spec.check_classes(spec.declared)
        return spec

    @property
    def sides(self) -> int:
        """The columns that hold labels: the truth, and each model's predictions."""
        return 2 if self.third in (None, "slices") else 1 + self.models if self.third == "lineup" else 3

    @property
    def paired(self) -> bool:
        return self.third in ("model", "model combinations")

    def declaring(self, classes: Axis) -> "CountSpec":
        if classes is self.declared:
            return self
        spec = replace(self, declared=classes)
        spec.check_classes(classes)
        return spec

    def check_classes(self, classes: Axis) -> None:
        if self.ignore is not None:
            check_one_kind([self.ignore, *classes.labels[:1]], Words("{ignore_index!s} and the labels"))
        if self.declared is None:
            self.check_distinct(classes.size, "the labels")
        if self.keep == "cells" and classes.size > MAX_CELLS:
            problem = Words("{keep:cells} holds at most {:,} classes, not {:,}.", MAX_CELLS, classes.size)
            raise InputError(problem, Words("pass {keep:margins}"))

    def check_distinct(self, values: int, name: str) -> None:
        if values > (limit := self.class_limit if self.class_limit and not self.declared else MAX_DISCOVERED):
            raise InputError(
                f"There are more than {limit:,} distinct values in {name}, the limit on discovered classes. "
                "Are they ids or scores?",
                Words("if they are classes, pass {num_classes!s} or {labels}"),
            )

    def check_slices(self, classes: int, slices: int) -> None:
        self.check_distinct(slices, "the slices")
        if self.counters(classes, slices) > MAX_COUNTERS:
            remedy = "use fewer slices" if self.keeps_margins(classes, slices) else Words("pass {keep:margins}")
            problem = f"{slices:,} slices of {classes:,} classes need more than {MAX_COUNTERS:,} counters, the limit."
            raise InputError(problem, remedy)

    def keeps_margins(self, classes: int, slices: int = 1) -> bool:
        """Whether the result holds margins only."""
        return self.keep == "margins" or (self.keep == "auto" and slices * classes**2 > AUTO_CELLS**2)

    def counts_margins(self, classes: int, slices: int = 1) -> bool:
        """Whether the kernels count margins only."""
        return self.keeps_margins(classes, slices) and slices * classes**2 > _CHEAP_CELLS

    def counters(self, classes: int, slices: int = 1) -> int:
        return slices * matrix_size(classes, self.counts_margins(classes, slices))

    def zeros(self, classes: Axis, dtype: Any = np.int64) -> Counts:
        """Counts of no rows."""
        slices = (self.positions or Axis(())) if self.third == "slices" else None
        return Counts(
            classes,
            self.counts_margins(classes.size, 1 if slices is None else slices.size),
            dtype,
            slices,
            ordered=self.declared is not None,
            ignore_index=self.ignore,
            top_k=self.top_k,
        )


def _declared(num_classes: Any, labels: Any) -> Axis | None:
    if num_classes is not None:
        num_classes = whole_number("num_classes", num_classes, 1)
        if num_classes > MAX_CLASSES:
            raise InputError(Words("{num_classes!s} is {:,}, but the limit is {:,}.", num_classes, MAX_CLASSES))
    if labels is None:
        return None if num_classes is None else Axis(range(num_classes))
    if num_classes is not None:
        raise InputError("Pass num_classes or labels, not both: num_classes=K means labels=range(K).")
    classes = Axis(declared_labels(labels))
    if classes.size == 0:
        raise InputError("labels is empty.", "list the classes", "leave it out to discover them")
    return classes
