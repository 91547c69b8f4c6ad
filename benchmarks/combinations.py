"""Print the speed of questions that combine features, beside that of a bare fill of the same axes.

    python -m benchmarks.combinations [REFERENCE.py]

The reference is a kernel that only increments: it has no validation, discovery or statistics, and a grid of 8 bits of
mantissa where ours has 10. Its ``count`` takes a kind, a column and a number of bins for each axis. Without one, only
our own times are printed. The exit status is 1 if a floor is missed.
"""

import argparse
import runpy
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import crosstally as ct
from benchmarks.ratios import median_ratios
from crosstally._bench.measure import processor
from crosstally._bench.timing import best_times

GRID_BINS = 8192


class Case(NamedTuple):
    ours: Callable
    #: For the reference: the axes of each projection.
    projections: list
    #: The least share of the reference's speed.
    floor: float


def cases(rows):
    """Payments, of which 0.2% are fraud, from skewed countries and Zipf-distributed users."""
    random = np.random.default_rng(0)
    y = (random.random(rows) < 0.002).view("u1")
    a = (1 / (1 + np.exp(6 - 1.3 * random.standard_normal(rows) - 4 * y))).astype("f4")
    b = a * random.random(rows, "f4")
    p = (a >= 0.1).view("u1")
    country = np.minimum(random.geometric(0.15, rows) - 1, 39).astype("u1")
    region = np.minimum(country, 24)
    day = random.integers(0, 7, rows, "i4")
    user = random.zipf(1.2, rows) % 3_000_000

    truth = ("BYTES", y, 3)
    labels = [truth, ("BYTES", p, 3)]
    place = ("BYTES", country, 41)
    grid = [truth, ("GRID", b, GRID_BINS)]
    row = ("BUCKETS", np.arange(rows), 32)
    return {
        "Slices of two columns": Case(
            partial(ct.count_by, y, p, by={"country": country, "day": day}), [[place, ("INT32", day, 8), *labels]], 0.7
        ),
        "Clusters, by slice": Case(
            partial(ct.count_by, y, p, by=country, cluster=user), [[place, ("BUCKETS", user, 256), *labels]], 0.6
        ),
        "A grid by 25 slices": Case(
            partial(ct.sweep, y, b, by=region, exact=False), [[("BYTES", region, 26), *grid]], 0.3
        ),
        "A grid in clusters": Case(
            partial(ct.sweep, y, b, cluster=user, exact=False), [[("BUCKETS", user, 32), *grid]], 0.3
        ),
        "Two models' AUCs on the grid": Case(
            partial(ct.compare, y, a, b, metric="roc_auc", exact=False),
            [[row, truth, ("GRID", scores, GRID_BINS)] for scores in (a, b)],
            0.25,
        ),
    }


def bare_fill(reference, projections):
    for axes in projections:
        reference["count"](*[(reference[kind], column, bins) for kind, column, bins in axes])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", nargs="?")
    parser.add_argument("--rows", type=float, default=2**25)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    reference = arguments.reference and runpy.run_path(arguments.reference)
    print(f"{processor()}, {int(arguments.rows):,} rows")

    has_missed = False
    for name, case in cases(int(arguments.rows)).items():
        calls = {"ours": case.ours}
        if not reference:
            print(f"| {name} | {1000 * best_times(calls, arguments.repeats)['ours']:.0f} ms |")
            continue
        calls["reference"] = partial(bare_fill, reference, case.projections)
        best_times(calls, 1)
        seconds, ratios = median_ratios(calls, "ours", arguments.repeats)
        print(f"| {name} | {1000 * seconds:.0f} ms | {ratios['reference']:.2f} | {case.floor} |")
        has_missed |= ratios["reference"] < case.floor
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
