"""The fit of the noise model: whether the data need it, its start, and its N components."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..data.linalg import Array, complement, eigen_rows, row_products, unit_rows
from ..data.whitened import Whitened
from ..tica.optimizers import Solution, Stopping, quasi_newton
from ..tica.solver import Options
from .inverse import reconcile
from .noisy import NoiseModel
from .wide import WideBands

_MOST_SOURCES = 64
_SOURCE_SHARE = 0.9  # of the rank
_PILOT_STEPS = 15
_BEYOND_CHANCE = 1.2
_PLATEAU = 2e-5  # for each source, in one step
_MAX_ITER = 500
_LEAST_WEIGHT = 0.01
_MOSTLY_DROPPED = 1.0  # a direction's variance in the dropped bands, over that in the kept ones
_RIDGE = 1e-7  # of the data's variance, which is all that single precision resolves
INFO = {}


def fit_with_noise(data: Whitened, bands: WideBands, options: Options) -> Solution | None:
    """Return N components, or None if a mixture without noise explains the bands as well."""
    maps = np.eye(data.rank) if data.maps is None else data.maps
    sensors = _independent_sensors(maps)
    spectra = bands.spectra.turned(sensors)
    levels = spectra.levels
    covariances = spectra.parts[0] / levels[:, np.newaxis, np.newaxis]
    mean = np.tensordot(bands.weights, covariances, 1)
    # The axes of factor analysis: each sensor is in units of what the others cannot predict.
    scales = np.sqrt(np.linalg.inv(mean).diagonal())
    variances, axes = eigen_rows(mean * np.outer(scales, scales))
    leading = (axes * scales / np.sqrt(variances)[:, np.newaxis])[:_MOST_SOURCES]
    unmixing = spectra.turned(leading).separating(bands.weights, _PILOT_STEPS) @ leading
    INFO["x"] = x = spectra.turned(unmixing).excess(bands.weights)
    if x < _BEYOND_CHANCE:
        return None
    count = min(int(_SOURCE_SHARE * data.rank), _MOST_SOURCES)
    start = mean @ unmixing.T @ np.linalg.inv(unmixing @ mean @ unmixing.T)
    sizes = np.linalg.norm(scales[:, np.newaxis] * start, axis=0) ** 2
    sizes *= row_products(unmixing @ mean, unmixing)
    model = NoiseModel(covariances, bands.weights, start[:, np.argsort(-sizes)[:count]])

    def components(point: Array) -> Solution:
        found, powers, scores = model.sources(point)
        strengths = np.sqrt(levels * spectra.counts @ powers / spectra.counts.sum())
        return _components(np.linalg.solve(sensors, found * strengths), scores, bands, maps)

    stopping = Stopping(
        max_iter=_MAX_ITER if options.max_iter == "auto" else options.max_iter,
        tol=0 if options.tol == "auto" else options.tol,
        plateau=_PLATEAU * count if options.tol == "auto" else 0,
    )
    fit = quasi_newton(model, model.start, stopping, model)
    INFO["it"] = len(fit.history)
    return replace(
        components(fit.unmixing),
        converged=np.full(data.rank, fit.converged.all()),
        history=fit.history / 2,
        reached=fit.reached,
        tol=fit.tol,
    )


def _independent_sensors(maps: Array) -> Array:
    """Return the rows of N sensors that span the data; the others repeat what these hold."""
    order = linalg.qr(np.linalg.qr(maps)[0].T, mode="r", pivoting=True)[1]
    return maps[np.sort(order[: maps.shape[1]])]


def _components(found: Array, scores: Array, bands: WideBands, maps: Array) -> Solution:
    """Add to the sources' maps what the dropped bands hold, and the principal axes of the rest."""
    rank, count = found.shape
    kept = bands.kept + _RIDGE * np.eye(rank)
    # Filters cancel mains or a shared rhythm in as many directions as the sources leave free.
    ratios, directions = linalg.eigh(bands.dropped, kept)
    is_cancelled = (ratios > _MOSTLY_DROPPED) & (np.arange(rank) >= count)
    lines = (kept @ directions * np.sqrt(abs(ratios)))[:, is_cancelled]
    variances, filters = linalg.eigh(maps.T @ maps, np.linalg.inv(kept + lines @ lines.T))
    inverse, whitener = filters, np.linalg.inv(filters)
    targets = (whitener @ found).T
    weights = np.r_[row_products(targets, targets).clip(0, 1), np.zeros(rank - count)]
    rest = complement(targets)
    rest = eigen_rows(rest * variances @ rest.T)[1] @ rest
    targets = np.vstack([unit_rows(targets), rest])
    patterns = reconcile(targets, weights + _LEAST_WEIGHT, abs(variances)).T
    unmixing = np.linalg.solve(patterns, whitener)
    spreads = np.linalg.norm(unmixing, axis=1)
    return Solution(
        unit_rows(unmixing),
        np.r_[scores, np.zeros(rank - count)],
        np.ones(rank, bool),
        np.zeros(1),
        inverse @ patterns * spreads,
        shares=row_products(unmixing @ bands.kept, unmixing) / spreads**2,
    )
