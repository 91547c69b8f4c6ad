"""The rows of docs/limits.md. Each limit is read from the constant that enforces it."""

from functools import partial
from pkgutil import resolve_name


def _spelled(number):
    for power in range(20, 64):
        if number in (2**power, 2**power - 1):
            return f"2^{power}" + " - 1" * (number < 2**power)
    return f"{number:,}"


def _shown(place, style):
    return style(resolve_name(place if place.startswith("crosstally_kernels") else f"crosstally.{place}"))


def count(place):
    return partial(_shown, place, _spelled)


def size(place):
    return partial(_shown, place, lambda size: f"{size // 2**20:,} MB")


_TO_PYARROW = "PyArrow reads the rest of that column"
_TO_DUCKDB = "DuckDB does the join"
_STREAMED = "The engine sends the rows"

REFUSED = [
    (
        "Total of integer counts or weights",
        count("_core.sizes:MAX_TOTAL"),
        "The counters are int64. Pass float weights",
    ),
    ("Declared classes", count("_core.labels:MAX_CLASSES"), "The metrics of that many take about 4 GB"),
    (
        "Classes or slices that are found in the data",
        count("_inputs.query:MAX_DISCOVERED"),
        "More are most likely ids or scores. If they are classes, declare them",
    ),
    (
        "Classes or slices that are found in a column of a table file",
        count("_api.tables.rows:CLASS_LIMIT"),
        "More are most likely ids or scores. If they are classes, declare them",
    ),
    (
        "Distinct values in a column of a text file",
        count("_inputs.query:MAX_DISCOVERED"),
        "Every spelling is kept until the cells get their types, so this holds for declared classes too",
    ),
    ('Classes with `keep="cells"`', count("_inputs.query:MAX_CELLS"), "The kernels index the cells with 32 bits"),
    (
        "Counters of all slices together",
        count("_inputs.query:MAX_COUNTERS"),
        'They take 1 GB. Pass `keep="margins"`, or use fewer slices',
    ),
    (
        "Combinations of values in text files, or of several models and their slices",
        count("_engine.driver.groups:MAX_COMBINATIONS"),
        "Each takes about 100 bytes. A ranking by accuracy combines only whether each model is right, and so has fewer",
    ),
    ("`top_k`", count("_core.checks:MAX_TOP_K"), "Each rank takes a counter"),
    (
        "One record of a CSV or TSV file",
        size("_files.text.records:RECORD_BYTES"),
        "A longer one is most likely a quote that is never closed",
    ),
    (
        "Lines of a CSV or TSV file up to and with its header",
        count("_files.text.header:HEADER_LINES"),
        "Delete the lines above the header",
    ),
    (
        "One record of a JSON file",
        size("_files.formats.json_lines:RECORD_BYTES"),
        "A longer one is most likely unfinished",
    ),
    (
        "A JSON file that is read with `records=`, or as one object of labels",
        size("_files.formats.json_lines:DOCUMENT_BYTES"),
        "It is parsed whole. Save it as JSON Lines",
    ),
    ("Distinct tags", count("_files.multilabel:MOST_TAGS"), "Each row is counted once for each tag"),
    (
        "One cell of a [JAX state](training.md#jax)",
        count("jax._sums:MOST_COUNTED"),
        "It is kept in two 32-bit numbers. Call `compute` sooner, and add the results",
    ),
    ("Edges of `bands`", count("_inputs.bands:MOST_EDGES"), "An engine's SQL statement has a term for each"),
    ("Bins of a calibration table", count("_results.sweep:MOST_BINS"), "Pass fewer `bins`"),
]

SLOWER = [
    ("Values in a page of Parquet", count("crosstally_kernels.parquet:MOST_VALUES"), _TO_PYARROW),
    ("Size of a page of Parquet", size("crosstally_kernels.parquet:MOST_BYTES"), _TO_PYARROW),
    ("Distinct labels in a column of Parquet", count("_files.formats.parquet_chunks:_MOST_CODES"), _TO_PYARROW),
    (
        "Columns of Parquet that are read",
        count("_files.formats.parquet_reader:_MOST_UNPACKED"),
        "PyArrow reads them all",
    ),
    (
        "Rows of a join, unless its ids are rising integers on both sides",
        count("_files.joins.id_keys:MOST_HELD"),
        _TO_DUCKDB,
    ),
    (
        "The truth's columns in a join whose ids are in two orders",
        size("_files.joins.one_to_one:_MOST_HELD_BYTES"),
        _TO_DUCKDB,
    ),
    (
        'Rows of the truth\'s table under `default_truth=` or `invalid="drop"`',
        count("_files.joins.lookup:MOST_TRUTHS"),
        _TO_DUCKDB,
    ),
    ("Size of that table, which is held in memory", size("_files.joins.lookup:_MOST_BYTES"), _TO_DUCKDB),
    ("Groups that Spark, Ibis or DuckDB returns", count("_files.engines.statement:MOST_GROUPS"), _STREAMED),
    ("Classes whose arg max such an engine groups by", count("_files.engines.scores:MOST_CLASSES_IN_BITS"), _STREAMED),
    (
        "Classes whose `top_k` or sweep such an engine groups by",
        count("_files.engines.grouping:_MOST_CLASSES"),
        _STREAMED,
    ),
]
