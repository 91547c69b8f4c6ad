"""`count` against the rules, over every combination of options."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from tests.helpers import bincount, contents, reference

POOLS = [[0, 1], [0, 1, 2, 3, 4], [-3, -1, 0, 40, 90], [5, 10**6, 2**40, -(2**62)], ["a", "b", "NA", ""]]


@st.composite
def calls(draw):
    """Lists of labels and options, with rare values late in the data."""
    pool, random = draw(st.sampled_from(POOLS)), np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([0, 1, 7, 299, 300, 301, 701, 2100]))
    values = pool + [None] * draw(st.booleans())
    odds = random.dirichlet(np.full(len(values), 0.3))
    truth, pred = ([values[i] for i in random.choice(len(values), size, p=odds)] for _ in "tp")
    options = {"invalid": draw(st.sampled_from(["raise", "wrong", "drop"]))}
    if options["invalid"] == "wrong" and draw(st.booleans()):
        truth = [pool[0] if label is None else label for label in truth]
    if draw(st.booleans()):
        options["labels"] = draw(st.permutations(pool))[: len(pool) - draw(st.integers(0, 1))]
    if draw(st.booleans()):
        options["ignore_index"] = draw(st.sampled_from(pool))
    if draw(st.booleans()):
        options["where"] = random.random(size) < 0.8
    if options["invalid"] == "wrong" and isinstance(pool[0], str):
        # Words that no truth has are refused there, unless the classes are declared.
        options.setdefault("labels", pool)
    if scale := draw(st.sampled_from([None, None, 1, 0.25])):
        options["sample_weight"] = random.integers(0, 3, size) * scale
    return truth, pred, options


@settings(max_examples=400)
@given(calls(), st.integers(1, 3))
def test_every_combination_of_options_follows_the_rules(small_blocks, call, threads):
    truth, pred, options = call
    expected = reference(truth, pred, **options)
    if expected is None:
        with pytest.raises(ValueError, match=r"y_(true|pred)\[\d+\] is"):
            ct.count(truth, pred, backend="numpy", threads=threads, **options)
    else:
        assert contents(ct.count(truth, pred, backend="numpy", threads=threads, **options)) == expected


@pytest.mark.slow
@settings(max_examples=200)
@given(calls(), st.integers(1, 3))
def test_numba_follows_the_same_rules(small_blocks, call, threads):
    truth, pred, options = call
    options["invalid"] = "drop"
    cm = ct.count(truth, pred, backend="numba", threads=threads, **options)
    assert contents(cm) == reference(truth, pred, **options)


@pytest.mark.parametrize("rows", [199, 200, 201, 699, 700, 701, 1400, 1401, 4999])
@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_counts_are_equal_at_block_and_thread_boundaries(small_blocks, count, rows, threads):
    truth, pred = np.random.default_rng(rows).integers(10, size=(2, rows), dtype="u1")
    assert np.array_equal(count(truth, pred, num_classes=10, threads=threads).counts, bincount(truth, pred, 10))


@pytest.mark.parametrize("late", [2, 13, 700, 1024, 4095, 30_000, -1, -5000])
@pytest.mark.parametrize("ignore_index", [None, 1, 3])
def test_a_class_that_occurs_once_is_discovered(small_blocks, late, ignore_index):
    truth = np.arange(3000, dtype="i2") % 2
    pred = np.zeros_like(truth)
    pred[1778] = late
    cm = ct.count(truth, pred, ignore_index=ignore_index, threads=2)
    assert contents(cm) == reference(truth.tolist(), pred.tolist(), ignore_index=ignore_index)


def test_the_first_bad_row_is_named_whichever_thread_meets_it(small_blocks, count):
    truth = np.zeros(5000, "u1")
    pred = truth.copy()
    pred[[1042, 1500, 4000]] = 7, 8, 9
    with pytest.raises(ValueError, match=r"y_pred\[1042\] is 7, but num_classes=5 allows 0 to 4\. Raise num_classes"):
        count(truth, pred, num_classes=5, threads=3)


@pytest.mark.parametrize("weights", [None, np.arange(3000) % 5, np.arange(3000) % 5 / 2])
def test_margins_give_the_metrics_of_cells(count, weights):
    truth, pred = np.random.default_rng(0).integers(70, size=(2, 3000))
    pred[::2], pred[::7] = truth[::2], 99
    options = {"num_classes": 70, "invalid": "wrong", "sample_weight": weights}
    cells, margins = ct.count(truth, pred, **options), count(truth, pred, keep="margins", **options)
    for outcome in ("tp", "fp", "fn", "tn", "mcc", "kappa"):
        assert np.array_equal(getattr(margins, outcome)(), getattr(cells, outcome)())


def test_auto_keeps_cells_up_to_4096_classes():
    assert ct.count([0], [0], num_classes=4096).has_cells
    assert not ct.count([0], [0], num_classes=4097).has_cells
    assert not ct.count(range(4097), range(4097)).has_cells
    with pytest.raises(ValueError, match='keep="cells"'):
        ct.count([0], [0], keep="margins").counts  # noqa: B018


def test_ids_are_refused_at_the_limit_on_discovered_classes(monkeypatch):
    monkeypatch.setattr("crosstally._inputs.query.MAX_DISCOVERED", 5000)
    with pytest.raises(ValueError, match="more than 5,000 distinct values"):
        ct.count(np.arange(50_000), np.arange(50_000))


@pytest.mark.wide(quick=3)
@pytest.mark.parametrize("layout", ["plain", "strided", "fortran", "swapped", "float"])
def test_large_input_is_never_copied_whole(count, layout):
    labels = np.ones(40_000_000, "u1")
    labels = {
        "plain": lambda: labels,
        "strided": lambda: labels[::2],
        "fortran": lambda: labels.reshape(4000, -1).T,
        "swapped": lambda: labels[:10_000_000].astype(">i2"),
        "float": lambda: labels[:5_000_000].astype("f4"),
    }[layout]()
    count(labels, labels)
    tracemalloc.start()
    total = count(labels, labels, threads=2).total
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == labels.size
    assert peak < 8e6


def test_integer_weights_stay_exact_and_cannot_wrap(count):
    cm = count([0, 0], [0, 0], num_classes=3, sample_weight=[2**60, 1])
    assert cm.counts.dtype == np.int64
    assert cm.total == 2**60 + 1
    with pytest.raises(ValueError, match="limit of int64"):
        count([0] * 4, [0] * 4, num_classes=3, sample_weight=[2**62] * 4)


def test_weights_and_masks_may_be_per_sample():
    truth = np.array([[0, 1, 1], [1, 1, 0]])
    assert ct.count(truth, truth, sample_weight=[10, 1]).tp().tolist() == [11, 22]
    assert ct.count(truth, truth, where=[False, True]).tp().tolist() == [1, 2]
    assert ct.count(truth.T, truth.T, sample_weight=[1, 10, 100]).tp().tolist() == [101, 121]


def test_a_skipped_row_may_hold_anything():
    cm = ct.count(
        [0, 9, -1], [0, 0.5, 7], labels=[0], ignore_index=-1, where=[True, False, True], sample_weight=[2, np.nan, -1]
    )
    assert cm.counts.tolist() == [[2]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"invalid": "skip"}, "invalid is 'skip'"),
        ({"keep": "all"}, "keep is 'all'"),
        ({"backend": "gpu"}, "backend is 'gpu'"),
        ({"threads": 0}, "threads is 0"),
        ({"num_classes": 2.0}, "num_classes is 2.0"),
        ({"num_classes": 2, "labels": [0, 1]}, "not both"),
        ({"num_classes": 10**12}, "the limit is"),
        ({"num_classes": 10**5, "keep": "cells"}, "at most 65,000"),
        ({"labels": []}, "labels is empty"),
        ({"labels": "01"}, "not str"),
        ({"labels": {0, 1}}, "in order"),
        ({"labels": [0, 1, None]}, "missing"),
        ({"labels": [0, "1"]}, "mix text and numbers"),
        ({"ignore_index": 0.5}, "ignore_index is 0.5"),
        ({"ignore_index": "0"}, "ignore_index and the labels mix"),
        ({"where": [1, 0]}, "where must hold bools"),
        ({"where": [True]}, r"where has shape \(1,\)"),
        ({"sample_weight": ["1", "2"]}, "sample_weight must be an array of numbers"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ct.count([0, 1], [0, 1], **options)
