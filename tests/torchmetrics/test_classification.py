"""The drop-in, against the installed torchmetrics."""

import copy
import inspect
import pickle

import pytest
import torch
import torchmetrics
from hypothesis import given, settings
from hypothesis import strategies as st
from torchmetrics import classification as theirs

from crosstally.torchmetrics import _tensors
from crosstally.torchmetrics import classification as ours
from tests.helpers import run_python
from tests.test_torch import LOOPBACK

pytestmark = pytest.mark.filterwarnings("ignore:.*NaN values found")
REPLACED = [name for name in theirs.__all__ if getattr(ours, name) is not getattr(theirs, name)]
CLASSES = [name for name in REPLACED if name.startswith(("Binary", "Multi"))]


def test_every_name_is_there():
    assert ours.__all__ == list(theirs.__all__)
    assert (len(CLASSES), len(REPLACED) - len(CLASSES)) == (38, 13)
    for name in REPLACED:
        assert issubclass(getattr(ours, name), getattr(theirs, name))
        assert inspect.signature(getattr(ours, name)) == inspect.signature(getattr(theirs, name))
    assert type(ours.F1Score(task="multilabel", num_labels=3)) is ours.MultilabelF1Score
    assert ours.Accuracy("multiclass", num_classes=3).average == "micro"


@st.composite
def cases(draw):
    """The name of a class, its options, and some batches, of which all or none have logits."""
    name = draw(st.sampled_from(CLASSES))
    known = inspect.signature(getattr(theirs, name)).parameters
    size = draw(st.sampled_from([2, 3, 70]))
    inner = draw(st.sampled_from([(), (1,), (5,), (2, 3)]))
    is_multiclass = "num_classes" in known
    choices = {
        "num_classes": [size],
        "num_labels": [size],
        "beta": [2.0],
        "threshold": [0.5, 0.3],
        "average": ["micro", "macro", "weighted", "none"],
        "ignore_index": [None, -1, 0, 255],
        "top_k": [1, 1, 2] if not inner else [1],
        "multidim_average": ["global", "samplewise"] if inner else ["global"],
        "validate_args": [True, False],
    }
    options = {key: draw(st.sampled_from(values)) for key, values in choices.items() if key in known}
    kinds = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
    kind = draw(st.sampled_from(kinds + [torch.int64, torch.int32] * (options.get("top_k", 1) == 1)))
    are_logits, random = draw(st.booleans()), torch.Generator().manual_seed(draw(st.integers(0, 999)))
    shape = (draw(st.integers(2, 9)), *[size] * ("num_labels" in known), *inner)
    batches = []
    for _ in range(3):
        target = torch.randint(size if is_multiclass else 2, shape, generator=random)
        preds = torch.randint(size if is_multiclass else 2, shape, generator=random)
        if kind.is_floating_point:
            # Tenths make ties, and scores that equal a threshold.
            preds = torch.randint(11, (shape[0], size, *inner) if is_multiclass else shape, generator=random) / 10
            preds = (preds - 0.55) * 40 if are_logits else preds
        if options["ignore_index"] is not None:
            target[1:][torch.rand(target[1:].shape, generator=random) < 0.2] = options["ignore_index"]
        batches.append((preds.to(kind), target))
    return name, options, batches


def same(found, expected):
    torch.testing.assert_close(found, expected, equal_nan=True, rtol=0, atol=0)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(case=cases(), calls=st.booleans(), table_labels=st.sampled_from([0, 2**15]))
def test_results_and_states_equal_torchmetrics(case, calls, table_labels):
    name, options, batches = case
    found, expected = getattr(ours, name)(**options), getattr(theirs, name)(**options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_tensors, "_TABLE_LABELS", table_labels)
        for batch in batches:
            same(*((metric if calls else metric.update)(*batch) for metric in (found, expected)))
    same(found.compute(), expected.compute())
    same({name: found.metric_state[name] for name in expected.metric_state}, expected.metric_state)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(case=cases())
def test_the_operations_for_a_device_give_the_same_and_never_wait(case):
    name, options, batches = case
    found, expected = getattr(ours, name)(**options), getattr(theirs, name)(**options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
        found.update(*batches[0])
    same(found.compute(), expected(*batches[0]))
    if found._takes(*batches[0]):
        found.to("meta").update(*(each.to("meta") for each in batches[0]))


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
    same(found.compute(), getattr(theirs, name)(**options)(preds, target))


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


def test_a_nan_score_wins_as_in_torchmetrics():
    batch = torch.tensor([[0.0, float("nan"), 1.0], [2.0, 0.0, 1.0]]), torch.tensor([1, 0])
    same(ours.MulticlassStatScores(3, average="none")(*batch), theirs.MulticlassStatScores(3, average="none")(*batch))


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
def test_a_metric_can_be_scripted():
    assert torch.jit.script(ours.BinaryF1Score()) is not torch.jit.script(ours.MulticlassF1Score(3))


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
    ]:
        metric, whole = getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments, sync_on_compute=False)
        metric.update(preds[own], truth[own])
        assert torch.equal(metric.compute(), whole(preds, truth)), name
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
