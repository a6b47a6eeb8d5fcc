"""Whether a fit of terms has left a pattern behind.

One sign is that it took many products and steps: they then approximate something else. The other is that rows which
are alike in their covariates have like residuals.
"""

import numpy as np
lazy from scipy.spatial import KDTree

from tailcause._types import Array
from tailcause.learners.task import Task

NEIGHBOURS = 12
FEWEST_ROWS, MOST_ROWS = 400, 5_000
FEW_TERMS, NEEDED_Z = 2.5, 2.0
"""Both are lenient: a learner that is tried in vain gets no weight, and costs only time."""


def leaves_pattern(
    task: Task, index: Array, strength: Array, n_intricate: float = 0, needed_z: float = NEEDED_Z
) -> bool:
    """`n_intricate` counts the products and steps. Rows are compared in the few covariates of greatest `strength`."""
    if len(task.x) < FEWEST_ROWS or not len(strength):
        return False
    if n_intricate > FEW_TERMS:
        return True
    score, information = (each[:MOST_ROWS] for each in task.newton(index))
    task = task.take(np.arange(len(score)))
    scores, order = task.factors @ task.centring(information) * score[:, None], np.argsort(-strength, kind="stable")
    x = task.x[:, order[:4]]
    # Without the jitter, rows that tie would all share a few neighbours.
    places = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300) + 1e-3 * np.random.default_rng(0).normal(size=x.shape)
    return any(_agreement(scores, places[:, :count], task.groups) > needed_z for count in {min(2, len(x.T)), len(x.T)})


def _agreement(scores: Array, places: Array, groups: Array | None) -> float:
    """The largest z statistic, over the columns of `scores`, of the sum of products between neighbours.

    This is Zheng's (1996) test with a nearest-neighbour kernel. Rows of one group share their noise anyway.
    """
    near = KDTree(places).query(places, NEIGHBOURS + 1, eps=0.5)[1][:, 1:]
    scores = np.clip(scores, -3 * scores.std(axis=0), 3 * scores.std(axis=0))
    scores = scores - scores.mean(axis=0)
    products = scores[:, None] * scores[near]
    if groups is not None:
        products *= (groups[:, None] != groups[near])[:, :, None]
    # About three pairs in four are each other's neighbours, and so are counted twice.
    return float(np.max(products.sum(axis=(0, 1)) / np.sqrt(1.75 * np.square(products).sum(axis=(0, 1)) + 1e-300)))
