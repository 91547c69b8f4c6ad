"""The drop-in, against the installed torchmetrics."""

import copy
import inspect
import itertools
import pickle
from contextlib import nullcontext

import pytest
import torch
import torchmetrics
from hypothesis import assume, example, given, reject, settings
from hypothesis import strategies as st
from torchmetrics import classification as theirs

from crosstally.torchmetrics import classification as ours
from crosstally.torchmetrics import functional
from crosstally.torchmetrics._drop_in import counters
from crosstally.torchmetrics._drop_in.curves import Area, Curves
from tests.gpu.watch import Watch
from tests.helpers import run_python
from tests.test_torch import LOOPBACK
from tests.torchmetrics.cases import CLASSES, REPLACED, as_on_a_device, cases, close, is_exact_curve, same

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*NaN values found", "ignore:No (posi|nega)tive samples", "ignore:.*nan"
)


def test_every_name_is_there():
    assert ours.__all__ == list(theirs.__all__)
    assert (len(CLASSES), len(REPLACED) - len(CLASSES)) == (68, 23)
    for name in REPLACED:
        assert issubclass(getattr(ours, name), getattr(theirs, name))
        assert inspect.signature(getattr(ours, name)) == inspect.signature(getattr(theirs, name))
    assert type(ours.F1Score(task="multilabel", num_labels=3)) is ours.MultilabelF1Score
    assert ours.Accuracy("multiclass", num_classes=3).average == "micro"


def test_one_changed_import_is_enough():
    from crosstally.torchmetrics.classification.accuracy import BinaryAccuracy
    from crosstally.torchmetrics.functional.classification import binary_auroc, binary_hinge_loss
    from crosstally.torchmetrics.wrappers import Running

    import crosstally.torchmetrics as mirror
    from crosstally.torchmetrics import AUROC, MeanMetric, MetricCollection

    assert set(mirror.__all__) >= set(torchmetrics.__all__)
    assert all(hasattr(mirror, name) for name in mirror.__all__)
    assert all(hasattr(functional, name) for name in torchmetrics.functional.__all__)
    assert (AUROC, BinaryAccuracy) == (ours.AUROC, ours.BinaryAccuracy)
    assert (MeanMetric, MetricCollection) == (torchmetrics.MeanMetric, torchmetrics.MetricCollection)
    assert Running is torchmetrics.wrappers.Running
    assert binary_hinge_loss is torchmetrics.functional.classification.binary_hinge_loss
    assert pickle.loads(pickle.dumps(binary_auroc)) is mirror.functional.classification.binary_auroc
    batch = torch.arange(40.0, 44.0), torch.tensor([0, 0, 1, 1])
    assert binary_auroc(*batch) == mirror.functional.auroc(*batch, task="binary") == 1


def test_modules_that_torchmetrics_imports_on_demand_are_there():
    program = """if True:
    from crosstally.torchmetrics.functional.segmentation.mean_iou import mean_iou
    from crosstally.torchmetrics.functional import segmentation
    from crosstally.torchmetrics.segmentation import MeanIoU
    from crosstally.torchmetrics.classification.accuracy import *
    import crosstally.torchmetrics as mirror, torchmetrics

    assert MeanIoU is torchmetrics.segmentation.MeanIoU and segmentation.mean_iou is mean_iou
    assert BinaryAccuracy is mirror.classification.BinaryAccuracy and "Accuracy" in dir(mirror)
    try:
        import crosstally.torchmetrics.nothing
    except ModuleNotFoundError as error:
        print(error)
    """
    assert "crosstally.torchmetrics.nothing" in run_python(program)


def test_the_classes_descend_from_each_other_as_in_torchmetrics():
    for child, parent in itertools.product(CLASSES, repeat=2):
        assert len({issubclass(getattr(each, child), getattr(each, parent)) for each in (ours, theirs)}) == 1


def test_functions_take_and_refuse_what_their_classes_do_not():
    with pytest.raises(RuntimeError, match="Detected the following values"):
        functional.auroc(torch.tensor([0.1, 0.9]), torch.tensor([1, 2]), task="binary")
    preds, target = torch.tensor([[1, 1], [1, 0]])
    assert functional.negative_predictive_value(preds, target, "binary", zero_division=1) == 1
    assert functional.precision(1 - preds, target, "binary", zero_division=torch.nan).isnan()


def test_an_empty_batch_may_follow_a_compute_under_inference_mode():
    metric, labels = ours.MulticlassConfusionMatrix(3), torch.arange(3)
    metric.update(labels, labels)
    with torch.inference_mode():
        metric.compute()
    metric.update(labels[:0], labels[:0])
    assert metric.compute().trace() == 3


