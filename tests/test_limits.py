"""Input past a limit is refused before it has taken the memory."""

import sys

import pytest

import crosstally as ct
from tests.helpers import run_python


@pytest.mark.parametrize("labels", [range(10**9), range(10**30)])
def test_too_many_labels(labels):
    with pytest.raises(ct.InputError, match="20,000,000 classes, the limit"):
        ct.count([0], [0], labels=labels)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
@pytest.mark.parametrize("slices", ["rows // 20", "rows % 100_000", "(rows // 20).astype(str)"])
@pytest.mark.parametrize("options", ["", "ignore_index=-1"])
def test_too_many_slices_under_2_gb(slices, options):
    code = f"""
        import resource, numpy as np, crosstally as ct
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        rows = np.arange(2_000_000)
        try:
            ct.count_by(rows % 1000, rows % 1000, by={slices}, threads=2, {options})
        except ct.InputError as error:
            print(error)
    """
    assert "134,217,728 counters" in run_python(code, OPENBLAS_NUM_THREADS=1)
