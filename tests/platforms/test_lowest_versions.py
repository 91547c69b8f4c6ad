"""The wheel with the lowest version of each library that `pyproject.toml` allows."""

import shutil
import sys
import tomllib

import pytest

from tests.helpers import ROOT
from tests.platforms.building import JOBS, run

EXTRAS = ["files", "masks", "plot", "dask", "delta"]
#: These reach the libraries of the extras, and the private names that are used of any library.
TESTS = [
    "tests/engine/test_dask.py",
    "tests/files/engines",
    "tests/files/formats",
    "tests/files/joins/test_joins.py",
    "tests/files/test_misread_values.py",
    "tests/files/text/test_text.py",
    "tests/render",
    "tests/test_private_names.py",
]


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    of_extras = [each for extra in EXTRAS for each in project["optional-dependencies"][extra]]
    libraries = [each for each in project["dependencies"] + of_extras if not each.startswith("crosstally")]
    assert all(">=" in each for each in libraries)
    return [each.replace(">=", "==") for each in libraries]


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_main_jobs_and_the_readers_work_with_the_lowest_versions(wheel, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "environment")
    python = tmp_path / "environment/bin/python"
    # Ibis 12 works only with DuckDB 1, which is why that is still allowed.
    libraries = [f"{wheel}[test]", "ibis-framework[duckdb]", *lowest_versions()]
    run(python, "-m", "pip", "install", "--no-compile", *libraries)

    # The wheel's kernels would spare the lowest Numba its work.
    (built,) = tmp_path.glob("environment/lib/*/site-packages/crosstally_kernels/built")
    shutil.rmtree(built)
    environment = {"NUMBA_CACHE_DIR": tmp_path / "kernels"}
    assert run(python, JOBS, cwd=tmp_path, **environment).endswith(" compiled")
    # Old libraries use what newer ones deprecate.
    options = ["-q", "-p", "no:cacheprovider", "-W", "ignore::DeprecationWarning"]
    run(python, "-m", "pytest", *options, *TESTS, cwd=ROOT, **environment)
    shutil.rmtree(tmp_path)
