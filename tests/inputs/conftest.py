"""Each test here runs over all three estimators, on a table that suits each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import tailcause as tc


@dataclass(frozen=True)
class Case:
    name: str

    def table(self, n=300, seed=1, two_arms=False):
        """Outcome y, treatment t with effect 1, and covariates a and b, of which a confounds."""
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=(2, n))
        pull = 0.5 * a + rng.logistic(size=n)
        t = np.tanh(pull / 3) * 2 if self.name == "dose_response" and not two_arms else (pull > 0) * 1.0
        noise = rng.gumbel(size=n) if self.name == "structural_dml" else rng.normal(size=n)
        return pd.DataFrame({"y": 5 + t + a + 0.5 * b + noise, "t": t, "a": a, "b": b})

    def call(self, *arguments, **options):
        return getattr(tc, self.name)(*arguments, **options)

    def fit(self, table, covariates=("a", "b"), **options):
        return self.call("y", "t", list(covariates), data=table, **options)

    def per_row(self, result):
        return result.psi_values if self.name == "structural_dml" else result.weights

    def predict(self, result, X):
        return result.predict_theta(X) if self.name == "structural_dml" else result.predict(X)

    @staticmethod
    def assert_same(first, second, tolerance=1e-6):
        """The same estimates and errors, to `tolerance` standard errors."""
        unit = tolerance * np.nanmedian(first.se)
        np.testing.assert_allclose(second.estimate, first.estimate, rtol=0, atol=unit)
        np.testing.assert_allclose(second.se, first.se, rtol=0, atol=unit)


@pytest.fixture(scope="session", params=["structural_dml", "dose_response", "cate"])
def case(request):
    return Case(request.param)


@pytest.fixture(scope="session", params=["structural_dml", "cate"])
def predictor(request):
    """The estimators whose results predict at new covariates."""
    return Case(request.param)


@pytest.fixture(scope="session")
def clean(case):
    return case.fit(case.table())
