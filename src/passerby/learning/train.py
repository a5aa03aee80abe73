"""Train the student in JAX, on a GPU where there is one."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from passerby.boxes import Array
from passerby.learning import batches
from passerby.learning.labels import Example
from passerby.nets import student as net
from passerby.nets.xla import JaxOps
from passerby.progress import Progress

_RATE = 0.01


def train(examples: Sequence[Example], steps: int, progress: Progress) -> dict[str, Array]:
    """The student's weights. The same examples always give the same weights on the same machine."""
    rng = np.random.default_rng(0)
    source = batches.Batches(examples, rng)
    # Muon, which orthogonalises each update, needs the kernels as matrices.
    weights = {k: v.reshape(len(v), -1).T if v.ndim > 1 else v for k, v in net.initial_weights(rng).items()}
    schedule = optax.warmup_cosine_decay_schedule(0.0, _RATE, steps // 25, steps)
    optimiser = optax.contrib.muon(schedule, weight_decay=0.02)

    @jax.jit
    def step(weights: Any, state: Any, pixels: Array, targets: Array) -> tuple[Any, Any]:
        updates, state = optimiser.update(jax.grad(_loss)(weights, pixels, targets), state, weights)
        return optax.apply_updates(weights, updates), state

    weights, state = jax.device_put(weights), jax.jit(optimiser.init)(weights)
    for done in range(steps):
        batch = source.draw()  # JAX works on the previous step meanwhile.
        weights["head.bias"].block_until_ready()
        weights, state = step(weights, state, *batch)
        progress("Training the student", done + 1, steps)
    return _as_kernels(jax.device_get(weights))


def _as_kernels(weights: Any) -> dict[str, Any]:
    return {name: values.T.reshape(net.SHAPES[name]) for name, values in weights.items()}


def _loss(weights: Any, pixels: Array, targets: Array) -> Any:
    """Quality focal loss on the heat (Li et al., 2020), L1 on the edges, and cross-entropy on the kind."""
    outputs = net.student(JaxOps(), _as_kernels(weights), pixels)[0].astype(jnp.float32)
    logits, heat, weight = outputs[..., net.HEAT], targets[..., batches.HEAT], targets[..., batches.EDGE_WEIGHT]
    focus = (jax.nn.sigmoid(logits) - heat) ** 2 * targets[..., batches.COUNTS]
    centres = (focus * optax.sigmoid_binary_cross_entropy(logits, heat)).sum()
    edges = (weight * jnp.abs(outputs[..., net.EDGES : net.KINDS] - targets[..., batches.EDGES]).sum(axis=-1)).sum()
    kinds = optax.softmax_cross_entropy_with_integer_labels(
        outputs[..., net.KINDS :], targets[..., batches.KIND].astype(int)
    )
    return (2 * centres + 0.5 * edges + 0.2 * (heat * kinds).sum()) / (heat.sum() + 10)
