"""Updates under ``torch.compile(fullgraph=True)``."""

import copy

import pytest
import torch
from torchmetrics import classification as theirs

import crosstally as ct
from crosstally._api import traced
from crosstally.torchmetrics import ConfusionMetric, SweepMetric
from crosstally.torchmetrics import classification as ours
from crosstally.torchmetrics._drop_in import operators

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")]
RANDOM = torch.Generator().manual_seed(0)
BATCHES = [
    (torch.randn(rows, 3, generator=RANDOM), torch.randint(3, (rows,), generator=RANDOM)) for rows in (8, 8, 5, 9)
]
LOGITS, TARGET = map(torch.cat, zip(*BATCHES, strict=True))


def train(update, backend):
    weights = torch.ones(3, requires_grad=True)

    @torch.compile(fullgraph=True, backend=backend)
    def step(inputs, target):
        logits = inputs * weights
        update(logits, target)
        return logits.sum()

    torch.compiler.reset()
    for batch in BATCHES:
        step(*batch).backward()
    torch.testing.assert_close(weights.grad, LOGITS.sum(0))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_accumulators_and_metrics(backend):
    acc, by_torch, sweep = (
        ct.Accumulator(num_classes=3),
        ct.Accumulator(num_classes=3, backend="torch"),
        SweepMetric("roc_auc"),
    )
    metric = copy.deepcopy(original := ConfusionMetric(3, "accuracy"))

    def update(logits, target):
        acc.update(target, scores=logits)
        by_torch.update(target, logits.argmax(1), where=target >= 0)
        metric.update(logits, target)
        sweep.update(logits[:, 0], target == 0)

    train(update, backend)
    assert acc.compute() == by_torch.compute() == metric.confusion_matrix() == ct.count(TARGET, scores=LOGITS)
    assert sweep.compute() == ct.sweep(TARGET == 0, LOGITS[:, 0]).roc_auc()
    assert original.confusion_matrix().total == 0


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_the_drop_in(backend):
    def metrics(module):
        return [
            module.MulticlassF1Score(3),
            module.MulticlassConfusionMatrix(3),
            module.BinaryRecall(),
            module.MultilabelJaccardIndex(3),
            module.MulticlassAUROC(3, thresholds=10),
            module.BinaryAveragePrecision(thresholds=10),
        ]

    def update(each, logits, target):
        one_hot = target[:, None] == torch.arange(3)
        for metric, truth in zip(each, [target, target, one_hot, one_hot, target, one_hot], strict=True):
            metric.update(logits, truth.long())

    found, expected = metrics(ours), metrics(theirs)
    train(lambda *batch: update(found, *batch), backend)
    update(expected, LOGITS, TARGET)
    torch.testing.assert_close([metric.compute() for metric in found], [metric.compute() for metric in expected])


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_bad_label_in_a_graph_is_not_lost(backend):
    metric = ours.MulticlassAccuracy(3)
    torch.compiler.reset()
    update = torch.compile(lambda *batch: metric.update(*batch), fullgraph=True, backend=backend)
    update(LOGITS, TARGET.index_fill(0, torch.tensor([3]), 255))
    metric(LOGITS, TARGET)
    for compute in (metric.compute, torch.compile(lambda: metric.compute(), backend=backend)):
        with pytest.raises(RuntimeError, match="neither a class"):
            compute()


def test_compiled_and_eager_calls_can_take_turns():
    found, expected = ours.MulticlassF1Score(3), theirs.MulticlassF1Score(3)
    torch.compiler.reset()
    update = torch.compile(lambda *batch: found.update(*batch), fullgraph=True, backend="aot_eager")
    forward = torch.compile(lambda *batch: found(*batch), backend="aot_eager")
    for batch in BATCHES:
        found.update(*batch)
        update(*batch)
        torch.testing.assert_close(forward(*batch), expected(*batch))
        found.update(*batch)
        for _ in range(3):
            expected.update(*batch)
    torch.testing.assert_close(torch.compile(lambda: found.compute(), backend="aot_eager")(), expected.compute())
    assert torch.equal(found.tp, expected.tp)


def test_the_operators_pass_opcheck():
    acc, bits = ct.Accumulator(num_classes=3), (LOGITS > 0).long()
    columns = [TARGET, None, LOGITS, None, None, None, None]
    for operator, arguments in [
        (traced.update, (torch.zeros(1, dtype=torch.int64), acc._key, columns, None, None, None)),
        (operators.count, (LOGITS, TARGET, "cells", 3, None, [], [], False)),
        (operators.count, (TARGET.flip(0), TARGET, "outcomes", 3, 1, [], [], False)),
        (operators.count, (bits, bits.flip(0), "cells", 2, -1, [1], [], False)),
        (operators.count, (LOGITS, bits, "threshold", 2, None, [0], [0.5], True)),
        (operators.count, (LOGITS, TARGET, "softmax", 3, None, [], [0.1, 0.5], False)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    "make", [lambda: ours.MulticlassAccuracy(3, average="micro"), lambda: ConfusionMetric(3, "accuracy")]
)
def test_many_steps_do_not_reach_the_limit_of_recompiles(make):
    metric = make()
    torch.compiler.reset()
    step = torch.compile(lambda *batch: metric.update(*batch), fullgraph=True, backend="aot_eager")
    for _ in range(torch._dynamo.config.recompile_limit + 4):
        step(LOGITS, TARGET)
    assert float(metric.compute()) == pytest.approx(float((LOGITS.argmax(1) == TARGET).double().mean()))
