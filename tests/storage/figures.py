"""What a loaded result must still give. Only public names are used, so every version of tailcause can run this."""

import re

import numpy as np
import pandas as pd

import tailcause as tc

NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?")


def new_rows(far):
    """Covariates within the examples' data, or from 3 to a million standard deviations out, one or all at a time."""
    count = np.arange(1, 25)
    values = 2 * np.sin(np.outer(count, [1.1, 2.3, 3.7, 5.9]))
    if far:
        moved = (count[:, None] % 5 == np.arange(4)) | (count[:, None] % 5 == 4)
        values = np.where(moved, np.sign(values) * 3 * 1.03 ** (count[:, None] ** 1.9), values)
    frame = pd.DataFrame(values, columns=["x", "a", "b", "c"]).assign(region=np.resize(["north", "south"], 24))
    return frame.mask(np.outer(count == 7, frame.columns == "x"))


def numbers(table):
    return table.select_dtypes("number").astype(float).to_dict("list")


def predictions(result):
    if hasattr(result, "predict_theta"):
        ways = {"theta": result.predict_theta}
    elif hasattr(result, "predict"):
        ways = {"effect": result.predict, "inliers": result.inliers.predict, "all rows": result.all_rows.predict}
    else:
        return {}
    try:
        return {name: {"inside": way(new_rows(False)), "far": way(new_rows(True))} for name, way in ways.items()}
    except tc.InputError as error:
        assert "own learner" in str(error)
        return {"refused": True}


def analyses(result):
    """The questions that can be asked after the fit."""
    found = {}
    if hasattr(result, "group_effects") and result.psi_values.ndim == 1:
        place = np.arange(len(result.psi_values))
        found["group effects"] = numbers(result.group_effects(place % 2).to_frame())
        found["projection"] = numbers(result.projection(np.sin(place)).to_frame())
        if result.scores.riesz_square is not None:
            found["sensitivity"] = numbers(result.sensitivity(0.05, 0.02).to_frame())
    if hasattr(result, "contrast"):
        start, end = result.grid[0], result.grid[-1]
        ends = {"grid": (start, end)}
        if result.grid.ndim == 1 and len(np.unique(result.observed.dose)) > 20:
            ends["between"] = (start + 0.13, end - 0.21)
        for curve in ("headline", "inliers", "all_rows"):
            found |= {f"contrast {curve} {name}": vars(result.contrast(*pair, curve)) for name, pair in ends.items()}
    if getattr(result, "events", None) is not None:
        found["events"] = numbers(result.events)
    if hasattr(result, "fits") and result.fits.model.maxima:
        found["return level"] = numbers(result.return_level(20).to_frame())
    return found


def figures(result):
    found = {
        "headline": [float(text.replace(",", "")) for text in NUMBER.findall(result.headline())],
        "table": numbers(result.to_frame().head(12)),
        "warnings": list(result.warnings),
        "notes": list(result.notes),
        "predictions": predictions(result),
        "analyses": analyses(result),
    }
    if hasattr(result, "groups"):
        found["groups"] = {group: figures(result[group]) for group in result.groups if group not in result.errors}
    return found
