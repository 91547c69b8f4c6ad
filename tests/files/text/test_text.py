"""CSV and JSON Lines as people save them."""

import csv
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from tests.helpers import contents, reference, run_python

pytestmark = pytest.mark.usefixtures("folder")
CLEAN = "id,label,prediction,note\n1,cat,cat,x\n2,cat,café,y\n3,café,café,z\n"
EXPECTED = (["café", "cat"], [[1, 0], [1, 1]], [0, 0], 0)
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff"
    + CLEAN.replace("id,label", "label,id")
    .replace("1,cat", "cat,1")
    .replace("2,cat", "cat,2")
    .replace("3,café", "café,3"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "blank rows": "\n" + CLEAN.replace("x\n", "x\n\n   \n,,,\n") + "\n\n",
    "title": "Results, final\n\n" + CLEAN,
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "title of two lines": '"Results\nof May",,,\n' + CLEAN,
    "unnamed index": CLEAN.removeprefix("id"),
    "R": '"","label","prediction"\n"1","cat","cat"\n"2","cat","café"\n"3","café","café"\n',
    "line break in quotes": CLEAN.replace("x", '"one\n4,dog,dog,""two"""'),
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("label,prediction", "LABEL,Prediction"),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "quotes in the title": 'Run 1, "Best" model\r\n"unclosed\r\n' + CLEAN.replace("\n", "\r\n"),
    "title and CRLF": ("Results\n\n" + CLEAN).replace("\n", "\r\n"),
    "R with semicolons": '"id";"label";"prediction"\n1;"cat";"cat"\n2;"cat";"café"\n3;"café";"café"\n',
    "R's row names": CLEAN.removeprefix("id,"),
    "Spark's escapes": CLEAN.replace("y", r'"a \"b\", c"'),
    "bare quotes in a TSV": CLEAN.replace(",", "\t").replace("y", '"no" she said'),
    "lists in a TSV": CLEAN.replace(",", "\t").replace("y", "[1, 2, 3, 4, 5, 6]"),
    "spaces before quotes": CLEAN.replace("2,cat", '2,  "cat"'),
    "hash": CLEAN.replace("2,", "#2,"),
}


def count(text, name="a.csv", **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return ct.count_files(name, **{"truth": "label", "pred": "prediction", **options})


def table(*rows):
    return "label,prediction\n" + "".join(f"{row}\n" for row in rows)


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_copy_gives_the_clean_result(how):
    assert contents(count(SAVED[how])) == EXPECTED


@pytest.mark.parametrize("name", ["a.CSV.gz", "no extension", "a[1]*'; DROP TABLE t; --.csv"])
def test_gzip_and_odd_names(name):
    Path("a1.csv").write_text(table("dog,dog"))
    assert contents(count(gzip.compress(CLEAN.encode()), name)) == EXPECTED


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_json_lines(start):
    rows = [
        {"label": 1, "prediction": "1"},
        {"Other": [1], "prediction": 1, "label": 0},
        {"label": 0, "prediction": float("nan")},
    ]
    text = start + "\r\n\n".join(map(json.dumps, rows))
    assert contents(count(text, "a.jsonl", invalid="wrong", labels=[0, 1])) == ([0, 1], [[0, 1], [0, 1]], [1, 0], 0)


def test_json_keys_that_differ_in_case_and_words_for_nothing():
    text = (
        '{"Label": "b", "label": "NaN", "prediction": "NaN", "": {"a": 1, "A": 2}}\n{"label": "NaN", "prediction": NaN}'
    )
    assert contents(count(text, "a.jsonl", invalid="wrong")) == (["NaN"], [[1]], [1], 0)


def test_a_json_key_that_first_appears_late():
    text = '{"label": 1}\n' * 5000 + '{"label": 1, "prediction": 1}\n'
    assert contents(count(text, "a.jsonl", invalid="drop")) == ([1], [[1]], [0], 5000)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_column_names_stay_text(name):
    odd = "x\"'); SELECT $1 --"
    with Path("a.csv").open("w") as file:
        csv.writer(file).writerows([[odd, "p"], [1, 1]])
    Path("a.jsonl").write_text(json.dumps({odd: 1, "p": 1}))
    assert ct.count_files(name, truth=odd, pred="p").total == 1


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (["1,1.0", "0,0.0", "0,1.0"], {}, ([0, 1], [[1, 1], [0, 1]], [0, 0], 0)),
        (["1,True", "0,FALSE"], {}, ([0, 1], [[1, 0], [0, 1]], [0, 0], 0)),
        (["NA,NA", "None,EU"], {}, (["EU", "NA", "None"], [[0, 0, 0], [0, 1, 0], [1, 0, 0]], [0, 0, 0], 0)),
        (["1,1", "1,NA", "1,", "NA,1"], {"invalid": "drop"}, ([1], [[1]], [0], 3)),
        (["a,a", "a,"], {"invalid": "wrong"}, (["a"], [[1]], [1], 0)),
        (["1,1.0", "1,oops"], {}, (["1", "oops"], [[1, 1], [0, 0]], [0, 0], 0)),
        (["1,1.0", "0,oops"], {"num_classes": 2, "invalid": "wrong"}, ([0, 1], [[0, 0], [0, 1]], [1, 0], 0)),
        (["1,1.0", "2,1.0"], {"labels": ["2", "1"]}, (["2", "1"], [[0, 1], [0, 1]], [0, 0], 0)),
        (["O,O", "-100,x"], {"ignore_index": -100}, (["O"], [[1]], [0], 0)),
        (["1,1", "pad,x"], {"ignore_index": "pad"}, ([1], [[1]], [0], 0)),
        (["0.5,0.5", "1,0.5"], {}, ([0.5, 1], [[1, 0], [1, 0]], [0, 0], 0)),
        (
            ["9007199254740993,9007199254740992", "1,1"],
            {},
            ([1, 2**53, 2**53 + 1], [[1, 0, 0], [0, 0, 0], [0, 1, 0]], [0] * 3, 0),
        ),
        (["label,prediction", "label,label"], {}, (["label", "prediction"], [[1, 1], [0, 0]], [0, 0], 0)),
    ],
)
def test_tokens_are_typed_across_both_columns(rows, options, expected):
    assert contents(count(table(*rows), **options)) == expected


