import tracemalloc
import warnings

import numpy as np
import pyarrow as pa
import pytest
import sklearn.exceptions
import sklearn.metrics
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from crosstally import metrics
from tests.helpers import run_python
from tests.optional import da, pl, torch

TRUTH, PRED = np.random.default_rng(0).integers(3, size=(2, 40))


@pytest.mark.slow
def test_scorers_work_in_searches_on_several_processes():
    data, model, scores = load_iris(return_X_y=True), DecisionTreeClassifier(max_depth=2, random_state=0), []
    for module in (metrics, sklearn.metrics):
        scorer = sklearn.metrics.make_scorer(module.f1_score, average="macro")
        search = GridSearchCV(model, {"max_depth": [1, 3]}, scoring=scorer, n_jobs=2, error_score="raise").fit(*data)
        scores.append([*search.cv_results_["mean_test_score"], *cross_val_score(model, *data, scoring=scorer)])
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("wrap", [pl.Series, pa.array, torch.tensor, lambda values: da.from_array(values, 7)])
def test_columns_of_other_libraries(wrap):
    assert metrics.classification_report(wrap(TRUTH), wrap(PRED)) == sklearn.metrics.classification_report(TRUTH, PRED)


@pytest.mark.parametrize("average", ["macro", "samples"])
def test_multilabel_tables_in_dask(average):
    tables = [side.reshape(10, 4) > 0 for side in (TRUTH, PRED)]
    options = {"average": average, "sample_weight": np.arange(10), "zero_division": 0}
    lazy = [da.from_array(table, 3) for table in tables]
    assert metrics.f1_score(*lazy, **options) == pytest.approx(sklearn.metrics.f1_score(*tables, **options))


@pytest.mark.parametrize("category", [sklearn.exceptions.UndefinedMetricWarning, metrics.UndefinedMetricWarning])
def test_either_filter_catches_the_warning_at_the_callers_line(category):
    with pytest.warns(category) as caught:
        metrics.precision_score([0, 1], [0, 0])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="ignore", category=category):
        assert metrics.precision_score([0, 1], [0, 0]) == 0


def test_it_runs_without_scikit_learn():
    code = """
        import sys, warnings; sys.modules["sklearn"] = None
        from crosstally.metrics import precision_score
        with warnings.catch_warnings(record=True) as caught:
            print(precision_score([0, 1], [0, 0]), caught[0].category.__name__)
    """
    assert run_python(code) == "0.0 UndefinedMetricWarning"


@pytest.mark.slow
def test_a_hundred_thousand_classes_need_no_cells():
    labels = np.arange(100_000)
    tracemalloc.start()
    scores = [metrics.f1_score(labels, labels, average="macro"), metrics.balanced_accuracy_score(labels, labels)]
    scores += [metrics.matthews_corrcoef(labels, labels), metrics.cohen_kappa_score(labels, labels)]
    cells = metrics.confusion_matrix(labels, labels // 2, labels=[1, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (scores, cells.tolist(), peak < 100e6) == ([1] * 4, [[0, 1], [0, 1]], True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.accuracy_score([0, 1], [0, 0], sample_weight=[2, -1]), r"sample_weight\[1\] is -1"),
        (lambda: metrics.confusion_matrix([0, 1], [0, 1], labels=[0, 1, 1]), "duplicate 1"),
        (lambda: metrics.f1_score([0, 1], [0, 1], labels=["cat"], average="macro"), "mix text and numbers"),
        (lambda: metrics.accuracy_score(["1", 2], ["1", "2"]), "mix text and numbers"),
        (lambda: metrics.accuracy_score(["a", np.nan], ["a", "nan"]), r"y_true\[1\] is missing"),
        (lambda: metrics.f1_score([[-1, 1]], [[1, -1]], average="micro"), "only 0 and 1"),
        (lambda: metrics.confusion_matrix([0, 0], [0, 0], sample_weight=[2**62] * 2), "limit of int64"),
    ],
)
def test_what_scikit_learn_lets_through_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_mcc_of_huge_counts_does_not_cancel():
    assert metrics.matthews_corrcoef([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[10**9, 3, 2, 5]) == pytest.approx(
        0.6681531023088945, abs=1e-15
    )
