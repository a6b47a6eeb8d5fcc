"""Every code has a sentence and a line in the manual, and results give findings beside their texts."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import tailcause as tc
from tailcause.diagnostics.wording import finding

ROWS = {"rows": ["3", "4", "5", "6", "7"], "n_rows": 9}
NEEDED = {"fewest_rows": 10, "fewest_units": 5, "unit": "clusters", "per_arm": True}
LINES = {"quantity": "quantile", "given": "probability", "points": np.array([0.9]), "caution": "x", "grouped": True}
APART = {"outcome": "y", **ROWS, "worst": np.float64(90), "expected": 1.0}
TRIM = {"n_trimmed": 9, "n_left": 90, "limits": (0.05, 0.95), "covariate": "age", "site": None}
FIT = {"family": "gev", "outcome": "y", "p_value": 1e-6}
EXAMPLES = {
    "gross_outliers": [
        APART | {"included": True, "real_tail": False, "inliers": (1.0, 0.1)},
        APART | {"included": False, "real_tail": True},
    ],
    "real_tail": [{"outcome": "y", "n_rows": np.int64(9), "all_rows": (1.0, 0.1)}],
    "concentrated_outliers": [
        {"treatment": "t", "arm": "treated"},
        {"treatment": "t", "edge": "highest", "start": "1", "end": "4", "n_rows": 4, "peak": 40.0},
        {"treatment": "t", "low": 1.0, "high": 2.0, "share": 0.4, "share_elsewhere": 0.01},
    ],
    "outside_range": [
        {"outcome": "y", "family": "gumbel", **ROWS, "worst": 90.0, "light_tailed_maxima": True}
        | {"handling": handling, "all_rows": (1.0, 0.1)}
        for handling in ("dropped", "downweighted", "kept")
    ],
    "covariate_outliers": [{"covariate": "age", "value": 999.0, **ROWS}],
    "influential_row": [{"row": "3", "share": 0.7, "variance": of} for of in ("estimate", "residuals")],
    "imputed_confounder": [{"covariate": "age", "share": 0.4, "errors": 2.5}],
    "different_arms": [{"groups": ["a", "b"], "arms": [["A", "B"], ["B", "C"]]}],
    "few_clusters": [{"n_clusters": 8, "enough": 20}],
    "poor_overlap": [
        {"treatment": "t", "n_rows": 99, "explained": 0.97, "covariate": "age"},
        {"treatment": "t", "n_rows": 99, "n_thin": 30, "limits": (0.02, 0.98), "covariate": "age", "site": "altitude"},
    ],
    "trimmed": [TRIM | {"left": 0.2, "every": 0.3}, TRIM | {"left": (20.0, 50.0), "every": (18.0, 80.0)}],
    "unlearned_confounding": [{"widening": 1.8}],
    "extrapolation": [
        LINES,
        {"n_points": 41, "reasons": {"few rows nearby": 3}},
        {"treatment": "t", "value": 9, "low": 0.0, "high": 4.0},
    ],
    "poor_fit": [
        FIT | {"target": "mean", "test": "skewness", "gap": 0.2},
        FIT | {"target": "other", "test": "kurtosis", "gap": -0.2, "all_rows": (1.0, 0.1)},
        FIT | {"target": "other", "test": "exceedances", "probability": 0.01, "count": 40, "expected": 10.0},
        FIT | {"target": "levels", "test": "anderson_darling"},
    ],
    "overdispersion": [{"outcome": "y", "family": "zip", "ratio": 3.0, "on_mean": each} for each in (True, False)],
    "wrong_fixed_scale": [{"option": "scale", "ratio": 3.0}],
    "nonlinear_effect": [{"treatment": "t", "p_value": 1e-6}],
    "point_mass": [{"outcome": "y", "family": "gumbel", "value": 0.0, "share": 0.6}],
    "separation": [{"outcome": "y", "parameter": "log odds"}],
    "threshold_beyond_end_point": [{"at": "t = 0", "end_point": 4.0, "threshold": 5}],
    "isolated_extremes": [{"rows": ["3"], "n_rows": 1, "observed": [9876.0]}],
    "low_outliers": [{"rows": ["3"], "n_rows": 1, "observed": [-9876.0]}],
    "heavy_ties": [{"n_rows": 50, "n_distinct": 6, "n_tied": 20, "value": 3.0}],
    "moment_shape_range": [{"method": "pwm", "shape": 0.8, "limit": 0.5}],
    "data_beyond_end_point": [{}],
    "threshold_rejected": [{"threshold": 3.0}],
    "clustered_exceedances": [{"n_exceedances": 200, "n_runs": 50, "expected": 190.0}],
    "not_power_law": [{"gpd_shape": 0.5}],
    "historic_span_assumed": [{"site": "01", "n_years": 40, "first": 1880, "level": 9e4, "n_floods": 2}],
    "altered_flows": [{"site": "01", "n_altered": 30, "n_peaks": 70, "first": 1962}],
    "unbounded_interval": [LINES],
    "below_threshold": [LINES],
    "infinite_mean": [LINES],
    "persistent_values": [{"outcome": "heat", "correlation": 0.5}],
    "additive_identification": [{"treatment": "dam"}],
    "staggered_adoption": [{"treatment": "law", "groupings": ["state", "year"]}],
    "level_across_zero": [LINES],
    "beyond_data": [{"quantiles": np.array([0.9999])}],
    "heap_at_end": [{"outcome": "y", "arm": "t = 0", "n_tied": 40, "value": 5.0, "upper": up} for up in (True, False)],
    "unbounded_effect": [{"quantiles": np.array([0.9, 0.99])}],
    "small_groups": [{"groups": np.array(["tiny"], dtype=object), "variables": ["site"], **NEEDED}],
    "rare_levels": [{"terms": ["site=a"], **NEEDED}],
    "group_failed": [{"group": "a", "error": "It is constant."}],
    "group_warned": [{"group": "a", "codes": ["heavy_ties"], "warnings": ["It has ties."]}],
    "more_groups": [{"n_groups": 3, "column": "error"}],
}


@pytest.mark.parametrize("code", finding.sentences)
def test_every_code_is_worded_from_plain_values(code):
    found = [finding(code, **values) for values in EXAMPLES[code]]
    assert len({each.text for each in found}) == len(found)
    for each in found:
        assert each.code == code and each.text.endswith(".") and "None" not in each.text
        assert finding(code, **json.loads(json.dumps(each.values))) == each


def test_the_manual_lists_every_code():
    page = (Path(__file__).parents[1] / "docs" / "findings.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\w+)` \|", page.partition("## Codes")[2], re.M)
    assert sorted(listed) == sorted([*finding.sentences, "uncoded"])


def test_groups_keep_their_findings_and_the_first_few_are_told(tmp_path):
    x = np.random.default_rng(0).gumbel(size=(8, 40))
    x[:7, 0], x[7] = -9876, 1
    tc.fit_gev(x.ravel(), by=np.arange(8).repeat(40)).save(tmp_path / "fits.tailcause")
    fits = tc.load(tmp_path / "fits.tailcause")
    assert [f.code for f in fits.findings] == ["group_failed", *["group_warned"] * 5, "more_groups"]
    assert fits.findings[1].values["codes"] == ("low_outliers",) and fits.findings[-1].values["n_groups"] == 2
    assert [(f.code, f.values["rows"]) for f in fits[6].findings] == [("low_outliers", ("240",))]
    assert fits.to_frame()["warnings"][6] == fits[6].warnings[0]

    printed = json.loads(json.dumps(fits.to_dict(), allow_nan=False))
    assert printed["warnings"] == list(fits.warnings) == [f["text"] for f in printed["findings"]]
    assert printed["findings"][-1]["values"] == {"n_groups": 2, "column": "warnings"}
