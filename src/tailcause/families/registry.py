"""The registry of families. Names and links follow deep-inference; η = α(X) + β(X) T is always the first index."""

from dataclasses import replace

import numpy as np
from numpy import exp, log
from scipy.special import expit, logit, ndtr, ndtri

from tailcause.data.options import check_choice
from tailcause.errors import InputError
from tailcause.families import likelihoods, survival
from tailcause.families.family import Family, Index, Outcomes
from tailcause.families.laws import CensoredNormal, Extreme, Peaks, ZeroInflated, scipy_law
lazy from tailcause.families.tracing import traced

FAMILIES: dict[str, Family] = {}


def register_family(family: Family) -> None:
    """Make `family` available by name."""
    if family.name in FAMILIES:
        raise InputError(f"A family named {family.name!r} is already registered. Choose another name.")
    FAMILIES[family.name] = family


def get_family(name: str) -> Family:
    """The registered family of this name."""
    check_choice("family", name, tuple(FAMILIES))
    family = FAMILIES[name]
    functions = filter(None, (family.loss, family.bounded_loss, family.log_survival))
    if all(getattr(each, "__module__", None) in (likelihoods.__name__, survival.__name__) for each in functions):
        return family
    shapes = [()] * (1 + len(family.indices))
    return replace(family, program=traced(f"The loss of {name!r}", "loss(y, *indices)", family.loss, *shapes).program)


_REAL = Outcomes("any number", np.isfinite, whole_line=True)
_POSITIVE = Outcomes("numbers above 0", lambda y: y > 0)
_NOT_NEGATIVE = Outcomes("0 and numbers above it", lambda y: y >= 0)
_COUNT = Outcomes("whole numbers from 0 up", lambda y: (y >= 0) & (y == np.round(y)))
_YES_NO = Outcomes("0 and 1", lambda y: (y == 0) | (y == 1))
_SHARE = Outcomes("numbers strictly between 0 and 1", lambda y: (y > 0) & (y < 1))

_EFFECT, _SPREAD = ("alpha", "beta"), ("gamma", "delta")
_LOCATION = Index("location", _EFFECT, units="outcome", prior=1000)
_MEAN = replace(_LOCATION, meaning="mean")
_LOG_MEAN = Index("log mean", _EFFECT, prior=5)
_LOG_SCALE = Index("log scale", _SPREAD, "scale", units="log outcome")
_LOG_SHAPE = Index("log shape", _SPREAD, "shape")
_TAIL_SHAPE = Index("shape", ("shape",), "shape", log=False, prior=0.5)

_MEANS = ("beta", "mean", "ame")
_CHANCES = (*_MEANS, "exceedance")
_TAILS = (*_CHANCES, "return_level", "expected_shortfall")

