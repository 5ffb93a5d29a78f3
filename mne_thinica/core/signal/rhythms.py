"""Rhythms that are as steady as a machine's, or as the steps of someone who walks."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ..data.linalg import Array

_WIDTH = 0.05  # Hz, over which a spectrum is smoothed
_LEAST_BINS = 5  # the same in a short recording
_HEIGHT = 6.0  # of a line, in times the median power within a hertz
_SPIKY = 2.0  # the mean square of a power over its squared mean, which is 1.5 for one sine


def without_rhythms(signals: Array, sfreq: float, guide: Array, rate: float) -> Array:
    """Take from some rows the spectral lines of a ``guide``, which is sampled at another ``rate``.

    The rows themselves come back if there are no lines, or if those add up to brief waves, as
    blinks on a regular cue do.
    """
    size = fft.next_fast_len(guide.shape[1], real=True)
    spectra, per_hertz = fft.rfft(guide, size), max(round(size / rate), 1)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0, dtype=float)
    power = uniform_filter1d(power, max(round(_WIDTH * per_hertz), _LEAST_BINS))
    if (count := len(power) // per_hertz) < 2:
        return signals
    floors = np.median(power[: count * per_hertz].reshape(count, -1), axis=1)
    freqs = fft.rfftfreq(size, 1 / rate)
    excess = power / (
        np.interp(freqs * size / rate / per_hertz, np.arange(count) + 1 / 2, floors) + 1e-300
    )
    # Under 1 Hz the spectrum falls too steeply to have a floor.
    if not (is_line := (excess > _HEIGHT) & (freqs > 1)).any():
        return signals
    gains = 1 / np.where(is_line, excess, 1)
    steady = np.square(fft.irfft(spectra * (1 - gains), size)).sum(axis=0)
    if np.mean(steady**2) > _SPIKY * steady.mean() ** 2:
        return signals
    size = fft.next_fast_len(signals.shape[1], real=True)
    gains = np.interp(fft.rfftfreq(size, 1 / sfreq), freqs, gains, right=1).astype(signals.dtype)
    return np.ascontiguousarray(
        fft.irfft(fft.rfft(signals, size) * gains, size)[:, : signals.shape[1]]
    )
