import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import tailcause as tc

OUTCOME, TREATMENT, LABEL = "<script>", r"cost $\frac{$ & more", "<img src=x>=1+1"
FITS = {
    "effect": lambda table: tc.structural_dml(OUTCOME, TREATMENT, "x", data=table),
    "curve": lambda table: tc.dose_response(OUTCOME, TREATMENT, "x", data=table),
    "cate": lambda table: tc.cate(OUTCOME, TREATMENT, "x", data=table),
    "tails": lambda table: tc.tail_diagnostics(OUTCOME, data=table),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def rough_pictures():
    """Here pictures are arranged and drawn in full."""


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=150), rng.integers(2, size=150)
    y = np.r_[-9999, (x + t + rng.gumbel(size=150))[1:]]
    return pd.DataFrame({OUTCOME: y, TREATMENT: t, "x": x}, [LABEL, *map(str, range(149))])


@pytest.mark.parametrize("name", FITS)
def test_the_page_stands_alone_and_keeps_the_users_words_as_text(name, table, tmp_path):
    result = FITS[name](table)
    result.report(tmp_path / "out.html")
    html = (tmp_path / "out.html").read_text(encoding="utf-8")
    page = Page(html)
    assert "script" not in page.tags and not re.search(r"url\(|@import", html)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert OUTCOME in result.headline()
    expected = [result.headline(), *result.warnings, "To reproduce this", "seed", f"tailcause {tc.__version__}"]
    if name != "tails":
        expected.insert(1 + len(result.warnings), LABEL)
        expected.insert(-3, "The tail of the residuals")
    assert re.search(".*".join(map(re.escape, expected)), page.text, re.DOTALL)


def test_a_result_and_its_plot_display_in_a_notebook(table):
    result = FITS["cate"](table)
    page = Page(result._repr_html_())
    assert result.headline() in page.text
    assert {"img", "table"} <= page.tags and not {"script", "html"} & page.tags
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
