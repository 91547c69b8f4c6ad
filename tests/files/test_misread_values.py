"""Values and tables that a reader could take for something else are read as they were meant, or refused."""

import json
import pickle
import re
import shlex
import struct
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from tests.optional import ibis, pl

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    "kind", [pa.decimal32(7, 6), pa.decimal128(10, 6), pa.decimal128(38, 18), pa.decimal256(50, 3)]
)
def test_a_decimal_score_reaches_the_threshold_that_it_equals(kind):
    steps = [Decimal(step) / 100 for step in range(100)]
    table = pa.table({"y": [1] * 100, "s": pa.array(steps, kind)})
    sources = [table, table.to_reader, table.to_pandas()]
    if kind.bit_width == 128:
        pq.write_table(table, "t.parquet")
        sources += ["t.parquet", pl.from_arrow(table), duckdb.from_arrow(table)]
    for source in sources:
        for step in (7, 29, 57, 80):
            data = source() if callable(source) else source
            assert ct.count("y", scores="s", threshold=step / 100, data=data).tp(label=1) == 100 - step
    assert ct.sweep("y", "s", data=table).thresholds.tolist() == list(map(float, steps))


@pytest.mark.parametrize("formats", [("f4", "f8"), ("f2", "f4"), ("f2", "f4", "f8")])
def test_a_sweep_of_shards_in_several_formats_agrees_with_count(formats):
    scores = np.arange(11) / 10
    for format in formats:
        pq.write_table(pa.table({"y": np.arange(11) % 2, "s": scores.astype(format)}), f"{format}.parquet")
    whole = ct.sweep("y", "s", data="*.parquet")
    added = sum(ct.sweep("y", "s", data=f"{format}.parquet") for format in formats)
    for sweep in (whole, added, pickle.loads(pickle.dumps(whole))):
        for threshold in scores:
            assert sweep.at(threshold).matrix == ct.count("y", scores="s", threshold=threshold, data="*.parquet")


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_an_index_past_its_dictionary_is_refused(backend):
    table = pa.table({"y": [1] * 3000, "p": [1] * 3000, "g": ["a"] * 1000 + ["b"] * 1000 + ["c"] * 1000})
    pq.write_table(table, "t.parquet", compression="none")
    # The last run: 1,000 times the index 2.
    run, stored = b"\xd0\x0f\x02", Path("t.parquet").read_bytes()
    assert stored.count(run) == 1
    Path("t.parquet").write_bytes(stored.replace(run, b"\xd0\x0f\x03"))
    with pytest.raises(ct.InputError, match="corrupt"):
        ct.count("y", "p", where={"g": ["a", "c"]}, data="t.parquet", backend=backend)


def test_a_footers_wrong_maximum_changes_no_join():
    labels = np.tile([0, 1000, 70_000], 100)
    for name in ("a", "b"):
        pq.write_table(pa.table({"id": np.arange(300), "y": labels, "p": labels}), f"{name}.parquet")
    stored = Path("b.parquet").read_bytes()
    start = len(stored) - 8 - struct.unpack("<i", stored[-8:-4])[0]
    footer = stored[start:].replace(struct.pack("<q", 70_000), struct.pack("<q", 5))
    Path("b.parquet").write_bytes(stored[:start] + footer.replace(struct.pack("<q", 299), struct.pack("<q", 9)))
    assert pq.ParquetFile("b.parquet").metadata.row_group(0).column(2).statistics.max == 5
    alone = ct.count("y", "p", data="b.parquet")
    assert ct.compare("y", "p", runs={"a": "a.parquet", "b": "b.parquet"}, on="id").matrix_b == alone
    assert ct.count("y", "p", data=ct.scan("b.parquet", truth_from="a.parquet", on="id")) == alone
    assert ct.count("y", "p", data=ct.scan("a.parquet", truth_from="b.parquet", on="id")) == alone


CASED = [("a", "A"), ("a", "a"), ("a", "a"), ("é", "é")]


def check_cased(table):
    with pytest.raises(ct.InputError, match="letter case"):
        ct.count("y", "p", data=table)
    assert ct.count("y", "p", labels=["a", "A", "é"], data=table).accuracy() == 0.75


