import numpy as np
import pandas as pd
import pytest

import tailcause as tc

NAME = r"cost $\oops$"


@pytest.fixture
def rough_pictures():
    """Here pictures are arranged and drawn in full."""


@pytest.fixture(scope="module")
def losses():
    return pd.Series(np.random.default_rng(0).pareto(2, 1500), pd.date_range("2000-03-01", periods=1500), name=NAME)


def test_the_four_panels_draw_their_tables(losses):
    found = tc.tail_diagnostics(losses)
    figure = found.plot()
    _, excess, stability, levels = figure.axes
    np.testing.assert_array_equal(excess.lines[0].get_ydata(), found.mean_excess["mean_excess"])
    np.testing.assert_array_equal(stability.lines[0].get_ydata(), found.stability["shape"])
    np.testing.assert_array_equal(levels.lines[0].get_ydata(), found.return_levels["estimate"])
    assert levels.get_ylim()[1] > losses.max()
    assert figure.png(dpi=30).startswith(b"\x89PNG")  # the name would fail as mathematics


PLOTS = {
    "lower tail": lambda x: tc.tail_diagnostics(x, tail="lower"),
    "nothing to fit": lambda x: tc.tail_diagnostics(x > 1),
    "short GEV": lambda x: tc.fit_gev(x[:15]),
    "PWM": lambda x: tc.fit_gpd(x, 1, method="pwm"),
    "levels": lambda x: tc.fit_gpd(x, 1).return_level([100, 1000]),
    "groups": lambda x: tc.fit_gev(x, by=np.minimum(np.arange(1500) // 499, 3)),
    "levels by group": lambda x: tc.fit_gpd(x, 1, by=np.minimum(np.arange(1500) // 499, 3)).return_level(100),
    "regimes by group": lambda x: tc.tail_diagnostics(x, by=np.arange(1500) % 2),
    "Hill": tc.hill,
    "threshold": tc.choose_threshold,
    "blocks": tc.block_maxima,
    "clusters": lambda x: tc.decluster(x, 2),
    "causal": lambda x: tc.causal_tail_coefficient(x, x.diff()),
}


@pytest.mark.parametrize("kind", PLOTS)
def test_every_result_draws_and_survives_saving(kind, losses, tmp_path):
    result = PLOTS[kind](losses)
    result.save(tmp_path / "result.tc")
    loaded = tc.load(tmp_path / "result.tc")
    assert loaded.summary() == result.summary()
    figure = loaded.plot()
    assert figure.axes[0].has_data() and figure.png(dpi=30).startswith(b"\x89PNG")
