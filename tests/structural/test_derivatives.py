"""Each likelihood is written once. Its jets must agree with JAX's differentiation of the same function."""

import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

from tailcause.families.likelihoods import NO_POWER, POWER
from tailcause.families.registry import FAMILIES
from tailcause.structural import uncompiled
from tailcause.structural.problem import FamilyLoss

BUILT_IN = [name for name, family in FAMILIES.items() if family.loss.__module__.startswith("tailcause")]
CASES = [
    *((name, "exact") for name in BUILT_IN),
    *((name, power) for name in BUILT_IN if FAMILIES[name].bounded_loss for power in (POWER, NO_POWER)),
    *((name, "censored") for name in BUILT_IN if FAMILIES[name].log_survival),
]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_jets_agree_with_jax(name, form):
    family, rng, n = FAMILIES[name], np.random.default_rng(0), 300
    values = np.r_[rng.normal(0, 3, n), rng.random(n), rng.poisson(2, n), rng.lognormal(0, 2, n)]
    y = rng.choice(values[family.outcomes.holds(values)], n)
    indices = rng.normal(0, 0.7, (n, len(family.indices)))
    if family.ends:
        indices[:, -1] *= rng.choice([0, 1e-8, 0.1, 1], n)
    if form == "censored":
        y = np.column_stack([y, rng.random(n) < 0.5, y * rng.uniform(-1, 1, n)])
    loss = partial(FamilyLoss(family, (), (), exact=form == "exact").of_indices, form)

    def row(indices, y):
        return loss(tuple(y) if y.ndim else y, *indices)

    with jax.enable_x64(True):
        every = jax.vmap(lambda *each: (row(*each), jax.grad(row)(*each), jax.hessian(row)(*each)))
        every = jax.jit(every, compiler_options={"xla_backend_optimization_level": 0})  # it runs once
        expected = [np.asarray(part) for part in every(indices, y)]
    found = uncompiled.row_values(loss, y, list(indices.T)), *uncompiled.row_derivatives(loss, y, list(indices.T))
    inside = expected[0] < 1e12
    assert inside.mean() > 0.7 and (found[0][~inside] >= 1e12).all()
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours[inside], theirs[inside], rtol=1e-5, atol=1e-6)


def test_a_short_record_loads_no_compiler_and_no_learning_library():
    code = """
import sys, tailcause as tc
d = tc.datasets.maxima("confounded", 86)
tc.structural_dml(d.Y, d.T, d.X).summary()
tc.structural_dml(d.Y, d.T, d.X, target="return_level", period=100).summary()
tc.attribute(d.Y, d.T, event=d.Y.max(), factual=1, counterfactual=0, effect="shift").summary()
print(*{"jax", "sklearn", "lightgbm", "scipy.stats", "scipy.optimize", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
