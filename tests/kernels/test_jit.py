"""Numba under the conditions that break it elsewhere."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crosstally as ct
from crosstally_kernels.cache import kernel
from tests.helpers import bincount, run_python

#: Every kernel is cached in the same way, and this one is quick to compile.
COUNT = """
    import sys, numpy as np
    from crosstally_kernels.conversions import sides
    print(sides(np.arange(1040.0), np.array([40.0])).sum(), "compiled" if "numba" in sys.modules else "cached")
"""


@pytest.mark.slow
def test_cache_is_reused_and_survives_damage_and_edits(tmp_path, unbuilt):
    assert run_python(COUNT, **unbuilt) == "1000 compiled"
    assert run_python(COUNT, **unbuilt) == "1000 cached"

    (file,) = (tmp_path / "cache").rglob("conversions-*")
    stored = bytearray(file.read_bytes())
    stored[len(stored) // 4] ^= 0xFF
    file.write_bytes(stored)
    assert run_python(COUNT, **unbuilt) == "1000 compiled"
    assert run_python(COUNT, **unbuilt) == "1000 cached"

    # Someone else could have written this.
    file.chmod(0o666)
    assert run_python(COUNT, **unbuilt) == "1000 compiled"

    with (tmp_path / "kernels/crosstally_kernels/loops/vectors.py").open("a") as helper:
        helper.write("# changed\n")
    assert run_python(COUNT, **unbuilt) == "1000 compiled"


@pytest.mark.slow
def test_counts_where_nothing_is_writable(tmp_path, unbuilt):
    # Permissions do not stop root, but a file in a folder's place does.
    blocker = tmp_path / "kernels/crosstally_kernels/__pycache__"
    blocker.touch()
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocker)
    assert run_python(COUNT, PYTHONPATH=tmp_path / "kernels", **environment) == "1000 compiled"
    assert not list(tmp_path.rglob("conversions-*"))


@pytest.mark.parametrize("given", [np.zeros(4, "u4"), np.zeros((2, 2), "u8"), [0, 0, 0, 0], None])
def test_a_kernel_refuses_an_argument_of_the_wrong_type(given):
    xor_words = kernel("read_limit.reading")
    assert xor_words(np.uint64([1, 2**63]), np.uint64([0, 4])) == 2**63 + 5
    with pytest.raises(AssertionError, match="wrong type"):
        xor_words(given, np.zeros(4, "u8"))


def test_concurrent_callers_get_their_own_counts():
    def agrees(seed):
        truth, pred = np.random.default_rng(seed).integers(10, size=(2, 2_200_000), dtype="u1")
        cm = ct.count(truth, pred, num_classes=10, backend="numba", threads=2)
        return np.array_equal(cm.counts, bincount(truth, pred, 10))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(agrees, range(12)))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_child_counts_even_if_forked_during_a_compilation(unbuilt):
    code = """
        import multiprocessing, threading, time, numpy as np, crosstally as ct
        def total(dtype):
            labels = np.ones(3_000_000, dtype)
            return ct.count(labels, labels, num_classes=2, backend="numba", threads=2).total
        total("u1")
        threading.Thread(target=total, args=["i2"]).start()
        time.sleep(0.2)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map_async(total, ["u1", "i2"]).get(90))
    """
    assert run_python(code, **unbuilt) == "[3000000, 3000000]"


#: Makes the import of Numba take a while, and has `meanwhile` run once it has begun.
DURING_THE_IMPORT = """
    import os, signal, sys, threading, time, numpy as np, crosstally as ct
    begun = threading.Event()
    class Slow:
        def find_spec(self, name, *_):
            if name == "numba.core.types" and not begun.is_set():
                begun.set()
                time.sleep(1)
    sys.meta_path.insert(0, Slow())
    def total():
        return ct.count(np.ones(9, "u1"), np.ones(9, "u1"), backend="numba").total
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_child_counts_even_if_forked_during_the_import_of_numba(unbuilt):
    code = """
    threading.Thread(target=total).start()
    begun.wait()
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(total())
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(DURING_THE_IMPORT + code, **unbuilt) == "9"


@pytest.mark.slow
def test_the_next_call_counts_after_ctrl_c_during_the_import_of_numba(unbuilt):
    code = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=lambda: (begun.wait(), signal.raise_signal(signal.SIGINT))).start()
    try:
        total()
    except KeyboardInterrupt:
        print("interrupted", total())
    """
    assert run_python(DURING_THE_IMPORT + code, **unbuilt) == "interrupted 9"
