"""Every record of a text file is counted, ignored, dropped or refused. Python's modules say what the records are."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

import crosstally as ct
from crosstally._files.text import records
from tests.helpers import contents, reference

pytestmark = pytest.mark.usefixtures("folder")
LABELS = st.sampled_from(["a", "a", "b", "c c", 'say "d"', "e,f;g", "two\nlines", ""])
NOTES = st.sampled_from(["", "x", '"', '""', "1,a,a,x\n2,b,b", "\r\n", "'", "\\", "\t", "long " * 60, '5" nail'])
ENDS = st.sampled_from(["\n", "\r\n", "\r"])
TITLES = st.sampled_from(["", "Run 3", '"unclosed', 'The "best", so far', ";;;"])
#: How much is cut off the end, and what is put there.
TAILS = st.one_of(
    st.just((0, "")), st.tuples(st.integers(0, 25), st.sampled_from(["", "", "\0" * 40, '"', "1", "\n\n"]))
)


def count(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return ct.count_files(name, truth="y", **{"pred": "p"} | options)


def check(name, text, rows, is_whole, backend="numpy"):
    """`rows` are the truths and predictions that Python reads, or None if it cannot. A whole file must be read."""
    try:
        found = contents(count(name, text, invalid="drop", threads=3, backend=backend))
    except ct.InputError as error:
        event("refused")
        assert not is_whole, error  # noqa: PT017
        return
    assert rows is not None
    labels = [[(cell or "").strip() or None for cell in side] for side in zip(*rows, strict=True)]
    assert found == reference(*labels, invalid="drop")


@pytest.mark.slow
@settings(max_examples=500)
@given(
    rows=st.lists(st.tuples(LABELS, LABELS, NOTES, ENDS, st.booleans()), max_size=25),
    titles=st.lists(st.tuples(TITLES, ENDS), max_size=2),
    last_name=st.sampled_from(["note", "my\nnotes"]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.permutations(range(4)),
    tail=TAILS,
    chunk=st.sampled_from([16, 100, 2**20]),
    backend=st.sampled_from(["numpy", "numba"]),
)
def test_a_table_gives_what_the_csv_module_reads(
    monkeypatch, rows, titles, last_name, separator, quoting, order, tail, chunk, backend
):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk)

    def line(*cells):
        written = io.StringIO()
        csv.writer(written, delimiter=separator, quoting=quoting).writerow([cells[at] for at in order])
        return written.getvalue().removesuffix("\r\n")

    top = line("id", "y", "p", last_name) + "\r\n" + line(0, "a", "a", "") + "\n"
    body = "".join(line(1, y, p, note) + end * (1 + blank) for y, p, note, end, blank in rows)
    text = top + body[: max(0, len(body) - tail[0])] + tail[1]
    header, *read = (
        row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) if "".join(row).strip()
    )
    at = header.index("y"), header.index("p")
    expected = [(row[at[0]], row[at[1]]) for row in read] if all(len(row) >= 4 for row in read) else None
    check("a.csv", "".join(title + end for title, end in titles) + text, expected, tail == (0, ""), backend)


@settings(max_examples=100)
@given(st.lists(st.tuples(LABELS, LABELS, NOTES, ENDS), max_size=8), st.booleans(), TAILS)
def test_json_gives_what_the_json_module_reads(rows, is_array, tail):
    lines = [(json.dumps({"y": y, "note": note, "p": p}), end) for y, p, note, end in [("a", "a", "", "\n"), *rows]]
    text = "[" + ",".join(line + end for line, end in lines) + "]" if is_array else "".join(map("".join, lines))
    text = text[: len(text) - tail[0]] + tail[1]
    try:
        read = json.loads(text) if is_array else [json.loads(line) for line in text.splitlines() if line.strip()]
        expected = [(row["y"], row["p"]) for row in read]
    except (ValueError, TypeError):
        expected = None
    # A carriage return alone does not end a line of JSON Lines.
    check("a.json", text, expected, tail == (0, "") and (is_array or all(end != "\r" for _, end in lines)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("tail", [b"\0" * 20_000_000, b",1\0\0\0", b"," + b"1" * 17_000_000 + b"\n"], ids=len)
def test_an_unfinished_download_and_a_huge_row_are_refused(pack, tail):
    with pytest.raises(
        ct.InputError, match=r"'a\.csv' is truncated or malformed: line 4 (is longer than 8 MB|holds zero)"
    ):
        count("a.csv", pack(b"y,p\n1,1\n0,0\n1" + tail))


@pytest.mark.slow
def test_a_cell_of_several_megabytes_is_read():
    assert count("a.csv", 'y,p,note\n1,1,"' + "x\n" * 3_000_000 + '"\n   \n0,1,\n').total == 2


def test_a_row_with_no_truth_and_no_score_is_still_a_row():
    with pytest.raises(ct.InputError, match="row 2 of the column 'y' is missing"):
        count("a.csv", "y,s,id\n1,0.9,5\n,nan,7\n", pred=None, score="s", threshold=0.5)


@pytest.mark.parametrize("text", ["Run 3\ny,p\r\n1,0\r\n", 'y,p,"my\nnotes"\r\n1,0,a\r\n'])
def test_a_file_does_not_vanish_beside_another(text):
    Path("1.csv").write_bytes(text.encode())
    Path("2.csv").write_text("y,p\n1,1\n")
    cm = ct.count_files("?.csv", truth="y", pred="p")
    assert (cm.total, cm.accuracy()) == (2, 0.5)


def test_a_header_does_not_swallow_its_rows():
    with pytest.raises(ct.InputError, match="its header opens a quote"):
        count("a.csv", 'y,p,"notes\n1,0,a\n0,0,b\n')


def test_stray_quotes_in_a_tsv_of_tokens(cli):
    text = 'w\ty\tp\n"\tO\tO\nhi\tB\tO\n"\tO\tO\n'
    assert [count("a.tsv", text, quotes=quotes).total for quotes in (False, True)] == [3, 1]
    flags = ["score", "a.tsv", "--truth", "y", "--pred", "p"]
    assert "ordinary characters, pass --no-quotes, or if they enclose cells, --quotes." in cli(*flags, fails=True)
    assert cli(*flags, "--no-quotes").startswith("3 rows")
    assert count("a.tsv", text + '"\tO\tO\n').total == 4


def test_an_array_that_is_cut_off_after_a_comma():
    with pytest.raises(ct.InputError, match=r"'a\.json' is truncated"):
        count("a.json", '[{"y": 1, "p": 1},\n')
