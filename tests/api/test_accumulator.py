import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from tests.api.test_count import calls
from tests.helpers import contents, reference
from tests.optional import torch


@settings(max_examples=300)
@given(calls(), st.lists(st.integers(0, 800), max_size=4))
def test_batches_add_up_and_a_failed_one_leaves_no_trace(small_blocks, call, cuts):
    truth, pred, options = call
    per_row = {name: options.pop(name) for name in ("where", "sample_weight") if name in options}
    acc, kept = ct.Accumulator(backend="numpy", **options), []
    for rows in np.split(np.arange(len(truth)), sorted(cuts)):
        batch = [[side[row] for row in rows] for side in (truth, pred)]
        extras = {name: values[rows] for name, values in per_row.items()}
        if reference(*batch, **options, **extras) is None:
            with pytest.raises(ValueError, match=" is "):
                acc.update(*batch, **extras)
        else:
            acc.update(*batch, **extras)
            kept += rows.tolist()
    whole = [[side[row] for row in kept] for side in (truth, pred)]
    extras = {name: values[kept] for name, values in per_row.items()}
    assert contents(acc.compute()) == reference(*whole, **options, **extras)


@pytest.mark.parametrize("weights", [None, np.full(5000, 3), np.full(5000, 0.1)])
def test_a_bad_last_row_undoes_the_rest(backend, weights):
    acc, labels = ct.Accumulator(num_classes=3, backend=backend), np.arange(5000) % 3
    acc.update(labels, labels, sample_weight=weights)
    before = acc.compute()
    with pytest.raises(ValueError, match=r"y_pred\[4999\]"):
        acc.update(labels, np.append(labels[1:], 3), sample_weight=weights)
    assert acc.compute() == before


def test_a_refused_float_batch_leaves_integer_counts():
    acc = ct.Accumulator(num_classes=2)
    with pytest.raises(ValueError, match="sample_weight"):
        acc.update([0, 1], [0, 1], sample_weight=[0.5, -1])
    assert acc.compute().counts.dtype == np.int64


def test_weighted_and_plain_batches_mix(backend):
    acc = ct.Accumulator(num_classes=3, backend=backend)
    for weight in (None, [2], [0.5], None, [2]):
        acc.update([1], [1], sample_weight=weight)
    assert acc.compute().total == 6.5


def test_a_plain_row_cannot_wrap_huge_weights_unseen():
    acc = ct.Accumulator(num_classes=2)
    acc.update([0], [0], sample_weight=[2**63 - 1])
    acc.update([0], [0])
    with pytest.raises(ValueError, match="limit of int64"):
        acc.compute()


def test_results_do_not_follow_the_accumulator():
    acc = ct.Accumulator(num_classes=2)
    acc.update([0], [0])
    first = acc.compute()
    acc.update([1], [1])
    assert (first.total, acc.compute().total) == (1, 2)
    acc.reset()
    assert (first.total, acc.compute().total) == (1, 0)


def test_merge_aligns_on_labels_and_leaves_the_other_alone():
    a, b = ct.Accumulator(), ct.Accumulator()
    a.update(["x"], ["z"])
    b.update(["y"], ["x"])
    assert a.merge(b).compute() == ct.count(["x", "y"], ["z", "x"])
    assert b.merge(b).compute().total == 2
    assert a.compute().total == 2


@pytest.mark.parametrize(
    ("other", "message"), [({"num_classes": 3}, "the class 2"), ({"num_classes": 2, "ignore_index": 9}, "ignore_index")]
)
def test_merge_refuses_other_settings(other, message):
    with pytest.raises(ValueError, match=message):
        ct.Accumulator(num_classes=2).merge(ct.Accumulator(**other))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda acc: pickle.loads(pickle.dumps(acc))])
@pytest.mark.parametrize("options", [{}, {"labels": [2, 1]}, {"num_classes": 3, "keep": "margins"}])
def test_a_copy_goes_on_alone(clone, options):
    acc = ct.Accumulator(invalid="drop", ignore_index=7, **options)
    acc.update([1, None, 7], [2, 2, 2])
    other = clone(acc)
    other.update([2], [2])
    assert other.compute() == ct.count([1, None, 2], [2, 2, 2], invalid="drop", ignore_index=7, **options)
    assert acc.compute().total == 1


@pytest.mark.parametrize("invalid", ["raise", "wrong", "drop"])
@pytest.mark.parametrize("classes", [{"num_classes": 3}, {"labels": [2, 0, 1]}, {"labels": [0, 1, 2, 2**40]}])
def test_small_integer_batches_follow_the_same_rules(backend, invalid, classes):
    acc, parts = ct.Accumulator(invalid=invalid, ignore_index=9, backend=backend, **classes), []
    for pred in ([0, 2, 7], [1, 1, 1], [0, 5, 0], [2, 2, 2]):
        batch = torch.tensor([0, 1, 9]), torch.tensor(pred)
        if invalid == "raise" and pred[1] == 5:
            with pytest.raises(ValueError, match=r"y_pred\[1\] is 5"):
                acc.update(*batch)
        else:
            acc.update(*batch)
            parts.append(ct.count(*batch, invalid=invalid, ignore_index=9, **classes))
    assert acc.compute() == sum(parts)


def test_a_deferred_error_is_raised_by_compute_until_reset():
    acc = ct.Accumulator(num_classes=2, defer_errors=True)
    acc.update([0], [5])
    acc.update([0], [6])
    for _ in range(2):
        with pytest.raises(ValueError, match="is 5"):
            acc.compute()
    acc.reset()
    assert acc.compute().total == 0


def test_a_deferred_error_stays_deferred_when_scores_declare_the_classes():
    acc = ct.Accumulator(defer_errors=True)
    acc.update([0, None], [0, 1])
    acc.update([0], scores=[[1, 0]])
    with pytest.raises(ValueError, match="is missing"):
        acc.compute()


def test_a_checkpoint_replaces_the_counts(tmp_path):
    acc, restored = (ct.Accumulator(labels=["b", "a"], top_k=2) for _ in range(2))
    acc.update(["a"], scores=[[0.9, 0.1]], sample_weight=[0.5])
    restored.update(["b"], scores=[[0.9, 0.1]])
    torch.save(acc.state_dict(), tmp_path / "checkpoint.pt")
    restored.load_state_dict(torch.load(tmp_path / "checkpoint.pt", weights_only=True))
    assert restored.compute() == acc.compute()
    with pytest.raises(ValueError, match="top_k"):
        restored.load_state_dict(ct.Accumulator().state_dict())
    assert restored.compute() == acc.compute()
