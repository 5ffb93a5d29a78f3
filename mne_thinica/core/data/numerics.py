"""The few numbers and shortcuts that robust statistics share."""

import numpy as np
from scipy.special import ndtri

from .linalg import Array

#: What sums in single precision are off by, as a share of their size.
ROUNDING = 1e-6
#: A share that is too small to matter, and that keeps a ratio or an inverse finite.
NEGLIGIBLE = 1e-3
#: The share of some sensors or of some time that counts as a part of the whole.
QUARTER = 0.25
_ENOUGH = 512  # values, for a median


def robust_spread(values: Array) -> float:
    """Return the standard deviation that the median absolute deviation suggests."""
    return float(np.median(abs(values - np.median(values))) / ndtri(1 - QUARTER))


def some_of(rows: Array) -> Array:
    """Return enough rows for a median, spread evenly."""
    return rows[:: len(rows) // _ENOUGH + 1]


def a_quarter(count: int) -> int:
    """Return a quarter of a count, rounded up."""
    return int(np.ceil(QUARTER * count))
