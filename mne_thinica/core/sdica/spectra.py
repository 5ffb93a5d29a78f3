"""An excerpt of the data cell by cell, and the trial separations that judge its bands."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from ..data.linalg import Array, unit_rows
from ..data.whitened import Whitened
from ..data.whitening import find_whitening
from ..signal.cosines import Cells, from_cosines, to_cosines
from ..tica.contrasts.negentropy import Negentropy
from ..tica.solver import Options, solve
from .chunks import whiten_in_place

# Power under these shares, of a source's own variance and of the strongest source in the cell,
# may be mere leakage.
EMPTY = 1e-4
_LEAKAGE = 0.02
_TRIAL = Options(max_iter=25)
_FLATTENING_STEPS = 3
_DIAGONALISING_STEPS = 6


def trial_filters(pieces: Array, count: int) -> tuple[Array, Array]:
    """Run a brief Thin ICA for at most ``count`` filters, and add their negentropies.

    ``pieces`` may be spoilt.
    """
    length, signals = pieces.shape[-1], pieces.reshape(len(pieces), -1)
    lengths = np.full(signals.shape[1] // length, length)
    whitening, data = whiten_in_place(Whitened(signals, lengths))
    rows = solve(data.coarse(), min(count, data.rank), _TRIAL).unmixing
    return rows @ whitening.matrix, Negentropy(data).evaluate(rows).scores


@dataclass(frozen=True)
class Spectra:
    """Real signals as cosines, and their cross-spectrum in each of K cells.

    Attributes
    ----------
    cells : Cells
        The partition of the spectrum.
    cosines : array, shape (N, n_pieces, *shape)
        The transform of the tapered pieces.
    counts : array, shape (K,)
        The number of values of one signal in each cell.
    parts : array, shape (2, K, N, N) | (1, K, N, N)
        The covariance in each cell and, for time series, the imaginary or lagged part.
    """

    cells: Cells
    cosines: Array
    counts: Array
    parts: Array

    @classmethod
    def of(cls, pieces: Array, cells: Cells) -> "Spectra":
        """Transform an excerpt."""
        pieces, counts = cells.tapered(pieces), cells.counts(pieces)
        if cells.ndim == 1:
            cross = cells.products(fft.rfft(pieces, norm="ortho")[..., : pieces.shape[-1] // 2])
            parts = np.array([cross.real, cross.imag])
            parts *= 2  # for the negative frequencies
            del cross
        cosines = to_cosines(pieces, cells.ndim)
        if cells.ndim == 2:
            parts = cells.products(cosines)[np.newaxis]
        parts /= counts[:, np.newaxis, np.newaxis]
        return cls(cells, cosines, counts, parts)

    @property
    def everything(self) -> Array:
        """The choice of all cells."""
        return np.ones(len(self.counts), bool)

    @cached_property
    def whitener(self) -> Array:
        """A matrix that whitens the excerpt."""
        return find_whitening(np.zeros(len(self.cosines)), self.total(self.everything)).matrix

    def total(self, weights: Array, part: int = 0) -> Array:
        """Return the covariance, or its lagged part, with a weight on the power of each cell."""
        return np.einsum("k,kij->ij", weights * self.counts / self.counts.sum(), self.parts[part])

    def signals(self, gains: Array) -> Array:
        """Return the pieces with a gain on each cell, and without their faded ends."""
        weighted = self.cosines * self.cells.expand(gains, self.cosines)
        return self.cells.trimmed(from_cosines(weighted, self.cells.ndim))

    def output(self, row: Array, gains: Array) -> Array:
        """Return what one filter makes of :meth:`signals`."""
        cosines = np.tensordot(row[np.newaxis].astype(self.cosines.dtype), self.cosines, 1)
        return replace(self, cosines=cosines).signals(gains)[0]

    def separate(self, gains: Array) -> tuple[Array, Array]:
        """Return the filters that Thin ICA learns at these gains, and their negentropies."""
        return trial_filters(self.signals(gains), len(self.cosines))

    def pilot(self, kept: Array) -> tuple[Array, Array]:
        """Do as :meth:`separate`, but so that no strong band can bend the result."""
        filters, negentropies = self.separate(self._flattening(kept))
        return self._diagonalise(kept, filters, negentropies), negentropies

    def powers(self, filters: Array, kept: Array) -> tuple[Array, Array]:
        """Scale filters to unit variance on the kept cells, and add their power in each cell."""
        powers = abs(np.einsum("kii->ki", self.turned(filters))).astype(float)
        variances = (kept * self.counts) @ powers / self.counts.sum()
        return filters / np.sqrt(variances)[:, np.newaxis], powers / variances

    def coherence(self, filters: Array, powers: Array, among: Array | slice = slice(None)) -> Array:
        """Return each cell's squared coherence, averaged over the pairs of some outputs."""
        levels = powers + _LEAKAGE * powers.max(axis=1, keepdims=True) + EMPTY
        weights = 1 / levels[:, among]
        pairs = np.tri(weights.shape[1], k=-1, dtype=bool)
        total = np.zeros(len(weights))
        for part in range(len(self.parts)):
            squares = self.turned(filters[among], part) ** 2 * pairs
            total += np.einsum("kij,ki,kj->k", squares, weights, weights)
        return total / max(pairs.sum(), 1)

    def evidence(self, coherence: Array) -> Array:
        """Express coherence in units of what independent sources have by chance."""
        return coherence * self.counts / len(self.parts)

    def turned(self, filters: Array, part: int = 0) -> Array:
        """Return one part of the outputs' cross-spectra."""
        filters = filters.astype(self.parts.dtype)
        return filters @ self.parts[part] @ filters.T

    def _flattening(self, kept: Array) -> Array:
        """Return gains that bring the kept cells down to the median power, whatever the mixing."""
        weights = kept.astype(float)
        for _ in range(_FLATTENING_STEPS):
            total = self.total(weights)
            ridge = 1e-6 * total.trace() * np.eye(len(total))
            relative = self.parts[0] @ np.linalg.inv(total + ridge).astype(self.parts.dtype)
            powers = np.sqrt(abs(np.einsum("kij,kji->k", relative, relative)))
            floor = max(np.median(powers), EMPTY * powers[kept].mean())
            weights = kept * floor / np.maximum(powers, floor)
        return np.sqrt(weights)

    def _diagonalise(self, kept: Array, filters: Array, negentropies: Array) -> Array:
        """Remove what coherence can be removed, as far as the laws of the sources allow.

        These are Newton steps on the Gaussian likelihood of the cells, with a spring that holds
        each non-Gaussian source where it is.
        """
        shares = kept * self.counts / self.counts[kept].sum()
        springs = 0.01 + 4 * np.minimum(np.maximum.outer(negentropies, negentropies), 0.1)
        identity = rows = np.eye(len(filters))
        for _ in range(_DIAGONALISING_STEPS):
            turned = self.turned(rows @ filters)
            powers = abs(np.einsum("kii->ki", turned)) + EMPTY
            weights = shares[:, np.newaxis] / powers
            gradient = np.einsum("ki,kij->ij", weights, turned) + springs * (rows - identity)
            curvature = weights.T @ powers + springs
            step = (curvature.T * gradient - gradient.T) / (curvature * curvature.T - 1)
            np.fill_diagonal(step, 0)
            rows = unit_rows(rows - step @ rows / max(1, 2 * np.linalg.norm(step, 2)))
        return rows @ filters
