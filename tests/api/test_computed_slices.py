"""Periods and bands are the slices that pandas derives, by every route."""

import datetime as dt
import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crosstally as ct
from crosstally._files.engines.tables import EngineTable
from crosstally._render.canvas import blank_axes
from tests.optional import torch
from tests.tables import ROUTES, as_table

ALIASES = {"day": "D", "week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}
NAMES = ["< 0.1", "[0.1, 10)", "[10, 100)", ">= 100"]
EDGES = [0.1, 10, 100.0]


def payments(zone=None):
    """Its times lie around both clock changes of a year, a new year, and 1970."""
    random = np.random.default_rng(1)
    days = pd.to_datetime(random.choice(["2026-03-28", "2026-10-24", "2025-12-30", "1969-12-30"], 300))
    time = pd.Series(days + pd.to_timedelta(random.integers(72 * 4, size=300) * 15, "min"))
    if zone:
        time = time.dt.tz_localize("UTC").dt.tz_convert(zone)
    frame = pd.DataFrame({"y": random.integers(2, size=300), "p": random.integers(2, size=300)})
    frame["q"] = frame.y ^ (random.random(300) < 0.2)
    frame["s"] = random.integers(64, size=300) / 64
    frame["time"] = time.mask(random.random(300) < 0.05)
    frame["amount"] = random.choice([-np.inf, 0, 0.1, 9.99, 10, 100, 1e6, np.nan], 300)
    return frame


def starts(time, period):
    if period == "hour":
        found = time - pd.to_timedelta(time.dt.minute, "min")
    else:
        found = time.dt.tz_localize(None).dt.to_period(ALIASES[period]).dt.start_time.dt.date
    return np.array([None if pd.isna(start) else start for start in found], object)


def cut(amount):
    return pd.Categorical.from_codes(np.where(amount.isna(), -1, np.digitize(amount, EDGES)), NAMES, ordered=True)


def by_pandas(frame, period):
    keys = starts(frame.time, period)
    keys = [
        key.to_pydatetime().astimezone(dt.timezone(key.utcoffset())) if getattr(key, "tz", 0) else key for key in keys
    ]
    return ct.count_by(frame.y, frame.p, by={"time": np.array(keys, object), "amount": cut(frame.amount)})


@pytest.mark.wide(quick=14)
@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin", "Asia/Kathmandu"])
@pytest.mark.parametrize("route", ["arrays", *ROUTES])
def test_periods_and_bands_are_those_of_pandas(route, zone, folder):
    frame = payments(zone)
    frame["amount"] = frame.amount.clip(-1)
    for period in ["hour", *ALIASES]:
        if route == "arrays":
            found = ct.count_by(frame.y, frame.p, by=[ct.periods(frame.time, period), ct.bands(frame.amount, EDGES)])
        else:
            by = [ct.periods("time", period), ct.bands("amount", EDGES)]
            found = ct.count_by("y", "p", by=by, data=as_table(frame, route))
        assert list(found.items()) == list(by_pandas(frame, period).items()), period


@pytest.mark.parametrize("unit", ["D", "h", "s", "ms", "us", "ns"])
def test_times_of_any_unit_or_kind_have_one_week(unit, backend):
    days = np.array(["2026-03-01", "2026-03-02", "NaT", "1700-01-03"], f"M8[{unit}]")
    expected = [dt.date(1699, 12, 28), dt.date(2026, 2, 23), dt.date(2026, 3, 2), None]
    as_objects = days.astype("M8[D]").tolist()
    as_text = ["2026/03/01", " 2026-03-02 10:00:00 UTC", "", "1700-01-03T23:59"]
    for times in (days, as_objects, as_text, pa.array(as_objects), pa.array(as_text), pd.Categorical(as_text)):
        assert list(ct.count_by([0, 1, 1, 0], [0, 1, 0, 0], by=ct.periods(times, "week"), backend=backend)) == expected


@pytest.mark.parametrize("route", ["parquet", "csv"])
@pytest.mark.parametrize("side", ["y", "p"])
def test_a_time_keeps_its_zone_through_a_join(route, side, folder):
    frame = payments("Asia/Tokyo").assign(id=[f"id{at}" for at in range(300)])
    tables = {name: frame[["id", name, *["time", "amount"] * (name == side)]] for name in "yp"}
    data = ct.scan(as_table(tables["p"], route), truth_from=as_table(tables["y"][::-1], route, "truth"), on="id")
    found = ct.count_by("y", "p", by=[ct.periods("time", "day"), ct.bands("amount", EDGES)], data=data)
    assert list(found.items()) == list(by_pandas(frame, "day").items())


def check_an_engine(table, frame):
    by = [ct.periods("time", "week"), ct.bands("amount", EDGES)]
    for ask in (
        lambda data: ct.count_by("y", "p", by=by, data=data),
        lambda data: ct.sweep("y", "s", by=by, exact=False, data=data),
        lambda data: ct.compare("y", "p", "q", by=by, data=data),
    ):
        ours, theirs = ask(table), ask(frame)
        assert list(ours) == list(theirs) == list(by_pandas(frame, "week"))
        assert json.dumps(ours.to_dict()) == json.dumps(theirs.to_dict())


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_duckdb_groups_by_them_for_counts_sweeps_and_comparisons(zone, monkeypatch):
    monkeypatch.delattr(EngineTable, "_stream")
    check_an_engine(as_table(payments(zone), "duckdb"), payments(zone))


@pytest.mark.slow
def test_spark_groups_by_them_in_the_zone_of_its_session(spark, monkeypatch):
    monkeypatch.delattr(EngineTable, "_stream")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    frame = payments("America/New_York")
    check_an_engine(spark.createDataFrame(pa.Table.from_pandas(frame)), frame)


@pytest.mark.parametrize("edges", [[0.1, 0.7], np.linspace(0.1, 0.7, 301)])
@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
def test_an_edge_is_rounded_to_the_format_of_the_numbers(edges, wrap):
    numbers, y = wrap(np.float32([0.7, 0.05, np.nan])), wrap([1, 0, 1])
    found = ct.count_by(y, y * 1, by=ct.bands(numbers, edges), backend="auto" if wrap is np.asarray else "torch")
    assert list(found) == ["< 0.1", ">= 0.7", None]


def test_a_time_for_each_image_serves_all_its_pixels():
    masks = np.ones((3, 4, 5), int)
    found = ct.count_by(masks, masks, by=ct.periods(["2026-01-31", "2026-02-01", "2026-02-28"], "month"))
    assert [cm.total for cm in found.values()] == [20, 40]


def test_slices_that_are_computed_in_another_way_are_not_added(tmp_path):
    frame = payments()

    def counted(key):
        return ct.count_by(frame.y, frame.p, by=key)

    weeks = counted(ct.periods(frame.time, "week"))
    weeks.save(tmp_path / "weeks.json")
    accumulator = ct.Accumulator()
    accumulator.update(frame.y, frame.p, by=ct.periods(frame.time, "week"))
    for same in (ct.load(tmp_path / "weeks.json"), pickle.loads(pickle.dumps(accumulator)).groups()):
        assert (same + weeks).total().total == 600
        with pytest.raises(ct.InputError, match="Cannot add slices by 'day' to slices by 'week'"):
            same + counted(ct.periods(frame.time, "day"))
    with pytest.raises(ct.InputError, match="Cannot add slices by 'bands at 5'"):
        accumulator.update(frame.y, frame.p, by=ct.bands(frame.amount, [5]))


def test_a_plot_by_period_is_a_line_with_a_gap_for_an_empty_one():
    days = ["2026-01-05", "2026-02-05", "2026-04-05", "2026-05-05", None]
    ax = ct.count_by([1] * 5, [1, 0, 1, 1, 1], by=ct.periods(days, "month")).plot(ax=blank_axes())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [1, 0, np.nan, 1, 1])
    assert len(ax.collections[0].get_paths()) == 2


