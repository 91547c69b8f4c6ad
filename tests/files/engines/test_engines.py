"""Spark, Ibis and DuckDB, against the same rows in an Arrow table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from crosstally._files.engines.tables import EngineTable

RANDOM, ROWS = np.random.default_rng(0), 5000


def with_holes(values, share=0.02):
    return pa.array(values, mask=RANDOM.random(ROWS) < share)


TRUTH, PROBABILITIES = RANDOM.integers(3, size=ROWS), RANDOM.dirichlet([1, 1, 1], ROWS).round(1)
SCORE = np.where(RANDOM.random(ROWS) < 0.02, np.nan, RANDOM.random(ROWS).round(1))
#: Scores on and beside the edges of the grid.
EDGES = np.array([0, 2**-1030, 2**-1022, 2**-30, 0.25, 0.5, 1 - 2**-20, 1, 1 + 2**-10, 2, 1024, 1e300])
HARD_SCORES = np.outer([1, -1], [*EDGES, *np.nextafter(EDGES, -1), *np.nextafter(EDGES, np.inf), np.inf]).ravel()
TABLE = pa.table(
    {
        "y": TRUTH,
        "p": with_holes(np.where(RANDOM.random(ROWS) < 0.7, TRUTH, 1)),
        "q": np.where(RANDOM.random(ROWS) < 0.6, TRUTH, 2).astype(float),
        "Is Fraud": TRUTH == 0,
        "s.32": with_holes(SCORE.astype("f4")),
        "s64": RANDOM.random(ROWS).round(1),
        "probabilities": pa.array(PROBABILITIES.tolist(), mask=RANDOM.random(ROWS) < 0.02),
        **{f"p_{at}": PROBABILITIES[:, at] for at in range(3)},
        "doc": [{"Answer": "abc"[label]} for label in TRUTH],
        "word": np.array(list("abc"))[RANDOM.integers(3, size=ROWS)],
        "country": with_holes(RANDOM.choice(["DE", "DEU", " DE", "x' OR 1=1 --%"], ROWS)),
        "hour": RANDOM.choice(["08", "09", "10"], ROWS),
        "patient": RANDOM.integers(30, size=ROWS),
        "n": RANDOM.integers(4, size=ROWS),
        "w": RANDOM.exponential(size=ROWS).astype("f4"),
        "logit": RANDOM.choice(HARD_SCORES, ROWS),
        "text": [f"Row {row}" for row in range(ROWS)],
    }
)
DROP = {"invalid": "drop"}
#: Each of these is answered from groups alone.
GROUPED = {
    "labels": lambda t: ct.count("y", "p", invalid="wrong", data=t),
    "nested text": lambda t: ct.count("doc.answer", "WORD", ignore_index="c", invalid="wrong", data=t),
    "slices": lambda t: ct.count_by("y", "p", by=["country", "hour"], data=t, **DROP),
    "filters": lambda t: ct.count("y", "q", where={"country": "DE", "hour": [8, 10], "n": [1, 2]}, data=t),
    "quotes": lambda t: ct.count("y", "q", where={"country": "x' OR 1=1 --%", "Is Fraud": False}, data=t),
    "a mask": lambda t: ct.count("y", "q", where="Is Fraud", data=t),
    "a threshold": lambda t: ct.count("Is Fraud", scores="s.32", threshold=0.7, data=t, **DROP),
    "an item": lambda t: ct.count("Is Fraud", scores="probabilities[1]", threshold=0.1 + 0.2, data=t, **DROP),
    "two thresholds": lambda t: ct.compare("Is Fraud", "s64", "s64", threshold=[0.3, 0.6], metric="mcc", data=t),
    "an arg max": lambda t: ct.count("y", scores="probabilities", invalid="wrong", data=t),
    "columns of scores": lambda t: ct.count("y", scores=["p_2", "p_0", "p_1"], data=t),
    "sampling weights": lambda t: ct.count_by("y", "p", by="hour", sample_weight="w", data=t, **DROP),
    "counts": lambda t: ct.count("y", "p", sample_weight="n", data=t, **DROP),
    "clusters": lambda t: ct.count("y", "q", cluster="patient", sample_weight="w", data=t),
    "models": lambda t: ct.leaderboard("y", ["p", "q"], by="hour", cluster="patient", data=t, **DROP),
    "weighted models": lambda t: ct.compare("y", "p", "q", sample_weight="w", invalid="wrong", data=t),
    "top k": lambda t: ct.count("y", scores="probabilities", top_k=2, data=t, **DROP),
    "top k of named columns": lambda t: ct.count_by(
        "word",
        scores=["p_2", "p_0", "p_1"],
        labels=["c", "a", "b"],
        top_k=[1, 2, 3],
        by="hour",
        sample_weight="n",
        data=t,
    ),
    "top k with other rows": lambda t: ct.count(
        "n", scores="probabilities", top_k=2, ignore_index=1, cluster="patient", data=t, **DROP
    ),
    "a grid": lambda t: ct.sweep("Is Fraud", "s.32", exact=False, by="hour", where={"country": "DE"}, data=t, **DROP),
    "a grid of any scores": lambda t: ct.sweep("word", "logit", positive="a", ignore_index="c", exact=False, data=t),
    "a grid with clusters": lambda t: ct.sweep(
        "Is Fraud", "w", exact=False, cluster="patient", sample_weight="n", data=t
    ),
    "a grid of classes": lambda t: ct.sweep("y", "probabilities", exact=False, by="hour", data=t, **DROP),
    "a grid of logits": lambda t: ct.sweep(
        "n", ["w", "s64", "q"], labels=[2, 0, 1], softmax=True, exact=False, sample_weight="w", data=t, **DROP
    ),
    "a grid of any classes": lambda t: ct.sweep(
        "Is Fraud", ["logit", "w"], softmax=False, exact=False, cluster="patient", where="Is Fraud", data=t
    ),
}
STREAMED = {
    "a sweep": lambda t: ct.sweep("Is Fraud", "s.32", by="hour", where={"country": "DE"}, data=t, **DROP),
    "a sweep of classes": lambda t: ct.sweep("y", "probabilities", data=t, **DROP),
    "two sweeps": lambda t: ct.compare("Is Fraud", "s64", "w", metric="roc_auc", data=t),
}


# Spark's client leaves its sockets to the collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module", params=["duckdb", "ibis", pytest.param("spark", marks=pytest.mark.slow)])
def table(request):
    if request.param == "spark":
        return request.getfixturevalue("spark").createDataFrame(TABLE).repartition(3)
    if request.param == "ibis":
        import ibis

        return ibis.memtable(TABLE)
    import duckdb

    return duckdb.connect().from_arrow(TABLE)


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    else:
        assert found == (pytest.approx(expected, rel=1e-9) if isinstance(expected, float) else expected)


def no_batches(*_):
    yield pytest.fail("the rows were fetched")


@pytest.mark.parametrize("question", GROUPED)
def test_only_counts_travel(table, question, monkeypatch):
    monkeypatch.setattr(EngineTable, "batches", no_batches)
    assert_close(GROUPED[question](table).to_dict(), GROUPED[question](TABLE).to_dict())


@pytest.mark.parametrize("question", STREAMED)
def test_what_cannot_be_grouped_is_streamed(table, question):
    assert_close(STREAMED[question](table).to_dict(), STREAMED[question](TABLE).to_dict())


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
def test_too_many_groups_are_streamed(table, monkeypatch):
    monkeypatch.setattr("crosstally._files.engines.tables._FETCHED_ROWS", 50)
    monkeypatch.setattr("crosstally._files.engines.statement.MOST_GROUPS", 50)
    assert_close(GROUPED["clusters"](table).to_dict(), GROUPED["clusters"](TABLE).to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_pred": "p"}, "the column 'p' is missing"),
        ({"y_pred": "nothing"}, "has no column 'nothing'"),
        ({"y_pred": "q", "sample_weight": "s.32"}, "a weight must be finite"),
        ({"y_pred": "q", "where": {"country": "FR"}}, "No row to count"),
        ({"y_pred": "word"}, "mix text and numbers"),
    ],
)
def test_bad_rows_are_refused_as_elsewhere(table, options, message):
    with pytest.raises(ct.InputError, match=message) as refusal:
        ct.count("y", data=table, **options)
    with pytest.raises(ct.InputError) as expected:
        ct.count("y", data=TABLE, **options)
    # Only DuckDB keeps its rows in an order.
    assert refusal.value.row == (expected.value.row if hasattr(table, "sql_query") else None)


def in_the_engine(table, rows):
    if hasattr(table, "sparkSession"):
        return table.sparkSession.createDataFrame(rows)
    import duckdb
    import ibis

    return duckdb.connect().from_arrow(rows) if hasattr(table, "sql_query") else ibis.memtable(rows)


def test_integers_that_an_engine_would_overflow_or_round(table):
    columns = {"y": [1, 1, 1, 0], "w": [2**62, 2**62 - 1, 0, 0], "huge": [2**62] * 4, "s": [2**53 + 1, 2**53, 0, 0]}
    rows = in_the_engine(table, pa.table(columns | {"p": columns["y"]}))
    assert ct.count("y", "p", sample_weight="w", data=rows).total == 2**63 - 1
    with pytest.raises(ct.InputError, match="limit of int64"):
        ct.count("y", "p", sample_weight="huge", data=rows)
    for options in ({"scores": "s", "threshold": 0}, {"scores": ["s", "p"]}):
        with pytest.raises(ct.InputError, match=r"integers beyond 2\*\*53"):
            ct.count("y", data=rows, **options)
    with pytest.raises(ct.InputError, match=r"integers beyond 2\*\*53"):
        ct.sweep("y", "s", exact=False, data=rows)


def test_many_rows_go_on_the_grid_unasked(table, monkeypatch):
    monkeypatch.setattr("crosstally._engine.results.sweeps.EXACT_ROWS", ROWS - 1)
    expected = ct.sweep("Is Fraud", "w", data=TABLE)
    monkeypatch.setattr(EngineTable, "batches", no_batches)
    assert_close(ct.sweep("Is Fraud", "w", data=table).to_dict(), expected.to_dict())


def test_logits_of_classes_are_refused_as_elsewhere(table):
    with pytest.raises(ct.InputError, match="no probabilities"):
        ct.sweep("y", ["w", "s64", "q"], exact=False, data=table)


@pytest.mark.slow
def test_the_rows_that_reach_the_driver_of_spark(spark, monkeypatch):
    from pyspark.sql import functions as sql

    rows = 1_000_000
    noise = [(sql.col("id") * prime % 997 / 997).alias(f"p_{at}") for at, prime in enumerate([3, 5, 7, 11, 13] * 2)]
    frame = spark.range(rows).select(
        *noise,
        (sql.col("id") % 10).alias("y"),
        (sql.col("id") % 7 == 0).alias("fraud"),
        (sql.col("id") % 50).alias("user"),
    )
    fetched = []
    to_arrow = type(frame).toArrow
    monkeypatch.setattr(type(frame), "toArrow", lambda self: fetched.append(to_arrow(self)) or fetched[-1])
    in_memory = to_arrow(frame)
    classes = frame.columns[:10]
    for question in [
        lambda data: ct.sweep("fraud", "p_0", exact=False, data=data),
        lambda data: ct.sweep("y", classes, softmax=True, exact=False, data=data),
        lambda data: ct.count("y", scores=classes, top_k=5, data=data),
        lambda data: ct.count("y", scores=classes, cluster="user", data=data),
    ]:
        fetched.clear()
        assert_close(question(frame).to_dict(), question(in_memory).to_dict())
        assert 0 < sum(map(len, fetched)) < rows / 30


@pytest.mark.slow
def test_a_column_of_spark_whose_type_arrow_lacks(spark):
    frame = spark.sql("SELECT 1 AS y, 0 AS p, INTERVAL 1 YEAR AS age, array(make_interval(1, 2, 3)) AS spans")
    assert ct.count("y", "p", num_classes=2, data=frame).total == 1
    with pytest.raises(ct.InputError, match="'age' has the type interval year"):
        ct.count_by("y", "p", by="age", data=frame)


def test_a_nan_that_the_statistics_of_a_parquet_file_hide(folder):
    import duckdb

    pq.write_table(pa.table({"y": [0, 1, 1, 1], "s": [0.1, 0.9, np.nan, np.nan]}), "a.parquet")
    found = ct.count("y", scores="s", threshold=0.5, data=duckdb.read_parquet("a.parquet"), **DROP)
    assert (found.counts.tolist(), found.dropped) == ([[1, 0], [0, 1]], 2)


@pytest.mark.slow
def test_spark_has_no_positions_and_short_lists_are_named(spark):
    frame = spark.createDataFrame([(0, [0.9, 0.1]), (1, [0.2])], "y int, s array<double>")
    with pytest.raises(ct.InputError, match="have no order"):
        ct.count("y", "y", data=ct.scan(frame, truth_from=TABLE.slice(0, 2), by_position=True))
    assert ct.count("y", scores="s[1]", threshold=0.5, data=frame, **DROP).dropped == 1


@pytest.mark.slow
def test_the_predictions_of_spark_ml_and_the_files_that_spark_writes(spark, folder):
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
    from pyspark.ml.feature import VectorAssembler

    labels = RANDOM.random(ROWS) < 0.2
    rows = pa.table({"label": labels.astype(float), "x": RANDOM.normal(labels), "country": TABLE["word"]})
    features = VectorAssembler(inputCols=["x"], outputCol="features").transform(spark.createDataFrame(rows))
    scored = LogisticRegression().fit(features).transform(features)
    accuracy = MulticlassClassificationEvaluator(metricName="accuracy").evaluate(scored)
    auc = BinaryClassificationEvaluator(numBins=0).evaluate(scored)
    for version in ("v1", "v2"):
        writer = scored.write.partitionBy("country").option("parquet.writer.version", version)
        writer.parquet(str(folder / version))
    for data in (scored, "v1", "v2"):
        groups = ct.count_by("label", "prediction", by="country", backend="numba", data=data)
        assert (list(groups), groups.total().accuracy()) == (list("abc"), pytest.approx(accuracy))
        assert ct.count("label", scores="probability", data=data) == groups.total()
        assert ct.count("label", scores="probability[1]", threshold=0.5, data=data) == groups.total()
        assert ct.sweep("label", "probability[1]", data=data).roc_auc() == pytest.approx(auc)
    spark.createDataFrame([(1, None), (1, 1)], "y int, p int").coalesce(1).write.json(str(folder / "json"))
    spark.createDataFrame([(0, None)], "y int, p int").write.json(str(folder / "json"), "append")
    with pytest.warns(UserWarning, match="is empty"):
        assert ct.count("y", "p", invalid="wrong", data="json").accuracy() == 1 / 3
