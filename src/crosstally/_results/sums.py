"""A sum of sliced results. It is worked out only when it is needed or cheap, so that a long one takes linear time."""

from typing import Any, NamedTuple

from .._core.labels import one_of_each_kind, sorted_keys
from .slice_stores import Slices
from .slicing import Slicing


class Summands(NamedTuple):
    parts: tuple[Slices[Any], ...]
    #: The slices of the parts after the first.
    waiting: int
    #: The sum of the parts' `stand_in`, and a few of their keys. Both are added at once, so that a misfit raises.
    stand_in: Any
    examples: list[Any]

    @classmethod
    def of(cls, slices: Slices[Any]) -> "Summands":
        return cls((slices,), 0, slices.stand_in, one_of_each_kind(slices))

    def plus(self, other: Slices[Any], slicing: Slicing) -> "Summands":
        examples = one_of_each_kind([*self.examples, *other])
        sorted_keys(examples, "the slices")
        both = Summands((*self.parts, other), self.waiting + len(other) + 1, self.stand_in + other.stand_in, examples)
        if both.waiting > 2 * len(self.parts[0]):
            return both._replace(parts=(both.total(slicing),), waiting=0)
        return both

    def total(self, slicing: Slicing) -> Slices[Any]:
        if len(self.parts) == 1:
            return self.parts[0]
        by_key: dict[Any, list[Any]] = {}
        sliced_samples = 0
        numbered = 0
        for part in self.parts:
            for position, key in enumerate(part):
                is_sample = slicing.kind == "samples" and key is not None
                counts = part.counts_at(position).after(numbered)
                by_key.setdefault(sliced_samples + key if is_sample else key, []).append(counts)
            sliced_samples += len(part) - (None in part.axis.index)
            numbered += part.numbered
        in_order = {key: by_key[key] for key in sorted_keys(list(by_key), "the slices", slicing.orders)}
        return self.parts[0].of_sum(self.parts, self.stand_in, in_order, slicing.orders)
