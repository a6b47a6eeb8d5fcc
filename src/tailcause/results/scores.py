"""What an average effect keeps about its rows."""

from dataclasses import dataclass

from tailcause._types import Array
from tailcause.data.rows import Rows


@dataclass(frozen=True, eq=False)
class Scores:
    """Every array has one entry for each of `rows.kept`."""

    rows: Rows
    weights: Array
    clusters: Array | None
    riesz_square: Array | None = None
    """Values whose weighted mean estimates the second moment of the Riesz representer."""
    residual_square: Array | None = None
    """The squared residual that the representer multiplies in the score."""
    treated: Array | None = None
    """For a yes/no treatment, the mask of treated rows, so that a group without both arms is noticed."""
    crossed: Array | None = None
    """The second grouping by which errors are clustered."""
    bias: float = 0.0
    """The allowance for confounding that was learned only in part, which every part of the rows shares."""
