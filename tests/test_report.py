import numpy as np
import pytest

import crosstally as ct


def flat(cm):
    return " ".join(cm.report().split())


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([[9990, 0], [10, 0]], "comes only from class imbalance"),
        (
            [[9990, 0], [7, 3]],
            "imbalance inflates the accuracy: always predicting 0 scores 99.90%, and only 30.00% of 1",
        ),
        ([[9500, 490], [0, 10]], "accuracy is no better than a constant guess"),
        ([[50, 0], [50, 0]], "this is no better than a constant guess"),
        ([[50, 0], [0, 0]], "only one class"),
    ],
)
def test_the_report_says_how_accuracy_misleads(counts, words):
    assert words in flat(ct.ConfusionMatrix(counts))


@pytest.mark.parametrize("counts", [[[45, 5], [5, 45]], [[9990, 0], [0, 10]], [[890, 10], [5, 95]]])
def test_a_good_model_gets_no_warning(counts):
    assert "Warning" not in flat(ct.ConfusionMatrix(counts))


def test_a_thousand_classes_fit_on_a_screen_and_show_the_worst():
    counts = np.eye(1000, dtype=int) * 50
    counts[777, 777], counts[777, 5] = 1, 49
    lines = ct.ConfusionMatrix(counts).report().splitlines()
    assert len(lines) < 45
    assert max(map(len, lines)) <= 88
    assert lines[lines.index("The 20 of 1,000 classes with the lowest recall:") + 2].split()[:3] == [
        "777",
        "50",
        "2.00%",
    ]


def test_unanswered_and_dropped_rows_are_shown():
    assert "1 unanswered (50.00%)" in flat(ct.count([0, 1], [0, None], invalid="wrong"))
    assert "2 dropped" in flat(ct.count([0, 1], [None, None], invalid="drop"))


def test_a_score_short_of_perfect_is_not_rounded_to_it():
    assert "Accuracy 99.99999990%" in flat(ct.ConfusionMatrix([[10**9, 0], [1, 0]]))


def test_labels_cannot_drive_the_terminal():
    labels = ["\x1b[2J", "two\nlines", "\u202eevil", "x" * 500]
    report = ct.count(labels[:1] * 50 + labels, labels[:1] * 54).report()
    assert all(line.isprintable() and len(line) <= 100 for line in report.split("\n"))
    assert r"'two\nlines'" in report
