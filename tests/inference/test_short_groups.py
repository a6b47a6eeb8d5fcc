"""`by=` takes short cuts on short groups. Each group's result must still be that of a call on its own rows."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.families.registry import FAMILIES


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    site = np.repeat(["a", "b", "c", "few"], [70, 90, 45, 5])
    x, t = rng.normal(size=(2, len(site)))
    y = 20 + x + t + rng.gumbel(size=len(site))
    return pd.DataFrame({"site": site, "x": x, "t": t, "arm": t > 0, "y": y, "year": np.arange(len(site)) % 9})


@pytest.mark.parametrize(
    "options",
    [
        {"T": "t"},
        {"T": "arm", "X": "x", "family": "gamma"},
        {"T": "arm", "X": "x", "absorb": "year"},
        {"T": "t", "X": "x", "target": "return_level", "period": [10, 100]},
        {"T": "t", "target": "return_level", "period": 50, "at": 1},
        {"T": "arm", "target": "exceedance", "threshold": 24, "effect": "shift"},
        {"T": "arm", "comparison": "ratio", "scale": 1.5},
        {"T": "arm", "X": "x", "family": "lognormal", "target": "mean", "model": "network", "n_folds": 2},
    ],
)
def test_structural_groups_are_whole_results(table, options):
    fits, alone = (
        tc.structural_dml("y", data=table.query("site in ('a', 'few')"), by="site", **options),
        tc.structural_dml("y", data=table.query("site == 'a'"), **options),
    )
    assert "few" in fits.errors
    assert fits["a"].to_dict() == alone.to_dict() and fits["a"].summary() == alone.summary()


def test_postponed_parts_are_saved_and_come_from_the_rows_as_they_were(table, tmp_path):
    rows, options = table.copy(), {"target": "return_level", "period": [20]}
    fits = tc.structural_dml("y", "t", data=rows, by="site", **options)
    rows.loc[:, "y"], options["period"][0] = 0.0, 500
    copied = pickle.loads(pickle.dumps(fits))
    fits.save(tmp_path / "fits.tc")
    alone = tc.structural_dml("y", "t", data=table.query("site == 'b'"), **options | {"period": [20]})
    for each in (tc.load(tmp_path / "fits.tc"), copied):
        assert each["b"].summary() == alone.summary()
        np.testing.assert_array_equal(each["b"].curves.levels, alone.curves.levels)


def test_a_users_family_is_not_looked_up_later(table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(FAMILIES, "mine", replace(FAMILIES["gumbel"], name="mine"))
        fits = tc.structural_dml("y", "t", family="mine", data=table, by="site")
    assert len(fits["a"].models) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"effect": "shift"},
        {"effect": "proportional", "X": "x"},
        {"effect": "proportional", "family": "gamma"},
        {"effect": "shift", "family": "gpd", "above": 21.5},
    ],
)
def test_attributions_fitted_together_are_those_fitted_alone(table, options):
    options = options | {"event": 24.0, "factual": 1.0, "counterfactual": 0.5}
    fits = tc.attribute("y", "t", data=table, by="site", **options)
    assert list(fits.errors) == ["few"]
    for site in "abc":
        alone = tc.attribute("y", "t", data=table.query("site == @site"), **options)
        pd.testing.assert_frame_equal(fits[site].to_frame(), alone.to_frame(), rtol=1e-4)
        pd.testing.assert_frame_equal(fits[site].parameters, alone.parameters, rtol=1e-3)
        assert fits[site].loglik == pytest.approx(alone.loglik)
        assert fits[site].diagnostics == pytest.approx(alone.diagnostics, rel=1e-4)


def test_the_table_says_when_each_group_has_its_own_contrast(table):
    asked = {"data": table, "by": "site", "target": "return_level", "period": 50}
    own, shared = (tc.structural_dml("y", "t", **asked, contrast=each) for each in (None, (0, 1)))
    quartiles = table.groupby("site")["t"].quantile([0.25, 0.75]).unstack()
    np.testing.assert_allclose(own.table[["from", "to"]][:3], quartiles[:3])
    assert "own quartiles" in own.summary() and "quartiles" not in shared.summary()


def test_a_group_is_found_by_its_number(table):
    fits = tc.structural_dml("y", "t", data=table, by="year")
    assert 3 in fits and "3" in fits and 9 not in fits


def test_a_plot_of_groups_draws_open_intervals_to_the_edge(table):
    asked = {"effect": "shift", "event": 23, "factual": 1, "counterfactual": -4}
    fits = tc.attribute("y", "t", data=table, by="site", **asked)
    limits = fits.table.query("quantity == 'probability_ratio'")["ci_upper"].to_numpy()
    panel = fits.plot().axes[2]
    ends = [line[1, 0] for line in panel.collections[-1].get_segments() if len(line)]
    assert np.isinf(limits).any() and panel.get_xscale() == "log"
    assert ends == pytest.approx(np.minimum(limits, panel.get_xlim()[1]))


def test_groups_with_other_arms_are_pointed_out(table):
    def codes(arms):
        return [each.code for each in tc.cate("y", arms, data=table, by="site").findings]

    assert "different_arms" in codes(np.where(table["arm"], "B", np.where(table["site"] == "a", "A", "C")))
    assert "different_arms" not in codes(np.where(table["arm"], "B", "A"))
