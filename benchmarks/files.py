"""Print the file tables of docs/performance.md. The files are generated in FOLDER, which needs about 13 GB."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.processes import in_a_new_process
from benchmarks.ratios import median_ratios

WORDS = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
#: Whether the labels are text, and the share of rows in one class.
CASES = {
    "int64, balanced": (False, 0),
    "text, balanced": (True, 0),
    "int64, 99.9%": (False, 0.999),
    "text, 99.9%": (True, 0.999),
}
SHARD_ROWS = 10**7


def generate(folder, kind, name, rows):
    """A glob of shards that hold `rows` rows, each with an id. PyArrow writes them with its defaults."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    from crosstally._bench.workloads import Workload

    (text, skew), place = CASES[name], Path(folder, f"{kind}-{list(CASES).index(name)}-{rows}")
    place.mkdir(parents=True, exist_ok=True)
    for start in range(0, rows, SHARD_ROWS):
        if not (path := place / f"{start:012}.{kind}").exists():
            sides = Workload(min(SHARD_ROWS, rows - start), len(WORDS), "int64", skew).generate(seed=start)
            y, p = (pa.array(WORDS).take(side) if text else side for side in sides)
            table = pa.table({"id": np.arange(start, start + len(y), dtype="u4"), "y": y, "p": p})
            (parquet.write_table if kind == "parquet" else csv.write_csv)(table, path)
    return str(place / f"*.{kind}")


def ours(files):
    import crosstally as ct

    cm = ct.count_files(files, truth="y", pred="p")
    return {(cm.labels[t], cm.labels[p]): int(cm.counts[t, p]) for t, p in zip(*cm.counts.nonzero(), strict=True)}


def with_duckdb(files):
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    return {(t, p): n for t, p, n in duckdb.sql(f"SELECT y, p, count(*) FROM '{files}' GROUP BY y, p").fetchall()}


def with_polars(files):
    import polars as pl

    frame = (pl.scan_csv if files.endswith("csv") else pl.scan_parquet)(files)
    return {(t, p): n for t, p, n in frame.group_by("y", "p").len().collect(engine="streaming").rows()}


ENGINES = {"crosstally": ours, "DuckDB": with_duckdb, "Polars": with_polars}


def compare(files, repeats):
    calls = {name: partial(engine, files) for name, engine in ENGINES.items()}
    expected, *others = (call() for call in calls.values())
    assert others == [expected] * 2
    return median_ratios(calls, "crosstally", repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=("parquet", "csv"))
    arguments = parser.parse_args()
    plan = [("parquet", name, 10**8) for name in CASES] + [("csv", name, 2 * 10**7) for name in list(CASES)[:2]]
    plan += [("parquet", name, 10**9) for name in list(CASES)[:2]]
    plan = [row for row in plan if arguments.only in (None, row[0])]
    globs = [generate(arguments.folder, *row) for row in plan]
    print("| Files | Rows | Seconds | x DuckDB | x Polars | Whole process: crosstally | DuckDB | Polars |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for (kind, name, rows), files in zip(plan, globs, strict=True):
        seconds, ratios = compare(files, arguments.repeats if rows < 10**9 else 3)
        whole = " | ".join(in_a_new_process("files", engine.__name__, files) for engine in ENGINES.values())
        speeds = f"{seconds:.2f} | {ratios['DuckDB']:.2f} | {ratios['Polars']:.2f}"
        print(f"| {kind}, {name} | {rows:.0e} | {speeds} | {whole} |", flush=True)


if __name__ == "__main__":
    main()
