"""Generated payments, in the files that the jobs of `benchmarks.jobs` read. PyArrow writes them with its defaults."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

ROWS = 4 * 10**7
CLASSES = 20
_DAYS = 20
_SMALL_FILE_ROWS = 5000
_COUNTRIES = [first + second for first in "ABCDEFGH" for second in "KLMNO"]
_SPLITS = ["train", "validation", "test"]


def payments(seed, rows):
    """One in 500 is fraud. The model `new` has float64 scores, and the weaker `old` has float32."""
    random = np.random.default_rng(seed)
    fraud = random.random(rows) < 0.002
    shared = random.standard_normal(rows)
    new = _sigmoid(3.5 * fraud - 4 + shared + 0.6 * random.standard_normal(rows))
    old = _sigmoid(3.0 * fraud - 4 + shared + 0.8 * random.standard_normal(rows)).astype(np.float32)
    shares = 1 / np.arange(1, len(_COUNTRIES) + 1)
    columns = {
        "fraud": fraud.astype(np.int64),
        "new": new,
        "old": old,
        "new_pred": (new >= 0.5).astype(np.int64),
        "old_pred": (old >= 0.5).astype(np.int64),
        "country": pa.array(_COUNTRIES).take(random.choice(len(shares), rows, p=shares / shares.sum())),
        "split": pa.array(_SPLITS).take(random.choice(len(_SPLITS), rows, p=[0.6, 0.1, 0.3])),
        "amount": random.lognormal(3, 1.2, rows).round(2),
        "user": random.zipf(1.2, rows) % 2_000_000,
    }
    return pa.table(columns)


def timed_payments(day, rows):
    """Those of one day, with an id and a time. That has no zone, which would slow DuckDB down."""
    seconds = np.sort(np.random.default_rng(day).random(rows)) * 86_400
    times = np.datetime64("2026-03-01", "us") + day * np.timedelta64(1, "D") + (seconds * 1e6).astype("m8[us]")
    table = payments(day, rows).append_column("id", pa.array(7 * (day * rows + np.arange(rows)) + 10**9))
    return table.append_column("time", pa.array(times))


def _sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def _probabilities(seed, rows):
    random = np.random.default_rng(seed)
    labels = random.integers(CLASSES, size=rows)
    logits = random.standard_normal((rows, CLASSES), np.float32)
    logits[np.arange(rows), labels] += 3
    odds = np.exp(logits)
    flat = (odds / odds.sum(axis=1, keepdims=True)).reshape(-1)
    return pa.table({"label": labels, "p": pa.ListArray.from_arrays(np.arange(rows + 1) * CLASSES, flat)})


class Files:
    """Each property is a path or a glob, whose files are written when they are first needed."""

    def __init__(self, folder, scale=1):
        self._folder = Path(folder, f"payments-{scale:g}")
        self._scale = scale

    def _scaled(self, number):
        return max(1, round(number * self._scale))

    def _write(self, name, make):
        path = self._folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write = csv.write_csv if path.suffix == ".csv" else parquet.write_table
            write(make(), path)
        return str(path)

    def _shards(self, pattern, files, rows, make):
        for number in range(files):
            self._write(pattern.replace("*", f"{number:04}"), lambda number=number: make(number, rows))
        return str(self._folder / pattern)

    @cached_property
    def table(self):
        rows = min(ROWS // _DAYS, self._scaled(ROWS // _DAYS))
        return self._shards("table/day=*/part.parquet", self._scaled(ROWS) // rows, rows, payments)

    @cached_property
    def days(self):
        return self._shards("days/*.parquet", _DAYS, self._scaled(ROWS // _DAYS), timed_payments)

    @cached_property
    def chargebacks(self):
        """The ids of the frauds among `days`, in no order."""

        def frauds():
            table = parquet.read_table(Path(self.days).parent, columns=["id", "fraud"], filters=[("fraud", "=", 1)])
            return table.take(np.random.default_rng(0).permutation(table.num_rows))

        return self._write("chargebacks.csv", frauds)

    @cached_property
    def lists(self):
        rows = min(10**6, self._scaled(10**6))
        return self._shards("lists/*.parquet", self._scaled(2 * 10**6) // rows, rows, _probabilities)

    @cached_property
    def small_parquet(self):
        return self._shards("small-parquet/*.parquet", self._scaled(2000), _SMALL_FILE_ROWS, payments)

    @cached_property
    def small_csv(self):
        return self._shards("small-csv/*.csv", self._scaled(500), _SMALL_FILE_ROWS, payments)

    @cached_property
    def one_csv(self):
        return self._write("one.csv", lambda: self._with_ids().select(["id", "fraud", "new", "country"]))

    @cached_property
    def predictions(self):
        return self._write("predictions.parquet", lambda: self._with_ids().select(["id", "new_pred"]))

    @cached_property
    def truth(self):
        return self._write("truth.parquet", lambda: self._with_ids().select(["id", "fraud"]))

    @cached_property
    def shuffled_truth(self):
        order = np.random.default_rng(0).permutation(self._scaled(10**7))
        return self._write("shuffled.parquet", lambda: parquet.read_table(self.truth).take(order))

    def _with_ids(self):
        rows = self._scaled(10**7)
        pieces = [payments(start, min(10**7, rows - start)) for start in range(0, rows, 10**7)]
        return pa.concat_tables(pieces).append_column("id", pa.array(7 * np.arange(rows) + 10**9))
