"""Predictions joined to their truth, against pandas' merge."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crosstally as ct

pytestmark = pytest.mark.usefixtures("folder")
RANDOM = np.random.default_rng(0)
GOLD = pd.DataFrame(
    {"qid": np.arange(60), "label": RANDOM.integers(2, size=60), "split": RANDOM.choice(["a", "b"], 60)}
)
RUN = pd.DataFrame(
    {"id": RANDOM.permutation(60), "label": RANDOM.integers(2, size=60), "s": RANDOM.integers(9, size=60) / 8}
)
BOTH = RUN.merge(GOLD, left_on="id", right_on="qid", suffixes=("_run", ""))


def kept_as(kind, frame, name):
    if kind in ("frame", "stream"):
        return frame if kind == "frame" else pa.table(frame).to_reader(25)
    options = {"orient": "records"} if kind == "json" else {}
    getattr(frame, f"to_{kind}")(f"{name}'s [1].{kind}", **options)
    return f"{name}'s [1].{kind}"


@pytest.mark.wide(quick=3)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("parquet", "parquet"),
        ("csv", "parquet"),
        ("parquet", "csv"),
        ("json", "csv"),
        ("frame", "stream"),
        ("feather", "frame"),
    ],
)
def test_a_join_equals_a_merge(ours, theirs):
    def joined(run=RUN, **options):
        pairing = {} if options.get("by_position") else {"on": ("id", "qid")}
        return ct.scan(kept_as(ours, run, "run"), truth_from=kept_as(theirs, GOLD, "gold"), **pairing, **options)

    assert ct.count_by("label", "label", by="split", data=joined()) == ct.count_by(
        BOTH.label, BOTH.label_run, by=BOTH.split
    )
    assert ct.sweep("label", "s", data=joined()) == ct.sweep(BOTH.label, BOTH.s)
    assert ct.count("label", "label", data=joined(by_position=True)) == ct.count(GOLD.label, RUN.label)
    part = BOTH[BOTH.split == "a"]
    for run in (RUN, RUN[RUN.id.isin(part.id)].reset_index(drop=True)):
        assert ct.count("label", "label", data=joined(run, where={"split": "a"})) == ct.count(
            part.label, part.label_run
        )


def score(cli, run, gold, *flags, **outcome):
    Path("run.csv").write_text("id,p\n" + run.replace(" ", "\n"))
    Path("gold.csv").write_text("id,y\n" + gold.replace(" ", "\n"))
    return cli(
        "score", "run.csv", "--truth-from", "gold.csv", "--on", "id", "--truth", "y", "--pred", "p", *flags, **outcome
    )


@pytest.mark.parametrize(
    ("run", "gold", "message"),
    [
        ("a,1 a,1", "a,1 b,0", "1 id in 'run.csv' has more than one row: 'a'"),
        ("a,1 b,1", "a,1 a,1 b,0 b,0", "2 ids in 'gold.csv' have more than one row, such as 'a'"),
        ("a,1", "a,1 b,1 b,1", "1 id in 'gold.csv' has more than one row: 'b'"),
        ("a,1 x,1 z,0", "a,1", "2 ids in 'run.csv' have no truth in 'gold.csv', such as 'x'"),
        ("007,1", "7,1", "has no truth in 'gold.csv': '007'"),
        ("a,1 ,1", "a,1 b,1", "the id 'id' is missing in 1 of the rows"),
        ("a,1 b,1", "a,1 b,", "at the id 'b', the column 'y' is missing"),
    ],
)
def test_ids_that_do_not_pair_are_named(cli, run, gold, message):
    assert message in score(cli, run, gold, "--invalid", "wrong", fails=True)


def test_leaving_out_hard_rows_never_raises_a_score(cli):
    for invalid in ("raise", "drop"):
        message = score(cli, "a,1", "a,1 b,0 c,0", "--invalid", invalid, fails=True)
        assert "2 ids in 'gold.csv' have no prediction in 'run.csv', such as 'b'." in message
        assert "count the rows that have none as misses with --invalid wrong" in message
    assert json.loads(score(cli, "a,1", "a,1 b,0 c,0", "--invalid", "wrong", "--json"))["accuracy"] == 1 / 3
    assert json.loads(score(cli, "a,1", "a,1 b,9", "--ignore-index", 9, "--json"))["total"] == 1


def test_text_ids_match_an_integer_column_by_value():
    gold = pd.DataFrame({"id": [7, 2], "y": [1, 0]})
    Path("run.csv").write_text("id,p\n007,1\n 2.0,1\n")
    assert ct.count("y", "p", data=ct.scan("run.csv", truth_from=gold, on="id")).accuracy() == 0.5
    for rows, message in (("007,1\n7,1\n2,1", "more than one row"), ("7,1\n1.5,1", r"no truth.*'1\.5'")):
        Path("run.csv").write_text(f"id,p\n{rows}\n")
        with pytest.raises(ct.InputError, match=message):
            ct.count("y", "p", data=ct.scan("run.csv", truth_from=gold, on="id"))


def test_a_filter_chooses_one_of_several_runs_in_a_file():
    pd.concat([RUN.assign(model="a"), RUN.assign(model="b", label=0)]).to_csv("runs.csv")
    data = ct.scan("runs.csv", truth_from=GOLD, on=("id", "qid"), where={"model": "a"})
    assert ct.count("label", "label", data=data) == ct.count(BOTH.label, BOTH.label_run)


def test_pairing_must_be_said_and_must_fit():
    with pytest.raises(ct.InputError, match="needs either on="):
        ct.scan(RUN, truth_from=GOLD)
    with pytest.raises(ct.InputError, match="59 rows and the table has 60"):
        ct.count("label", "label", data=ct.scan(RUN[1:], truth_from=GOLD, by_position=True))


def joined(cli, run, gold, *flags):
    Path("run.csv").write_text(run.replace("/", "\n"))
    Path("gold.csv").write_text(gold.replace("/", "\n"))
    return json.loads(
        cli("score", "run.csv", "--truth-from", "gold.csv", "--truth", "y", "--pred", "p", "--json", *flags)
    )


@pytest.mark.parametrize(("run", "gold"), [('p/a/""/b/a/', 'y/a/b/b/""/'), ("p/a//b/a///", "y,n/a,1/b,1/b,1/,1/,/,/")])
def test_a_missing_value_keeps_its_position(cli, run, gold):
    found = joined(cli, run, gold, "--by-position", "--invalid", "drop")
    assert (found["total"], found["dropped"], found["accuracy"]) == (2, 2, 1)


def test_a_row_that_was_left_out_is_a_miss_in_its_own_slice(cli):
    run, gold = "id,p,cat,w/1,a,x,1/3,b,z,1", "id,y,cat,w/1,a,x,1/2,b,x,3/3,b,z,1/4,a,z,1"
    found = joined(cli, run, gold, "--on", "id", "--invalid", "wrong", "--by", "cat", "--weight", "w")
    assert [(each["group"], each["score"]) for each in found["groups"]] == [("x", 0.25), ("z", 0.5)]


@pytest.mark.parametrize(("run", "accuracy"), [("1,a,test/2,b,train", 1 / 2), ("1,a,test/1,a,other/2,b,other", 1 / 3)])
def test_a_filter_that_only_the_predictions_have(cli, run, accuracy):
    flags = ["--on", "id", "--where", "part=test", "--invalid", "wrong"]
    assert joined(cli, f"id,p,part/{run}", "id,y/1,a/2,b/3,b", *flags)["accuracy"] == accuracy


def test_the_truth_may_be_written_in_another_way(cli):
    flags = ["--no-header", "--sep", " ", "--truth-header", "--truth-sep", ",", "--on", "1=id", "--pred", "2"]
    Path("run.txt").write_text("b é\na e\n", "cp1252")
    Path("gold.csv").write_text("id,y\na,e\nb,é\n", "utf-8")
    flags += ["--encoding", "cp1252", "--truth-encoding", "utf-8", "--truth", "y", "--json"]
    assert json.loads(cli("score", "run.txt", "--truth-from", "gold.csv", *flags))["accuracy"] == 1


@pytest.mark.parametrize("gold", ["gold.jsonl", "gold.parquet"])
def test_ids_that_are_numbers_match_exactly_by_value(gold):
    ids = [7, 2**60, 2**60 + 1]
    Path("run.csv").write_text(f"id,p\n{ids[2]},2\n007,0\n{ids[1]}.0,1\n")
    Path("gold.jsonl").write_text("\n".join(json.dumps({"id": key, "y": y}) for y, key in enumerate(ids)))
    pd.DataFrame({"id": map(Decimal, ids), "y": range(3)}).to_parquet("gold.parquet")
    assert ct.count("y", "p", data=ct.scan("run.csv", truth_from=gold, on="id")).tp().tolist() == [1, 1, 1]


def test_a_sentence_that_was_left_out_is_a_miss_for_each_tag():
    gold = {"id": [1, 2, 3], "y": [["O", "B"], ["B", "O", "O"], ["O"]]}
    run = ct.scan({"id": [3, 1], "p": [["O"], ["O", "O"]]}, truth_from=gold, on="id")
    cm = ct.count("y", "p", invalid="wrong", data=run)
    assert (cm.counts.tolist(), cm.unanswered.tolist()) == ([[0, 1], [0, 2]], [1, 2])
