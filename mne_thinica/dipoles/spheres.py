"""Lead fields of a spherical head, in closed form and for many places at once.

Positions are in metres from the sphere's centre. A lead field has the shape (places, 3, sensors),
in V or T for a moment of 1 Am along each axis.
"""

from collections.abc import Callable

import numpy as np
from scipy.constants import mu_0
from scipy.sparse import csr_array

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


def magnetic(coils: list[Array], normals: list[Array]) -> Callable[[Array], Array]:
    """Return the function from places to the fields through some coils (Sarvas 1987).

    Each coil is a few points, at which it sums the field along their weighted ``normals``.
    """
    points, directions = np.vstack(coils), np.vstack(normals)
    radii = np.linalg.norm(points, axis=1, keepdims=True)
    outwards = np.vecdot(points, directions)[:, np.newaxis]
    rows = 3 * np.repeat(range(len(coils)), [len(coil) for coil in coils])[:, np.newaxis]
    cells = (rows + np.arange(3)).ravel(), np.repeat(range(len(points)), 3)
    of_normals, of_points = (csr_array((one.ravel(), cells)) for one in (directions, points))

    def field(places: Array) -> Array:
        along = radii**2 - points @ places.T
        distances = np.sqrt(2 * along - radii**2 + np.vecdot(places, places))
        inverse = 1 / (distances * (radii * distances + along))  # 1 / F
        shared = distances + 2 * radii + along / distances
        slope = (distances**2 / radii + distances + shared) * outwards
        slope = (slope - shared * (directions @ places.T)) * inverse**2
        sums = (of_normals @ inverse - of_points @ slope).reshape(len(coils), 3, len(places))
        return mu_0 / (4 * np.pi) * np.cross(places.T, sums, axisa=0, axisb=1, axisc=1).T

    return field
