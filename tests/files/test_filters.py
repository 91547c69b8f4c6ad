"""Filters choose the rows that pandas does, by every route, and skip what cannot match."""

import datetime as dt
import json
import operator
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import crosstally as ct
from crosstally._files.engines.tables import EngineTable
from crosstally._files.formats.parquet_reader import Reader
from tests.tables import ROUTES, as_table

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne, "==": operator.eq}
SIGNS |= {"in": pd.Series.isin, "not in": lambda column, values: ~column.isin(values)}
BERLIN = "Europe/Berlin"


@pytest.fixture(scope="module")
def payments():
    random = np.random.default_rng(0)
    rows = 400
    time = pd.Timestamp("2026-03-20") + pd.to_timedelta(np.sort(random.integers(20 * 48, size=rows)) * 30, "min")
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "amount": random.choice([0.1, 2.5, 10, 99.5, 100, 1e3], rows),
            "items": pd.array(random.integers(-2, 12, rows), "Int64"),
            "time": time,
            "zoned": time.tz_localize("UTC").tz_convert(BERLIN),
            "day": time.date,
            "spelled": time.strftime("%Y-%m-%d"),
            "country": random.choice(["DE", "FR", "NA", "US"], rows),
        }
    )
    for name in frame.columns[1:]:
        frame[name] = frame[name].mask(random.random(rows) < 0.1)
    frame["day"] = frame["day"].astype(object).where(frame["day"].notna(), None)
    frame["y"] = frame["p"] = random.integers(2, size=rows)
    return frame


#: Each filter, and the value that pandas needs for it if that differs.
CASES = [
    *[("amount", sign, 10, None) for sign in ("<", "<=", ">", ">=", "!=", "==")],
    ("amount", "<=", "0.1", 0.1),
    ("amount", "not in", [10, 0.1], None),
    *[("items", sign, 2.5, None) for sign in ("<", "<=", ">", ">=")],
    ("items", ">", -1, None),
    ("items", "in", [1, 11], None),
    ("items", "!=", 3, None),
    *[("day", sign, "2026-03-29", dt.date(2026, 3, 29)) for sign in ("<", "<=", ">", ">=", "!=", "==")],
    ("day", "in", [dt.date(2026, 3, 21), dt.date(2026, 4, 2)], None),
    ("day", ">", "2026-03-29 12:00", dt.date(2026, 3, 29)),
    ("day", "<", "2026-03-29 12:00", dt.date(2026, 3, 30)),
    ("spelled", ">=", dt.date(2026, 3, 29), "2026-03-29"),
    ("spelled", "==", dt.date(2026, 3, 29), "2026-03-29"),
    ("spelled", "<", "2026-04", None),
    ("time", ">=", "2026-03-29", None),
    ("time", "<", np.datetime64("2026-03-29T14:30"), None),
    ("time", "<", dt.date(9999, 1, 1), pd.Timestamp.max),
    ("zoned", ">=", "2026-03-30", None),
    ("zoned", "<", "2026-03-27T01:00:00Z", None),
    ("zoned", "<=", pd.Timestamp("2026-04-02 01:30", tz=BERLIN), None),
    ("country", "!=", "DE", None),
    ("country", ">", "FR", None),
    ("country", "not in", ["DE", "US"], None),
]


def passing(frame, name, sign, value, for_pandas):
    known = frame[frame[name].notna()]
    return known.id[SIGNS[sign](known[name], value if for_pandas is None else for_pandas)].tolist()


def ids(data, where, **options):
    return list(ct.count_by("y", "p", by="id", data=data, where=where, **options))


@pytest.mark.wide(quick=5)
@pytest.mark.parametrize("route", ROUTES)
def test_a_filter_chooses_the_rows_that_pandas_does_and_none_that_is_missing(route, payments, folder, backend):
    table = as_table(payments, route)
    for case in CASES:
        table = as_table(payments, route) if route == "stream" else table
        assert ids(table, [case[:3]], backend=backend) == passing(payments, *case), case