def outcome(compute, *arguments, **options):
    """torchmetrics has faults for some options, and those are not ours to test."""
    try:
        return compute(*arguments, **options)
    except (RuntimeError, IndexError):
        reject()


@settings(max_examples=600, deadline=None, derandomize=True)
@given(case=cases(), calls=st.booleans(), values_for_a_thread=st.sampled_from([1, 2**20]))
def test_results_and_states_equal_torchmetrics(case, calls, values_for_a_thread):
    name, options, batches = case
    found, expected = getattr(ours, name)(**options), getattr(theirs, name)(**options)
    agree = close if is_exact_curve(found) else same
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counters, "_VALUES_FOR_A_THREAD", values_for_a_thread)
        for batch in batches:
            of_the_batch = outcome(expected if calls else expected.update, *batch)
            agree((found if calls else found.update)(*batch), of_the_batch)
    result = outcome(expected.compute)
    agree(found.compute(), result)
    if not is_exact_curve(found):
        same({name: found.metric_state[name] for name in expected.metric_state}, expected.metric_state)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(case=cases())
def test_functions_equal_torchmetrics(case):
    name, options, (batch, *_) = case
    name = next(each for each in functional.classification.__all__ if each.replace("_", "") == name.lower())
    # Unlike its class, this function of torchmetrics also leaves out the label whose number is `ignore_index`.
    assume((name, options["ignore_index"]) != ("multilabel_jaccard_index", 0))
    their_function = getattr(torchmetrics.functional.classification, name)
    options = {key: value for key, value in options.items() if key in inspect.signature(their_function).parameters}
    expected = outcome(their_function, *batch, **options)
    close(getattr(functional.classification, name)(*batch, **options), expected)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(case=cases())
def test_the_operations_for_a_device_give_the_same(case):
    name, options, batches = case
    found, expected = getattr(ours, name)(**options), getattr(theirs, name)(**options)
    of_the_batch = outcome(expected, *batches[0])
    outcome(expected.update, *batches[1])
    result = outcome(expected.compute)
    with as_on_a_device():
        close(found(*batches[0]), of_the_batch, check_dtype=False)
        found.update(*batches[1])
        close(found.compute(), result)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(case=cases())
def test_neither_update_nor_forward_waits(case):
    """A meta tensor has no values, so anything that would have to wait for them raises."""
    name, options, batches = case
    metric = getattr(ours, name)(**options).to("meta")
    batch = [each.to("meta") for each in batches[0]]
    metric.update(*batch)
    if not isinstance(metric, Curves) or isinstance(metric, Area):
        assert metric(*batch).is_meta


@pytest.mark.parametrize(
    ("metric", "scores", "labels"),
    [
        (ours.MulticlassF1Score(19), (256, 19), (256,)),
        (ours.MulticlassF1Score(19, ignore_index=255), (8, 19, 512, 512), (8, 512, 512)),
        (ours.MulticlassAccuracy(1000, ignore_index=-100), (2**17, 1000), (2**17,)),
        (ours.MulticlassConfusionMatrix(19), (8, 512, 512), (8, 512, 512)),
        (ours.BinaryF1Score(), (4096,), (4096,)),
        (ours.MultilabelF1Score(7, ignore_index=-1), (4096, 7), (4096, 7)),
        (ours.BinaryAUROC(thresholds=200), (4096,), (4096,)),
    ],
)
def test_an_update_queues_few_operations(metric, scores, labels):
    target = torch.empty(labels, dtype=torch.int64, device="meta")
    preds = torch.empty(scores, device="meta", requires_grad=True)
    if isinstance(metric, ours.MulticlassConfusionMatrix):
        preds = target
    metric.to("meta").update(preds, target)
    with Watch() as watch:
        metric.update(preds, target)
    assert 0 < len(watch.operations) <= 15, watch.operations


@pytest.mark.parametrize("call", ["update", "forward"])
@pytest.mark.parametrize(
    ("name", "arguments", "preds", "target"),
    [
        ("MulticlassF1Score", [3], [0, 1, 2], [0, 255, 2]),
        ("MulticlassF1Score", [300], [0, -1, 2], [0, 1, 2]),
        ("MulticlassConfusionMatrix", [3], [0, 1.5, 2], [0, 1, 2]),
        ("BinaryRecall", [], [0.2, 0.7], [0, 2]),
        ("BinaryRecall", [], [0.2, 0.7], [0, 0.5]),
        ("BinaryAUROC", [], [0.2, 0.7, 0.1], [0, 1, 2]),
        ("MulticlassAUROC", [2, "macro", 5], [[0.2, 0.8], [0.5, 0.5]], [0, 2]),
    ],
)
def test_on_a_device_a_bad_label_raises_in_compute_until_reset(name, arguments, preds, target, call):
    metric = getattr(ours, name)(*arguments)
    with as_on_a_device():
        getattr(metric, call)(torch.tensor(preds), torch.tensor(target))
    metric.persistent(True)
    loaded, merged = (getattr(ours, name)(*arguments) for _ in range(2))
    loaded.load_state_dict(metric.state_dict())
    merged.merge_state(metric)
    for each in (metric, copy.deepcopy(metric), loaded, merged):
        each._update_count = 1
        with pytest.raises(RuntimeError, match=r"^1 values .* neither a class"):
            each.compute()
    metric.reset()
    assert "bad_rows" not in metric.state_dict()


