"""Print the tables of docs/performance.md for real jobs. The files are generated in FOLDER (about 3 GB at scale 1).

A ratio is the fastest rival's time over ours. A floor is in brackets, and a figure that misses it is in bold.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.job_list import JOBS
from benchmarks.payments import Files
from benchmarks.processes import peak_megabytes, run
from crosstally._bench.measure import processor
from crosstally._bench.timing import wall_seconds

ROOT = Path(__file__).parents[1]


def command(job, paths):
    name, *words = job.command.split()
    truth_from = [word for path in paths[1:] for word in ("--truth-from", path)]
    return [sys.executable, "-m", "crosstally", name, paths[0], *truth_from, *words]


def programs(job, paths):
    """For each engine: the code that imports it, and the expression that does the job."""
    path, other_path, *_ = [*paths, None]
    scan = "pl.scan_csv" if path.endswith(".csv") else "pl.scan_parquet"
    frames = f"(lambda table, other: {job.polars})({scan}({path!r}), {other_path!r} and {scan}({other_path!r}))"
    duckdb = job.sql.format(table=f"'{path}' AS ours", other=f"'{other_path}' AS theirs")
    clickhouse = job.sql.format(table=f"file('{path}') AS ours", other=f"file('{other_path}') AS theirs")
    clickhouse = clickhouse.replace("list_position", "indexOf").replace("list_max", "arrayMax")
    return {
        "crosstally": (f"import crosstally as ct; path = {path!r}; other_path = {other_path!r}", job.call),
        "DuckDB": (
            "import duckdb; duckdb.sql('SET enable_progress_bar = false')",
            f"duckdb.sql({duckdb!r}).fetchall()",
        ),
        "Polars": ("import polars as pl", f"{frames}.collect(engine='streaming')"),
        "ClickHouse": ("import chdb", f"chdb.query({clickhouse!r}, 'Native')"),
    }


def with_an_empty_cache(words):
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(words, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True)


def as_commands(job, paths):
    engines = programs(job, paths)
    ours = command(job, paths)
    calls = {"crosstally": partial(run, ours), "first run": partial(with_an_empty_cache, ours)}
    for name in ("DuckDB", "Polars"):
        calls[name] = partial(run, [sys.executable, "-c", "\n".join(engines[name])])
    return calls


def as_calls(job, paths, engines=("crosstally", "DuckDB", "Polars", "ClickHouse")):
    calls = {}
    for name in engines:
        setup, expression = programs(job, paths)[name]
        names = {}
        exec(setup, names)
        calls[name] = partial(eval, expression, names)
    return calls


def medians(calls, repeats):
    """The calls take turns, after a round that is not timed."""
    rounds = [{name: wall_seconds(call) for name, call in calls.items()} for _ in range(repeats + 1)]
    return {name: median(each[name] for each in rounds[1:]) for name in calls}


def ratio(rivals, seconds, floor):
    found = min(rivals) / seconds
    if floor is None:
        return f"{found:.2f}"
    if found < floor:
        return f"**{found:.2f}** ({floor})"
    return f"{found:.2f} ({floor})"


def whole_line(job, paths, repeats):
    ours, first, *rivals = medians(as_commands(job, paths), repeats).values()
    cells = [f"{seconds:.2f}" for seconds in (ours, *rivals)]
    cells += [ratio(rivals, ours, job.floors[0]), ratio(rivals, first, job.floors[1])]
    return f"| {job.name} | {' | '.join(cells)} | {peak_megabytes(command(job, paths)):,.0f} |"


def warm_line(job, paths, repeats):
    ours, *rivals = medians(as_calls(job, paths), repeats).values()
    cells = [f"{seconds:.3f}" for seconds in (ours, *rivals)]
    return f"| {job.name} | {' | '.join(cells)} | {ratio(rivals, ours, job.floors[2])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("names", nargs="*", help="run only the jobs whose name contains one of these")
    parser.add_argument("--warm", action="store_true", help="time calls in this process, and not whole commands")
    parser.add_argument("--scale", type=float, default=1, help="of the rows")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for folder in ("src", "kernels"):
        # As an install does.
        compileall.compile_dir(ROOT / folder, quiet=1)

    print(f"{processor()}\n")
    if arguments.warm:
        line = warm_line
        print("| In a warm process | Seconds | DuckDB | Polars | ClickHouse | Ratio |\n|---|--:|--:|--:|--:|--:|")
    else:
        line = whole_line
        print(
            "| Whole command | Seconds | DuckDB | Polars | Ratio | First run | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|"
        )
    files = Files(arguments.folder, arguments.scale)
    for job in JOBS:
        if not arguments.names or any(part in job.name for part in arguments.names):
            print(line(job, [getattr(files, name) for name in job.files], arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