@pytest.mark.wide(quick=2)
@pytest.mark.parametrize("route", ["parquet", "csv", "pandas"])
@pytest.mark.parametrize("side", ["predictions", "truth"])
def test_filters_apply_to_either_side_of_a_join(route, side, payments, folder):
    ours, theirs = payments.drop(columns="y"), payments[["id", "y"]]
    if side == "truth":
        ours, theirs = payments[["id", "p"]], payments.drop(columns="p")
    data = ct.scan(as_table(ours, route), truth_from=as_table(theirs[::-1], route, "truth"), on="id")
    for case in CASES[::3]:
        assert ids(data, [case[:3]]) == passing(payments, *case), case


@pytest.mark.slow
def test_spark_filters_and_groups_its_own_rows(spark, payments, monkeypatch):
    monkeypatch.delattr(EngineTable, "_stream")
    spark.conf.set("spark.sql.session.timeZone", BERLIN)
    table = spark.createDataFrame(pa.Table.from_pandas(payments.drop(columns="time")))
    for case in CASES[::2]:
        if case[0] != "time":
            assert ids(table, [case[:3]]) == passing(payments, *case), case


def test_an_engine_sends_one_group_for_each_side_of_a_bound(payments, monkeypatch):
    fetched = []
    real = EngineTable.fetched
    monkeypatch.setattr(EngineTable, "fetched", lambda *given: fetched.append(real(*given)) or fetched[-1])
    monkeypatch.delattr(EngineTable, "_stream")
    where = [("id", ">", 7), ("id", "<", 390), ("zoned", ">=", "2026-03-30")]
    assert ct.count("y", "p", data=as_table(payments, "duckdb"), where=where) == ct.count(
        "y", "p", data=payments, where=where
    )
    assert max(map(len, fetched)) <= 4


def test_all_comparisons_must_hold_and_a_scan_keeps_them_in_a_pickle(payments, folder):
    scan = ct.scan(as_table(payments, "parquet"), where=[("id", ">=", 10), ("id", "<", 13), ("id", "!=", 11)])
    assert ids(pickle.loads(pickle.dumps(scan)), None) == [10, 12]
    assert ids(scan, ("id", ">", 10)) == [12]


@pytest.mark.parametrize("route", ["parquet", "pandas", "duckdb"])
def test_a_bound_is_compared_in_the_columns_own_format(route, folder):
    frame = pd.DataFrame({"id": [0, 1], "y": 1, "p": 1, "narrow": np.float32([0.1, 0.7]), "wide": [2**62, 2**62 + 1]})
    frame["money"] = [Decimal("0.10"), Decimal("1.15")]
    table = as_table(frame, route)
    assert ids(table, [("narrow", "<=", 0.1)]) == ids(table, [("wide", "<=", 2**62)]) == [0]
    assert ids(table, [("narrow", ">=", 0.7)]) == ids(table, [("money", ">=", 1.15)]) == [1]


def test_text_is_compared_as_the_numbers_that_it_spells(folder):
    Path("a.csv").write_text("id;y;p;amount\n0;1;1;9,5\n1;1;1;1.250,5\n2;1;1;NA\n3;1;1; 100 \n4;1;1;\n")
    assert ids("a.csv", [("amount", ">", 10)]) == [1, 3]
    assert ids("a.csv", [("amount", "!=", 100)]) == [0, 1]


def test_codes_that_spell_one_number_stay_apart_when_one_is_kept_out():
    assert ids({"id": [0, 1, 2], "y": [1] * 3, "p": [1] * 3, "k": ["7", "007", "8"]}, [("k", "!=", 7)]) == [1, 2]


@pytest.mark.parametrize(
    ("where", "groups"),
    [
        (("id", ">=", 360), 1),
        (("id", "in", [3, 399]), 2),
        (("amount", ">", 1e3), 0),
        (("time", "<", "2026-03-21"), 1),
        (("zoned", ">", "2026-04-08 12:00"), 1),
        (("day", "==", "2026-03-20"), 1),
        (("spelled", "<=", "2026-03-20"), 1),
        (("spelled", "==", "2026-03-20"), 1),
        (("half", "!=", "early"), 5),
        (("half", "==", "early"), 5),
    ],
)
def test_row_groups_that_cannot_match_are_not_read(where, groups, payments, folder, monkeypatch):
    read = []
    real = Reader.pieces
    monkeypatch.setattr(Reader, "pieces", lambda self, files: read.extend(files[0].groups) or real(self, files))
    frame = payments.assign(half=np.where(payments.id < 200, "early", "late"))
    if groups:
        assert ids(as_table(frame, "parquet"), [where]) == ids(frame, [where])
    else:
        with pytest.raises(ct.InputError, match=r"No row to count in 'table\.parquet' has 'amount' > 1000"):
            ids(as_table(frame, "parquet"), [where])
    assert len(read) == groups


