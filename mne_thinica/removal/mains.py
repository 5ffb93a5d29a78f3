"""The filters that take line noise from its own frequencies alone."""

import numpy as np

from ..core.data.linalg import Array
from .filters import BandFilter
from .inspection import Inspection
from .wiener import source_powers, wiener

_EDGES = np.array(
    [-1.75, -0.75, 0.75, 1.75]
)  # Hz from a harmonic, between which its band rises and falls
_REACH = 1.0  # seconds
_RIDGE = 0.03  # of the median channel's power beside the peak
_COUNTS = 100.0  # times its power: a band so narrow holds little else


def mains_filter(maps: Array, owners: Array, line: float, inspection: Inspection) -> BandFilter:
    """Return a filter for each harmonic, which keeps out the activity on its flanks."""
    harmonics, used = inspection.mains[line], np.flatnonzero(inspection.is_used)
    weights = np.zeros((len(harmonics.freqs), *maps.T.shape))
    for row, peak, flank in zip(
        weights, harmonics.peaks[:, used], harmonics.flanks[:, used], strict=True
    ):
        noise = flank @ flank.T
        artifact = peak @ peak.T - noise
        noise += (
            _RIDGE * np.median(noise.diagonal()) + 1e-9 * abs(artifact).max() + 1e-30
        ) * np.eye(len(used))
        powers = source_powers(maps[used], artifact, noise)
        row[:, used] = wiener(maps[used], _COUNTS * powers, noise)
    freqs = np.r_[0, (harmonics.freqs[:, np.newaxis] + _EDGES).ravel()]
    responses = 1.0 * (abs(freqs - harmonics.freqs[:, np.newaxis]) <= _EDGES[2])
    labels = ("line",) * len(owners)
    return BandFilter(maps, owners, labels, weights, freqs, responses[:, np.newaxis], _REACH, line)
