"""What a count is taken along. Each dimension says how named columns become one integer code a row."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

from .._core.axis import Axis
from .._core.labels import OrderedCategories
from .._core.types import Label, Orders
from .clusters import Ids, Samples
from .codes import Codes
from .fields import Field as Field  # Pickled scans name these two by this module.
from .fields import Role as Role
from .fields import Stretch
from .shapes import Shape, check_one_score_a_row, check_shapes, check_spread, class_axis_of, squeezed
from .slice_thresholds import SliceThresholds
from .verdicts import verdict_of


class Renamed(NamedTuple):
    """New names for some of a model's predictions."""

    names: Mapping[Label, Label]
    #: For the cells of a text file, which stay text until they are typed: gives the number that a cell spells.
    number: Callable[[str], Any] | None = None

    def name_of(self, label: Any) -> Any:
        if self.number is None or label is None:
            return self.names.get(label, label)
        return str(self.names.get(label, self.names.get(self.number(label), label)))


class Labels(NamedTuple):
    """A model that gives its predictions."""

    field: Field
    #: Whether it says only which rows it got right. There is then no truth, and the first model's field stands in.
    are_verdicts: bool = False
    renamed: Renamed | None = None

    def check(self, shape: Shape, truth: Shape) -> None:
        check_shapes(truth, shape, self.field.name)

    def encode(self, rows: Stretch) -> Codes:
        codes = rows.codes(self.field)
        if self.renamed is not None:
            return rows.with_dictionary(codes).mapped(self.renamed.name_of)
        if not self.are_verdicts:
            return codes
        return rows.with_dictionary(codes).mapped(verdict_of)


class Cut(NamedTuple):
    """A model that gives one score a row. Until the two classes are known, its sides are False and True."""

    field: Field
    threshold: float
    negative: Label = False
    positive: Label = True
    #: In place of the one threshold.
    by_slice: SliceThresholds | None = None

    def check(self, shape: Shape, truth: Shape) -> None:
        check_one_score_a_row(shape, truth)

    def encode(self, rows: Stretch) -> Codes:
        return Codes(rows.sides(self.field, self.threshold), (self.negative, self.positive))

    def encode_by_slice(self, rows: Stretch, keys: Codes, names: Sequence[Label]) -> Codes:
        assert self.by_slice is not None
        sides = rows.sides_by_key(self.field, keys, partial(self.by_slice.find, names=names))
        return Codes(sides, (self.negative, self.positive))

    @property
    def thresholds(self) -> list[float]:
        return [self.threshold] if self.by_slice is None else list(self.by_slice.by_key.values())


class ArgMax(NamedTuple):
    """A model that gives a score for each class. The engine takes the highest, once it knows the classes."""

    field: Field
    class_axis: int = -1
    #: In a table: the columns that make up the field, and once the first rows have shown it, the scores in a row.
    columns: tuple[Field, ...] = ()
    width: int = 0

    def check(self, shape: Shape, truth: Shape) -> None:
        self.axis_in(shape, truth)

    def axis_in(self, shape: Shape, truth: Shape) -> int:
        return class_axis_of(shape, truth, self.class_axis)

    def encode(self, rows: Stretch) -> Codes:
        """Its values are the scores themselves, until `with_predictions` has taken their arg max."""
        return Codes(rows.table(self.field))


class Key(Protocol):
    """How one column gives each row its slice."""

    @property
    def field(self) -> Field: ...

    @property
    def description(self) -> str:
        """How its slices are computed, since those of results that are added must be computed alike."""

    def encode(self, rows: Stretch) -> Codes: ...


class ByValue(NamedTuple):
    """Each value of a column is a slice."""

    field: Field
    description: str = ""

    def encode(self, rows: Stretch) -> Codes:
        return rows.codes(self.field)


class Keys(NamedTuple):
    """Slices by columns. If the columns have `names`, a slice is a tuple with a key of each."""

    columns: tuple[Key, ...]
    names: tuple[str, ...] = ()

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(column.field for column in self.columns)

    @property
    def computed(self) -> tuple[str, ...]:
        """The description of each column, unless all give their own values."""
        descriptions = tuple(column.description for column in self.columns)
        return descriptions if any(descriptions) else ()

    def encode(self, rows: Stretch) -> tuple[Codes, Orders]:
        columns = [column.encode(rows) for column in self.columns]
        if self.names:
            codes = rows.tuples(columns)
        else:
            codes = columns[0]
        orders = [each.dictionary if isinstance(each.dictionary, OrderedCategories) else () for each in columns]
        return codes, tuple(map(tuple, orders)) if any(orders) else ()


