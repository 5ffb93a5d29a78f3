"""Muscle activity: how to know it, and how to extract it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..core.data.linalg import Array
from ..core.signal.events import sharpen
from ..core.signal.filters import power_spectrum
from .context import Context, Found, Scene
from .findings import Verdict, all_of, any_of, criterion

_LOW, _HIGH = (3.0, 15.0), (25.0, 90.0)
_BURST = 0.2  # seconds


def judge_muscle(course: Array, pattern: Array, context: Context) -> Verdict:
    """Look for broad fast activity, in bursts or rising with frequency, on few sensors."""
    freqs, power = power_spectrum(course, context.lengths, context.sfreq)
    top = min(_HIGH[1], context.recording.info["lowpass"], 0.45 * context.sfreq)
    low, high = (
        power[(freqs >= _LOW[0]) & (freqs <= _LOW[1])],
        power[(freqs >= _HIGH[0]) & (freqs <= top)],
    )
    if top < _HIGH[0] + 10 or not len(low):
        return Verdict(0, "the band of muscle activity is not recorded")
    # A median ignores narrow peaks, so neither line noise nor a beta rhythm counts.
    tilt = 10 * np.log10(max(np.median(high), 1e-300) / max(low.mean(), 1e-300))
    fast = context.band(course, _HIGH[0], top)
    envelope = uniform_filter1d(fast * fast, max(round(_BURST * context.sfreq), 1))
    bursts = (np.quantile(envelope, 0.99) / max(np.median(envelope), 1e-300)) ** 0.5
    weights = np.sort(pattern**2)[::-1]
    focus = weights[: max(len(weights) // 4, 1)].sum() / weights.sum()
    return all_of(
        criterion(tilt, -3, 3, f"{tilt:+z.0f} dB above 25 Hz"),
        any_of(  # a sensor's own noise is flat and steady
            criterion(bursts, 2.5, 5, f"bursts of {bursts:.0f} times the background"),
            criterion(tilt, 4, 8, "rising with frequency"),
        ),
        criterion(focus, 0.55, 0.8, f"{focus:.0%} on a quarter of the sensors"),
    )


def extract_muscle(scene: Scene) -> list[Found]:
    """Extract those of the fast independent sources that look like muscle."""
    found: list[Found] = []
    for start in scene.brisk:
        start = scene.free(start)
        if not start.any():
            continue
        sharpened = sharpen(scene.data, start, _BURST * scene.context.sfreq, scene.taken, 2)
        for row in (sharpened, start) if abs(sharpened @ start) > 0.7 else (start,):
            if (verdict := judge_muscle(*scene.view(row))).holds:
                found.append(scene.take(row, verdict, len(found)))
                break
    return found
