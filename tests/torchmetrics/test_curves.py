"""The drop-in's exact curves, against scikit-learn on scores that were never rounded."""

from contextlib import nullcontext

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from torchmetrics import classification as theirs

from crosstally.torchmetrics import classification as ours
from tests.torchmetrics.cases import as_on_a_device, close, same

pytestmark = pytest.mark.parametrize("place", [nullcontext, as_on_a_device])


def in_batches(metric, preds, target, rows):
    for batch in zip(preds.split(rows), target.split(rows), strict=True):
        metric.update(*batch)
    return metric.compute()


@pytest.mark.parametrize("name", ["BinaryAUROC", "BinaryAveragePrecision"])
@pytest.mark.parametrize("logits", [[40, 41, 42, 43], [-3, 0.2, 0.4, 5], [-400, -300, 300, torch.inf]])
@pytest.mark.parametrize("rows", [1, 4])
def test_logits_rank_as_they_are_in_any_batches(place, name, logits, rows):
    with place():
        assert in_batches(getattr(ours, name)(), torch.tensor(logits).float(), torch.tensor([0, 0, 1, 1]), rows) == 1


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    scale=st.sampled_from([1, 60]),
    rows=st.sampled_from([1, 7, 50]),
    dtype=st.sampled_from([torch.bfloat16, torch.float32, torch.float64]),
)
def test_binary_curves_equal_scikit_learn(place, seed, scale, rows, dtype):
    random = torch.Generator().manual_seed(seed)
    logits = (torch.randint(-20, 20, (50,), generator=random) / 10 * scale).to(dtype)
    target = torch.cat([torch.arange(2), torch.randint(2, (48,), generator=random)])
    oracle = target.numpy(), logits.double().numpy()
    with place():
        assert in_batches(ours.BinaryAUROC(), logits, target, rows) == pytest.approx(roc_auc_score(*oracle))
        partial = in_batches(ours.BinaryAUROC(max_fpr=0.3), logits, target, rows)
        precision = in_batches(ours.BinaryAveragePrecision(), logits, target, rows)
        *rates, thresholds = in_batches(ours.BinaryROC(), logits, target, rows)
    assert partial == pytest.approx(roc_auc_score(*oracle, max_fpr=0.3))
    assert precision == pytest.approx(average_precision_score(*oracle))
    *expected, cuts = map(torch.tensor, roc_curve(*oracle, drop_intermediate=False))
    close(rates, expected, check_dtype=False)
    close(thresholds, cuts.to(dtype).sigmoid())


def test_classes_whose_softmax_is_rounded_to_one_are_still_ranked(place):
    logits = torch.tensor([[0, 200.0, 0], [0, 210, 0], [0, 220, 0], [0, 230, 0], [0, 190, 90]])
    target = torch.tensor([0, 0, 1, 1, 2])
    with place():
        assert in_batches(ours.MulticlassAUROC(3, average=None), logits, target, 2).tolist() == pytest.approx(
            [2 / 3, 1, 1]
        )
        fpr, tpr, _ = in_batches(ours.MulticlassROC(3), logits, target, 2)
    assert torch.trapezoid(tpr[1], fpr[1]) == 1


def test_a_nan_is_the_highest_score_in_any_order(place):
    preds = torch.tensor([torch.nan, torch.nan, 0.3, 0.8])
    with place():
        found = [ours.BinaryAUROC()(preds, torch.tensor(target)) for target in ([0, 1, 0, 1], [1, 0, 0, 1])]
    assert found == [0.625, 0.625]


def test_the_rows_are_copied(place):
    metric, logits = ours.BinaryAUROC(), torch.tensor([-2.0, 3.0])
    with place():
        metric.update(logits, torch.tensor([0, 1]))
        logits.neg_()
        assert metric.compute() == 1


@pytest.mark.parametrize("how", ["checkpoint", "merge"])
@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("BinaryAUROC", {"ignore_index": 2}, (40,)),
        ("BinaryAUROC", {"ignore_index": 2, "thresholds": 30}, (40,)),
        ("MulticlassAveragePrecision", {"num_classes": 3}, (40, 3)),
        ("MulticlassROC", {"num_classes": 3, "average": "micro"}, (40, 3)),
    ],
)
def test_probabilities_that_torchmetrics_has_stored_go_with_new_logits(place, name, options, shape, how):
    random = torch.Generator().manual_seed(0)
    logits, target = torch.randn(shape, generator=random), torch.randint(3, (40,), generator=random)
    old, new = getattr(theirs, name)(**options), getattr(ours, name)(**options)
    old.persistent(True)
    old.update(logits[:20], target[:20])
    if how == "merge":
        new.merge_state(old)
    else:
        new.load_state_dict(old.state_dict())
    old.update(logits[20:], target[20:])
    with place():
        new.update(logits[20:], target[20:])
        close(new.compute(), old.compute())


def test_many_scores_and_thresholds_give_the_same_matrices(place):
    random = torch.Generator().manual_seed(0)
    batch = torch.randint(200, (2**16,), generator=random) / 199, torch.randint(2, (2**16,), generator=random)
    found, expected = ours.BinaryAUROC(thresholds=200), theirs.BinaryAUROC(thresholds=200)
    expected.update(*batch)
    with place():
        found.update(*batch)
    same(found.confmat, expected.confmat)


def test_integer_predictions_are_scores(place):
    with place():
        close(ours.BinaryAUROC()(torch.tensor([0, 1, 1, 0]), torch.tensor([0, 1, 0, 0])), torch.tensor(5 / 6))


def test_the_curves_of_many_ordinary_logits_have_the_points_of_torchmetrics(place):
    torch.manual_seed(0)
    batch = torch.rand(20_000, 5).log_softmax(1), torch.randint(5, (20_000,))
    with place():
        close(ours.MulticlassROC(5)(*batch), theirs.MulticlassROC(5)(*batch))


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("BinaryRecallAtFixedPrecision", {"min_precision": 0.4}, (60,)),
        ("MulticlassAUROC", {"num_classes": 3}, (60, 3)),
        ("MulticlassPrecisionRecallCurve", {"num_classes": 3, "average": "micro"}, (60, 3)),
    ],
)
def test_both_libraries_read_our_checkpoint_and_states(place, name, options, shape):
    torch.manual_seed(0)
    metric = getattr(ours, name)(**options, ignore_index=-1)
    metric.persistent(True)
    with place():
        expected = in_batches(metric, torch.randn(shape), torch.randint(-1, options.get("num_classes", 2), (60,)), 25)
    for library in (ours, theirs):
        loaded, merged = (getattr(library, name)(**options, ignore_index=-1) for _ in range(2))
        loaded.load_state_dict(metric.state_dict(), strict=library is ours)
        merged.merge_state(metric.metric_state)
        for each in (loaded, merged):
            each._update_count = 1
            close(each.compute(), expected)


def test_a_subclass_finds_the_states_of_torchmetrics(place):
    class MeanScore(ours.BinaryAUROC):
        def compute(self):
            return torch.cat(self.preds).mean()

    class Appending(ours.BinaryAUROC):
        def update(self, preds, target):
            self.preds.append(preds)
            self.target.append(target)

    with place():
        assert MeanScore(ignore_index=-1)(torch.tensor([-9.0, 9.0, 9.0]), torch.tensor([0, 1, -1])).item() == 0.5
        assert in_batches(Appending(), torch.tensor([0.2, 0.7]), torch.tensor([0, 1]), 1) == 1
