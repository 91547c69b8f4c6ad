import inspect
import logging
import re
from collections import Counter

import numpy as np
import pytest

import crosstally as ct
from crosstally._inputs.batch import Batch
from crosstally._inputs.dimensions import Dimensions
from crosstally._inputs.fields import Field, Role
from crosstally._inputs.given import Given
from crosstally_kernels import cache
from tests.helpers import bincount, run_python


def test_import_and_small_calls_load_numpy_only():
    code = """
        import sys, crosstally as ct
        for _ in range(500):
            ct.count([0, 1] * 25, [1, 1] * 25).mcc()
        others = {"numba", "llvmlite", "scipy", "pandas", "pyarrow", "torch", "cupy", "duckdb", "dask", "matplotlib"}
        print(sorted(others & set(sys.modules)))
        ct.count([0, 1] * 25, [1, 1] * 25).report()
        print(sorted(others & set(sys.modules)))
    """
    assert run_python(code).split() == ["[]", "[]"]


@pytest.mark.slow
def test_numba_is_loaded_once_the_work_would_repay_it(unbuilt):
    code = """
        import logging, sys, numpy as np, crosstally as ct
        from crosstally import _backends
        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        logging.getLogger("crosstally").setLevel("DEBUG")
        _backends.COMPILING_COST = 5_000_000
        labels = np.zeros(2_000_000, "u1")
        for rows in (2_000_000, 2_000_000, 2_000_000, 5000, 50):
            ct.count(labels[:rows], labels[:rows], num_classes=2)
            print("numba" in sys.modules)
    """
    lines = run_python(code, **unbuilt).splitlines()
    assert [line.split()[2] for line in lines[::2]] == ["numpy:", "numpy:", "numba:", "numba:", "numpy:"]
    assert lines[1::2] == ["False", "False", "True", "True", "True"]
    # The kernels are now in the cache, so the first call repays loading them.
    lines = run_python(code, **unbuilt).splitlines()
    assert (lines[0].split()[2], set(lines[1::2])) == ("numba:", {"False"})


def test_text_and_ids_repay_loading_sooner_than_plain_integers():
    labels = np.arange(1000) % 3
    truth = Field("y_true", Role.TRUTH)
    batches = (
        Batch(Dimensions(truth).of_the_truth(), Given({truth: y})) for y in (labels, labels << 40, labels.astype(str))
    )
    plain, ids, words = (batch.cost for batch in batches)
    assert 1000 == plain < ids < words


def test_a_long_loop_of_small_batches_reaches_numba(caplog):
    acc, labels = ct.Accumulator(num_classes=10), np.arange(10)
    with caplog.at_level(logging.DEBUG, "crosstally"):
        for _ in range(200):
            acc.update(labels, labels)
    assert "numpy" in caplog.messages[0]
    assert "numba" in caplog.messages[-1]
    assert acc.compute().total == 2000


def test_without_numba_auto_falls_back_and_a_request_fails():
    code = """
        import sys; sys.modules["numba"] = None
        import numpy as np, crosstally as ct
        labels = np.zeros(2_000_000, "u1")
        print(ct.count(labels, labels).total, ct.backends()["numba"].usable)
        try:
            ct.count([], [], backend="numba")
        except RuntimeError as error:
            print(error)
    """
    total, error = run_python(code).splitlines()
    assert total == "2000000 False"
    assert "pip install numba" in error


def test_public_names():
    public = {name for name in dir(ct) if not name.startswith("_")} - {"jax", "torch", "torchmetrics", "metrics"}
    assert public == set(ct.__all__)
    assert all(getattr(ct, name).__name__ == name for name in public)
    # Type checkers read the imports in its source.
    assert set(re.findall(r"import (\w+) as \1\b", inspect.getsource(ct))) == public
    assert public == {
        *("Accumulator", "BaselineTest", "Comparison", "ConfusionMatrix", "Groups", "InputError", "Interval"),
        *("backends", "compare", "count", "count_by", "count_files", "load", "plot_benchmark"),
        *("BySlice", "Leaderboard", "Sweep", "SweepAccumulator", "leaderboard", "scan", "sweep"),
        *("Benchmark", "benchmark", "bands", "periods", "mistakes"),
    }


@pytest.mark.parametrize("scores", [False, True])
def test_auto_does_without_a_tuned_kernel_until_compiling_it_is_repaid(monkeypatch, scores):
    def stored(key, real=cache._stored):
        return None if key[0] in ("pairs.counting", "scores.finding") else real(key)

    def compiled(key, levels, real=cache.compiled):
        assert key[0] not in ("pairs.counting", "scores.finding")
        return real(key, levels)

    for name, value in {"_stored": stored, "compiled": compiled, "_loaded": {}, "_items_without": Counter()}.items():
        monkeypatch.setattr(cache, name, value)
    monkeypatch.setattr("crosstally._backends._work_done", 10**9)
    truth, pred = np.random.default_rng(0).integers(3, size=(2, 100_000))
    given = {"scores": np.eye(3)[pred]} if scores else {"y_pred": pred}
    assert np.array_equal(ct.count(truth, num_classes=3, **given).counts, bincount(truth, pred, 3))
    assert cache._items_without
    monkeypatch.setattr(cache, "COMPILING_ITEMS", 1)
    with pytest.raises(AssertionError):
        ct.count(truth, num_classes=3, **given)
