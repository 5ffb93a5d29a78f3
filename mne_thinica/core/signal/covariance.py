"""A covariance that no burst can take over."""

import numpy as np

from ..data.linalg import Array
from ..data.numerics import NEGLIGIBLE
from ..data.threads import map_blocks, sum_blocks
from ..data.whitened import parts

_CAP = 3.0  # times the median block's power


def output_power(matrix: Array, points: Array) -> Array:
    """Return the squared length of ``matrix @ points`` for each point, a few at a time."""
    cast = matrix.astype(points.dtype)

    def power(part: slice) -> Array:
        outputs = cast @ points[:, part]
        return np.einsum("nt,nt->t", outputs, outputs)

    return np.concatenate(map_blocks(power, parts(points.shape[1], len(points))))


def robust_covariance(points: Array, blocks: Array, is_wanted: Array) -> Array:
    """Return the covariance of some whitened points, with a bound on what each block of time adds.

    ``blocks`` gives each point's block. Its power is measured against a first such estimate.
    """
    counts = np.bincount(blocks, is_wanted)

    def bounded(powers: Array) -> Array:
        powers = np.bincount(blocks, powers * is_wanted) / np.maximum(counts, 1)
        cap = _CAP * np.median(powers[counts > 0]) + 1e-30
        gains = (np.sqrt(cap / np.maximum(powers, cap))[blocks] * is_wanted).astype(points.dtype)

        def products(part: slice) -> list[Array]:
            weighted = points[:, part] * gains[part]
            return [weighted @ weighted.T]

        return sum_blocks(products, parts(points.shape[1], len(points)))[0] / counts.sum()

    first = bounded(np.einsum("nt,nt->t", points, points))
    factor = np.linalg.cholesky(first + NEGLIGIBLE * np.eye(len(points)))
    return bounded(output_power(np.linalg.inv(factor), points))
