"""Line noise: how to know it, and how to extract it."""

import numpy as np

from ..core.data.linalg import Array, eigen_rows
from ..core.signal.filters import frames, power_spectrum
from .context import Context, Found, Scene
from .findings import Verdict, all_of, any_of, criterion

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


def judge_line(course: Array, pattern: Array, context: Context) -> Verdict:
    """Look for a course whose power lies in narrow peaks at the line frequency."""
    freqs, power = power_spectrum(course, context.lengths, context.sfreq)
    verdicts = [Verdict(0, "the line frequency is not recorded")]
    for line, harmonics in _harmonics(context).items() if len(freqs) > 8 else ():
        distances = abs(freqs[:, np.newaxis] - harmonics).min(axis=1) / freqs[1]
        peak, flanks = power[distances <= 2], power[(distances > 2) & (distances <= 8)]
        share = peak.sum() / power.sum()
        ratio = peak.mean() / max(
            np.median(flanks) if len(flanks) else 0, 1e-12 * peak.mean(), 1e-300
        )
        verdicts.append(
            all_of(
                criterion(
                    share, 0.3, 0.8, f"{share:.0%} of its power at {line:g} Hz and harmonics"
                ),
                criterion(
                    np.log10(ratio + 1), 1, 2, f"{10 * np.log10(ratio + 1):.0f} dB above the flanks"
                ),
            )
        )
    return any_of(*verdicts)


def extract_line(scene: Scene) -> list[Found]:
    """Extract the directions with the most power at the harmonics; each phase is one of them."""
    data, context = scene.data, scene.context
    samples = frames(context.lengths, int(2 * context.sfreq))
    steps = np.arange(samples.shape[1])
    found: list[Found] = []
    for harmonics in _harmonics(context).values():
        # Three neighbouring bins follow a frequency that wanders.
        cycles = (
            harmonics[:, np.newaxis] / context.sfreq + np.array([-1, 0, 1]) / len(steps)
        ).ravel()
        waves = np.exp(2j * np.pi * np.outer(steps, cycles)) * np.hanning(len(steps))[:, np.newaxis]
        waves = np.c_[waves.real, waves.imag].astype(data.z.dtype)
        amplitudes = np.hstack([data.z[:, s[0] : s[-1] + 1] @ waves for s in samples]).astype(float)
        amplitudes -= scene.taken.T @ (scene.taken @ amplitudes)
        for row in eigen_rows(amplitudes @ amplitudes.T)[1][: min(_MAX_COMPONENTS, scene.n_free)]:
            if not (verdict := judge_line(*scene.view(row))).holds:
                break
            found.append(scene.take(row, verdict, len(found)))
    return found
