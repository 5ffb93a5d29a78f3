"""Line noise: how to know it, and how to find it."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.data.linalg import Array, eigen_rows
from ..core.signal.events import locked_waves
from ..core.signal.filters import MOST_FRAMES, frames, power_spectrum, sinusoids
from .detections import Detections
from .evidence import against_limits
from .findings import Verdict
from .prepared import Prepared

_MAINS = (50.0, 60.0)
_MAX_COMPONENTS = 8
_HARMONICS = 4
_FRAME = 2.0  # seconds
_PEAK = (-1, 0, 1)  # the bins around a harmonic, which follow a frequency that wanders
_FLANKS = (-7, -5, 5, 7)
_LIMITS = {"share": 0.38, "peak_height": 3}


@dataclass(frozen=True)
class Harmonics:
    """Some signals at the harmonics of one line frequency, and beside them.

    Attributes
    ----------
    freqs : array, shape (n_harmonics,)
        The harmonics that are recorded.
    peaks, flanks : array, shape (n_harmonics, n_signals, n_values)
        Amplitudes whose squares add up to the power in a peak, and to that of the noise under it.
    """

    freqs: Array
    peaks: Array
    flanks: Array

    @classmethod
    def of(
        cls, signals: Array, lengths: Array, sfreq: float, line: float, most: int
    ) -> "Harmonics":
        """Measure segments that lie end to end, in ``most`` frames at most."""
        freqs, samples = _harmonics(line, sfreq), frames(lengths, int(_FRAME * sfreq), most)
        step = sfreq / samples.shape[1]
        bins = freqs[:, np.newaxis] + step * np.array(_PEAK + _FLANKS)
        # A flank beyond the highest frequency is taken from the other side.
        bins = np.where(bins < sfreq / 2, bins, 2 * freqs[:, np.newaxis] - bins - step)
        basis = sinusoids(bins.ravel(), samples.shape[1], sfreq) * np.sqrt(step / len(samples))
        values = locked_waves(signals, samples, basis)
        values = values.reshape(*values.shape[:2], *bins.shape, 2).transpose(2, 1, 3, 0, -1)
        peaks, flanks = (
            part.reshape(*part.shape[:2], np.prod(part.shape[2:])).astype(float)
            for part in np.split(values, [len(_PEAK)], axis=2)
        )
        return cls(freqs, peaks, flanks * np.sqrt(len(_PEAK) / len(_FLANKS)))

    def mixed(self, matrix: Array) -> "Harmonics":
        """Return the same for ``matrix @ signals``."""
        return Harmonics(self.freqs, matrix @ self.peaks, matrix @ self.flanks)

    def __sub__(self, other: "Harmonics") -> "Harmonics":
        return Harmonics(self.freqs, self.peaks - other.peaks, self.flanks - other.flanks)

    @property
    def floor(self) -> Array:
        """The power of the noise under each peak, of shape (n_harmonics, n_signals)."""
        return np.vecdot(self.flanks, self.flanks)

    @property
    def excess(self) -> Array:
        """The power of the line noise itself, in the same shape. It can be negative."""
        return np.vecdot(self.peaks, self.peaks) - self.floor


def _harmonics(line: float, sfreq: float) -> Array:
    harmonics = line * np.arange(1, _HARMONICS + 1)
    return harmonics[harmonics < sfreq / 2 - 1 / _FRAME]


def line_frequencies(prepared: Prepared) -> list[float]:
    """Return the header's and both usual ones, as far as recorded: a display may bring its own."""
    stated = prepared.recording.info["line_freq"]
    lines = [float(stated)] if stated else []
    lines += [line for line in _MAINS if not stated or abs(line - stated) > 1]
    return [line for line in lines if len(_harmonics(line, prepared.sfreq))]


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Look for a course whose power lies in narrow peaks at a line frequency."""
    return _best(prepared, course)[0]


def _best(prepared: Prepared, course: Array) -> tuple[Verdict, float]:
    """Return the verdict for the line frequency that suits a course best, and that frequency."""
    freqs, power = power_spectrum(course, prepared.lengths, prepared.sfreq)
    verdicts = [(Verdict(0, "the line frequency is not recorded"), 0.0)]
    for line in line_frequencies(prepared) if len(freqs) > _FLANKS[-1] + 1 and power.any() else ():
        harmonics = _harmonics(line, prepared.sfreq)
        distances = abs(freqs[:, np.newaxis] - harmonics).min(axis=1) / freqs[1]
        peak, flanks = (
            power[distances <= 2],
            power[(distances > 2) & (distances <= _FLANKS[-1] + 1)],
        )
        floor = max(np.median(flanks) if len(flanks) else 0, 1e-12 * peak.mean(), 1e-300)
        features = {
            "share": peak.sum() / power.sum(),
            "peak_height": np.sqrt(peak.mean() / floor + 1),
        }
        verdicts.append((against_limits(features, _LIMITS), line))
    return max(verdicts, key=lambda pair: pair[0].score)


def find(prepared: Prepared, earlier: Detections) -> Detections:
    """Find the directions with the most power at the harmonics; each phase is one of them."""
    data, found = prepared.data, Detections()
    for line in line_frequencies(prepared):
        peaks = np.concatenate(
            Harmonics.of(data.z, data.lengths, prepared.sfreq, line, MOST_FRAMES).peaks, 1
        )
        taken = (earlier + found).taken(prepared)
        peaks -= taken.T @ (taken @ peaks)
        count = min(_MAX_COMPONENTS, data.rank - len(taken))
        for unmixing in eigen_rows(peaks @ peaks.T)[1][:count]:
            verdict, best = _best(prepared, prepared.source(unmixing)[0])
            if not verdict.holds:
                break
            source = (earlier + found).source(prepared, "line", unmixing, verdict)
            found = found.plus(replace(source, mains=best))
    return found
