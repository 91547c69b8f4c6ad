"""Samples whose errors go together with their neighbours', as the rows of one image do, get no interval."""

import pickle

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import crosstally as ct


def smooth(random, shape):
    field = gaussian_filter(random.standard_normal(shape), 8, mode="wrap")
    return field / field.std()


def segmented(random, shape):
    """A truth of blobs, and scores whose errors are blobs too."""
    field = smooth(random, shape)
    return (field > 0.3) * 1, field - 0.3 + 0.5 * smooth(random, shape)


def images(random, number, shape=(24, 24)):
    truth, scores = zip(*(segmented(random, shape) for _ in range(number)), strict=True)
    return np.array(truth), np.array(scores)


def has_interval(result, metric="accuracy"):
    try:
        return result.interval(metric).low >= 0
    except ct.InputError as error:
        if "neighbouring samples" not in str(error):
            raise
        return False


@pytest.mark.parametrize("shape", [(200, 200), (64, 48, 48)], ids=str)
def test_one_mask_or_volume_has_no_interval(shape):
    truth, scores = segmented(np.random.default_rng(0), shape)
    cm = ct.count(truth, (scores > 0) * 1)
    assert cm.accuracy() == np.mean(truth == (scores > 0))
    assert not has_interval(cm)
    # A sweep takes two dimensions for a table of labels, and refuses those.
    assert len(shape) == 2 or not has_interval(ct.sweep(truth, scores), "roc_auc")
    assert "mask[None]" in cm.report()
    assert np.isnan(ct.compare(truth, (scores > 0) * 1, (scores > 0.1) * 1).p_value)


@pytest.mark.parametrize("masks", [3, 12])
def test_an_accumulator_that_is_fed_single_masks_has_none_until_they_are_samples(masks):
    random, as_rows, as_samples = np.random.default_rng(0), ct.Accumulator(num_classes=2), ct.Accumulator(num_classes=2)
    for truth, scores in zip(*images(random, masks, (128, 128)), strict=True):
        as_rows.update(truth, (scores > 0) * 1)
        as_samples.update(truth[None], (scores[None] > 0) * 1)
    assert not has_interval(as_rows.compute())
    assert masks < 5 or has_interval(as_samples.compute())


def test_the_reason_outlives_saving_and_adding(tmp_path):
    truth, scores = segmented(np.random.default_rng(0), (200, 200))
    cm = ct.count(truth, (scores > 0) * 1)
    for large in (cm, sum([cm] * 8)):
        large.save(tmp_path / "cm.json")
        assert not has_interval(ct.load(tmp_path / "cm.json"))
        assert not has_interval(pickle.loads(pickle.dumps(large)))


def test_slices_of_scans_need_their_patient():
    truth, scores = (each.reshape(-1, 32, 32) for each in images(np.random.default_rng(0), 10, (32, 32, 32)))
    assert not has_interval(ct.count(truth, (scores > 0) * 1))
    assert has_interval(ct.count(truth, (scores > 0) * 1, cluster=np.arange(320) // 32))


@pytest.mark.slow
def test_independent_images_keep_their_interval_and_single_masks_seldom_do():
    random, independent, single = np.random.default_rng(0), [], []
    for number in [8, 30, 100] * 200:
        truth, scores = images(random, number)
        independent.append(has_interval(ct.count(truth, (scores > 0) * 1)))
        truth, scores = segmented(random, (64, 64))
        single.append(has_interval(ct.count(truth, (scores > 0) * 1)))
    assert np.mean(independent) >= 0.995
    assert np.mean(single) <= 0.02
