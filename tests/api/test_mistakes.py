"""`mistakes` lists exactly the rows that `count` puts off the diagonal, by every route."""

import csv
import json
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import crosstally as ct
from crosstally._api.listing import kept
from tests.helpers import slow_except
from tests.optional import pl, torch
from tests.routes import generate
from tests.tables import ROUTES, as_table


@pytest.fixture(scope="module")
def pets():
    random = np.random.default_rng(0)
    rows = 500
    names = np.array(["cat", "dog", "eel"])
    frame = pd.DataFrame({"id": 2**60 + np.arange(rows), "y": random.choice(names, rows)})
    for model in ("p", "old"):
        frame[model] = np.where(random.random(rows) < 0.7, frame.y, random.choice(names, rows))
    frame["is_cat"] = (frame.y == "cat") * 1
    frame["s"], frame["old_s"] = random.integers(64, size=(2, rows)) / 64
    frame["note"] = [f"note {at}" for at in range(rows)]
    frame["amount"] = random.integers(1000, size=rows) / 4
    return frame


def lists(found):
    return {name: values.tolist() for name, values in found.items()}


def expected(rows, truth="y", pred="p", columns=()):
    own = {"row": rows.index.tolist(), "truth": rows[truth].tolist(), "pred": rows[pred].tolist()}
    return own | {name: rows[name].tolist() for name in columns}


@pytest.mark.wide(quick=8)
@pytest.mark.parametrize("route", ROUTES)
def test_the_rows_are_those_that_pandas_selects(route, pets, folder, backend):
    def listed(*names, **options):
        return lists(ct.mistakes(*names, data=as_table(pets, route), backend=backend, **options))

    shown = ["id", "note", "amount"]
    wrong = pets[pets.y != pets.p]
    assert listed("y", "p", columns=shown) == expected(wrong, columns=shown)
    assert listed("y", "p", limit=7) == expected(wrong[:7])
    assert listed("y", "p", limit=0, columns=shown) == expected(wrong[:0], columns=shown)
    assert listed("y", "p", cell=("cat", "dog")) == expected(wrong.query("y == 'cat' and p == 'dog'"))
    assert listed("y", "p", cell=("eel", "eel")) == expected(pets.query("y == p == 'eel'"))
    assert listed("y", "p", right_before="old") == expected(wrong.query("old == y"))
    assert listed("y", "p", where=[("id", ">", 2**60 + 333)]) == expected(wrong.loc[334:])

    cut = pets.assign(p=(pets.s >= 0.25) * 1, score=pets.s, doubt=-abs(pets.s - 0.25))
    cut = cut[cut.p != cut.is_cat].sort_values("doubt", kind="stable")
    options = {"scores": "s", "threshold": 0.25, "columns": ["id"]}
    assert listed("is_cat", limit=30, **options) == expected(cut[:30], "is_cat", columns=["score", "id"])
    broke = cut[(cut.old_s >= 0.5) == cut.is_cat][:30]
    options |= {"right_before": "old_s", "threshold_before": 0.5, "limit": 30}
    assert listed("is_cat", **options) == expected(broke, "is_cat", columns=["score", "id"])


def result_or_fault(function, arguments):
    try:
        return function(**arguments)
    except ct.InputError as error:
        return error.row, error.value


@pytest.mark.parametrize("seed", slow_except(range(120), *range(12)))
def test_they_agree_with_the_count_under_every_rule(seed, backend, small_blocks, folder):
    case = generate(seed)._replace(weights=None)
    given = case.arguments() | {"backend": backend}
    names = dict(zip(("y_true", "scores" if "threshold" in given else "y_pred", "where"), "ypm", strict=True))
    table = pa.table({column: given[name] for name, column in names.items() if name in given})
    parquet.write_table(table, "a.parquet", row_group_size=100)
    in_a_file = given | {name: column for name, column in names.items() if name in given} | {"data": "a.parquet"}
    for arguments in (given, in_a_file):
        cm, found = (result_or_fault(function, arguments) for function in (ct.count, ct.mistakes))
        if isinstance(cm, tuple):
            assert found == cm
            continue
        found = lists(found)
        cells = {(t, p): cm[t, p] for t in cm.labels for p in cm.labels if t != p}
        cells |= {(t, None): rows for t, rows in zip(cm.labels, cm.unanswered.tolist(), strict=True)}
        assert Counter(zip(found["truth"], found["pred"], strict=True)) == +Counter(cells)
        assert found["truth"] == [case.truth[row] for row in found["row"]]
        assert len(set(found["row"])) == len(found["row"])
        for cell in list(cells)[-3:]:
            assert len(ct.mistakes(**arguments, cell=cell)["row"]) == cells[cell]


