"""The deepest nodes of a tree with ideal filters, as parts of the cosine spectrum.

The cosine transform is real and orthonormal, takes any length, and mirrors a signal at its ends.
"""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import fft

from ..data.linalg import Array, adjoint

# A taper over 3 / (the width of a leaf) keeps a sine's leakage within the neighbouring leaves.
_TAPER_SAMPLES_PER_LEAF = 3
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
class Leaves:
    """The spectrum in 2 ** ``level`` equal parts on each of ``ndim`` axes, numbered row by row."""

    level: int
    ndim: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of leaves on each axis."""
        return (2**self.level,) * self.ndim

    @property
    def centres(self) -> Array:
        """The frequency at the centre of each leaf, in cycles per sample in any direction."""
        places = np.indices(self.shape).reshape(self.ndim, -1) + 0.5
        return np.linalg.norm(places, axis=0) / 2 ** (self.level + 1)

    def widths(self, length: int) -> Array:
        """Return how many cosines each leaf has on an axis of this length."""
        return np.diff(-(-np.arange(2**self.level + 1) * length // 2**self.level))

    def counts(self, pieces: Array) -> Array:
        """Return how many values each leaf has in one row of pieces."""
        counts = np.array(pieces.shape[1])
        for length in pieces.shape[2:]:
            counts = np.multiply.outer(counts, self.widths(length))
        return counts.ravel()

    def expand(self, values: Array, like: Array) -> Array:
        """Repeat the values of the leaves, on their last axis, for each cosine of ``like``."""
        values = values.astype(like.real.dtype).reshape(*values.shape[:-1], *self.shape)
        for axis in range(-self.ndim, 0):
            values = values.repeat(self.widths(like.shape[axis]), axis)
        return values

    def products(self, cosines: Array) -> Array:
        """Sum in each leaf the products of rows, (..., m, n_pieces, *shape) to (K, ..., m, m)."""
        rows = cosines.shape[: -self.ndim - 1]
        edges = [np.r_[0, self.widths(n).cumsum()].tolist() for n in cosines.shape[-self.ndim :]]
        sums = np.empty((2 ** (self.level * self.ndim), *rows, rows[-1]), cosines.dtype)
        for total, limits in zip(sums, product(*map(pairwise, edges)), strict=True):
            leaf: Any = (..., *(slice(*pair) for pair in limits))
            block = cosines[leaf].reshape(*rows, -1)
            np.matmul(block, adjoint(block), out=total)
        return sums

    def _ramp(self, length: int) -> int:
        """Return how many samples fade at each end of a time series; pictures do not fade."""
        most = min(_TAPER_SAMPLES_PER_LEAF * 2**self.level, int(_MOST_TAPERED * length))
        return most if self.ndim == 1 else 0

    def tapered(self, pieces: Array) -> Array:
        """Bring both ends to zero. Doing the same to all channels leaves their mixing as it is."""
        length, dtype = pieces.shape[-1], pieces.real.dtype
        if not (ramp := self._ramp(length)):
            return pieces
        # Without the line through its ends, a drift has no step for the fade to spread.
        ends = np.stack([pieces[..., :ramp].mean(axis=-1), pieces[..., -ramp:].mean(axis=-1)], -1)
        along = (np.arange(length) - (ramp - 1) / 2) / (length - ramp)
        tapered = ends @ np.array([along - 1, -along], dtype)
        tapered += pieces
        fade = (np.sin(np.pi / 2 * np.arange(1, ramp + 1) / (ramp + 1)) ** 2).astype(dtype)
        tapered[..., :ramp] *= fade
        tapered[..., -ramp:] *= fade[::-1]
        return tapered

    def filter(self, signals: Array, gains: Array) -> Array:
        """Return signals with a gain on each leaf."""
        return filter_cosines(signals, self.expand(gains, signals))

    def filter_inside(self, pieces: Array, gains: Array) -> Array:
        """Do as :meth:`filter`, but leave out the ends, where a strong band would ring."""
        if self.ndim == 2:
            return self.filter(pieces, gains)
        length = pieces.shape[-1]
        size, is_real = fft.next_fast_len(length, real=True), np.isrealobj(pieces)
        spectrum = (fft.rfft if is_real else fft.fft)(self.tapered(pieces), size)
        frequencies = abs(fft.fftfreq(size)[: spectrum.shape[-1]])
        places = np.minimum(2 * len(gains) * frequencies, len(gains) - 1).astype(int)
        spectrum *= gains[places].astype(pieces.real.dtype)
        filtered = (fft.irfft if is_real else fft.ifft)(spectrum, size, overwrite_x=True)
        ramp = self._ramp(length)
        return filtered[..., ramp : length - ramp]
