"""The few operations on arrays in which NumPy, CuPy and torch differ, so that the rest is written once for all."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from .._core.types import Array
from .libraries import is_tensor

#: An array of NumPy, CuPy or torch.
AnyArray: TypeAlias = Any
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
#: Up to this many edges, a comparison with each is quicker than a search.
_COMPARED_EDGES = 100


class ArrayLibrary:
    """CuPy's operations, and most of NumPy's."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def type_name(self, array: AnyArray) -> str:
        return str(array.dtype).removeprefix("torch.")

    def is_float(self, array: AnyArray) -> bool:
        return "float" in str(array.dtype)

    def converted(self, array: AnyArray, dtype: str) -> AnyArray:
        return array.astype(dtype, copy=False)

    def integers(self, array: AnyArray) -> AnyArray:
        """As int64. The largest unsigned ones wrap around."""
        return self.converted(array, "int64")

    def zeros_and_ones(self, mask: AnyArray) -> AnyArray:
        return self.integers(mask)

    def whole_numbers(self, array: AnyArray) -> tuple[AnyArray, AnyArray]:
        """As int64, and which of them are such."""
        if not self.is_float(array):
            return self.integers(array), True
        wide = self.converted(array, "float64")
        is_whole = (wide == wide.round()) & (wide >= -(2.0**63)) & (wide < 2.0**63)
        return self.integers(self.where(is_whole, wide, 0)), is_whole

    def exactly(self, array: AnyArray) -> Array:
        """On the host, in a type that NumPy has."""
        return self.on_the_host(self.converted(array, "float32") if self.type_name(array) == "bfloat16" else array)

    def where(self, condition: AnyArray, chosen: AnyArray, other: AnyArray) -> AnyArray:
        return self.module.where(condition, chosen, other)

    def overwritten(self, array: AnyArray, chosen: AnyArray, value: int) -> AnyArray:
        """With a value where it is chosen. The array itself may be changed."""
        return self.where(chosen, value, array)

    def beside(self, array: AnyArray, values: Array) -> AnyArray:
        """Values of the host, where an array is."""
        with self.module.cuda.Device(array.device.id):
            return self.module.asarray(values)

    def counting_up(self, array: AnyArray, start: int, stop: int) -> AnyArray:
        """The integers of a range, where an array is."""
        return self.beside(array, np.arange(start, stop))

    def on_the_host(self, array: AnyArray) -> Array:
        return np.asarray(array.get())

    def highest(self, scores: AnyArray) -> tuple[AnyArray, AnyArray]:
        """Along the last axis: the highest score, which is NaN if any is, and the first position that has it."""
        return scores.max(-1), scores.argmax(-1)

    def sorted_positions(self, keys: AnyArray, values: AnyArray) -> AnyArray:
        return self.module.searchsorted(keys, values)

    def edges_reached(self, numbers: AnyArray, edges: Sequence[float]) -> AnyArray:
        """How many of the rising edges each float reaches. For NaN that is outside the range from 0 to their number."""
        reached = self.integers(numbers == numbers) - 1
        for edge in edges:
            reached += self.integers(numbers >= float(edge))
        return reached

    def take(self, table: AnyArray, entries: AnyArray) -> AnyArray:
        """A negative entry counts from the end."""
        return table.take(entries)

    def plus_times(self, array: AnyArray, other: AnyArray, factor: int) -> AnyArray:
        if factor == 1:
            return array + other
        return array + other * factor

    def unique(self, values: AnyArray) -> Array:
        """On the host. This waits."""
        return self.on_the_host(self.module.unique(values))

    def distinct(self, values: AnyArray) -> tuple[Array, AnyArray]:
        """The sorted distinct values, on the host; and the position of each value among them. This waits."""
        distinct, positions = self.module.unique(values.reshape(-1), return_inverse=True)
        return self.on_the_host(distinct), self.integers(positions).reshape(values.shape)

    def spread(self, array: AnyArray, shape: Sequence[int]) -> AnyArray:
        return self.module.broadcast_to(array, tuple(shape))

    def add_at(self, sums: AnyArray, positions: AnyArray, amounts: AnyArray) -> None:
        self.module.add.at(sums, positions, amounts)

    def highest_offset(self, values: AnyArray, first: int) -> int | None:
        """How far above `first` the integers reach, where a lower one wraps around. None if that would wait."""
        return None


class NumpyLibrary(ArrayLibrary):
    def is_float(self, array: Array) -> bool:
        return array.dtype.kind == "f"

    def zeros_and_ones(self, mask: Array) -> Array:
        return mask.view(np.uint8)

    def beside(self, array: Array, values: Array) -> Array:
        return values

    def on_the_host(self, array: Array) -> Array:
        return array

    def edges_reached(self, numbers: Array, edges: Sequence[float]) -> Array:
        with np.errstate(over="ignore"):
            rounded = np.array(edges, np.float64).astype(numbers.dtype)
        if len(edges) > _COMPARED_EDGES:
            return np.where(np.isnan(numbers), -1, rounded.searchsorted(numbers, "right"))
        reached: Array = np.negative(np.isnan(numbers).view(np.uint8))
        for edge in rounded:
            reached += (numbers >= edge).view(np.uint8)
        return reached

    def highest_offset(self, values: Array, first: int) -> int:
        unsigned = values.view(_UNSIGNED[values.itemsize])
        offsets = unsigned
        if first:
            offsets = unsigned - first % 256**values.itemsize
        # `max` goes through Python, which shows in a small call.
        return int(np.maximum.reduce(offsets, None))


class TorchLibrary(ArrayLibrary):
    def converted(self, array: AnyArray, dtype: str) -> AnyArray:
        return array.to(getattr(self.module, dtype))

    def integers(self, array: AnyArray) -> AnyArray:
        if array.dtype == self.module.uint64:
            return array.view(self.module.int64)
        return array.long()

    def overwritten(self, array: AnyArray, chosen: AnyArray, value: int) -> AnyArray:
        return array.masked_fill_(chosen, value)

    def beside(self, array: AnyArray, values: Array) -> AnyArray:
        """A blocking copy would wait for the device. What is made while a model is evaluated serves later too."""
        with self.module.inference_mode(False):
            return self.module.from_numpy(values).to(array.device, non_blocking=True)

    def counting_up(self, array: AnyArray, start: int, stop: int) -> AnyArray:
        return self.module.arange(start, stop, device=array.device)

    def on_the_host(self, array: AnyArray) -> Array:
        return np.asarray(array.cpu().numpy())

    def highest(self, scores: AnyArray) -> tuple[AnyArray, AnyArray]:
        highest, winners = scores.max(-1)
        return highest, winners

    def sorted_positions(self, keys: AnyArray, values: AnyArray) -> AnyArray:
        return self.module.searchsorted(keys, values.contiguous())

    def take(self, table: AnyArray, entries: AnyArray) -> AnyArray:
        return table[entries]

    def plus_times(self, array: AnyArray, other: AnyArray, factor: int) -> AnyArray:
        return array.add(other, alpha=factor)

    def add_at(self, sums: AnyArray, positions: AnyArray, amounts: AnyArray) -> None:
        sums.index_add_(0, positions, amounts)


NUMPY = NumpyLibrary(np)


@cache
def torch_library() -> TorchLibrary:
    return TorchLibrary(import_module("torch"))


def library_of(array: AnyArray) -> ArrayLibrary:
    if type(array) is np.ndarray:
        return NUMPY
    if is_tensor(array):
        return torch_library()
    return ArrayLibrary(import_module("cupy"))
