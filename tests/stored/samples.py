"""One object of every kind that users can save.

The files that are named after a commit were written by that commit's code, with ``python samples.py COMMIT``.
"""

import pickle
import sys
from pathlib import Path

import torch

import crosstally as ct
from crosstally import metrics
from crosstally.torchmetrics import ConfusionMetric


def matrix():
    scores = [[3, 2, 1], [3, 2, 1], [1, 2, float("nan")], [0, 0, 1]]
    options = {"labels": ["b", "a", "é"], "ignore_index": "x", "invalid": "wrong", "top_k": (2, 3)}
    return ct.count(["a", "b", "é", "x"], scores=scores, sample_weight=[1, 2, 3, 4], **options)


def groups():
    """A sum, of which one slice has float counts and the others integers."""
    plain = ct.count_by([0, 1, 1], [0, 1, None], by=["a", None, "a"], invalid="drop")
    return plain + ct.count_by([2], [1], by=["b"], sample_weight=[0.5])


def accumulator():
    acc = ct.Accumulator(threshold=0.5, positive="fraud", invalid="drop", keep="margins")
    acc.update(["ok", "fraud", None], scores=[0.9, 0.9, 0.9])
    return acc


def metric():
    made = ConfusionMetric(3, ["accuracy", "recall"], ignore_index=-1)
    made(torch.tensor([0, 1, 1, 2]), torch.tensor([0, 1, 2, -1]))
    made.persistent(True)
    return made


def values():
    """Objects that compare equal to their copies."""
    cm = ct.ConfusionMatrix([[4, 3], [1, 2]], labels=["no", "yes"])
    return {
        "matrix": matrix(),
        "groups": groups(),
        "comparison": ct.compare([0, 1] * 9, [0, 0] * 9, [0, 1] * 9),
        "interval": ct.Interval(0.5, 0.25, 0.75, "wilson", 0.95),
        "baseline test": ct.BaselineTest(cm.accuracy(), 0.7, 0.85),
        "backend status": type(ct.backends()["numpy"])(True, "NumPy"),
        "functions": [ct.count, ct.count_by, ct.count_files, ct.compare, ct.load, ct.backends, ct.plot_benchmark],
        "drop-in": {name: getattr(metrics, name) for name in metrics.__all__},
    }


if __name__ == "__main__":
    stem = Path(__file__).with_name(sys.argv[1])
    stem.with_suffix(".pickle").write_bytes(pickle.dumps(values() | {"accumulator": accumulator(), "metric": metric()}))
    states = {"accumulator": accumulator().state_dict(), "metric": metric().state_dict()}
    torch.save(states, f"{stem}-state-dicts.pt")
    matrix().save(f"{stem}-matrix.json")
    groups().save(f"{stem}-groups.json")
