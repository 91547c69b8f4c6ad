"""`crosstally.jax`, against scikit-learn, Python's own integers and `crosstally.count`."""

import math
import pickle
from functools import partial
from operator import add

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

import crosstally as ct
import crosstally.jax as ctj
from crosstally.jax import _sums
from tests.helpers import run_python, slow_except

RANDOM = np.random.default_rng(0)
TRUTH, PRED = RANDOM.integers(3, size=(2, 4, 50), dtype=np.int32)
LOGITS = RANDOM.integers(4, size=(4, 50, 3)).astype(np.float32)


@pytest.mark.parametrize("weights", slow_except([None, "int32", "float32", "bool"], None, "float32"))
@pytest.mark.parametrize("keep", ["cells", "margins"])
@settings(max_examples=4, deadline=None)
@given(seed=st.integers(0, 999), dtype=st.sampled_from(["int8", "uint32", "float16"]))
def test_labels_equal_scikit_learn_and_count(weights, keep, seed, dtype):
    random = np.random.default_rng(seed)
    truth, pred = random.integers(4, size=(2, 200)).astype(dtype)
    where = random.random(200) < 0.9
    given = {"where": where, "sample_weight": weights and (random.random(200) * 9 - 1).clip(0).astype(weights)}
    truth[::9] = 100
    cm = ctj.compute(jax.jit(ctj.update)(ctj.zeros(4, ignore_index=100, keep=keep), truth, pred, **given))
    kept = where & (truth != 100)
    oracle = weights and given["sample_weight"][kept].astype(float)
    cells = confusion_matrix(truth[kept].astype(int), pred[kept].astype(int), sample_weight=oracle)
    np.testing.assert_allclose([cm.tp(), cm.support()], [cells.diagonal(), cells.sum(1)], rtol=1e-6)
    expected = ct.count(truth, pred, num_classes=4, ignore_index=100, keep=keep, **given)
    assert cm.mcc() == pytest.approx(expected.mcc(), abs=1e-6)
    assert weights == "float32" or cm == expected
    if weights in (None, "float32"):
        assert cm.interval("accuracy").low == pytest.approx(expected.interval("accuracy").low, rel=1e-5)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_scores_and_thresholds(dtype):
    planes = jnp.asarray(LOGITS, dtype).transpose(0, 2, 1)
    state = ctj.update(ctj.zeros(3), TRUTH, scores=planes, class_axis=1, sample_weight=np.arange(4))
    assert ctj.compute(state) == ct.count(TRUTH, scores=LOGITS, sample_weight=np.arange(4))
    scores = jnp.array([0.1, 0.3, 0.7], dtype)
    state = jax.jit(ctj.update)(ctj.zeros(2), jnp.array([False, True, True]), scores=scores, threshold=0.3)
    assert ctj.compute(state).counts.tolist() == [[1, 0], [0, 2]]


def test_scan_and_vmap():
    expected = ct.count(TRUTH, PRED)
    state, _ = jax.lax.scan(lambda state, batch: (ctj.update(state, *batch), None), ctj.zeros(3), (TRUTH, PRED))
    assert ctj.compute(state) == expected
    assert ctj.compute(pickle.loads(pickle.dumps(state))) == expected
    states = jax.vmap(partial(ctj.update, ctj.zeros(3)))(TRUTH, PRED)
    assert ctj.compute(jax.tree.map(lambda leaf: leaf.sum(0), states)) == expected
    assert ctj.compute(jax.tree.map(lambda leaf: leaf[2], states)) == ct.count(TRUTH[2], PRED[2])
    with pytest.raises(ct.InputError, match=r"leading axes \(4,\)"):
        ctj.compute(states)


def test_counts_stay_exact_far_past_32_bits():
    assert not jax.config.jax_enable_x64
    once = ctj.update(ctj.zeros(3), TRUTH[0], PRED[0])
    cells = confusion_matrix(TRUTH[0], PRED[0])
    state = once
    for _ in range(40):
        state = jax.tree.map(add, state, state)
    state = jax.lax.fori_loop(0, 30_000, lambda _, state: ctj.update(state, TRUTH[0], PRED[0]), state)
    assert np.array_equal(ctj.compute(state).counts, cells * (2**40 + 30_000))
    for _ in range(10):
        state += state
    with pytest.raises(ct.InputError, match=r"beyond 2\*\*50"):
        ctj.compute(state)


