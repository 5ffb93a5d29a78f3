"""Line noise: how to know it, and how to extract it."""

import numpy as np

from ..core.data.linalg import Array, eigen_rows
from ..core.signal.filters import frames, power_spectrum
from .context import Context
from .extraction import Extraction
from .features import weigh
from .findings import Verdict
from .scene import Scene

_MAX_COMPONENTS = 8
_HARMONICS = 4


def _harmonics(context: Context) -> dict[float, Array]:
    """Return the recorded harmonics of the line frequency in ``info``, or of both usual ones."""
    stated = context.recording.info["line_freq"]
    found = {
        line: line * np.arange(1, _HARMONICS + 1) for line in ([stated] if stated else [50, 60])
    }
    return {
        line: f[f < context.sfreq / 2 - 0.5]
        for line, f in found.items()
        if line < context.sfreq / 2 - 0.5
    }


def judge(scene: Scene, course: Array, pattern: Array) -> Verdict:
    """Look for a course whose power lies in narrow peaks at the line frequency."""
    context = scene.context
    freqs, power = power_spectrum(course, context.lengths, context.sfreq)
    verdicts = [Verdict(0, "the line frequency is not recorded")]
    for harmonics in _harmonics(context).values() if len(freqs) > 8 and power.any() else ():
        distances = abs(freqs[:, np.newaxis] - harmonics).min(axis=1) / freqs[1]
        peak, flanks = power[distances <= 2], power[(distances > 2) & (distances <= 8)]
        floor = max(np.median(flanks) if len(flanks) else 0, 1e-12 * peak.mean(), 1e-300)
        features = {
            "share": peak.sum() / power.sum(),
            "peak_db": 10 * np.log10(peak.mean() / floor + 1),
        }
        verdicts.append(weigh("line", features))
    return max(verdicts, key=lambda verdict: verdict.score)


def extract(job: Extraction) -> None:
    """Extract the directions with the most power at the harmonics; each phase is one of them."""
    data, context = job.scene.data, job.scene.context
    samples = frames(context.lengths, int(2 * context.sfreq))
    steps = np.arange(samples.shape[1])
    for harmonics in _harmonics(context).values():
        # Three neighbouring bins follow a frequency that wanders.
        cycles = (
            harmonics[:, np.newaxis] / context.sfreq + np.array([-1, 0, 1]) / len(steps)
        ).ravel()
        waves = np.exp(2j * np.pi * np.outer(steps, cycles)) * np.hanning(len(steps))[:, np.newaxis]
        waves = np.c_[waves.real, waves.imag].astype(data.z.dtype)
        amplitudes = np.hstack([data.z[:, s[0] : s[-1] + 1] @ waves for s in samples]).astype(float)
        amplitudes -= job.taken.T @ (job.taken @ amplitudes)
        for unmixing in eigen_rows(amplitudes @ amplitudes.T)[1][
            : min(_MAX_COMPONENTS, data.rank - len(job.components))
        ]:
            if not (verdict := judge(*job.view(unmixing))).holds:
                break
            job.take("line", unmixing, verdict)
