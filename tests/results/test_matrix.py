import numpy as np
import pandas as pd
import pytest

import crosstally as ct


def test_a_matrix_cannot_be_changed():
    counts = np.array([[1, 2], [3, 4]])
    cm = ct.ConfusionMatrix(counts)
    counts[0, 0] = cm.tp()[0] = cm.support()[0] = 99
    with pytest.raises(ValueError, match="read-only"):
        cm.counts[0, 0] = 99
    with pytest.raises(AttributeError, match="immutable"):
        cm.labels = (1, 0)
    assert (cm.total, cm.tp()[0]) == (10, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]],), "must be square"),
        (([[1, 2], [3]],), "differ in length"),
        (([[-1]],), "holds -1"),
        (([[np.nan]],), "holds nan"),
        (([["1"]],), "must hold integers"),
        (([[2**62] * 2] * 2,), "limit of int64"),
        (([[1]], ["a", "b"]), "labels has shape"),
        (([[1]], None, [1, 2]), "unanswered has shape"),
    ],
)
def test_bad_counts_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ct.ConfusionMatrix(*arguments)


def test_a_cross_tabulation_is_read_by_its_labels():
    frame = pd.DataFrame([[5, 1], [2, 7]], index=[1, 0], columns=[1, 0])
    assert ct.ConfusionMatrix(frame).recall(label=1) == 5 / 6
    for arguments in [(frame, [0, 1]), (pd.crosstab(pd.Series(["a", "b"]), pd.Series(["b", "c"])),)]:
        with pytest.raises(ValueError, match="reindex"):
            ct.ConfusionMatrix(*arguments)


def test_addition_aligns_on_labels():
    parts = [(["b", None], ["c", "c"]), ([], []), (["a", "b"], ["b", "b"])]
    total = sum(ct.count(*part, invalid="drop") for part in parts)
    assert total == ct.count(["b", None, "a", "b"], ["c", "c", "b", "b"], invalid="drop")


def test_a_declared_order_survives_only_where_both_agree():
    down, up = (ct.ConfusionMatrix([[1, 2], [0, 4]], labels) for labels in (["y", "x"], ["x", "y"]))
    assert (down + down).labels == ("y", "x")
    assert (down + down).kappa("linear") == down.kappa("linear")
    assert (down + up).labels == ("x", "y")
    assert (down + up).counts.tolist() == [[5, 2], [2, 5]]
    with pytest.raises(ValueError, match="needs the order"):
        (down + up).kappa("linear")


def test_cells_plus_margins_give_margins():
    total = ct.count([0, 1], [1, 1]) + ct.count([2], [1], keep="margins", sample_weight=[0.5])
    assert not total.has_cells
    assert total.fp().tolist() == [0, 1.5, 0]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (ct.count([0], [0], ignore_index=5), "ignore_index"),
        (ct.count(["0"], ["0"]), "mix text and numbers"),
        (ct.ConfusionMatrix([[2**63 - 1]]), "limit of int64"),
    ],
)
def test_addition_refuses_what_would_be_wrong(other, message):
    with pytest.raises(ValueError, match=message):
        ct.count([0], [0]) + other


def test_normalising_keeps_unanswered_rows_in_the_denominator():
    cm = ct.ConfusionMatrix([[2, 1], [0, 0]], unanswered=[1, 0])
    np.testing.assert_array_equal(cm.normalized(), [[0.5, 0.25], [np.nan, np.nan]])
    assert cm.normalized("all").sum() == 0.75


def test_confusions_come_most_frequent_first():
    cm = ct.ConfusionMatrix([[9, 1, 0], [4, 9, 1], [0, 2, 9]], labels=list("abc"))
    assert cm.most_confused() == [("b", "a", 4), ("c", "b", 2), ("a", "b", 1), ("b", "c", 1)]