def test_a_column_that_turns_to_text_late():
    assert contents(count(table(*["1,1"] * 300_000, "x,1")))[:2] == (["1", "x"], [[300_000, 0], [1, 0]])


def test_tokens_are_typed_across_shards():
    Path("1.csv").write_text(table("1,1", "1,NA"))
    Path("2.tsv").write_text("prediction\tlabel\nb\tb\n")
    assert ct.count_files(".", truth="label", pred="prediction").labels == ("1", "NA", "b")


def test_a_row_with_an_id_but_no_labels_is_not_blank():
    assert contents(count(CLEAN + "4,,,\n,,,\n", invalid="drop"))[3] == 1


@pytest.mark.parametrize(
    ("rows", "message", "classes"),
    [
        (["cat,cat", "CAT,CAT"], r"'CAT' and 'cat' differ only in letter case", 2),
        (["1,1", "label,prediction", "0,0"], r"'a.csv' repeats its header", 2),
    ],
)
def test_doubtful_spellings_are_named(rows, message, classes):
    with pytest.warns(UserWarning, match=message):
        assert len(count(table(*rows)).labels) == classes


def test_weights_and_grouped_counts():
    text = f"label,prediction,n\n0,0,{2**60 + 1}\n0,0,2\n1,0,3.0\n"
    assert count(text, weight="n").counts.tolist() == [[2**60 + 3, 0], [3, 0]]
    assert count(text.replace("3.0", "0.5"), weight="n").counts.tolist() == [[2.0**60, 0], [0.5, 0]]


def test_scores_against_a_threshold():
    text = "label,s\nfraud,0.5\nfraud,4e-1\nfine,-inf\nfine,NaN\nfine,\n"
    cm = count(text, pred=None, score="s", threshold=0.5, positive="fraud", invalid="wrong")
    assert contents(cm) == (["fine", "fraud"], [[1, 0], [1, 1]], [2, 0], 0)


@pytest.mark.parametrize(("keys", "expected"), [("2 10", [2, 10]), ("007 7", ["007", "7"]), ("NA DE", ["DE", "NA"])])
def test_slices_are_numbers_only_where_nothing_is_lost(keys, expected):
    text = "label,prediction,g\n" + "".join(f"1,1,{key}\n" for key in [*keys.split(), ""])
    assert list(count(text, by="g")) == [*expected, None]


