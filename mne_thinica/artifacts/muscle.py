"""Muscle activity: how to know it, and how to extract it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..core.data.linalg import Array
from ..core.signal.events import sharpen
from ..core.signal.filters import power_spectrum
from .extraction import Extraction
from .features import weigh
from .findings import Verdict
from .scene import Scene

_LOW, _HIGH = (3.0, 15.0), (25.0, 90.0)
_BURST = 0.2  # seconds


def judge(scene: Scene, course: Array, pattern: Array) -> Verdict:
    """Look for broad fast activity, in bursts or rising with frequency, on few sensors."""
    context = scene.context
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
    return weigh("muscle", {"tilt_db": tilt, "burst_size": bursts, "focus": focus})


def extract(job: Extraction) -> None:
    """Extract those of the high-frequency independent sources that look like muscle."""
    scene = job.scene
    for source in scene.fast:
        if not (start := job.free(source)).any():
            continue
        sharpened = sharpen(scene.data, start, _BURST * scene.context.sfreq, job.taken, 2)
        for unmixing in (sharpened, start) if abs(sharpened @ start) > 0.7 else (start,):
            if (verdict := judge(*job.view(unmixing))).holds:
                job.take("muscle", unmixing, verdict)
                break
