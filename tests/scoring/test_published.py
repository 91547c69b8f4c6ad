"""Figures that others have published."""

import json

import pandas as pd
import pytest

import crosstally as ct


def test_the_caret_manuals_table():
    cm = ct.ConfusionMatrix.from_binary(tp=183, fp=141, fn=13, tn=663)
    figures = [cm.accuracy(), cm.majority_baseline(), cm.kappa(), cm.balanced_accuracy()]
    figures += [metric(label=1) for metric in (cm.sensitivity, cm.specificity, cm.precision, cm.npv)]
    assert [round(figure, 4) for figure in figures] == [0.846, 0.804, 0.6081, 0.8792, 0.9337, 0.8246, 0.5648, 0.9808]


@pytest.mark.parametrize("weighted", [False, True])
def test_yardsticks_values(shared_data, count, weighted):
    folder = shared_data / "yardstick"
    two, many = pd.read_csv(folder / "two_class_example.csv"), pd.read_csv(folder / "hpc_cv.csv")
    two = count(two.truth, two.predicted, labels=["Class1", "Class2"], sample_weight=two.weight if weighted else None)
    many = count(many.obs, many.pred, labels=["VF", "F", "M", "L"], sample_weight=many.weight if weighted else None)
    overall = {"accuracy": "accuracy", "bal-accuracy": "balanced_accuracy", "kap": "kappa", "mcc": "mcc"}
    per_class = {"f_meas": "f1", "f_meas_beta_.5": "fbeta", "ppv": "precision"}

    def ours(metric, case):
        cm = two if case.endswith("binary") else many
        if metric in overall:
            return getattr(cm, overall[metric])(*case.split("_")[:-1])
        method = getattr(cm, per_class.get(metric, metric))
        arguments = [0.5] if metric.endswith(".5") else []
        return method(*arguments, label="Class1") if cm is two else method(*arguments, average=case)

    published = {
        (metric, case): value
        for metric, cases in json.loads((folder / "published_test_values.json").read_text()).items()
        for case, value in (cases.get("case_weight", {}) if weighted else cases).items()
        if case != "case_weight"
    }
    assert len(published) > 20
    assert {key: ours(*key) for key in published} == pytest.approx(published, rel=1e-12)


def test_yardsticks_pathology_table(shared_data):
    rows = pd.read_csv(shared_data / "yardstick/pathology.csv")
    cm = ct.count(rows.pathology, rows.scan)
    assert (cm.sensitivity(label="abnorm"), cm.specificity(label="abnorm")) == (231 / 258, 54 / 86)