for _family in (
    Family(
        "gumbel",
        (_LOCATION, replace(_LOG_SCALE, published=1.0)),
        likelihoods.gumbel,
        bounded_loss=likelihoods.bounded_gumbel,
        start=lambda y: (0, 0),
        outcomes=_REAL,
        law=lambda m, s: Extreme(m, exp(s), np.zeros_like(m)),
        information=lambda m, s: (exp(-2 * s), 1),
        targets=_TAILS,
        maxima=True,
    ),
    Family(
        "gev",
        (_LOCATION, _LOG_SCALE, _TAIL_SHAPE),
        likelihoods.gev,
        bounded_loss=likelihoods.bounded_gev,
        ends=True,
        start=lambda y: (0, 0, 0),
        outcomes=_REAL,
        law=lambda m, s, shape: Extreme(m, exp(s), shape),
        # An end point tells the location closely. The information, (1 + ξ)² Γ(1 + 2ξ), rises below a shape of -0.2. A
        # sample shows about half of that rise, as the rest is owed to rows nearer the end than any that it holds.
        information=lambda m, s, shape: (exp(7 * np.clip(shape + 0.2, -1, 0) ** 2 - 2 * s), 1, 1),
        targets=_TAILS,
        maxima=True,
    ),
    Family(
        "gpd",
        (
            replace(_LOG_MEAN, meaning="log scale", units="log outcome"),
            Index("log odds of a peak", _SPREAD, prior=3),
            _TAIL_SHAPE,
        ),
        likelihoods.gpd,
        bounded_loss=likelihoods.bounded_gpd,
        ends=True,
        start=lambda y: (log(np.median(y[y > 0]) / log(2)), logit(np.mean(y > 0)), 0),
        outcomes=Outcomes("any number", np.isfinite),
        law=lambda s, odds, shape: Peaks(exp(s), expit(odds), shape),
        information=lambda s, odds, shape: (expit(odds), expit(odds) * expit(-odds), expit(odds)),
        targets=("beta", "delta", "exceedance", "return_level", "expected_shortfall"),
        peaks=True,
    ),
    Family(
        "linear",
        (_MEAN,),
        likelihoods.squared_error,
        start=lambda y: (0,),
        outcomes=_REAL,
        law=lambda m: scipy_law("norm", loc=m),
        information=lambda m: (1,),
        targets=_MEANS,
        fragile=True,
    ),
    Family(
        "gaussian",
        (_MEAN, _LOG_SCALE),
        likelihoods.gaussian,
        start=lambda y: (0, 0),
        outcomes=_REAL,
        law=lambda m, s: scipy_law("norm", loc=m, scale=exp(s)),
        information=lambda m, s: (exp(-2 * s), 1),
        targets=_TAILS,
        fragile=True,
    ),
    Family(
        "student_t",
        (_LOCATION, _LOG_SCALE, Index("log degrees of freedom", ("log_df",), "df", prior=1.5)),
        likelihoods.student_t,
        start=lambda y: (0, 0, log(5)),
        outcomes=_REAL,
        law=lambda m, s, df: scipy_law("t", exp(df), loc=m, scale=exp(s)),
        information=lambda m, s, df: (exp(-2 * s), 1, 1),
        targets=_TAILS,
    ),
    Family(
        "tobit",
        (replace(_MEAN, meaning="latent mean"), _LOG_SCALE),
        likelihoods.tobit,
        start=lambda y: (np.median(y), log(y.std())),
        outcomes=_NOT_NEGATIVE,
        law=lambda m, s: CensoredNormal(m, exp(s)),
        information=lambda m, s: (ndtr(m * exp(-s) + 0.7) * exp(-2 * s), ndtr(m * exp(-s) / 2)),
        targets=_CHANCES,
        aliases={"latent": "beta", "observed": "ame"},
        fragile=True,
    ),
    Family(
        "logit",
        (Index("log odds", _EFFECT, prior=5),),
        likelihoods.logit,
        start=lambda y: (logit(y.mean()),),
        outcomes=_YES_NO,
        law=lambda m: scipy_law("bernoulli", expit(m)),
        information=lambda m: (expit(m) * expit(-m),),
        targets=_MEANS,
    ),
    Family(
        "probit",
        (Index("probit index", _EFFECT, prior=3),),
        likelihoods.probit,
        start=lambda y: (ndtri(y.mean()),),
        outcomes=_YES_NO,
        law=lambda m: scipy_law("bernoulli", ndtr(m)),
        information=lambda m: (exp(-(m**2) / 2.6),),
        targets=_MEANS,
    ),
    Family(
        "poisson",
        (_LOG_MEAN,),
        likelihoods.poisson,
        start=lambda y: (log(y.mean()),),
        outcomes=_NOT_NEGATIVE,
        counts=True,
        law=lambda m: scipy_law("poisson", exp(m)),
        information=lambda m: (exp(m),),
        targets=_CHANCES,
    ),
    Family(
        "negbin",
        (_LOG_MEAN, Index("log overdispersion", _SPREAD, "overdispersion")),
        likelihoods.negbin,
        start=lambda y: (log(y.mean()), log(0.5)),
        outcomes=_COUNT,
        counts=True,
        law=lambda m, a: scipy_law("nbinom", exp(-a), expit(-m - a)),
        information=lambda m, a: (exp(m) * expit(-m - a), expit(m + a) ** 2),
        targets=_CHANCES,
    ),
    Family(
        "zip",
        (replace(_LOG_MEAN, meaning="log rate"), Index("log odds of an extra zero", _SPREAD, prior=2)),
        likelihoods.zero_inflated_poisson,
        start=lambda y: (log(y[y > 0].mean()), -1),
        outcomes=_COUNT,
        counts=True,
        law=lambda m, z: ZeroInflated(scipy_law("poisson", exp(m)), expit(z)),
        information=lambda m, z: (expit(-z) * exp(m), expit(z) * expit(-z) * -np.expm1(-exp(m)) * expit(z + exp(m))),
        targets=(*_CHANCES, "delta"),
    ),
    Family(
        "gamma",
        (replace(_LOG_MEAN, units="log outcome"), _LOG_SHAPE),
        likelihoods.gamma,
        log_survival=survival.gamma,
        start=lambda y: (log(y.mean()), 0),
        outcomes=_POSITIVE,
        law=lambda m, k: scipy_law("gamma", exp(k), scale=exp(m - k)),
        information=lambda m, k: (exp(k), 1),
        targets=_TAILS,
    ),
    Family(
        "lognormal",
        (replace(_LOG_MEAN, meaning="log median", units="log outcome"), replace(_LOG_SHAPE, meaning="log sigma")),
        likelihoods.lognormal,
        log_survival=survival.lognormal,
        start=lambda y: (log(y).mean(), log(log(y).std())),
        outcomes=_POSITIVE,
        law=lambda m, s: scipy_law("lognorm", exp(s), scale=exp(m)),
        information=lambda m, s: (exp(-2 * s), 1),
        targets=_TAILS,
    ),
    Family(
        "weibull",
        (replace(_LOG_MEAN, meaning="log scale", units="log outcome"), _LOG_SHAPE),
        likelihoods.weibull,
        log_survival=survival.weibull,
        start=lambda y: (log(y.mean()), -log(log(y).std())),
        outcomes=_POSITIVE,
        law=lambda m, k: scipy_law("weibull_min", exp(k), scale=exp(m)),
        information=lambda m, k: (exp(2 * k), 1),
        targets=_TAILS,
    ),
    Family(
        "beta",
        (Index("log odds of the mean", _EFFECT, prior=5), Index("log precision", _SPREAD, "precision")),
        likelihoods.beta,
        start=lambda y: (logit(y.mean()), 1),
        outcomes=_SHARE,
        law=lambda m, p: scipy_law("beta", expit(m) * exp(p), expit(-m) * exp(p)),
        information=lambda m, p: (expit(m) * expit(-m) * exp(p) + 0.5, 1),
        targets=_TAILS,
    ),
):
    register_family(_family)

BUILT_IN = tuple(FAMILIES)
