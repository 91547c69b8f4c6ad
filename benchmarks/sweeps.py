"""Print the tables of docs/performance.md for sweeps. The peers are on PyPI: pip install rapidstats scors.

With a FOLDER, which needs about 6 GB, it also sweeps 10^8 and 10^9 rows of Parquet.
"""

import argparse
import io
from functools import partial

import numpy as np

import crosstally as ct
from benchmarks.processes import in_a_new_process
from benchmarks.queries import generate
from benchmarks.ratios import median_ratios, repeated
from crosstally._bench.measure import read_all
from crosstally._bench.timing import wall_seconds
from crosstally._engine.threads import usable_cores

PREVALENCES = {"balanced": 0.5, "1 in 1,000": 0.001}


def scored(random, start, rows, prevalence=0.001, probabilities=True):
    """Bools, and float32 scores with an AUC of 0.92."""
    truth = random.random(rows, "f4") < prevalence
    logits = random.standard_normal(rows, "f4") + (truth - np.float32(0.5)) * 2
    return {
        "y": truth,
        "s": 1 / (1 + np.exp(-2 * logits) * ((1 - prevalence) / prevalence)) if probabilities else logits,
    }


def auc(truth, scores, exact):
    return ct.sweep(truth, scores, exact=exact).roc_auc()


def against_peers(truth, scores, exact, repeats):
    """Our seconds, and how many times as long the faster peer takes."""
    import rapidstats
    import scors

    peers = {"rapidstats": rapidstats.metrics.roc_auc, "scors": scors.roc_auc}
    calls = {name: partial(peer, truth, scores) for name, peer in peers.items()}
    low, high = ct.sweep(truth, scores, exact=exact).bounds("roc_auc")
    assert high - low < 0.001
    assert all(low - 1e-9 <= call() <= high + 1e-9 for call in calls.values())
    seconds, ratios = median_ratios({"ours": partial(auc, truth, scores, exact), **calls}, "ours", repeats)
    return seconds, min(ratios.values())


def against_the_limit(truth, scores, repeats):
    calls = {"ours": partial(auc, truth, scores, False), "limit": partial(read_all, [truth, scores], usable_cores())}
    assert calls["ours"]() > 0.8
    calls["limit"]()
    seconds, ratios = median_ratios(calls, "ours", repeats)
    return seconds, ratios["limit"]


def small_auc(random, repeats):
    """How many times as long scikit-learn takes on 1,000 rows."""
    from sklearn.metrics import roc_auc_score

    truth, scores = scored(random, 0, 1000, 0.3).values()
    calls = {"ours": partial(auc, truth, scores, "auto"), "rival": partial(roc_auc_score, truth, scores)}
    assert np.isclose(*(call() for call in calls.values()))
    return median_ratios({name: repeated(call, 200) for name, call in calls.items()}, "ours", repeats)[1]["rival"]


def macro_auc(random, repeats, rows=20_000, classes=500):
    """How many times as long a loop over `scors` takes."""
    import scors

    truth, scores = random.integers(classes, size=rows), random.random((rows, classes), "f4")

    def loop():
        return np.mean([scors.roc_auc(truth == k, np.ascontiguousarray(scores[:, k])) for k in range(classes)])

    calls = {"ours": lambda: ct.sweep(truth, scores, exact=True).roc_auc(average="macro"), "rival": loop}
    assert np.isclose(*(call() for call in calls.values()))
    return median_ratios(calls, "ours", repeats)[1]["rival"]


def from_files(files):
    assert 0.91 < ct.sweep("y", "s", data=files).roc_auc() < 0.93


def plotted(sweep, kind):
    """The bytes of a plot as SVG."""
    from matplotlib.figure import Figure

    sweep.plot(kind, (figure := Figure()).subplots())
    figure.savefig(picture := io.BytesIO(), format="svg")
    return picture.tell()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    folder, random = parser.parse_args().folder, np.random.default_rng(0)
    ct.backends()
    print(f"ROC AUC of 1,000 rows: {small_auc(random, 7):.1f}x scikit-learn (5)")
    print(f"Exact macro AUC of 20,000 x 500: {macro_auc(random, 5):.1f}x a loop over scors (2)")
    print("| Scores | Exact, 10^7 rows (4) | Grid, 10^7 rows (40) | Grid, 2^28 rows (20%) |\n|---|--:|--:|--:|")
    for name, prevalence in PREVALENCES.items():
        for kind in ("Logits", "Probabilities"):
            truth, scores = scored(random, 0, 2**28, prevalence, kind != "Logits").values()
            cells = [
                "{:.3f} s, {:.1f}x".format(*against_peers(truth[: 10**7], scores[: 10**7], exact, 3))
                for exact in (True, False)
            ]
            cells.append("{:.3f} s, {:.0%}".format(*against_the_limit(truth, scores, 7)))
            print(f"| {kind}, {name} | {' | '.join(cells)} |", flush=True)
    sweep = ct.sweep(random.random(10**7) < 0.5, random.random(10**7))
    for kind in ("pr", "roc", "calibration", "thresholds"):
        seconds = wall_seconds(partial(plotted, sweep, kind))
        print(
            f"Plot {kind} of {len(sweep.thresholds):,} thresholds: {seconds:.2f} s, {plotted(sweep, kind) // 1000} kB"
        )
    for rows in (10**8, 10**9) if folder else ():
        files = generate(folder, "sweep.parquet", scored, rows, rows // 10**7)
        print(f"{rows:.0e} rows of Parquet: {in_a_new_process('sweeps', 'from_files', files)}", flush=True)


if __name__ == "__main__":
    main()