def test_weights_add_up_without_loss(monkeypatch):
    monkeypatch.setattr(_sums, "_ROWS_AT_A_TIME", 2**17)
    labels = np.arange(300_000, dtype=np.int32) % 2
    integers = RANDOM.integers(2**32, size=len(labels), dtype=np.uint32)
    cm = ctj.compute(jax.jit(ctj.update)(ctj.zeros(2), labels, labels, sample_weight=integers))
    assert cm.tp().tolist() == [sum(integers[side::2].tolist()) for side in (0, 1)]
    floats = np.where(labels, 0.1, 1e-15).astype(np.float32)
    state = jax.jit(ctj.update)(ctj.zeros(2), labels, labels, sample_weight=floats)
    state = jax.lax.fori_loop(0, 99_999, lambda _, total: total + state, state)
    expected = [100_000 * math.fsum(floats[side::2].tolist()) for side in (0, 1)]
    np.testing.assert_allclose(ctj.compute(state).tp(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"y_true": [0, 3], "y_pred": [0, 1]}, "y_true was no class in 1 of"),
        ({"y_true": [0, -1], "y_pred": [0, 1]}, "y_true was no class"),
        ({"y_true": [0.5, np.nan], "y_pred": [0, 1]}, "y_true was no class in 2 of"),
        ({"y_true": np.array([0, 2**32 - 100], np.uint32), "y_pred": [0, 1]}, "y_true was no class"),
        ({"y_true": [0, 1], "y_pred": [0, -100]}, "y_pred was no class"),
        ({"y_true": [0], "scores": [[0, np.nan, 1]]}, "a score was NaN"),
        ({"y_true": [0, 1], "y_pred": [0, 1], "sample_weight": [-1, 1]}, "sample_weight was negative"),
        ({"y_true": [0, 1], "y_pred": [0, 1], "sample_weight": [np.inf, np.nan]}, "sample_weight .* in 2 of"),
    ],
)
def test_a_bad_row_raises_in_compute_unless_it_is_left_out(batch, message):
    empty = ctj.zeros(3, ignore_index=-100)
    state = ctj.update(ctj.update(empty, **batch), TRUTH, PRED)
    with pytest.raises(ct.InputError, match=message):
        ctj.compute(state)
    assert ctj.compute(ctj.update(empty, **batch, where=np.zeros(len(batch["y_true"]), bool))).total == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda state: ctj.update(state, TRUTH, PRED[0]), "y_true has shape"),
        (lambda state: ctj.update(state, TRUTH, LOGITS), "logits and probabilities go in scores="),
        (lambda state: ctj.update(state, TRUTH, scores=LOGITS[..., :2]), "2 classes along axis 2"),
        (lambda state: ctj.update(state, TRUTH, scores=LOGITS[..., 0], threshold=0), "between two classes"),
        (lambda state: ctj.update(state, TRUTH), "no predictions"),
        (lambda state: ctj.update(state, TRUTH, PRED, where=PRED), "bool"),
        (lambda state: state + ctj.zeros(3, ignore_index=0), "options are the same"),
        (lambda state: ctj.update(state, np.array([2**32 + 1]), [1]), "y_true has integers beyond int32"),
        (lambda state: ctj.update(state, [1], [1], sample_weight=np.array([5 * 10**9])), "beyond int32"),
        (lambda state: jax.jit(ctj.update)(state, TRUTH, scores=LOGITS, class_axis=2), "static_argnames"),
        (lambda state: ctj.compute(jax.tree.map(lambda leaf: leaf / 2, state)), "not with pmean"),
        (lambda state: state + jax.tree.map(lambda leaf: leaf / 2, state), "not with pmean"),
        (jax.jit(ctj.compute), "counts themselves"),
    ],
)
def test_a_wrong_call_raises_at_once(call, message):
    with pytest.raises(ct.InputError, match=message):
        call(ctj.zeros(3))


