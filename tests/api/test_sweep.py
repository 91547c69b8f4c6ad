"""Sweeps against scikit-learn, against `count` at each threshold, and the grid against the exact result."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn import calibration, metrics

import crosstally as ct
from crosstally._engine.results import scores as sorting
from crosstally._engine.results import sweeps
from tests.optional import da, needs, torch

SPECIAL = [0.0, -0.0, 0.5, 1.0, 2.0, np.inf, -np.inf, 5e-324, -5e-324, 1e-42, -3.4028e38, -1.797e308, 1 - 2**-24]


def draw(seed, rows=None):
    """Truth, scores that crowd into few bins and onto their edges, and weights."""
    random = np.random.default_rng(seed)
    rows = rows or random.choice([2, 9, 60, 700])
    truth = np.append([0, 1], random.random(rows - 2) < random.choice([0.05, 0.5])).astype(int)
    noise = random.normal(truth, 1)
    scores = [noise, 1000 + noise, expit(noise * 9), 1 - expit(noise - 15), -1 - noise / 2000, noise.round()]
    scores = np.where(random.random(rows) < 0.1, random.choice(SPECIAL, rows), scores[random.integers(6)])
    with np.errstate(over="ignore"):
        scores = scores.astype(random.choice(["f2", "f4", "f4", "f8", "f8"]))
    return truth, scores, [None, random.integers(1, 5, rows), random.integers(1, 9, rows) / 4][random.integers(3)]


def by_rank(scores):
    """scikit-learn refuses infinities."""
    return np.unique(scores, return_inverse=True)[1]


@pytest.mark.wide(quick=1)
@pytest.mark.usefixtures("small_blocks")
@settings(max_examples=120, suppress_health_check=settings().suppress_health_check)
@given(st.integers(0, 2**32))
def test_exact_equals_sklearn_and_the_grids_bounds_hold(backend, seed):
    truth, scores, weights = draw(seed)
    exact, grid = (ct.sweep(truth, scores, sample_weight=weights, exact=e, backend=backend) for e in (True, False))
    assert np.array_equal(exact.thresholds, np.unique(scores))
    for name in ("roc_auc", "average_precision"):
        expected = getattr(metrics, f"{name}_score")(truth, by_rank(scores), sample_weight=weights)
        assert getattr(exact, name)() == pytest.approx(expected, abs=1e-12)
        assert exact.bounds(name) == (getattr(exact, name)(),) * 2
        low, high = grid.bounds(name)
        assert low - 1e-15 <= expected <= high + 1e-15
        assert low <= getattr(grid, name)() <= high
    assert grid == ct.sweep(
        truth[:1], scores[:1], exact=False, sample_weight=None if weights is None else weights[:1]
    ) + ct.sweep(truth[1:], scores[1:], sample_weight=None if weights is None else weights[1:])


@given(st.integers(0, 2**32), st.booleans())
def test_every_point_equals_count_at_its_threshold(seed, exact):
    truth, scores, weights = draw(seed, 40)
    sw = ct.sweep(truth, scores, sample_weight=weights, exact=exact, positive=0)
    for at, threshold in enumerate(sw.thresholds):
        cm = ct.count(truth, scores=scores, threshold=float(threshold), sample_weight=weights, positive=0)
        assert sw.at(threshold) == (threshold, cm)
        assert (sw.curve("precision")[at], sw.curve("mcc")[at]) == pytest.approx((cm.precision(label=0), cm.mcc()))


@pytest.mark.slow
def test_the_kernels_agree_on_many_pages_and_threads(monkeypatch, small_blocks):
    monkeypatch.setattr(sorting, "_SHARED_SORT", 10)
    random = np.random.default_rng(0)
    scores, truth = (
        random.normal(size=(3000, 3)) * 10.0 ** random.integers(-30, 30, (3000, 3)),
        random.integers(3, size=3000),
    )
    for given_scores, labels in ((scores, truth), (scores[:, 0].astype("f4"), truth == 0)):
        for exact in (True, False):
            sweeps = [
                ct.sweep(labels, given_scores, exact=exact, softmax=False, backend=b, threads=3)
                for b in ("numpy", "numba")
            ]
            assert (
                sweeps[0] == sweeps[1] == ct.sweep(da.from_array(labels, 700), given_scores, exact=exact, softmax=False)
            )


@pytest.mark.parametrize(
    "squash",
    [lambda z: z, expit, lambda z: expit(z - 60), lambda z: expit(z + 12), lambda z: expit(z * 40), lambda z: z + 12],
)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_the_bounds_are_narrow_on_logits_and_on_any_probabilities(squash, dtype):
    random = np.random.default_rng(1)
    truth = random.random(30_000) < 0.02
    scores = torch.tensor(squash(random.normal(2.5 * truth - 1))).to(dtype)
    low, high = ct.sweep(truth, scores, exact=False).bounds("roc_auc")
    assert low <= metrics.roc_auc_score(truth, scores.double()) + 1e-15 <= high + 2e-15 < low + 0.001


def test_the_report_says_when_bounds_are_wide_and_when_auc_hides_precision():
    random = np.random.default_rng(1)
    truth = random.random(50_000) < 0.002
    scores = random.normal(2.0 * truth)
    assert "hides poor precision" in (report := ct.sweep(truth, scores, exact=False).report())
    assert "prevalence 0.00" in report
    assert "wide" not in report
    assert "bounds are wide" in ct.sweep(truth, 1000 + scores, exact=False).report()


def test_rules_for_rows():
    truth, scores = ["a", "b", "x", None, "b", "a"], [0.1, 0.9, np.nan, 0.5, np.nan, 0.7]
    with pytest.raises(ct.InputError, match=r"scores\[4\] has a NaN"):
        ct.sweep(truth, scores, positive="b", ignore_index="x", where=[True] * 3 + [False] + [True] * 2)
    sw = ct.sweep(truth, scores, positive="b", ignore_index="x", invalid="drop")
    assert (sw.total, sw.dropped, sw.thresholds.tolist()) == (3, 2, [0.1, 0.7, 0.9])
    assert sw.at(0.7).matrix == ct.count(
        truth, scores=scores, threshold=0.7, positive="b", ignore_index="x", invalid="drop"
    )
    with pytest.raises(ct.InputError, match="needs positive="):
        ct.sweep(["a", "b"], [0.1, 0.2])
    assert math.isnan(ct.sweep([1, 1], [0.1, 0.2]).roc_auc())
    assert "only one class" in ct.sweep([1, 1], [0.1, 0.2]).report()
    assert ct.sweep([0, 1], np.float32([0.1, 0.7])).at(0.7).matrix.accuracy() == 1
    assert ct.sweep([0, 1], [0.1, 0.7]).at(0.8).threshold == math.inf


def test_auto_turns_to_the_grid_past_its_limit(monkeypatch):
    monkeypatch.setattr(sweeps, "EXACT_ROWS", 59)
    truth, scores = np.arange(60) % 3 == 0, np.linspace(-3, 3, 60)
    acc = ct.SweepAccumulator()
    acc.update(truth[:59], scores[:59])
    assert acc.compute().exact
    acc.update(truth[59:], scores[59:])
    assert acc.compute() == ct.sweep(truth, scores) == ct.sweep(truth, scores, exact=False)


@given(st.integers(0, 2**32))
def test_choices_equal_a_search_by_hand(seed):
    truth, scores, _ = draw(seed, 25)
    sw = ct.sweep(truth, scores := scores.clip(-9, 2000))
    points = [(t, ct.count(truth, scores=scores, threshold=t)) for t in sw.thresholds.tolist()]

    def search(key, among=points):
        return max(among, key=lambda point: (round(key(point[1]), 12), point[0]))

    assert sw.best("f1") == search(lambda cm: cm.f1(label=1))
    sure = [point for point in points if point[1].recall(label=1) >= 0.5]
    assert sw.best("false_positive_rate", at_least={"recall": 0.5}) == search(lambda cm: -cm.fp(label=1), sure)
    cheapest, costs = search(lambda cm: -cm.cost([[0, 2], [5, 0]])), [[0, 2], [5, 0]]
    never = 5 * truth.mean()
    assert sw.cheapest(false_alarm=2, miss=5).threshold == (
        math.inf if never < cheapest[1].cost(costs) - 1e-12 else cheapest[0]
    )


def test_a_constraint_that_nothing_meets_gives_the_nearest_value():
    sw = ct.sweep([0, 1, 1, 0], [0.1, 0.5, 0.6, 0.9])
    with pytest.raises(ct.InputError, match=r"at least 0\.9\. The nearest is 0\.666667"):
        sw.best("recall", at_least={"precision": 0.9})
    with pytest.raises(ct.InputError, match=r"The nearest is 0\.25"):
        sw.best("recall", at_most={"error_rate": 0.01})


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-12), (False, 1e-4)])
def test_probability_scores(exact, tolerance):
    random = np.random.default_rng(0)
    truth = random.random(5000) < (scores := random.beta(0.5, 2, 5000))
    sw = ct.sweep(truth, scores, exact=exact)
    assert sw.brier() == pytest.approx(metrics.brier_score_loss(truth, scores), abs=tolerance)
    assert sw.log_loss() == pytest.approx(metrics.log_loss(truth, scores), abs=tolerance)
    table, (observed, predicted) = sw.calibration(8), calibration.calibration_curve(truth, scores, n_bins=8)
    assert np.allclose([table.observed, table.predicted], [observed, predicted], atol=100 * tolerance)
    assert table.error == pytest.approx(np.average(abs(observed - predicted), weights=table.rows), abs=10 * tolerance)
    with pytest.raises(ct.InputError, match="needs probabilities"):
        ct.sweep([0, 1], [0.5, 1.0001], exact=exact).brier()


def test_several_classes():
    random = np.random.default_rng(0)
    truth = random.choice(4, 600, p=[0.6, 0.2, 0.15, 0.05])
    scores = softmax(random.normal(size=(600, 4)) + np.eye(4)[truth], axis=1)
    sw = ct.sweep(np.array(list("dcba"))[truth], scores, labels=list("dcba"))
    for average in (None, "macro", "weighted"):
        assert sw.roc_auc(average=average) == pytest.approx(
            metrics.roc_auc_score(truth, scores, multi_class="ovr", average=average), abs=1e-12
        )
        assert sw.average_precision(average=average) == pytest.approx(
            metrics.average_precision_score(truth, scores, average=average), abs=1e-12
        )
    assert sw["b"] == ct.sweep(truth == 2, scores[:, 2])
    assert (sw.log_loss(), sw.brier()) == pytest.approx(
        (metrics.log_loss(truth, scores), metrics.brier_score_loss(truth, scores))
    )
    images = ct.sweep(truth.reshape(6, 100), scores.reshape(6, 100, 4).swapaxes(1, 2), class_axis=1, exact=False)
    low, high = images.bounds("roc_auc", average="macro")
    assert low <= sw.roc_auc(average="macro") <= high < low + 0.001
    with pytest.raises(ct.InputError, match=r"sweep\[label\]"):
        sw.best("f1")


def test_delongs_variance_is_that_of_the_definition():
    truth, scores, _ = draw(8, 60)
    wins = (np.sign(by_rank(scores)[truth == 1, None] - by_rank(scores)[truth == 0]) + 1) / 2
    auc, spread = wins.mean(), math.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    expected = expit(math.log(auc / (1 - auc)) + np.array([-1, 1]) * norm.ppf(0.975) * spread / (auc * (1 - auc)))
    # The end that is nearer to chance allows for one more row of the rarer class, whose rank is uniform.
    more, side = min(wins.shape) + 1, int(auc < 0.5)
    mean, variance = auc + (0.5 - auc) / more, spread**2 + (1 / 3 - auc + auc**2) / more**2
    margin = norm.ppf(0.975) * math.sqrt(variance) / (mean * (1 - mean))
    expected[side] = expit(math.log(mean / (1 - mean)) + (2 * side - 1) * margin)
    assert ct.sweep(truth, scores).interval("roc_auc")[1:3] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("auc", [0.6, 0.97])
@pytest.mark.parametrize("negatives", [30, 600])
def test_delong_covers_with_30_positives(auc, negatives):
    random, truth, covered = np.random.default_rng(0), np.arange(30 + negatives) < 30, 0
    for _ in range(1000):
        _, low, high, *_ = ct.sweep(
            truth, random.normal(truth * math.sqrt(2) * norm.ppf(auc)), labels=[0, 1]
        ).interval()
        assert 0 <= low < high <= 1
        covered += low <= auc <= high
    assert covered >= 920


def test_sweeps_add_save_and_pickle(tmp_path):
    scores = [np.inf, 0.25, -np.inf, 0.3]
    whole = ct.sweep(["yes", "yes", "no", "yes"], scores, positive="yes", sample_weight=[1, 2, 3, 4])
    parts = [
        ct.sweep(y, s, positive="yes", sample_weight=w)
        for y, s, w in ((["yes"] * 2, scores[:2], [1, 2]), (["no", "yes"], scores[2:], [3, 4]))
    ]
    parts[0].save(tmp_path / "part.json")
    assert sum([ct.load(tmp_path / "part.json"), parts[1]]) == whole == pickle.loads(pickle.dumps(whole))
    with pytest.raises(ct.InputError, match="Cannot add a sweep of 'yes' against 'no' and one of 1 against 0"):
        whole + ct.sweep([0, 1], [0, 1])
    (tmp_path / "part.json").write_text((tmp_path / "part.json").read_text().replace('"exact": true', '"exact": false'))
    with pytest.raises(ct.InputError, match="damaged"):
        ct.load(tmp_path / "part.json")


@pytest.mark.parametrize("exact", [True, False])
def test_an_accumulator_equals_one_sweep(tmp_path, exact):
    truth, scores, _ = draw(5, 700)
    order = np.argsort(-truth, kind="stable")
    truth, scores = np.array(["ok", "fraud"])[truth[order]], scores[order]
    acc = ct.SweepAccumulator(positive="fraud", exact=exact)
    assert math.isnan(acc.compute().roc_auc())
    for start in range(0, 700, 10):
        acc.update(truth[start : start + 10], scores[start : start + 10])
        if start in (0, 300):
            torch.save(acc.state_dict(), tmp_path / "state")
            (acc := ct.SweepAccumulator(positive="fraud", exact=exact)).load_state_dict(torch.load(tmp_path / "state"))
        acc = pickle.loads(pickle.dumps(acc)) if start == 500 else acc
    with pytest.raises(ct.InputError, match="NaN"):
        acc.update(["ok", "ok"], [0.5, np.nan])
    assert acc.compute() == ct.sweep(truth, scores, positive="fraud", exact=exact)
    assert acc.merge(acc).compute().total == 1400
    acc.reset()
    assert acc.compute().total == 0


def test_an_accumulator_copies_what_it_holds():
    acc, truth, scores = ct.SweepAccumulator(), np.array([0, 1]), np.array([0.1, 0.9])
    acc.update(truth, scores)
    truth[:], scores[:] = 1, 0
    assert acc.compute().roc_auc() == 1


@pytest.mark.parametrize("weight", [None, "weight"])
def test_public_data(shared_data, weight):
    two, four = (shared_data / "yardstick" / name for name in ("two_class_example.csv", "hpc_cv.csv"))
    frame, sw = (
        pd.read_csv(two),
        ct.sweep("truth", "Class1", positive="Class1", data=two, sample_weight=weight),
    )
    for name in ("roc_auc", "average_precision"):
        expected = getattr(metrics, f"{name}_score")(
            frame.truth == "Class1", frame.Class1, sample_weight=frame.get(weight)
        )
        assert getattr(sw, name)() == pytest.approx(expected, abs=1e-12)
    frame, sw = (
        pd.read_csv(four),
        ct.sweep("obs", ["VF", "F", "M", "L"], data=four, sample_weight=weight),
    )
    expected = metrics.roc_auc_score(
        frame.obs, frame[["F", "L", "M", "VF"]], multi_class="ovr", sample_weight=frame.get(weight)
    )
    assert sw.roc_auc(average="macro") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kind", ["pr", "roc", "calibration", "thresholds"])
def test_plots_stay_small(kind):
    random = np.random.default_rng(0)
    truth = random.random(100_000) < (scores := random.random(100_000))
    lines = ct.sweep(truth, scores).plot(kind, threshold=0.5).lines
    assert 5 < max(len(line.get_xdata()) for line in lines) < 2100
    legend = ct.sweep(["_a", "$b$"], np.eye(2), labels=["_a", "$b$"]).plot(kind).get_legend()
    assert [text.get_text()[:3] for text in legend.get_texts()[:2]] == ["_a:", "$b$"]


@pytest.mark.parametrize("exact", [True, False])
def test_the_report_of_several_classes(exact):
    sw = ct.sweep([0, 1, 2, 2], [[0.6, 0.3, 0.1], [0.3, 0.3, 0.4], [0.1, 0.4, 0.5], [0.2, 0.2, 0.6]], exact=exact)
    lines = [" ".join(line.split()) for line in sw.report(max_classes=1).splitlines()]
    assert lines[2:5:2] == ["The 1 of 3 classes with the lowest average precision:", "1 1 0.5000 0.3333 0.2500"]
    assert "(macro)" in sw.to_html()


def test_the_printed_threshold_gives_the_printed_matrix():
    scores = np.array([10.046875, 10.0546875], "f2")
    line = next(line for line in ct.sweep([0, 1], scores).report().splitlines() if line.startswith("best F1"))
    assert ct.count([0, 1], scores=scores, threshold=float(line.split()[2])).accuracy() == 1


def test_a_restored_accumulator_knows_its_classes():
    acc = ct.SweepAccumulator(positive="a")
    acc.update(["a", "b"], [0.2, 0.1])
    loaded = ct.SweepAccumulator(positive="a")
    loaded.load_state_dict(acc.state_dict())
    for restored in (loaded, pickle.loads(pickle.dumps(acc))):
        with pytest.raises(ct.InputError, match="is 'c'"):
            restored.update(["a", "c"], [0.3, 0.4])
        assert restored.compute() == acc.compute()
    with pytest.raises(ct.InputError, match="into an accumulator that has 'a', 'z'"):
        ct.SweepAccumulator(positive="a", labels=["a", "z"]).load_state_dict(acc.state_dict())


def test_round_probabilities_fall_in_the_same_calibration_bins_on_the_grid():
    for exact in (True, False):
        assert ct.sweep(np.arange(11) % 2, np.arange(11) / 10, exact=exact).calibration().rows.tolist() == [2] + [1] * 9


def test_a_nan_score_names_only_the_option_that_a_sweep_has():
    with pytest.raises(ct.InputError, match=r'Fill it in, or pass invalid="drop"\.'):
        ct.sweep([0, 1], [0.1, np.nan])


def test_huge_integer_scores_in_a_text_file_are_refused_as_in_an_array(tmp_path):
    (tmp_path / "big.csv").write_text("y,s\n0,-1700000000000000001\n1,-1700000000000000000\n")
    with pytest.raises(ct.InputError, match="beyond 2"):
        ct.sweep("y", "s", data=tmp_path / "big.csv")


@needs("matplotlib")
def test_extreme_weights_and_scores_still_give_a_page():
    scores = np.nan_to_num([-np.inf, 0.4, 0.35, np.inf])
    assert ct.sweep([0, 0, 1, 1], scores, sample_weight=[1e-20, 1e-20, 1, 1]).to_html().count("<img") == 3


@pytest.mark.parametrize("odd", [[], [1e-42, -1e-42], [np.inf], [-np.inf, -3.4028235e38]])
def test_long_float32_sweeps_equal_numpys(odd):
    random = np.random.default_rng(2)
    edges = [0, -0.0, 0.5, 1, 2, 1.9999999, 0.99999994, 1.0000001, -1, 3.4028235e38, 1.2e-38, -1.2e-38, *odd]
    # Later blocks bring pages that the first lack, and more of them than the buffer has room for.
    parts = [random.random(2**19), random.normal(size=2**19), random.choice(edges, 2**19)]
    scores = np.concatenate([*parts, random.normal(size=2**19) * 10.0 ** random.integers(-20, 20, 2**19)]).astype("f4")
    truth = random.random(len(scores)) < 0.3
    for exact, rows in ((False, slice(None)), (True, slice(None, None, 7))):
        found = [
            ct.sweep(truth[rows], scores[rows], exact=exact, backend=b, threads=1 + exact) for b in ("numpy", "numba")
        ]
        assert found[0] == found[1]


@pytest.mark.parametrize("by_radix", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_both_sorts_give_numpys_sweep(monkeypatch, by_radix, dtype):
    monkeypatch.setattr("crosstally_kernels.sorting.numpy_sorts_slowly", lambda: by_radix)
    random = np.random.default_rng(0)
    truth, scores = random.random(20_000) < 0.3, random.standard_normal(20_000).astype(dtype)
    for own in (scores, scores.round(1), 1 + abs(scores) / 1000):
        assert ct.sweep(truth, own, backend="numba") == ct.sweep(truth, own, backend="numpy")
