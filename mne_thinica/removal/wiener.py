"""The spatial filters of least error, from the covariances of an artifact and of all else."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..core.data.linalg import Array

_PRIOR_WEIGHTS = (0.0, *np.geomspace(0.003, 1, 15))
_PRIOR_COST = 1.06  # the error that sparing the cortex may cause, over the least possible
_MOST_STEPS = 16
_FIRST_RIDGE = 0.01  # of the median channel's variance

Solver = Callable[[Array], Array]  # from the noise covariance to the filters


def unit_gain(maps: Array, noise: Array) -> tuple[Array, Array]:
    """Return the filters that each pass one map and stop the others, and their outputs' noise."""
    weights = _solved(noise, maps)
    gram = weights @ maps
    outputs = np.linalg.inv(gram + 1e-12 * np.diag(gram.diagonal()) + 1e-300 * np.eye(len(gram)))
    return outputs @ weights, outputs


def wiener(maps: Array, powers: Array, noise: Array) -> Array:
    """Return the filters of least error for sources with these maps and this covariance."""
    weights = powers @ _solved(noise, maps)
    return np.linalg.solve(np.eye(len(powers)) + weights @ maps, weights)


def _solved(noise: Array, maps: Array) -> Array:
    return linalg.cho_solve(
        linalg.cho_factor(noise, check_finite=False), maps, check_finite=False
    ).T


def source_powers(maps: Array, artifact: Array, noise: Array, most: float = np.inf) -> Array:
    """Return the covariance of the sources, given that of the artifact on the sensors.

    No combination of them gets under zero, or over ``most`` times its filter's noise.
    """
    filters, outputs = unit_gain(maps, noise)
    sizes, axes = np.linalg.eigh(outputs)
    sizes = np.sqrt(np.maximum(sizes, 1e-14 * sizes[-1]))
    white = (axes / sizes).T @ filters
    ratios, turn = np.linalg.eigh(white @ artifact @ white.T)
    back = axes * sizes @ turn
    return back * ratios.clip(0, most) @ back.T


def error(maps: Array, filters: Array, noise: Array, powers: Array) -> float:
    """Return the power of what a removal takes of the noise and leaves of the sources."""
    missed = np.eye(len(powers)) - filters @ maps
    return float(np.vdot(maps.T @ maps, filters @ noise @ filters.T + missed @ powers @ missed.T))


def prior_weight(
    solve: Solver, cost: Callable[[Array], float], noise: Array, prior: Array
) -> float:
    """Return how much of a prior covariance the noise can take before the error grows by much.

    The least error in single trials is not the least in an average: an evoked response is too
    small to shape the covariance, so the filters spare it only if the prior stands in for it.
    """
    limit, low, high = _PRIOR_COST * cost(solve(noise)), 0, len(_PRIOR_WEIGHTS)
    while high - low > 1:
        middle = (low + high) // 2
        is_cheap = cost(solve(noise + _PRIOR_WEIGHTS[middle] * prior)) <= limit
        low, high = (middle, high) if is_cheap else (low, middle)
    return _PRIOR_WEIGHTS[low]


def without_enlarging(solve: Solver, maps: Array, noise: Array, levels: Array) -> Array:
    """Return filters that write no channel's own drift into another one enlarged.

    They are for a band that the data lack. Each channel that would be enlarged is given drift.
    """
    drift = np.zeros(len(noise))
    for _ in range(_MOST_STEPS):
        filters = solve(noise + np.diag(drift))
        if not (is_enlarged := largest_gains(maps, filters) > 1).any():
            break
        drift[is_enlarged] = np.maximum(2 * drift, _FIRST_RIDGE * levels)[is_enlarged]
    return filters


def largest_gains(maps: Array, filters: Array) -> Array:
    """Return for each channel the largest gain with which a removal writes it into another."""
    gains = abs(maps @ filters)
    np.fill_diagonal(gains, 0)
    return gains.max(axis=0)
