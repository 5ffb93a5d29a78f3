"""The potentials that the eyes and the cortex give on a spherical head of radius 1.

A source is a row of seven numbers: a dipole's place, its moment, and the gain of its mirror image
in the other hemisphere. The eyes lie outside the skull, so their field is steep. The skull blurs
the cortex, whose dipoles therefore act as if they lay deeper.
"""

from functools import cache

import numpy as np

from ..core.data.linalg import Array, unit_rows

_N_CORTICAL = 1000
_OUTERMOST = 0.75  # the radius at which a dipole has the field of the outermost cortex
_LOWEST = -0.2  # the height of the lowest cortex, about that of the forehead's electrodes
_MIRROR = np.array([-1, 1, 1])


def potentials(sites: Array, sources: Array) -> Array:
    """Return a row for each source, with its potential in each of some directions."""
    places, moments, gains = sources[:, :3], sources[:, 3:-1], sources[:, -1:]

    def dipoles(sites: Array) -> Array:
        heights, along = places @ sites.T, moments @ sites.T
        distances = np.sqrt(1 + np.vecdot(places, places)[:, np.newaxis] - 2 * heights)
        towards = (along - np.vecdot(places, moments)[:, np.newaxis]) / distances
        return 2 * towards / distances**2 + (along + towards) / (distances + 1 - heights)

    return dipoles(sites) + gains * dipoles(sites * _MIRROR)


@cache
def cortical_sources() -> Array:
    """Return dipoles at any depth in the front half of the brain. Every other one is bilateral."""
    rng = np.random.default_rng(0)
    directions = unit_rows(rng.standard_normal((3 * _N_CORTICAL, 3)))
    directions = directions[directions[:, 2] > _LOWEST][:_N_CORTICAL]
    directions[:, 1] = abs(directions[:, 1])
    radii = _OUTERMOST * np.sqrt(rng.random((_N_CORTICAL, 1)))
    moments = unit_rows(directions + unit_rows(rng.standard_normal(directions.shape)))
    return np.c_[radii * directions, moments, np.arange(_N_CORTICAL) % 2]
