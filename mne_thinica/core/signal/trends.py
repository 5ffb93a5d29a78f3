"""The slow trend under a signal, which a burst does not pull along."""

import numpy as np
from scipy import sparse
from scipy.ndimage import correlate1d

from ..data.linalg import Array
from ..data.segments import spans_of

_WIDTH, _REACH = 8, 28  # in bins: the Gaussian's standard deviation, and where it is cut
_LOUD = 3.0  # times the usual power, over which a bin loses weight
_SHORT = 4.0  # widths
_RIDGE = 0.02  # keeps the slope small where few bins carry weight


def robust_trend(signals: Array, lengths: Array, width: float) -> Array:
    """Return a locally linear fit to each stretch, in a Gaussian window of ``width`` samples.

    A high-pass filter would ring for seconds around a large burst. Here loud moments lose their
    weight instead. All signals share the weights, so any linear relation between them holds for
    the trend too. In a short stretch a line would follow a burst, so short stretches share one
    level, unless their offsets are larger than what happens within them.
    """
    if lengths.max() < _SHORT * width:
        levels = np.add.reduceat(signals, spans_of(lengths)[:, 0], axis=1) / lengths
        common = np.average(
            levels, axis=1, weights=_weights(levels - np.median(levels, 1)[:, None])
        )
        between = np.median(abs(levels - common[:, np.newaxis]), axis=1)
        within = np.median(abs(signals - levels.repeat(lengths, axis=1)), axis=1)
        if (between > 2 * within).mean() < 0.25:
            return common[:, np.newaxis]
    size = max(round(width / _WIDTH), 1)
    # The samples are averaged in bins, with enough empty ones around a stretch to keep it apart.
    firsts = spans_of(-(-lengths // size) + _REACH + 1)[:, 0] + 1
    offsets = np.arange(lengths.sum()) - spans_of(lengths)[:, 0].repeat(lengths)
    places = firsts.repeat(lengths) + (offsets + 0.5) / size
    bins, starts, counts = np.unique(places.astype(int), return_index=True, return_counts=True)
    means, weights = np.zeros((len(signals), bins[-1] + 2)), np.zeros(bins[-1] + 2)
    means[:, bins], weights[bins] = np.add.reduceat(signals, starts, axis=1) / counts, counts / size
    trend = _local_line(means, weights)
    for _ in range(3):
        weights[bins] = counts / size * _weights((means - trend)[:, bins])
        trend = _local_line(means, weights)
    before, share = np.divmod(places - 0.5, 1)
    entries = np.c_[1 - share, share].ravel(), np.c_[before, before + 1].ravel().astype(int)
    between = sparse.csr_array(
        (*entries, 2 * np.arange(len(places) + 1)), (len(places), len(weights))
    )
    return (between @ trend.T).T


def _weights(residuals: Array) -> Array:
    """Return a weight for each column, which falls as the signals get louder than usual there."""
    squares = np.square(residuals)
    usual = np.median(squares, axis=1, keepdims=True)
    power = (squares / np.where(usual > 0, usual, np.inf)).mean(axis=0)
    limit = _LOUD * np.median(power) + 1e-9
    return (limit / np.maximum(power, limit)) ** 2


def _local_line(values: Array, weights: Array) -> Array:
    lags = np.arange(-_REACH, _REACH + 1) / _WIDTH

    def summed(array: Array, order: int) -> Array:
        return correlate1d(array, np.exp(-0.5 * lags**2) * lags**order, mode="constant")

    total = np.maximum(summed(weights, 0), 1e-300)
    centre, mean = summed(weights, 1) / total, summed(weights * values, 0) / total
    variance = summed(weights, 2) / total - centre**2 + _RIDGE
    return mean - centre * (summed(weights * values, 1) / total - centre * mean) / variance
