"""Reports, pages and advice say what the numbers are."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import crosstally as ct

TRUTH, PRED = np.arange(16) % 2, np.arange(16) // 3 % 2
WEIGHTS = np.arange(16) * 50.0 + 1


@pytest.mark.parametrize("weights", [WEIGHTS, WEIGHTS.astype(int), WEIGHTS + 0.5])
def test_rows_and_weight_each_have_their_name(weights, backend):
    truth, where = np.where(np.arange(16) == 0, -1, TRUTH), np.arange(16) != 1
    pred = [None if at in (2, 3) else label for at, label in enumerate(PRED)]
    options = {"ignore_index": -1, "invalid": "drop", "backend": backend}
    rows = {"sample_weight": weights, "where": where}
    acc = ct.Accumulator(**options)
    for part in (slice(5), slice(5, 16)):
        acc.update(truth[part], pred[part], sample_weight=weights[part], where=where[part])
    groups = ct.count_by(truth, pred, by=TRUTH, **rows, **options)
    results = [ct.count(truth, pred, **rows, **options), acc.compute(), groups.total()]
    results += [ct.sweep(truth, np.array(pred, float), **rows, **options), pickle.loads(pickle.dumps(results[0]))]
    results.append(ct.compare(truth, pred, TRUTH, frequencies=False, **rows, **options).matrix_b)
    expected = f"12 rows, total weight {int(weights[4:].sum()):,}"
    for result in results:
        assert expected in repr(result)
        assert result.report().startswith(expected)
    assert expected in repr(groups)
    assert "rows" not in repr(groups[0])
    assert repr(results[0] + ct.count([0], [1], ignore_index=-1)).startswith("<ConfusionMatrix: 13 rows")
    assert results[0].to_dict()["rows"] == 12


def test_the_page_of_a_sweep_by_slice_has_the_chosen_threshold(cli, folder):
    pd.DataFrame({"y": TRUTH, "s": TRUTH * 0.25 + PRED / 8, "g": PRED}).to_csv("t.csv")
    cli("sweep", "t.csv", "--truth=y", "--score=s", "--by=g", "--best=f1", "--html=page.html")
    chosen = (folder / "page.html").read_text().partition("At the chosen threshold, 0.25:")[2]
    assert "Balanced accuracy" in chosen
    assert "(pooled)" in chosen


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame([[5, 1], [2, 7]], ["Actual No", "Actual Yes"], ["Predicted No", "Predicted Yes"]),
        pd.DataFrame([[5, 1], [7, 2]], ["a", "b"], ["a", "c"]),
    ],
)
def test_the_advice_for_a_frame_of_counts_keeps_them(frame):
    with pytest.raises(ct.InputError) as caught:
        ct.ConfusionMatrix(frame)
    assert (
        ct.ConfusionMatrix(eval(re.search(r"counts\.\w+\(.*\)", str(caught.value))[0], {"counts": frame})).total == 15
    )


def test_a_command_without_slices_adds_the_metrics_that_are_named(cli):
    truth, pred = np.random.default_rng(0).integers(4, size=(2, 200))
    pd.DataFrame({"y": truth, "p": pred}).to_csv("t.csv")
    expected = sklearn.metrics.cohen_kappa_score(truth, pred, weights="quadratic")
    command = ("score", "t.csv", "--truth=y", "--pred=p", "--metric=quadratic_kappa,recall", "--label=2")
    assert re.search(rf"Quadratic kappa +{expected:.4f} +\S+ to \S+\nRecall of 2", cli(*command))
    found = json.loads(cli(*command, "--json"))
    assert found["quadratic_kappa"] == found["scores"]["quadratic_kappa"]["score"] == pytest.approx(expected)


def test_to_dict_passes_arguments_on():
    truth, pred = list("OOOABAB"), list("OOAABOA")
    expected = sklearn.metrics.f1_score(truth, pred, labels=["A", "B"], average="micro")
    found = ct.count(truth, pred).to_dict(["micro_f1", "accuracy"], exclude="O")
    assert found == pytest.approx({"micro_f1": expected, "accuracy": 4 / 7})
