"""Coverage of the tail fits under censoring, truncation and historic floods, beside fits that ignore them."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import integrate, stats

import tailcause as tc
from benchmarks._study import arguments, print_table

SHAPES = (-0.3, 0.0, 0.3, 0.7)


def stacked(draw: Any, seeds: range) -> pd.DataFrame:
    tables = (pd.DataFrame(draw(np.random.default_rng(seed))).assign(seed=seed) for seed in seeds)
    return pd.concat(tables, ignore_index=True)


def coverage(found: Any, truth: float) -> str:
    """Among the samples that have a fit."""
    fitted = ~np.isnan(found.estimate)
    return f"{np.mean((found.ci_lower <= truth) & (truth <= found.ci_upper), where=fitted):.1%}"


def claims(seeds: range) -> Iterator[dict[str, Any]]:
    """600 losses, of which a quarter pass the threshold. A third of those reach a limit."""
    for design in ("one limit", "limits vary", "and deductibles"):
        for shape in SHAPES:
            law = stats.genpareto(shape)

            def draw(rng: np.random.Generator, law: Any = law, design: str = design) -> dict[str, Any]:
                loss = law.rvs(600, random_state=rng)
                limit = law.isf(np.full(600, 1 / 12) if design == "one limit" else rng.uniform(0, 1 / 6, 600))
                floor = law.isf(rng.choice([1, 0.5, 0.2], 600)) * (design == "and deductibles")
                seen = loss >= floor
                return {"loss": np.minimum(loss, limit)[seen], "capped": (loss > limit)[seen], "floor": floor[seen]}

            shared = {"threshold": law.isf(0.25), "data": stacked(draw, seeds), "by": "seed", "n_jobs": 1}
            fit = tc.fit_gpd("loss", censored="capped", truncated_at="floor", **shared)
            start, level = law.isf(0.05), law.isf(0.005)
            try:
                ignored = coverage(tc.fit_gpd("loss", **shared).quantile(0.995), level)
            except ValueError:
                ignored = "refused"
            yield {
                "design": design,
                "shape": shape,
                "censored": f"{fit.table['n_censored'].sum() / fit.table['n_exceedances'].sum():.0%}",
                "no fit": len(fit.errors),
                "called poor": int(fit.table["warnings"].str.contains("poorly").sum()),
                "99.5% quantile": coverage(fit.quantile(0.995), level),
                "layer": coverage(fit.layer_cost(start, level - start), integrate.quad(law.sf, start, level)[0]),
                "quantile, ignoring it": ignored,
            }


def floods(seeds: range) -> Iterator[dict[str, Any]]:
    """50 gauged years. The control takes the values at face value, and for historic floods adds only those floods."""
    for design in ("a third censored", "lowest fifth truncated", "200 historic years"):
        for shape in SHAPES[:3]:
            law = stats.genextreme(-shape)
            floor = law.ppf(0.2) if "truncated" in design else -np.inf

            def draw(rng: np.random.Generator, law: Any = law, design: str = design, floor: float = floor) -> Any:
                x, old = law.rvs(50, random_state=rng), law.rvs(200 * ("historic" in design), random_state=rng)
                limit = law.isf(rng.uniform(0, 2 / 3, 50)) if "censored" in design else np.full(50, np.inf)
                table = {
                    "peak": np.append(np.minimum(x, limit), np.full(len(old), law.isf(0.02))),
                    "over": np.append(x > limit, old > law.isf(0.02)),
                    "under": np.append(np.zeros(50, dtype=bool), old <= law.isf(0.02)),
                }
                return pd.DataFrame(table).query(f"peak >= {max(floor, -1e9)}")

            table, shared = stacked(draw, seeds), {"by": "seed", "n_jobs": 1}
            cut = floor if np.isfinite(floor) else None
            fit = tc.fit_gev("peak", data=table, censored="over", at_most="under", truncated_at=cut, **shared)
            found, ignored = fit.return_level(100), tc.fit_gev("peak", data=table[~table["under"]], **shared)
            yield {
                "design": design,
                "shape": shape,
                "no fit": len(fit.errors),
                "called poor": int(fit.table["warnings"].str.contains("poorly").sum()),
                "unbounded": int((np.isinf(found.ci_lower) | np.isinf(found.ci_upper)).sum()),
                "100-year level": coverage(found, law.isf(0.01)),
                "ignoring it": coverage(ignored.return_level(100), law.isf(0.01)),
            }


def peak_files(seeds: range) -> Iterator[dict[str, Any]]:
    """A file of 50 gauged years, with each flood of the 150 before that passed the 50-year level as a historic peak."""
    for shape in SHAPES[:3]:
        law, lines = stats.genextreme(-shape, 5000, 1000), ["site_no\tpeak_dt\tpeak_va\tpeak_cd"]
        for seed in seeds:
            peaks = enumerate(law.rvs(200, random_state=np.random.default_rng(seed)).clip(0), 1801)
            noted = [(year, peak) for year, peak in peaks if year > 1950 or peak > law.isf(0.02)]
            lines += [f"{seed}\t{year}-03-00\t{peak:.1f}\t{'7' * (year <= 1950)}" for year, peak in noted]
        row: dict[str, Any] = {"shape": shape}
        for name, codes in (("assumed span", ""), ("gauged years alone", "7")):
            record = tc.read_peaks(io.BytesIO("\n".join(lines).encode()), exclude_codes=codes)
            found = tc.fit_gev(record, n_jobs=1).return_level(100)
            row[name] = coverage(found, law.isf(0.01))
            row[f"{name}, median error"] = f"{np.nanmedian(np.abs(found.estimate / law.isf(0.01) - 1)):.1%}"
        yield row


if __name__ == "__main__":
    parts = {"claims": claims, "floods": floods, "peak-files": peak_files}
    options = arguments(__doc__, 500, parts)
    for name in options.only:
        print_table(f"Censored {name}: coverage of 95% intervals", parts[name](options.seeds))
