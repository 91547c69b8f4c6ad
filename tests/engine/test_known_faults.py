"""Inputs that other libraries get wrong, and examples that everyone should get right."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crosstally as ct


def u8(*values):
    return np.array(values, np.uint8)


def test_the_cell_index_does_not_wrap(count):
    cm = count(u8(19, 13, 0), u8(19, 13, 0), num_classes=20)
    assert np.argwhere(cm.counts).tolist() == [[0, 0], [13, 13], [19, 19]]


def test_counters_do_not_saturate(backend):
    acc = ct.Accumulator(num_classes=2, backend=backend)
    acc.update(np.ones(299, "u1"), np.ones(299, "u1"))
    assert acc.compute().total == 299
    acc.reset()
    acc.update(np.ones(2**24, "u1"), np.ones(2**24, "u1"))
    for _ in range(100):
        acc.update(u8(1), u8(1))
    assert acc.compute().counts[1, 1] == 16_777_316


def test_more_than_2_to_the_32_rows_in_one_cell():
    # Zero pages that are only read take no memory.
    zeros = np.zeros(2**32 + 5, "u1")
    assert ct.count(zeros, zeros, num_classes=10, backend="numba").counts[0, 0] == 4_294_967_301


def test_mcc_neither_overflows_nor_cancels():
    cm = ct.ConfusionMatrix(np.array([[4, 1], [1, 4]]) * 2**30)
    assert cm.mcc() == cm.kappa() == 0.6
    assert ct.ConfusionMatrix([[10**9, 3], [2, 5]]).mcc() == pytest.approx(0.6681531023088945, rel=3e-16)


def test_degenerate_predictors(count):
    assert count([1, 1, 1, 0], [1, 1, 1, 1]).mcc() == 0
    assert count([1, 1, 0], [0, 0, 1]).f1(label=1) == 0


def test_ignore_index_is_not_narrowed(count):
    assert count(u8(156, 1), u8(0, 1), num_classes=200, ignore_index=-100).accuracy() == 1 / 2


def test_an_ignored_class_is_not_averaged(count):
    assert count([0, 1, 1, 2, 2], [1, 1, 0, 2, 2], num_classes=3, ignore_index=0).recall(average="macro") == 3 / 4


def test_absent_classes_are_not_averaged(count):
    cm = count([0, 0, 3], [0, 3, 3], num_classes=5)
    assert (cm.recall(average="macro"), cm.f1(average="macro"), cm.iou(average="macro")) == (3 / 4, 2 / 3, 1 / 2)


def test_a_class_that_is_only_predicted(count):
    cm = count([0, 0, 1, 1], [0, 2, 1, 1])
    assert (cm.balanced_accuracy(), cm.recall(average="macro")) == (3 / 4, 1 / 2)


@pytest.mark.parametrize("invalid", ["raise", "wrong", "drop"])
@pytest.mark.parametrize(
    ("truth", "pred", "options", "message"),
    [
        ([0, 1], [0, 1], {"labels": [0, 1, 1]}, "duplicate 1"),
        ([0, 1], [0, 1], {"labels": ["cat", "dog"]}, r"\(int\).*\(str\)"),
        (["1", "2"], [1, 2], {}, r"\(str\).*\(int\)"),
        ([0, 0, 1], [0.1, 0.2, 0.9], {}, r"y_pred\[0\] is 0\.1.*scores="),
        ([0, 0, 1], np.float32([0.1, 0.2, 0.9]), {"num_classes": 2}, r"is 0\.1,.*scores="),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, r"sample_weight\[1\] is -1"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.nan], "num_classes": 2}, r"sample_weight\[1\] is nan"),
        ([0, 1], [0, 1], {"sample_weight": pa.array([1, None])}, r"sample_weight\[1\] is missing"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, "sample_weight has shape"),
    ],
)
def test_wrong_arguments_are_never_excused(count, invalid, truth, pred, options, message):
    with pytest.raises(ValueError, match=message):
        count(truth, pred, invalid=invalid, **options)


def test_out_of_range_is_an_error(count):
    with pytest.raises(ValueError, match=r"y_pred\[0\] is 3"):
        count([0, 1], [3, 1], num_classes=3)


def test_labels_match_by_value(count):
    assert count([0, 1, 2], [0.0, 1.0, 2.0]).accuracy() == 1
    truth, pred = (pd.Categorical(["a", "b"], categories=list(order)) for order in ("ab", "ba"))
    assert count(truth, pred).accuracy() == 1


def test_a_column_vector_does_not_broadcast(count):
    assert count([[0], [1]], [0, 1]).counts.tolist() == [[1, 0], [0, 1]]


def test_100_000_classes_need_no_cells(count):
    cm = count([0, 99_999], [0, 99_999], num_classes=100_000)
    assert (cm.f1(average="macro"), cm.mcc(), cm.kappa(), cm.has_cells) == (1, 1, 1, False)


def test_unparsable_answers_are_misses_and_no_class(count):
    cm = count(list("ABCD") * 5, [*list("ABCD") * 4, "A", "B", "C", "?"], labels=list("ABCD"), invalid="wrong")
    assert (cm.total, cm.accuracy(), cm.unanswered.tolist()) == (20, 0.95, [0, 0, 0, 1])


def test_40_right_of_50_is_80_percent(count):
    assert count([1] * 50, [1] * 40 + [0] * 10).accuracy() == 0.8


def test_never_predicting_snow(count):
    cm = count(["snow"] * 25 + ["no snow"] * 36_500, ["no snow"] * 36_525)
    assert (round(cm.accuracy(), 4), cm.balanced_accuracy()) == (0.9993, 0.5)
    report = " ".join(cm.report().split())
    assert "Accuracy 99.93% 99.90% to 99.95% majority baseline 99.93% (p = 1)" in report
    assert "Balanced accuracy 50.00% 49.99% to 56.66% chance 50.00%" in report
    assert "comes only from class imbalance: always predicting 'no snow' scores 99.93%" in report


def test_a_constant_majority_guess_scores_its_share(count):
    cm = count([0] * 15 + [1] * 60 + [2] * 25, [1] * 100)
    assert cm.accuracy() == cm.majority_baseline() == 0.6


def test_on_balanced_data_balanced_accuracy_is_accuracy(count):
    cm = count(np.arange(1000) % 4, np.random.default_rng(0).integers(4, size=1000))
    assert cm.balanced_accuracy() == pytest.approx(cm.accuracy())


def test_guessing_among_four_scores_about_a_quarter(count):
    cm = count(*np.random.default_rng(0).integers(4, size=(2, 100_000)))
    assert cm.accuracy() == pytest.approx(0.25, abs=0.005)
    assert cm.chance_baseline() == 0.25
