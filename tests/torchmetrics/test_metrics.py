import copy
import pickle

import pytest
import torch
import torchmetrics
from torchmetrics import MetricCollection, classification, wrappers

import crosstally as ct
from crosstally.torchmetrics import ConfusionMetric, SweepMetric
from tests.gpu.watch import Watch

RANDOM = torch.Generator().manual_seed(0)
LOGITS, TARGET = torch.randn(3, 40, 5, 6, generator=RANDOM), torch.randint(-1, 5, (3, 40, 6), generator=RANDOM)


def test_results_equal_torchmetrics_for_each_batch_and_for_the_epoch():
    options = {"num_classes": 5, "ignore_index": -1}
    theirs = MetricCollection(
        {
            "accuracy": classification.MulticlassAccuracy(average="micro", **options),
            "macro_f1": classification.MulticlassF1Score(**options),
            "weighted_iou": classification.MulticlassJaccardIndex(average="weighted", **options),
            "mcc": classification.MulticlassMatthewsCorrCoef(**options),
            "quadratic_kappa": classification.MulticlassCohenKappa(weights="quadratic", **options),
            "top_3_accuracy": classification.MulticlassAccuracy(average="micro", top_k=3, **options),
        }
    )
    ours = ConfusionMetric(metrics=list(theirs), **options)
    for batch in zip(LOGITS, TARGET, strict=True):
        torch.testing.assert_close(ours(*batch), theirs(*batch), check_dtype=False, atol=1e-6, rtol=0)
    torch.testing.assert_close(ours.compute(), theirs.compute(), check_dtype=False, atol=1e-6, rtol=0)


def test_in_a_collection_each_metric_keeps_its_own_counts():
    metrics = {"all": ConfusionMetric(2, "accuracy"), "some": ConfusionMetric(2, "accuracy", ignore_index=0)}
    collection = MetricCollection({**metrics, "many": ConfusionMetric(2, ["mcc", "tp"])}).clone(prefix="val_")
    collection.update(torch.tensor([1]), torch.tensor([1]))
    collection.update(torch.tensor([1]), torch.tensor([0]))
    assert collection.compute() == {"val_all": 0.5, "val_some": 1, "val_mcc": 0, "val_tp_0": 0, "val_tp_1": 1}


def test_casting_the_model_leaves_the_counts_exact():
    model = torch.nn.ModuleDict({"metric": ConfusionMetric(2, ["tp"])})
    model["metric"].update(torch.ones(70_001, dtype=int), torch.ones(70_001, dtype=int))
    model.half().to(torch.bfloat16).type(torch.float16)
    assert model["metric"].compute()["tp_1"] == 70_001


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda metric: pickle.loads(pickle.dumps(metric))])
def test_copies_go_on_alone_and_merge(clone):
    metric = ConfusionMetric(2, threshold=0.5)
    metric(torch.tensor([0.7, 0.2]), torch.tensor([1.0, 1.0]))
    other = clone(metric)
    other(torch.tensor([0.9]), torch.tensor([1]))
    metric.merge_state(other)
    assert (metric.confusion_matrix().total, other.confusion_matrix().total) == (5, 3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_updates_inside_compiled_code():
    metric = ConfusionMetric(2, "accuracy")

    @torch.compile(backend="eager")
    def step(logits, target):
        metric.update(logits * 2, target)
        return metric(-logits, target)

    assert step(torch.eye(2), torch.tensor([0, 1])) == 0
    assert metric.compute() == 0.5


def test_a_wrapper_that_needs_state_tensors_is_refused():
    with pytest.raises(ValueError, match="full_state_update"):
        wrappers.Running(ConfusionMetric(2))


def test_counts_enter_a_checkpoint_on_request():
    saved, loaded = (torch.nn.ModuleDict({"metric": ConfusionMetric(2)}) for _ in range(2))
    saved["metric"].update(torch.tensor([1]), torch.tensor([0]))
    assert not saved.state_dict()
    saved["metric"].persistent(True)
    loaded.load_state_dict(saved.state_dict())
    assert loaded["metric"].confusion_matrix() == saved["metric"].confusion_matrix()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["f2"]}, "no metric 'f2'"),
        ({"num_classes": None}, "needs num"),
    ],
)
def test_bad_settings_fail_before_training(options, message):
    with pytest.raises(ValueError, match=message):
        ConfusionMetric(**{"num_classes": 2} | options)


