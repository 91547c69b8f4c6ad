"""Two real processes, with gloo on the loopback interface."""

import datetime
import os
import subprocess
import sys

import pytest
import torch
from torch import distributed

import crosstally as ct
from crosstally.torch import all_reduce
from crosstally.torchmetrics import ConfusionMetric
from tests.helpers import ROOT

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "MASTER_ADDR": "127.0.0.1"}


def check_padded_sampler(rank):
    truth, pred = torch.tensor([0, 1, 1]), torch.tensor([1, 1, 1])
    rows, acc = torch.tensor([[0, 2], [1, 0]][rank]), ct.Accumulator(num_classes=2)
    acc.update(truth[rows], pred[rows], where=torch.arange(2) * 2 + rank < 3)
    local = acc.compute()
    assert all_reduce(acc).accuracy() == all_reduce(acc).accuracy() == 2 / 3
    assert acc.compute() == local


def check_a_rank_without_rows(rank):
    for options, weights in [({"top_k": 2}, [0.5, 0.25, 1]), ({"keep": "margins"}, [2**60 + 1, 1, 1])]:
        options |= {"labels": ["b", "a", "c"], "invalid": "drop"}
        batch = {"y_true": ["a", "c", "?"], "scores": [[3, 2, 1]] * 3, "sample_weight": weights}
        acc = ct.Accumulator(**options)
        if rank:
            acc.update(**batch)
        total, expected = all_reduce(acc), ct.count(**batch, **options)
        assert (total, total.total, total.dropped) == (expected, expected.total, 1)
        assert total.report() == expected.report()


def check_margins(rank):
    acc = ct.Accumulator(num_classes=3, keep="margins")
    acc.update([0, 2], [0, 2 - rank])
    assert all_reduce(acc) == ct.count([0, 2] * 2, [0, 2, 0, 1], num_classes=3, keep="margins")


def check_one_collective(rank):
    calls, real = [], distributed.all_reduce
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distributed, "all_reduce", lambda *a, **k: calls.append(real(*a, **k)))
        all_reduce(ct.Accumulator(num_classes=2))
    assert len(calls) == 1


def check_errors_reach_every_rank(rank):
    acc = ct.Accumulator(num_classes=2, defer_errors=True)
    acc.update([0], [7 * rank])
    with pytest.raises(ValueError, match=r"On rank 1: y_pred\[0\] is 7"):
        all_reduce(acc)
    with pytest.raises(ValueError, match="ranks differ"):
        all_reduce(ct.Accumulator(labels=[rank, 1 - rank]))
    acc.reset()
    acc.update([0], [0], sample_weight=[2**62])
    with pytest.raises(ValueError, match="limit of int64"):
        all_reduce(acc)


def check_ranks_with_different_numbers_of_classes(rank):
    for sizes in ((2, 3), (100, 101), (2, 100)):
        with pytest.raises(ct.InputError, match="ranks differ in their classes"):
            all_reduce(ct.Accumulator(num_classes=sizes[rank]))
    many = ct.Accumulator(num_classes=100)
    many.update([0, 99], [0, 99 - rank])
    assert all_reduce(many) == ct.count([0, 99] * 2, [0, 99, 0, 98], num_classes=100)


def check_a_group(rank):
    groups, acc = [distributed.new_group([r]) for r in range(2)], ct.Accumulator(num_classes=2)
    acc.update([0], [0], sample_weight=[rank + 1])
    assert all_reduce(acc, groups[rank]).total == rank + 1


def check_the_metric(rank):
    metric, one = ConfusionMetric(2, "accuracy"), torch.tensor([1])
    assert metric(one * rank, one) == rank
    assert metric.compute() == metric.compute() == 0.5
    for add in (metric.update, metric):
        metric.reset()
        add(one * 7 * rank, one)
        with pytest.raises(ValueError, match="On rank 1"):
            metric.compute()


def check_sync(rank):
    metric, one = ConfusionMetric(2, "accuracy", sync_on_compute=False), torch.tensor([1])
    metric.update(one * rank, one)
    with metric.sync_context():
        assert metric.confusion_matrix().total == 2
    assert metric.confusion_matrix().total == 1
    metric.sync()
    assert metric.confusion_matrix().accuracy() == 0.5


def check_slices(rank):
    images, keyed = ct.Accumulator(num_classes=2, axis=0), ct.Accumulator(num_classes=2)
    images.update([[1, 1]] * (rank + 1), [[1, rank]] * (rank + 1))
    if rank:
        keyed.update([0, 1], [0, 0], by=["a", "b"])
    for groups in (all_reduce(images), all_reduce(images.groups())):
        assert {key: cm.accuracy() for key, cm in groups.items()} == {0: 0.5, 1: 1, 2: 1}
    assert all_reduce(keyed) == ct.count_by([0, 1], [0, 0], by=["a", "b"])


def check_sweeps(rank):
    acc = ct.SweepAccumulator(positive="yes", defer_errors=True)
    acc.update(["yes", "no"][rank : rank + 1], [1.0 - rank])
    assert all_reduce(acc) == ct.sweep(["yes", "no"], [1.0, 0.0], positive="yes")
    acc.update(["no"], [[0.5, float("nan")][rank]])
    with pytest.raises(ValueError, match="On rank 1"):
        all_reduce(acc)


