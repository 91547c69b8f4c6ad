"""The worst slices, the gap between slices, and scores that rest on too few rows."""

import numpy as np
import pytest
from scipy import stats

import crosstally as ct
from tests.optional import sms
from tests.stats.samples import clustered, scored


def population(random, slices=40, rows=300, worse=()):
    """Class 1 is harder, and its share differs from slice to slice."""
    by = np.arange(slices).repeat(rows)
    truth = random.random(len(by)) < np.linspace(0.05, 0.7, slices)[by]
    return truth, truth ^ (random.random(len(by)) < np.where(truth, 0.3, 0.05) + 0.15 * np.isin(by, worse)), by


def stratified_fisher(truth, is_wrong, in_slice):
    """The chance of this many errors or more, from the exact sum of each class's hypergeometric distribution."""
    chances = [1.0]
    for rows in (truth, ~truth):
        drawn = np.sum(rows & in_slice)
        chances = np.convolve(chances, stats.hypergeom.pmf(range(drawn + 1), rows.sum(), is_wrong[rows].sum(), drawn))
    return chances[is_wrong[in_slice].sum() :].sum()


def test_the_worst_slices_allow_for_their_classes():
    truth, pred, by = population(np.random.default_rng(0), worse=[3, 20])
    p_values = np.array([stratified_fisher(truth, truth != pred, by == key) for key in range(40)])
    is_worse = sms.multipletests(p_values, method="fdr_bh")[0]
    groups = ct.count_by(truth, pred, by=by)
    assert groups.worst() == groups.to_dict()["worst"] == [key for key in p_values.argsort() if is_worse[key]]
    assert groups.worst()[:2] == [3, 20]
    assert "worst first: 3; 20" in " ".join(groups.table().split())
    for options in ({"cluster": np.arange(len(by)) // 3}, {"sample_weight": np.full(len(by), 0.5)}):
        assert {3, 20} <= set(ct.count_by(truth, pred, by=by, **options).worst()) <= set(groups.worst())


def of_cells(cells):
    """Slices from each one's true positives, false negatives, false positives and true negatives."""
    amounts = np.ravel(cells)
    truth, pred = (np.tile(side, len(cells)).repeat(amounts) for side in ([1, 1, 0, 0], [1, 0, 1, 0]))
    return ct.count_by(truth, pred, by=np.arange(len(cells)).repeat(np.sum(cells, axis=1)))


def test_the_flag_follows_the_metric_that_is_shown():
    groups = of_cells([(700, 300, 1200, 1800), (350, 650, 500, 2500), (580, 420, 500, 2500)])
    assert groups.worst() == [0]
    assert groups.worst("recall", label=1) == groups.to_dict("recall", label=1)["worst"] == [1]
    assert groups.to_pandas("recall", label=1).worst.tolist() == [False, True, False]
    assert groups.to_pandas("mcc").worst.isna().all()
    with pytest.raises(ct.InputError, match="proportion"):
        groups.worst("mcc")


def test_sweeps_are_never_flagged_as_not_the_worst():
    truth, scores = scored(np.random.default_rng(0), 100, 100)
    assert ct.sweep(truth, scores, by=np.arange(200) % 2).to_pandas().worst.isna().all()


def test_a_bad_slice_that_holds_most_rows_is_tested_against_the_rest():
    assert stats.binomtest(480, 4000, 560 / 5000, "greater").pvalue > 0.05
    assert of_cells([(1760, 240, 240, 1760), (460, 40, 40, 460)]).worst() == [0]


def test_a_slice_of_one_wrong_row_makes_no_gap():
    groups = of_cells([(135, 15, 15, 135), (0, 1, 0, 0), (135, 15, 15, 135), *[(2, 0, 0, 1)] * 10])
    assert groups.gap("accuracy").low == 0


def test_the_gap_and_the_worst_are_in_every_output():
    truth, pred, by = population(np.random.default_rng(0), slices=5, worse=[3])
    groups = ct.count_by(truth, pred, by=by)
    gap, frame = groups.gap("accuracy"), groups.to_pandas()
    assert tuple(groups.to_dict()["gap"].values()) == frame.attrs["gap"][:3] == gap[:3]
    assert f"highest slice less lowest: {gap.estimate:.2%}" in groups.table()
    assert frame.index[frame.worst].tolist() == [3]


def test_a_few_heavy_rows_are_few():
    weights, by = np.r_[np.full(200, 0.5), 1000.5, np.full(199, 0.5)], np.arange(400) // 200
    assert ct.count_by([1] * 400, [1, 0] * 200, by=by, sample_weight=weights).to_pandas().few.tolist() == [False, True]


def test_a_gap_of_two_slices_is_newcombes():
    groups = ct.count_by([1] * 300, [1] * 90 + [0] * 10 + [1] * 120 + [0] * 80, by=["a"] * 100 + ["b"] * 200)
    found = groups.gap("recall", label=1)
    assert found[:3] == pytest.approx((0.3, *sms.confint_proportions_2indep(90, 100, 120, 200, method="newcomb")))


def test_a_slice_is_marked_by_the_metrics_own_denominator():
    truth = np.append(np.arange(1000) == 0, np.arange(1000) % 2 == 0)
    groups = ct.count_by(truth, truth.copy(), by=["rare"] * 1000 + ["even"] * 1000)
    assert [each["few"] for each in groups.to_dict("recall", label=True)["groups"]] == [False, True]
    assert "1,000  *" in groups.table("recall", label=True)
    assert "*" not in groups.table("accuracy")


def test_a_mean_over_classes_that_have_next_to_no_rows_has_no_interval():
    truth = np.append(np.arange(400) % 4, [4, 5])
    cm = ct.count(truth, np.where(np.arange(402) % 5, truth, 0), num_classes=9)
    for metric in ("macro_f1", "balanced_accuracy"):
        with pytest.raises(ct.InputError, match="one row or none"):
            cm.interval(metric)
    assert "one row or none" in " ".join(cm.report().split())
    assert cm.interval("macro_f1", exclude=range(4, 9)).method == "bootstrap"


@pytest.mark.slow
def test_slices_that_are_alike_are_seldom_named_and_gaps_hold():
    random, named, clusters_named, held = np.random.default_rng(0), [], [], []
    for run in range(400):
        truth, pred, by = population(random, worse=[3] * (run % 2))
        groups = ct.count_by(truth, pred, by=by)
        gap = groups.gap("recall", label=False)
        held.append(gap.low <= 0.15 * (run % 2) <= gap.high)
        named.append(bool(set(groups.worst()) - {3}))
        ids, truth, scores = clustered(random, 120)
        clusters_named.append(bool(ct.count_by(truth, scores=scores, threshold=0, by=ids % 8, cluster=ids).worst()))
    assert np.mean(held) >= 0.93
    assert max(np.mean(named), np.mean(clusters_named)) <= 0.065


@pytest.mark.slow
def test_the_rows_needed_give_the_power_that_was_asked_for():
    random, found = np.random.default_rng(0), []
    rows = ct.compare([1] * 100, [0] * 5 + [1] * 95, [1] * 95 + [0] * 5).rows_needed(difference=0.01)
    for counts in random.multinomial(rows, [0.9, 0.045, 0.055], 1500):
        found.append(ct.compare([1, 1, 1], [1, 1, 0], [1, 0, 1], sample_weight=counts, frequencies=True).p_value < 0.05)
    assert 0.77 <= np.mean(found) <= 0.84
