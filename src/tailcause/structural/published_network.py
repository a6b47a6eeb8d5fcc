"""The published network: a correction to the terms that starts at zero, kept only if held-out rows prefer it."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tailcause._types import Array, Loss
from tailcause.families.settings import pinned
from tailcause.inference.folds import assign_folds
from tailcause.structural.fitted import Network, forward, network_inputs
from tailcause.structural.problem import Problem
from tailcause.structural.training import Training

STEPS = 16
"""Optimiser steps in one call of the compiled program. Its shapes do not depend on the number of rows."""
SMALL_BATCH, LARGE_BATCH = 128, 1024
LARGE = 100_000
"""From this many training rows the batches are large, and go to a GPU if JAX has one."""
PATIENCE = 10
MAX_ROWS_SEEN = 8_000_000
MAX_VALIDATION = 16_384
INPUT_LASSO, WEIGHT_DECAY = 0.06, 0.02
SIDE_GAIN = 0.25
"""Scales and dispersions move this much more slowly than the first index: they overfit sooner."""

_OPTIMISER = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(5.0), optax.scale_by_adam())


@partial(jax.jit, static_argnums=(0, 1))
def _steps(loss: Loss, widths: tuple[int, ...], state: Any, batches: Any, settings: Any) -> Any:
    constants, gain, bias_gain, lr, memory = settings

    def batch_loss(flat: Any, x: Any, y: Any, t: Any, weights: Any, offset: Any) -> Any:
        theta = offset + forward(flat, widths, x, gain, bias_gain, jnp)
        return jnp.mean(weights * jax.vmap(loss, (0, 0, 0, None))(theta, y, t, constants))

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        flat, averaged, moments = state
        update, moments = _OPTIMISER.update(jax.grad(batch_loss)(flat, *batch), moments)
        flat = flat - lr * (update + WEIGHT_DECAY * flat)
        # A group-lasso step on each covariate's weights switches off those that do not help.
        inputs = flat[: widths[0] * widths[1]].reshape(widths[:2])
        shrink = jnp.maximum(0, 1 - lr * INPUT_LASSO / (jnp.sqrt(jnp.mean(inputs**2, axis=1, keepdims=True)) + 1e-12))
        flat = jnp.concatenate([(inputs * shrink).ravel(), flat[inputs.size :]])
        return (flat, memory * averaged + (1 - memory) * flat, moments), None

    return jax.lax.scan(step, state, batches)[0]


@jax.jit
def _fresh(flat: Any) -> Any:
    return flat, flat, _OPTIMISER.init(flat)


def _initial(widths: tuple[int, ...], p: int, rng: np.random.Generator) -> Array:
    parts = []
    for layer, (before, after) in enumerate(zip(widths, widths[1:], strict=False)):
        last = layer == len(widths) - 2
        parts.append(rng.normal(size=before * after) * (0 if last else np.sqrt(2 / before if layer else 1.5 / p)))
        parts.append(rng.normal(size=after) * (0 if last else 1))
    return np.concatenate(parts).astype(np.float32)


def train(
    problem: Problem, x: Array, offset: Array, noise: Array, training: Training, rng: np.random.Generator
) -> Network | None:
    """Fit a correction to `offset`, (n, d). `noise` is the change in each coordinate that one row could detect."""
    n, d = offset.shape
    units = n if problem.kept_whole is None else int(problem.kept_whole.max()) + 1
    parts = min(units, max(6, n // MAX_VALIDATION))
    held = assign_folds(n, parts, rng, clusters=problem.kept_whole) == 0
    inputs, check, rows = network_inputs(x), problem.take(np.flatnonzero(held)), np.flatnonzero(~held)
    check_inputs, check_offset = inputs[held], offset[held]
    widths = (inputs.shape[1], *training.hidden_dims, d)
    gain = (noise * (problem.term_sd > 0) * np.where(problem.main, 1, SIDE_GAIN)).astype(np.float32)
    bias_gain = noise.astype(np.float32)
    data = [inputs, *(a.astype(np.float32) for a in (problem.y, problem.t, problem.weights, problem.exposed(offset)))]

    batch = LARGE_BATCH if n >= LARGE else SMALL_BATCH
    calls = int(np.clip(round(len(rows) / (STEPS * batch)), 1, 8))
    per_check = calls * STEPS * batch
    checks = -(-min(training.epochs * len(rows), MAX_ROWS_SEEN) // per_check)
    memory = np.float32(1 - 1 / (calls * STEPS * 1.5))
    constants, lr = problem.constants.astype(np.float32), training.lr

    before = check.values(check_offset)
    best, waited, lowest, spread = None, 0, np.inf, 0.0
    with pinned(x64=False), jax.default_device(jax.devices(None if n >= LARGE else "cpu")[0]):
        state = _fresh(_initial(widths, x.shape[1], rng))
        for _ in range(checks):
            for draw in np.asarray(rows[rng.integers(len(rows), size=(calls, STEPS, batch))]):
                settings = (constants, gain, bias_gain, np.float32(lr), memory)
                state = _steps(problem.loss, widths, state, [a.take(draw, axis=0) for a in data], settings)
            network = Network(np.array(state[1]), widths, gain, bias_gain)
            with np.errstate(over="ignore", invalid="ignore"):
                change = check.weights * (check.values(check_offset + network.of_inputs(check_inputs)) - before)
                total = change.sum()
            waited = 0 if total < lowest - 0.5 else waited + 1
            if total < lowest:
                best, lowest, spread = network, total, change.std() * np.sqrt(len(change))
            if waited >= PATIENCE:
                break
            if waited and waited % 3 == 0 and lowest < -2:
                lr /= 2
    return best if lowest < -spread else None  # by a standard error, as picking the best check flatters it
