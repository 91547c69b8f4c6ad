"""``pytest benchmarks``: every counter on every workload, each checked against bincount."""

from functools import partial

import numpy as np
import pytest

import crosstally as ct
from benchmarks import rivals
from benchmarks.workloads import LABEL_CASES, pair
from crosstally._bench.inputs import bincount
from crosstally._bench.measure import read_all
from crosstally._engine.threads import usable_cores

#: The slow libraries get this share of the rows, to bound their time and memory. Compare rows per second.
SLOW_SHARE = 16
COUNTERS = {
    "numba": lambda t, p, k: ct.count(t, p, num_classes=k, backend="numba").counts,
    "numpy": lambda t, p, k: ct.count(t, p, num_classes=k, backend="numpy").counts,
    "plain loop": partial(rivals.plain_loop, threads=usable_cores()),
    "bincount": bincount,
    "scikit-learn": rivals.scikit_learn,
    "torchmetrics": rivals.torchmetrics,
    "torchmetrics unvalidated": partial(rivals.torchmetrics, validate=False),
}


@pytest.fixture(scope="module", params=[name for name, case in LABEL_CASES.items() if case.shape != "billion"])
def workload(request):
    case = LABEL_CASES[request.param]
    return request.param, *pair(case), case.classes


def timed(benchmark, group, rows, call):
    benchmark.group = group
    result = benchmark.pedantic(call, rounds=3, warmup_rounds=1)
    if benchmark.stats:
        benchmark.extra_info["rows_per_second"] = rows / benchmark.stats["min"]
    return result


@pytest.mark.parametrize("counter", COUNTERS)
def test_count(benchmark, workload, counter):
    name, truth, pred, k = workload
    if counter.startswith(("scikit-learn", "torchmetrics")):
        name = f"{name} (1/{SLOW_SHARE} of the rows)"
        truth, pred = truth[: len(truth) // SLOW_SHARE], pred[: len(pred) // SLOW_SHARE]
    counts = timed(benchmark, name, len(truth), partial(COUNTERS[counter], truth, pred, k))
    assert np.array_equal(counts, bincount(truth, pred, k))


def test_read_limit(benchmark, workload):
    name, truth, pred, _ = workload
    result = timed(benchmark, name, len(truth), partial(read_all, [truth, pred], usable_cores()))
    words = [np.frombuffer(array, np.uint64, array.nbytes // 8) for array in (truth, pred)]
    assert result == np.bitwise_xor.reduce(words[0]) ^ np.bitwise_xor.reduce(words[1])