ZIPPED = gzip.compress(table(*(f"{i % 7},{i % 11}" for i in range(9000))).encode())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"truth": "y"}, "'a.csv' has no column 'y'. Its columns are 'id', 'label', 'prediction', 'note'"),
        ("y,p\nA,B\nA,A\nB,B\n", {"truth": "A", "pred": "B"}, "has no column 'A'"),
        ("Label,LABEL,prediction\n1,1,1\n", {}, "2 columns named like 'label'"),
        (CLEAN + "4,cat", {}, "'a.csv' is truncated or malformed: line 5 has"),
        (CLEAN + "4,cat,cat,x,y\n", {}, "'a.csv' is truncated or malformed: line 5 has"),
        (CLEAN.replace("x", '"x'), {}, "'a.csv' is truncated or malformed"),
        (ZIPPED[:-9], {}, "'a.csv' is truncated"),
        (ZIPPED[:-8] + b"0000" + ZIPPED[-4:], {}, "'a.csv' is truncated or corrupt: CRC"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (table(), {}, "no rows in 'a.csv'"),
        ("", {}, "no rows in 'a.csv'"),
        (table("0,A", "1,B"), {}, r"The truth \('0', '1'\) and the predictions \('A', 'B'\) share no label"),
        (table("1.1,1.1", "1.10,1.1"), {}, "In 'label', '1.1' and '1.10' spell one number"),
        (table("7,007", "7,7"), {}, "In 'prediction', '007' and '7' spell one number"),
        (table("1,1", "1.0,x"), {}, "'1' and '1.0' spell one number"),
        (table("cat,cat", "cat,CAT"), {}, "'CAT' and 'cat' differ only in letter case"),
        (table("0,0", "1,0.25"), {}, "column 'prediction' is 0.25, which is not a whole number"),
        (table("0,0", "1,NA"), {}, "In 'a.csv', row 2 of the column 'prediction' is missing"),
        (table("0,0", "x,1"), {"num_classes": 2}, "In 'a.csv', row 2 of the column 'label' is 'x'"),
        (table("0,high"), {"pred": None, "score": "prediction", "threshold": 0}, "'high', but must be a number"),
        ("label,prediction,w\n1,1,-2\n1,1,5\n", {"weight": "w"}, "column 'w' is -2, but a weight"),
        ("label,prediction,w\n1,1,\n", {"weight": "w"}, "column 'w' is missing"),
        ("label,prediction,w\n" + f"1,1,{2**62}\n" * 2, {"weight": "w"}, "limit of int64"),
        ('{"label": 1, "prediction": 1}\n{"label": 1, "pre', {"name": "a.jsonl"}, "'a.jsonl' is truncated"),
        ('{"label": 1, "prediction": [1]}\n', {"name": "a.jsonl"}, "one value a row"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        count(text, **options)


@pytest.mark.slow
def test_ids_are_refused_at_the_limit(monkeypatch):
    text = table(*(f"{i},1" for i in range(600_000)))
    with pytest.raises(ValueError, match="250,000 distinct values in 'label', the limit on discovered classes"):
        count(text)
    monkeypatch.setattr("crosstally._engine.driver.groups.MAX_COMBINATIONS", 1000)
    with pytest.raises(ValueError, match="more than 1,000 combinations"):
        count(table(*(f"{i % 100},{i // 100}" for i in range(2000))), threads=2)


WORDS = st.sampled_from(["a", "B b", 'say "c"', "d,e;f", "two\nlines", "#", "'", None])


@settings(max_examples=25)
@given(
    st.lists(st.tuples(WORDS, WORDS), max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes(rows, separator, quoting):
    rows = [("a", "a"), *rows]
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(
            [("id", "y", "p"), *((1, *row) for row in rows)]
        )
    assert contents(ct.count_files("a.csv", truth="y", pred="p", invalid="drop")) == reference(
        *zip(*rows, strict=True), invalid="drop"
    )


@pytest.mark.wide(quick=8)
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("odd", ["u1", " u1", "u1 ", "e\u0301", "7.0", 'a"b', "a,b", "[1", "NA", "NaN", "", None])
def test_the_kernels_read_the_ids_of_clusters_as_numpy_does(folder, kind, odd):
    ids = [*["u1", "7", "007", "\u00e9" if odd == "e\u0301" else "x y"] * 5, odd]
    frame = pd.DataFrame({"y": np.arange(21) % 2, "p": np.arange(21) % 3 // 2, "user": ids})
    frame.to_csv("a.csv", index=False) if kind == "csv" else frame.to_json("a.jsonl", orient="records", lines=True)

    def outcome(backend):
        try:
            return ct.count("y", "p", cluster="user", data=f"a.{kind}", backend=backend).__getstate__()
        except ct.InputError as error:
            return str(error)

    assert outcome("numba") == outcome("numpy")
    assert ("row 21" in str(outcome("numba"))) == (odd in ("NA", "NaN", "", None))


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_is_never_lost_while_a_chunk_is_parsed():
    """PyArrow's `read_csv` loses about one in fifty of these."""
    code = """
        import os, signal, threading, time
        from crosstally._files.text.records import Dialect, Wanted, with_arrow
        signal.signal(signal.SIGINT, signal.default_int_handler)
        chunk = b"0,1\\n" * 100, Dialect(",", 2, quotes=True), Wanted([0, 1], ())
        with_arrow(*chunk)
        for turn in range(400):
            sender = threading.Timer(0.001 + turn / 400_000, os.kill, (os.getpid(), signal.SIGINT))
            try:
                sender.start()
                end = time.monotonic() + 10
                while time.monotonic() < end:
                    with_arrow(*chunk)
                raise SystemExit("A signal was lost.")
            except KeyboardInterrupt:
                sender.join()
        print("none lost")
    """
    assert run_python(code) == "none lost"
