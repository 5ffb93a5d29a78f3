"""The tile model: each source has a variance of its own in each tile of time and frequency.

With p the mean square of a source in a tile, m its mean over the tiles of that band and w the
band's weight, the source's entropy is taken as the mean of ½ w log(p + α m). So sources are told
apart by their spectra, and by when they are active in each band.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..data.linalg import Array, row_products
from ..data.threads import map_blocks, sum_blocks
from ..data.whitened import Whitened
from ..signal.packets import Packets
from ..tica.contrasts.objectives import Evaluation
from .chunks import batches, extent

_TILE = 2  # neighbouring coefficients
# α grows as √N / 16 within these limits, since more channels can silence more tiles by chance.
_ALPHAS = 0.1, 0.5
_STEADY = 30.0  # an α at which only the spectrum counts
# Under this share of its own variance, a source's power in a band may be a wavelet's leakage.
_LEAKAGE = 1e-3
_BLOCK_VALUES = 2**17
_FEW_BLOCKS = 4
_BATCH_VALUES, _TRANSFORM_VALUES = 2**18, 2**16
# The coefficients may take this share of the working copy's memory, or that many values.
_MEMORY_SHARE, _LEAST_VALUES = 0.2, 2**21


@dataclass(frozen=True)
class Tiles:
    """The wavelet-packet coefficients of N signals, in the B bands that have a weight.

    Attributes
    ----------
    blocks : list of array, shape (N, _TILE, B, n_tiles)
        The coefficients, with a mean square of 1 in each band.
    weights : array, shape (B,)
        They add up to 1.
    covariances : array, shape (B, N, N)
        The second moments in each band.
    powers : array, shape (B,)
        The mean square that each band had.
    kept : array of bool
        Which nodes of their level the B bands are, with an axis for each dimension.
    per_segment : float
        How many coefficients a typical segment has in each band.
    """

    blocks: list[Array]
    weights: Array
    covariances: Array
    powers: Array
    kept: Array
    per_segment: float

    @classmethod
    def of(cls, data: Whitened, packets: Packets, weights: Array) -> "Tiles":
        """Transform the data, given the weights of all the nodes of one level."""
        ndim, level = weights.ndim, len(weights).bit_length() - 1
        kept = weights > 0
        views = batches(data, ndim, max(_BATCH_VALUES // data.rank, 64 << level))
        share = max(_MEMORY_SHARE, _LEAST_VALUES / data.z.size) / kept.mean()
        count = int(np.clip(share * len(views), 1, len(views)))
        views = [views[int((index + 0.5) * len(views) / count)] for index in range(count)]

        def transform(view: Array) -> list[Array]:
            # The transform needs several times its input, in every thread.
            groups = np.array_split(view, min(-(-view.size // _TRANSFORM_VALUES), len(view)))
            nodes = np.concatenate([packets.nodes(rows, kept, _TILE) for rows in groups], axis=1)
            tiles = nodes.reshape(len(nodes), data.rank, -1, _TILE).transpose(1, 3, 0, 2)
            pieces = np.array_split(tiles, min(-(-tiles.size // _BLOCK_VALUES), tiles.shape[3]), 3)
            return [piece.copy() for piece in pieces]

        blocks = [block for pieces in map_blocks(transform, views) for block in pieces]
        covariances = np.empty((kept.sum(), data.rank, data.rank), data.z.dtype)

        def standardise(band: int) -> float:
            values = np.concatenate([block[:, :, band] for block in blocks], axis=-1)
            values = values.reshape(data.rank, -1)
            np.matmul(values, values.T, out=covariances[band])
            power = float(covariances[band].trace() / values.size + np.finfo(np.float32).tiny)
            covariances[band] /= power * values.shape[1]
            return power

        powers = np.array(map_blocks(standardise, range(kept.sum())))
        for block in blocks:
            block *= (powers[:, np.newaxis] ** -0.5).astype(block.dtype)
        per_segment = min(extent(data, ndim)) / 2**level
        return cls(blocks, weights[kept] / weights.sum(), covariances, powers, kept, per_segment)

    @property
    def n_tiles(self) -> int:
        """The number of tiles in each band."""
        return sum(block.shape[3] for block in self.blocks)

    @property
    def n_values(self) -> float:
        """The number of coefficients of equal weight that would tell as much."""
        return float(_TILE * self.n_tiles / (self.weights**2).sum())

    def thinned(self) -> "Tiles":
        """Return every other block, if there are many."""
        return replace(self, blocks=self.blocks[::2]) if len(self.blocks) > _FEW_BLOCKS else self

    def variances(self, unmixing: Array, weights: Array) -> Array:
        """Return each output's variance over the bands, at these weights."""
        total = np.tensordot(weights.astype(self.covariances.dtype), self.covariances, 1)
        return row_products(unmixing @ total, unmixing)

    def evaluate(self, unmixing: Array, *, is_steady: bool = False) -> Evaluation:
        """Score N rows of unit length by their negated entropy."""
        cast = unmixing.astype(self.covariances.dtype)
        spread = cast @ self.covariances
        means = abs(np.vecdot(spread, cast)).T
        alpha = _STEADY if is_steady else float(np.clip(cast.shape[1] ** 0.5 / 16, *_ALPHAS))
        leakage = (1 + alpha) * _LEAKAGE
        floors = _TILE * (alpha * means + leakage)[..., np.newaxis]
        weights = (self.weights / self.n_tiles).astype(cast.dtype)

        def kernel(block: Array) -> list[Array]:
            values = block.reshape(len(block), -1)
            outputs = (cast @ values).reshape(len(cast), *block.shape[1:])
            variances = np.einsum("ikbt,ikbt->ibt", outputs, outputs)
            variances += floors
            entropies = np.einsum("ibt->ib", np.log(variances))
            precisions = np.reciprocal(variances, out=variances)
            sums = [np.einsum("ibt->ib", precisions), np.vecdot(precisions, precisions)]
            precisions *= weights[:, np.newaxis]
            outputs *= precisions[:, np.newaxis]
            return [entropies, *sums, outputs.reshape(len(cast), -1) @ values.T]

        entropies, first, second, gradient = sum_blocks(kernel, self.blocks)
        # The floors move with the row too.
        through_floors = _TILE * first * weights
        gradient += alpha * np.einsum("ib,bin->in", through_floors.astype(cast.dtype), spread)
        gradient += leakage * through_floors.sum(axis=1, keepdims=True) * unmixing
        # The mean slope of each source's score function, in each band.
        slopes = (1 + alpha) * through_floors - 2 * (first - floors[..., 0] * second) * weights
        scores = (np.log(_TILE * (1 + alpha)) - entropies @ weights) / 2
        return Evaluation(scores, -gradient, slopes @ means.T - 1)
