"""A file for each column."""

from pathlib import Path

import numpy as np
import pytest

import crosstally as ct
from tests.helpers import bincount, contents

pytestmark = pytest.mark.usefixtures("folder")


def count(truth, pred, /, **options):
    Path("t.txt").write_bytes(truth.encode())
    Path("p.txt").write_bytes(pred.encode())
    return ct.count_files(truth="t.txt", **{"pred": "p.txt", **options})


def test_line_ends_spaces_and_blank_lines():
    cm = count("\ufeff1\r\n\r\n0\r\n 0 \r\n\r\n\r\n", "1.0\n\n\n1.0", invalid="wrong")
    assert contents(cm) == ([0, 1], [[0, 1], [0, 1]], [1, 0], 0)


@pytest.mark.parametrize(("one", "other"), [("1", "0"), ("cat", "dog")])
@pytest.mark.parametrize("heads", [("label", "label"), ('"y_true"', "Predicted class")])
def test_plain_headers_are_skipped(one, other, heads):
    with pytest.warns(UserWarning, match="taken for headers"):
        cm = count(f"{heads[0]}\n{one}\n{other}\n", f"\n{heads[1]}\n{one}\n{one}\n")
    assert (cm.total, cm.accuracy(), len(cm.labels)) == (2, 0.5, 2)


@pytest.mark.parametrize(
    ("truth", "pred", "suffix"),
    [
        ("outcome 0 1 1 0", "0 0 1 0 0", ".txt"),
        ("0 0 1 1 0", "0 0 1 0 0", ".csv"),
        ("0 a b b a", "0 a b a a", ".txt"),
        ("species a b b a", "species a b a a", ".txt"),
        ("species a b b a", "mine a b a a", ".txt"),
        ("label a b b a", "0 a b a a", ".txt"),
    ],
)
def test_first_lines_that_may_be_headers_are_settled_by_a_flag(cli, truth, pred, suffix):
    Path(f"t{suffix}").write_text(truth.replace(" ", "\n"))
    Path(f"p{suffix}").write_text(pred.replace(" ", "\n"))
    command = ("score", "--truth", f"t{suffix}", "--pred", f"p{suffix}")
    assert "pass --header, or if none has, --no-header" in cli(*command, fails=True)
    assert '"total": 4, "dropped": 0, "accuracy": 0.75' in cli(*command, "--header", "--json")
    assert '"total": 5' in cli(*command, "--no-header", "--json")


@pytest.mark.parametrize(
    ("truth", "pred"),
    [
        ("0,0,1,1", "0,0,1,0"),
        ("cat,dog,emu", "cat,dog,dog"),
        ("y,n,n", "y,n,y"),
        ("grey wolf,red fox,red deer", "grey wolf,red fox,red fox"),
        ("class 1,class 2,class 3", "class 1,class 2,class 2"),
        ("1 star,2 stars,1 star", "1 star,1 star,1 star"),
        ("red fox", "red fox"),
    ],
)
def test_labels_that_only_resemble_headers_or_tables_are_counted(truth, pred):
    sides = [side.split(",") for side in (truth, pred)]
    cm = count(*("\n".join(side) for side in sides))
    assert cm.counts.tolist() == ct.count(*sides).counts.tolist()


def test_a_header_above_scores_is_skipped_in_both_passes():
    Path("t.txt").write_text("label\nok\nbad\nok\n")
    Path("s.txt").write_text("risk\n0.1\n0.9\n0.2\n")
    with pytest.warns(UserWarning, match="taken for headers"):
        assert ct.sweep("t.txt", "s.txt", positive="bad", data=ct.scan(None)).roc_auc() == 1


@pytest.mark.parametrize(
    ("truth", "pred", "message"),
    [
        ("1 a\n2 b\n3 a\n", "1 a\n3 a\n2 b\n", "is a table.*truth_from="),
        ("1:a\n2:b\n3:a\n", "1:a\n3:a\n2:b\n", "is a table.*truth_from="),
        ("id=label\nq1=0\nq2=1\nq3=0\n", "id=label\nq3=0\nq2=1\nq1=1\n", "is a table.*truth_from="),
        ("img1.jpg\tred fox\nimg2.jpg\tcat\n", "img2.jpg\tcat\nimg1.jpg\tcat\n", "is a table.*truth_from="),
        ("id,label\n1,a\n2,b\n", "id,label\n2,b\n1,a\n", "is a table.*truth_from="),
        ("a|q1\nb|q2\na|q3\n", "a|q3\nb|q2\na|q1\n", "is a table.*truth_from="),
        ("1 0 1\n1 0 1\n0 1 1\n", "1 0 0\n1 0 1\n0 1 1\n", "is a table"),
        ("0,1,1,0\n", "0,1,0,0\n", "on one line"),
        ("cat dog dog", "cat dog cat", "on one line"),
        ("[\n0,\n1\n]", "[\n0,\n0\n]", "as a list"),
    ],
)
def test_files_that_are_not_one_label_a_line_are_refused(truth, pred, message):
    with pytest.raises(ct.InputError, match=message):
        count(truth, pred)


@pytest.mark.parametrize("lines", ["LOC:city HUM:ind LOC:city", "2:0 1:1 2:0 0:0", "09:00 10:00 11:00", "GO:1 GO:2"])
def test_classes_with_a_colon_are_counted(lines):
    text = "\n".join(lines.split())
    assert count(text, text).labels == tuple(sorted(set(lines.split())))


def test_lines_that_look_like_a_table_are_classes_if_they_are_declared():
    assert count("1 star\n2 stars\n", "1 star\n1 star\n", labels=["1 star", "2 stars"]).accuracy() == 0.5


@pytest.mark.parametrize(("truth", "pred", "short"), [("1\n0\n", "1\n", "p"), ("", "1\n", "t")])
def test_files_of_different_length(truth, pred, short):
    with pytest.raises(ValueError, match=rf"differ in length: '{short}\.txt' ends before"):
        count(truth, pred)


def test_scores_weights_and_slices_from_files_of_their_own():
    np.save("w.npy", [2, 3, 4])
    Path("g.txt").write_text("x\ny\nx\n")
    groups = count("1\n1\n0\n", "0.5\n0.4\n1\n", pred=None, score="p.txt", threshold=0.5, weight="w.npy", by="g.txt")
    assert {key: cm.counts.tolist() for key, cm in groups.items()} == {"x": [[0, 4], [0, 2]], "y": [[0, 0], [3, 0]]}


def test_arrays_are_read_in_parts(monkeypatch):
    monkeypatch.setattr("crosstally._files.formats.pairs._ITEMS", 100)
    truth, pred = np.random.default_rng(0).integers(4, size=(2, 90, 7))
    np.save("t.npy", truth)
    np.save("p.npy", np.asfortranarray(pred))
    assert np.array_equal(ct.count_files(truth="t.npy", pred="p.npy").counts, bincount(truth, pred, 4))
    pred[80, 3] = 9
    np.save("p.npy", pred)
    with pytest.raises(ValueError, match=r"In 'p\.npy', item \[80, 3\] is 9"):
        ct.count_files(truth="t.npy", pred="p.npy", num_classes=4)
