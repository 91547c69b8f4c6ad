import math
import tracemalloc

import numpy as np
import pytest
import scipy.stats
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import crosstally as ct
from crosstally._scoring.names import COUNTS, OVERALL, PER_CLASS
from crosstally._stats.proportions import at_least
from crosstally._stats.resampling import Resamples
from tests.optional import sms

CARET = ct.ConfusionMatrix.from_binary(tp=183, fp=141, fn=13, tn=663)
POSITIVE = st.integers(1, 10**6)
METRICS = [
    *((name, {"k": 1} if name == "top_k_accuracy" else {}) for name in OVERALL),
    ("balanced_accuracy", {"adjusted": True}),
    ("kappa", {"weights": "quadratic"}),
    *(
        (name, {**choice, **({"beta": 2} if name == "fbeta" else {})})
        for name in PER_CLASS
        if name not in COUNTS
        for choice in ({"label": 1}, {"average": "macro"}, {"average": "micro"}, {"average": "weighted"})
    ),
]


def test_the_caret_table():
    assert CARET.interval("accuracy", method="exact")[:3] == pytest.approx((0.846, 0.8221, 0.8678), abs=5e-5)
    assert CARET.baseline_test(0.804) == pytest.approx((0.846, 0.804, 0.0003424), abs=5e-8)
    scores = [CARET.interval(name, label=1).estimate for name in ("sensitivity", "specificity", "precision", "npv")]
    assert [*scores, CARET.kappa(), CARET.balanced_accuracy()] == pytest.approx(
        [0.9337, 0.8246, 0.5648, 0.9808, 0.6081, 0.8792], abs=5e-5
    )


def test_the_guess_is_made_on_the_same_rows_so_it_takes_mcnemars_test():
    # The model alone gets its 183 true positives right, and the guess alone the model's 141 false ones.
    expected = sum(math.comb(324, won) for won in range(183, 325)) / 2**324
    assert CARET.baseline_test() == pytest.approx((0.846, 0.804, expected))
    cautious = ct.ConfusionMatrix.from_binary(tp=18, fp=2, fn=162, tn=9818)
    assert cautious.baseline_test().p_value == pytest.approx((1 + 20 + 190) / 2**20)
    with pytest.raises(ct.InputError, match="from 0 to 1"):
        CARET.baseline_test(80.4)


def test_the_test_against_chance_is_binomial():
    cm = ct.ConfusionMatrix([[3, 1, 0], [0, 2, 1], [1, 0, 2]])
    expected = sum(math.comb(10, hits) * 2 ** (10 - hits) for hits in range(7, 11)) / 3**10
    assert cm.baseline_test("chance") == pytest.approx((0.7, 1 / 3, expected))


@given(st.integers(0, 10**6), st.integers(0, 50), st.sampled_from([0.8, 0.95, 0.999]))
def test_proportions_agree_with_statsmodels(tp, fn, level):
    cm = ct.ConfusionMatrix.from_binary(tp=tp, fn=fn + (tp == 0), fp=3, tn=5)
    for ours, theirs in (("auto", "wilson"), ("exact", "beta")):
        expected = sms.proportion_confint(tp, cm.support(label=1), 1 - level, theirs)
        assert cm.interval("recall", label=1, level=level, method=ours)[1:3] == pytest.approx(expected, abs=1e-10)


@given(POSITIVE, POSITIVE, POSITIVE, POSITIVE)
def test_ratios_agree_with_statsmodels(tp, fp, fn, tn):
    cm = ct.ConfusionMatrix.from_binary(tp=tp, fp=fp, fn=fn, tn=tn)
    plus, minus = sms.Table2x2([[tp, fn], [fp, tn]]), sms.Table2x2([[fn, tp], [tn, fp]])
    assert cm.interval("positive_likelihood_ratio", label=1)[1:3] == pytest.approx(plus.riskratio_confint())
    assert cm.interval("negative_likelihood_ratio", label=1)[1:3] == pytest.approx(minus.riskratio_confint())
    assert cm.interval("diagnostic_odds_ratio", label=1)[1:3] == pytest.approx(plus.oddsratio_confint())


def test_the_score_interval_ends_where_pearsons_test_rejects():
    hits, rows = np.array([183, 663]), np.array([196, 804])
    for bound in CARET.interval("balanced_accuracy")[1:3]:
        first = np.linspace(0.85, 0.99, 200_001)
        recalls = np.column_stack([first, 2 * bound - first])
        best = recalls[(hits * np.log(recalls) + (rows - hits) * np.log(1 - recalls)).sum(1).argmax()]
        assert ((hits - rows * best) ** 2 / (rows * best * (1 - best))).sum() == pytest.approx(1.959964**2, abs=1e-3)
    assert CARET.interval("youden_j", label=1).high == pytest.approx(2 * bound - 1)


def test_intervals_at_the_edge():
    assert ct.ConfusionMatrix([[168, 1], [0, 0]]).interval("accuracy").high < 1
    assert ct.ConfusionMatrix([[30]]).interval("accuracy", method="exact")[1:3] == pytest.approx((0.884, 1), abs=5e-4)


