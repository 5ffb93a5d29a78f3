"""Lead fields of a spherical head, in closed form and for many places at once.

Positions are in metres from the sphere's centre. A lead field has the shape (places, 3, sensors),
in V or T for a moment of 1 Am along each axis.
"""

import numpy as np
from scipy.constants import mu_0

from ..core.data.linalg import Array


def electric(places: Array, electrodes: Array, depths: Array, gains: Array) -> Array:
    """Return the potentials in a head of several shells (Berg and Scherg 1994).

    The shells are replaced by a few dipoles in a uniform sphere, at ``depths`` times the dipole's
    position and with ``gains`` times its moment over the conductivity.
    """
    radii, depths = np.linalg.norm(electrodes, axis=1), depths[:, np.newaxis, np.newaxis]
    products = depths * (places @ electrodes.T)
    squares = radii**2 + depths**2 * np.vecdot(places, places)[:, np.newaxis] - 2 * products
    distances = np.sqrt(squares)
    boundary = 1 / (radii * (distances + radii) - products)
    towards = (2 / squares + boundary) / distances
    of_electrode = np.tensordot(gains, towards + boundary / radii, 1)[:, np.newaxis]
    of_place = np.tensordot(gains * depths.ravel(), towards, 1)[:, np.newaxis]
    return (of_electrode * electrodes.T - of_place * places[..., np.newaxis]) / (4 * np.pi)


def magnetic(places: Array, points: Array, normals: Array, firsts: Array) -> Array:
    """Return the fields through some coils (Sarvas 1987).

    Each coil sums its ``points`` along their weighted ``normals``, and ``firsts`` begin the coils.
    """
    radii = np.linalg.norm(points, axis=1)
    along = radii**2 - places @ points.T
    distances = np.sqrt(2 * along - radii**2 + np.vecdot(places, places)[:, np.newaxis])
    inverse = 1 / (distances * (radii * distances + along))  # 1 / F
    shared = distances + 2 * radii + along / distances
    slope = (distances**2 / radii + distances + shared) * np.vecdot(points, normals)
    slope = (slope - shared * (places @ normals.T)) * inverse**2
    sums = [
        np.add.reduceat(inverse * normal - slope * point, firsts, axis=1)
        for normal, point in zip(normals.T, points.T, strict=True)
    ]
    return mu_0 / (4 * np.pi) * np.cross(places[..., np.newaxis], np.stack(sums, 1), axis=1)
