"""Filters and spectra that never cross from one segment to the next."""

from functools import cache

import numpy as np
from scipy import signal

from ..data.linalg import Array
from ..data.segments import spans_of

USABLE = 0.45  # of the sampling rate: the highest edge that a filter can have
MOST_FRAMES = 256
_LONG = 30  # times a filter's reach, for a segment that is worth a call of its own


@cache
def _design(low: float | None, high: float | None, sfreq: float) -> Array:
    """Return a Butterworth filter's second-order sections."""
    edges = [edge for edge in (low, high) if edge]
    kind = "bandpass" if len(edges) == 2 else "highpass" if low else "lowpass"
    return signal.butter(2, edges if low and high else edges[0], kind, fs=sfreq, output="sos")


def band_pass(
    signals: Array, lengths: Array, sfreq: float, low: float | None, high: float | None = None
) -> Array:
    """Filter segments that lie end to end on the last axis, with zero phase."""
    high = high if high and high < USABLE * sfreq else None
    low = low and min(low, USABLE * sfreq)
    if not (low or high):
        return signals
    sections = _design(low, high, sfreq)
    reach = int(sfreq / (low or high or 1))

    def run(segments: Array) -> Array:
        padding = min(reach, segments.shape[-1] - 1)
        return signal.sosfiltfilt(sections, segments, padtype="even", padlen=padding)

    if (lengths == lengths[0]).all():
        return run(signals.reshape(*signals.shape[:-1], len(lengths), -1)).reshape(signals.shape)
    if lengths.mean() > _LONG * reach:
        return np.concatenate([run(signals[..., a:b]) for a, b in spans_of(lengths)], axis=-1)
    # Short segments of like length are mirrored out to one length, and filtered in one call.
    result = np.empty(signals.shape, np.result_type(signals, float))
    starts, classes = spans_of(lengths)[:, :1], np.ceil(2 * np.log2(lengths))
    for rows in (classes == one for one in np.unique(classes)):
        own, steps = lengths[rows, np.newaxis], np.arange(lengths[rows].max())
        samples = starts[rows] + np.where(steps < own, steps, np.maximum(2 * own - 2 - steps, 0))
        result[..., samples[steps < own]] = run(signals.take(samples, axis=-1))[..., steps < own]
    return result


def frames(lengths: Array, size: int, most: int = MOST_FRAMES) -> Array:
    """Return the samples of half-overlapping frames, of shape (n_frames, size or less)."""
    size = min(size, int(lengths.max()))
    hop = max(size // 2, 1)
    starts = np.concatenate([np.arange(a, b - size + 1, hop) for a, b in spans_of(lengths)])
    return starts[:: -(-len(starts) // most), np.newaxis] + np.arange(size)


def power_spectrum(signals: Array, lengths: Array, sfreq: float) -> tuple[Array, Array]:
    """Return the frequencies and Welch's power density, from frames of two seconds."""
    pieces = signals[..., frames(lengths, int(2 * sfreq))]
    frequencies, power = signal.periodogram(pieces, sfreq, window="hann")
    return frequencies, power.mean(axis=-2)


def sinusoids(freqs: Array, size: int, sfreq: float) -> Array:
    """Return a tapered cosine and sine for each frequency, as columns.

    The squares of a frame's products with the two add up to its power density there.
    """
    taper = signal.windows.hann(size + 2)[1:-1]
    waves = np.exp(2j * np.pi * np.outer(np.arange(size), freqs) / sfreq) * taper[:, np.newaxis]
    return waves.view(float) * np.sqrt(2 / (sfreq * taper @ taper))
