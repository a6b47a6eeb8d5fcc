"""No learner predicts beyond the values that it fitted."""

import numpy as np

from tailcause.learners.functions import Beside, Chain, Curves, Function, Layer, evaluate
from tailcause.learners.task import Task


def bounded(function: Function, task: Task) -> Chain:
    """`function`, held within its range on the task's rows. With two arms, each arm's index keeps to that arm's."""
    theta = evaluate(function, task.x)
    if (levels := task.arms) is not None:
        views = np.vander(levels, 2, True).T
        seen = [(theta @ view)[task.factors[:, 1] == level] for view, level in zip(views.T, levels, strict=True)]
    else:
        views = np.linalg.inv(task.centring(task.weights)).T
        seen = list((theta @ views).T)
    limits = [np.array([each.min(), each.max() + 1e-9 * (1 + abs(each.max()))]) for each in seen]
    held = Beside(tuple(Curves(j, ends, ends[:, None]) for j, ends in enumerate(limits)))
    return Chain((function, Chain((Layer(views, 0.0), held, Layer(np.linalg.inv(views), 0.0)))))
