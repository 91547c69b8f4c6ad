"""The kinds of object that users can save since f5060e4: those that keep squared weights, clusters or samples.

The files that are named after a commit were written by that commit's code, with ``python THIS_FILE COMMIT``.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import crosstally as ct

ROW = np.arange(2400)
TRUTH = (ROW * 7919 % 11 < 4).astype(int)
SCORES = (ROW * 104729 % 17 + 8 * TRUTH) / 32
PRED = (SCORES >= 0.4).astype(int)
CLASS_SCORES = np.column_stack([1 - SCORES, SCORES / 2, SCORES / 2])
WEIGHTS = 0.5 + ROW % 4 / 4
HALVES = np.where(ROW % 5 < 2, "a", "b")
#: Few ids keep their own counts, and many are folded into buckets.
FEW_IDS = ROW % 9
MANY_IDS = ROW // 2


def updated(acc, *arguments, **options):
    acc.update(*arguments, **options)
    return acc


def running():
    return {
        "squares": updated(ct.Accumulator(), TRUTH, PRED, sample_weight=WEIGHTS),
        "ids": updated(ct.Accumulator(), TRUTH, PRED, cluster=FEW_IDS),
        "buckets": updated(ct.Accumulator(), TRUTH, PRED, cluster=MANY_IDS, sample_weight=WEIGHTS),
        "samples": updated(ct.Accumulator(), TRUTH.reshape(24, -1), PRED.reshape(24, -1)),
        "ranks": updated(ct.Accumulator(top_k=2), TRUTH, scores=CLASS_SCORES, cluster=FEW_IDS),
        "margins": updated(ct.Accumulator(keep="margins"), TRUTH, PRED, sample_weight=WEIGHTS, by=HALVES),
        "slices": updated(ct.Accumulator(), TRUTH, PRED, by=HALVES, cluster=FEW_IDS),
        "labels": updated(ct.Accumulator(axis=-1), TRUTH.reshape(-1, 3), PRED.reshape(-1, 3)),
        "sweep-classes": updated(ct.SweepAccumulator(), TRUTH, CLASS_SCORES),
        "sweep-squares": updated(ct.SweepAccumulator(), TRUTH, SCORES, sample_weight=WEIGHTS),
        "sweep-ids": updated(ct.SweepAccumulator(), TRUTH, SCORES, cluster=FEW_IDS),
        "grid-buckets": updated(ct.SweepAccumulator(exact=False), TRUTH, SCORES, cluster=MANY_IDS),
        "sweeps": updated(ct.SweepAccumulator(), TRUTH, SCORES, by=HALVES),
        "sweeps-ids": updated(ct.SweepAccumulator(), TRUTH, SCORES, by=HALVES, cluster=FEW_IDS),
    }


def result_of(name, acc):
    return acc.groups() if name in ("margins", "slices", "labels", "sweeps", "sweeps-ids") else acc.compute()


def others():
    """These can only be pickled."""
    other = np.roll(SCORES, 11)
    return {
        "comparison": ct.compare(TRUTH, SCORES, other, metric="roc_auc", cluster=FEW_IDS),
        "leaderboard": ct.leaderboard(TRUTH, {"a": SCORES, "b": other}, metric="roc_auc", by=HALVES),
        "scan": ct.scan("run.csv", where={"split": "test"}, truth_from=ct.scan("gold.csv"), on="id"),
    }


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    results = {name: result_of(name, acc) for name, acc in running().items()}
    (folder / "all.pickle").write_bytes(pickle.dumps({"running": running(), "results": results, "others": others()}))
    states = {name: acc.state_dict() for name, acc in running().items()}
    (folder / "state-dicts.json").write_text(json.dumps(states) + "\n")
    for name, result in results.items():
        result.save(folder / f"{name}.json")
