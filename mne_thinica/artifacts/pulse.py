"""The beats in a time course, and how like a heart's they are."""

import numpy as np
from scipy.signal import find_peaks

from ..core.data.linalg import Array
from ..core.signal.events import robust_scores, upright, windows
from ..core.signal.filters import band_pass

LEAST_BEATS = 8
_QRS = (6.0, 35.0)  # Hz
_BETWEEN = (0.08, 0.25)  # seconds from a beat, where a rhythm has its next peaks


def find_beats(course: Array, lengths: Array, sfreq: float) -> tuple[Array, dict[str, float]]:
    """Return the samples of the sharp peaks, and their features if there are enough of them."""
    scores = upright(robust_scores(band_pass(course, lengths, sfreq, *_QRS)))
    size = min(int(2 * sfreq), len(scores))
    typical = np.median(scores[: len(scores) // size * size].reshape(-1, size).max(axis=1))
    beats, _ = find_peaks(scores, 0.55 * typical, distance=max(0.3 * sfreq, 1))
    segments = np.searchsorted(lengths.cumsum(), beats, "right")
    intervals = np.diff(beats)[np.diff(segments) == 0] / sfreq
    if len(beats) < LEAST_BEATS:
        return beats, {}
    # Short epochs may hold no two beats in a row.
    period = (
        np.median(intervals) if len(intervals) >= LEAST_BEATS else len(scores) / sfreq / len(beats)
    )
    height = np.median(scores[beats])
    around = scores[windows(beats[:: len(beats) // 300 + 1], lengths, *[_BETWEEN[1] * sfreq] * 2)]
    is_between = abs(np.linspace(-_BETWEEN[1], _BETWEEN[1], around.shape[1])) >= _BETWEEN[0]
    features = {
        "per_minute": 60 / period,
        "height": height,
        "between_beats": np.median(around[:, is_between].max(axis=1)) / max(height, 1e-300),
    }
    if len(intervals) >= LEAST_BEATS:
        coverage = min(len(beats) * period * sfreq / len(scores), 1)
        features["steady"] = (abs(intervals / period - 1) < 0.2).mean() * coverage
    return beats, features
