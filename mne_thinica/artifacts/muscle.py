"""Muscle activity: how to know it, and how to find it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..core.data.linalg import Array
from ..core.data.numerics import a_quarter
from ..core.signal.events import sharpen
from ..core.signal.filters import USABLE, power_spectrum
from .detections import Detections
from .evidence import against_limits
from .findings import Verdict
from .prepared import Prepared

_LOW, _HIGH = (3.0, 15.0), (25.0, 90.0)
_BURST = 0.2  # seconds
_LIMITS = {"tilt": 1, "burst_size": 2.7, "focus": 0.75}
_LEAST_TOP = 35.0  # Hz, up to which the fast band must be recorded
_IN_BURST = 0.99  # the quantile of the envelope
_SAME = 0.7  # the correlation of two versions of one source


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Look for broad fast activity, in bursts or rising with frequency, on few sensors."""
    freqs, power = power_spectrum(course, prepared.lengths, prepared.sfreq)
    top = min(_HIGH[1], prepared.recording.info["lowpass"], USABLE * prepared.sfreq)
    low, high = (
        power[(freqs >= _LOW[0]) & (freqs <= _LOW[1])],
        power[(freqs >= _HIGH[0]) & (freqs <= top)],
    )
    if top < _LEAST_TOP or not len(low):
        return Verdict(0, "the band of muscle activity is not recorded")
    # A median ignores narrow peaks, so neither line noise nor a beta rhythm counts.
    tilt = np.sqrt(np.median(high) / max(low.mean(), 1e-300))
    fast = prepared.band(course, _HIGH[0], top)
    envelope = uniform_filter1d(fast * fast, max(round(_BURST * prepared.sfreq), 1))
    bursts = np.sqrt(np.quantile(envelope, _IN_BURST) / max(np.median(envelope), 1e-300))
    weights = np.sort(pattern**2)[::-1]
    focus = weights[: a_quarter(len(weights))].sum() / weights.sum()
    return against_limits({"tilt": tilt, "burst_size": bursts, "focus": focus}, _LIMITS)


def find(prepared: Prepared, earlier: Detections) -> Detections:
    """Find those of the high-frequency independent sources that look like muscle."""
    found = Detections()
    for source in prepared.fast:
        known = earlier + found
        if not (start := known.free(prepared, source)).any():
            continue
        sharpened = sharpen(prepared.data, start, _BURST * prepared.sfreq, known.taken(prepared), 2)
        for unmixing in (sharpened, start) if abs(sharpened @ start) > _SAME else (start,):
            if (verdict := judge(prepared, *prepared.source(unmixing))).holds:
                found = found.plus(known.source(prepared, "muscle", unmixing, verdict))
                break
    return found