def noisy(seed, rows, classes):
    random = torch.Generator().manual_seed(seed)
    truth, other = torch.randint(classes, (2, rows), generator=random)
    return truth, torch.where(torch.rand(rows, generator=random) < 0.7, truth, other)


def check_the_same_rows_on_every_rank_are_refused(rank):
    truth, pred = noisy(0, 4000, 5)
    for options, batch in [
        ({}, {}),
        ({"keep": "margins"}, {}),
        ({}, {"sample_weight": 1e-3 * (truth + 1)}),
        ({}, {"by": truth % 2}),
    ]:
        acc = ct.Accumulator(num_classes=5, **options)
        acc.update(truth, pred, **batch)
        with pytest.raises(ct.InputError, match=r"very same counts.*gather_for_metrics"):
            all_reduce(acc)
    truth, pred = noisy(0, 200, 2)
    for name, given in [("y_pred", pred), ("scores", torch.stack([1 - pred, pred], 1).bfloat16())]:
        acc = ct.Accumulator(num_classes=2)
        for rows in torch.arange(200).split(8):
            acc.update(truth[rows], **{name: given[rows]})
        with pytest.raises(ct.InputError, match="very same counts"):
            all_reduce(acc)
    sweep = ct.SweepAccumulator()
    sweep.update(truth[:40] > 0, torch.arange(40.0))
    with pytest.raises(ct.InputError, match="very same counts"):
        all_reduce(sweep)


def check_equal_counts_that_chance_explains_are_added(rank):
    perfect = torch.arange(10_000) % 5
    for truth, pred, weight in [(*noisy(0, 12, 2), 1), (*noisy(0, 12, 2), 10**9), (perfect, perfect, 1)]:
        acc = ct.Accumulator(num_classes=5)
        acc.update(truth, pred, sample_weight=None if weight == 1 else torch.full(truth.shape, weight))
        assert all_reduce(acc).total == 2 * len(truth) * weight
    acc = ct.Accumulator(num_classes=2)
    acc.update(*(side.roll(rank) for side in noisy(0, 1000, 2)))
    assert all_reduce(acc).total == 2000


def check_a_checkpoint_of_one_rank_is_not_counted_for_all(rank):
    for make, rows in [
        (lambda: ct.Accumulator(num_classes=2), ([1, 1], [1 - rank] * 2)),
        (lambda: ct.SweepAccumulator(num_classes=2), ([0, 1], [0.5, 0.5])),
    ]:
        acc, states = make(), [None, None]
        empty = acc.state_dict()
        acc.update(*rows)
        whole = all_reduce(acc)
        distributed.all_gather_object(states, acc.state_dict())
        pickles = [None, None]
        distributed.all_gather_object(pickles, acc)
        assert all_reduce(pickles[rank]) == whole
        with pytest.raises(ct.InputError, match="have loaded the same"):
            all_reduce(pickles[0])
        acc.load_state_dict(states[rank])
        assert all_reduce(acc) == whole
        acc.load_state_dict(states[0])
        acc.update(*rows)
        with pytest.raises(ct.InputError, match="Ranks 0 and 1 have loaded the same state dict"):
            all_reduce(acc)
        acc.load_state_dict({key: value for key, value in empty.items() if key != "saved_by_rank"})
        acc.update(*rows)
        assert all_reduce(acc) == whole


def run_ranks(arguments, tmp_path):
    processes = [
        subprocess.Popen(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=os.environ | LOOPBACK | {"RANK": str(rank), "STORE": str(tmp_path / "store")},
            stderr=subprocess.STDOUT,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        return [(process.communicate(timeout=180)[0], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
def test_two_ranks(tmp_path):
    for output, status in run_ranks(["-m", "tests.test_torch"], tmp_path):
        assert status == 0, output
        assert output.count("passed check_") == 14


def test_classes_must_be_declared_before_any_rows():
    acc = ct.Accumulator()
    acc.update([0], scores=[[1, 0]])
    with pytest.raises(ValueError, match="needs declared classes"):
        all_reduce(acc)


def test_a_tensor_on_another_device_is_copied_to_the_host():
    class Elsewhere(torch.Tensor):
        def numpy(self, *, force=False):
            assert force, "only force=True copies to the host"
            return super().numpy()

    truth, scores = torch.tensor([1, 1]).as_subclass(Elsewhere), torch.eye(2).as_subclass(Elsewhere)
    acc = ct.Accumulator(num_classes=2)
    acc.update(truth, truth)
    acc.update(truth, scores=scores)
    assert acc.compute().accuracy() == 0.75


if __name__ == "__main__":
    rank, wait = int(os.environ["RANK"]), datetime.timedelta(seconds=60)
    distributed.init_process_group("gloo", f"file://{os.environ['STORE']}", wait, world_size=2, rank=rank)
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check(rank)
            print("passed", name)
    distributed.destroy_process_group()
