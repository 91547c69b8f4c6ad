"""Print the figures of docs/internals.md on what libraries would cost in place of our own code. FOLDER needs 2 GB."""

import argparse
import sys
from importlib.util import find_spec
from statistics import median
from unittest import mock

import numpy as np
import pyarrow as pa

import crosstally as ct
from benchmarks.payments import Files
from benchmarks.processes import run
from benchmarks.ratios import median_ratios
from crosstally._files.formats import parquet_chunks, parquet_reader

LIBRARIES = [
    *("numba", "llvmlite.binding", "scipy.special", "statsmodels.stats.proportion", "pyarrow.dataset", "fsspec"),
    *("rich.table", "tabulate", "jinja2", "platformdirs", "joblib"),
]
#: A command has imported NumPy and PyArrow in any case.
_TIME_AN_IMPORT = """
import time, numpy, pyarrow
start = time.perf_counter()
import {}
print(time.perf_counter() - start)
"""


def import_milliseconds(module, repeats):
    return 1000 * median(float(run([sys.executable, "-c", _TIME_AN_IMPORT.format(module)])) for _ in range(repeats))


def with_pyarrows_reader(call):
    with mock.patch.object(parquet_reader, "_MOST_UNPACKED", 0):
        return call()


def with_pyarrows_snappy(call):
    """Snappy's pages take the path of zstd's, on which PyArrow decompresses one at a time."""
    snappy = pa.Codec("snappy")
    as_zstd = mock.patch.multiple(parquet_chunks, _ZSTD=parquet_chunks._SNAPPY, _SNAPPY=-1)
    with as_zstd, mock.patch("pyarrow.Codec", return_value=snappy):
        return call()


def races(files, rows):
    """For each piece, a count with our own code, and the library's way."""
    random = np.random.default_rng(0)
    words = [pa.array([f"class {number}" for number in range(10)]).take(random.integers(10, size=rows)) for _ in "yp"]

    def labels():
        return ct.count("fraud", "new_pred", data=files.table, backend="numba")

    def scores():
        return ct.count("fraud", scores="new", threshold=0.5, data=files.table, backend="numba")

    assert with_pyarrows_snappy(labels) == with_pyarrows_reader(labels) == labels()
    return {
        "Labels, with PyArrow's reader": (labels, lambda: with_pyarrows_reader(labels)),
        "Scores, with PyArrow's reader": (scores, lambda: with_pyarrows_reader(scores)),
        "Labels, with PyArrow's snappy": (labels, lambda: with_pyarrows_snappy(labels)),
        "Scores, with PyArrow's snappy": (scores, lambda: with_pyarrows_snappy(scores)),
        "PyArrow only encodes two columns of text": (
            lambda: ct.count(*words, backend="numba", threads=1),
            lambda: [column.dictionary_encode() for column in words],
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    for module in LIBRARIES:
        if find_spec(module.partition(".")[0]):
            print(f"| import {module} | {import_milliseconds(module, arguments.repeats):.0f} ms |", flush=True)
    for name, (ours, theirs) in races(Files(arguments.folder), 10**7).items():
        ours()
        _, ratios = median_ratios({"ours": ours, "theirs": theirs}, "ours", arguments.repeats)
        print(f"| {name} | {ratios['theirs']:.2f} times as long |", flush=True)


if __name__ == "__main__":
    main()
