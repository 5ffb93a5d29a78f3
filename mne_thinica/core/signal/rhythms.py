"""Rhythms that are as steady as a machine's, or as the steps of someone who walks."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ..data.linalg import Array

_WIDTH = 0.05  # Hz, over which a spectrum is smoothed
_LEAST_BINS = 5  # the same in a short recording
_HEIGHT = 6.0  # of a line, in times the median power within a hertz
_ONE_MAP = 0.7  # of the lines' power


def without_rhythms(signals: Array, sfreq: float, guide: Array, rate: float) -> Array:
    """Take from some rows the spectral lines of a ``guide``, which is sampled at another ``rate``.

    The rows themselves come back if there are no lines, or if those have one map. A spatial filter
    can then keep them out, and they may be blinks on a regular cue.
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
    lines = spectra[:, is_line]
    powers = np.linalg.svd(np.c_[lines.real, lines.imag], compute_uv=False) ** 2
    if powers[0] > _ONE_MAP * powers.sum():
        return signals
    gains = 1 / np.where(is_line, excess, 1)
    size = fft.next_fast_len(signals.shape[1], real=True)
    gains = np.interp(fft.rfftfreq(size, 1 / sfreq), freqs, gains, right=1).astype(signals.dtype)
    return np.ascontiguousarray(
        fft.irfft(fft.rfft(signals, size) * gains, size)[:, : signals.shape[1]]
    )