@pytest.mark.filterwarnings("ignore:fetch_arrow_table", "ignore:The .future.infer_string")
def test_a_collation_that_ignores_case_merges_no_rows():
    engine = ibis.duckdb.connect()
    engine.con.execute("CREATE TABLE t (y VARCHAR COLLATE NOCASE, p VARCHAR COLLATE NOCASE)")
    engine.con.executemany("INSERT INTO t VALUES (?, ?)", CASED)
    check_cased(engine.con.table("t"))
    check_cased(engine.table("t"))
    engine = ibis.sqlite.connect()
    engine.con.execute("CREATE TABLE t (y TEXT COLLATE NOCASE, p TEXT COLLATE NOCASE)")
    engine.con.executemany("INSERT INTO t VALUES (?, ?)", CASED)
    check_cased(engine.table("t"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
def test_a_collation_of_spark_merges_no_rows(spark):
    rows = ", ".join(map(repr, CASED))
    check_cased(spark.sql(f"SELECT y COLLATE UTF8_LCASE AS y, p COLLATE UTF8_LCASE AS p FROM VALUES {rows} t(y, p)"))


def test_a_list_of_one_table_in_two_formats_is_refused():
    frame = pd.DataFrame({"y": [0, 1], "p": [0, 0]})
    frame.to_csv("x.csv")
    frame.to_parquet("x.parquet")
    for paths in (["x.csv", "x.parquet"], ["*.csv", "./x.parquet"]):
        with pytest.raises(ct.InputError, match=r"same rows.*narrower pattern.*count each and add"):
            ct.count("y", "p", data=paths)


@pytest.mark.parametrize("indent", [None, 1])
def test_labels_under_their_ids_are_joined_by_key(indent):
    def count(pred, **options):
        Path("gold.json").write_text(json.dumps({"q1": "A", "q2": "B", "q3": "A"}, indent=indent))
        Path("run.json").write_text(json.dumps(pred, indent=indent))
        return ct.count_files(truth="gold.json", pred="run.json", **options)

    assert count({"q3": "B", "q2": "B", "q1": "A"}) == ct.count(["A", "B", "A"], ["A", "B", "B"])
    assert count({"q2": "B", "q1": "A"}, invalid="wrong").unanswered.tolist() == [1, 0]
    for pred, options, message in (
        ({"q2": "B", "q1": "A"}, {"invalid": "drop"}, "such as 'q3'"),
        ({"q1": "A", "q2": "B", "q3": "A", "q4": "A"}, {}, "no truth.*'q4'"),
        ({"q1": "A", "q2": None, "q3": "A"}, {}, "at the id 'q2'.* is missing"),
        ({"q1": {"answer": "A"}, "q2": {}, "q3": {}}, {}, "is a table"),
        (["A", "B", "A"], {}, "Save both alike"),
    ):
        with pytest.raises(ct.InputError, match=message):
            count(pred, **options)


def test_records_under_their_ids_are_joined_by_key(cli):
    Path("gold.json").write_text(json.dumps({"rows": {"q1": {"y": "A"}, "q2": {"y": "B"}, "q3": {"y": "A"}}}))
    Path("run.json").write_text(json.dumps({"rows": {"q3": {"p": "B"}, "q2": {"p": "B"}, "q1": {"p": "A"}}}))
    joined = ct.scan("run.json", records="rows", truth_from="gold.json", on="id")
    assert ct.count("y", "p", data=joined) == ct.count(["A", "B", "A"], ["A", "B", "B"])
    Path("both.json").write_text(json.dumps({"q1": {"y": 1, "p": 1}, "q2": {"y": 0, "p": 1}}))
    assert "--records '.'" in cli("score", "both.json", "--truth=y", "--pred=p", fails=True)
    assert ct.count("y", "p", data=ct.scan("both.json", records=".")).accuracy() == 0.5


@pytest.mark.parametrize("name", ["Freq", "n", "Anzahl"])
@pytest.mark.parametrize("ending", ["csv", "parquet", "frame"])
def test_a_table_of_counts_needs_its_weights(name, ending):
    frame = pd.DataFrame({"p": ["ok", "bad", "ok", "bad"], "y": ["ok", "ok", "bad", "bad"], name: [90, 5, 5, 100]})
    frame.to_csv("t.csv")
    frame.to_parquet("t.parquet")
    data = frame if ending == "frame" else f"t.{ending}"
    with pytest.raises(ct.InputError, match=f'table of counts.*sample_weight="{name}"'):
        ct.count("y", "p", data=data)
    assert ct.count("y", "p", sample_weight=name, data=data).accuracy() == 0.95
    assert ct.count("y", "p", data=ct.scan(data, flatten=True)).accuracy() == 0.5


@pytest.mark.parametrize("column", [{"id": [907, 15, 15_000, 33]}, {"case": [11, 12, 13, 14]}, {"s": [0.5, 20, 3, 1]}])
def test_four_rows_beside_an_id_or_a_score_are_counted(column):
    pd.DataFrame({"y": [0, 0, 1, 1], "p": [0, 1, 0, 1]} | column).to_csv("t.csv")
    assert ct.count("y", "p", data="t.csv").total == 4


def test_a_harness_log_with_several_filters_is_not_pooled(cli):
    rows = [
        {"doc_id": at, "filter": name, "y": at % 2, "p": at % 2 * right}
        for name, right in (("a b", 1), ("c", 0))
        for at in range(6)
    ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ("score", "log.jsonl", "--truth=y", "--pred=p", "--json")
    message = cli(*command, fails=True)
    assert "--by filter" in message
    assert json.loads(cli(*command, *shlex.split(re.search(r"--where '.*'", message)[0])))["accuracy"] == 1
    assert [each["score"] for each in json.loads(cli(*command, "--by=filter"))["groups"]] == [1, 0.5]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, rows[:6])))
    assert json.loads(cli(*command))["total"] == 6


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "cells",
    [
        ("1,250.5", "2,000", "0.5"),
        ("1.250,5", "2.000", "0,5"),
        ("1 250,5", "2 000", "0,5"),
        ("1\u202f250,5", "2000", "0,5"),
        ("1'250.5", "2'000", "0.5"),
    ],
)
def test_weights_with_grouped_thousands(separator, cells):
    rows = [("y", "p", "w"), *(("1", "1", f'"{cell}"') for cell in cells)]
    Path("t.csv").write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    assert ct.count("y", "p", sample_weight="w", data="t.csv").total == 3251
    Path("w.txt").write_text("\n".join(cells), encoding="utf-8")
    for name in "yp":
        Path(f"{name}.txt").write_text("1\n1\n1")
    assert ct.count_files(truth="y.txt", pred="p.txt", weight="w.txt").total == 3251


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.png", b"\x89PNG\r\n\x1a\n\xff", "an image.*Pillow"),
        ("m.tif", b"II*\0\xff", "an image"),
        ("m.mat", b"MATLAB 5.0\xff", "MATLAB file.*loadmat"),
        ("m.nii.gz", b"\\\x01\0\0", "medical image.*nibabel"),
        ("masks", None, "is a folder"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_a_remedy(cli, name, content, message):
    Path(name).mkdir() if content is None else Path(name).write_bytes(content)
    np.save("p", [0, 1])
    assert re.search(message, cli("score", "--truth", name, "--pred=p.npy", fails=True))


@pytest.mark.parametrize("orient", ["split", "values"])
def test_json_without_names_is_named_with_a_remedy(orient):
    pd.DataFrame({"y": [0, 1], "p": [0, 1]}).to_json("t.json", orient=orient)
    with pytest.raises(ct.InputError, match='orient="records"'):
        ct.count("y", "p", data="t.json")


def test_tables_of_counts_that_are_grouped_further_or_have_thousands():
    Path("two.csv").write_text("y,a,b,n\n" + "".join(f"{i // 4},{i // 2 % 2},{i % 2},{3 + i * i}\n" for i in range(8)))
    Path("large.csv").write_text('y,a,n\nok,ok,"1,090"\nbad,ok,5\nok,bad,5\nbad,bad,100\n')
    for call in (
        lambda: ct.count("y", "a", data="two.csv"),
        lambda: ct.compare("y", "a", "b", data="two.csv"),
        lambda: ct.count("y", "a", data="large.csv"),
    ):
        with pytest.raises(ct.InputError, match="table of counts"):
            call()
    ages = {"y": ["cat", "cat", "dog"], "p": ["cat", "dog", "dog"], "age": [34, 51, 29]}
    assert ct.count("y", "p", data=ages).total == 3


def test_a_log_with_several_filters_is_refused_as_a_frame_too():
    log = pd.DataFrame({"doc_id": [0, 1] * 2, "filter": ["a", "a", "b", "b"], "y": [0, 1] * 2, "p": [0, 1, 0, 0]})
    with pytest.raises(ct.InputError, match="once for each filter"):
        ct.count("y", "p", data=log)
    assert ct.count("y", "p", data=ct.scan(log, where={"filter": "a"})).accuracy() == 1
    assert len(ct.count_by("y", "p", by="filter", data=log)) == 2


def test_the_json_that_pandas_writes_by_default_is_named():
    pd.DataFrame({"y": [0, 1], "p": [0, 1]}).to_json("a.json")
    with pytest.raises(ct.InputError, match='orient="records"'):
        ct.count("y", "p", data="a.json")