def batches(labels=()):
    random = torch.Generator().manual_seed(0)
    return [
        (
            torch.rand(20, *labels or (3,), generator=random),
            torch.randint(2 if labels else 3, (20, *labels), generator=random),
        )
        for _ in range(3)
    ]


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("call", ["update", "forward"])
def test_multilabel_equals_torchmetrics(backend, call):
    ours = ConfusionMetric(
        num_labels=5, metrics=["macro_f1", "micro_precision", "recall", "accuracy"], threshold=0.5, backend=backend
    )
    kinds = torchmetrics.classification
    theirs = [
        kinds.MultilabelF1Score(5),
        kinds.MultilabelPrecision(5, average="micro"),
        kinds.MultilabelRecall(5, average=None),
        kinds.MultilabelAccuracy(5),
    ]
    for batch in batches((5,)):
        for metric in (ours, *theirs):
            getattr(metric, call)(*batch)
    assert torch.allclose(
        torch.stack(list(ours.compute().values())).float(), torch.hstack([each.compute() for each in theirs])
    )
    assert [cm.total for cm in ours.groups().values()] == [60] * 5


@pytest.mark.parametrize("groups", [[["a", "b"]], True, False])
def test_compute_groups_give_each_ones_value(groups):
    members = {"a": ConfusionMetric(3, "accuracy"), "b": ConfusionMetric(3, "macro_f1")}
    collection, alone = (
        torchmetrics.MetricCollection(members, compute_groups=groups),
        ConfusionMetric(3, ["accuracy", "macro_f1"]),
    )
    for _ in range(2):
        for call, batch in zip(("update", "forward", "update"), batches(), strict=True):
            getattr(collection, call)(*batch)
            alone.update(*batch)
            assert list(collection.compute().values()) == list(alone.compute().values())
        collection = pickle.loads(pickle.dumps(collection.clone().double()))
        collection(*batch)
        assert collection["b"].confusion_matrix().total == 80
        collection.reset()
        alone.reset()


def test_a_vector_for_each_class_and_merged_states():
    wrapped, other = (
        torchmetrics.ClasswiseWrapper(ConfusionMetric(2, "recall"), ["no", "yes"], "recall_"),
        ConfusionMetric(2, "recall"),
    )
    wrapped.update(torch.tensor([0, 0]), torch.tensor([0, 1]))
    other.update(torch.tensor([1]), torch.tensor([1]))
    wrapped.metric.merge_state(other.metric_state)
    assert wrapped.compute() == {"recall_no": 1, "recall_yes": 0.5}


def test_the_sweep_metric_equals_torchmetrics():
    ours, kinds = SweepMetric(["macro_roc_auc", "average_precision"], num_classes=3), torchmetrics.classification
    theirs = [kinds.MulticlassAUROC(3), kinds.MulticlassAveragePrecision(3, average=None)]
    for batch in batches():
        assert torch.allclose(
            torch.stack(list(ours(*batch).values())).float(), torch.hstack([each(*batch) for each in theirs])
        )
    assert torch.allclose(
        torch.stack(list(ours.clone().compute().values())).float(), torch.hstack([each.compute() for each in theirs])
    )


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_nan_logit_is_a_miss_with_one_warning(backend):
    batch = torch.tensor([[1.0, 0.0], [float("nan"), 0.0]]), torch.tensor([0, 0])
    metric = ConfusionMetric(2, "accuracy", backend=backend)
    metric.persistent(True)
    with pytest.warns(UserWarning, match="NaN score") as caught:
        assert [metric(*batch), metric(*batch), metric.compute()] == [0.5] * 3
    assert len(caught) == 1
    restored = ConfusionMetric(2, "accuracy", invalid="raise")
    restored.load_state_dict(metric.state_dict())
    assert restored.confusion_matrix().unanswered.tolist() == [2, 0]
    with pytest.raises(ct.InputError, match="NaN"):
        restored.update(*batch)
    with pytest.raises(ct.InputError, match="is 7"):
        metric(torch.tensor([7]), torch.tensor([0]))


def test_each_metric_gets_its_own_arguments_and_direction():
    preds, target = torch.tensor([0, 1, 1, 2, 0]), torch.tensor([0, 1, 2, 2, 1])
    found = ConfusionMetric(3, ["recall", "fbeta", "macro_iou", "mcc"], label=1, beta=2, exclude=[0])(preds, target)
    cm = ct.count(target, preds)
    expected = [cm.recall(label=1), cm.fbeta(2, label=1), cm.iou(average="macro", exclude=[0]), cm.mcc()]
    assert [value.item() for value in found.values()] == expected
    for name, best in (("accuracy", 1), ("error_rate", 0)):
        tracker = torchmetrics.MetricTracker(ConfusionMetric(3, name))
        for epoch in (preds, target):
            tracker.increment()
            tracker.update(epoch, target)
        assert tracker.best_metric(return_step=True) == (best, 1)


def test_calling_a_sweep_metric_makes_no_grid_for_the_batch():
    metric, batch = (
        SweepMetric("roc_auc", backend="torch"),
        (torch.tensor([0.1, 0.4, 0.35, 0.8]), torch.tensor([0, 0, 1, 1])),
    )
    metric(*batch)
    with Watch() as watch:
        assert metric(*batch) == 0.75
    assert watch.largest < 1000
