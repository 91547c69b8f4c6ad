"""Runs whose axes grow late, and accumulators that live long."""

import tracemalloc

import numpy as np
import pytest

import crosstally as ct
from crosstally._engine.results import sweeps
from tests.optional import torch


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.fixture
def masks():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=(40, 8, 8))
    return truth, np.where(random.random(truth.shape) < random.random((40, 1, 1)), truth, 1 - truth)


def test_sorted_labels_may_outgrow_their_cells(count):
    labels = np.arange(2**19) * 5000 // 2**19
    assert count(labels, labels).tp().tolist() == np.bincount(labels).tolist()


@pytest.mark.slow
def test_clusters_that_come_one_by_one_keep_no_earlier_grid_alive():
    random = np.random.default_rng(0)
    rows = 2**21
    truth = random.integers(2, size=rows)
    scores = random.random(rows, "f4")
    patients = np.arange(rows) * 64 // rows
    assert peak_bytes(lambda: ct.sweep(truth, scores, exact=False, cluster=patients, threads=1)) < 600e6


def test_repeated_updates_keep_their_samples_and_weights_after_a_reset(masks):
    acc = ct.Accumulator(num_classes=2, backend="numba")
    acc.update(*masks)
    acc.reset()
    acc.update(*masks)
    acc.merge(ct.count_by([0, 1], [0, 1], by=[1, 2]))
    with pytest.raises(ct.InputError, match="Some of these rows are in clusters"):
        acc.compute().interval("accuracy")

    flat = [side.ravel() for side in masks]
    weights = np.linspace(0.5, 2, masks[0].size)
    acc = ct.Accumulator(num_classes=2, backend="numba")
    acc.update(*flat, sample_weight=weights)
    acc.reset()
    acc.update(*flat, sample_weight=weights)
    acc.update(*flat, sample_weight=weights, by=flat[0])
    once = ct.count(*flat, sample_weight=weights)
    assert acc.compute().interval("accuracy")[:3] == pytest.approx((once + once).interval("accuracy")[:3])


@pytest.mark.parametrize(("backend", "place"), [("numba", np.asarray), ("torch", torch.tensor)])
def test_nothing_of_the_earlier_rows_outlasts_a_reset(masks, backend, place):
    truth, pred = map(place, masks)
    acc = ct.Accumulator(num_classes=2, backend=backend)
    acc.update(truth.ravel(), pred.ravel(), sample_weight=place(np.full(2560, 0.5)))
    acc.update(truth.ravel(), pred.ravel(), cluster=place(np.arange(2560) // 64))
    acc.update(truth, pred)
    acc.reset()
    acc.update(truth, pred)
    assert acc.compute().counts.dtype == np.int64
    assert acc.compute().interval("accuracy") == ct.count(*masks).interval("accuracy")


def test_equal_keys_of_another_type_are_not_taken_from_an_earlier_call():
    labels = np.arange(2**18) % 2
    for column in (labels.astype(bool), labels):
        keys = list(ct.count_by(labels, labels, by={"a": column, "b": labels}))
        assert type(keys[0][0]) is type(column[0].item())


@pytest.mark.parametrize("clusters", [0, 7])
@pytest.mark.parametrize("width", [(), (3,)])
def test_an_accumulator_lets_go_of_its_scores_once_it_is_on_the_grid(monkeypatch, width, clusters):
    monkeypatch.setattr(sweeps, "EXACT_ROWS", 15_000)
    random = np.random.default_rng(0)
    columns = {"y_true": random.integers(3 if width else 2, size=20_000), "scores": random.random((20_000, *width))}
    columns["scores"] = 0.25 + columns["scores"] / 10
    if clusters:
        columns["cluster"] = random.integers(clusters, size=20_000)
    acc = ct.SweepAccumulator()
    for rows in np.split(np.arange(20_000), 200):
        acc.update(**{name: column[rows] for name, column in columns.items()})

    piles = acc._run._run._state.piles
    assert all(name.bits for name in piles if name.kind.endswith("scores"))
    found = acc.compute()
    expected = ct.sweep(**columns, exact=False)
    assert found == expected
    if width:
        found, expected = found[1], expected[1]
    assert found.interval("roc_auc")[:3] == pytest.approx(expected.interval("roc_auc")[:3])
