"""Ibis 12 works only with DuckDB 1, so the `files` extra must accept that, and work with it."""

import os
import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT, run_python


@pytest.mark.slow
def test_ibis_and_the_readers_work_with_the_oldest_duckdb_that_is_allowed(tmp_path):
    oldest = re.search(r'"duckdb>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())[1]
    install = [sys.executable, "-m", "pip", "install", "--no-deps", f"--target={tmp_path}", f"duckdb=={oldest}"]
    subprocess.run(install, check=True, capture_output=True)
    code = """
        import duckdb, ibis, crosstally as ct
        table = ibis.duckdb.connect().sql("SELECT i % 2 AS y, 1 AS p FROM range(10) t(i)")
        print(duckdb.__version__, ct.count("y", "p", data=table).accuracy())
    """
    assert run_python(code, PYTHONPATH=tmp_path) == f"{oldest} 0.5"
    tests = ["engines", "joins", "formats/test_kinds_of_file.py", "test_misread_values.py", "text/test_text.py"]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-x",
        "-p",
        "no:cacheprovider",
        *(f"tests/files/{t}" for t in tests),
    ]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
