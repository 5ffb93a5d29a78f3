"""The cross-spectra of an excerpt, and what they say of each band once sources are separated."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..data.linalg import Array, unit_rows
from ..signal.cosines import Leaves, to_cosines

# A few clean sources can be parted to many digits, which takes more steps, but cheap ones.
_PILOT_STEPS = 6, 40
_PILOT_WORK = 200  # steps times signals
_TINY = 1e-7  # of the mean power, which is all that single precision resolves


@dataclass(frozen=True)
class Spectra:
    """The cross-spectra of N real signals in each of B bands.

    Attributes
    ----------
    counts : array, shape (B,)
        The number of independent values behind each band's estimate.
    parts : array, shape (2, B, N, N) | (1, B, N, N)
        The covariance in each band and, for time series, the imaginary or lagged part.
    """

    counts: Array
    parts: Array

    @classmethod
    def of(cls, pieces: Array, leaves: Leaves) -> "Spectra":
        """Transform pieces of the shape (N, n_pieces, *shape)."""
        if leaves.ndim == 1:
            length = fft.next_fast_len(pieces.shape[-1], real=True)
            values = fft.rfft(leaves.tapered(pieces), length)[..., : length // 2]
        else:
            values = to_cosines(pieces - pieces.mean(axis=(-2, -1), keepdims=True), 2)
        counts, products = leaves.counts(values), leaves.products(values)
        products /= counts[:, np.newaxis, np.newaxis]
        parts = [products.real, products.imag] if leaves.ndim == 1 else [products]
        return cls(counts, np.array(parts))

    @property
    def powers(self) -> Array:
        """The power of each signal in each band, of shape (B, N)."""
        powers = abs(np.einsum("bii->bi", self.parts[0])).astype(float)
        return powers + _TINY * powers.mean(axis=0) + np.finfo(np.float32).tiny

    @property
    def levels(self) -> Array:
        """The geometric mean of the powers in each band."""
        return np.exp(np.log(self.powers).mean(axis=1))

    def turned(self, unmixing: Array) -> "Spectra":
        """Return the spectra of some outputs."""
        unmixing = unmixing.astype(self.parts.dtype)
        return Spectra(self.counts, unmixing @ self.parts @ unmixing.T)

    def separated(self, weights: Array, steps: int | None = None) -> "Spectra":
        """Return the spectra of outputs that are as uncorrelated as can be in every band.

        This is a few Newton steps on the Gaussian likelihood of the weighted bands.
        """
        weights = weights / weights.sum()
        # Start from the axes along which the spectrum tilts, with the bands at one level.
        flat = weights / self.levels
        total, tilt = np.tensordot([flat, flat * np.cumsum(weights)], self.parts[0], 1)
        variances, axes = np.linalg.eigh(total)
        white = (axes / np.sqrt(np.maximum(variances, _TINY * variances[-1]))).T
        unmixing = np.linalg.eigh(white @ tilt @ white.T)[1].T @ white
        real = Spectra(self.counts, self.parts[:1]).turned(unmixing)
        turn = np.eye(len(unmixing))
        for _ in range(steps or np.clip(_PILOT_WORK // len(turn), *_PILOT_STEPS)):
            outputs = real.turned(turn)
            powers = outputs.powers
            precisions = weights[:, np.newaxis] / powers
            gradient = np.einsum("bi,bij->ij", precisions.astype(np.float32), outputs.parts[0])
            curvature = 1.05 * precisions.T @ powers
            step = (curvature.T * gradient - gradient.T) / (curvature * curvature.T - 1)
            np.fill_diagonal(step, 0)
            turn = unit_rows(turn - step @ turn / max(1, 2 * np.linalg.norm(step, axis=1).max()))
        return self.turned(turn @ unmixing)

    def excess(self) -> float:
        """Return how many times chance the squared correlations are, in the median band."""
        scales, count = self.powers**-0.5, self.parts.shape[-1]
        squares = np.triu(self.parts[0] * scales[:, np.newaxis] * scales[..., np.newaxis], 1) ** 2
        return float(np.median(squares.sum(axis=(1, 2)) * self.counts)) * 2 / (count**2 - count)

    def coherence(self, weights: Array, parts: slice = slice(None)) -> Array:
        """Return each band's squared coherence, averaged over the pairs of signals.

        A pair counts by how far its two signals stand above their usual power in the weighted
        bands, so that one shared rhythm shows among many sources, and mere leakage does not.
        """
        usual = np.exp(np.average(np.log(self.powers), axis=0, weights=weights))
        powers, scales = self.powers / usual, (1 / usual).astype(self.parts.dtype)
        pairs = np.triu(np.outer(scales, scales), 1)
        shared = np.square(self.parts[parts]).sum(axis=0).reshape(len(powers), -1) @ pairs.ravel()
        return shared / np.vecdot(powers[:, 1:], powers.cumsum(axis=1)[:, :-1])

    def share_left(self, kept: Array, dropped: slice) -> float:
        """Return the least share of any direction's power that stays if some bands are dropped."""
        rest = np.tensordot(self.counts * kept, self.parts[0], 1)
        total = rest + np.tensordot(self.counts[dropped], self.parts[0, dropped], 1)
        total += np.diag(_TINY * total.diagonal() + np.finfo(np.float32).tiny)
        return float(np.linalg.eigvals(np.linalg.solve(total, rest)).real.min())
