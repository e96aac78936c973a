"""BFGS within the cube, on finite differences. The points of a slope are one round."""

import numpy as np

from evoflock.search.results import INFEASIBLE_FROM
from evoflock.search.space.base import Array
from evoflock.strategies.portfolio import Search

DIFFERENCE = 1e-9
FIRST_STEP = 0.1


def _slope(point: Array, loss: float) -> Search[Array]:
    steps = np.where(point + DIFFERENCE <= 1, DIFFERENCE, -DIFFERENCE)
    losses = yield point + np.diag(steps)
    return np.where(losses < INFEASIBLE_FROM, losses - loss, 0) / steps


def _along(point: Array, loss: float, direction: Array, fall: float) -> Search[tuple[Array, float]]:
    """A lower point on the line, if it finds one. `fall` is what the slope promises for the whole of `direction`."""
    length, best, lowest = 1.0, point, loss
    for _ in range(8):
        tried = (point + length * direction).clip(0, 1)
        (found,) = yield tried[None]
        if found >= lowest and lowest < loss:
            break
        # Of the parabola through the start, its slope and this point.
        excess = found - loss + fall * length
        bottom = fall * length**2 / (2 * excess) if excess > 0 else np.inf
        if found < lowest:
            best, lowest = tried, found
            if bottom < 2 * length:
                break
        if np.isnan(bottom):
            break
        length = float(np.clip(bottom, length / 10, 4 * length if found < loss else length / 2))
    return best, lowest


def descend(point: Array, most_steps: int, loss: float | None = None) -> Search[None]:
    """To a local minimum, or until it stalls. `loss` is the point's, if that is known."""
    if loss is None:
        loss = float((yield point[None])[0])
    if loss >= INFEASIBLE_FROM:
        return
    slope = yield from _slope(point, loss)
    inverse: Array | None = None
    losses = [loss]
    for _ in range(most_steps):
        free = ~(((point <= 0) & (slope > 0)) | ((point >= 1) & (slope < 0)))
        if inverse is None:
            direction = -slope * free * FIRST_STEP / np.linalg.norm(slope * free)
        else:
            direction = -free.astype(float) * (inverse @ (slope * free))
        if not np.isfinite(direction).all():
            break
        direction /= max(1, np.abs(direction).max())
        moved, lower = yield from _along(point, loss, direction, -slope @ direction)
        if lower >= loss:
            if inverse is None or len(losses) < 3 or losses[-2] - loss < 1e-9 * (losses[0] - loss):
                break
            inverse = None
            continue
        new_slope = yield from _slope(moved, lower)
        step, change = moved - point, new_slope - slope
        point, loss, slope = moved, lower, new_slope
        losses.append(loss)
        if losses[-min(4, len(losses))] - loss < 1e-13 * max(abs(loss), 1e-30):
            break
        if (curvature := step @ change) > 1e-12 * np.linalg.norm(step) * np.linalg.norm(change):
            inverse = np.eye(len(point)) * (step @ step) / curvature if inverse is None else inverse
            bent = inverse @ change
            inverse += (1 + change @ bent / curvature) * np.outer(step, step) / curvature
            inverse -= (np.outer(bent, step) + np.outer(step, bent)) / curvature
