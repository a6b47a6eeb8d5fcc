"""What the user has set for their own JAX and joblib code changes no fit."""

import json
import os
import subprocess
import sys

import joblib
import pytest

import tailcause as tc

FITS = """
import jax.numpy as jnp, tailcause as tc
def loss(y, t, theta):
    z = y - theta[0] - theta[1] * t
    return z + jnp.exp(-z) + 0 * jnp.sum(theta * jnp.ones((2, 1)) * (y > 0))
d = tc.datasets.maxima("scale_effect", n=200)
ways = [{"family": "gev", "target": "return_level", "period": 20}, {"loss_fn": loss, "theta_dim": 2}]
ways += [{"published": True, "n_folds": 3, "epochs": 2}]
print([tc.structural_dml(d.Y, d.T, d.X, n_jobs=2, **way).estimate for way in ways])
"""
STRICT = {"NUMPY_RANK_PROMOTION": "raise", "NUMPY_DTYPE_PROMOTION": "strict", "DEBUG_NANS": "1", "ENABLE_X64": "1"}


def test_strict_jax_settings_change_no_estimate(capsys):
    environment = os.environ | {f"JAX_{name}": value for name, value in STRICT.items()}
    done = subprocess.run([sys.executable, "-c", FITS], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    exec(FITS, {})
    assert json.loads(done.stdout) == json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading", "sequential"])
def test_any_joblib_backend_gives_the_same_estimate(backend):
    d = tc.datasets.binary(n=450)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        found = tc.cate(d.Y, d.T, d.X, n_folds=3).estimate
    assert found == pytest.approx(tc.cate(d.Y, d.T, d.X, n_folds=3).estimate, rel=1e-9)
