"""Print the time that a warm `update` of GPU arrays spends on the host before its launch. No card is needed.

The launch is replaced by a function that does nothing. The arrays are CPU tensors that claim to be CUDA tensors, so
their shapes, strides and addresses are read as they would be on a card. Exits with 1 if the target is missed.
"""

import sys
import timeit
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch

import crosstally as ct
from crosstally import _backends
from crosstally._backends.cuda import backend
from crosstally._bench.measure import processor

TARGET_MICROSECONDS = 25


def giving(value):
    """A `Mock` would take longer to call than the update does."""
    return lambda _: value


def microseconds(updates=2000):
    """For a batch of labels, and for one of logits."""
    launches, stream, on_card = [], SimpleNamespace(cuda_stream=7), torch.device("cuda", 0)
    card = SimpleNamespace(
        stream=1,
        multiprocessors=132,
        shared_bytes=2**16,
        allocate=lambda size, lasting: SimpleNamespace(ptr=2**20),
        launch=lambda *arguments: launches.append(None),
    )
    truth, found = torch.zeros(4096, dtype=torch.int64), {}
    with (
        mock.patch.object(_backends, "_status", giving(_backends.BackendStatus(True, "a stand-in"))),
        mock.patch.object(backend, "device_named", giving(card)),
        mock.patch.object(torch.cuda, "current_stream", giving(stream)),
        mock.patch.object(torch.Tensor, "is_cpu", False),
        mock.patch.object(torch.Tensor, "is_cuda", True),
        mock.patch.object(torch.Tensor, "device", on_card),
    ):
        for name, given in {"labels": {"y_pred": truth}, "logits": {"scores": torch.zeros(4096, 10)}}.items():
            update = partial(ct.Accumulator(num_classes=10).update, truth, **given)
            found[name] = 1e6 * min(timeit.repeat(update, number=updates, repeat=9)) / updates
    assert len(launches) == 2 * 9 * updates
    return found


def main():
    found = microseconds()
    print(f"{processor()}: " + ", ".join(f"{name} {time:.1f} us" for name, time in found.items()))
    return max(found.values()) > TARGET_MICROSECONDS


if __name__ == "__main__":
    sys.exit(main())