def test_one_hot_labels_are_refused():
    one_hot = np.eye(3)[TRUTH[0]]
    state = ctj.update(ctj.zeros(3), one_hot, one_hot)
    with pytest.raises(ct.InputError, match="one-hot"):
        ctj.compute(state)
    assert ctj.compute(ctj.update(state, [[0, 0, 0]], [[0, 1, 2]])).total == 153


@pytest.mark.parametrize("steps", [2, 40])
def test_copies_of_a_state_are_not_added_up(steps):
    @jax.jit
    def added_up(state):
        return jax.tree.map(lambda leaf: leaf.sum(0), jax.vmap(partial(ctj.update, state))(TRUTH, PRED))

    state = ctj.zeros(3)
    for _ in range(steps):
        state = added_up(state)
    with pytest.raises(ct.InputError, match="would count several times"):
        ctj.compute(state)
    once = added_up(ctj.zeros(3))
    assert ctj.compute(sum([ctj.update(once, TRUTH, PRED)] * steps)).total == 2 * steps * TRUTH.size


def test_the_pixels_of_an_image_are_not_taken_as_independent():
    with pytest.raises(ct.InputError, match="not kept apart"):
        ctj.compute(ctj.update(ctj.zeros(3), TRUTH, PRED)).interval("accuracy")


@pytest.mark.parametrize("x64", slow_except(["0", "1"], "0"))
def test_shard_map_and_psum_on_four_devices(x64):
    program = """if True:
    import jax, numpy as np, crosstally as ct, crosstally.jax as ctj
    from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
    random = np.random.default_rng(0)
    truth, pred = random.integers(5, size=(2, 400))
    weights = random.integers(2**31, size=400)
    empty, rows = ctj.zeros(5), P(("a", "b"))

    def add_to_all(state, truth, pred, weights):
        return jax.lax.psum(ctj.update(state, truth, pred, sample_weight=weights), ("a", "b"))

    def add_the_sum(state, truth, pred, weights):
        return state + add_to_all(empty, truth, pred, weights)

    def add_before_the_sum(state, truth, pred, weights):
        return jax.lax.psum(state + ctj.update(empty, truth, pred, sample_weight=weights), ("a", "b"))

    def add_microbatches(state, *batch):
        def add(own, part):
            return ctj.update(own, *part[:2], sample_weight=part[2]), None

        start = jax.lax.pcast(empty, ("a", "b"), to="varying")
        own, _ = jax.lax.scan(add, start, [each.reshape(2, -1) for each in batch])
        return state + jax.lax.psum(own, ("a", "b"))

    once = ct.count(truth, pred, sample_weight=weights)
    for step in (add_to_all, add_the_sum, add_before_the_sum, add_microbatches):
        step = jax.jit(jax.shard_map(step, mesh=mesh, in_specs=(P(), rows, rows, rows), out_specs=P()))
        assert ctj.compute(step(step(empty, truth, pred, weights), truth, pred, weights)) == once + once
    sharded = jax.device_put((truth, pred), NamedSharding(mesh, rows))
    assert ctj.compute(jax.jit(ctj.update)(empty, *sharded)) == ct.count(truth, pred)
    explicit = jax.make_mesh((4,), ("c",), axis_types=(jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(explicit):
        sharded = jax.device_put((truth, pred, weights / 7), P("c"))
        state = jax.jit(lambda t, p, w: ctj.update(ctj.zeros(5), t, p, sample_weight=w))(*sharded)
    assert np.allclose(ctj.compute(state).counts, once.counts / 7, rtol=1e-6)
    assert ctj.compute(ctj.update(empty, *sharded[:2])) == ct.count(truth, pred)
    assert ctj.compute(jax.jit(ctj.update)(empty, truth, sharded[1])) == ct.count(truth, pred)
    truth = np.append(truth[:-1], 5)
    try:
        ctj.compute(step(empty, truth, pred, weights))
    except ct.InputError as error:
        print(error)
    """
    devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    assert run_python(program, **devices, JAX_ENABLE_X64=x64).startswith("y_true was no class in 1 of")