def test_an_error_names_its_row_after_skipped_groups(payments, folder):
    path = as_table(payments.assign(p=payments.p.mask(payments.id == 333, 7)), "parquet")
    with pytest.raises(ct.InputError) as raised:
        ct.count("y", "p", data=path, num_classes=2, where=[("id", "in", [5, 333])])
    assert raised.value.row == 333


def test_partitions_that_cannot_match_are_not_read(folder, cli):
    for day in range(1, 6):
        Path(f"t/day=2026-03-0{day}/hour={day + 7:02}").mkdir(parents=True)
        path = f"t/day=2026-03-0{day}/hour={day + 7:02}/part.parquet"
        parquet.write_table(pa.table({"y": [0, 1] * day, "p": [0, 1] * day}), path)
    Path("t/day=2026-03-02/hour=09/part.parquet").write_text("This file is damaged.")
    for where in (["day>=2026-03-03"], ["hour>9"], ["day != 2026-03-02", "day>2026-03-01"], ["hour in 10, 11,12"]):
        flags = [word for each in where for word in ("--where", each)]
        assert json.loads(cli("score", "t", "--truth", "y", "--pred", "p", *flags, "--json"))["total"] == 24


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ([("amount", "~", 1)], "has the sign '~'"),
        ([("amount", ">", None)], "needs one value"),
        ([("amount", ">", [1, 2])], "needs one value"),
        ([("amount", ">", "high")], "which is text, but it holds"),
        ([("country", ">", 3)], "which is a number, but it holds '"),
        ([("country", ">", "2026-03-02")], "but a time is a date"),
        ([("amount", ">", "2026-03-02")], "but a time is a date"),
        ([("spelled", ">", "03/02/2026")], "write a date as|Write a date as"),
        ([("spelled", ">", "2026-02-30")], "nor a valid date"),
        ([("time", ">", "2026-03-02T00:00Z")], "has a time zone, but that column has none"),
        ({"country": []}, "lists no value"),
        ([[("amount", ">", 1)], [("amount", "<", 0)]], "must all hold"),
    ],
)
@pytest.mark.parametrize("route", ["pandas", "parquet"])
def test_a_filter_that_cannot_be_meant_is_refused(where, message, route, payments, folder):
    with pytest.raises(ct.InputError, match=message):
        ids(as_table(payments, route), where)


@pytest.mark.parametrize("route", ["pandas", "parquet", "csv", "duckdb"])
@pytest.mark.parametrize(
    "where", [("day", "<", "today"), ("day", ">=", "2026-03-02 and day<2026-03-03"), ("amount", "<", "100EUR")]
)
def test_a_word_is_not_set_against_a_number_or_a_date(route, where, folder):
    days = pd.to_datetime(["2026-03-01", "2026-03-02", "2026-03-03"]).date
    table = as_table(pd.DataFrame({"y": [0, 1, 1], "p": [0, 1, 1], "day": days, "amount": ["5", "50", "500"]}), route)
    with pytest.raises(ct.InputError, match="which is text, but it holds"):
        ct.count("y", "p", data=table, where=[where])
    assert ct.count("y", "p", data=table, where=[("day", ">=", "2026-03")]).total == 3


@pytest.mark.parametrize("route", ["pandas", "parquet"])
def test_categories_with_an_order_of_their_own_are_not_compared_by_their_letters(route, folder):
    sizes = pd.Categorical(["low", "high", "medium"], ["low", "medium", "high"], ordered=True)
    table = as_table(pd.DataFrame({"y": [0, 1, 1], "p": [0, 1, 0], "size": sizes}), route)
    with pytest.raises(ct.InputError, match="order that is not that of their letters"):
        ct.count("y", "p", data=table, where=[("size", ">=", "medium")])
