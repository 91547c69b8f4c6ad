"""Train with JAX on all devices, and count each epoch's predictions inside the jitted step.

To try it on four CPU devices, set XLA_FLAGS=--xla_force_host_platform_device_count=4.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

import crosstally.jax as ctj

random = np.random.default_rng(0)
labels = (random.random((80, 256)) < 0.02).astype(np.int32)
features = (random.normal(size=(80, 256, 8)) + labels[..., None]).astype(np.float32)
mesh = Mesh(np.array(jax.devices()), ("rows",))
on_all, by_rows = PartitionSpec(), PartitionSpec("rows")


def loss_of(model, x, y):
    logits = x @ model["weights"] + model["bias"]
    losses = -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1)
    return jax.lax.pmean(losses.mean(), "rows"), logits


@jax.shard_map(mesh=mesh, in_specs=(on_all, on_all, by_rows, by_rows), out_specs=on_all)
def step(model, state, x, y):
    gradients, logits = jax.grad(loss_of, has_aux=True)(model, x, y)
    model = jax.tree.map(lambda value, gradient: value - 0.5 * gradient, model, gradients)
    return model, state + jax.lax.psum(ctj.update(ctj.zeros(num_classes=2), y, scores=logits), "rows")


@jax.jit
def epoch(model, batches):
    start = model, ctj.zeros(num_classes=2)
    (model, state), _ = jax.lax.scan(lambda carry, batch: (step(*carry, *batch), None), start, batches)
    return model, state


model = {"weights": jnp.zeros((8, 2)), "bias": jnp.zeros(2)}
for number in range(3):
    model, state = epoch(model, (features, labels))
    cm = ctj.compute(state)
    print(f"epoch {number}: accuracy {cm.accuracy():.3f}, balanced accuracy {cm.balanced_accuracy():.3f}")

print(cm.report())
