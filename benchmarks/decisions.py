"""Print the table of mistakes and trends in docs/performance.md. Exits with 1 if a target is missed.

Each job runs in a warm process beside DuckDB's query for the same answer: ``python -m benchmarks.decisions FOLDER``.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb

import crosstally as ct
from benchmarks.payments import Files
from benchmarks.ratios import median_ratios
from crosstally._bench.measure import processor

_SHOWN = ["id", "amount", "country"]
_BAND = "CASE WHEN amount < 10 THEN '< 10' WHEN amount < 100 THEN '[10, 100)' WHEN amount >= 100 THEN '>= 100' END"


class Job(NamedTuple):
    ours: Callable
    #: It reads the tables ``payments`` and ``chargebacks``.
    sql: str
    #: Takes our result and DuckDB's columns, and says whether they are the same.
    agree: Callable
    #: The least ratio of DuckDB's time to ours.
    target: float | None = None
    #: Whether the truth is that of the chargebacks.
    is_joined: bool = False


def _same_ids(ours, theirs):
    return ours["id"].tolist() == theirs["id"].tolist()


def _same_counts(ours, theirs):
    return sorted(ours.counts.ravel()) == sorted(theirs["n"])


def _same_cells(ours, theirs):
    weeks = theirs["week"].astype("M8[D]").tolist()
    cells = zip(weeks, theirs["band"], theirs["fraud"], theirs["new_pred"], theirs["n"], strict=True)
    are_equal = all(ours[week, band][truth, pred] == rows for week, band, truth, pred, rows in cells)
    return are_equal and ours.total().total == theirs["n"].sum()


JOBS = {
    "All mistakes, with three columns": Job(
        partial(ct.mistakes, "fraud", "new_pred", columns=_SHOWN),
        "SELECT fraud, new_pred, id, amount, country FROM payments WHERE fraud <> new_pred",
        _same_ids,
        1.0,
    ),
    "One cell, with its ids": Job(
        partial(ct.mistakes, "fraud", "new_pred", cell=(1, 0), columns=["id"]),
        "SELECT fraud, new_pred, id FROM payments WHERE fraud = 1 AND new_pred = 0",
        _same_ids,
        1.0,
    ),
    "The 100 most confident mistakes": Job(
        partial(ct.mistakes, "fraud", scores="new", threshold=0.5, columns=_SHOWN, limit=100),
        "SELECT fraud, new, id, amount, country FROM payments WHERE (new >= 0.5) <> (fraud = 1) "
        "ORDER BY abs(new - 0.5) DESC, id LIMIT 100",
        _same_ids,
        1.0,
    ),
    "A count by week and band": Job(
        partial(ct.count_by, "fraud", "new_pred", by=[ct.periods("time", "week"), ct.bands("amount", [10, 100])]),
        f"SELECT date_trunc('week', time) AS week, {_BAND} AS band, fraud, new_pred, count(*) AS n "
        "FROM payments GROUP BY ALL",
        _same_cells,
        1.5,
    ),
    "A count of one week": Job(
        partial(ct.count, "fraud", "new_pred", where=[("time", ">=", "2026-03-09"), ("time", "<", "2026-03-16")]),
        "SELECT fraud, new_pred, count(*) AS n FROM payments WHERE time >= '2026-03-09' AND time < '2026-03-16' "
        "GROUP BY ALL",
        _same_counts,
    ),
    "A count against a CSV file of chargebacks": Job(
        partial(ct.count, "fraud", "new_pred"),
        "SELECT chargebacks.fraud, new_pred, count(*) AS n FROM payments LEFT JOIN chargebacks USING (id) GROUP BY ALL",
        _same_counts,
        is_joined=True,
    ),
}


def checked_calls(files, name):
    job = JOBS[name]
    connection = duckdb.connect()
    connection.read_parquet(files.days).create_view("payments")
    data = files.days
    if job.is_joined:
        connection.read_csv(files.chargebacks).create_view("chargebacks")
        data = ct.scan(files.days, truth_from=files.chargebacks, on="id", default_truth=0)
    calls = {"ours": partial(job.ours, data=data), "duckdb": lambda: connection.sql(job.sql).fetchnumpy()}
    assert job.agree(calls["ours"](), calls["duckdb"]())
    return calls


def main(folder):
    print(f"{processor()}\n\n| Job | Seconds | Times DuckDB | Target |\n|---|--:|--:|--:|")
    is_missed = False
    for name, job in JOBS.items():
        seconds, ratios = median_ratios(checked_calls(Files(folder), name), "ours", 5)
        is_missed |= ratios["duckdb"] < (job.target or 0)
        print(f"| {name} | {seconds:.2f} | {ratios['duckdb']:.2f} | {job.target or ''} |", flush=True)
    return is_missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
