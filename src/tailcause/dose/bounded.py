"""A curve for a yes/no outcome, held within that outcome's range."""

from dataclasses import replace

import numpy as np

from tailcause.dose.curves import Curve

LIMITS = ("ci_lower", "ci_upper", "band_lower", "band_upper")


def within(curve: Curve, ends: tuple[float, float]) -> Curve:
    """Moving a value to the nearest possible one only brings it nearer the truth.

    Its limits move with it before they are cut, so that an interval at the edge keeps its width on the inside.
    """
    estimate = np.clip(curve.estimate, *ends)
    move = estimate - curve.estimate
    limits = {name: np.clip(getattr(curve, name) + move, *ends) for name in LIMITS}
    joint = replace(curve.joint, values=np.clip(curve.joint.values, *ends))
    return replace(curve, estimate=estimate, joint=joint, **limits)
