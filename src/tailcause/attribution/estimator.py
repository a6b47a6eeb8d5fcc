"""`attribute`: how much likelier, and how much more intense, a driver such as global warming made an event."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tailcause.attribution.answers import answers
from tailcause.attribution.preparation import Prepared, prepare_study
from tailcause.attribution.question import FEWEST, Question, model_of
from tailcause.attribution.result import Attribution
from tailcause.data.frames import resolve
from tailcause.data.gridded import is_grid
from tailcause.data.options import check_shared, refuse_unused
from tailcause.data.sample import prepare
from tailcause.errors import FitError
from tailcause.inference.parallel import one_blas_thread
from tailcause.results.grouped import Part, fit_by, one_by_one
lazy from tailcause.attribution.maps import attribute_grid

GROUPS_AT_ONCE = 50


@one_blas_thread()
def attribute(
    Y: Any,
    driver: Any,
    X: Any = None,
    *,
    data: Any = None,
    effect: str | None = None,
    event: Any = None,
    event_year: int | None = None,
    factual: float | None = None,
    counterfactual: float | None = None,
    offset: float | None = None,
    at: Any = None,
    family: str = "gev",
    minima: bool = False,
    exclude_event: bool = False,
    time: Any = None,
    months: Any = None,
    start_month: int | None = None,
    min_coverage: float | None = None,
    above: float | None = None,
    run_length: float | None = None,
    by: Any = None,
    level: float = 0.95,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Compare an event in the factual climate with the same event in a counterfactual one.

    Y, driver, X: the record, the driver and any further covariates: values, or column names in `data`. `Y` may also be
        an xarray DataArray with a time dimension, for which a Dataset of maps is returned.
    effect: "shift" if the driver moves the distribution, or "proportional" if it multiplies it.
    event, factual: the event's value and the driver's at the time. `event_year` takes both from the record.
    counterfactual, offset: the driver in the other climate, as a value or as a distance such as -1.2.
    at: the covariates' values in both climates, by name. By default the event year's, or else their means.
    family: "gev", "gumbel", "gpd", "normal", "lognormal" or "gamma".
    minima: low values are the extreme ones.
    exclude_event: leave the event out of the fit.
    time: each row's year or date. Of several dates a year the extreme is taken, as `block_maxima` does with `months`,
        `start_month` and `min_coverage`.
    above, run_length: for the GPD, the threshold, which is otherwise chosen; and the distance within which values
        beyond it count once, by default a day if there are dates.

    Returns an `Attribution`, or with `by` a `GroupedResult` of them.
    """
    settings = {
        name: value for name, value in locals().items() if name not in ("Y", "driver", "X", "data", "time", "by")
    }
    check_shared(level=level, n_jobs=n_jobs)
    model = model_of(family, effect, minima, above)
    asked = Question(event, event_year, factual, counterfactual, offset, exclude_event)
    blocks = {"months": months, "start_month": start_month, "min_coverage": min_coverage}
    if is_grid(Y):
        if getattr(Y, "attrs", {}).get("extreme") == "minimum":
            model = replace(model, sign=-1)
        unused = {"X": X, "data": data, "at": at, "by": by, "run_length": run_length, **blocks}
        refuse_unused(
            "to a grid, which holds one value a year: take block_maxima first", **unused, family=family == "gpd" or None
        )
        return attribute_grid(Y, driver, time, model, asked, level, n_jobs)
    ready = partial(_prepared, model=model, asked=asked, at=at, blocks=blocks, run_length=run_length)
    if by is not None:
        rows = {"Y": Y, "driver": driver, "X": X, "data": data, "time": time}
        return fit_by(attribute, by, rows, settings, together=partial(_together, ready), batch=GROUPS_AT_ONCE)
    if isinstance(found := answers([ready(Y=Y, driver=driver, X=X, data=data, time=time)], settings)[0], FitError):
        raise found
    return found


def _prepared(*, Y: Any, driver: Any, X: Any = None, data: Any = None, time: Any = None, **study: Any) -> Prepared:
    order = np.arange(len(resolve(Y, data, "Y").only())) if time is None else time
    sample = prepare(Y, _named(driver, data), X, data=data, time=order, min_rows=FEWEST)
    return prepare_study(sample, None if time is None else sample.rows.take(time, data, "time"), **study)


def _together(ready: Callable[..., Prepared], settings: dict[str, Any], parts: list[Part]) -> list[Attribution | str]:
    records = one_by_one(ready, {}, parts)
    try:
        fitted = iter(answers([each for each in records if not isinstance(each, str)], settings))
    except np.linalg.LinAlgError:  # one record's fault must not be the others'
        return one_by_one(attribute, settings, parts)
    found = [each if isinstance(each, str) else next(fitted) for each in records]
    return [each if isinstance(each, Attribution) else str(each) for each in found]


def _named(driver: Any, data: Any) -> Any:
    given = resolve(driver, data, "driver")
    return driver if given.named else {"driver": given.only().to_numpy() if given.index is None else given.only()}
