"""What only a real card can show."""

import numpy as np
import pytest

import crosstally as ct

pytestmark = pytest.mark.card
LABELS = np.arange(100_000) % 5
#: About a fifth of a second.
CYCLES = 400_000_000


def warm(truth, pred, backend="auto"):
    acc = ct.Accumulator(num_classes=5, backend=backend)
    acc.update(truth, pred)
    acc.reset()
    return acc


def test_a_slow_torch_producer_on_a_side_stream(torch, backend_for_tensors):
    truth = torch.as_tensor(LABELS, device="cuda")
    pred = torch.full_like(truth, 99)
    acc, side = warm(truth, truth, backend_for_tensors), torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda._sleep(CYCLES)
        pred.copy_(truth)
        acc.update(truth, pred)
        assert not side.query()
    assert (acc.compute().total, acc.compute().accuracy()) == (len(LABELS), 1)


def test_a_slow_cupy_producer_on_a_side_stream(card):
    code = """extern "C" __global__ void late_copy(long long* from, long long* to, long long n, long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
        for (long long i = threadIdx.x; i < n; i += blockDim.x) to[i] = from[i];
    }"""
    truth = card.asarray(LABELS)
    pred = card.full_like(truth, 99)
    acc, late_copy = warm(truth, truth), card.RawKernel(code, "late_copy")
    with card.cuda.Stream(non_blocking=True) as side:
        late_copy((1,), (256,), (truth, pred, np.int64(len(LABELS)), np.int64(CYCLES)))
        acc.update(truth, pred)
        assert not side.done
    assert (acc.compute().total, acc.compute().accuracy()) == (len(LABELS), 1)


def test_torch_graph_replay_survives_reset(torch, backend_for_tensors):
    truth = torch.as_tensor(LABELS, device="cuda")
    pred = truth.clone()
    acc, graph = warm(truth, pred, backend_for_tensors), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        acc.update(truth, pred)
    graph.replay()
    acc.reset()
    graph.replay()
    pred.zero_()
    graph.replay()
    assert acc.compute() == ct.count(LABELS, LABELS) + ct.count(LABELS, 0 * LABELS)


def test_cupy_graph_replay(card):
    labels = card.asarray(LABELS)
    acc = warm(labels, labels)
    with card.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        acc.update(labels, labels)
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
    assert acc.compute().total == 3 * len(LABELS)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "bfloat16", "float32"])
def test_torch_tensors(torch, backend_for_tensors, dtype):
    labels = torch.as_tensor(LABELS, device="cuda").to(getattr(torch, dtype)).requires_grad_("float" in dtype)
    assert ct.count(labels[1:], labels[:-1], backend=backend_for_tensors) == ct.count(LABELS[1:], LABELS[:-1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_torch_logits(torch, backend_for_tensors, dtype):
    logits = torch.randn(4, 65, 50_257, device="cuda").to(getattr(torch, dtype)).requires_grad_()
    tokens = logits.topk(3).indices[..., -1]
    options = {"num_classes": 50_257, "top_k": 3}
    cm = ct.count(tokens[:, :-1], scores=logits[:, :-1], backend=backend_for_tensors, **options)
    assert cm == ct.count(tokens[:, :-1].cpu(), scores=logits[:, :-1].cpu(), backend="numpy", **options)


def test_jax_arrays(card):
    import jax.numpy as jnp

    acc, labels = ct.Accumulator(num_classes=5), jnp.asarray(LABELS, jnp.int32)
    assert labels.__dlpack_device__()[0] == 2
    for shift in range(20):
        acc.update(labels, (labels + shift) % 5)
    assert acc.compute() == sum(ct.count(LABELS, (LABELS + shift) % 5) for shift in range(20))


@pytest.mark.parametrize("options", [{"num_classes": 2}, {"num_classes": 1000}, {"num_classes": 100_000}])
def test_more_than_2_to_the_32_rows(card, options):
    ones = card.ones(2**32 + 5, "u1")
    assert ct.count(ones, ones, **options).tp(label=1) == 4_294_967_301


@pytest.mark.parametrize("k", [2, 100, 1000])
def test_a_full_grid(card, k):
    truth, pred = np.random.default_rng(k).integers(k, size=(2, 20_000_003), dtype="i2")
    assert ct.count(card.asarray(truth), card.asarray(pred)) == ct.count(truth, pred, backend="numpy")


def test_warm_updates_take_no_device_memory(card):
    labels = card.asarray(LABELS)
    acc, pool = warm(labels, labels), card.get_default_memory_pool()
    before = card.cuda.runtime.memGetInfo(), pool.total_bytes()
    for _ in range(1000):
        acc.update(labels, labels)
    assert (card.cuda.runtime.memGetInfo(), pool.total_bytes()) == before
