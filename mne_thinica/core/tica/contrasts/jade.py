"""JADE's criterion, Σ |Cum(y, y*, z_k, z_l*)|² over all k and l."""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from ...data.checks import MAX_JADE_RANK
from ...data.linalg import Array, adjoint, row_products
from ...data.threads import map_blocks
from ...data.whitened import Whitened
from .objectives import Evaluation, Objective

_BLOCK = 1024
_STRIPS = 4  # the threads share the tiles of the upper triangle


class FourthOrderTensor(Objective):
    """The fourth-order cumulants, as one linear map on Hermitian matrices.

    The map is formed once, so an iteration costs nothing that grows with the recording.
    """

    unit = 48.0

    def __init__(self, data: Whitened) -> None:
        limit = MAX_JADE_RANK * 3 // 4 if data.is_complex else MAX_JADE_RANK
        if data.rank > limit:
            raise ValueError(
                f'contrast="jade" needs N⁴ numbers and is limited to a rank of {limit}, got '
                f'{data.rank}. Lower rank, or use contrast="auto" or "kurtosis".'
            )
        points = data.points
        self.first, self.second = np.triu_indices(data.rank)
        self.gains = np.where(self.first == self.second, 1, 2**0.5).astype(points.real.dtype)
        self.covariance = data.covariance
        self.pseudo = points @ points.T / points.shape[1] if data.is_complex else self.covariance
        size = len(self.gains) * (1 + data.is_complex)
        self.moments = np.zeros((size, size), self.gains.dtype)
        strips = [slice(size * i // _STRIPS, size * (i + 1) // _STRIPS) for i in range(_STRIPS)]
        tiles = sorted(combinations_with_replacement(strips, 2), key=lambda t: t[0] == t[1])

        def add(features: Array, tile: tuple[slice, slice]) -> None:
            self.moments[tile] += features[tile[0]] @ features[tile[1]].T

        for first in range(0, points.shape[1], _BLOCK):
            block = points[:, first : first + _BLOCK]
            products = [block[i] * block[i:].conj() for i in range(data.rank)]
            features = self._pack(np.concatenate(products).T).T
            map_blocks(partial(add, features), tiles, features.size // _STRIPS)
        self.moments = (np.triu(self.moments) + np.triu(self.moments, 1).T) / points.shape[1]

    def _pack(self, upper: Array) -> Array:
        """Turn upper triangles into real vectors with the matrices' own inner products."""
        upper = upper * self.gains
        return np.concatenate([upper.real, upper.imag], -1) if np.iscomplexobj(upper) else upper

    def _contract(self, matrices: Array) -> Array:
        """Return Cum(z, zᴴ, zᴴ M z) for each Hermitian M."""
        packed = self._pack(matrices[:, self.first, self.second])
        upper = packed.astype(self.moments.dtype) @ self.moments
        if np.iscomplexobj(matrices):
            upper = upper[:, : len(self.gains)] + 1j * upper[:, len(self.gains) :]
        result = np.empty_like(matrices)
        result[:, self.second, self.first] = (upper / self.gains).conj()
        result[:, self.first, self.second] = upper / self.gains
        coloured = self.covariance @ matrices
        result -= np.trace(coloured, axis1=1, axis2=2)[:, None, None] * self.covariance
        result -= coloured @ self.covariance
        return result - self.pseudo @ matrices.conj() @ adjoint(self.pseudo)

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Apply the map twice to each row's projector."""
        slices = self._contract(unmixing.conj()[:, :, np.newaxis] * unmixing[:, np.newaxis])
        gradient = 4 * np.einsum("pn,pnm->pm", unmixing, self._contract(slices))
        return Evaluation.isotropic(unmixing, row_products(slices, slices).sum(axis=1), gradient)
