"""Put each question to each backend and source, and hold docs/support.md to the outcome.

To write that page again: ``CROSSTALLY_WRITE_DOCS=1 pytest -m slow tests/test_support.py``
"""

import os
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from crosstally._files.engines.tables import EngineTable
from tests.files.engines.test_engines import assert_close
from tests.gpu.conftest import build_folder, shim  # noqa: F401
from tests.helpers import ROOT

RANDOM, ROWS = np.random.default_rng(0), 400
TRUTH = RANDOM.integers(3, size=ROWS)
WORDS = np.array(["cat", "dog", "owl"])


def mostly(labels):
    return np.where(RANDOM.random(ROWS) < 0.7, labels, RANDOM.integers(labels.max() + 1, size=ROWS))


PRED = mostly(TRUTH)
COLUMNS = {
    "y": TRUTH,
    "p": PRED,
    "q": mostly(TRUTH),
    "from_one": PRED + 1,
    "word": WORDS[TRUTH],
    "guess": WORDS[PRED],
    **{f"is_{label}": (TRUTH == label).astype(int) for label in range(2)},  # noqa: SIM300
    **{f"says_{label}": (PRED == label).astype(int) for label in range(2)},  # noqa: SIM300
    **{f"p_{label}": scores for label, scores in enumerate(RANDOM.dirichlet([1, 1, 1], ROWS).T.copy())},
    "weight": RANDOM.integers(1, 9, size=ROWS) / 4,
    "kept": RANDOM.random(ROWS) < 0.8,
    "slice": RANDOM.integers(4, size=ROWS),
    "patient": RANDOM.integers(40, size=ROWS),
}
TABLE = pa.table(COLUMNS)
SCORES = ["p_0", "p_1", "p_2"]
#: In each, `c` gives a column, or several as one table.
QUESTIONS = {
    "Labels": lambda c: partial(ct.count, c("y"), c("p")),
    "Text labels": lambda c: partial(ct.count, c("word"), c("guess")),
    "`map_pred=`": lambda c: partial(ct.count, c("y"), c("from_one"), map_pred={1: 0, 2: 1, 3: 2}),
    "A threshold": lambda c: partial(ct.count, c("is_1"), scores=c("p_1"), threshold=0.4),
    "An arg max": lambda c: partial(ct.count, c("y"), scores=c(SCORES)),
    "Top-k": lambda c: partial(ct.count, c("y"), scores=c(SCORES), top_k=2),
    "Weights": lambda c: partial(ct.count, c("y"), c("p"), sample_weight=c("weight")),
    "A mask": lambda c: partial(ct.count, c("y"), c("p"), where=c("kept")),
    "Slices": lambda c: partial(ct.count_by, c("y"), c("p"), by=c("slice")),
    "Bands": lambda c: partial(ct.count_by, c("y"), c("p"), by=ct.bands(c("weight"), [0.5, 1])),
    "Clusters": lambda c: partial(ct.count, c("y"), c("p"), cluster=c("patient")),
    "Multilabel": lambda c: partial(ct.count_by, c(["is_0", "is_1"]), c(["says_0", "says_1"]), axis=-1),
    "Two models": lambda c: partial(ct.compare, c("y"), c("p"), c("q")),
    "An exact sweep": lambda c: partial(ct.sweep, c("is_1"), c("p_1"), exact=True),
    "A sweep on the grid": lambda c: partial(ct.sweep, c("is_1"), c("p_1"), exact=False),
    "A grid for each class": lambda c: partial(ct.sweep, c("y"), c(SCORES), exact=False),
    "A grid for each slice": lambda c: partial(ct.sweep, c("is_1"), c("p_1"), by=c("slice"), exact=False),
    "Two models by AUC": lambda c: partial(
        ct.compare, c("is_1"), c("p_1"), c("p_2"), metric="roc_auc", cluster=c("patient"), exact=False
    ),
}
INTRODUCTION = """# What works where

To see whether a question works with your data, find its row, and the column of your backend or source. A test writes
this page by trying each pair. "Yes" means that the answer equalled NumPy's on the same rows. A number means that the
question is refused, with the message and the remedy that are [listed below](#refusals).
"""
ABOUT = {
    "Backends": (
        "Each backend gets the arrays of its own library. Text stays on the CPU, since no GPU array holds it.\n"
        "For this table, CuPy's kernels run on the CPU, in [the test shim](gpu.md#how-it-is-tested),\n"
        'and torch counts CPU tensors with `backend="torch"`.'
    ),
    "Arrays, frames and files": "For a jitted step, JAX also has [a state of its own](training.md#jax).",
    "Engines": (
        '"Counts" means that the engine groups the rows, so that\n'
        "[only counts travel](tables.md#spark-ibis-and-duckdb).\n"
        'With "rows", the question\'s columns are fetched.'
    ),
}


