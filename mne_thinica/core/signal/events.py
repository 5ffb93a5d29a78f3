"""Recurring events in a time course, and the spatial filters that they define."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from ..data.linalg import Array, eigen_rows, unit_rows
from ..data.segments import spans_of
from ..data.threads import map_blocks
from ..data.whitened import Whitened

_FOLDS = 8


def robust_scores(course: Array) -> Array:
    """Return the deviations from the median, in robust standard deviations."""
    sample = course[:: max(len(course) // 20000, 1) | 1]
    centre = np.median(sample)
    spread = 1.4826 * np.median(abs(sample - centre))
    return (course - centre) / max(spread, 1e-3 * course.std(), np.finfo(float).tiny)


def background(course: Array, size: int) -> float:
    """Return the standard deviation that the quietest windows of ``size`` samples suggest.

    Events that fill half of the time inflate even a robust standard deviation, but not this.
    """
    size = max(min(size, len(course)), 3)
    pieces = course[: len(course) // size * size].reshape(-1, size)
    pieces, ramp = pieces[:: len(pieces) // 500 + 1], unit_rows(np.linspace(-1, 1, size))
    pieces = pieces - np.outer(pieces @ ramp, ramp)
    return float(np.quantile(pieces.std(axis=1), 0.2))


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
    """Return the samples around each event; those beyond its stretch repeat the stretch's end."""
    spans = spans_of(lengths)
    starts, stops = spans[np.searchsorted(spans[:, 1], events, "right")].T
    samples = events[:, np.newaxis] + np.arange(-round(before), round(after) + 1)
    return np.clip(samples, starts[:, np.newaxis], stops[:, np.newaxis] - 1)


def locked_rows(data: Whitened, samples: Array, avoid: Array) -> tuple[Array, Array]:
    """Return the directions of the event-locked average, largest first, and the power that repeats.

    The average of noise has a largest direction too. So each direction is found anew without a
    part of the events, and measured on that part; the power is the mean less two standard
    errors. The directions are orthogonal to the rows ``avoid``. There must be at least two events.
    """
    n_folds = min(_FOLDS, len(samples))
    sums = np.zeros((n_folds, data.rank, samples.shape[1]))
    for index, window in enumerate(samples):
        is_whole = window[-1] - window[0] == len(window) - 1
        sums[index % n_folds] += data.z[:, slice(window[0], window[-1] + 1) if is_whole else window]
    sums -= avoid.T @ (avoid @ sums)
    total, counts = sums.sum(axis=0), np.bincount(np.arange(len(samples)) % n_folds)

    def directions(waves: Array) -> Array:
        return eigen_rows(waves @ waves.T)[1]

    def power(fold: int) -> Array:
        rows = directions(others := total - sums[fold])
        pairs = counts[fold] * (len(samples) - counts[fold]) * samples.shape[1]
        return np.vecdot(rows @ others, rows @ sums[fold]) / pairs

    powers = np.array(map_blocks(power, range(n_folds), total.size))
    return directions(total), powers.mean(axis=0) - 2 * powers.std(axis=0, ddof=1) / n_folds**0.5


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
        pull = data.regress((weights.mean() - weights) * output)
        pull = pull - avoid @ pull @ avoid
        if np.linalg.norm(pull) < 1e-6:
            break
        row, previous = unit_rows(pull), row
        # What a further turn could still take off is small beside the quiet background.
        if np.sum((row - previous) ** 2) < 1e-4 * floor:
            break
    return row
