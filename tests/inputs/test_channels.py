"""Masks whose channels would be counted as rows, and batches that do not go together."""

import numpy as np
import pytest

import crosstally as ct
from tests.optional import da, torch

RANDOM = np.random.default_rng(0)
PALETTE = np.array([[0, 0, 0], [128, 0, 0], [128, 64, 128], [70, 130, 180]], "u1")
MASKS = RANDOM.integers(4, size=(2, 3, 16, 16))


def accumulated(truth, pred, **options):
    acc = ct.Accumulator(**options)
    acc.update(truth, pred)
    return acc.compute()


ROUTES = {
    "arrays": ct.count,
    "lists": lambda truth, pred: ct.count(truth.tolist(), pred.tolist()),
    "each image": lambda truth, pred: ct.count_by(truth, pred, axis=0).total(),
    "an accumulator": accumulated,
    "torch": lambda truth, pred: ct.count(torch.tensor(truth), torch.tensor(pred), backend="torch"),
    "dask": lambda truth, pred: ct.count(da.from_array(truth), da.from_array(pred)),
}
each_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)


@each_route
@pytest.mark.parametrize("layout", [lambda rgb: rgb, lambda rgb: rgb[0], lambda rgb: rgb.transpose(0, 3, 1, 2)])
def test_colours_are_refused(route, layout):
    with pytest.raises(ct.InputError, match="colours"):
        route(*(layout(PALETTE[mask]) for mask in MASKS))


def test_the_remedy_for_colours_works():
    truth, pred = ((PALETTE[mask].astype(int) * 256 ** np.arange(3)).sum(-1) for mask in MASKS)
    assert ct.count(truth, pred).accuracy() == (MASKS[0] == MASKS[1]).mean()


@each_route
@pytest.mark.parametrize("axis", [1, 3])
@pytest.mark.parametrize("masks", [MASKS, np.array([[[[0, 1], [2, 3]]], [[[0, 1], [3, 0]]]])])
def test_one_hot_masks_without_the_background_are_refused(route, axis, masks):
    truth, pred = (np.moveaxis(np.eye(4, dtype=int)[mask][..., 1:], -1, axis) for mask in masks)
    with pytest.raises(ct.InputError, match=f"one-hot along axis {axis}"):
        route(truth, pred)
    assert ct.count(*((side.argmax(axis) + 1) * side.any(axis) for side in (truth, pred))) == ct.count(*masks)
    assert len(ct.count_by(truth, pred, axis=axis)) == 3


@each_route
@pytest.mark.parametrize(
    "masks",
    [
        RANDOM.random((2, 4, 32, 32)) < 0.002,
        RANDOM.random((2, 2, 8, 16, 16)) < 0.002,
        RANDOM.random((2, 2, 3, 16, 16)) < 0.3,
        (RANDOM.random((2, 2, 3, 16, 16)) < 0.3) * 255,
        RANDOM.integers(150, size=(2, 2, 16, 16, 3)),
        RANDOM.choice([0, 1, 2, 255], size=(2, 2, 3, 16, 16)),
    ],
)
def test_sparse_masks_and_volumes_are_counted(route, masks):
    assert route(*masks).accuracy() == (masks[0] == masks[1]).mean()


def test_a_first_batch_that_is_one_hot_by_chance_is_counted():
    batches = [[[1, 0, 0], [0, 1, 0]], [[1, 1, 0], [0, 1, 1]]]
    acc = ct.Accumulator()
    for batch in batches:
        acc.update(batch, batch)
    assert acc.compute() == ct.count(np.concatenate(batches), np.concatenate(batches))


def test_batches_along_an_axis_have_one_width():
    three, five = np.ones((2, 3), int), np.ones((2, 5), int)
    acc, wider = ct.Accumulator(axis=-1), ct.count_by(five, five, axis=-1)
    acc.update(three, three)
    for call in (lambda: acc.update(five, five), lambda: acc.merge(wider), lambda: acc.groups() + wider):
        with pytest.raises(ct.InputError, match="3 positions along the axis, and others 5"):
            call()
    assert acc.compute().total == 6
    acc.reset()
    acc.update(five, five)
    assert len(acc.groups()) == 5


def test_masks_of_different_sizes_get_advice_that_works():
    masks = [np.ones((2, 3), int), np.ones((4, 5), int)]
    with pytest.raises(ct.InputError, match=r"differ in size.*ravel"):
        ct.count(masks, masks)
    assert ct.count(*[[mask.ravel() for mask in masks]] * 2).total == 26


def test_a_one_hot_truth_beside_scores_gets_advice_that_works():
    truth = np.eye(3)[[0, 1, 2, 1]]
    with pytest.raises(ct.InputError, match=r"one-hot, pass y_true.argmax\(-1\)"):
        ct.count(truth, scores=truth * 0.9)
    assert ct.count(truth.argmax(-1), scores=truth * 0.9).accuracy() == 1
