"""The deepest nodes of a tree with ideal filters, as cells of the cosine spectrum.

The cosine transform is real and orthonormal, takes any length, and mirrors a signal at its ends.
"""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import fft

from ..data.linalg import Array, adjoint

# A taper over 3 / (the width of a cell) keeps a sine's leakage within the neighbouring cells.
_TAPER_SAMPLES_PER_CELL = 3
_MOST_TAPERED = 0.1


def to_cosines(signals: Array, ndim: int) -> Array:
    """Return the cosine transform over the last axes."""
    return fft.dctn(signals, axes=range(-ndim, 0), norm="ortho")


def from_cosines(cosines: Array, ndim: int) -> Array:
    """Undo :func:`to_cosines`."""
    return fft.idctn(cosines, axes=range(-ndim, 0), norm="ortho")


def filter_cosines(signals: Array, gains: Array) -> Array:
    """Filter with zero phase, given a gain for each cosine."""
    cosines = to_cosines(signals, gains.ndim)
    cosines *= gains.astype(cosines.real.dtype, copy=False)
    return from_cosines(cosines, gains.ndim)


@dataclass(frozen=True)
class Cells:
    """The spectrum in 2 ** ``level`` equal parts on each of ``ndim`` axes, numbered row by row."""

    level: int
    ndim: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells on each axis."""
        return (2**self.level,) * self.ndim

    def widths(self, length: int) -> Array:
        """Return how many cosines each cell has on an axis of this length."""
        return np.diff(-(-np.arange(2**self.level + 1) * length // 2**self.level))

    def counts(self, pieces: Array) -> Array:
        """Return how many values each cell has in one row of pieces."""
        counts = np.array(pieces.shape[1])
        for length in pieces.shape[2:]:
            counts = np.multiply.outer(counts, self.widths(length))
        return counts.ravel()

    def expand(self, values: Array, like: Array) -> Array:
        """Repeat the values of the cells, on their last axis, for each cosine of ``like``."""
        values = values.astype(like.real.dtype).reshape(*values.shape[:-1], *self.shape)
        for axis in range(-self.ndim, 0):
            values = values.repeat(self.widths(like.shape[axis]), axis)
        return values

    def products(self, cosines: Array) -> Array:
        """Sum in each cell the products of rows, (..., m, n_pieces, *shape) to (K, ..., m, m)."""
        rows = cosines.shape[: -self.ndim - 1]
        edges = [np.r_[0, self.widths(n).cumsum()].tolist() for n in cosines.shape[-self.ndim :]]
        sums = np.empty((2 ** (self.level * self.ndim), *rows, rows[-1]), cosines.dtype)
        for total, limits in zip(sums, product(*map(pairwise, edges)), strict=True):
            cell: Any = (..., *(slice(*pair) for pair in limits))
            block = cosines[cell].reshape(*rows, -1)
            np.matmul(block, adjoint(block), out=total)
        return sums

    def _ramp(self, length: int) -> int:
        """Return how many samples fade at each end of a time series; pictures do not fade."""
        most = min(_TAPER_SAMPLES_PER_CELL * 2**self.level, int(_MOST_TAPERED * length))
        return most if self.ndim == 1 else 0

    def tapered(self, pieces: Array) -> Array:
        """Fade both ends. One gain on all channels leaves their mixing as it is."""
        length = pieces.shape[-1]
        inward = np.minimum(np.arange(length), np.arange(length)[::-1]) + 1
        taper = np.sin(np.pi / 2 * np.minimum(inward / (self._ramp(length) + 1), 1)) ** 2
        return pieces * taper.astype(pieces.real.dtype)

    def trimmed(self, pieces: Array) -> Array:
        """Cut off the faded ends, which would make all sources look heavy-tailed."""
        ramp = self._ramp(pieces.shape[-1])
        return pieces[..., ramp : pieces.shape[-1] - ramp]

    def keep(self, signals: Array, kept: Array) -> Array:
        """Return what lies in the cells that are kept."""
        return filter_cosines(signals, self.expand(kept, signals))
