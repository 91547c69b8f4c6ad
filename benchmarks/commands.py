"""Print the table of docs/performance.md for whole commands, start-up included. FOLDER needs about 8 GB."""

import argparse
import compileall
import sys
from functools import partial
from pathlib import Path

from benchmarks.files import Case, generate
from benchmarks.processes import peak_megabytes, run
from benchmarks.ratios import median_ratios

ROOT = Path(__file__).parents[1]
CASES = [
    Case("PyArrow", "99.9% in one class", 10**8, 1.25),
    Case("PyArrow", "10 even classes", 10**8, 1.25),
    Case("PyArrow", "text", 10**8, 1.25),
    Case("PyArrow", "99.9% in one class", 10**9, 6),
]
DUCKDB = """
import duckdb, sys
duckdb.execute("SET enable_progress_bar = false")
print(duckdb.sql(f"SELECT y, p, count(*) FROM '{sys.argv[1]}' GROUP BY ALL").fetchall())
"""


def score(files, truth="y", pred="p"):
    return [sys.executable, "-m", "crosstally", "score", str(files), "--truth", truth, "--pred", pred]


def line(name, ours, rival, floor, repeats):
    """The first runs fill the caches of the kernels and of the disk."""
    calls = {"ours": partial(run, ours), "rival": partial(run, rival)}
    for call in (*calls.values(), calls["ours"]):
        call()
    seconds, ratios = median_ratios(calls, "ours", repeats)
    return f"| {name} | {seconds:.2f} | {peak_megabytes(ours):,.0f} | {ratios['rival']:.2f} | {floor} |"


def tiny_csv(repeats):
    imports = [sys.executable, "-c", "import numpy, pyarrow.csv"]
    ours = score(ROOT / "examples/digits.csv", "label", "tree")
    return line("A tiny CSV, beside importing NumPy and PyArrow", ours, imports, 0.45, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for folder in ("src", "kernels"):
        # As an install does.
        compileall.compile_dir(ROOT / folder, quiet=1)
    print("| Input | Seconds | Peak MB | x a DuckDB script | Floor |\n|---|--:|--:|--:|--:|")
    print(tiny_csv(3 * arguments.repeats), flush=True)
    for case in CASES:
        files = generate(arguments.folder, case)
        rival = [sys.executable, "-c", DUCKDB, files]
        print(line(f"{case}, {case.rows:.0e} rows", score(files), rival, case.floor, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
