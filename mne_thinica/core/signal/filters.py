"""Filters and spectra that never cross from one segment to the next."""

from functools import cache

import numpy as np
from scipy import fft, signal

from ..data.linalg import Array
from ..data.segments import spans_of


@cache
def _design(low: float | None, high: float | None, sfreq: float) -> tuple[Array, Array]:
    """Return a filter's sections, and their state after a long input of ones."""
    edges = [edge for edge in (low, high) if edge]
    kind = "bandpass" if len(edges) == 2 else "highpass" if low else "lowpass"
    sections = signal.butter(2, edges if low and high else edges[0], kind, fs=sfreq, output="sos")
    return sections, signal.sosfilt_zi(sections)


def band_pass(
    signals: Array, lengths: Array, sfreq: float, low: float | None, high: float | None = None
) -> Array:
    """Filter segments that lie end to end on the last axis, with zero phase."""
    high = high if high and high < 0.45 * sfreq else None
    low = low and min(low, 0.4 * sfreq)
    if not (low or high):
        return signals
    sections, state = _design(low, high, sfreq)
    reach = int(sfreq / (low or high or 1))

    def run(segments: Array) -> Array:
        padding = min(reach, segments.shape[-1] - 1)
        # This is sosfiltfilt, which spends most of a short call on finding the state again.
        samples = np.concatenate(
            [segments[..., padding:0:-1], segments, segments[..., -2 : -padding - 2 : -1]], axis=-1
        )
        start = state.reshape(len(state), *[1] * (segments.ndim - 1), 2)
        for _ in range(2):
            samples = signal.sosfilt(sections, samples, zi=start * samples[..., :1])[0][..., ::-1]
        return samples[..., padding : padding + segments.shape[-1]]

    if (lengths == lengths[0]).all():
        return run(signals.reshape(*signals.shape[:-1], len(lengths), -1)).reshape(signals.shape)
    if lengths.mean() > 30 * reach:
        return np.concatenate([run(signals[..., a:b]) for a, b in spans_of(lengths)], axis=-1)
    # Short segments of like length are mirrored out to one length, and filtered in one call.
    result = np.empty(signals.shape, np.result_type(signals, float))
    starts, classes = spans_of(lengths)[:, :1], np.ceil(2 * np.log2(lengths))
    for rows in (classes == one for one in np.unique(classes)):
        own, steps = lengths[rows, np.newaxis], np.arange(lengths[rows].max())
        samples = starts[rows] + np.where(steps < own, steps, np.maximum(2 * own - 2 - steps, 0))
        result[..., samples[steps < own]] = run(signals.take(samples, axis=-1))[..., steps < own]
    return result


def frames(lengths: Array, size: int, most: int = 256) -> Array:
    """Return the samples of half-overlapping frames, of shape (n_frames, size or less)."""
    size = min(size, int(lengths.max()))
    hop = max(size // 2, 1)
    starts = np.concatenate([np.arange(a, b - size + 1, hop) for a, b in spans_of(lengths)])
    return starts[:: -(-len(starts) // most), np.newaxis] + np.arange(size)


def power_spectrum(signals: Array, lengths: Array, sfreq: float) -> tuple[Array, Array]:
    """Return the frequencies and Welch's power density, from frames of two seconds."""
    pieces = signals[..., frames(lengths, int(2 * sfreq))]  # SciPy's own takes twice as long
    size = pieces.shape[-1]
    window = signal.windows.hann(size, sym=False)
    pieces -= pieces.mean(axis=-1, keepdims=True)
    pieces *= window
    power = np.square(abs(fft.rfft(pieces))).mean(axis=-2) / (sfreq * window @ window)
    power[..., 1 : (size + 1) // 2] *= 2
    return fft.rfftfreq(size, 1 / sfreq), power
