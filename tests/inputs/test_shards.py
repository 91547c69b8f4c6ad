"""Real JAX arrays, spread over four CPU devices of another process."""

import pytest

from tests.helpers import run_python

PROGRAM = """
    import jax, numpy as np, crosstally as ct
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
    spread = lambda array, *axes: jax.device_put(array, NamedSharding(mesh, PartitionSpec(*axes)))
    random = np.random.default_rng(0)
    truth, pred = random.integers(4, size=(2, 8, 6), dtype="i4")
    scores, weights = random.random((8, 4, 6), "f4"), np.arange(8, dtype="i4")

    for axes in [(), ("a",), ("a", "b"), (None, "b"), (("a", "b"),)]:
        y = spread(truth, *axes)
        assert ct.count(y, spread(pred, *axes)) == ct.count(y, spread(pred, "b")) == ct.count(truth, pred)
        assert ct.count(y, pred) == ct.count(truth, spread(pred, *axes)) == ct.count(truth, pred)
        acc = ct.Accumulator(class_axis=1)
        acc.update(y, scores=spread(scores, "a", "b"), sample_weight=spread(weights, "a"))
        assert acc.compute() == ct.count(truth, scores=scores, class_axis=1, sample_weight=weights)
        assert ct.count_by(y, spread(pred), by=weights % 2) == ct.count_by(truth, pred, by=weights % 2)
    pred[5, 4] = 9
    try:
        ct.count(spread(truth, "a", "b"), spread(pred, "a", "b"), num_classes=4)
    except ct.InputError as error:
        print(error.row)
"""


@pytest.mark.slow
def test_each_shard_is_counted_once():
    assert run_python(PROGRAM, XLA_FLAGS="--xla_force_host_platform_device_count=4", JAX_PLATFORMS="cpu") == "(5, 4)"
