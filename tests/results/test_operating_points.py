"""Budgets, parts of the ROC curve, and thresholds for each slice, against scikit-learn, SciPy and plain loops."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import calibration, metrics

import crosstally as ct
from tests.tables import ROUTES, as_table


def scored(seed, rows=600, decimals=2):
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.2
    return y * 1, (1 / (1 + np.exp(2 - 2 * y - random.normal(size=rows)))).round(decimals)


@pytest.mark.parametrize("decimals", [1, 2, 9])
@pytest.mark.parametrize("weighted", [False, True])
def test_parts_of_the_curve_are_those_of_scikit_learn_and_scipy(decimals, weighted):
    y, s = scored(decimals, decimals=decimals)
    weights = np.arange(len(y)) % 4 if weighted else np.ones(len(y), int)
    sw = ct.sweep(y, s, sample_weight=weights if weighted else None)
    for rate in (0.001, 0.01, 0.3, 1):
        assert sw.roc_auc(max_fpr=rate) == pytest.approx(
            metrics.roc_auc_score(y, s, max_fpr=rate, sample_weight=weights)
        )
    y, s = y.repeat(weights), s.repeat(weights)
    assert [sw.ks(), ct.sweep(y, -s).ks()] == pytest.approx([stats.ks_2samp(s[y == 1], s[y == 0]).statistic] * 2)
    for bins in (1, 7, 10):
        found = sw.calibration(bins, strategy="quantile")
        expected = calibration.calibration_curve(y, s, n_bins=bins, strategy="quantile")
        np.testing.assert_allclose([found.observed, found.predicted], expected)


@pytest.mark.parametrize("decimals", [1, 9])
def test_a_budget_takes_the_lowest_threshold_that_flags_no_more(decimals):
    y, s = scored(0, 100, decimals)
    sw = ct.sweep(y, s)
    for rows in (0, 1, 7, 29, 100, 500):
        threshold = min((each for each in s if (s >= each).sum() <= rows), default=np.inf)
        assert sw.top(rows=rows) == sw.top(share=min(1, rows / 100)) == sw.at(threshold)
    assert sw.top(50).matrix.lift(label=1) == pytest.approx(y[s >= sw.top(50).threshold].mean() / y.mean())


@pytest.mark.parametrize("budget", [{}, {"rows": 5, "share": 0.1}, {"rows": -1}, {"rows": 0.01}, {"share": 5}])
def test_a_budget_that_cannot_be_meant_is_refused(budget):
    with pytest.raises(ct.InputError, match=r"rows|share"):
        ct.sweep(*scored(0)).top(**budget)


@pytest.mark.parametrize("seed", range(8))
def test_on_a_grid_the_exact_value_lies_within_the_bounds(seed):
    y, s = scored(seed, decimals=12)
    s = 0.3 + s / 10 ** (1 + seed % 4)
    exact, grid = ct.sweep(y, s), ct.sweep(y, s, exact=False)
    cases = [(getattr(exact, name)(), grid.bounds(name)) for name in ("ks", "brier", "log_loss")]
    cases += [(exact.roc_auc(max_fpr=rate), grid.bounds("roc_auc", max_fpr=rate)) for rate in (0.01, 0.2)]
    for name in ("precision", "recall", "lift", "f1"):
        cases.append((getattr(exact.top(60).matrix, name)(label=1), grid.bounds(name, rows=60)))
        assert exact.bounds(name, rows=60) == (cases[-1][0],) * 2
    assert all(low - 1e-12 <= value <= high + 1e-12 for value, (low, high) in cases)
    assert grid.bounds("brier")[0] < grid.bounds("brier")[1] < grid.bounds("brier")[0] + 0.001


def test_a_curve_as_a_frame_has_the_matrix_of_each_threshold():
    y, s = scored(0)
    frame = ct.sweep(y, s).to_pandas().set_index("threshold")
    assert frame.index.tolist() == sorted(set(s))
    assert frame.tp.tolist() == [y[s >= each].sum() for each in frame.index]
    assert frame.precision.tolist() == pytest.approx([y[s >= each].mean() for each in frame.index])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("keys", [["DE", "FR", None], [1.0, 20.0, None]])
def test_each_slice_is_counted_at_its_own_best_threshold(route, keys, folder):
    y, s = scored(1)
    frame = pd.DataFrame({"y": y, "s": s.astype(np.float32), "k": np.resize(keys, 600).tolist(), "x": np.arange(600)})
    table = partial(as_table, frame, route)
    for by in ("k", ["k", ct.bands("x", [300])]):
        sweeps = ct.sweep("y", "s", by=by, data=table())
        points = sweeps.best("recall", at_least={"precision": 0.6})
        assert points == {key: sweep.best("recall", at_least={"precision": 0.6}) for key, sweep in sweeps.items()}
        assert len({point.threshold for point in points.values()}) > 2
        found = ct.count_by("y", scores="s", by=by, threshold=points, data=table())
        assert dict(found) == {key: point.matrix for key, point in points.items()}
    assert sweeps.top(share=0.1) == {key: sweep.top(share=0.1) for key, sweep in sweeps.items()}
    assert sweeps.cheapest(1, 9) == {key: sweep.cheapest(1, 9) for key, sweep in sweeps.items()}


@pytest.mark.parametrize("route", ["pandas", "csv"])
def test_each_label_is_counted_at_its_own_threshold(route, folder):
    y, s = (each.reshape(-1, 2) for each in scored(2))
    expected = list(ct.count_by(y, (s >= [0.2, 0.6]) * 1, axis=-1).values())
    for threshold in ([0.2, 0.6], np.array([0.2, 0.6]), {1: 0.6, 0: 0.2}):
        assert list(ct.count_by(y, scores=s, threshold=threshold, axis=-1).values()) == expected
    table = as_table(pd.DataFrame(np.hstack([y, s]), columns=["cat", "dog", "p_cat", "p_dog"]), route)
    for threshold in ([0.2, 0.6], {"dog": 0.6, "cat": 0.2}):
        found = ct.count_by(["cat", "dog"], scores=["p_cat", "p_dog"], threshold=threshold, axis=-1, data=table)
        assert list(found.values()) == expected
    with pytest.raises(ct.InputError, match="2 positions along the axis, but threshold has 3"):
        ct.count_by(y, scores=s, threshold=[0.1] * 3, axis=-1)


def test_a_slice_without_a_threshold_is_refused_unless_it_is_left_out():
    count = partial(ct.count_by, [0, 1, 1], scores=[0.1, 0.6, 0.9], by=["DE", "DE", "FR"], threshold={"DE": 0.5})
    with pytest.raises(ct.InputError, match="no value for the slice 'FR'"):
        count(invalid="drop")
    assert count(where=[True, True, False])["DE"].accuracy() == 1


def test_a_slice_that_cannot_meet_a_constraint_is_named():
    with pytest.raises(ct.InputError, match="In the slice 'FR': At no threshold"):
        ct.sweep([0, 1, 1, 0], [0.1, 0.9] * 2, by=["DE", "DE", "FR", "FR"]).best("f1", at_least={"precision": 0.9})


def test_the_command_has_budgets_partial_areas_and_thresholds_by_slice(cli):
    y, s = scored(3)
    frame = pd.DataFrame({"y": y, "s": s, "k": np.resize([1, 20], 600)})
    flags = [as_table(frame, "csv"), "--truth", "y", "--score", "s"]
    sw = ct.sweep(y, s)
    for budget in ("30", "5%"):
        found = json.loads(cli("sweep", *flags, "--top", budget, "--max-fpr", 0.1, "--json"))
        assert (found["threshold"], found["ks"]) == (sw.top(30).threshold, sw.ks())
        assert found["partial_auc"]["score"] == sw.roc_auc(max_fpr=0.1)
    assert "Lift" in cli("sweep", *flags, "--top", 30, "--no-exact")

    found = json.loads(cli("sweep", *flags, "--by", "k", "--best", "f1", "--per-slice", "--json"))
    thresholds = {each["group"]: each["threshold"] for each in found["thresholds"]}
    assert thresholds == {key: point.threshold for key, point in ct.sweep(y, s, by=frame.k).best("f1").items()}
    listed = ",".join(f"{key}={value}" for key, value in thresholds.items())
    counted = json.loads(cli("score", *flags, "--by", "k", "--threshold", listed, "--json"))
    assert counted["counts"] == found["matrix"]["counts"]
