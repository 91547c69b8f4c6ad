"""Ids that the truth lacks get a default, or are dropped, as a left join in pandas has it."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosstally as ct
from crosstally._files.joins import id_keys, joining, lookup
from tests.tables import as_table


@pytest.fixture(scope="module")
def payments():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(300) * 3, "fraud": (random.random(300) < 0.2) * 1})
    frame["day"] = [f"2026-03-0{day}" for day in random.integers(1, 8, 300)]
    frame["s"] = random.integers(64, size=300) / 64
    frame["p"], frame["q"] = frame.fraud.to_numpy() ^ (random.random((2, 300)) < 0.2)
    return frame


def chargebacks(payments):
    """They come weeks later, and their table calls that the day too."""
    return payments.query("fraud == 1")[["id", "fraud"]].assign(day="2026-04-01", reason="stolen")[::-1]


@pytest.mark.wide(quick=4)
@pytest.mark.parametrize("ours", ["parquet", "csv", "pandas"])
@pytest.mark.parametrize("theirs", ["parquet", "csv", "pandas"])
def test_an_absent_id_has_the_default(ours, theirs, payments, folder):
    tables = as_table(payments.drop(columns="fraud"), ours), as_table(chargebacks(payments), theirs, "truth")
    data = ct.scan(tables[0], truth_from=tables[1], on="id", default_truth=0)
    for where in (None, [("day", ">=", "2026-03-03"), ("day", "<", "2026-03-06")]):
        found = ct.count_by("fraud", "p", by="day", where=where, data=data)
        assert dict(found) == dict(ct.count_by("fraud", "p", by="day", where=where, data=payments))
        assert found.total().defaulted == found.total().support(label=0)
    assert ct.sweep("fraud", "s", data=data) == ct.sweep("fraud", "s", data=payments)
    assert (
        ct.mistakes("fraud", "p", columns=["id"], data=data)["id"].tolist() == payments.query("fraud != p").id.tolist()
    )


@pytest.mark.parametrize("by", [{}, {"by": "day"}])
@pytest.mark.parametrize("kind", ["count", "sweep"])
def test_their_number_is_shown_saved_and_added(kind, by, payments, folder):
    data = ct.scan(payments.drop(columns="fraud"), truth_from=chargebacks(payments), on="id", default_truth=0)
    function = ct.sweep if kind == "sweep" else ct.count_by if by else ct.count
    result = function("fraud", "s" if kind == "sweep" else "p", data=data, **by)
    result.save("a.json")
    both = ct.load("a.json") + pickle.loads(pickle.dumps(result))
    total = both.total() if by else both
    absent = 2 * int((payments.fraud == 0).sum())
    assert total.defaulted == both.to_dict()["defaulted"] == absent
    assert f"{absent} not in the truth's table" in total.report()


@pytest.mark.parametrize("route", ["parquet", "csv"])
def test_under_drop_an_absent_id_is_dropped_in_its_own_slice(route, payments, folder):
    known = payments[payments.id % 2 == 0]
    tables = as_table(payments.drop(columns="fraud"), route), as_table(known[["id", "fraud", "day"]], route, "truth")
    data = ct.scan(tables[0], truth_from=tables[1], on="id")
    with pytest.raises(ct.InputError, match=r"150 ids .* have no truth.*default_truth.*invalid=\"drop\""):
        ct.count("fraud", "p", data=data)
    with_gaps = payments.assign(fraud=payments.fraud.where(payments.id % 2 == 0))
    options = {"by": "day", "invalid": "drop"}
    assert dict(ct.count_by("fraud", "p", data=data, **options)) == dict(
        ct.count_by("fraud", "p", data=with_gaps, **options)
    )


@pytest.mark.parametrize("as_runs", [False, True])
def test_a_known_truth_is_not_dropped_for_a_column_of_the_same_name(as_runs):
    ours, theirs = {"id": [1, 2, 3], "p": [0, 1, 1], "day": [1, 1, 1]}, {"id": [1, 2], "y": [0, 1], "day": [1, 30]}
    options = {"invalid": "drop", "where": {"day": 1}}
    call = partial(ct.count, "y", "p", data=ct.scan(ours, truth_from=theirs, on="id"), **options)
    if as_runs:
        call = partial(ct.compare, "y", "p", runs={"a": ours, "b": dict(ours)}, on="id", data=theirs, **options)
    with pytest.raises(ct.InputError, match="The id 2 passes a filter"):
        call()


def test_a_truth_that_is_there_but_empty_is_not_yet_known():
    data = ct.scan(
        {"id": [1, 2, 3], "p": [0, 1, 1]}, truth_from={"id": [2, 3], "y": [1, None]}, on="id", default_truth=0
    )
    cm = ct.count("y", "p", invalid="drop", data=data)
    assert (cm.total, cm.dropped, cm.defaulted) == (2, 1, 1)


@pytest.mark.parametrize("route", ["parquet", "csv"])
def test_the_command_compares_runs_against_late_labels(route, payments, cli):
    runs = [as_table(payments[["id", "day"]].assign(p=payments[name]), route, name) for name in "pq"]
    flags = ["--truth", "fraud", "--pred", "p", "--on", "id", "--where", "day<2026-03-06", "--json", "--truth-from"]
    flags.append(as_table(chargebacks(payments), route, "truth"))
    early = payments[payments.day < "2026-03-06"]
    expected = ct.compare("fraud", "p", "q", data=early).to_dict() | {"defaulted": int((early.fraud == 0).sum())}
    assert json.loads(cli("compare", *runs, *flags, "--default-truth", 0)) == expected
    as_table(chargebacks(payments).drop(columns="day"), route, "truth")
    assert json.loads(cli("compare", *runs, *flags, "--invalid", "drop"))["dropped"] == expected["defaulted"]
    as_of_march = cli("score", runs[0], *flags, "--default-truth", 0, "--truth-where", "id<100", "--labels", "0,1")
    assert json.loads(as_of_march)["support"][1] == early.query("id < 100").fraud.sum()


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "message"),
    [
        ([1, 1, 2], [2], {}, "more than one row: 1"),
        ([1, 2, 3], [2, 2], {}, "more than one row: 2"),
        ([1, None, 2], [2], {}, "is missing in 1 of the rows"),
        (["1", "2", "3"], ["002"], {}, "no prediction"),
        ([1, 2, 3], [2], {"default_truth": "ok"}, "default_truth is 'ok', but the column 'y' holds numbers"),
        ([1, 2, 3], [2], {"where": {"y": 1}}, "could mean two things"),
        ([1, 2, 3], [1, 2, 3], {"on": None, "by_position": True}, "so it needs truth_from= and on="),
    ],
)
def test_a_default_excuses_nothing_else(ours, theirs, options, message):
    options = {"on": "id", "default_truth": 0} | options
    data = ct.scan({"id": ours, "p": [0, 1, 1]}, truth_from={"id": theirs, "y": [1] * len(theirs)}, **options)
    with pytest.raises(ct.InputError, match=message):
        ct.count("y", "p", data=data)


@pytest.fixture
def looked_up(monkeypatch):
    """For each join that was tried as a lookup, whether it stood."""
    outcomes = []
    parts = lookup.Lookup.parts

    def watched(*arguments):
        found = parts(*arguments)
        outcomes.append(bool(found))
        return found

    monkeypatch.setattr(lookup.Lookup, "parts", watched)
    return outcomes


def in_shards(frame):
    Path("days").mkdir()
    for start in range(0, len(frame), 70):
        frame[start : start + 70].to_parquet(f"days/{start}.parquet", row_group_size=30, index=False)
    return "days"


@pytest.mark.wide(quick=5)
@pytest.mark.parametrize("ids", ["rising", "shuffled", "text"])
@pytest.mark.parametrize("theirs", ["parquet", "csv", "pandas"])
@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("fine", "fraud")])
@pytest.mark.parametrize("has_default", [True, False])
def test_a_lookup_gives_what_a_full_join_does(
    ids, theirs, classes, has_default, payments, looked_up, monkeypatch, folder
):
    rows = payments.assign(fraud=np.take(classes, payments.fraud), p=np.take(classes, payments.p * 1))
    rows = rows.assign(day=pd.to_datetime(rows.day).dt.date)
    if ids != "rising":
        rows = rows.sample(frac=1, random_state=0)
    if ids == "text":
        rows = rows.assign(id="payment " + rows.id.astype(str))
    known = rows[rows.fraud == classes[1]] if has_default else rows[::2]
    truths = as_table(known[["id", "fraud"]][::-1], theirs, "truth")
    default = classes[0] if has_default else None
    data = ct.scan(in_shards(rows.drop(columns="fraud")), truth_from=truths, on="id", default_truth=default)
    options = {"data": data, "where": [("day", ">=", "2026-03-03")], "backend": "numba", "invalid": "drop"}

    def answers():
        groups = ct.count_by("fraud", "p", by="day", **options)
        wrong = ct.mistakes("fraud", "p", columns=["id"], **options)
        sweep = ct.sweep("fraud", "s", positive=classes[1], **options)
        return groups.to_dict(), sweep.to_dict(), sorted(zip(*wrong.values(), strict=True))

    found = answers()
    assert set(looked_up) == {True}
    late = rows[rows.day.astype(str) >= "2026-03-03"]
    assert found[0]["defaulted" if has_default else "dropped"] == (~late.id.isin(known.id)).sum()
    monkeypatch.setattr(joining, "MOST_TRUTHS", 0)
    assert found == answers()


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ([1, 2, 2], [1], "more than one row: 2"),
        ([*range(70), 69], [1], "more than one row: 69"),
        (["b", "a", "b"], ["a"], "more than one row: 'b'"),
        ([1, 2, 3], [2, 2], "more than one row: 2"),
        ([1, None, 3], [1], "is missing in 1 of the rows"),
        ([1, 2, 3], [2, None], "is missing in 1 of the rows"),
        ([1, 2, 3], [2, 4], "no prediction in .*: 4"),
        ([1, 2, 3], ["2.5"], "no prediction"),
    ],
)
def test_a_lookup_leaves_bad_ids_to_the_full_join(ours, theirs, message, looked_up, folder):
    days = in_shards(pd.DataFrame({"id": pd.array(ours), "p": 1}))
    data = ct.scan(days, truth_from={"id": theirs, "y": [1] * len(theirs)}, on="id", default_truth=0)
    with pytest.raises(ct.InputError, match=message):
        ct.count("y", "p", data=data, backend="numba")
    assert looked_up == [False]


def test_two_texts_with_one_key_are_not_taken_for_one_id(monkeypatch, folder):
    monkeypatch.setattr(id_keys, "digests", lambda keys: np.diff(keys.items).astype(np.int64))
    days = in_shards(pd.DataFrame({"id": ["a", "bb"], "p": 1}))
    with pytest.raises(ct.InputError, match="no prediction"):
        ct.count(
            "y", "p", data=ct.scan(days, truth_from={"id": ["c"], "y": [1]}, on="id", default_truth=0), backend="numba"
        )


def test_a_default_of_another_kind_than_the_cells_of_a_text_file_is_refused(folder):
    days = in_shards(pd.DataFrame({"id": [1, 2], "p": [0, 1]}))
    for ours in (days, as_table(pd.read_parquet(days), "csv")):
        Path("truth.csv").write_text("id,y\n2,yes\n")
        with pytest.raises(ct.InputError, match="default_truth is 0, but the column 'y' holds text"):
            ct.count("y", "p", data=ct.scan(ours, truth_from="truth.csv", on="id", default_truth=0))
