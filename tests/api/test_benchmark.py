import json
import logging

import numpy as np
import pyarrow as pa
import pytest

import crosstally as ct
from crosstally import _backends
from crosstally._backends.numba_backend import NumbaFiller
from tests.optional import torch

RANDOM = np.random.default_rng(0)
TRUTH, PRED, SLICES = RANDOM.integers(3, size=(3, 5000))
WEIGHTS = RANDOM.random(5000)


@pytest.mark.parametrize(
    "options",
    [
        {"y_pred": PRED, "where": WEIGHTS < 0.5},
        {"y_pred": PRED, "by": SLICES, "sample_weight": WEIGHTS},
        {"scores": np.random.default_rng(0).random((5000, 3)).astype("f2"), "top_k": 2, "by": None},
    ],
)
@pytest.mark.wide(quick=1)
def test_every_backend_is_timed_on_the_call(options):
    found = ct.benchmark(TRUTH, **options, repeats=1)
    document = json.loads(json.dumps(found.to_dict()))
    assert list(found.seconds) == [name for name, status in ct.backends().items() if status.usable]
    assert found.seconds[found.fastest] == min(found.seconds.values())
    assert document["rows"] == 5000
    for figures in document["results"]:
        assert figures["first_seconds"] > 0
        assert figures["transfer_seconds"] + figures["counting_seconds"] == pytest.approx(figures["seconds"])
        assert (figures["transfer_seconds"] > 0) == (figures["backend"] in ("cupy", "torch"))
        assert 0 < figures["share_of_read_limit"] <= 1
        assert figures["backend"] in str(found)


@pytest.mark.parametrize(("work_done", "name"), [(_backends.KERNEL_COST - 9000, "numpy"), (2**40, "numba")])
def test_auto_is_what_the_next_call_takes(monkeypatch, caplog, work_done, name):
    monkeypatch.setattr(_backends, "_work_done", work_done)
    assert ct.benchmark(TRUTH, PRED, backend="numpy", repeats=1).auto == name
    with caplog.at_level(logging.DEBUG, "crosstally"):
        ct.count(TRUTH, PRED)
    assert f"Counting with {name}" in caplog.text


@pytest.mark.parametrize("options", [{}, {"sample_weight": WEIGHTS, "by": SLICES}])
def test_a_backend_that_is_wrong_is_caught(monkeypatch, options):
    once = NumbaFiller.__call__
    monkeypatch.setattr(NumbaFiller, "__call__", lambda *arguments: min(once(*arguments), once(*arguments)))
    with pytest.raises(RuntimeError, match="numba backend's counts are wrong"):
        ct.benchmark(TRUTH, PRED, **options, backend=["numpy", "numba"])


def test_a_backend_that_refuses_the_call_is_named_with_its_reason():
    found = ct.benchmark(torch.tensor(TRUTH), torch.tensor(PRED + 1), map_pred={3: 0}, repeats=1)
    assert "map_pred" in found.to_dict()["unusable"]["torch"]
    assert found.result == ct.count(TRUTH, (PRED + 1) % 3)


def test_a_table_is_timed_and_a_stream_refused():
    table = pa.table({"y": TRUTH, "p": PRED})
    assert ct.benchmark("y", "p", data=table, backend="numba", repeats=1).result == ct.count(TRUTH, PRED)
    stream = table.to_reader()
    with pytest.raises(ct.InputError, match="only once"):
        ct.benchmark("y", "p", data=stream)
    assert stream.read_all() == table


def test_bad_arguments_get_the_errors_of_count():
    with pytest.raises(ct.InputError, match="num_classes=2 allows"):
        ct.benchmark(TRUTH, PRED, num_classes=2)
    with pytest.raises(TypeError, match="weights"):
        ct.benchmark(TRUTH, PRED, weights=WEIGHTS)
    with pytest.raises(ct.InputError, match="backend"):
        ct.benchmark(TRUTH, PRED, backend="gpu")