class Along(NamedTuple):
    """Slices by position along an axis of the truth."""

    axis: int
    #: Once the truth's shape is known, the axis counts from 0 and has these.
    positions: Axis | None = None
    #: What a table calls the positions.
    names: tuple[Label, ...] = ()
    #: The samples of an accumulator's earlier batches. Along the first axis, these are numbered on from there.
    samples_before: int = 0

    @property
    def first(self) -> int:
        return 0 if self.axis else self.samples_before

    def encode(self, rows: Stretch) -> tuple[Codes, Orders]:
        positions = rows.positions(self.axis)
        return Codes(positions._replace(first=positions.first + self.first)), ()


Model: TypeAlias = Labels | Cut | ArgMax


class Dimensions(NamedTuple):
    truth: Field
    models: tuple[Model, ...] = ()
    slices: Keys | Along | None = None
    mask: Field | None = None
    weights: Field | None = None
    #: Whether the scores themselves are a dimension, as in a sweep.
    keeps_scores: bool = False
    clusters: Ids | Samples | None = None

    @property
    def model(self) -> Model:
        """The first. Any others are of its kind."""
        return self.models[0]

    @property
    def has_verdicts(self) -> bool:
        return any(isinstance(model, Labels) and model.are_verdicts for model in self.models[:1])

    @property
    def has_scores(self) -> bool:
        """Whether the predictions come from scores."""
        return not isinstance(self.model, Labels)

    @property
    def axis(self) -> int | None:
        if not isinstance(self.slices, Along):
            return None
        return self.slices.axis

    @property
    def keys(self) -> tuple[Field, ...]:
        if not isinstance(self.slices, Keys):
            return ()
        return self.slices.fields

    @property
    def ids(self) -> Field | None:
        if not isinstance(self.clusters, Ids):
            return None
        return self.clusters.field

    @property
    def has_intervals(self) -> bool:
        """A drop-in gives none, and so does not ask how its rows go together."""
        return self.clusters is not None

    @property
    def kinds(self) -> Hashable:
        """What they are, whatever their columns are called."""
        return *map(type, self.models[:1]), type(self.slices), type(self.clusters)

    def after(self, samples: int, sliced_samples: int) -> "Dimensions":
        """For a batch whose samples are numbered on from earlier ones, of which some were slices."""
        dimensions = self
        if isinstance(self.clusters, Samples):
            dimensions = dimensions._replace(clusters=Samples(samples))
        if isinstance(self.slices, Along):
            dimensions = dimensions._replace(slices=self.slices._replace(samples_before=sliced_samples))
        return dimensions

    def without_keys(self) -> "Dimensions":
        """Without the slices and the ids that one batch has brought."""
        return self._replace(slices=None, clusters=self.clusters and Samples())

    @property
    def beside(self) -> list[Field]:
        """The fields that may have one value for each sample, where the truth has several."""
        return [field for field in (*self.keys, self.weights, self.mask, self.ids) if field is not None]

    @property
    def fields(self) -> list[Field]:
        return [self.truth, *(model.field for model in self.models), *self.beside]

    def check(self, shapes: Mapping[Field, Shape]) -> None:
        """Raise unless the shapes of the fields go together."""
        truth = shapes[self.truth]
        for model in self.models:
            model.check(shapes[model.field], truth)
        for field in self.beside:
            check_spread(field.name, shapes[field], squeezed(truth))

    def width(self, shapes: Mapping[Field, Shape]) -> int:
        """The scores in a row, or 1."""
        if not isinstance(model := self.model, ArgMax):
            return 1
        return shapes[model.field][model.axis_in(shapes[model.field], shapes[self.truth])]

    def of_the_truth(self) -> "Dimensions":
        """For counting the truth against itself, which finds its labels."""
        return Dimensions(self.truth, (Labels(self.truth),), mask=self.mask)
