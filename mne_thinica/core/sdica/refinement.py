"""The last stage of a full sub-band separation, in which each source weights the bands its own way.

If y_i and y_j are independent, then E[φ(y_i) y_j] = 0 for any function φ of the whole course of
y_i. Four are used: y_i and its soft sign, as they are and with the spectrum of y_i flattened. For
each pair these eight moments are weighted by their inverse covariance, as in the generalised
method of moments, to estimate the two leaks. So a pair is told apart by whichever of
non-Gaussianity and spectrum serves it best.
"""

import numpy as np

from ..data.linalg import Array, unit_rows
from ..data.threads import sum_blocks
from ..data.whitened import Whitened
from ..signal.cosines import Cells, from_cosines, to_cosines
from .chunks import batches

_BATCH_VALUES = 2**17
_MAX_STEPS = 20
_MAX_LEAK = 0.3
_MAX_CONDITION = 100
_SHARPNESS = 3.0
# Relative to a source's mean power: the least that any of its cells counts as, and what one of
# the sources must reach in a cell.
_FLOOR = 1e-4
_STOP_BAND = 0.02
# The information, in samples, that holds still a pair which nothing tells apart.
_INERTIA = 30.0


def refine(data: Whitened, cells: Cells, kept: Array, start: Array) -> Array:
    """Improve N real rows on data that lie in the ``kept`` cells."""
    views = batches(data, cells.ndim, max(_BATCH_VALUES // data.rank, 2**13))
    counts = sum(cells.counts(view) for view in views) * kept
    (products,) = sum_blocks(lambda view: [cells.products(to_cosines(view, cells.ndim))], views)
    covariances = products / np.maximum(counts, 1)[:, np.newaxis, np.newaxis]
    if cells.ndim == 1:  # a filter's stop band holds little but the ringing of a few edges
        counts *= np.einsum("kii->ki", start @ covariances @ start.T).max(axis=1) > _STOP_BAND
    rows = start
    for _ in range(_MAX_STEPS):
        leaks = _leaks(views, cells, counts, rows @ covariances @ rows.T, rows)
        rows = unit_rows(rows - leaks @ rows / max(1, abs(leaks).max() / _MAX_LEAK))
        if abs(leaks).max() < 0.1 / np.sqrt(counts.sum()):
            break
    # Where the sources are not independent, two rows can run into the same one.
    return rows if np.linalg.cond(rows) < _MAX_CONDITION else start


def _leaks(views: list[Array], cells: Cells, counts: Array, spectra: Array, rows: Array) -> Array:
    """Estimate how much of source j is in output i. Below, k is a cell and m and n are features."""
    total = counts.sum()
    shares, powers = counts / total, np.einsum("kii->ik", spectra) + _FLOOR
    gains = np.stack([np.ones_like(powers), powers**-0.5], axis=1) * (counts > 0)
    sums = sum_blocks(lambda view: _sums(view, cells, rows, gains), views)
    moments, products, slopes = (array / total for array in sums)
    # How a feature's mean product with a signal grows as that signal leaks into its source.
    responses = np.concatenate([gains**2, slopes[..., np.newaxis] * gains**2], axis=1) * shares
    own = products[..., 0]
    within = np.einsum("kimn,jk->ijmn", products, powers, optimize=True)
    across = np.einsum(
        "kim,kjn->ijmn", own * (total / np.maximum(counts, 1))[:, None, None], own, optimize=True
    )
    covariance = np.block([[within, across], [across.swapaxes(2, 3), within.swapaxes(0, 1)]])
    covariance *= 1 + 1e-3 * np.eye(8)  # y_i y_j is there twice
    inward = np.einsum("imk,jk->ijm", responses, powers - _FLOOR)
    outward = np.broadcast_to(own.sum(axis=0)[:, np.newaxis], inward.shape)
    jacobian = np.stack([_paired(inward, outward), _paired(outward, inward)], axis=-1)
    # Shared white noise would bias the moments along one known direction, which is discounted.
    bias = np.broadcast_to(responses.sum(axis=2)[:, np.newaxis], inward.shape)
    bias = _paired(bias, bias) * _shared_noise(spectra, powers, counts)[..., np.newaxis]
    covariance += total * bias[..., np.newaxis] * bias[..., np.newaxis, :]
    weights = np.linalg.solve(covariance, jacobian).swapaxes(2, 3)
    information = weights @ jacobian + _INERTIA / total * np.eye(2)
    leaks = np.linalg.solve(information, weights @ _paired(moments, moments)[..., np.newaxis])
    return leaks[..., 0, 0] * (1 - np.eye(len(rows)))


def _sums(view: Array, cells: Cells, rows: Array, gains: Array) -> list[Array]:
    """Sum the features' products with the outputs and, by cell, each other, and their slopes."""
    ndim, size = cells.ndim, len(rows)
    cosines = to_cosines(np.tensordot(rows.astype(view.dtype), view, 1), ndim)
    features = np.empty((size, 4, *cosines.shape[1:]), cosines.dtype)
    slopes = np.empty((size, 2))
    for kind in range(2):
        gain = cells.expand(gains[:, np.newaxis, kind], cosines)
        signals = from_cosines(gain * cosines, ndim)
        damping = 1 / np.sqrt(1 + (_SHARPNESS * signals) ** 2)
        slopes[:, kind] = (damping * damping * damping).reshape(size, -1).sum(axis=1)
        features[:, kind] = gain * gain * cosines
        features[:, 2 + kind] = gain * to_cosines(signals * damping, ndim)
    moments = features.reshape(size, 4, -1) @ cosines.reshape(size, -1).T
    return [moments.swapaxes(1, 2), cells.products(features), slopes]


def _paired(first: Array, second: Array) -> Array:
    """Join what source i's features say of the pair (i, j) with what source j's say of it."""
    return np.concatenate([first, second.swapaxes(0, 1)], axis=-1)


def _shared_noise(spectra: Array, powers: Array, counts: Array) -> Array:
    """Return the size of each pair's covariance that is alike in all cells, beyond chance."""
    weights = np.einsum("k,ik,jk->kij", counts, 1 / powers, 1 / powers)
    precision = weights.sum(axis=0)
    covariance = (weights * spectra).sum(axis=0) / precision
    return np.sqrt(np.maximum(covariance**2 - 4 / precision, 0))
