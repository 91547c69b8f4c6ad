"""Print the figures of docs/performance.md for slices, the bootstrap and the scikit-learn functions."""

import argparse
import math
import tracemalloc
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import sklearn.metrics

import crosstally as ct
from benchmarks.files import WORDS
from benchmarks.ratios import median_ratios, repeated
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


def multilabel(rows, repeats):
    """How many times as long NumPy's three sums take as our count, and as our `f1_score`."""
    truth, pred = np.random.default_rng(0).random((2, rows, 100), "f4") < 0.1
    calls = {
        "NumPy": lambda: ((truth & pred).sum(0), truth.sum(0), pred.sum(0)),
        "count_by": partial(ct.count_by, truth, pred, axis=-1),
        "f1_score": partial(metrics.f1_score, truth, pred, average=None),
    }
    both, actual, predicted = calls["NumPy"]()
    assert [cm.tp(label=True) for cm in calls["count_by"]().values()] == both.tolist()
    assert np.allclose(calls["f1_score"](), 2 * both / (actual + predicted))
    return {name: 1 / ratio for name, ratio in median_ratios(calls, "NumPy", repeats)[1].items()}


def per_image(side, classes, dtype, skew, repeats):
    """The speed with a matrix for each of 64 images, as a share of the speed without."""
    truth, pred = (each.reshape(64, side, side) for each in Workload(64 * side**2, classes, dtype, skew).generate())
    calls = {"sliced": partial(ct.count_by, truth, pred, axis=0), "plain": partial(ct.count, truth, pred)}
    assert calls["sliced"]().total() == calls["plain"]()
    return median_ratios(calls, "sliced", repeats)[1]["plain"]


def clusters(rows, classes, repeats):
    """With a million ids in `cluster=`: the speed as a share of that of a count by 100 slices."""
    truth, pred = Workload(rows, classes, "int64", 0).generate()
    ids = np.random.default_rng(0).integers(10**6, size=rows)
    sliced = partial(ct.count_by, truth, pred, backend="numba")
    calls = {
        "clustered": partial(ct.count, truth, pred, cluster=ids, backend="numba"),
        "100 slices": partial(sliced, by=ids % 100),
    }
    assert calls["clustered"]() == calls["100 slices"]().total()
    return median_ratios(calls, "clustered", repeats)[1]["100 slices"]


def samples(shape, classes, dtype, repeats):
    """The speed of an update that keeps its samples apart, as a share of that of the same labels, flat."""
    truth, pred = Workload(math.prod(shape), classes, dtype, 0).generate()
    calls = {}
    for name, own in (("samples", shape), ("flat", -1)):
        acc = ct.Accumulator(num_classes=classes, backend="numba")
        calls[name] = repeated(partial(acc.update, truth.reshape(own), pred.reshape(own)), 20)
        calls[name]()
    return median_ratios(calls, "samples", repeats)[1]["flat"]


def table_of_slices(size, metric):
    """The seconds for a DataFrame of every slice's score and interval, and for the printed table."""
    truth, pred = Workload(100 * size, 2, "uint8", 0).generate()
    groups = ct.count_by(truth, pred, by=np.random.default_rng(0).integers(size, size=100 * size))
    return [wall_seconds(partial(method, metric)) for method in (groups.to_pandas, groups.table)]


def combined(rows, repeats):
    """The speed of each question that has several models or several columns of slices, beside its plainer kin."""
    truth, first = Workload(rows, 10, "int64", 0).generate()
    random = np.random.default_rng(0)
    second = np.where(random.random(rows) < 0.8, first, truth)
    country, month = random.integers(20, size=rows), random.integers(12, size=rows)
    sliced = partial(ct.count_by, truth, first, backend="numba")
    compared = partial(ct.compare, truth, first, second, backend="numba")
    races = {
        "Slices of two columns, against one": (
            partial(sliced, by={"country": country, "month": month}),
            partial(sliced, by=country * 12 + month),
        ),
        "A leaderboard of two, against compare": (
            partial(ct.leaderboard, truth, {"a": first, "b": second}, backend="numba"),
            compared,
        ),
        "compare by slices, against count_by": (partial(compared, by=country), partial(sliced, by=country)),
    }
    speeds = {}
    for name, (ours, plain) in races.items():
        ours(), plain()
        speeds[name] = median_ratios({"ours": ours, "plain": plain}, "ours", repeats)[1]["plain"]
    return speeds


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
    for name, speed in combined(4 * 10**6, 21).items():
        print(f"{name}: {speed:.2f}x", flush=True)
    for classes in (2, 10, 100):
        print(f"A million clusters, K={classes}: {clusters(2 * 10**7, classes, 5):.2f}x 100 slices (0.33)", flush=True)
    for case in (((16, 512, 512), 2, "uint8"), ((16, 512, 512), 19, "int64"), ((64, 128, 128), 19, "int64")):
        print(f"Samples apart, {case}: {samples(*case, 9):.0%} of the flat speed", flush=True)
    print("Multilabel: {count_by:.1f}x NumPy, and f1_score {f1_score:.1f}x".format(**multilabel(10**6, 7)))
    for classes, dtype, skew in ((2, "uint8", 0.9), (19, "uint8", 0), (19, "int64", 0), (150, "uint8", 0.9)):
        print(f"Per image, {dtype}, K={classes}: {per_image(512, classes, dtype, skew, 21):.0%} of the pooled speed")
    for metric in ("accuracy", "balanced_accuracy"):
        print("100,000 slices, {}: DataFrame {:.2f} s, text {:.2f} s".format(metric, *table_of_slices(10**5, metric)))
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
