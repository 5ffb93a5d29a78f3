"""The beats in a time course, and how like a heart's they are."""

import numpy as np
from scipy.constants import minute
from scipy.signal import find_peaks

from ..core.data.linalg import Array
from ..core.data.numerics import some_of
from ..core.signal.events import robust_scores, upright, windows
from ..core.signal.filters import band_pass

LEAST_BEATS = 8
_QRS = (6.0, 35.0)  # Hz
_BETWEEN = (0.08, 0.25)  # seconds from a beat, where a rhythm has its next peaks
_LEAST_HEIGHT = 0.55  # of the typical beat
_SHORTEST = 0.3  # seconds between two beats
_STEADY = 0.2  # of the usual interval


def find_beats(course: Array, lengths: Array, sfreq: float) -> tuple[Array, dict[str, float]]:
    """Return the samples of the sharp peaks, and their features if there are enough of them."""
    sharp = band_pass(course, lengths, sfreq, *_QRS)
    scores = upright(robust_scores(sharp))
    size = min(int(2 * sfreq), len(scores))
    typical = np.median(scores[: len(scores) // size * size].reshape(-1, size).max(axis=1))
    beats, _ = find_peaks(scores, _LEAST_HEIGHT * typical, distance=max(_SHORTEST * sfreq, 1))
    segments = np.searchsorted(lengths.cumsum(), beats, "right")
    intervals = np.diff(beats)[np.diff(segments) == 0] / sfreq
    if len(beats) < LEAST_BEATS:
        return beats, {}
    # Short epochs may hold no two beats in a row.
    period = (
        np.median(intervals) if len(intervals) >= LEAST_BEATS else len(scores) / sfreq / len(beats)
    )
    height = np.median(scores[beats])
    around = scores[windows(some_of(beats), lengths, *[_BETWEEN[1] * sfreq] * 2)]
    is_between = abs(np.linspace(-_BETWEEN[1], _BETWEEN[1], around.shape[1])) >= _BETWEEN[0]
    features = {
        "per_minute": minute / period,
        "height": height,
        "sharpness": sharp.var() / (course.var() + 1e-300),
        "between_beats": np.median(around[:, is_between].max(axis=1)) / max(height, 1e-300),
    }
    if len(intervals) >= LEAST_BEATS:
        coverage = min(len(beats) * period * sfreq / len(scores), 1)
        features["steady"] = (abs(intervals / period - 1) < _STEADY).mean() * coverage
    return beats, features
