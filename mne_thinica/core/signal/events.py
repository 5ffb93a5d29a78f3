"""Recurring events in a time course, and the spatial filters that they define."""

import numpy as np
from scipy.fft import idct
from scipy.ndimage import uniform_filter1d

from ..data.linalg import Array, unit_rows
from ..data.numerics import NEGLIGIBLE, QUARTER, ROUNDING, robust_spread
from ..data.segments import spans_of
from ..data.whitened import Whitened

_FEW_SIGNALS = 8
_SCORED_SAMPLES = 6000
_SURROUNDINGS = 7  # times a peak's standard deviation, on either side
_UNCLIPPED = 0.997  # of the samples


def robust_scores(course: Array) -> Array:
    """Return the deviations from the median, in robust standard deviations."""
    sample = course[:: max(len(course) // _SCORED_SAMPLES, 1) | 1]
    centre = np.median(sample)
    spread = robust_spread(sample)
    return (course - centre) / max(spread, NEGLIGIBLE * course.std(), np.finfo(float).tiny)


def over_background(course: Array, size: int) -> Array:
    """Return the deviations from the median, in times the RMS of quiet windows of ``size`` samples.

    Events that fill half of the time inflate even a robust standard deviation, but not this.
    """
    scores, size = robust_scores(course), max(min(size, len(course)), 1)
    powers = np.square(scores[: len(scores) // size * size]).reshape(-1, size).mean(axis=1)
    return scores / max(np.sqrt(np.quantile(powers, QUARTER)), NEGLIGIBLE)


def upright(course: Array) -> Array:
    """Flip a time course, if need be, so that its peaks point up."""
    # Clipping keeps one huge event from outvoting the recurring ones.
    clipped = np.clip(course, *np.array([-1, 1]) * np.quantile(abs(course[::3]), _UNCLIPPED))
    return course if (clipped * clipped) @ clipped >= 0 else -course


def windows(events: Array, lengths: Array, before: float, after: float) -> Array:
    """Return the samples around each event; beyond its segment's ends they are mirrored."""
    spans = spans_of(lengths)
    starts, stops = spans[np.searchsorted(spans[:, 1], events, "right")].T
    samples = events[:, np.newaxis] + np.arange(-round(before), round(after) + 1)
    first, last = starts[:, np.newaxis], stops[:, np.newaxis] - 1
    return np.clip(2 * np.clip(samples, first, last) - samples, first, last)


def bell(width: float) -> Array:
    """Return the weights that take a peak with this standard deviation, less its surroundings."""
    reach = int(np.ceil(_SURROUNDINGS * width))
    weights = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
    return weights / weights.sum() - 1 / len(weights)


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
        floor = max(
            float(np.quantile(variance[:: max(round(QUARTER * width), 1)], QUARTER)) / QUARTER,
            ROUNDING,
        )
        weights = 1 / np.maximum(variance, floor)
        gradient = data.regress((weights.mean() - weights) * output)
        gradient = gradient - avoid @ gradient @ avoid
        if np.linalg.norm(gradient) < ROUNDING:
            break
        row, previous = unit_rows(gradient), row
        # What a further turn could still take off is small beside the quiet background.
        if np.sum((row - previous) ** 2) < NEGLIGIBLE * floor:
            break
    return row
