"""Negentropy under each source's own density, whatever its tails, skew and modes."""

import numpy as np

from ...data.linalg import Array
from ...data.threads import sum_blocks
from ...data.whitened import Whitened, parts
from .objectives import Evaluation, Objective

BINNING_ERROR = 1e-5  # relative; a smaller gain cannot be told from samples changing bins

_N_BINS = 256
_HALF_WAY = 1.5  # the bins are even in y / (1.5 + |y|), so they need no limit
_REACH = 0.999 * _N_BINS / 2  # under a half, so that rounding never leaves a source's own bins
_CORE = 2.0  # beyond this many standard deviations the kernel widens in proportion to y
_BANDWIDTH = 0.19  # in standard deviations, at 10,000 samples
_KNEE = 15  # in 1 / T nats; about what the histogram of Gaussian noise scores
_MAX_ZOOM = 30
_WIDEST = 64  # shorter blocks for more rows would cost more in histograms than they save in cache
_GAUSSIAN_ENTROPY = 0.5 * np.log(2 * np.pi * np.e)


class AdaptiveNegentropy(Objective):
    """The distance from Gaussian noise in nats, from a smoothed histogram of each output.

    The density is fitted anew at every evaluation, so the score is a function of the rows alone.
    Its derivative with respect to one sample, the score function ψ, is a table over the bins:
    a sample costs one count and one look-up, however rich the density is.

    The rows that the ascent will ``start`` from set the resolution of each histogram. With
    ``skip_noise``, those that are Gaussian noise score zero throughout, and cost nothing.
    """

    def __init__(self, data: Whitened, start: Array, *, skip_noise: bool = False) -> None:
        self.data = data
        self.bins: dict[int, Array] = {}  # of the latest outputs
        ratios = np.clip((np.arange(_N_BINS + 1) - _N_BINS / 2) / _REACH, -0.998, 0.998)
        edges = _HALF_WAY * ratios / (1 - abs(ratios))
        self.centres, self.widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        self.smoother = _smoother(edges, data.n_instants).astype(data.z.dtype)
        start = start * data.standardiser(start)[1]
        self.zoom = _zoom(start, data.points)
        self.is_fitted = np.ones(len(start), bool)
        if skip_noise:
            entropy, _ = self._fit(self._histograms(start * self.zoom))
            distances = _GAUSSIAN_ENTROPY - entropy + np.log(self.zoom[:, 0])
            # Fitting a row to pure noise gains N / 2T nats, so under half of that nothing is lost.
            self.is_fitted = distances >= min(data.rank / (4 * data.n_instants), distances.max())

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Count the outputs into bins, fit the densities, and then form E[ψ(y) zᵀ]."""
        fitted, zoom = unmixing[self.is_fitted], self.zoom[self.is_fitted]
        spread, scale = self.data.standardiser(fitted)
        shares = self._histograms(fitted * scale * zoom, self.bins)
        entropy, table = self._fit(shares)
        moments = self._correlations(table) * zoom
        alignment = np.vecdot(moments, fitted * scale)[:, np.newaxis]  # E y ψ(y)
        # The histogram moved every sample to the centre of its bin; undo that to first order.
        entropy += alignment[:, 0] - (shares * table) @ self.centres - np.log(zoom[:, 0])
        # Near a Gaussian, ψ is mostly the noise of the histogram, so there the score is quadratic.
        distance, knee = np.maximum(_GAUSSIAN_ENTROPY - entropy, 0), _KNEE / self.data.n_instants
        reach = np.hypot(distance, knee)
        trust = (distance / reach)[:, np.newaxis]
        stiffness = np.vecdot(shares, self._slope(table))[:, np.newaxis] * zoom**2  # E ψ′(y)
        count = len(unmixing)
        result = Evaluation(np.zeros(count), np.zeros_like(unmixing), np.zeros((count, 1)))
        result.scores[self.is_fitted] = reach - knee
        result.gradient[self.is_fitted] = trust * (alignment * scale * spread - moments) * scale
        result.curvature[self.is_fitted] = trust * (stiffness - alignment)
        return result

    def _histograms(self, unmixing: Array, bins: dict[int, Array] | None = None) -> Array:
        """Return the share of each output in each bin; ``bins`` gets every sample's, by block."""
        points, size = self.data.points, len(unmixing) * _N_BINS
        cast = unmixing.astype(points.dtype)
        # The outputs lie side by side in one histogram, and later in one table.
        middles = np.arange(_N_BINS / 2, size, _N_BINS, dtype=points.dtype)[:, np.newaxis]

        def kernel(block: slice) -> list[Array]:
            outputs = cast @ points[:, block]
            work = np.abs(outputs)
            work += _HALF_WAY
            outputs /= work
            outputs *= _REACH
            outputs += middles
            indices = outputs.astype(np.uint16 if size <= 2**16 else np.int32)
            if bins is not None:
                bins[block.start] = indices
            counts = np.zeros(size)
            np.add.at(counts, indices.ravel(), 1.0)
            return [counts]

        (counts,) = sum_blocks(kernel, self._blocks(len(cast)))
        return counts.reshape(-1, _N_BINS) / points.shape[1]

    def _fit(self, shares: Array) -> tuple[Array, Array]:
        """Return the entropy -E log p of each histogram, and the table of its ψ."""
        cast = shares.astype(self.smoother.dtype)
        masses = cast @ self.smoother
        surprise = np.log(self.widths) - np.log(masses)
        # A sample that moves also carries its own kernel along.
        influence = surprise - (cast / masses) @ self.smoother.T
        return np.vecdot(shares, surprise), self._slope(influence)

    def _correlations(self, table: Array) -> Array:
        """Return E[ψ(y) zᵀ] for the outputs that were counted last."""
        points, flat = self.data.points, table.astype(self.data.z.dtype).ravel()

        def kernel(block: slice) -> list[Array]:
            slopes = flat.take(self.bins[block.start], mode="wrap")  # the quickest mode
            return [points[:, block] @ slopes.T]

        return sum_blocks(kernel, self._blocks(len(table)))[0].T / points.shape[1]

    def _blocks(self, count: int) -> list[slice]:
        return parts(self.data.points.shape[1], min(count, _WIDEST))

    def _slope(self, values: Array) -> Array:
        slopes = np.zeros_like(values)
        slopes[:, 1:-1] = (values[:, 2:] - values[:, :-2]) / (self.centres[2:] - self.centres[:-2])
        return slopes


def _smoother(edges: Array, n_samples: int) -> Array:
    """Return the matrix that spreads each bin's share over its neighbours."""
    bandwidth = _BANDWIDTH * (n_samples / 10_000) ** (-1 / 7)
    # Far out, where the bins are wide, the kernel must still cover several of them.
    steps = np.minimum(np.diff(_CORE * np.arcsinh(edges / _CORE)) / bandwidth, 0.5)
    places = steps.cumsum() - steps / 2
    # The limit on the distance leaves no bin empty, and no number too small to be quick.
    kernel = np.exp(-0.5 * np.minimum(abs(places[:, np.newaxis] - places), 7) ** 2) * steps
    return kernel / kernel.sum(axis=1, keepdims=True)


def _zoom(unmixing: Array, points: Array) -> Array:
    """Return gains that widen the outputs' peaks: rare, large events take most of a variance."""
    some = points[:, :: max(points.shape[1] // 1000, 1)]
    outputs = np.sort(unmixing.astype(points.dtype) @ np.ascontiguousarray(some))
    quarter = outputs.shape[1] // 4
    width = (outputs[:, [-1 - quarter]] - outputs[:, [quarter]]).astype(float) / 1.349
    return 1 / np.clip(width, 1 / _MAX_ZOOM, 1)