def test_the_command_takes_periods_and_bands_in_their_order(cli):
    frame = payments()
    flags = ["--periods", "time=week", "--bands", "amount=0.1,10,100"]
    found = json.loads(cli("score", as_table(frame, "csv"), "--truth", "y", "--pred", "p", *flags, "--json"))
    assert found == json.loads(json.dumps(by_pandas(frame, "week").to_dict()))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (lambda: ct.periods([1.7e9, 1.8e9], "week"), "holds 1700000000, but a time is"),
        (lambda: ct.periods(["03/02/2026", "2026-03-02"], "week"), "holds '03/02/2026'"),
        (lambda: ct.periods(["2026-03-02"], "week"), "shape"),
        (lambda: ct.periods("time", "week"), "pass data="),
        (lambda: ct.periods(np.array([2**60, 0], "M8[s]"), "year"), "outside the years"),
        (lambda: ct.periods([], "fortnight"), "must be one of"),
        (lambda: ct.bands(["a", "b"], [1]), "must hold numbers"),
        *[(lambda edges=edges: ct.bands([1, 2], edges), "that rise") for edges in ([], [2, 1], [1, 1], 5, [np.nan])],
    ],
)
def test_what_cannot_be_sliced_is_refused(key, message):
    with pytest.raises(ct.InputError, match=message):
        ct.count_by([0, 1], [0, 1], by=key())