def test_a_batch_that_is_refused_on_the_host_adds_nothing():
    metric = ours.BinaryStatScores()
    metric.update(torch.tensor([0.9, 0.1]), torch.tensor([1, 1]))
    with pytest.raises(RuntimeError, match="Detected"):
        metric.update(torch.rand(5000), torch.tensor([1] * 4999 + [2]))
    assert metric.compute().tolist() == [1, 0, 0, 1, 2]


def test_a_threshold_can_be_changed_between_updates():
    metric = ours.BinaryStatScores()
    for metric.threshold in (0.5, 0.8):
        metric.update(torch.tensor([0.7]), torch.tensor([1]))
    assert metric.compute().tolist() == [1, 0, 0, 1, 2]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("threshold", [0.0, 0.001, 0.3, 0.5, 0.9, 1.0])
def test_logits_next_to_the_threshold_fall_as_in_torchmetrics(dtype, threshold):
    logits = [torch.tensor(threshold, dtype=dtype).logit()]
    for direction in [-torch.inf] * 31 + [torch.inf] * 30:
        start = min(logits) if direction < 0 else max(logits)
        logits.append(start.nextafter(torch.tensor(direction, dtype=dtype)))
    batch = torch.stack([*logits, *torch.tensor([-200, 200], dtype=dtype)]), torch.ones(64, dtype=torch.int64)
    same(ours.BinaryStatScores(threshold)(*batch), theirs.BinaryStatScores(threshold)(*batch))


@pytest.mark.parametrize("how", ["update", "forward", "merge", "checkpoint"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("BinaryRecall", {}),
        ("BinaryStatScores", {"multidim_average": "samplewise"}),
        ("BinaryConfusionMatrix", {"ignore_index": -1}),
        ("MultilabelF1Score", {"num_labels": 2, "average": "none"}),
        ("MultilabelStatScores", {"num_labels": 2, "average": "none", "multidim_average": "samplewise"}),
        ("MultilabelJaccardIndex", {"num_labels": 2}),
        ("BinaryROC", {}),
        ("BinaryROC", {"thresholds": 20}),
        ("MultilabelAUROC", {"num_labels": 2}),
        ("MultilabelPrecisionRecallCurve", {"num_labels": 2, "thresholds": 20}),
    ],
)
def test_logits_are_decided_once_for_all_rows(name, options, how):
    random = torch.Generator().manual_seed(0)
    preds, target = torch.rand(8, 2, 5, generator=random), torch.randint(2, (8, 2, 5), generator=random)
    preds[4:] -= 0.5
    found, other = (getattr(ours, name)(**options) for _ in range(2))
    (found if how == "forward" else found.update)(preds[:4], target[:4])
    if how == "checkpoint":
        found.persistent(True)
        other.load_state_dict(found.state_dict())
        found = other
    (other.update if how == "merge" else found if how == "forward" else found.update)(preds[4:], target[4:])
    if how == "merge":
        other.merge_state(found)
        found = other
    close(found.compute(), getattr(theirs, name)(**options)(preds, target))


@pytest.mark.parametrize(
    ("name", "options", "preds", "target"),
    [
        ("BinaryAccuracy", {}, [0, 1], [0, 2]),
        ("BinaryAccuracy", {}, [0, 3], [0, 1]),
        ("BinaryAccuracy", {}, [0.5], [0, 1]),
        ("MultilabelAccuracy", {"num_labels": 3}, [[0, 1]], [[0, 1]]),
        ("MulticlassAccuracy", {"num_classes": 2}, [0, 1, 2], [0, 1, 1]),
        ("MulticlassConfusionMatrix", {"num_classes": 3}, [[0.5, 0.5]], [0]),
    ],
)
def test_bad_batches_get_torchmetrics_errors(name, options, preds, target):
    errors = []
    for module in (ours, theirs):
        with pytest.raises((RuntimeError, ValueError)) as caught:
            getattr(module, name)(**options).update(torch.tensor(preds), torch.tensor(target))
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_a_nan_does_not_turn_the_other_batches_into_logits():
    found, expected = ours.BinaryStatScores(), theirs.BinaryStatScores()
    for metric in (found, expected):
        metric.update(torch.tensor([0.2, 0.7]), torch.tensor([0, 1]))
        metric.update(torch.tensor([float("nan"), 0.9]), torch.tensor([0, 1]))
    same(found.compute(), expected.compute())


