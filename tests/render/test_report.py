from xml.etree import ElementTree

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
    assert max(map(len, lines)) <= 90
    assert lines[lines.index("The 20 of 1,000 classes with the lowest recall:") + 2].split()[:3] == [
        "777",
        "50",
        "2.00%",
    ]


def test_intervals_are_shown_and_small_classes_marked():
    report = flat(ct.ConfusionMatrix([[90, 10], [5, 5]], labels=["fine", "fraud"]))
    assert "fine 100 90.00% 82.56% to 94.48%" in report
    assert "fraud 10 * 50.00% 23.66% to 76.34%" in report
    assert "* Fewer than 30 rows" in report


def test_whole_weights_get_intervals_once_they_are_said_to_count_rows():
    cm = ct.count([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[90, 10, 5, 5])
    assert "% to" not in flat(cm)
    assert "may count rows or be sampling weights" in flat(cm)
    assert cm.report(frequencies=True) == ct.ConfusionMatrix(cm.counts).report()


def test_the_notebook_view_has_the_cells_and_keeps_labels_as_text():
    labels = ["<b>x</b>", "$5 and $6"]
    groups = ct.count_by(labels * 7, labels[:1] * 14, by=labels * 7)
    for html in (groups.total()._repr_html_(), groups._repr_html_()):
        page = ElementTree.fromstring(html)
        assert {*labels, "7"} <= {"".join(cell.itertext()) for cell in page.iter("td")}
        assert {element.tag for element in page.iter()} <= {"div", "p", "table", "tr", "th", "td", "span"}
        assert all(text.count("$") < 2 for text in page.itertext())


def test_unanswered_and_dropped_rows_are_shown():
    assert "1 unanswered (50.00%)" in flat(ct.count([0, 1], [0, None], invalid="wrong"))
    assert "2 dropped" in flat(ct.count([0, 1], [None, None], invalid="drop"))


def test_a_score_short_of_perfect_is_not_rounded_to_it():
    assert "Accuracy 99.99999990%" in flat(ct.ConfusionMatrix([[10**9, 0], [1, 0]]))


def test_labels_cannot_drive_the_terminal():
    labels = ["\x1b[2J", "two\nlines", "\u202eevil", "x" * 500]
    report = ct.count(labels[:1] * 50 + labels, labels[:1] * 54).report()
    assert all(line.isprintable() and len(line) <= 120 for line in report.split("\n"))
    assert r"'two\nlines'" in report
