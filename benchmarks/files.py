"""Print the table of docs/performance.md for files in a warm process. They are generated in FOLDER (about 4 GB)."""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv, parquet

import crosstally as ct
from benchmarks.ratios import median_ratios
from crosstally._bench.workloads import Workload

WORDS = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
SHARD_ROWS = 10**7
#: Each writes with its defaults.
WRITERS = {
    "PyArrow": parquet.write_table,
    "Polars": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "DuckDB": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
    "CSV": csv.write_csv,
    "JSON Lines": lambda table, path: pl.from_arrow(table).write_ndjson(path),
}
ENDINGS = {"CSV": "csv", "JSON Lines": "jsonl"}


def labels(seed, rows, classes=10, skew=0):
    return dict(zip("yp", Workload(rows, classes, "int64", skew).generate(seed=seed), strict=True))


def words(seed, rows):
    return {name: pa.array(WORDS).take(side) for name, side in labels(seed, rows).items()}


def scores(seed, rows):
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.01
    return {
        "y": truth.astype("i8"),
        "p": 1 / (1 + np.exp(random.standard_normal(rows, "f4") + 2 - 3 * truth, dtype="f4")),
    }


COLUMNS = {
    "99.9% in one class": partial(labels, skew=0.999),
    "10 even classes": labels,
    "100 even classes": partial(labels, classes=100),
    "text": words,
    "a threshold": scores,
    "a sweep": scores,
}


class Case(NamedTuple):
    writer: str
    columns: str
    rows: int
    #: The least speed against the faster of the rivals.
    floor: float
    rivals: tuple = ("DuckDB", "Polars")

    def __str__(self):
        return f"{self.writer}, {self.columns}"


CASES = [
    Case("PyArrow", "99.9% in one class", 10**8, 10),
    Case("PyArrow", "10 even classes", 10**8, 6),
    Case("PyArrow", "100 even classes", 10**8, 6),
    Case("PyArrow", "text", 10**8, 6),
    Case("Polars", "99.9% in one class", 10**8, 4),
    Case("Polars", "10 even classes", 10**8, 4),
    Case("DuckDB", "99.9% in one class", 10**8, 2.5),
    Case("DuckDB", "10 even classes", 10**8, 2.5),
    Case("PyArrow", "a threshold", 10**8, 3),
    Case("CSV", "10 even classes", 2 * 10**7, 0.9, ("DuckDB",)),
    Case("CSV", "text", 2 * 10**7, 0.9, ("DuckDB",)),
    Case("CSV", "a threshold", 2 * 10**7, 0.7, ("Polars",)),
    Case("CSV", "a sweep", 10**7, 0.7, ("Polars",)),
    Case("JSON Lines", "10 even classes", 10**7, 0.9, ("DuckDB",)),
    Case("JSON Lines", "text", 10**7, 0.9, ("DuckDB",)),
]


def generate(folder, case):
    """A glob of shards, in which each row has an id."""
    place = Path(folder, "".join(filter(str.isalnum, f"{case}{case.rows}")))
    ending = ENDINGS.get(case.writer, "parquet")
    place.mkdir(parents=True, exist_ok=True)
    for start in range(0, case.rows, SHARD_ROWS):
        if not (path := place / f"{start:012}.{ending}").exists():
            rows = min(SHARD_ROWS, case.rows - start)
            ids = np.arange(start, start + rows, dtype="u4")
            WRITERS[case.writer](pa.table({"id": ids, **COLUMNS[case.columns](start, rows)}), path)
    return str(place / f"*.{ending}")


def ours(files, columns):
    if columns == "a sweep":
        return round(ct.sweep("y", "p", data=files).roc_auc(), 6)
    model = {"scores": "p", "threshold": 0.5} if columns == "a threshold" else {"y_pred": "p"}
    cm = ct.count("y", data=files, **model)
    return {(cm.labels[t], cm.labels[p]): int(cm.counts[t, p]) for t, p in zip(*cm.counts.nonzero(), strict=True)}


def with_duckdb(files, columns):
    duckdb.execute("SET enable_progress_bar = false")
    pred = "p >= 0.5" if columns == "a threshold" else "p"
    return {(t, p): n for t, p, n in duckdb.sql(f"SELECT y, {pred}, count(*) FROM '{files}' GROUP BY ALL").fetchall()}


def with_polars(files, columns):
    frame = (pl.scan_csv if files.endswith("csv") else pl.scan_parquet)(files)
    if columns == "a sweep":
        positives, negatives = pl.col("y").sum(), (1 - pl.col("y")).sum()
        mean_rank = pl.col("p").rank().filter(pl.col("y") == 1).mean()
        return round(frame.select((mean_rank - (positives + 1) / 2) / negatives).collect().item(), 6)
    pred = pl.col("p") >= 0.5 if columns == "a threshold" else "p"
    return {(t, p): n for t, p, n in frame.group_by("y", pred).len().collect(engine="streaming").rows()}


ENGINES = {"crosstally": ours, "DuckDB": with_duckdb, "Polars": with_polars}


def checked_calls(folder, case):
    files = generate(folder, case)
    calls = {name: partial(ENGINES[name], files, case.columns) for name in ("crosstally", *case.rivals)}
    expected, *others = (call() for call in calls.values())
    assert others == [expected] * len(others)
    return calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| Files | Rows | Seconds | x DuckDB | x Polars | Floor |\n|---|--:|--:|--:|--:|--:|")
    for case in CASES:
        if not arguments.names or any(part in str(case) for part in arguments.names):
            seconds, ratios = median_ratios(checked_calls(arguments.folder, case), "crosstally", arguments.repeats)
            speeds = " | ".join(f"{ratios[rival]:.2f}" if rival in ratios else "" for rival in ("DuckDB", "Polars"))
            print(f"| {case} | {case.rows:.0e} | {seconds:.3f} | {speeds} | {case.floor} |", flush=True)


if __name__ == "__main__":
    main()
