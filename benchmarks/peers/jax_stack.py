"""Hand-written JAX: a whole training run is one compiled scan, mapped over networks of one shape."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np


def _forward(parameters, statistics, x, training):
    updated = []
    for (weight, gain, shift), (mean, variance) in zip(parameters[:-1], statistics, strict=True):
        x = x @ weight
        centre, spread = (x.mean(0), x.var(0)) if training else (mean, variance)
        updated.append((0.9 * mean + 0.1 * centre, 0.9 * variance + 0.1 * spread))
        x = jax.nn.relu((x - centre) * jax.lax.rsqrt(spread + 1e-5) * gain + shift)
    return x @ parameters[-1][0] + parameters[-1][1], updated


def _loss(parameters, statistics, x, y):
    outputs, statistics = _forward(parameters, statistics, x, True)
    return (jax.nn.softplus(outputs) - outputs * y).mean(), statistics


def _train_one(parameters, lr, x, y, valid_x, order):
    def step(state, rows):
        parameters, statistics, mean, square, t = state
        grads, statistics = jax.grad(_loss, has_aux=True)(parameters, statistics, x[rows], y[rows])
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)
        rate = lr * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        parameters = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), parameters, mean, square)
        return (parameters, statistics, mean, square, t + 1), None

    def epoch(state, batches):
        state, _ = jax.lax.scan(step, state, batches)
        return state, _forward(state[0], state[1], valid_x, False)[0]

    zeros = jax.tree.map(jnp.zeros_like, parameters)
    statistics = [(jnp.zeros_like(gain), jnp.ones_like(gain)) for _, gain, _ in parameters[:-1]]
    return jax.lax.scan(epoch, (parameters, statistics, zeros, zeros, 1.0), order)[1]


@partial(jax.jit, static_argnums=0)
def _train_all(vectorise, *members):
    return jax.vmap(_train_one)(*members) if vectorise else jax.lax.map(lambda one: _train_one(*one), members)


def train(folds, copies, widths, epochs, vectorise):
    """`copies` networks on each fold, by `vmap` or by `lax.map`. Gives every epoch's validation outputs."""
    random, count = np.random.default_rng(0), copies * len(folds)
    shortest = [min(len(fold[part]) for fold in folds) for part in range(3)]
    x, y, valid_x = (np.stack([f[i].numpy()[:n] for f in folds] * copies) for i, n in enumerate(shortest))
    parameters = []
    for fan, out in pairwise((x.shape[2], *widths, 1)):
        weight = random.uniform(-(fan**-0.5), fan**-0.5, (count, fan, out)).astype(np.float32)
        parameters.append((weight, np.ones((count, out), np.float32), np.zeros((count, out), np.float32)))
    parameters[-1] = parameters[-1][::2]
    order = np.stack([np.resize(random.permutation(x.shape[1]), (-(-x.shape[1] // 32), 32)) for _ in range(epochs)])
    rates, orders = np.full(count, 1e-3, np.float32), np.broadcast_to(order.astype(np.int32), (count, *order.shape))
    return np.asarray(_train_all(vectorise, parameters, rates, x, y, valid_x, orders))
