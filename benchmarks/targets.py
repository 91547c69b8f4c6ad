"""Print the table of docs/performance.md for integer labels, with each speed target in brackets.

Every ratio is between calls that take turns in one process. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tracemalloc
from functools import partial

import numpy as np

import crosstally as ct
from benchmarks.ratios import median_ratios
from benchmarks.rivals import plain_loop
from benchmarks.workloads import LABEL_CASES, pair
from crosstally._bench.inputs import bincount
from crosstally._bench.measure import processor, read_all
from crosstally._engine.threads import usable_cores


def measure(case, repeats):
    truth, pred = pair(case)
    k, threads = case.classes, usable_cores()
    calls = {
        "ours": partial(ct.count, truth, pred, num_classes=k),
        "undeclared": partial(ct.count, truth, pred),
        "plain": partial(plain_loop, truth, pred, k, threads),
        "limit": partial(read_all, [truth, pred], threads),
    }
    results = {name: call() for name, call in calls.items()}
    assert np.array_equal(results["ours"].counts, results["plain"])
    assert results["undeclared"].accuracy() == results["ours"].accuracy()
    seconds, ratios = median_ratios(calls, "ours", repeats)
    # On 10^9 rows, bincount's temporaries take over 12 GB.
    if case.shape != "billion":
        ratios |= median_ratios({"ours": calls["ours"], "bincount": partial(bincount, truth, pred, k)}, "ours", 3)[1]
    tracemalloc.start()
    calls["undeclared"]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ratios["undeclared"] = 1 / ratios["undeclared"]
    return len(truth) / seconds, ratios, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    print(f"{processor()}, {usable_cores()} threads\n")
    print("| Input | 10^9 rows/s | Of read limit | x bincount | x plain loop | Undeclared | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    missed = False
    for name, case in LABEL_CASES.items():
        if arguments.names and not any(part in name for part in arguments.names):
            continue
        speed, ratios, peak = measure(case, arguments.repeats)
        cells = []
        for rival, form in (("limit", ".0%"), ("bincount", ".1f"), ("plain", ".2f"), ("undeclared", ".0%")):
            cell = format(ratios[rival], form) if rival in ratios else ""
            if rival in case.floors:
                cell += f" ({case.floors[rival]:{form}})"
            floor = case.floors.get(rival, {"plain": 1, "undeclared": 0.8}.get(rival, 0))
            if ratios.get(rival, floor) < floor:
                cell, missed = f"**{cell}**", True
            cells.append(cell)
        print(f"| {name} | {speed / 1e9:.2f} | {' | '.join(cells)} | {peak / 1e6:.0f} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
