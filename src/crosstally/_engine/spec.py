"""The options of a count, checked once."""

from dataclasses import dataclass
from typing import Any

from .._backends import NAMES
from .._core.checks import check_choice, whole_number
from .._core.counts import check_top_k, near_misses
from .._core.labels import as_label, check_one_kind, declared_labels
from .._core.types import Invalid, Keep, Label
from .._inputs.lookups import Classes

#: ``keep="auto"`` keeps as many cells as one matrix of this many classes has.
AUTO_CELLS = 4096
#: The kernels index a sheet with 32 bits.
MAX_CELLS, MAX_CLASSES = 65_000, 100_000_000
#: More distinct values than this are taken for ids or scores.
MAX_DISCOVERED = 1_000_000
#: Up to this many classes, cells are faster to count than margins, and small enough to reduce afterwards.
_CHEAP_CELLS = 64


@dataclass(frozen=True)
class Options:
    #: None if the classes are to be discovered.
    declared: Classes | None
    ignore: Label | None
    invalid: Invalid
    keep: Keep
    backend: str
    threads: int | None
    top_k: tuple[int, ...]
    #: Whether the labels come from a text file, where a word among numbers is merely unknown.
    untyped: bool = False
    #: A lower limit on discovered classes.
    class_limit: int | None = None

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
        top_k: Any,
    ) -> "Options":
        check_choice("invalid", invalid, ("raise", "wrong", "drop"))
        check_choice("keep", keep, ("auto", "cells", "margins"))
        check_choice("backend", backend, ("auto", *NAMES))
        ignore = as_label(ignore_index, "ignore_index")
        if ignore_index is not None and not isinstance(ignore, int | str):
            raise ValueError(f"ignore_index is {ignore_index!r}, but must be an integer or text.")
        threads = None if threads is None else whole_number("threads", threads, 1)
        options = cls(_declared(num_classes, labels), ignore, invalid, keep, backend, threads, check_top_k(top_k))
        if options.declared is not None:
            options.check_classes(options.declared)
        return options

    def check_classes(self, classes: Classes) -> None:
        if self.ignore is not None:
            check_one_kind([self.ignore, *classes.labels[:1]], "ignore_index and the labels")
        if self.declared is None:
            self.check_distinct(classes.size, "the labels")
        if self.keep == "cells" and classes.size > MAX_CELLS:
            raise ValueError(
                f'keep="cells" holds at most {MAX_CELLS:,} classes, not {classes.size:,}. Pass keep="margins".'
            )

    def check_distinct(self, values: int, name: str) -> None:
        if values > (limit := self.class_limit if self.class_limit and not self.declared else MAX_DISCOVERED):
            raise ValueError(
                f"There are more than {limit:,} distinct values in {name}, the limit on discovered classes. "
                "Are they ids or scores? If they are classes, pass num_classes or labels=."
            )

    @property
    def near_misses(self) -> int:
        return near_misses(self.top_k)

    def keeps_margins(self, classes: int, slices: int = 1) -> bool:
        """Whether the result holds margins only."""
        return self.keep == "margins" or (self.keep == "auto" and slices * classes**2 > AUTO_CELLS**2)

    def counts_margins(self, classes: int) -> bool:
        """Whether the kernels count margins only."""
        return self.keeps_margins(classes) and classes > _CHEAP_CELLS


def _declared(num_classes: Any, labels: Any) -> Classes | None:
    if num_classes is not None:
        num_classes = whole_number("num_classes", num_classes, 1)
        if num_classes > MAX_CLASSES:
            raise ValueError(f"num_classes is {num_classes:,}, but the limit is {MAX_CLASSES:,}.")
    if labels is None:
        return None if num_classes is None else Classes(range(num_classes))
    if num_classes is not None:
        raise ValueError("Pass num_classes or labels, not both: num_classes=K means labels=range(K).")
    classes = Classes(declared_labels(labels))
    if classes.size == 0:
        raise ValueError("labels is empty. List the classes, or leave it out to discover them.")
    return classes
