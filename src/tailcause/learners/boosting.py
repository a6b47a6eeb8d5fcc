"""Gradient-boosted trees from LightGBM, on what another fit leaves. They find edges, and whatever is local."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
lazy import lightgbm

from tailcause._types import Array
from tailcause.learners.functions import Beside, Blend, Chain, Function, Layer, Trees, evaluate
from tailcause.learners.task import Task

STAGES = (6, 10, 16, 32, 64)
"""The trees between one look at the held-out rows and the next."""
DEPTH = 3
SETTINGS = {
    "objective": "none",
    "max_depth": DEPTH,
    "num_leaves": 6,
    "learning_rate": 0.25,
    "min_data_in_leaf": 15,
    "lambda_l2": 10.0,
    "max_bin": 127,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True)
class Boosting:
    base: Function
    """The fit to improve. The trees see its values beside the covariates, and so can sharpen an edge at any angle."""
    every_row: ClassVar[bool] = False

    def fit(self, task: Task, rng: np.random.Generator) -> Iterator[Function]:
        inputs, k = Beside((self.base, Chain())), task.factors.shape[1]
        x = evaluate(inputs, task.x)
        start = task.index(x[:, :k])
        information = task.newton(start)[1]
        centring, unit = task.centring(information), information.mean()
        factors = (task.factors @ centring).T
        table = lightgbm.Dataset(x, label=np.zeros(len(x)), params=SETTINGS)
        boosters, parts = [lightgbm.Booster(SETTINGS, table) for _ in factors], np.zeros(factors.shape)

        def derivatives(j: int, predictions: Array, _: Any) -> tuple[Array, Array]:
            parts[j] = predictions * factors[j]
            score, information = task.newton(start + parts.sum(axis=0))
            return -score * factors[j] / unit, information * np.square(factors[j]) / unit

        for count in STAGES:
            for _ in range(count):
                for j, booster in enumerate(boosters):
                    booster.update(fobj=partial(derivatives, j))
            trees = Chain((Beside(tuple(map(_trees, boosters))), Layer(centring.T, 0.0)))
            yield Chain((inputs, Blend((Layer(np.eye(x.shape[1], k), 0.0), trees), np.ones(2))))


def _trees(booster: Any) -> Trees:
    nodes: list[list[float]] = []

    def add(node: dict[str, Any]) -> int:
        place = len(nodes)
        nodes.append([0, 0.0, place, place, node.get("leaf_value", 0.0)])
        if "split_feature" in node:
            children = add(node["left_child"]), add(node["right_child"])
            nodes[place][:4] = node["split_feature"], node["threshold"], *children
        return place

    roots = np.array([add(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]])
    table = np.array(nodes)
    return Trees(roots, DEPTH, table[:, 0].astype(int), table[:, 1], table[:, 2:4].astype(int), table[:, 4])
