"""Every metric against exact fractions, and against scikit-learn."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import crosstally as ct
from crosstally._scoring import overall, per_class
from crosstally._scoring.class_metrics import ClassMetrics
from crosstally._scoring.outcomes import Outcomes


def ratio(a, b):
    return Fraction(a, b) if b else math.inf if a else math.nan


PER_CLASS = {
    "precision": lambda tp, fp, fn, tn: ratio(tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: ratio(tp, tp + fn),
    "sensitivity": lambda tp, fp, fn, tn: ratio(tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: ratio(tn, tn + fp),
    "dice": lambda tp, fp, fn, tn: ratio(2 * tp, 2 * tp + fp + fn),
    "npv": lambda tp, fp, fn, tn: ratio(tn, tn + fn),
    "lift": lambda tp, fp, fn, tn: ratio(tp * (tp + fp + fn + tn), (tp + fp) * (tp + fn)),
    "selection_rate": lambda tp, fp, fn, tn: ratio(tp + fp, tp + fp + fn + tn),
    "false_positive_rate": lambda tp, fp, fn, tn: ratio(fp, tn + fp),
    "false_negative_rate": lambda tp, fp, fn, tn: ratio(fn, tp + fn),
    "f1": lambda tp, fp, fn, tn: ratio(2 * tp, 2 * tp + fp + fn),
    "fbeta": lambda tp, fp, fn, tn: ratio(5 * tp, 5 * tp + fp + 4 * fn),
    "iou": lambda tp, fp, fn, tn: ratio(tp, tp + fp + fn),
    "youden_j": lambda tp, fp, fn, tn: ratio(tp, tp + fn) + ratio(tn, tn + fp) - 1,
    "positive_likelihood_ratio": lambda tp, fp, fn, tn: ratio(tp * (fp + tn), fp * (tp + fn)),
    "negative_likelihood_ratio": lambda tp, fp, fn, tn: ratio(fn * (fp + tn), tn * (tp + fn)),
    "diagnostic_odds_ratio": lambda tp, fp, fn, tn: ratio(tp * tn, fp * fn),
    "support": lambda tp, fp, fn, tn: tp + fn,
    "tp": lambda tp, fp, fn, tn: tp,
    "fp": lambda tp, fp, fn, tn: fp,
    "fn": lambda tp, fp, fn, tn: fn,
    "tn": lambda tp, fp, fn, tn: tn,
}
OVERALL = [
    "accuracy",
    "error_rate",
    "balanced_accuracy",
    "g_mean",
    "mcc",
    "kappa",
    "majority_baseline",
    "chance_baseline",
]
counts = st.one_of(st.just(0), st.integers(0, 9), st.integers(0, 10**12), st.integers(10**15, 10**15 + 3))
#: K rows of K cells and one unanswered count.
tables = st.integers(1, 4).flatmap(
    lambda k: st.lists(st.lists(counts, min_size=k + 1, max_size=k + 1), min_size=k, max_size=k)
)


def matrix(table):
    return ct.ConfusionMatrix([row[:-1] for row in table], unanswered=[row[-1] for row in table])


def close(expected, absolute=0):
    return pytest.approx(np.array(expected, float), rel=1e-14, abs=absolute, nan_ok=True)


def test_no_per_class_metric_is_left_out():
    assert set(PER_CLASS) == {name for name in vars(ClassMetrics) if not name.startswith("_")}


@given(tables)
def test_per_class_metrics_equal_their_definitions(table):
    cm, total, outcomes = matrix(table), sum(map(sum, table)), []
    for k, row in enumerate(table):
        fp, fn = sum(other[k] for other in table) - row[k], sum(row) - row[k]
        outcomes.append((row[k], fp, fn, total - row[k] - fp - fn))
    for name, definition in PER_CLASS.items():
        arguments = [2] if name == "fbeta" else []
        expected, absolute = [definition(*outcome) for outcome in outcomes], 1e-15 * (name == "youden_j")
        assert getattr(cm, name)(*arguments) == close(expected, absolute), name
        assert getattr(cm, name)(*arguments, label=0) == close(expected[0], absolute), name


@given(tables)
def test_overall_metrics_are_exact_at_any_size(table):
    cm, k = matrix(table), len(table)
    rows, columns = [sum(row) for row in table], [sum(column) for column in zip(*table, strict=True)]
    total, right = sum(rows), sum(table[i][i] for i in range(k))
    if not total:
        return
    recalls = [Fraction(table[i][i], rows[i]) for i in range(k) if rows[i]]
    agreement = sum(r * c for r, c in zip(rows, columns, strict=False))
    spread = math.sqrt((total**2 - sum(r * r for r in rows)) * (total**2 - sum(c * c for c in columns)))
    assert cm.total == total
    assert cm.accuracy() == close(ratio(right, total))
    assert cm.error_rate() == close(ratio(total - right, total))
    assert cm.balanced_accuracy() == close(sum(recalls) / len(recalls))
    assert cm.g_mean() == pytest.approx(math.prod(recalls) ** (1 / len(recalls)), rel=1e-12)
    assert cm.kappa() == close(ratio(total * right - agreement, total**2 - agreement))
    assert cm.mcc() == close((total * right - agreement) / spread if spread else 0)
    for weights, power in (("linear", 1), ("quadratic", 2)):
        costs = {(i, j): (abs(i - j) if j < k else max(k - 1, 1)) ** power for i in range(k) for j in range(k + 1)}
        observed = sum(cost * table[i][j] for (i, j), cost in costs.items())
        expected = sum(cost * rows[i] * columns[j] for (i, j), cost in costs.items())
        assert cm.kappa(weights) == close(1 - ratio(observed * total, expected))


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.floats(0.01, 100)), min_size=1, max_size=25),
    st.sampled_from(["macro", "micro", "weighted"]),
    st.sampled_from([0, 1, np.nan]),
)
def test_weighted_averages_equal_scikit_learn(rows, average, zero_division):
    truth, pred, weights = map(np.array, zip(*rows, strict=True))
    cm = ct.count(truth, pred, num_classes=6, sample_weight=weights)
    options, data = {"average": average, "zero_division": zero_division}, {"y_pred": pred, "sample_weight": weights}
    with warnings.catch_warnings(action="ignore"):
        pairs = [
            (cm.recall(**options), sk.recall_score(truth, **data, **options)),
            (cm.fbeta(0.5, **options), sk.fbeta_score(truth, beta=0.5, **data, **options)),
            (cm.iou(average=average), sk.jaccard_score(truth, **data, average=average)),
            (cm.balanced_accuracy(), sk.balanced_accuracy_score(truth, **data)),
        ]
        if zero_division == zero_division:
            pairs.append((cm.precision(**options), sk.precision_score(truth, **data, **options)))
        if len(set(truth)) > 1 and len(set(pred)) > 1:
            kappa = sk.cohen_kappa_score(truth, pred, labels=range(6), weights="quadratic", sample_weight=weights)
            pairs += [
                (cm.mcc(), sk.matthews_corrcoef(truth, **data)),
                (cm.kappa("quadratic"), kappa),
                (cm.balanced_accuracy(True), sk.balanced_accuracy_score(truth, **data, adjusted=True)),
            ]
        else:
            pairs.append((cm.mcc(), 0))
    for ours, theirs in pairs:
        assert ours == pytest.approx(theirs, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("options", [{}, {"num_classes": 3}, {"keep": "margins"}])
def test_every_metric_of_no_rows_is_nan(options):
    cm = ct.count([], [], **options)
    assert all(math.isnan(getattr(cm, name)()) for name in OVERALL)
    for average in ("macro", "micro", "weighted"):
        assert math.isnan(cm.f1(average=average))
        assert math.isnan(cm.specificity(average=average))
    assert np.isnan(cm.recall()).all()
    assert math.isnan(ct.count([], []).kappa("linear"))


def test_other_averages_keep_nan_and_infinity():
    assert math.isnan(ct.count([0, 0], [0, 1]).specificity(average="macro"))
    assert ct.count([0, 1], [0, 1]).positive_likelihood_ratio(average="macro") == math.inf
    assert ct.count([0, 1, 2], [0, 1, 1], num_classes=9).specificity(average="micro") == 5 / 6


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_float_counts_does_not_matter(scale):
    cm = ct.ConfusionMatrix(np.array([[4, 1], [1, 4]]) * scale)
    assert (cm.mcc(), cm.kappa(), cm.kappa("linear")) == pytest.approx((0.6, 0.6, 0.6))


def test_formulas_carry_leading_axes():
    cells = np.random.default_rng(0).integers(9, size=(2, 3, 4, 4))
    hits = cells.diagonal(0, -2, -1)
    t = Outcomes.from_margins(hits, cells.sum(-1) - hits, cells.sum(-2) - hits, 0 * hits)
    one = ct.ConfusionMatrix(cells[1, 2])
    for name in OVERALL:
        assert getattr(overall, name)(t)[1, 2] == getattr(one, name)()
    assert overall.weighted_kappa(t, overall.by_distance(cells), 2)[1, 2] == one.kappa("quadratic")
    assert per_class.average(per_class.f1, t, "micro", t.actual > 0, 0)[1, 2] == one.f1(average="micro")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cm: cm.recall(label=1), r"label is 1, which is not among the classes \('a', 'b'\)"),
        (lambda cm: cm.recall(label="a", average="macro"), "not both"),
        (lambda cm: cm.recall(average="binary"), "average is 'binary'"),
        (lambda cm: cm.recall(zero_division="warn"), "zero_division is 'warn'"),
        (lambda cm: cm.fbeta(-1), "beta is -1"),
        (lambda cm: cm.kappa("cubic"), "weights is 'cubic'"),
        (lambda cm: cm.kappa("linear"), "needs the order of the classes"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(ct.count(["a", "b"], ["a", "a"]))