@pytest.mark.parametrize(("metric", "arguments"), METRICS, ids=str)
def test_every_metric_has_an_interval_that_behaves(metric, arguments):
    cells = np.array([[50, 4, 1], [3, 20, 6], [2, 0, 9]])
    few, many = (ct.ConfusionMatrix(cells * n, unanswered=[n, 0, n]) for n in (1, 10**10))
    wide, narrow = (cm.interval(metric, resamples=200, **arguments) for cm in (few, many))
    assert wide.low <= wide.estimate == getattr(few, metric)(**arguments) <= wide.high
    assert narrow[1:3] == pytest.approx((narrow.estimate,) * 2, rel=1e-3)
    perfect = ct.ConfusionMatrix(np.diag([5, 4, 3])).interval(metric, resamples=200, **arguments)
    greatest = np.inf if "ratio" in metric or metric == "lift" else 1
    assert -1 <= perfect.low <= perfect.estimate <= perfect.high <= greatest
    assert (perfect.low < perfect.high and wide.low < wide.high) == (metric != "chance_baseline")
    assert np.isnan(ct.ConfusionMatrix(0 * cells).interval(metric, **arguments)[:3]).all()


@given(
    arrays(np.int64, (2, 3, 4), elements=st.sampled_from([0, 0, 1, 7])),
    st.sampled_from([m for m in METRICS if "k" not in m[1]]),
)
def test_a_resample_is_scored_like_a_matrix(counts, named):
    matrices, (metric, arguments) = [ct.ConfusionMatrix(c[:, :3], unanswered=c[:, 3]) for c in counts], named
    stack = Resamples(matrices[0]._counts, *np.indices((3, 4)).reshape(2, -1), counts.reshape(2, -1).astype(float))
    expected = [getattr(cm, metric)(**arguments) for cm in matrices]
    assert getattr(stack, metric)(**arguments) == pytest.approx(expected, nan_ok=True)


def test_the_bootstrap_is_seeded_and_near_wilson_on_a_proportion():
    found = CARET.interval("accuracy", method="bootstrap")
    assert (
        found
        == CARET.interval("accuracy", method="bootstrap")
        != CARET.interval("accuracy", method="bootstrap", seed=1)
    )
    assert found[1:3] == pytest.approx(CARET.interval("accuracy")[1:3], abs=0.003)


def test_top_k_is_a_proportion():
    cm = ct.count([1, 2, 0], scores=[[3, 2, 1]] * 3, top_k=2)
    assert cm.interval("top_2_accuracy")[1:3] == pytest.approx(sms.proportion_confint(2, 3, method="wilson"))


def test_weights_are_refused_unless_they_are_frequencies():
    acc = ct.Accumulator(num_classes=2)
    acc.update([0, 1], [0, 1])
    acc.update([0, 0], [0, 1], sample_weight=[8, 3])
    rows = ct.ConfusionMatrix([[9, 3], [0, 1]])
    for cm in (acc.compute(), ct.Accumulator().merge(acc).compute(), ct.count([], []) + acc.compute()):
        with pytest.raises(ValueError, match="frequencies=True"):
            cm.interval("accuracy")
        with pytest.raises(ValueError, match="frequencies=True"):
            cm.baseline_test()
        assert cm.interval("mcc", frequencies=True) == rows.interval("mcc")
    with pytest.raises(ValueError, match="not whole numbers"):
        ct.count([0], [0], sample_weight=[0.5]).interval("accuracy", frequencies=True)


def test_margins_serve_every_method_but_the_bootstrap():
    margins, cells = (ct.count([0, 1, 2, 2], [0, 2, 2, 1], keep=keep) for keep in ("margins", "cells"))
    assert margins.interval("balanced_accuracy") == cells.interval("balanced_accuracy")
    with pytest.raises(ValueError, match="The bootstrap needs the K x K cells"):
        margins.interval("macro_f1")


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        ("recall", {}, "has a value for each class"),
        ("auc", {}, "There is no metric 'auc'"),
        ("tp", {"label": 1}, "is a count"),
        ("mcc", {"method": "wilson"}, "does not apply to MCC. Use 'bootstrap'"),
        ("mcc", {"label": 1}, "no option 'label'"),
        ("accuracy", {"level": 95}, "level is 95"),
    ],
)
def test_bad_arguments_are_named(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        CARET.interval(metric, **arguments)


def test_imagenet_is_corrected_for_bias_in_little_memory(shared_data):
    cm = ct.count(*(np.load(shared_data / f"label-errors/imagenet_{side}.npy") for side in ("true", "pred")))
    tracemalloc.start()
    found = cm.interval("macro_f1", resamples=400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Macro F1 is biased low, so the interval leans upwards.
    assert 0.001 < found.estimate - found.low < found.high - found.estimate < 0.008
    assert peak < 500e6


@given(st.integers(1, 10**11), st.floats(1e-9, 1 - 1e-9), st.floats(-30, 30))
@example(5, 0.5, 0)
@example(60, 0.999, 1)
def test_the_binomial_tail_equals_scipys(rows, rate, deviations):
    hits = min(max(round(rows * rate + deviations * (rows * rate * (1 - rate)) ** 0.5), 0), rows)
    expected = scipy.stats.binom.sf(hits - 1, rows, rate)
    assert at_least(hits, rows - hits, rate) == pytest.approx(expected, rel=1e-7, abs=1e-290)
