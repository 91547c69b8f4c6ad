import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosstally as ct
from tests.helpers import bincount, contents, reference, slow_on_numba

VALUES = st.sampled_from([[0, 1, 2], [-100, 5, 10**12], ["a", "b", "c"]])


@given(
    st.data(),
    VALUES,
    VALUES,
    st.sampled_from(["raise", "wrong", "drop"]),
    st.lists(st.booleans(), min_size=6, max_size=6),
)
def test_each_slice_follows_the_rules(data, classes, keys, invalid, flags):
    declared, ignoring, weighted, masked, missing, margins = flags
    label = st.sampled_from(classes + [None] * missing)
    rows = data.draw(
        st.lists(
            st.tuples(label, label, st.sampled_from(keys + [None] * missing), st.integers(0, 3), st.booleans()),
            min_size=1,
        )
    )
    truth, pred, by, weights, where = map(list, zip(*rows, strict=True))
    where = where if masked else [True] * len(rows)
    options = {"labels": classes[1::-1] if declared else None, "ignore_index": classes[2] if ignoring else None}
    options |= {"invalid": invalid, "sample_weight": weights if weighted else None}
    expected = reference(truth, pred, where=where, **options)
    if expected is None:
        with pytest.raises(ValueError, match=r"y_(true|pred)\[\d+\]"):
            ct.count_by(truth, pred, by=by, where=where, **options)
        return
    groups = ct.count_by(truth, pred, by=by, where=where, keep="margins" if margins else "auto", **options)
    live = [kept and not (ignoring and t == classes[2]) for kept, t in zip(where, truth, strict=True)]
    assert list(groups) == [
        key for key in [*keys, None] if any(k == key and kept for k, kept in zip(by, live, strict=True))
    ]
    for key, cm in [*groups.items(), (..., groups.total())]:
        inside = [kept and key in (k, ...) for k, kept in zip(by, live, strict=True)]
        labels, cells, unanswered, dropped = reference(truth, pred, where=inside, **options | {"labels": expected[0]})
        cells = np.reshape(cells, (len(labels), len(labels)))
        assert (list(cm.labels), cm.unanswered.tolist(), cm.dropped) == (labels, unanswered, dropped)
        assert np.array_equal([cm.tp(), cm.fp()], [cells.diagonal(), cells.sum(0) - cells.diagonal()])
        assert margins or np.array_equal(cm.counts, cells)


@slow_on_numba
@pytest.mark.parametrize(("k", "slices", "dtype"), [(2, 3, "?"), (10, 100, "i4"), (40, 60, "i4")])
def test_many_rows_whose_values_keep_growing(backend, k, slices, dtype):
    random = np.random.default_rng(0)
    truth, pred = random.integers(k, size=(2, 400_000)).astype(dtype)
    by = np.sort(random.integers(-2, slices - 2, 400_000, "i4"))
    groups = ct.count_by(truth, pred, by=by, backend=backend)
    assert list(groups) == list(range(-2, slices - 2))
    assert all(np.array_equal(cm.counts, bincount(truth[by == key], pred[by == key], k)) for key, cm in groups.items())


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("spread", [1, 10**6])
def test_threads_scores_and_a_slice_for_each_sample(spread):
    random = np.random.default_rng(0)
    truth, scores, by = (
        random.integers(3, size=(50, 40)),
        random.random((50, 40, 3)),
        random.integers(4, size=50) * spread,
    )
    weights = random.random((50, 40))
    groups = ct.count_by(truth, scores=scores, by=pd.Series(by), sample_weight=weights, threads=3)
    for key, cm in groups.items():
        assert cm.counts == pytest.approx(ct.count(truth, scores=scores, sample_weight=weights, where=by == key).counts)
    truth[41, 7] = 5
    with pytest.raises(ValueError, match=r"y_true\[41, 7\] is 5"):
        ct.count_by(truth, scores=scores, by=by, threads=3)


def test_a_bad_weight_matters_only_on_a_counted_row():
    options = {"by": [0, 0], "sample_weight": [2, np.nan]}
    assert contents(ct.count_by([1, 9], [1, 1], ignore_index=9, **options)[0]) == ([1], [[2]], [0], 0)
    with pytest.raises(ValueError, match=r"sample_weight\[1\] is nan"):
        ct.count_by([1, 9], [1, 1], **options)


def test_auto_keeps_cells_up_to_a_total_over_the_slices():
    labels = np.arange(1000)
    tracemalloc.start()
    groups = ct.count_by(labels, labels, by=labels % 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (groups[0].has_cells, groups.total().has_cells, groups[0].total, peak < 50e6) == (False, True, 5, True)
    assert ct.count_by(labels, labels, by=labels % 16)[0].has_cells
    with pytest.raises(ValueError, match="200 slices of 1,000 classes need more"):
        ct.count_by(labels, labels, by=labels % 200, keep="cells")


def test_the_pooled_score_and_the_mean_differ_and_both_are_shown():
    groups = ct.count_by([1] * 9 + [0], [1] * 8 + [0, 1], by=["big"] * 9 + ["small"])
    assert (groups.total().accuracy(), groups.mean(), groups.mean("recall", label=1)) == (0.8, 4 / 9, 8 / 9)
    text = " ".join(groups.table().split())
    assert "(pooled) 10 * 80.00%" in text
    assert "Mean accuracy over the 2 slices: 44.44%" in text
    assert "big" not in groups.table(max_slices=1)
    assert groups.to_pandas().loc["big"].tolist() == [9, 0, 0, *groups["big"].interval("accuracy")[:3], True, False]


def test_slices_add_by_key_and_by_label():
    rows = {"y_true": ["a", "b", "c"], "y_pred": ["a", "a", "c"], "by": [1, 2, 1]}
    parts = [ct.count_by(**{name: values[cut] for name, values in rows.items()}) for cut in (slice(2), slice(2, 3))]
    assert sum(parts) == ct.count_by(**rows)
    assert sum(parts).total() == ct.count(rows["y_true"], rows["y_pred"])


@pytest.mark.parametrize(("by", "message"), [([1], r"by has shape \(1,\)"), (["a", 1], "of by mix text and numbers")])
def test_a_bad_slice_column(by, message):
    with pytest.raises(ValueError, match=message):
        ct.count_by([0, 1], [0, 1], by=by)


@pytest.mark.parametrize(
    ("metric", "arguments"),
    [
        ("balanced_accuracy", {}),
        ("balanced_accuracy", {"adjusted": True}),
        ("recall", {"average": "macro"}),
        ("recall", {"average": "macro", "exclude": 0, "zero_division": np.nan}),
        ("false_negative_rate", {"average": "macro"}),
        ("youden_j", {"label": 1}),
        ("f1", {"label": 3}),
        ("g_mean", {}),
    ],
)
def test_the_intervals_of_a_table_are_those_of_each_slice_alone(metric, arguments):
    random = np.random.default_rng(0)
    by = np.repeat(np.arange(40), np.arange(1, 41) ** 2 // 8 + 1)
    truth, other = random.choice(4, (2, len(by)), p=[0.6, 0.2, 0.1, 0.1])
    groups = ct.count_by(truth, np.where(random.random(len(by)) < 0.6, truth, other), by=by)
    expected = [cm.interval(metric, **arguments)[:3] for cm in groups.values()]
    np.testing.assert_allclose(groups.to_pandas(metric, **arguments).iloc[:, 3:6], expected, atol=1e-9)
