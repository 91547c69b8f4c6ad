import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import crosstally as ct

FRAUD = ct.ConfusionMatrix([[99_900, 100], [30, 70]], labels=["$5 or $\\frac", "<b>"], unanswered=[0, 1])


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    # Drawing raises if a label is taken for mathematics.
    ax.figure.draw_without_rendering()


def test_a_rare_class_is_visible_and_labels_stay_text(ax):
    assert FRAUD.plot(ax) is ax
    assert texts(ax.texts) == ["99,900", "100", "0", "30", "70", "1"]
    assert texts(ax.get_xticklabels()) == [*FRAUD.labels, "no answer"]
    assert ax.images[0].norm(70) > 0.3


def test_rows_are_normalised_on_request(ax):
    FRAUD.plot(ax, normalize=True)
    assert ax.images[0].get_array()[1].tolist() == [30 / 101, 70 / 101, 1 / 101]


def test_many_classes_give_the_worst_confusions(ax):
    counts = np.eye(500, dtype=int) * 50
    counts[7, 9], counts[400, 3] = 5, 20
    ct.ConfusionMatrix(counts).plot(ax)
    assert texts(ax.get_yticklabels()) == ["400 → 3", "7 → 9"]
    assert [bar.get_width() for bar in ax.patches] == [20, 5]


def test_classes_are_drawn_with_their_intervals(ax):
    assert FRAUD.plot_classes(ax=ax, max_classes=1) is ax
    found = FRAUD.interval("recall", label="<b>")
    assert [list(line.get_xdata()) for line in ax.lines[:2]] == [[found.low, found.high], [found.estimate]]
    assert texts(ax.get_yticklabels()) == ["<b> (101)"]


def test_slices_are_drawn_from_the_worst_to_the_undefined(ax):
    groups = ct.count_by([1, 1, 1, 0], [1, 1, 0, 0], by=["$a$", "b", "b", None])
    assert groups.plot("recall", label=1, ax=ax) is ax
    assert texts(ax.get_yticklabels()) == ["b (2)", "$a$ (1)", "(missing) (1)"]
    assert texts(ax.texts) == ["undefined"]


def test_the_benchmark_is_drawn(ax, cli, folder):
    result = json.loads(cli("bench", "--rows", "1e4", "--backend", "numpy", "--json", "--plot", "bench.svg"))
    assert ct.plot_benchmark(result, ax) is ax
    assert ax.patches[0].get_width() == result["results"][0]["rows_per_second"] / 1e6
    assert "<svg" in (folder / "bench.svg").read_text()
