"""Intervals and paired tests by ROC AUC and average precision, and constraints on an interval's end."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score

import crosstally as ct
from tests.helpers import slow_on_numba
from tests.optional import dd, sms
from tests.stats.samples import coverage, scored, weighted

RANDOM = np.random.default_rng(0)
TRUTH, A = scored(RANDOM, 70, 130, skill=1)
A, B = A.round(1), (A + scored(RANDOM, 70, 130, skill=0.6)[1]).round(1)


def delong(truth, a, b):
    wins = [(np.sign(scores[truth == 1, None] - scores[truth == 0]) + 1) / 2 for scores in (a, b)]
    gains = wins[1] - wins[0]
    error = np.sqrt(sum(gains.mean(axis).var(ddof=1) / gains.shape[1 - axis] for axis in (0, 1)))
    return gains.mean(), *stats.norm.interval(0.95, gains.mean(), error), 2 * stats.norm.sf(abs(gains.mean()) / error)


def without_each_row(scores):
    kept = ~np.eye(len(TRUTH), dtype=bool)
    return np.array([average_precision_score(TRUTH[k], scores[k]) for k in kept]) - average_precision_score(
        TRUTH, scores
    )


def test_average_precision_takes_the_jackknife():
    a, b = without_each_row(A), without_each_row(B)
    estimate, error = average_precision_score(TRUTH, A), np.sqrt(199 / 200 * np.sum(a**2))
    # No positive here is hard, so the low end allows for half of one.
    lost = estimate / 71
    centres, errors = np.array([estimate - lost / 2, estimate]), np.array([np.sqrt(error**2 + lost**2 / 2), error])
    expected = expit(logit(centres) + stats.t.ppf([0.025, 0.975], 69) * errors / centres / (1 - centres))
    assert ct.sweep(TRUTH, A).interval("average_precision")[1:3] == pytest.approx(tuple(expected))
    assert ct.compare(TRUTH, A, B, metric="average_precision").standard_error == pytest.approx(np.linalg.norm(b - a))


@slow_on_numba
@pytest.mark.usefixtures("small_blocks")
def test_two_aucs_get_delongs_test_on_every_route(cli, backend):
    frame = pd.DataFrame({"y": TRUTH, "a": A, "b": B, "g": np.arange(200) % 2})
    frame.to_csv("all.csv")
    for number in range(3):
        frame[number::3].to_parquet(f"{number}.parquet")
    expected = pytest.approx(delong(TRUTH, A, B))
    options = {"metric": "roc_auc", "backend": backend, "threads": 3}
    for data in (frame, "all.csv", "*.parquet", dd.from_pandas(frame, 3)):
        assert ct.compare("y", "a", "b", data=data, **options)[:4] == expected
        slices = ct.compare("y", "a", "b", by="g", data=data, **options)
        assert slices.total()[:4] == expected
        assert slices[1].standard_error * 1.959964 == pytest.approx(
            np.ptp(delong(TRUTH[1::2], A[1::2], B[1::2])[1:3]) / 2
        )
    board = ct.leaderboard(TRUTH, {"a": A, "b": B, "worst": -A}, **options)
    assert (board.pairwise()["a", "b"][:4], board["worst"].rank_low) == (expected, 3)
    found = json.loads(cli("compare", "all.csv", "--truth", "y", "--score", "a", "--score", "b", "--json"))
    assert ([found[name] for name in ("difference", "low", "high", "p_value")], found["method"]) == (expected, "delong")


def test_rows_that_were_grouped_or_dropped():
    times = RANDOM.integers(1, 4, 200)
    found = ct.compare(TRUTH, A, B, metric="roc_auc", sample_weight=times, frequencies=True)
    assert found[:4] == pytest.approx(delong(*(each.repeat(times) for each in (TRUTH, A, B))))
    found = ct.compare(TRUTH, A, np.where(np.arange(200) < 5, np.nan, B), metric="roc_auc", invalid="drop")
    assert (found[:4], found.matrix_a.dropped) == (pytest.approx(delong(TRUTH[5:], A[5:], B[5:])), 5)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_the_grid_gives_nearly_the_same(metric):
    truth, a = scored(np.random.default_rng(1), 5000, 95_000, skill=1)
    b = a + scored(np.random.default_rng(2), 5000, 95_000, skill=0.45)[1]
    exact, grid = (ct.compare(truth, a, b, metric=metric, exact=each) for each in (True, False))
    assert grid.difference == pytest.approx(exact.difference, abs=1e-3)
    assert grid.standard_error == pytest.approx(exact.standard_error, rel=0.35)


def test_a_constraint_on_an_end_of_the_interval(cli):
    truth, scores = scored(np.random.default_rng(0), 300, 900, skill=2.5)
    alarms = scores[:, None] >= scores
    hits = (alarms * truth[:, None]).sum(0)
    is_safe = sms.proportion_confint(hits, alarms.sum(0), method="wilson")[0] >= 0.9
    sweep = ct.sweep(truth, scores)
    point = sweep.best("recall", at_least={"precision.low": 0.9})
    assert point.matrix.tp(label=1) == hits[is_safe].max()
    assert point.threshold > sweep.best("recall", at_least={"precision": 0.9}).threshold
    clustered = ct.sweep(truth, scores, cluster=np.arange(1200) % 40).best("recall", at_least={"precision.low": 0.85})
    assert clustered.matrix.interval("precision", label=1).low >= 0.85
    pd.DataFrame({"y": truth, "s": scores}).to_csv("a.csv")
    flags = ["--truth", "y", "--score", "s", "--best", "recall", "--at-least", "precision.low=0.9", "--json"]
    assert json.loads(cli("sweep", "a.csv", *flags))["threshold"] == point.threshold


def test_a_constraint_allows_for_a_heavy_false_alarm_that_the_sample_lacks():
    truth, scores = scored(np.random.default_rng(0), 200, 2000, skill=3.3)
    sweep = ct.sweep(truth, scores, sample_weight=np.where(truth, 1, 100.5))
    assert sweep.best("recall", at_least={"precision": 0.9}).matrix.fp(label=1) == 0
    with pytest.raises(ct.InputError, match=r"precision\.low"):
        sweep.best("recall", at_least={"precision.low": 0.9})


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_a_weighted_comparison_does_not_depend_on_the_order_of_the_rows(metric):
    random = np.random.default_rng(0)
    columns = np.array(weighted(random, 6000, 0.8, models=2))
    found = []
    for weights, truth, a, b in (columns, random.permutation(columns, axis=1)):
        found.append(ct.compare(truth.astype(int), a, b, metric=metric, sample_weight=weights)[:4])
    assert found[0] == pytest.approx(found[1], rel=1e-9)


def test_the_allowance_for_hard_positives_is_named_beside_the_plain_test():
    random = np.random.default_rng(4)
    truth, a = scored(random, 100, 2000, skill=3)
    b = a + 0.35 * truth + 0.3 * random.standard_normal(len(a))
    found = ct.compare(truth, a, b, metric="roc_auc")
    assert (found.method, found.plain_p_value) == ("guarded_delong", pytest.approx(delong(truth, a, b)[3]))
    assert found.plain_p_value < 0.05 < found.p_value
    assert "allowance for hard positives" in " ".join(found.report().split())
    assert found.rows_needed() > len(truth)


def test_the_rows_needed_are_rows_and_not_weight():
    options = {"metric": "roc_auc", "frequencies": False}
    light, heavy = (ct.compare(TRUTH, A, B, sample_weight=np.full(200, each), **options) for each in (1, 100))
    assert heavy.rows == 200
    assert heavy.rows_needed(difference=0.01) == light.rows_needed(difference=0.01)
    assert heavy.rows_needed(difference=0.01) == pytest.approx(
        ct.compare(TRUTH, A, B, metric="roc_auc").rows_needed(difference=0.01), rel=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "hard", "skill"), [(30, 0, 1.2), (30, 0.05, 4), (100, 0.02, 4), (100, 0, 2)])
def test_intervals_hold_and_equal_aucs_are_seldom_told_apart(positives, hard, skill):
    random, runs = np.random.default_rng(0), 1000
    population = ct.sweep(*scored(random, 200_000, 4_000_000, hard, skill))
    # The other model has the same AUC, and no hard positives.
    even = np.sqrt(2) * stats.norm.ppf(population.roc_auc())
    samples = [scored(random, positives, 20 * positives, hard, skill) for _ in range(runs)]
    for metric in ("roc_auc", "average_precision"):
        held, width = coverage([ct.sweep(*each).interval(metric) for each in samples], getattr(population, metric)())
        assert held >= 0.93 - 2 * np.sqrt(0.95 * 0.05 / runs)
        assert width <= 1.9
    others = (scored(random, positives, 20 * positives, 0, even)[1] for _ in samples)
    p_values = [ct.compare(*each, other, metric="roc_auc").p_value for each, other in zip(samples, others, strict=True)]
    assert np.mean(np.array(p_values) < 0.05) <= 0.065
