"""Print the figures of docs/performance.md for slices, the bootstrap and the scikit-learn functions."""

import argparse
import tracemalloc
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import sklearn.metrics

import crosstally as ct
from benchmarks.files import WORDS
from benchmarks.ratios import median_ratios
from crosstally import metrics
from crosstally._bench.timing import wall_seconds
from crosstally._bench.workloads import Workload

FUNCTIONS = {"confusion_matrix": {}, "f1_score": {"average": "macro"}, "classification_report": {}}


def slices(rows, classes, repeats):
    """The speed with 100 slices, as a share of the speed without."""
    truth, pred = Workload(rows, classes, "int32", 0).generate()
    by = np.random.default_rng(0).integers(100, size=rows, dtype=np.int32)
    calls = {
        "sliced": partial(ct.count_by, truth, pred, by=by, num_classes=classes),
        "plain": partial(ct.count, truth, pred, num_classes=classes),
    }
    assert calls["sliced"]().total() == calls["plain"]()
    return median_ratios(calls, "sliced", repeats)[1]["plain"]


def bootstrap(cm, repeats):
    """The seconds and the peak megabytes of 2,000 resamples of macro F1."""
    call = partial(cm.interval, "macro_f1")
    tracemalloc.start()
    assert call().method == "bootstrap"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return median(wall_seconds(call) for _ in range(repeats)), peak / 1e6


def drop_in(name, rows, text, repeats):
    """Our seconds, and how many times as long scikit-learn takes."""
    sides = Workload(rows, len(WORDS), "int64", 0.999 if rows > 1000 else 0).generate()
    sides = [pd.Series(pd.Categorical.from_codes(side, WORDS)) for side in sides] if text else sides
    calls = {module: partial(getattr(module, name), *sides, **FUNCTIONS[name]) for module in (metrics, sklearn.metrics)}
    ours = calls[metrics]()
    kept = []
    calls[sklearn.metrics] = lambda call=calls[sklearn.metrics]: kept.append(call())
    seconds, ratios = median_ratios(calls, metrics, repeats)
    assert ours == kept[0] if isinstance(ours, str) else np.allclose(ours, kept[0], rtol=1e-12)
    return seconds, ratios[sklearn.metrics]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arrays", nargs="*", help="the .npy truth and predictions of a real model, to resample")
    arrays = parser.parse_args().arrays
    for classes in (2, 10, 19):
        print(f"100 slices, K={classes}: {slices(10**8, classes, 9):.0%} of the unsliced speed", flush=True)
    matrices = [
        ct.count(*Workload(10**6, 10, "uint8", 0).generate()),
        *([ct.count(*map(np.load, arrays))] if arrays else []),
    ]
    for cm in matrices:
        print("Bootstrap, K={}: {:.3f} s, {:.0f} MB".format(len(cm.labels), *bootstrap(cm, 5)), flush=True)
    for rows, text, repeats in ((100, False, 101), (10**6, True, 3), (10**8, False, 1)):
        for name in FUNCTIONS:
            seconds, ratio = drop_in(name, rows, text, repeats)
            print(
                f"{name}, {rows:,} {'categorical' if text else 'int64'}: {seconds * 1e3:.2f} ms, {ratio:.1f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
