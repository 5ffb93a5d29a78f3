"""Recurring events in a time course, and the spatial filters that they define."""

import numpy as np
from scipy.fft import idct
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from ..data.linalg import Array, unit_rows
from ..data.segments import spans_of
from ..data.whitened import Whitened

_FEW_SIGNALS = 8
_SCORED_SAMPLES = 6000


def robust_scores(course: Array) -> Array:
    """Return the deviations from the median, in robust standard deviations."""
    sample = course[:: max(len(course) // _SCORED_SAMPLES, 1) | 1]
    centre = np.median(sample)
    spread = 1.4826 * np.median(abs(sample - centre))
    return (course - centre) / max(spread, 1e-3 * course.std(), np.finfo(float).tiny)


def background(course: Array, size: int) -> float:
    """Return the standard deviation that the quietest windows of ``size`` samples suggest.

    Events that fill half of the time inflate even a robust standard deviation, but not this.
    """
    size = max(min(size, len(course)), 3)
    chunks = course[: len(course) // size * size].reshape(-1, size)
    chunks, ramp = chunks[:: len(chunks) // 500 + 1], unit_rows(np.linspace(-1, 1, size))
    chunks = chunks - np.outer(chunks @ ramp, ramp)
    return float(np.quantile(chunks.std(axis=1), 0.2))


def upright(course: Array) -> Array:
    """Flip a time course, if need be, so that its peaks point up."""
    # Clipping keeps one huge event from outvoting the recurring ones.
    clipped = np.clip(course, *np.array([-1, 1]) * np.quantile(abs(course[::3]), 0.997))
    return course if (clipped * clipped) @ clipped >= 0 else -course


def large_peaks(scores: Array, least: float, distance: float, share: float = 0.3) -> Array:
    """Return the peaks above ``least`` that also reach a ``share`` of the large ones' height."""
    peaks, _ = find_peaks(scores, least, distance=max(distance, 1))
    if not len(peaks):
        return peaks
    largest = np.sort(scores[peaks])[::-1][: max(len(peaks) // 3, 3)]
    return peaks[scores[peaks] >= share * np.median(largest)]


def windows(events: Array, lengths: Array, before: float, after: float) -> Array:
    """Return the samples around each event; those beyond its segment repeat the segment's end."""
    spans = spans_of(lengths)
    starts, stops = spans[np.searchsorted(spans[:, 1], events, "right")].T
    samples = events[:, np.newaxis] + np.arange(-round(before), round(after) + 1)
    return np.clip(samples, starts[:, np.newaxis], stops[:, np.newaxis] - 1)


def smoothing_basis(size: int, spacing: float) -> Array:
    """Return the weights of a triangle at one point in ``spacing`` samples, as columns."""
    spacing = max(spacing, 1)
    points = np.arange((size - 1) // spacing + 1) * spacing
    basis = np.maximum(1 - abs(np.arange(size)[:, np.newaxis] - points) / spacing, 0)
    return basis / basis.sum(axis=0)


def cosine_basis(size: int, count: int) -> Array:
    """Return the ``count`` slowest of the orthonormal cosines on ``size`` samples, as columns."""
    return idct(np.eye(count, size), norm="ortho").T


def locked_waves(
    signals: Array,
    samples: Array,
    basis: Array,
    signs: Array | None = None,
    pools: Array | None = None,
) -> Array:
    """Return the signals at each row of ``samples``, as (n_events, n_signals, n_functions).

    The columns of ``basis`` are the functions of time that each window is reduced to. Events in a
    row that share a number in ``pools`` are averaged, each with its sign.
    """
    pools = np.arange(len(samples)) if pools is None else pools
    basis, counts = basis.astype(signals.dtype), np.bincount(pools)
    gains = ((1 if signs is None else signs) / counts[pools]).astype(signals.dtype)
    waves = np.zeros((len(counts), len(signals), basis.shape[1]), signals.dtype)
    if len(signals) <= _FEW_SIGNALS:  # the loop would cost more than the copy
        pieces = (signals[:, samples] @ basis).swapaxes(0, 1) * gains[:, np.newaxis, np.newaxis]
        return np.add.reduceat(pieces, counts.cumsum() - counts) if pieces.size else waves
    for pool, gain, window in zip(pools.tolist(), gains.tolist(), samples, strict=True):
        is_whole = window[-1] - window[0] == len(window) - 1
        piece = signals[:, slice(window[0], window[-1] + 1) if is_whole else window] @ basis
        waves[pool] += piece if gain == 1 else gain * piece
    return waves


def sharpen(data: Whitened, row: Array, width: float, avoid: Array, n_steps: int) -> Array:
    """Turn a row so that its output is as quiet as it can be between its own bursts.

    This is the maximum likelihood filter for a source whose variance changes over ``width``
    samples. It stays orthogonal to the rows ``avoid``.
    """
    for _ in range(n_steps):
        output = data.outputs(row)
        variance = uniform_filter1d(output * output, max(round(width), 1))
        floor = max(4 * float(np.quantile(variance[:: max(round(width) // 4, 1)], 0.25)), 1e-6)
        weights = 1 / np.maximum(variance, floor)
        gradient = data.regress((weights.mean() - weights) * output)
        gradient = gradient - avoid @ gradient @ avoid
        if np.linalg.norm(gradient) < 1e-6:
            break
        row, previous = unit_rows(gradient), row
        # What a further turn could still take off is small beside the quiet background.
        if np.sum((row - previous) ** 2) < 1e-4 * floor:
            break
    return row
