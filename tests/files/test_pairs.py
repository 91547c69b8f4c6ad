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


def test_headers_above_numbers_are_skipped_and_above_words_doubted():
    with pytest.warns(UserWarning, match="taken for headers"):
        assert count("label\n1\n0\n", "prediction\n1\n1\n").labels == (0, 1)
    with pytest.warns(UserWarning, match="If they are headers"):
        assert count("label\n" + "a\n" * 9, "prediction\n" + "a\n" * 9).total == 10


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
    monkeypatch.setattr("crosstally._files.pairs._ITEMS", 100)
    truth, pred = np.random.default_rng(0).integers(4, size=(2, 90, 7))
    np.save("t.npy", truth)
    np.save("p.npy", np.asfortranarray(pred))
    assert np.array_equal(ct.count_files(truth="t.npy", pred="p.npy").counts, bincount(truth, pred, 4))
    pred[80, 3] = 9
    np.save("p.npy", pred)
    with pytest.raises(ValueError, match=r"In 'p\.npy', item \[80, 3\] is 9"):
        ct.count_files(truth="t.npy", pred="p.npy", num_classes=4)
