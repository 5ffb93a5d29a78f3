"""A component's rhythm and place, in an EEG researcher's words."""

from dataclasses import dataclass

import mne
import numpy as np
from scipy import ndimage, signal

from ...core.data.linalg import Array
from ...dipoles.fitting import DIPOLAR
from ...quality.faults import LEAST_CHANNELS
from ...removal.measure import BANDS

_RHYTHMS = (2.5, BANDS["gamma"][1])  # Hz; a lower peak may be the edge of the high-pass filter
_FLANKS = 6.0  # Hz on each side, within which a rhythm's peak must fall
_HALF_WIDTH = 1.0  # Hz, of a rhythm's peak
_LEAST_HEIGHT = 3.0  # dB
_LINE_HEIGHT = 10.0  # dB; the spectrum of a few bursts of muscle has lower peaks by chance
_CHANCE_HEIGHT = 25.0  # dB that chance stays under in one second of data; it falls with the root
_SLOW, _FAST = 4.0, 20.0  # Hz
_FOCAL = 0.25  # the second largest weight of a map that is one channel's, over its largest


@dataclass(frozen=True)
class Peak:
    """A spectrum's peak in Hz, its dB over its flanks or else 0, and the median frequency."""

    frequency: float
    height: float
    median: float

    @property
    def is_rhythm(self) -> bool:
        """Whether it is no mains and no muscle, which has most of its power above its beta peak."""
        is_hump = self.frequency > BANDS["beta"][0] and self.median > max(
            self.frequency + _HALF_WIDTH, _FAST
        )
        return self.height > 0 and self.frequency < _RHYTHMS[1] and not is_hump


def is_brain(label: str, is_excluded: bool, residual_variance: float, peak: Peak) -> bool:
    """Tell whether a component is kept and dipolar, and neither an artifact nor fast noise."""
    is_candidate = label in ("", "brain") and not is_excluded and residual_variance < DIPOLAR
    return bool(is_candidate and (peak.is_rhythm or peak.median <= _FAST))


def spectral_peak(freqs: Array, power: Array, seconds: float) -> Peak:
    """Return the strongest peak that stands out from its flanks, or else the largest power."""
    smooth = ndimage.convolve1d(power / (power.max() or 1), [0.25, 0.5, 0.25], mode="nearest")
    peaks, found = signal.find_peaks(
        10 * np.log10(smooth + 1e-30),
        prominence=max(_LEAST_HEIGHT, _CHANCE_HEIGHT / np.sqrt(seconds)),
        wlen=max(2 * _FLANKS / (freqs[1] - freqs[0]), 3),
    )
    # The mains count only where they are the largest power of all.
    is_rhythm = (freqs[peaks] <= _RHYTHMS[1]) | (peaks == smooth.argmax())
    is_rhythm &= freqs[peaks] >= _RHYTHMS[0]
    median = float(freqs[np.searchsorted(smooth.cumsum(), smooth.sum() / 2)])
    if not is_rhythm.any():
        return Peak(float(freqs[smooth.argmax()]), 0.0, median)
    best = (smooth[peaks] * is_rhythm).argmax()
    return Peak(float(freqs[peaks[best]]), float(found["prominences"][best]), median)


def peak_rows(patterns: Array, scales: Array) -> Array:
    """Return the channel where each component is largest."""
    return abs(patterns.T / scales).argmax(axis=1)


def describe_activity(peak: Peak, pattern: Array, info: mne.Info, row: int) -> str:
    """Say what a component's spectrum and map show. ``row`` is its largest channel."""
    hertz = f"{round(peak.frequency, 1):g} Hz"
    if peak.is_rhythm:
        band = next(name for name, (_, high) in BANDS.items() if peak.frequency < high)
        what = f"{band.capitalize()} rhythm at {hertz}"
    elif peak.height > _LINE_HEIGHT and peak.frequency >= _RHYTHMS[1]:
        what = f"Narrow-band activity at {hertz}"
    elif peak.median > _FAST:
        what = f"Fast activity, mostly over {_FAST:g} Hz"
    elif peak.median < _SLOW:
        what = f"Slow activity, mostly under {_SLOW:g} Hz"
    else:
        what = "Broadband activity"
    types = np.array(info.get_channel_types())
    own = pattern[types == types[row]]
    sizes = np.sort(abs(own - np.median(own)))
    is_focal = len(own) >= LEAST_CHANNELS and sizes[-2] < _FOCAL * sizes[-1]
    is_focal &= abs(pattern[row] - np.median(own)) == sizes[-1]
    return f"{what}, {'only' if is_focal else 'largest'} at {info.ch_names[row]}"
