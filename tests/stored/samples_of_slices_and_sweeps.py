"""The kinds of object that users can save since b330dd2, besides those in samples.py.

The files that are named after a commit were written by that commit's code, with ``python THIS_FILE COMMIT``.
"""

import pickle
import sys
from datetime import date
from pathlib import Path

import torch

import crosstally as ct
from crosstally.torchmetrics import ConfusionMetric, SweepMetric

TRUTH = [0, 1] * 9
MODELS = {"no": [0, 0] * 9, "sure": [0, 1] * 9, "close": [0, 1] * 8 + [1, 1]}
HALVES = ["a"] * 8 + ["b"] * 10


def images():
    acc = ct.Accumulator(num_classes=2, axis=0)
    acc.update([[0, 1, 1], [1, 1, 0]], [[0, 1, 0], [1, 1, 1]])
    return acc


def keyed():
    acc = ct.Accumulator()
    acc.update([0, 1], [0, 0], by={"day": [date(2026, 1, 31), None], "shop": ["x", "y"]})
    return acc


def sweeping():
    acc = ct.SweepAccumulator(positive="b")
    acc.update(["a", "b", "b"], [0.5, 0.25, 3.0])
    return acc


def sweeping_logits():
    """b330dd2 had no softmax option, and took every score as it was."""
    acc = ct.SweepAccumulator(exact=False, softmax=False)
    acc.update([0, 2], [[2.0, -1.0, 0.5], [0.0, 1.0, 4.0]], sample_weight=[0.5, 2])
    return acc


def multilabel_metric():
    made = ConfusionMetric(num_labels=2, threshold=0.5, metrics="macro_f1")
    made.update(torch.tensor([[0.9, 0.7], [0.2, 0.6]]), torch.tensor([[1, 0], [1, 1]]))
    made.persistent(True)
    return made


def sweep_metric():
    made = SweepMetric("roc_auc")
    made.update(torch.tensor([0.1, 0.4, 0.35, 0.8]), torch.tensor([0, 0, 1, 1]))
    made.persistent(True)
    return made


RUNNING = [images, keyed, sweeping, sweeping_logits, multilabel_metric, sweep_metric]


def saved():
    """Results that have a file of their own."""
    return {
        "per-image": images().groups(),
        "tuples": keyed().groups(),
        "sweep": sweeping().compute(),
        "grid": sweeping_logits().compute(),
    }


def results():
    """Results that can only be pickled."""
    return {
        "leaderboard": ct.leaderboard(TRUTH, MODELS, metric="mcc", resamples=100),
        "sliced comparison": ct.compare(TRUTH, MODELS["no"], MODELS["close"], by=HALVES),
        "sliced leaderboard": ct.leaderboard(TRUTH, MODELS, by=HALVES),
    }


def others():
    sweep = ct.sweep([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    return {
        "point": sweep.best("f1"),
        "calibration": sweep.calibration(2),
        "scan": ct.scan("run.csv", separator=";", where={"split": "test"}, truth_from="gold.csv", on="id"),
    }


if __name__ == "__main__":
    stem = Path(__file__).with_name(sys.argv[1])
    running = {make.__name__: make() for make in RUNNING}
    Path(f"{stem}-more.pickle").write_bytes(pickle.dumps(saved() | results() | others() | running))
    states = {name: each.state_dict() for name, each in running.items()}
    torch.save(states, f"{stem}-more-state-dicts.pt")
    for name, result in saved().items():
        result.save(f"{stem}-{name}.json")
