"""How much signals depend on each other, as a sum over their pairs."""

from collections.abc import Callable

import numpy as np

from ..data.linalg import Array
from ..data.threads import sum_blocks
from ..data.whitened import parts

_KERNEL_POINTS = 1000
_KERNEL_VALUES = 2**19


def cumulant_dependence(signals: Array) -> float:
    """Return the mutual information by small cumulants: Eq. 11 of Kopriva and Seršić (2008).

    ``signals`` has the shape (n_signals, n_samples). As in the paper they are not standardised,
    so the value grows with their power.
    """
    return _over_pairs(_cumulant_pairs, signals)


def entropy_dependence(signals: Array) -> float:
    """Return the mutual information in nats by Gaussian kernels: the paper's Eqs. A.6 to A.9.

    The cost grows with the square of the samples, so about a thousand of them are used. What
    the same estimate gives for signals that are shifted against each other is its bias, and is
    taken off.
    """
    return max(_over_pairs(_entropy_pairs, signals), 0.0)


ESTIMATORS = {"cumulant": cumulant_dependence, "entropy": entropy_dependence}


def _over_pairs(measure: Callable[[Array], Array], signals: Array) -> float:
    """Add up a symmetric matrix over the pairs; a complex signal counts as its two parts."""
    owners = np.arange(len(signals))
    if np.iscomplexobj(signals):
        signals, owners = np.vstack([signals.real, signals.imag]), np.tile(owners, 2)
    pairs = measure(signals - signals.mean(axis=1, keepdims=True))
    return float(pairs[owners[:, np.newaxis] < owners].sum())


def _standardised(signals: Array) -> Array:
    spread = signals.std(axis=1, keepdims=True)
    return (signals - signals.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)


def _cumulant_pairs(signals: Array) -> Array:
    def moments(part: slice) -> list[Array]:
        block = signals[:, part]
        squares = block * block
        return [
            block @ block.T,
            squares @ block.T,
            (squares * block) @ block.T,
            squares @ squares.T,
        ]

    sums = sum_blocks(moments, parts(signals.shape[1], len(signals)))
    second, third, skew, even = (total / signals.shape[1] for total in sums)
    variances = second.diagonal()
    skew -= 3 * variances[:, np.newaxis] * second
    even -= np.outer(variances, variances) + 2 * second**2
    return second**2 / 4 + (third**2 + third.T**2) / 12 + (skew**2 + even**2 + skew.T**2) / 48


def _entropy_pairs(signals: Array) -> Array:
    points = signals[:, :: -(-signals.shape[1] // _KERNEL_POINTS)]
    count = points.shape[1]
    points = (_standardised(points) / (0.6 * count**-0.2 * 2**0.5)).astype(np.float32)
    shifted = np.array([np.roll(row, i * count // len(points)) for i, row in enumerate(points)])
    size = max(_KERNEL_VALUES // points.size, 1)

    def log_joint(first: int) -> list[Array]:
        totals = []
        for values in (points, shifted):
            distances = values.T[first : first + size, :, np.newaxis] - values
            kernels = np.exp(-np.minimum(distances**2, 40))  # smaller values would be subnormal
            totals.append(np.log(kernels @ kernels.swapaxes(1, 2)).sum(axis=0))
        return totals

    # A shift leaves the marginal entropies as they are, so they cancel.
    joint, apart = sum_blocks(log_joint, range(0, count, size))
    return (joint - apart) / count
