"""No learner predicts far beyond the values that it fitted."""

import numpy as np

from tailcause._types import Array
from tailcause.learners.functions import Beside, Blend, Chain, Curves, Function, Layer, evaluate
from tailcause.learners.task import Task

MARGIN = 0.1
"""As a share of the range."""


def bounded(function: Function, task: Task, theta: Array | None = None) -> Chain:
    """`function`, then a part that holds each output near its range on the task's rows.

    `theta` stands in for its values there. If each row was left out of its own, no row can set the range alone.
    """
    theta, k = evaluate(function, task.x) if theta is None else theta, task.factors.shape[1]
    views = np.linalg.inv(task.centring(task.weights)).T
    limits = [_range(each) for each in (theta @ views).T]
    held = Beside(tuple(Curves(j, ends, ends[:, None]) for j, ends in enumerate(limits)))
    parts: list[Function] = [Layer(views, 0.0), held, Layer(np.linalg.inv(views), 0.0)]
    if k == 2 and (levels := task.arms) is not None:
        parts.append(_seen_by_both(theta[:, 1], task.factors[:, 1], levels))
    return Chain((function, Chain(tuple(parts))))


def at_most(function: Function, size: float) -> Function:
    """`function`, held between -`size` and `size`."""
    return function if np.isinf(size) else Chain((function, Layer(1 / size, 0.0, "clip"), Layer(size, 0.0)))


def _seen_by_both(effects: Array, t: Array, levels: Array) -> Function:
    """An effect needs both arms, so it stops where the rows of either do. The other arm's index stays as it is."""
    lows, highs = np.array([_range(effects[t == level]) for level in levels]).T
    low, high = lows.max(), max(highs.min(), lows.max() + 1e-9)
    knots = np.array([lows.min() - 1, low, high, max(highs.max(), high) + 1])
    excess = knots - np.clip(knots, low, high)
    kept = levels[[lows.argmin(), 0, 0, highs.argmax()]]
    return Blend((Chain(), Curves(1, knots, np.column_stack([kept * excess, -excess]))), np.ones(2))


def _range(values: Array) -> Array:
    margin = MARGIN * np.ptp(values) + 1e-9 * (1 + np.abs(values).max())
    return np.array([values.min() - margin, values.max() + margin])
