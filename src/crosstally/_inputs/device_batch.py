"""The columns of one call on a device: their shapes, and how they are read as a block. Nothing comes to the host."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from crosstally_kernels.contract import Positions

from .._core.errors import InputError
from .._core.labels import as_label
from .array_libraries import AnyArray, library_of
from .block import Block
from .codes import Codes, mask_error
from .device import DTYPES, DeviceArray
from .dimensions import ArgMax, Dimensions, Labels
from .fields import Field
from .given import Given
from .shapes import squeezed

#: Integers that span less than this, and tuples of which fewer are possible, are numbered without a sort.
_DENSE = 2**12


class DeviceBatch:
    """It is its own `Stretch`. To read a column of floats as keys, or several columns as tuples, it waits."""

    def __init__(
        self, dimensions: Dimensions, given: Given, describe: Callable[[object, str], DeviceArray | None]
    ) -> None:
        """`describe` is a backend's. It gives None for data that is on the host."""
        self._dimensions = dimensions
        self._describe = describe
        self.origin = given.origin
        self._arrays = _on_one_device({field: describe(data, field.name) for field, data in given.data.items()})
        shapes = {field: array.shape for field, array in self._arrays.items()}
        dimensions.check(shapes)
        _check_types(dimensions, self._arrays)
        self.shape = squeezed(shapes[dimensions.truth])
        self.size = math.prod(self.shape)
        self.width = dimensions.width(shapes)
        self.truth = self._column(dimensions.truth)

    def block(self) -> Block:
        dimensions = self._dimensions
        block = Block.of(dimensions, self)
        fields = [model.field for model in dimensions.models if dimensions.keeps_scores and self.width == 1]
        return block.with_keys(list(map(self._described, block.keys)))._replace(
            where=dimensions.mask and self._column(dimensions.mask),
            weights=dimensions.weights and self._column(dimensions.weights),
            scores=tuple((self._column(field), self._arrays[field].dtype) for field in fields),
        )

    def _column(self, field: Field) -> DeviceArray:
        return self._arrays[field].spread(self.shape)

    def _described(self, codes: Codes) -> Codes:
        if isinstance(codes.values, DeviceArray | Positions):
            return codes
        return codes._replace(values=self._describe(codes.values, ""))

    def codes(self, field: Field) -> Codes:
        codes = Codes(self._column(field))
        if field.is_key and self._arrays[field].is_float:
            return self.with_dictionary(codes)
        return codes

    def ids(self, field: Field) -> Codes:
        return self.codes(field)

    def floats(self, field: Field) -> AnyArray:
        numbers = self._column(field).view()
        library = library_of(numbers)
        return numbers if library.is_float(numbers) else library.converted(numbers, "float64")

    def sides(self, field: Field, threshold: float) -> DeviceArray:
        return self._column(field)._replace(threshold=threshold)

    def sides_by_key(self, field: Field, keys: Codes, threshold_of: Callable[[Any], float]) -> NoReturn:
        problem = "A threshold for each slice is applied on the host, but these scores are on a device."
        raise InputError(problem, "compare them with their thresholds there, and pass the result as y_pred")

    def table(self, field: Field) -> DeviceArray:
        model = self._dimensions.model
        assert isinstance(model, ArgMax)
        scores = self._arrays[field]
        return scores.winners(model.axis_in(scores.shape, self.shape), self.shape)

    def positions(self, axis: int) -> Positions:
        lengths = (*self.shape, 1)
        return Positions(self.origin.before(axis), math.prod(lengths[axis + 1 :]), lengths[axis])

    def sequences(self) -> None:
        return None

    def with_dictionary(self, codes: Codes) -> Codes:
        codes = self._described(codes)
        if codes.dictionary is not None:
            return codes
        column: DeviceArray = codes.values
        if column.is_float:
            distinct, positions = _numbered_floats(column)
        else:
            distinct, positions = _numbered_integers(column.view())
        labels = [
            as_label(value, column.name)
            for value in distinct.astype(distinct.dtype if column.is_float else column.dtype)
        ]
        return Codes(self._describe(positions, column.name), labels)

    def tuples(self, columns: Sequence[Codes]) -> Codes:
        positions: AnyArray = 0
        tuples: list[tuple[object, ...]] = [()]
        for column in map(self.with_dictionary, columns):
            # The last label stands for the codes outside the dictionary.
            labels = [*column.labels, None]
            codes = column.values.view()
            library = library_of(codes)
            codes = library.integers(codes)
            codes = library.where((codes >= 0) & (codes < len(labels)), codes, len(labels) - 1)
            distinct, positions = _numbered_integers(positions * len(labels) + codes)
            tuples = [(*tuples[at // len(labels)], labels[at % len(labels)]) for at in distinct.tolist()]
        return Codes(positions, tuples)  # type: ignore[arg-type]


def _numbered_integers(array: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Some values as int64 on the host, and the position of each of the array's among them."""
    library = library_of(array)
    values = library.integers(array)
    low = int(values.min())
    high = int(values.max())
    if high - low < _DENSE:
        return low + np.arange(high - low + 1), values - low
    return library.distinct(values)


def _numbered_floats(column: DeviceArray) -> tuple[AnyArray, AnyArray]:
    array = column.view()
    library = library_of(array)
    values = array
    if column.dtype != "float64":
        values = library.converted(array, "float32")
    # Each NaN would be distinct.
    is_missing = values != values
    distinct, positions = library.distinct(library.where(is_missing, 0, values))
    labels = np.append(distinct, np.nan).astype(column.dtype.replace("bfloat16", "float32"))
    return labels, library.where(is_missing, len(distinct), positions)


def _check_types(dimensions: Dimensions, arrays: Mapping[Field, DeviceArray]) -> None:
    for model in dimensions.models:
        array = arrays[model.field]
        if isinstance(model, Labels) and model.renamed:
            raise InputError("map_pred renames labels on the host.", "rename them on their device, as in y_pred - 1")
        if not isinstance(model, Labels) and not array.is_float:
            subject = f"{array.name} has the dtype {array.dtype}"
            raise InputError(f"{subject}, but on a GPU and for the torch backend must hold floats.", "convert it")
    if any(field.is_time for field in arrays):
        raise InputError("A device has no dates or times.", "pass each row's period in by=, as a number")
    if dimensions.mask and arrays[dimensions.mask].dtype != "bool":
        raise mask_error(arrays[dimensions.mask].dtype)


def _on_one_device(arrays: Mapping[Field, DeviceArray | None]) -> dict[Field, DeviceArray]:
    places = {field.name: array.device if array else "the host" for field, array in arrays.items()}
    if len(set(places.values())) > 1:
        listed = ", ".join(f"{name} is on {place}" for name, place in places.items())
        raise InputError(f"The inputs are on different devices: {listed}. Move them to one.")
    found = {field: array for field, array in arrays.items() if array is not None}
    for array in found.values():
        if array.dtype not in DTYPES:
            raise InputError(f"{array.name} has the dtype {array.dtype}, but must hold integers, bools or floats.")
    return found
