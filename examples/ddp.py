"""Exact metrics across ranks: torchrun --nproc-per-node 2 examples/ddp.py"""

import torch
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import crosstally as ct
from crosstally.torch import all_reduce

distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
torch.manual_seed(0)
dataset, model = TensorDataset(torch.randn(101, 8), torch.randint(3, (101,))), torch.nn.Linear(8, 3)

acc, seen = ct.Accumulator(num_classes=3, defer_errors=True), 0
for x, y in DataLoader(dataset, batch_size=16, sampler=DistributedSampler(dataset, shuffle=False)):
    # The sampler deals rows out in turn, and repeats some at the end to give every rank as many.
    turn = (seen + torch.arange(len(y))) * ranks + rank
    acc.update(y, scores=model(x), where=turn < len(dataset))
    seen += len(y)

cm = all_reduce(acc)
if rank == 0:
    print(f"{cm.total} rows, accuracy {cm.accuracy():.3f}")
distributed.destroy_process_group()
