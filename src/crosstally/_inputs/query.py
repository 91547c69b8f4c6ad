"""A question: its dimensions, the rules for bad rows, and what is kept. It is built and checked once."""

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

from .._core.axis import Axis
from .._core.checks import check_choice, check_top_k, whole_number
from .._core.errors import InputError, Words
from .._core.labels import MAX_CLASSES, as_label, check_one_kind, declared_labels
from .._core.sizes import matrix_size
from .._core.types import BACKENDS, Invalid, Keep, Label
from .dimensions import Along, ArgMax, Cut, Dimensions

#: ``keep="auto"`` keeps as many cells as one matrix of this many classes has.
AUTO_CELLS = 4096
#: The kernels index a buffer with 32 bits.
MAX_CELLS = 65_000
#: More distinct values than this are taken for ids or scores.
MAX_DISCOVERED = 1_000_000
#: The counters of all slices together, which take 1 GB.
MAX_COUNTERS = 2**27
#: Up to this many cells are faster to count than margins, and few enough to reduce afterwards.
_CHEAP_CELLS = 64**2


class Query(NamedTuple):
    dimensions: Dimensions

    # The rules for rows.
    #: The classes. None if they are to be discovered.
    declared: Axis | None = None
    ignore: Label | None = None
    invalid: Invalid = "raise"
    #: The class that a high score stands for, as the caller has named it.
    positive: Any = None

    # What is kept.
    keep: Keep = "auto"
    top_k: tuple[int, ...] = ()
    #: Of several models together: which of them are right in a row, or all that they predict.
    joint: Literal["agreement", "cells"] = "agreement"
    #: How the scores of a sweep are held. "fine" is the second pass of "auto", where the grid was too coarse.
    sweep: Literal["auto", "exact", "grid", "fine"] | None = None
    #: For a sweep of a score for each class: whether to take their softmax. None accepts probabilities only.
    softmax: bool | None = None

    # How it is run.
    backend: str = "auto"
    threads: int | None = None
    #: Whether to count what is given even if it most likely means something else, as a drop-in must.
    as_given: bool = False
    #: Whether the counters outlast the call, so that they must not hold on to the caller's arrays.
    is_open: bool = False

    # What the source and its first rows have shown.
    #: Whether a sweep's negative class is only a stand-in.
    provisional: bool = False
    #: Whether the two classes are right and wrong, or came from the first rows. A third is then always an error.
    presumed: bool = False
    #: Whether the labels come from a text file, where a word among numbers is merely unknown.
    untyped: bool = False
    #: Whether fractions may be discovered as classes.
    fractions: bool = False
    #: A lower limit on discovered classes.
    class_limit: int | None = None

    @classmethod
    def of(
        cls,
        dimensions: Dimensions,
        *,
        num_classes: Any = None,
        labels: Any = None,
        ignore_index: Any = None,
        invalid: Invalid = "raise",
        positive: Any = None,
        keep: Keep = "auto",
        top_k: Any = None,
        backend: str = "auto",
        threads: Any = None,
    ) -> "Query":
        """From the options of a public function."""
        check_choice("invalid", invalid, ("raise", "wrong", "drop"))
        check_choice("keep", keep, ("auto", "cells", "margins"))
        check_choice("backend", backend, ("auto", *BACKENDS))
        ignore = as_label(ignore_index, "ignore_index")
        if ignore_index is not None and not isinstance(ignore, int | str):
            raise InputError(Words("{ignore_index!s} is {!r}, but must be an integer or text.", ignore_index))
        if threads is not None:
            threads = whole_number("threads", threads, 1)
        declared = _declared(num_classes, labels)
        query = cls(
            dimensions, declared, ignore, invalid, positive, keep, check_top_k(top_k), backend=backend, threads=threads
        )
        if declared is not None:
            query.check_classes(declared)
        return query

    def check_model(self) -> None:
        """Refuse options that do not go with the kind of predictions."""
        model = self.dimensions.model
        if self.positive is not None and not isinstance(model, Cut):
            if self.sweep:
                problem = Words("{positive} goes with one score a row, but there is a score for each class.")
                raise InputError(problem, "pass that class's scores alone", "leave it out")
            problem = Words("{positive} names the class that reaches {threshold}.")
            raise InputError(problem, Words("pass {threshold} too"), "leave it out")
        if self.softmax and isinstance(model, Cut):
            raise InputError(
                Words("{softmax:True} needs a score for each class, but there is one a row."), "leave it out"
            )
        if self.top_k and not isinstance(model, ArgMax):
            problem = Words("{top_k!s} needs {scores} with a score for each class, not labels or one score a row.")
            raise InputError(problem)

    def check_on_a_device(self) -> None:
        if self.sweep == "exact":
            raise InputError(
                "An exact sweep sorts every score on the host, so it cannot run on a GPU or with the torch backend.",
                "pass exact=False",
                "pass arrays on the host, and leave backend out",
            )

    @property
    def key(self) -> Hashable:
        """All its options, but for its classes and the names of its columns."""
        return self.dimensions.kinds, self.positions is None, self.declared is None, *self[2:4], *self[5:]

    @property
    def ranks_scores(self) -> bool:
        """Whether it needs more of the scores than the prediction that they make."""
        return bool(self.sweep or self.top_k)

    @property
    def is_sliced(self) -> bool:
        return self.dimensions.slices is not None

    @property
    def positions(self) -> Axis | None:
        """The slices, if they are known beforehand as the positions along an axis."""
        slices = self.dimensions.slices
        if not isinstance(slices, Along):
            return None
        return slices.positions

    def with_dimensions(self, **changes: Any) -> "Query":
        return self._replace(dimensions=self.dimensions._replace(**changes))

    def unsliced(self) -> "Query":
        if not self.is_sliced:
            return self
        return self.with_dimensions(slices=None)

    def of_the_truth(self) -> "Query":
        """For counting the truth against itself, which finds its labels."""
        dimensions = self.dimensions.of_the_truth()
        return self._replace(dimensions=dimensions, invalid="drop", top_k=(), sweep=None, softmax=None)

    def declaring(self, classes: Axis) -> "Query":
        if classes is self.declared:
            return self
        query = self._replace(declared=classes)
        query.check_classes(classes)
        return query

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
            remedy = "use fewer slices"
            if not self.keeps_margins(classes, slices):
                remedy = Words("pass {keep:margins}")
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


def _declared(num_classes: Any, labels: Any) -> Axis | None:
    if num_classes is not None:
        num_classes = whole_number("num_classes", num_classes, 1)
        if num_classes > MAX_CLASSES:
            raise InputError(Words("{num_classes!s} is {:,}, but the limit is {:,}.", num_classes, MAX_CLASSES))
    if labels is None:
        if num_classes is None:
            return None
        return Axis(range(num_classes))
    if num_classes is not None:
        raise InputError("Pass num_classes or labels, not both: num_classes=K means labels=range(K).")
    classes = Axis(declared_labels(labels))
    if classes.size == 0:
        raise InputError("labels is empty.", "list the classes", "leave it out to discover them")
    return classes
