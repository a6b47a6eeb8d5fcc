import numpy as np
import pytest

from tailcause.robust.decision import decide
from tailcause.robust.scale import mad


def judge(noise, rng):
    residuals = noise - np.median(noise)
    scale = np.full(len(noise), mad(residuals))
    outliers = np.abs(residuals) > 3.75 * scale
    return decide(residuals, scale, outliers, rng.normal(size=(len(noise), 1)), np.ones(len(noise)))


CASES = {
    "normal": (lambda r: r.normal(size=800), True),
    "one-sided jumps": (lambda r: r.normal(size=800) + (r.random(800) < 0.1) * r.normal(24, 6, 800), True),
    "a few jumps": (lambda r: r.normal(size=800) + (np.arange(800) < 8) * r.normal(24, 4, 800), True),
    "bounded errors": (lambda r: r.normal(size=800) + (r.random(800) < 0.1) * r.uniform(10, 40, 800), True),
    "symmetric heavy tails": (lambda r: r.standard_t(2, 2000), True),
    "lognormal": (lambda r: r.lognormal(size=800), False),
    "Pareto": (lambda r: r.pareto(1.5, 800), False),
    "a far, long tail": (lambda r: r.normal(size=2000) + (r.random(2000) < 0.02) * r.lognormal(4.5, 1, 2000), False),
}


@pytest.mark.parametrize("case", CASES)
def test_a_real_tail_is_told_from_errors(case):
    draw, expected = CASES[case]
    rng = np.random.default_rng(0)
    assert np.mean([judge(draw(rng), rng).real_tail != expected for _ in range(100)]) >= 0.96


def test_a_gross_error_is_taken_out_of_a_real_tail():
    rng = np.random.default_rng(1)
    noise = rng.lognormal(size=800)
    noise[5] = -9999
    decision = judge(noise, rng)
    assert decision.real_tail and np.flatnonzero(decision.errors).tolist() == [5]
    assert "apart from 1 that stands far apart" in decision.advice


@pytest.mark.parametrize(("draw", "value"), [("normal", 25), ("gumbel", 150), ("lognormal", 2000)])
@pytest.mark.parametrize("n", [40, 120, 800])
def test_one_wild_value_is_an_error_in_a_sample_of_any_size(draw, value, n):
    rng = np.random.default_rng(0)
    assert np.mean([judge(np.append(getattr(rng, draw)(size=n), value), rng).errors[-1] for _ in range(50)]) >= 0.94
