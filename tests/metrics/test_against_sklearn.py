"""Every function gives scikit-learn's result, type, exception type and warning categories."""

import inspect
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from crosstally import metrics
from tests.helpers import slow_except

FUNCTIONS = [name for name in metrics.__all__ if name.islower()]
#: Those that take predicted labels. test_scores.py has the rest.
NAMES = [name for name in FUNCTIONS if not re.search("auc|curve|average_precision|top_k|log_loss|brier", name)]
CLASSES = [[0, 1, 2, 3], [1, -1, 70_000, 5], [1.0, 0.0, 4.0, 2.0], ["b", "a", "a long class name", "c"], [True, False]]
CONTAINERS = [list, np.array, pd.Series, pd.Categorical, lambda values: np.array(values)[:, None]]
OPTIONS = {
    "average": [None, "binary", "micro", "macro", "weighted", "samples", "mean"],
    "zero_division": ["warn", "warn", 0, 1.0, np.nan, 0.5],
    "beta": [0, 0.5, 2, np.inf, -1],
    "adjusted": [False, True],
    "samplewise": [False, True],
    "output_dict": [False, True],
    "digits": [0, 2, 13],
    "weights": [None, "linear", "quadratic"],
    "replace_undefined_by": [np.nan, 1.0, 0.0, {"LR+": np.inf, "LR-": 0.0}],
    "warn_for": [("precision",), ["recall", "f-score"]],
    "target_names": [None, None, ["x", "y"], ["x", "y", "z"]],
    "normalize": [True, False, None, "true", "pred", "all"],
}


def outcome(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **options)
        except (ValueError, TypeError) as error:
            return type(error), set()
    # Its likelihood ratios leak NumPy's warning about 0/0, beside their own.
    leaked = {RuntimeWarning} if function.__name__ == "class_likelihood_ratios" else set()
    return result, {warning.category for warning in caught} - leaked


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        ours, theirs = tuple(ours.values()), tuple(theirs.values())
    if isinstance(ours, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, float | np.ndarray):
        np.testing.assert_allclose(ours, theirs, atol=1e-12, strict=True)
    else:
        assert ours == theirs


def check(data, name, truth, pred, rows, classes):
    parameters = inspect.signature(getattr(metrics, name)).parameters
    # Quarters add up exactly in any order, so the reports' rounding cannot differ.
    weights = [
        st.lists(amounts, min_size=rows, max_size=rows)
        for amounts in (st.integers(0, 3), st.sampled_from([0.0, 0.25, 1.5]))
    ]
    choices = {key: st.sampled_from(values) for key, values in OPTIONS.items()} | {
        "labels": st.lists(st.sampled_from(classes), unique=True, min_size=1),
        "pos_label": st.sampled_from([1, *classes]),
        "sample_weight": st.one_of(weights),
    }
    choices = {key: values for key, values in choices.items() if key in parameters}
    needed = {key: choices.pop(key) for key in ("beta", "average") if key in choices}
    options = data.draw(st.fixed_dictionaries(needed, optional=choices))
    ours, theirs = (outcome(getattr(module, name), truth, pred, **options) for module in (metrics, sklearn.metrics))
    assert_same(ours[0], theirs[0])
    assert ours[1] == theirs[1]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_signature(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters.values() for module in (metrics, sklearn.metrics)
    )
    assert [(p.name, p.kind, repr(p.default)) for p in ours] == [(p.name, p.kind, repr(p.default)) for p in theirs]


@pytest.mark.parametrize("name", slow_except(NAMES, "confusion_matrix", "f1_score", "accuracy_score"))
@settings(max_examples=150)
@given(
    st.data(), st.sampled_from(CLASSES), st.sampled_from([1, 2, 2, 3]), st.integers(0, 9), st.sampled_from(CONTAINERS)
)
def test_labels(name, data, classes, used, rows, container):
    truth, pred = (data.draw(st.lists(st.sampled_from(classes[:used]), min_size=rows, max_size=rows)) for _ in range(2))
    check(data, name, container(truth), container(pred), rows, classes)


@pytest.mark.parametrize("name", slow_except(NAMES, "confusion_matrix", "f1_score", "accuracy_score"))
@given(st.data(), st.integers(1, 5), st.integers(2, 4), st.sampled_from("?if"))
def test_multilabel_tables(name, data, rows, width, dtype):
    forms = st.sampled_from([np.array, np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array])
    truth, pred = (data.draw(forms)(data.draw(arrays(bool, (rows, width))).astype(dtype)) for _ in range(2))
    check(data, name, truth, pred, rows, [0, 1, 2, 3])


@pytest.mark.parametrize("name", ["accuracy_score", "confusion_matrix", "classification_report"])
@pytest.mark.parametrize(
    ("truth", "pred"),
    [
        ([0, 1], [0]),
        ([0, 1], [0.2, 0.7]),
        ([0, 1], [0, np.nan]),
        ([0, 1], ["0", "1"]),
        ([b"a"], [b"a"]),
        (np.array([0, 1], object), [0, 1]),
        ([0, 1], [[0, 1], [1, 0]]),
        ([[0, 1], [2, 3]], [[0, 1], [2, 3]]),
        (np.zeros((2, 2, 2)), np.zeros((2, 2, 2))),
        ("ab", "ab"),
        (None, [1]),
    ],
    ids=str,
)
def test_bad_input_raises_the_same_type(name, truth, pred):
    ours, theirs = (outcome(getattr(module, name), truth, pred)[0] for module in (metrics, sklearn.metrics))
    assert ours is theirs
    assert issubclass(ours, Exception)