def test_a_row_of_no_dimensions_and_a_merge_with_torchmetrics_own():
    found, other = ours.BinaryConfusionMatrix(), theirs.BinaryConfusionMatrix()
    found.update(torch.tensor(0.9), torch.tensor(1))
    other.update(torch.tensor([0.9, 0.1]), torch.tensor([0, 0]))
    found.merge_state(other)
    assert found.compute().tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize("place", [nullcontext, as_on_a_device])
def test_a_nan_score_wins_as_in_torchmetrics(place):
    batch = torch.tensor([[0.0, float("nan"), 1.0], [2.0, 0.0, 1.0]]), torch.tensor([1, 0])
    with place():
        found = ours.MulticlassStatScores(3, average="none")(*batch)
    same(found, theirs.MulticlassStatScores(3, average="none")(*batch))


@pytest.mark.parametrize("options", [{}, {"multidim_average": "samplewise"}])
def test_checkpoints_copies_collections_and_wrappers(options):
    batch = torch.tensor([[0.2, 0.7], [0.9, 0.6]]), torch.tensor([[0, 1], [1, 0]])
    old, new = theirs.BinaryF1Score(**options), ours.BinaryF1Score(**options)
    old.persistent(True)
    old.update(*batch)
    new.load_state_dict(old.state_dict())
    for metric in (old, new := pickle.loads(pickle.dumps(copy.deepcopy(new)))):
        metric.update(*batch)
    same(new.compute(), old.compute())
    results = []
    for module in (ours, theirs):
        metrics = torchmetrics.MetricCollection([module.BinaryRecall(**options), module.Precision("binary", **options)])
        running = torchmetrics.wrappers.Running(module.BinaryAccuracy(), 2)
        for _ in range(3):
            metrics.update(*batch)
            running.update(*batch)
        results.append((metrics.compute(), running.compute(), len(metrics.compute_groups)))
    same(*results)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(case=cases())
@example(case=("BinaryF1Score", {"multidim_average": "samplewise"}, [(torch.rand(2, 3), torch.ones(2, 3).long())]))
def test_a_metric_can_be_scripted(case):
    name, options, batches = case
    metric = getattr(ours, name)(**options)
    assert isinstance(torch.jit.script(metric), torch.jit.ScriptModule)
    metric.update(*batches[0])
    assert isinstance(torch.jit.script(metric), torch.jit.ScriptModule)


@pytest.mark.slow
def test_two_ranks_decide_on_logits_together(tmp_path):
    (tmp_path / "ranks.py").write_text("""
import sys, torch
from torchmetrics import classification as theirs
from crosstally.torchmetrics import ConfusionMetric, classification as ours

def work(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    preds, target = torch.rand(27, 3, 2), torch.randint(2, (27, 3, 2))
    preds[10:] -= 0.5
    own = slice(10, None) if rank else slice(10)
    for name, arguments, truth in [
        ("BinaryRecall", [], target),
        ("BinaryRecall", [0.5, "samplewise"], target),
        ("MultilabelConfusionMatrix", [3], target),
        ("MulticlassF1Score", [3], target[:, 0]),
        ("BinaryAUROC", [], target),
        ("MulticlassAUROC", [3, "macro", 50], target[:, 0]),
    ]:
        metric, whole = getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments, sync_on_compute=False)
        metric.update(preds[own], truth[own])
        torch.testing.assert_close(metric.compute(), whole(preds, truth), msg=name)
    metric = ours.BinaryAUROC()
    if not rank:
        metric.update(torch.tensor([40.0, 41.0]), torch.tensor([0.0, 1.0]))
    assert metric.compute() == 1
    metric, restored = ConfusionMetric(2), ConfusionMetric(2, sync_on_compute=False)
    metric.persistent(True)
    metric.update(target[own, 0, 0], target[own, 0, 1])
    with metric.sync_context():
        restored.load_state_dict({name: value.clone() for name, value in metric.state_dict().items()})
    assert restored.confusion_matrix().total == 27
    torch.distributed.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), 2)
    print("agreed")
""")
    code = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], check=True)"
    assert run_python(code, tmp_path / "ranks.py", tmp_path / "store", **LOOPBACK).endswith("agreed")
