"""Oracles that share no code with the library, and ways to run it in another process."""

import os
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent


def slow_except(values, *quick):
    """Parameters of a wide test. The default run takes only the `quick` ones."""
    assert all(each in values for each in quick)
    return [pytest.param(value, marks=[] if value in quick else pytest.mark.slow) for value in values]


#: For a test whose cases need many kernels, each of which takes Numba a second to compile.
slow_on_numba = pytest.mark.parametrize("backend", slow_except(["numpy", "numba"], "numpy"))


def reference(truth, pred, labels=None, ignore_index=None, invalid="raise", sample_weight=None, where=None):
    """The manual's rules, a row at a time: (labels, counts, unanswered, dropped), or None for an error."""
    cells, unanswered, dropped = Counter(), Counter(), 0

    def valid(value):
        return value in labels if labels is not None else value is not None and value != ignore_index

    for row, (t, p) in enumerate(zip(truth, pred, strict=True)):
        if (where is not None and not where[row]) or (ignore_index is not None and t == ignore_index):
            continue
        weight = 1 if sample_weight is None else sample_weight[row]
        if valid(t) and valid(p):
            cells[t, p] += weight
        elif invalid == "drop":
            dropped += 1
        elif invalid == "wrong" and valid(t):
            unanswered[t] += weight
        else:
            return None
    if labels is None:
        labels = sorted({label for cell in cells for label in cell} | set(unanswered))
    counts = [[cells[t, p] for p in labels] for t in labels]
    return list(labels), counts, [unanswered[t] for t in labels], dropped


def contents(cm):
    return list(cm.labels), cm.counts.tolist(), cm.unanswered.tolist(), cm.dropped


def bincount(truth, pred, k):
    return np.bincount(truth.astype(np.int64).ravel() * k + pred.ravel(), minlength=k * k).reshape(k, k)


def run_python(code, *arguments, **environment):
    """The output of `code` in a new interpreter."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
