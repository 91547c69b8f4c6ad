"""Grey values that are most likely no classes: those of soft masks, and of masks that are saved on two scales."""

from collections import defaultdict
from itertools import permutations

import numpy as np

from ..._core.errors import InputError, Words
from ..._core.extras import require
from ..._core.labels import show_some
from ..._core.types import Array, Label
from ..request import Source

WHITE = 255
_WIDE_WHITE = 2**16 - 1
#: An image is soft if it has more grey values than the first, or more than the second among the brightest.
_MOST_GREYS = 100
_MOST_BRIGHT_GREYS = 2
_BRIGHT = frozenset(range(200, WHITE))
#: So is one with more values than this, if the other side has only 0 and 1.
_MOST_BESIDE_TWO = 8
_AS_CLASSES = Words("if each value is a class, list them in {labels}, or for 8 bits pass {num_classes:256}")


class GreyValues:
    """Sees the masks of one or two bytes a pixel, on any threads."""

    def __init__(self, ignore: Label | None) -> None:
        self._ignore = ignore
        #: For each folder: the sets of values that its images have, each with the first such file.
        self._seen: defaultdict[str, dict[frozenset[int], Source]] = defaultdict(dict)

    def see(self, pixels: Array, file: Source, folder: str) -> None:
        is_narrow = pixels.itemsize == 1
        if is_narrow:
            # Pillow counts bytes several times as fast as NumPy.
            counts = require("PIL.Image", "masks").fromarray(pixels.reshape(-1, pixels.shape[-1])).histogram()
        else:
            counts = np.bincount(pixels.ravel())
        values = frozenset(np.flatnonzero(counts).tolist()) - {self._ignore}
        if len(values) > _MOST_GREYS or (is_narrow and len(values & _BRIGHT) > _MOST_BRIGHT_GREYS):
            raise _soft(file, values)
        self._seen[folder].setdefault(values, file)

    def check(self) -> None:
        """Once all have been seen."""
        for seen in self._seen.values():
            _check_one_scale(seen)
        for ours, theirs in permutations(self._seen.values(), 2):
            others = frozenset[int]().union(*theirs) - {0}
            for values, file in sorted(ours.items(), key=lambda item: item[1].path):
                has_shades = others in ({WHITE}, {_WIDE_WHITE}) and len(values - {0}) > 1
                if has_shades or (others == {1} and len(values) > _MOST_BESIDE_TWO):
                    raise _soft(file, values)


def _check_one_scale(seen: dict[frozenset[int], Source]) -> None:
    """If 1 and 255 were two classes, some image would most likely have both."""
    by_foreground = {values - {0}: file for values, file in seen.items()}
    of_ones = by_foreground.get(frozenset([1]))
    of_whites = by_foreground.get(frozenset([WHITE]))
    if of_ones and of_whites and all(len(values) < 2 for values in by_foreground):
        problem = f"{of_ones} marks its pixels with 1, but {of_whites} with 255."
        raise InputError(problem, "save all the masks alike", _AS_CLASSES)


def _soft(file: Source, values: frozenset[int]) -> InputError:
    return InputError(
        f"{file} has {len(values)} grey values ({show_some(sorted(values))}), like a soft or a smoothed mask.",
        Words("if it holds scores, name its folder in {score} with a {threshold}"),
        "save it with one value for each class",
        _AS_CLASSES,
    )
