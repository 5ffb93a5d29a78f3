"""A search on a grid, then damped Gauss-Newton steps, for all maps at once.

The moment is linear, so only the position is sought. Positions are in units of the largest radius
that a dipole may have.
"""

from collections.abc import Callable

import numpy as np

from ..core.data.linalg import Array, unit_rows

LeadField = Callable[[Array], Array]

_GRID_STEP = 1 / 6  # 13 mm in an adult
_PLACES_AT_ONCE = 64
_MOST_STEPS = 40
_TOLERANCE = 1e-3  # the step that ends a search: 0.08 mm
_DIFFERENCE = 1e-5
_RIDGE = 1e-10  # MEG sees no radial moment
_STIFFNESS = 1e4  # of the boundary, for a dipole that presses against it


def search(lead_field: LeadField, maps: Array) -> tuple[Array, Array, Array]:
    """Return the position, the moment and the residual variance for each row of ``maps``."""
    sizes, maps = np.linalg.norm(maps, axis=1, keepdims=True), unit_rows(maps)
    places = _best_of_grid(lead_field, maps)
    left = _solve(lead_field(places), maps)[1]
    damping, active = np.full(len(maps), 1e-2), np.arange(len(maps))
    for _ in range(_MOST_STEPS):
        tried = _step(lead_field, places[active], maps[active], left[active], damping[active])
        tried_left = _solve(lead_field(tried), maps[active])[1]
        is_moving = np.linalg.norm(tried - places[active], axis=1) > _TOLERANCE
        is_better = np.vecdot(tried_left, tried_left) < np.vecdot(left[active], left[active])
        places[active[is_better]], left[active[is_better]] = tried[is_better], tried_left[is_better]
        damping[active] *= np.where(is_better, 1 / 3, 10)
        if not len(active := active[is_moving]):
            break
    return places, sizes * _solve(lead_field(places), maps)[0], np.vecdot(left, left)


def _inside(places: Array) -> Array:
    return places / np.maximum(np.linalg.norm(places, axis=-1, keepdims=True), 1)


def _gram(fields: Array) -> Array:
    gram = fields @ fields.mT
    return gram + _RIDGE * np.linalg.trace(gram)[..., np.newaxis, np.newaxis] * np.eye(3)


def _solve(fields: Array, maps: Array) -> tuple[Array, Array]:
    """Return the moment that fits each map at its own place, and what it leaves of the map."""
    moments = np.linalg.solve(_gram(fields), fields @ maps[..., np.newaxis])
    return moments[..., 0], maps - (moments.mT @ fields)[..., 0, :]


def _best_of_grid(lead_field: LeadField, maps: Array) -> Array:
    ticks = np.arange(_GRID_STEP / 2 - 1, 1, _GRID_STEP)  # not the centre, which is silent in MEG
    grid = np.stack(np.meshgrid(ticks, ticks, ticks), axis=-1).reshape(-1, 3)
    grid = _inside(grid[np.linalg.norm(grid, axis=1) < 1 + _GRID_STEP / 2])
    explained = []
    for places in np.array_split(grid, len(grid) // _PLACES_AT_ONCE):
        fields = lead_field(places)
        axes = np.linalg.inv(np.linalg.cholesky(_gram(fields))) @ fields
        shares = np.square(axes.reshape(-1, maps.shape[1]) @ maps.T)
        explained.append(shares.reshape(len(places), 3, len(maps)).sum(axis=1))
    return grid[np.vstack(explained).argmax(axis=0)]


def _step(lead_field: LeadField, places: Array, maps: Array, left: Array, damping: Array) -> Array:
    """Return the next places. A dipole that presses against the boundary slides along it."""
    nearby = places[:, np.newaxis] + _DIFFERENCE * np.eye(3)
    fields = lead_field(nearby.reshape(-1, 3)).reshape(len(places), 3, 3, maps.shape[1])
    slopes = (_solve(fields, maps[:, np.newaxis])[1] - left[:, np.newaxis]) / _DIFFERENCE
    downhill, curvature = -slopes @ left[..., np.newaxis], slopes @ slopes.mT
    is_at_boundary = np.vecdot(places, places) > 1 - _TOLERANCE
    is_pressing = is_at_boundary & (np.vecdot(downhill[..., 0], places) > 0)
    normals = (places * is_pressing[:, np.newaxis])[..., np.newaxis]
    brakes = damping[:, np.newaxis, np.newaxis] * np.eye(3) + _STIFFNESS * normals @ normals.mT
    curvature += np.linalg.trace(curvature)[:, np.newaxis, np.newaxis] / 3 * brakes
    return _inside(places + np.linalg.solve(curvature, downhill)[..., 0])
