"""The drop-in's functions of scores, against scikit-learn's."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as theirs

from crosstally import metrics as ours


def assert_alike(name, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        found, expected = (getattr(module, name)(*arguments, **options) for module in (ours, theirs))
    for one, other in zip(found, expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]:
        np.testing.assert_allclose(one, other, rtol=1e-11, atol=1e-12)


def draw(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(classes), random.integers(classes, size=random.integers(40)))
    scores = softmax(random.normal(size=(len(truth), classes)).round(random.choice([0, 5])), axis=1)
    return truth, scores, [None, random.integers(1, 4, len(truth)), random.random(len(truth))][random.integers(3)]


@given(st.integers(0, 2**32), st.booleans())
def test_two_classes(seed, drop):
    truth, scores, weights = draw(seed, 2)
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
        is_safe = weights is None or weights.dtype.kind == "i"
        assert_alike(
            name,
            np.array(["a", "b"])[truth],
            scores[:, 0],
            pos_label="a",
            sample_weight=weights,
            drop_intermediate=drop and is_safe,
        )
    for name in ("roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss", "top_k_accuracy_score"):
        assert_alike(name, 2 * truth - 1, scores[:, 1], sample_weight=weights, **{"k": 1} if "top" in name else {})
    assert_alike("roc_auc_score", truth, scores[:, 1], sample_weight=weights, max_fpr=0.3)
    assert_alike("auc", *theirs.precision_recall_curve(truth, scores[:, 1])[1::-1])


@pytest.mark.slow
@given(st.integers(0, 2**32), st.sampled_from([None, "macro", "weighted", "micro"]))
def test_several_classes(seed, average):
    truth, scores, weights = draw(seed, 4)
    assert_alike("roc_auc_score", truth, scores, multi_class="ovr", average=average, sample_weight=weights)
    assert_alike("roc_auc_score", truth, scores, multi_class="ovo", average="weighted" if average else "macro")
    assert_alike("average_precision_score", truth, scores, average=average, sample_weight=weights)
    assert_alike("average_precision_score", np.eye(4)[truth], scores, average="samples", sample_weight=weights)
    for name in ("log_loss", "brier_score_loss", "top_k_accuracy_score"):
        assert_alike(name, np.array(list("abcd"))[truth], scores, sample_weight=weights)


def test_a_name_that_is_lacking_points_to_scikit_learn():
    with pytest.raises(ImportError, match=r"import it from sklearn\.metrics"):
        from crosstally.metrics import r2_score  # noqa: F401
    assert not hasattr(ours, "r2_score")
