"""Compile the kernels that the package comes with: ``python -m crosstally_kernels.building [FOLDER]``.

Numba takes far longer to read a kernel than LLVM takes to optimise it, so each is read once for all levels.
"""

import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

from . import pairs, scores
from .cache import BUILT, Key, compiled, write
from .keys import Layout
from .processors import BASELINE, IS_X86, X86_LEVELS

#: Processors below these are rare, and compile on demand.
_LEVELS = X86_LEVELS[:2] if IS_X86 else (BASELINE,)
#: Each imports Numba and compiles the helpers anew.
_MOST_PROCESSES = 8
_HASHED = [(Layout.FIXED, 0), (Layout.FIXED, 4), (Layout.FIXED, 8), (Layout.OFFSETS, 4), (Layout.OFFSETS, 8)]

#: All that no other loop can stand in for, and the tuned loops for the commonest inputs. The slowest come first.
KERNELS: list[Key] = [
    ("fill.filling",),
    *[("parquet_values.unpacking", item) for item in (1, 2, 4, 8)],
    *[("pairs.counting", pairs.Variant(item, item, 1, True, False)) for item in (1, 8)],
    *[("pairs.counting", pairs.Variant(item, item, 1, False, False)) for item in (1, 8)],
    ("pairs.counting", pairs.Variant(1, 1, 2, False, False)),
    ("parquet_footer.listing",),
    ("parquet_pages.scanning",),
    ("parquet_pages.delimiting",),
    ("snappy.inflating",),
    ("hashing.digesting",),
    ("text_ids.converting",),
    *[("hashing.numbering", *keys, code) for keys, code in product([*_HASHED, (Layout.VIEWS, 0)], (1, 4))],
    *[("scores.finding", scores.Variant(4, 1, 0, lanes)) for lanes in (0, 8, 16)],
    *[("scores.finding", scores.Variant(8, 1, 0, lanes)) for lanes in (0, 8)],
    *[(f"sorting.{step}", item) for step, item in product(("splitting", "merging"), (4, 8))],
    *[("sorting.by_radix", item, 4) for item in (4, 8)],
    *[("conversions.cutting", item) for item in (2, 4, 8)],
    *[("conversions.converting", *items) for items in product((4, 8), (1, 4))],
    *[("conversions.folding", item) for item in (1, 2, 4, 8)],
]


def _build(root: Path, key: Key) -> None:
    for level, code in zip(_LEVELS, compiled(key, _LEVELS), strict=True):
        if not write(root, key, level, code):
            raise OSError(f"{root} cannot be written.")


def build(root: Path) -> None:
    # Numba would optimise for this machine, and once more for each function that calls another.
    os.environ.update(NUMBA_OPT="0", NUMBA_LOOP_VECTORIZE="0")
    with ProcessPoolExecutor(min(os.cpu_count() or 1, _MOST_PROCESSES)) as pool:
        list(pool.map(partial(_build, root), KERNELS))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        build(Path(sys.argv[1]))
    else:
        shutil.rmtree(BUILT, ignore_errors=True)
        build(BUILT)