@pytest.mark.parametrize("route", ["parquet", "csv", "pandas", "shards"])
@pytest.mark.parametrize("where", [None, [("amount", ">", 100)]])
def test_a_join_gives_the_rows_of_the_predictions_in_their_order(route, where, pets, folder):
    pets = pets.assign(key=pets.note if where else pets.id)
    ours = as_table(pets[["key", "p", "amount"]], route)
    theirs = as_table(pets[["key", "y", "old"]].sample(frac=1, random_state=0), route, "truth")
    data = ct.scan(ours, truth_from=theirs, on="key", where=where)
    wrong = pets[(pets.y != pets.p) & (pets.amount > (100 if where else -1))]
    for limit in (None, 9):
        found = ct.mistakes("y", "p", columns=["key", "old"], limit=limit, data=data)
        assert lists(found) == expected(wrong[:limit], columns=["key", "old"])


def test_a_truth_without_a_prediction_has_no_row():
    data = ct.scan({"id": [7, 8], "p": [1, 1]}, truth_from={"id": [9, 8, 7], "y": [1, 0, 1]}, on="id")
    found = ct.mistakes("y", "p", columns=["id"], invalid="wrong", data=data)
    assert lists(found) == {"row": [-1, 1], "truth": [1, 0], "pred": [None, 1], "id": [9, 8]}


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_rows_keep_their_numbers_past_partitions_that_a_filter_leaves_out(ending, pets, folder):
    for day in range(5):
        Path(f"t/day={day}").mkdir(parents=True)
        getattr(pets[100 * day : 100 * day + 100], f"to_{ending}")(f"t/day={day}/part.{ending}")
    wrong = pets.assign(day=pets.index // 100).query("y != p and day in (1, 4)")
    found = ct.mistakes("y", "p", columns=["day"], data="t", where={"day": [1, 4]})
    assert lists(found) == expected(wrong, columns=["day"])


@pytest.mark.slow
def test_spark_gives_its_rows_without_numbers(spark, pets):
    found = ct.mistakes("y", "p", columns=["id"], data=spark.createDataFrame(pa.Table.from_pandas(pets)))
    assert sorted(found["id"]) == pets.id[pets.y != pets.p].tolist()
    assert set(found["row"]) == {-1}


def test_with_a_limit_a_stream_is_read_no_further_than_needed():
    batch = pa.record_batch({"y": np.arange(2**19) % 2, "p": np.arange(2**19) % 3 % 2})
    sent = []
    stream = pa.RecordBatchReader.from_batches(batch.schema, (sent.append(at) or batch for at in range(1000)))
    assert ct.mistakes("y", "p", limit=2, data=stream)["row"].tolist() == [3, 4]
    assert len(sent) == 1


def test_threads_stop_with_the_limit_and_what_lies_beyond_it_raises_nothing(folder, monkeypatch):
    monkeypatch.setattr("crosstally._files.formats.parquet.PART_ROWS", 100)
    table = pa.table({"y": [0, 1] * 1000, "p": [1, 1, 0, 0] * 499 + [7] * 4})
    parquet.write_table(table, "a.parquet", row_group_size=100)
    threads = threading.active_count()
    options = {"data": "a.parquet", "num_classes": 2, "threads": 4}
    assert ct.mistakes("y", "p", limit=300, **options)["row"][-1] == 599
    with pytest.raises(ct.InputError, match="row 1,997 of the column 'p' is 7"):
        ct.mistakes("y", "p", **options)
    assert threading.active_count() == threads


def test_first_rows_that_only_look_miscoded_are_not_refused(folder, monkeypatch):
    monkeypatch.setattr("crosstally._files.formats.parquet.PART_ROWS", 100)
    table = pa.table({"y": ["a", "b"] * 50 + list("abAB") * 100, "p": ["A", "B"] * 50 + list("abAB") * 100})
    parquet.write_table(table[:100], "first.parquet")
    parquet.write_table(table, "all.parquet", row_group_size=100)
    with pytest.raises(ct.InputError):
        ct.mistakes("y", "p", limit=1, data="first.parquet")
    with pytest.warns(UserWarning, match="letter case"):
        assert ct.mistakes("y", "p", limit=1, data="all.parquet")["row"].tolist() == [0]


def test_only_the_best_are_kept_of_many(small_blocks):
    random = np.random.default_rng(0)
    y, s = random.integers(2, size=30_000), random.random(30_000)
    wrong = np.flatnonzero(y != (s >= 0.5))
    best = wrong[np.argsort(-abs(s[wrong] - 0.5))]
    found = ct.mistakes("y", scores="s", threshold=0.5, limit=200, data=pa.table({"y": y, "s": s}).to_reader(500))
    assert found["row"].tolist() == best[:200].tolist()


@pytest.mark.parametrize("wrap", [np.float32, torch.tensor, lambda scores: torch.tensor(scores).bfloat16()])
def test_with_a_score_for_each_class_the_highest_comes_first_and_no_answer_last(wrap):
    scores = wrap([[0.25, 0.5, 0.25], [np.nan, 0, 0], [0, 0.25, 0.75], [1, 0, 0]])
    found = ct.mistakes(list("aaba"), scores=scores, labels=list("abc"), invalid="wrong", columns={"id": list("wxyz")})
    assert lists(found) | {"score": found["score"][:2].tolist()} == {
        "row": [2, 0, 1],
        "truth": ["b", "a", "a"],
        "pred": ["c", "b", None],
        "score": [0.75, 0.5],
        "id": ["y", "w", "x"],
    }


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_label_within_a_sample_has_its_position(order, small_blocks):
    y, p = (np.array(side, order=order) for side in np.random.default_rng(0).integers(2, size=(2, 30, 8, 9)))
    rows, positions = np.nonzero((y != p).reshape(30, -1))
    found = ct.mistakes(y, p, limit=400, columns=pl.DataFrame({"image": np.arange(30) * 10}))
    for name, values in {"row": rows, "position": positions, "image": 10 * rows}.items():
        assert found[name].tolist() == values[:400].tolist()
    found = ct.mistakes([["a"], ["a", "b", "b"]], [["a"], ["a", "b", "a"]])
    assert lists(found) == {"row": [1], "position": [2], "truth": ["b"], "pred": ["a"]}


@pytest.mark.parametrize("route", ["pandas", "polars", "parquet", "csv"])
def test_shown_columns_lose_nothing(route, folder):
    frame = pd.DataFrame({"y": [0, 1, 0, 0], "pred": [1, 0, 0, 0], "zip": ["007", "12", "1", "1"], "row": list("abcd")})
    frame["id"] = pd.array([2**60 + 1, None, 1, 1], "Int64")
    found = lists(ct.mistakes("y", "pred", columns=["zip", "id", "row", "pred"], data=as_table(frame, route)))
    assert found == expected(frame[:2], pred="pred", columns=["zip"]) | {
        "id": [2**60 + 1, None],
        "row_column": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": ("cat", "Dog")}, "cell names 'Dog', but the classes are"),
        ({"cell": "cat"}, "must be a true label and a predicted one"),
        ({"limit": -1}, "limit is -1"),
        ({"columns": ["id"]}, "pass data= too"),
        ({"columns": {"id": [1]}}, "has 1 rows, but the truth has 3"),
        ({"threshold_before": 0.5}, "goes with right_before"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ct.InputError, match=f"(?i){message}"):
        ct.mistakes(["cat", "dog", "dog"], ["cat", "cat", "dog"], **options)


def test_no_rows_have_no_mistakes():
    assert lists(ct.mistakes([], [])) == lists(ct.mistakes([0, 1], [0, 1])) == {"row": [], "truth": [], "pred": []}


READERS = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
}


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("route", ["shards", "csv"])
@pytest.mark.parametrize("held_bytes", [kept.HELD_BYTES, 100])
def test_the_command_writes_what_the_function_gives(ending, route, held_bytes, pets, cli, monkeypatch):
    monkeypatch.setattr(kept, "HELD_BYTES", held_bytes)
    paths = np.atleast_1d(as_table(pets, route))
    flags = ["--truth", "is_cat", "--score", "s", "--threshold", 0.5, "--columns", "id,note,amount"]
    found = ct.mistakes("is_cat", scores="s", threshold=0.5, columns=["id", "note", "amount"], data=pets)
    said = cli("mistakes", *paths, *flags, "--output", f"out.{ending}")
    assert said.startswith(f"Rows wrong: {len(found['row'])} of 500.")
    assert READERS[ending](f"out.{ending}").to_dict("list") == lists(found)
    assert pd.DataFrame(json.loads(cli("mistakes", *paths, *flags, "--json"))["rows"]).to_dict("list") == lists(found)


def test_text_stays_text_in_a_spreadsheet_a_terminal_and_a_page(cli):
    notes = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=x", "  =x", "-5", "a=b", "\x1b[2J<script>"]
    parquet.write_table(
        pa.table({"y": ["=a"] * 9 + ["b", "=a"], "p": ["b"] * 10 + ["=a"], "=n": [*notes, "", ""]}), "a.parquet"
    )
    flags = ["a.parquet", "--truth", "y", "--pred", "p", "--columns", "=n", "--cell", "=a,b"]
    cli("mistakes", *flags, "--output", "out.csv")
    with Path("out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["row", "truth", "pred", "'=n"]
    assert {row[1] for row in rows} == {"'=a"}
    assert [row[3] for row in rows] == [f"'{note}" for note in notes[:6]] + notes[6:]
    assert "\x1b" not in cli("mistakes", *flags, "--html", "page.html")
    assert "&lt;script&gt;" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "out.csv", "--num-classes", 2], "row 3 of the column 'p' is 7"),
        (["--output", "out.csv", "--columns", "absent"], "no column 'absent'"),
        (["--output", "a.csv"], "is one of the inputs"),
        (["--output", "out.txt"], "does not say what to write"),
    ],
)
def test_bad_input_leaves_an_existing_output_as_it_was(flags, message, cli):
    Path("a.csv").write_text("y,p\n0,1\n1,1\n0,7\n0,0\n")
    Path("out.csv").write_text("old")
    assert message in cli("mistakes", "a.csv", "--truth", "y", "--pred", "p", *flags, fails=True)
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "out.csv"]
