"""`tailcause demo`."""

import textwrap
from itertools import count
from pathlib import Path
from typing import Annotated

lazy import numpy as np
lazy import pandas as pd

from tailcause.cli.flags import option
from tailcause.cli.output import printable
lazy import tailcause as tc


def demo(
    report: Annotated[str | None, option("Where to write the report; a new file here if left out.", "FILE")] = None,
) -> None:
    """Run each method on simulated data whose answer is known, and write a report."""

    def show(title: str, answer: str, truth: str) -> None:
        lines = [textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ") for text in (answer, truth)]
        print(printable("\n".join([title, *lines, ""])), flush=True)

    floods = tc.datasets.maxima("scale_effect")
    table = pd.DataFrame(floods.X).add_prefix("catchment_").assign(peak=floods.Y, paved=floods.T)
    columns = ("peak", "paved", list(table.columns[:-2]))
    shift = tc.structural_dml(*columns, data=table)
    raw = floods.Y[floods.T == 1].mean() - floods.Y[floods.T == 0].mean()
    show(
        "Flood peaks (tailcause effect)",
        shift.headline(),
        f"Truth: {floods.effect:g}. The raw difference is {raw:.2f}.",
    )
    levels = tc.structural_dml(*columns, data=table, target="return_level", period=[2, 5, 10, 20, 50, 100])
    show("The 100-year flood", levels.headline(), f"Truth: {floods.return_level_effect:.2f}.")

    doses = tc.datasets.dose("sinusoidal_asymmetric", contamination=0.15, confounding=0.6)
    curve = tc.dose_response(doses.Y, doses.T, doses.X, method="shift")
    misses = [np.sqrt(np.nanmean((fit.estimate - doses.curve(curve.grid)) ** 2)) for fit in (curve, curve.all_rows)]
    truth = "Typical distance from the true curve: {:.2f}, against {:.2f} with the wild rows kept.".format(*misses)
    show("A dose, with 15% of outcomes wild: SHIFT (tailcause curve --method shift)", curve.headline(), truth)

    arms = tc.datasets.binary(contamination=0.1)
    gains = tc.cate(arms.Y, arms.T, arms.X, method="shift")
    show(
        "A yes/no treatment, with 10% wild: SHIFT (tailcause cate --method shift)",
        gains.headline(),
        f"Truth: {arms.effect:g}.",
    )

    losses = np.random.default_rng(0).pareto(2.5, 5000)
    show("Insurance losses (tailcause tails)", tc.tail_diagnostics(losses).headline(), "Truth: a power law, shape 0.4.")

    free = (Path(f"tailcause-demo{f'-{k}' * (k > 1)}.html") for k in count(1))
    path = report or next(name for name in free if not name.exists())
    levels.report(path)
    print(f"The report on the floods is in {path}. Open it in a browser.")
