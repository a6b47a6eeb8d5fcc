"""`tailcause cate`."""

from typing import Annotated, Any

from tailcause.cli import analyses
from tailcause.cli.flags import DESIGN, Fit, Source, option
lazy from tailcause.heterogeneous import estimator


def cate(
    source: Source,
    fit: Fit,
    method: Annotated[
        str | None, option("mean if left out; shift rejects wild rows; huber bounds their pull.", "NAME")
    ] = None,
    control: Annotated[str | None, option("The arm that every other is compared with.", "LEVEL", DESIGN)] = None,
    trim: Annotated[float | None, option("Leave out rows whose chance of either arm is below this.", "SHARE")] = None,
    published: Annotated[bool, option("Run the source's recipe, for comparison.", name="--published")] = False,
    groups: analyses.Groups = None,
    projection: analyses.Projection = None,
    sensitivity: analyses.Sensitivity = None,
    benchmark: analyses.Benchmark = None,
) -> Any:
    """Who gains how much from a yes/no treatment, when some rows are wild."""
    asked = analyses.Analyses.of(groups, projection, sensitivity, by=fit.by)
    arguments = fit.read(source, *asked.columns)
    arguments["benchmark"] = analyses.benchmarks(benchmark, arguments["X"])
    result = estimator.cate(**arguments, method=method, control=control, trim=trim, published=published)
    return asked.add_to(result, arguments["data"])
