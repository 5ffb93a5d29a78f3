"""A covariance that no burst can take over."""

import numpy as np

from ..data.linalg import Array

_CAP = 3.0  # times the median block's power
_ROUNDS = 2


def robust_covariance(points: Array, blocks: Array) -> Array:
    """Return the covariance of whitened points, with a bound on what each block of time adds.

    ``blocks`` gives each point's block. Its power is measured against the estimate so far.
    """
    covariance, white = np.eye(len(points)), points
    counts = np.bincount(blocks)
    for round_ in range(_ROUNDS):
        if round_:
            factor = np.linalg.cholesky(covariance + 1e-4 * np.eye(len(points)))
            white = np.linalg.inv(factor).astype(points.dtype) @ points
        power = np.bincount(blocks, np.einsum("nt,nt->t", white, white)) / np.maximum(counts, 1)
        cap = _CAP * np.median(power[counts > 0]) + 1e-30
        weighted = points * np.sqrt(cap / np.maximum(power, cap)).astype(points.dtype)[blocks]
        covariance = (weighted @ weighted.T).astype(float) / points.shape[1]
    return covariance
