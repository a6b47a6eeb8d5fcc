import jax
import numpy as np
import pytest
from scipy import stats

from tailcause.extremes.densities import from_gumbel, gev_logpdf, gpd_logpdf, to_gumbel
from tailcause.families import maths

SHAPES = [-0.7, -0.05, -1e-9, 0.0, 1e-9, 0.03, 0.4, 1.5]
Z = np.linspace(-3.01, 9, 61)


@pytest.mark.parametrize("shape", SHAPES)
def test_densities_match_scipy_inside_and_outside_the_support(shape):
    np.testing.assert_allclose(gev_logpdf(Z, shape), stats.genextreme.logpdf(Z, -shape), rtol=1e-10)
    np.testing.assert_allclose(gpd_logpdf(Z, shape), stats.genpareto.logpdf(Z, shape), rtol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_two_changes_of_variable_are_inverses(shape):
    np.testing.assert_allclose(to_gumbel(from_gumbel(Z, shape), shape), Z, rtol=1e-11)


def test_second_derivatives_in_single_precision_match_double_through_shape_zero():
    def total(point):
        z, shape = point
        return gev_logpdf(z, shape, maths) + gpd_logpdf(z, shape, maths)

    points = np.array([[z, shape] for z in (0.0, 0.5, 2.0, 30.0) for shape in (0.0, 1e-6, -0.02, 0.049, 0.051, 0.3)])
    hessians = jax.jit(jax.vmap(jax.hessian(total)), compiler_options={"xla_backend_optimization_level": 0})
    single = np.asarray(hessians(points.astype(np.float32)))
    with jax.enable_x64(True):
        double = np.asarray(hessians(points))
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert np.isfinite(single).all()
    np.testing.assert_allclose(single, double, rtol=2e-3, atol=2e-3)


def test_gradients_outside_the_support_are_zero():
    assert jax.jit(jax.grad(lambda shape: gev_logpdf(5.0, shape, maths)))(-0.5) == 0
