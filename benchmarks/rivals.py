"""Other ways to count a confusion matrix, each written as its users would."""

import numba
import numpy as np

from crosstally._engine.threads import run_shares


@numba.njit(nogil=True)
def _loop(truth, pred, k):
    counts = np.zeros((k, k), np.int64)
    for i in range(len(truth)):
        counts[int(truth[i]), int(pred[i])] += 1
    return counts


def plain_loop(truth, pred, k, threads):
    """One increment a row, with no validation, on the same threads."""
    truth, pred = (np.array_split(a.view("u1") if a.dtype == bool else a, threads) for a in (truth, pred))
    return sum(run_shares(lambda share: _loop(truth[share], pred[share], k), threads))


def scikit_learn(truth, pred, k):
    from sklearn.metrics import confusion_matrix

    return confusion_matrix(truth, pred, labels=np.arange(k))


def torchmetrics(truth, pred, k, validate=True):
    import torch
    from torchmetrics.functional.classification import multiclass_confusion_matrix

    truth, pred = (torch.from_numpy(array).long() for array in (truth, pred))
    return multiclass_confusion_matrix(pred, truth, k, validate_args=validate).numpy()
