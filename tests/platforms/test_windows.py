"""The wheel with the Windows builds of Python, NumPy, Numba, PyArrow and DuckDB, under Wine."""

import os
import shutil
import subprocess

import pytest

from tests.optional import needs_programs
from tests.platforms.building import JOBS, fetch_python, install_for, run

pytestmark = [pytest.mark.slow, needs_programs("wine", "micromamba")]


@pytest.fixture
def windows(wheel, tmp_path):
    """A function that runs a script with Windows' Python, in the folder of the test."""
    python = tmp_path / "python"
    site = tmp_path / "site"
    fetch_python(python, "win-64")
    install_for(["win_amd64"], wheel, site)
    environment = {
        "WINEPREFIX": str(tmp_path / "wine"),
        "WINEDEBUG": "-all",
        # Wine must not ask for Mono or Gecko, and its own C runtime lacks functions that NumPy needs.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n",
        "WINEPATH": f"Z:{python};Z:{python}/Library/bin",
        "PYTHONPATH": f"Z:{site}",
        "NUMBA_CACHE_DIR": f"Z:{tmp_path}/kernels",
    }
    # Its exit status only says that the 32-bit half of Wine is missing.
    subprocess.run(
        ["winecfg", "-v", "win10"], env=os.environ | environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    yield lambda script: run("wine", python / "python.exe", f"Z:{script}", cwd=tmp_path, **environment)
    subprocess.run(["wineserver", "--kill"], env=os.environ | environment)
    shutil.rmtree(tmp_path)


def test_the_main_jobs_run_with_an_empty_kernel_cache_and_with_a_filled_one(windows):
    assert windows(JOBS) == "win32 AMD64 compiled"
    assert windows(JOBS) == "win32 AMD64 cached"
