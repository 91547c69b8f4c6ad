"""The wheel with the 64-bit Arm builds of Python, NumPy, Numba, PyArrow and DuckDB, under QEMU."""

import compileall
import shutil
from pathlib import Path

import pytest

from tests.optional import needs_programs
from tests.platforms.building import JOBS, fetch_python, install_for, run

#: Debian's libc6-arm64-cross and libstdc++6-arm64-cross install this.
LIBRARIES = Path("/usr/aarch64-linux-gnu")
WHEELS = [f"manylinux_2_{glibc}_aarch64" for glibc in range(17, 29)] + ["manylinux2014_aarch64"]

pytestmark = [
    pytest.mark.slow,
    needs_programs("qemu-aarch64", "micromamba"),
    pytest.mark.skipif(not LIBRARIES.is_dir(), reason=f"needs Arm's C and C++ libraries in {LIBRARIES}"),
]


@pytest.mark.timeout(1200)
def test_the_main_jobs_run_on_arm(wheel, tmp_path):
    fetch_python(tmp_path / "python", "linux-aarch64")
    install_for(WHEELS, wheel, tmp_path / "site")
    # The emulator is many times slower, so it is spared the bytecode, and the passes that a build leaves out too.
    compileall.compile_dir(tmp_path / "site", quiet=2)
    emulator = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", LIBRARIES]
    environment = {
        "PYTHONPATH": tmp_path / "site",
        "NUMBA_CACHE_DIR": tmp_path / "kernels",
        "NUMBA_OPT": 0,
        "NUMBA_LOOP_VECTORIZE": 0,
        "OPENBLAS_CORETYPE": "ARMV8",
    }
    printed = run(*emulator, tmp_path / "python/bin/python", JOBS, cwd=tmp_path, **environment)
    assert printed == "linux aarch64 compiled"
    shutil.rmtree(tmp_path)
