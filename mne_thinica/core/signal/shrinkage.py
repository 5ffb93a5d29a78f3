"""Telling the artifact inside a component from the brain activity that leaks into it."""

import numpy as np
import pywt
from scipy.ndimage import uniform_filter1d

from ..data.linalg import Array
from ..data.segments import spans_of

# Haar's short filters suit blinks and steps, and did better than smoother wavelets.
_WAVELET = "haar"
_LOWEST = 0.7  # Hz, about where the last detail ends
_OVERSHOOT = 3.0  # times the background's power, under which nothing counts as artifact
_STEEPNESS = 3  # above that the gain rises quickly, so that little of the artifact stays
_WINDOW = 1.0  # in units of a level's scale
_QUANTILE, _GAUSSIAN_QUANTILE = 0.3, 0.3853
_SLOW_LEVELS, _MOST_GROWTH = 4, 2.5
_BLOCK = 2**15
_BACKGROUND_SAMPLES = 2**17


def outstanding(courses: Array, lengths: Array, sfreq: float) -> Array:
    """Return what stands out from the background of some time courses.

    A gain that follows the power acts on stationary wavelet coefficients. It is that of the
    largest course, and is shared by the others, which are the same artifact's further maps. Blocks
    overlap by more than the transform reaches, and share one background level, so their size does
    not change the result.
    """
    depth = max(round(np.log2(sfreq / 2 / _LOWEST)), 1)
    margin = 4 * 2**depth
    blocks = [
        (start, stop, first, min(first + _BLOCK, stop))
        for start, stop in spans_of(lengths).tolist()
        for first in range(start, stop, _BLOCK)
    ]

    main = int(np.diff(courses).var(axis=1).argmax()) if courses.shape[1] > 1 else 0

    def analyse(course: Array, start: int, stop: int, first: int, last: int) -> Array:
        size = -(-(last - first + 2 * margin) // 2**depth) * 2**depth
        folded = (np.arange(size) + first - margin - start) % (2 * (stop - start))
        samples = start + np.minimum(folded, 2 * (stop - start) - 1 - folded)
        return np.array(
            pywt.swt(course[..., samples], _WAVELET, depth, trim_approx=True, norm=True)
        )

    chosen = blocks[:: -(-courses.shape[1] // _BACKGROUND_SAMPLES)]
    sizes = abs(
        np.hstack([analyse(courses[main], *b)[:, margin : margin + b[3] - b[2]] for b in chosen])
    )
    background = (np.quantile(sizes, _QUANTILE, axis=1) / _GAUSSIAN_QUANTILE) ** 2
    # Frequent blinks leave the slow levels no quiet time, so those follow the faster ones.
    for level in range(min(_SLOW_LEVELS, depth))[::-1]:
        background[level] = min(background[level], _MOST_GROWTH * background[level + 1])
    result = np.empty_like(courses)
    for block in blocks:
        levels = analyse(courses, *block)
        for index, level in enumerate(levels):
            width = int(_WINDOW * 2 ** (depth - max(index - 1, 0))) | 1
            power = uniform_filter1d(uniform_filter1d(level[main] ** 2, width), width)
            floor = max(_OVERSHOOT * background[index], 1e-300)
            level *= 1 - (floor / np.maximum(power, floor)) ** _STEEPNESS
        first, last = block[2:]
        rebuilt = pywt.iswt(list(levels), _WAVELET, norm=True)
        result[:, first:last] = rebuilt[:, margin : margin + last - first]
    return result