def of_arrays(place, **options):
    def column(names):
        values = COLUMNS[names] if isinstance(names, str) else np.column_stack([COLUMNS[name] for name in names])
        # No device has arrays of text, so those stay on the host.
        return values if values.dtype.kind == "U" else place(values)

    return lambda question: question(column)(**options)


def of_a_table(data):
    return lambda question: question(lambda names: names)(data=data)


def routes(cupy, spark):
    import dask.array
    import duckdb
    import ibis
    import jax
    import polars
    import torch
    from deltalake import write_deltalake

    def in_jax(values):
        with jax.enable_x64():
            return jax.numpy.asarray(values)

    pq.write_table(TABLE, "rows.parquet")
    write_deltalake("lake", TABLE)
    frame = polars.from_arrow(TABLE)
    frame.write_csv("rows.csv")
    frame.write_ndjson("rows.jsonl")
    tables = {"pandas": TABLE.to_pandas(), "Polars": frame, "Arrow": TABLE, "Parquet": "rows.parquet"}
    tables |= {"CSV": "rows.csv", "JSON": "rows.jsonl", "Delta": "lake"}
    engines = {"DuckDB": duckdb.connect().from_arrow(TABLE), "Ibis": ibis.memtable(TABLE)}
    return {
        "Backends": {
            "NumPy": of_arrays(np.asarray, backend="numpy"),
            "Numba": of_arrays(np.asarray, backend="numba"),
            "CuPy": of_arrays(cupy.asarray, backend="cupy"),
            "torch": of_arrays(torch.tensor, backend="torch"),
        },
        "Arrays, frames and files": {
            "JAX": of_arrays(in_jax),
            "Dask": of_arrays(lambda values: dask.array.from_array(values, {0: 150})),
            **{name: of_a_table(data) for name, data in tables.items()},
        },
        "Engines": {
            name: of_a_table(data) for name, data in (engines | {"Spark": spark.createDataFrame(TABLE)}).items()
        },
    }


def figures(result):
    """Without the names of slices, since a table names its labels by their columns and an array by their positions."""
    if isinstance(result, ct.Groups):
        return [each.to_dict() for each in (*result.values(), result.total())]
    return result.to_dict()


def page(sections, monkeypatch):
    streamed, refusals = [], []
    batches = EngineTable.batches

    def watched_batches(*arguments):
        streamed.append(True)
        yield from batches(*arguments)

    def cell(title, route, question):
        streamed.clear()
        try:
            found = route(question)
        except ct.InputError as error:
            assert error.remedies, f"This refusal has no remedy: {error}"  # noqa: PT017
            if str(error) not in refusals:
                refusals.append(str(error))
            return f"**{refusals.index(str(error)) + 1}**"
        assert_close(figures(found), figures(sections["Backends"]["NumPy"](question)))
        if title != "Engines":
            return "yes"
        return "rows" if streamed else "counts"

    monkeypatch.setattr(EngineTable, "batches", watched_batches)
    lines = [INTRODUCTION]
    for title, columns in sections.items():
        lines += [
            f"## {title}\n\n{ABOUT[title]}\n",
            f"| Question | {' | '.join(columns)} |",
            "|---" * (len(columns) + 1) + "|",
        ]
        for name, question in QUESTIONS.items():
            lines.append(f"| {name} | {' | '.join(cell(title, route, question) for route in columns.values())} |")
        lines.append("")
    return "\n".join([*lines, "## Refusals\n", *(f"{number}. {text}" for number, text in enumerate(refusals, 1)), ""])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_manual_says_what_works_where(shim, spark, folder, monkeypatch):  # noqa: F811
    text = page(routes(shim(), spark), monkeypatch)
    path = ROOT / "docs" / "support.md"
    if os.environ.get("CROSSTALLY_WRITE_DOCS"):
        path.write_text(text)
    assert text == path.read_text()
