"""The Windows builds of Python, NumPy, Numba, PyArrow and DuckDB, under Wine."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.slow
PACKAGES = ["numpy", "numba", "pyarrow", "duckdb", "narwhals"]


def run(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=900, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode().strip()


@pytest.fixture
def windows(tmp_path):
    """A function that runs a script with Windows' Python, in the folder of the test."""
    if not (os.environ.get("CROSSTALLY_REQUIRE_WINE") or (shutil.which("wine") and shutil.which("micromamba"))):
        pytest.skip("this needs wine and micromamba")
    python, site, release = tmp_path / "python", tmp_path / "site", "{}.{}".format(*sys.version_info)
    channel = ["--override-channels", "--channel=conda-forge"]
    run("micromamba", "create", "--yes", f"--prefix={python}", "--platform=win-64", *channel, f"python={release}")
    wheels = ["--platform=win_amd64", "--only-binary=:all:", *(f"{name}=={version(name)}" for name in PACKAGES)]
    run(sys.executable, "-m", "pip", "install", "--no-compile", f"--target={site}", *wheels)
    environment = os.environ | {
        "WINEPREFIX": str(tmp_path / "wine"),
        "WINEDEBUG": "-all",
        # Wine must not ask for Mono or Gecko, and its own C runtime lacks functions that NumPy needs.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n",
        "WINEPATH": f"Z:{python};Z:{python}/Library/bin",
        "PYTHONPATH": ";".join(f"Z:{folder}" for folder in (site, ROOT / "src", ROOT / "kernels")),
        "PYTHONPYCACHEPREFIX": f"Z:{tmp_path}/bytecode",
        "NUMBA_CACHE_DIR": f"Z:{tmp_path}/kernels",
    }
    # Its exit status only says that the 32-bit half of Wine is missing.
    subprocess.run(["winecfg", "-v", "win10"], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    yield lambda script: run("wine", python / "python.exe", f"Z:{script}", env=environment, cwd=tmp_path)
    subprocess.run(["wineserver", "--kill"], env=environment)
    for folder in (python, site, tmp_path / "wine"):
        shutil.rmtree(folder)


def test_the_main_jobs_run_with_an_empty_kernel_cache_and_with_a_filled_one(windows):
    assert windows(ROOT / "tests/platforms/jobs.py") == "win32 compiled"
    assert windows(ROOT / "tests/platforms/jobs.py") == "win32 cached"
