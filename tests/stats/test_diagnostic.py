import math

import pytest

import crosstally as ct

SCAN = ct.ConfusionMatrix([[231, 27], [32, 54]], labels=["abnormal", "normal"])


def flat(cm=SCAN, **options):
    return " ".join(cm.diagnostic_report(**{"positive": "abnormal", **options}).split())


def test_each_figure_has_its_fraction_and_interval():
    report = flat(method="exact")
    assert "test + 231 32 test - 27 54" in report
    assert "Sensitivity 89.53% 231/258 85.14% to 92.99% Specificity 62.79% 54/86 51.70% to 72.98%" in report
    assert "Positive predictive value 87.83% 231/263" in report
    assert "Positive likelihood ratio 2.406 1.823 to 3.176" in report


def test_predictive_values_follow_bayes_rule_with_logit_intervals():
    ppv, npv = SCAN.predictive_values(0.25, positive="abnormal")
    se, sp = 231 / 258, 54 / 86
    assert ppv.estimate == pytest.approx(se * 0.25 / (se * 0.25 + (1 - sp) * 0.75))
    assert npv.estimate == pytest.approx(sp * 0.75 / (sp * 0.75 + (1 - se) * 0.25))
    logit, margin = math.log(npv.estimate / (1 - npv.estimate)), 1.959964 * math.sqrt(se / 27 + (1 - sp) / 54)
    assert npv[1:3] == pytest.approx([1 / (1 + math.exp(side * margin - logit)) for side in (1, -1)])
    assert f"PPV at a prevalence of 25% {ppv.estimate:.2%}" in flat(prevalence=0.25)


def test_without_a_reference_standard_there_is_only_agreement():
    report = flat(reference=False)
    assert "Positive percent agreement 89.53% 231/258" in report
    assert "Negative percent agreement 62.79% 54/86" in report
    assert not any(word in report.lower() for word in ("sensitivity", "specificity", "predictive", "likelihood"))


def test_no_result_never_counts_as_a_right_one():
    report = flat(ct.ConfusionMatrix([[8, 0], [0, 9]], unanswered=[2, 1]), positive=None)
    assert "Sensitivity 90.00% 9/10" in report
    assert "Specificity 80.00% 8/10" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": None}, "Pass positive="),
        ({"prevalence": 5}, "prevalence is 5"),
        ({"prevalence": 0.1, "reference": False}, "need a reference standard"),
        ({"cm": ct.count([0, 1, 2], [0, 1, 2])}, "two classes, not 3"),
    ],
)
def test_nothing_is_guessed(options, message):
    with pytest.raises(ValueError, match=message):
        flat(**options)
