"""The methods paragraph says what was done to these rows, and nothing that was not."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import tailcause as tc
from tailcause.results.references import REFERENCES

X = ["<i>x", "z"]


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 480
    x, site, year = rng.normal(size=n), np.arange(n) % 40, np.arange(n) // 40
    t, noise = 1 * (x + 2 * rng.normal(size=n) > 0), rng.gumbel(size=n)
    frame = pd.DataFrame({X[0]: x, "z": rng.normal(size=n), "site": site, "year": year, "day": np.arange(n), "t": t})
    frame = frame.assign(y=10 + x + t + noise, dose=x + rng.normal(size=n), arm=rng.choice(["a", "b", "c"], n))
    return frame.assign(wild=(10 + x + t + rng.normal(size=n)) + 90 * (frame.index < 7))


CASES = [
    (tc.cate, "t", {"estimand": "att"}, ["among the treated", "augmented", "10 folds (", "480 obs"], ["cluster"]),
    (tc.cate, "t", {"X": None, "comparison": "ratio"}, ["ratio", "sample means", "log scale"], ["propensity", "fold"]),
    (tc.cate, "t", {"Y": "wild", "method": "shift"}, ["outliers 7 observations", "inliers"], ["No observation"]),
    (tc.cate, "t", {"clusters": "site", "level": 0.9}, ["10 folds of whole", "by site (40", "90%"], ["two ways"]),
    (tc.cate, "t", {"clusters": ["site", "year"]}, ["two ways", "Cameron"], []),
    (tc.cate, "t", {"learner": Ridge(), "n_folds": 3, "n_repeats": 2}, ["Ridge", "X-l", "3 folds", "2 such"], []),
    (tc.cate, "t", {"absorb": ["site", "year"]}, ["level of site and year", "parallel"], ["propensity", "overlap"]),
    (tc.cate, "arm", {"control": "b"}, ["a and c, each against b", "Cattaneo", "band"], []),
    (tc.structural_dml, "t", {"model": "constant"}, ["gumbel", "divergence", "without folds"], ["cross-fitted"]),
    (tc.structural_dml, "dose", {"family": "linear", "n_folds": 4}, ["least squares", "4 folds"], ["sandwich"]),
    (tc.structural_dml, "t", {"family": "linear", "absorb": "site"}, ["fixed effect", "sandwich"], ["overlap"]),
    (tc.dose_response, "dose", {"bandwidth": 0.7}, ["local cubic", "bandwidth of 0.7", "density-ratio"], ["Mallows"]),
    (tc.dose_response, "dose", {"time": "day", "trend": True, "n_folds": 3}, ["trend", "3 blocks", "Lazarus"], []),
    (tc.dose_response, "dose", {"absorb": "site"}, ["fixed effect"], ["density-ratio", "cross-fitted"]),
    (tc.dose_response, "t", {"X": None}, ["averaged at each value", "nothing"], ["bandwidth", "splines"]),
    (tc.quantile_effects, "t", {"quantiles": 0.5}, ["quantile of y at 0.5,", "Woodruff"], ["Pareto", "band"]),
    (tc.quantile_effects, "t", {"quantiles": [0.001], "absorb": "year"}, ["lower tail of t = 1", "of year"], ["fixed"]),
]


@pytest.mark.parametrize(("fit", "treatment", "options", "said", "unsaid"), CASES)
def test_it_follows_the_fit(table, fit, treatment, options, said, unsaid):
    result = fit(**{"Y": "y", "T": treatment, "X": X} | options, data=table)
    assert [words for words in said if words not in result.methods] == []
    assert [words for words in unsaid if words in result.methods] == []
    assert len(result.references) == len(set(re.findall(r"[^(;]+ (?:19|20)\d\d(?=[);])", result.methods))) > 0


def test_a_short_record_has_no_folds_and_counts_the_rows_left_out(table):
    text = tc.cate("y", "t", X, data=table[:200].assign(y=table["y"].mask(table.index < 3))).methods
    assert "197 observations of 200" in text and "left out of its own prediction" in text and "folds" not in text


def test_each_citation_in_the_source_has_a_reference_that_matches_it():
    root = Path(tc.__file__).parent
    source = "".join(path.read_text(encoding="utf-8") for path in root.rglob("*.py") if path.stem != "references")
    for words, reference in REFERENCES.items():
        author, year = re.split(r" and | et al| \d", words)[0], words[-4:]
        assert reference.startswith(author) and f"({year})" in reference and words in source


def test_it_reaches_the_page_the_json_and_the_file(table, tmp_path):
    groups = tc.cate("y", "t", X, data=table[:240], by="arm")
    groups.save(tmp_path / "fit")
    tc.load(tmp_path / "fit").report(tmp_path / "page.html")
    page, first = (tmp_path / "page.html").read_text(encoding="utf-8"), groups["a"]
    assert X[0] in first.methods and X[0] not in page
    assert all(text in html.unescape(page) for text in (f"For a: {first.methods}", *first.references))
    printed = json.loads(json.dumps(first.to_dict()))
    assert (printed["methods"], tuple(printed["references"])) == (first.methods, first.references)
