"""The fit under sensor noise: whether the data need it, its start, and its N components."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from ..data.linalg import Array, complement, eigen_rows, polar_rows, row_products, unit_rows
from ..data.whitened import Whitened
from ..tica.contrasts.negentropy import Negentropy
from ..tica.optimizers import Solution, Stopping, quasi_newton
from ..tica.solver import Options, solve
from .chunks import filter_leaves, whiten_in_place
from .inverse import reconcile
from .likelihood import MAX_ITER
from .noisy import NoiseModel
from .weights import BandWeights
from .wide import WideBands

_LEAST_RANK = 8
_LEAST_VALUES = 4  # for each sensor, in all bands together
_MOST_SOURCES = 80
_SOURCE_SHARE = 0.9  # of the rank
_PILOT_STEPS = 15
# A mixture without noise leaves about this share of the chance correlation, give or take the
# second number over the rank.
_CHANCE, _SCATTER = 0.9, 6.0
_PLATEAU = 4e-5  # the gain of one step, for each source
_SPRING = 0.002
_MANY = 64  # sensors; more determine the maps better, so the plateau and the spring shrink
_SPARSE_SOUGHT, _SPARSE_STEPS = 6, 10
_SPARSE = 0.6  # the curvature of the negentropy; that of blinks is about 1
# How much a component counts when filters and patterns are reconciled. A source of the model has
# a weight from 0 to 1, by how well the sensors determine it.
_LEAST_WEIGHT, _SPARSE_WEIGHT = 0.01, 3.0


def fit_with_noise(
    data: Whitened, weighed: BandWeights, options: Options
) -> tuple[Solution, Array] | None:
    """Return N components and the places of the sparse ones, and spoil ``data``.

    Return None, and leave the data, if a mixture without noise explains them as well.
    """
    if data.rank < _LEAST_RANK or weighed.leaves.ndim == 2:
        return None
    bands, maps = WideBands.of(data, weighed), np.eye(data.rank) if data.maps is None else data.maps
    if bands.spectra.counts.sum() < _LEAST_VALUES * data.rank:
        return None
    sensors = _spanning(maps)  # with less than full rank, the others repeat what these hold
    spectra = bands.spectra.turned(sensors)
    covariances = spectra.parts[0] / spectra.levels[:, np.newaxis, np.newaxis]
    filters, start = _factors(np.tensordot(bands.weights, covariances, 1))
    excess = spectra.turned(filters).separated(bands.weights, _PILOT_STEPS).excess()
    if excess < _CHANCE + _SCATTER / data.rank:
        return None
    sparse, haste = _sparse_maps(data, weighed), min(_MANY / data.rank, 1)
    model = NoiseModel(covariances, bands.weights, start, haste * _SPRING)
    stopping = Stopping(
        max_iter=MAX_ITER if options.max_iter == "auto" else options.max_iter,
        tol=0.02 / spectra.counts.sum() ** 0.5 if options.tol == "auto" else options.tol,
        plateau=haste * _PLATEAU * model.count if options.tol == "auto" else 0,
    )
    if callback := options.callback:
        stopping = replace(
            stopping, callback=lambda point: callback(model.filters(point) @ sensors)
        )
    fit = quasi_newton(model, model.start, stopping, model)
    found, powers, scores = model.sources(fit.unmixing)
    found *= np.sqrt(np.average(spectra.levels * powers.T, axis=1, weights=spectra.counts))
    unmixing, places = _square(np.linalg.solve(sensors, found), sparse, bands, maps)
    scores[places] = scores.max()  # their spectra understate them
    return replace(
        fit,
        unmixing=unmixing,
        scores=np.r_[scores, np.zeros(data.rank - model.count)],
        converged=np.full(data.rank, fit.converged.all()),
        history=fit.history / 2,
        patterns=np.linalg.inv(unmixing),
        shares=row_products(unmixing @ bands.kept, unmixing),
    ), places


def _spanning(rows: Array) -> Array:
    """Return as many of the rows as they have columns, each as unlike the others as can be."""
    order = linalg.qr(np.linalg.qr(rows)[0].T, mode="r", pivoting=True)[1]
    return rows[np.sort(order[: rows.shape[1]])]


def _factors(covariance: Array) -> tuple[Array, Array]:
    """Return the filters of the leading factors, and maps in their span for the fit to start from.

    Each map is near one sensor, so that sources of like spectra start apart in space.
    """
    # As in factor analysis, each sensor is in units of what the others cannot predict of it.
    scales = np.sqrt(np.linalg.inv(covariance).diagonal())
    variances, axes = eigen_rows(covariance * np.outer(scales, scales))
    filters = (axes * scales / np.sqrt(variances)[:, np.newaxis])[:_MOST_SOURCES]
    count = min(int(_SOURCE_SHARE * len(scales)), _MOST_SOURCES)
    return filters, covariance @ filters[:count].T @ polar_rows(_spanning(axes[:count].T)).T


def _sparse_maps(data: Whitened, weighed: BandWeights) -> Array:
    """Return the maps of sources like blinks, by Thin ICA. Spectra alone would split them."""
    whitening, data = whiten_in_place(filter_leaves(data, weighed.leaves, np.sign(weighed.broad)))
    count = min(_SPARSE_SOUGHT, -(-data.rank // 4))
    rows = solve(data.coarse(), count, Options(max_iter=_SPARSE_STEPS)).unmixing
    is_sparse = Negentropy(data.coarse()).evaluate(rows).curvature[:, 0] > _SPARSE
    return whitening.inverse @ rows[is_sparse].T


def _square(found: Array, sparse: Array, bands: WideBands, maps: Array) -> tuple[Array, Array]:
    """Return N filters, and the places at which sparse maps replace their nearest sources.

    Principal axes of the rest complete the sources.
    """
    rank, count = found.shape
    variances, inverse = linalg.eigh(maps.T @ maps, np.linalg.inv(bands.covariance(rank - count)))
    whitener = np.linalg.inv(inverse)
    targets, sparse = (whitener @ found).T, (whitener @ sparse).T
    weights = np.r_[row_products(targets, targets).clip(0, 1), np.zeros(rank - count)]
    places = optimize.linear_sum_assignment(-abs(sparse @ unit_rows(targets).T))[1]
    targets[places], weights[places] = sparse, _SPARSE_WEIGHT
    rest = complement(targets)
    targets = np.vstack([unit_rows(targets), eigen_rows(rest * variances @ rest.T)[1] @ rest])
    patterns = reconcile(targets, weights + _LEAST_WEIGHT, abs(variances)).T
    return unit_rows(np.linalg.solve(patterns, whitener)), places
