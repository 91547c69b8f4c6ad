"""Print the table of docs/performance.md for files with scores, weights, slices, many cells, many shards or a join.

The files are generated in FOLDER, which needs about 6 GB. Each rival runs the query that gives the same counts.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import in_a_new_process
from benchmarks.ratios import median_ratios

SCORES = ["s0", "s1", "s2", "s3"]


def labels(random, start, rows, classes=10):
    truth, other = random.integers(classes, size=(2, rows))
    return {"y": truth, "p": truth + (other - truth) * (random.random(rows) < 0.25)}


def with_scores(random, start, rows):
    return {"y": random.integers(len(SCORES), size=rows), **{name: random.random(rows, "f4") for name in SCORES}}


def with_weights(random, start, rows):
    return labels(random, start, rows) | {"w": random.random(rows, "f4")}


def with_slices(random, start, rows):
    return labels(random, start, rows) | {"g": random.integers(100, size=rows)}


def with_many_cells(random, start, rows):
    return dict(zip("yp", random.integers(1000, size=(2, rows)), strict=True))


def with_ids(column, stride, total, random, start, rows):
    """Each id occurs once, in an order that differs with the `stride`, which is a prime."""
    import numpy as np

    return {
        "id": random.permutation(np.arange(start, start + rows) * stride % total),
        column: labels(random, 0, rows)["y"],
    }


def generate(folder, name, columns, rows, shards):
    """A glob of shards, which PyArrow writes with its defaults. `name` ends in the format."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    place, size = Path(folder, f"{rows}-{name}"), rows // shards
    place.mkdir(parents=True, exist_ok=True)
    for shard in range(shards):
        if not (path := place / f"{shard:05}{place.suffix}").exists():
            table = pa.table(columns(np.random.default_rng([shard, len(name)]), shard * size, size))
            (csv.write_csv if place.suffix == ".csv" else parquet.write_table)(table, path)
    return str(place / f"*{place.suffix}")


def one_table(name, columns, shards):
    return lambda folder, rows: [generate(folder, name, columns, rows, min(shards, rows // 100))]


def two_tables(folder, rows):
    sides = (("run.parquet", "p", 1_000_003), ("gold.parquet", "y", 7_368_787))
    return [generate(folder, name, partial(with_ids, column, stride, rows), rows, 1) for name, column, stride in sides]


class Query(NamedTuple):
    rows: int
    files: Callable
    #: The arguments of `count` or `count_by`, and what the rivals select.
    options: dict
    sql: str
    #: The least speed against the faster rival.
    target: float
    rivals: tuple = ("DuckDB", "Polars")


_ARG_MAX = (
    "CASE WHEN s0 >= greatest(s1, s2, s3) THEN 0 WHEN s1 >= greatest(s2, s3) THEN 1 WHEN s2 >= s3 THEN 2 ELSE 3 END"
)
_PLAIN, _DUCKDB = "y, p, count(*) AS n", ("DuckDB",)
QUERIES = {
    "Parquet, 4 columns of scores": Query(
        10**8,
        one_table("scores.parquet", with_scores, 10),
        {"scores": SCORES},
        f"y, {_ARG_MAX} AS p, count(*) AS n",
        1.5,
    ),
    "Parquet, weights": Query(
        10**8,
        one_table("weights.parquet", with_weights, 10),
        {"y_pred": "p", "sample_weight": "w"},
        "y, p, sum(w::DOUBLE) AS n",
        1.5,
    ),
    "Parquet, 100 slices": Query(
        10**8, one_table("slices.parquet", with_slices, 10), {"y_pred": "p", "by": "g"}, f"g, {_PLAIN}", 1.5
    ),
    "CSV, 10^6 cells": Query(
        3 * 10**7, one_table("cells.csv", with_many_cells, 1), {"y_pred": "p"}, _PLAIN, 0.9, _DUCKDB
    ),
    "2,000 CSV files": Query(10**6, one_table("small.csv", labels, 2000), {"y_pred": "p"}, _PLAIN, 1 / 3, _DUCKDB),
    "Join of two shuffled Parquet files": Query(10**8, two_tables, {"y_pred": "p"}, _PLAIN, 1 / 1.3, _DUCKDB),
}


def ours(name, files, truth=None):
    import crosstally as ct

    options, data = QUERIES[name].options, ct.scan(files, truth_from=truth, on=truth and "id")
    return (
        ct.count_by("y", data=data, **options).total() if "by" in options else ct.count("y", data=data, **options)
    ).counts


def as_matrix(columns):
    import numpy as np

    truth, pred, amounts = (np.asarray(columns[name]) for name in "ypn")
    size = truth.max() + 1
    return np.bincount(truth * size + pred, amounts, size * size).reshape(size, size)


def with_duckdb(name, files, truth=None):
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    joined = f"JOIN '{truth}' gold USING (id)" if truth else ""
    return as_matrix(duckdb.sql(f"SELECT {QUERIES[name].sql} FROM '{files}' run {joined} GROUP BY ALL").fetchnumpy())


def with_polars(name, files):
    import polars as pl

    query = pl.scan_parquet(files).sql(f"SELECT {QUERIES[name].sql} FROM self GROUP BY ALL")
    return as_matrix(query.collect(engine="streaming"))


ENGINES = {"crosstally": ours, "DuckDB": with_duckdb, "Polars": with_polars}


def checked_calls(name, files):
    import numpy as np

    calls = {engine: partial(ENGINES[engine], name, *files) for engine in ("crosstally", *QUERIES[name].rivals)}
    expected, *others = (call() for call in calls.values())
    assert all(np.allclose(found, expected, rtol=1e-11, atol=0) for found in others)
    return calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Files | Rows | Seconds | x DuckDB | x Polars | Target | Whole process |\n|---|--:|--:|--:|--:|--:|--:|")
    for name, query in QUERIES.items():
        if not arguments.names or any(part in name for part in arguments.names):
            files = query.files(arguments.folder, query.rows)
            seconds, ratios = median_ratios(checked_calls(name, files), "crosstally", arguments.repeats)
            speeds = " | ".join(f"{ratios[rival]:.2f}" if rival in ratios else "" for rival in ("DuckDB", "Polars"))
            whole = in_a_new_process("queries", "ours", name, *files)
            print(
                f"| {name} | {query.rows:.0e} | {seconds:.2f} | {speeds} | {query.target:.2g} | {whole} |", flush=True
            )


if __name__ == "__main__":
    main()
