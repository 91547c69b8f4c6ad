"""Print the table of docs/performance.md for inputs other than dense labels, each beside its peer.

A case with no target of its own must be at least as fast as the obvious line in another library. Classes are not
declared. Exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import sklearn.metrics
import torch

import crosstally as ct
from benchmarks.files import WORDS
from benchmarks.ratios import median_ratios, repeated
from benchmarks.workloads import ARRAY_BYTES
from crosstally import metrics
from crosstally._bench.inputs import as_input, bincount, group_by
from crosstally._bench.measure import processor, read_all
from crosstally._bench.workloads import Workload
from crosstally._engine.threads import usable_cores

ROWS = ARRAY_BYTES // 50
LIMIT = "read limit"


class Race(NamedTuple):
    rows: int
    ours: Callable
    peer_name: str
    peer: Callable
    #: Gives what `ours` must give. By default the peer does.
    expected: Callable | None = None


def cells(*arguments, **options):
    return lambda: ct.count(*arguments, **options).counts


def labels(k, dtype="int64", skew=0, rows=ROWS):
    return Workload(rows, k, dtype, skew).generate()


def against_limit(ours, arrays, expected):
    return Race(len(arrays[0]), ours, LIMIT, partial(read_all, arrays, usable_cores()), expected)


def logits(k, dtype=torch.float32, layout=lambda scores: scores):
    given = as_input(Workload(min(ROWS, ARRAY_BYTES // (4 * k)), k, "int64", 0), "logits").arguments
    truth, scores = torch.from_numpy(given["y_true"]), layout(torch.from_numpy(given["scores"]).to(dtype))
    peer = lambda: torch.bincount(truth * k + scores.argmax(1), minlength=k * k).view(k, k)  # noqa: E731
    return Race(len(truth), cells(truth, scores=scores), "torch", peer)


def thresholded(dtype="float32", truth_type="uint8", limit=True):
    given = as_input(Workload(10 * ROWS if limit else ROWS, 2, "uint8", 0), "scores").arguments
    truth, scores = given["y_true"].astype(truth_type), given["scores"].astype(dtype)
    ours, line = cells(truth, scores=scores, threshold=0.5), lambda: bincount(truth.astype("u1"), scores >= 0.5, 2)
    return against_limit(ours, [truth, scores], line) if limit else Race(len(truth), ours, "NumPy", line)


def weighted(k=10, skew=0.99, dtype="float32", limit=False):
    given = as_input(Workload(10 * ROWS if limit else ROWS, k, "uint8" if k < 256 else "int64", skew), "weights")
    truth, pred, weights = given.arrays
    weights = (weights * 4).astype(dtype)
    ours, line = cells(truth, pred, sample_weight=weights), partial(bincount, truth, pred, k, weights)
    return against_limit(ours, [truth, pred, weights], line) if limit else Race(len(truth), ours, "NumPy", line)


def floats(dtype="float64", k=10, limit=False):
    sides = [side.astype(dtype) for side in labels(k, rows=5 * ROWS if limit else ROWS)]
    ours, line = cells(*sides), lambda: bincount(*(side.astype(int) for side in sides), k)
    return against_limit(ours, sides, line) if limit else Race(len(sides[0]), ours, "NumPy", line)


def named(names, convert, skew=0):
    """Each side as `convert` makes it from a Polars series."""
    names = sorted(names)
    frame = pl.DataFrame(
        {n: pl.Series(names).gather(side) for n, side in zip("tp", labels(len(names), skew=skew), strict=True)}
    )
    # In a small or skewed sample, some names do not occur.
    found = sorted({*frame["t"].unique(), *frame["p"].unique()})
    return Race(ROWS, cells(convert(frame["t"]), convert(frame["p"])), "Polars", partial(group_by, frame, found))


def ids(k, step=None):
    values = np.random.default_rng(0).integers(2**62, size=k) if step is None else np.arange(k) * step
    return named(values.tolist(), pl.Series.to_numpy)


def as_numpy_text(series):
    words = series.unique().to_list()
    return np.array(words)[series.cast(pl.Enum(words)).to_physical().to_numpy()]


def as_arrow(series):
    return series.to_arrow().cast(pa.string())


def in_small_chunks(series):
    array = as_arrow(series)
    return pa.chunked_array([array[start : start + 1000] for start in range(0, len(array), 1000)])


def objects(shared=True):
    sides = [np.array(sorted(WORDS), object)[side] for side in labels(len(WORDS), rows=ROWS if shared else ROWS // 5)]
    sides = sides if shared else [side.astype(str).astype(object) for side in sides]
    peer = lambda: bincount(*(pd.factorize(side, sort=True)[0] for side in sides), len(WORDS))  # noqa: E731
    return Race(len(sides[0]), cells(*sides), "pandas", peer)


def with_nulls(values, convert):
    frame = pl.DataFrame({n: pl.Series(values).gather(side) for n, side in zip("tp", labels(len(values)), strict=True)})
    frame = frame.with_columns(p=pl.when(pl.Series(np.random.default_rng(1).random(ROWS) > 0.05)).then("p"))
    ours = cells(convert(frame["t"]), convert(frame["p"]), invalid="drop")
    return Race(
        ROWS,
        ours,
        "Polars",
        lambda: frame.group_by("t", "p").len(),
        lambda: group_by(frame.drop_nulls(), sorted(values)),
    )


def strided():
    table = np.stack(labels(10), axis=1)
    return Race(ROWS, cells(*table.T), "NumPy", partial(bincount, *table.T, 10))


def sliced(slices, weights=False, scores=False, keys=None):
    truth, pred = labels(2)
    random = np.random.default_rng(1)
    by, amounts = random.integers(slices, size=ROWS), random.random(ROWS, np.float32) if weights else None
    given = {"scores": pred.astype("f4"), "threshold": 0.5} if scores else {"y_pred": pred}
    column = by if keys is None else keys(by)

    def peer():
        predicted = given["scores"] >= 0.5 if scores else pred
        codes = by if keys is None else pd.factorize(column)[0]
        table = np.bincount(codes * 4 + truth * 2 + predicted, amounts, 4 * slices).reshape(-1, 4)
        with np.errstate(invalid="ignore"):
            return np.nanmean((table[:, 0] + table[:, 3]) / table.sum(1))

    return Race(ROWS, lambda: ct.count_by(truth, by=column, sample_weight=amounts, **given).mean(), "NumPy", peer)


def compared(k):
    truth, a = labels(k)
    random = np.random.default_rng(1)
    b = np.where(random.random(ROWS) < 0.7, truth, random.integers(k, size=ROWS))
    peer = lambda: (bincount(truth, b, k).trace() - bincount(truth, a, k).trace()) / ROWS  # noqa: E731
    return Race(ROWS, lambda: ct.compare(truth, a, b).difference, "NumPy", peer)


def small_f1(k, average):
    ours, peer = (
        partial(module.f1_score, *labels(k, rows=100), average=average) for module in (metrics, sklearn.metrics)
    )
    return Race(100 * 100, repeated(ours, 100), "scikit-learn", repeated(peer, 100))


LONG_NAMES = [f"n{number:08} {word}, a kind of {word * (number % 3)}" for number, word in enumerate(WORDS * 10)]
#: Each case's target, and what makes its race.
CASES = {
    "float32 logits (N, 2)": (10, partial(logits, 2)),
    "float32 logits (N, 3)": (10, partial(logits, 3)),
    "float32 logits (N, 10)": (4, partial(logits, 10)),
    "float32 logits (N, 20)": (4, partial(logits, 20)),
    "float32 scores with a threshold": (0.45, thresholded),
    "float32 weights, K=10, 99% in one class": (0.25, partial(weighted, limit=True)),
    "Whole float64 labels": (0.45, partial(floats, limit=True)),
    "50 sparse int64 ids": (5, partial(ids, 50)),
    "Ten words, NumPy text": (2, partial(named, WORDS, as_numpy_text)),
    "Ten words, Polars": (2, partial(named, WORDS, pl.Series.clone)),
    "Ten words, Arrow": (2, partial(named, WORDS, as_arrow)),
    "Object arrays of shared strings": (5, objects),
    "100,000 slices of two classes, with their mean": (1.5, partial(sliced, 100_000)),
    "`compare` by accuracy, 1,000 classes": (1, partial(compared, 1000)),
    "`f1_score` on 100 rows, binary": (10, partial(small_f1, 2, "binary")),
    "`f1_score` on 100 rows, macro": (10, partial(small_f1, 10, "macro")),
}
#: Variations on those, to find cliffs.
GRID = {
    **{f"float32 logits (N, {k})": partial(logits, k) for k in (5, 8, 9, 33, 64, 65, 100)},
    **{f"{dtype} logits (N, 4)": partial(logits, 4, getattr(torch, dtype)) for dtype in ("bfloat16", "float64")},
    "float16 logits (N, 21)": partial(logits, 21, torch.float16),
    "Logits (N, 3), cut from a wider table": partial(logits, 3, layout=lambda s: torch.cat([s, s], 1)[:, :3]),
    "Logits (N, 3), in Fortran order": partial(logits, 3, layout=lambda s: s.T.contiguous().T),
    "float16 scores, float32 truth": partial(thresholded, "float16", "float32", False),
    "float64 scores, int64 truth": partial(thresholded, "float64", "int64", False),
    "float64 weights, K=2, balanced": partial(weighted, 2, 0, "float64"),
    "int32 weights, K=10, 70% in one class": partial(weighted, 10, 0.7, "int32"),
    "float32 weights, K=1000, balanced": partial(weighted, 1000, 0),
    "Whole float32 labels, K=1000": partial(floats, "float32", 1000),
    "Strided int64 labels": strided,
    "500 ids that are multiples of 2^32": partial(ids, 500, 2**32),
    "50 ids that are multiples of 1,000": partial(ids, 50, 1000),
    "100 long names, NumPy text": partial(named, LONG_NAMES, as_numpy_text),
    "100 long names, Polars": partial(named, LONG_NAMES, pl.Series.clone),
    "100 long names, pandas": partial(named, LONG_NAMES, pl.Series.to_pandas),
    "Ten words, 99.9% in one, Polars": partial(named, WORDS, pl.Series.clone, 0.999),
    "Ten words, Polars categoricals": partial(named, WORDS, lambda series: series.cast(pl.Categorical)),
    "Ten words, Arrow chunks of 1,000": partial(named, WORDS, in_small_chunks),
    "Object arrays of strings that are not shared": partial(objects, False),
    "Arrow bools": partial(named, [False, True], pl.Series.to_arrow),
    "Polars bools": partial(named, [False, True], pl.Series.clone),
    "Arrow integers with nulls": partial(with_nulls, list(range(10)), pl.Series.to_arrow),
    "Polars integers with nulls": partial(with_nulls, list(range(10)), pl.Series.clone),
    "pandas floats with NaN": partial(with_nulls, list(range(10)), pl.Series.to_pandas),
    "Polars words with nulls": partial(with_nulls, WORDS, pl.Series.clone),
    "100 slices with weights": partial(sliced, 100, weights=True),
    "100,000 slices with weights and scores": partial(sliced, 100_000, weights=True, scores=True),
    "100,000 slices named by sparse ids": partial(sliced, 100_000, keys=lambda by: by * 1_000_003),
    "1,000 slices named by text": partial(
        sliced, 1000, keys=lambda by: pd.Series(pl.Series(by).cast(pl.String).to_pandas())
    ),
    "`compare` by accuracy, 10 classes": partial(compared, 10),
}


def checked(race):
    assert np.allclose(race.ours(), np.asarray((race.expected or race.peer)()), rtol=1e-9, atol=1e-12)
    return race


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    parser.add_argument("--grid", action="store_true", help="run the variations instead")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    print(f"{processor()}, {usable_cores()} threads\n")
    print("| Input | 10^6 rows/s | Against | Speed (target) |\n|---|--:|---|--:|")
    # The process is to be warm.
    ct.backends()
    missed = False
    for name, (target, make) in ({name: (1, make) for name, make in GRID.items()} if arguments.grid else CASES).items():
        if arguments.names and not any(part in name for part in arguments.names):
            continue
        race = checked(make())
        seconds, ratios = median_ratios({"ours": race.ours, "peer": race.peer}, "ours", arguments.repeats)
        ratio = ratios["peer"]
        cell = f"{ratio:.0%} ({target:.0%})" if race.peer_name == LIMIT else f"{ratio:.1f}x ({target})"
        if ratio < target:
            cell, missed = f"**{cell}**", True
        speed = race.rows / seconds / 1e6
        print(f"| {name} | {speed:,.{0 if speed > 10 else 1}f} | {race.peer_name} | {cell} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
