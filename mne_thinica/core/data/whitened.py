"""The solver's working copy of the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .linalg import Array, adjoint, row_products
from .segments import Segments, spans_of
from .threads import map_blocks, sum_blocks
from .whitening import Whitening

_HELD_VALUES = 48_000_000
_COARSE_SAMPLES = 8192
_COARSE_SAMPLES_PER_DIMENSION = 40
_FEW_ROWS = 6
_GOLDEN = (5**0.5 - 1) / 2


def samples_to_hold(rank: int, n_components: int) -> int:
    """Return how many samples the working copy holds at most; more would add little."""
    return max(_HELD_VALUES // rank, 1000 * rank, 20 * rank * n_components)


@dataclass(frozen=True)
class Whitened:
    """Whitened segments of contiguous samples, end to end in memory.

    Attributes
    ----------
    z : array, shape (N, T)
        The samples.
    lengths : array of int
        The length of each segment.
    sfreq : float | None
        The sampling rate in Hz, if it is known.
    step : float
        Statistics of single instants may use one sample in ``step``. Lags and filters always
        see the full rate.
    is_white : bool
        Whether the covariance of ``z`` is the identity, so that it need not be computed.
    maps : array, shape (n_channels, N) | None
        What each dimension adds to the sensors, in units of each sensor's standard deviation.
    """

    z: Array
    lengths: Array
    sfreq: float | None = None
    step: float = 1
    is_white: bool = True
    maps: Array | None = None

    @classmethod
    def load(
        cls, segments: Segments, whitening: Whitening, *, double: bool = False, whole: bool = True
    ) -> "Whitened":
        """Read and whiten; ``whole`` says that ``whitening`` came from just these samples."""
        exact = np.result_type(whitening.matrix, whitening.mean)
        single = np.dtype(np.complex64 if exact.kind == "c" else np.float32)
        z = np.empty((whitening.rank, segments.n_samples), exact if double else single)
        # Single precision would bury the weak directions of ill-conditioned data, and it cannot
        # hold every unit.
        spread = np.linalg.norm(whitening.inverse, axis=1)
        gains = abs(whitening.matrix) @ spread
        is_safe = gains.max() < 1e4 and spread[spread > 0].min() > 1e-25 and spread.max() < 1e25
        matrix = whitening.matrix.astype(z.dtype if is_safe else exact)
        mean, packed = whitening.mean[:, np.newaxis], segments.packed()

        def whiten(block: tuple[int, int, int]) -> None:
            start, stop, _ = block
            centred = np.empty((len(mean), stop - start), matrix.dtype)
            np.subtract(packed.read(start, stop), mean, out=centred)
            np.matmul(matrix, centred, out=z[:, start:stop])

        map_blocks(whiten, packed.blocks())
        maps = whitening.inverse / np.where(spread > 0, spread, 1)[:, np.newaxis]
        return cls(z, segments.lengths, is_white=whole and whitening.noise is None, maps=maps)

    @property
    def rank(self) -> int:
        """The dimension N."""
        return len(self.z)

    @property
    def n_instants(self) -> int:
        """About how many samples the statistics of single instants use."""
        return round(self.z.shape[1] / self.step)

    @property
    def is_complex(self) -> bool:
        """Whether the samples are complex."""
        return self.z.dtype.kind == "c"

    @property
    def spans(self) -> Array:
        """The start and stop of each segment in ``z``."""
        return spans_of(self.lengths)

    def changes(self, lag: int, part: slice = slice(None)) -> tuple[Array, int]:
        """Return z(t) - z(t - lag) at ``instants``, 0 across a join, and how many are not."""
        changes = self._at(self.instants[part] - lag)
        np.subtract(self.points[:, part], changes, out=changes)
        is_inside = self._ages[part] >= lag
        changes[:, ~is_inside] = 0
        return changes, int(is_inside.sum())

    @cached_property
    def _ages(self) -> Array:
        """How many samples of its own segment lie before each of ``instants``."""
        starts, stops = self.spans.T
        return self.instants - starts[np.searchsorted(stops, self.instants, "right")]

    def _at(self, samples: Array) -> Array:
        """Copy some samples; row by row if need be, or NumPy would first copy all of ``z``."""
        if self.z.flags.c_contiguous:
            return self.z.take(samples, axis=1, mode="wrap")
        out = np.empty((self.rank, len(samples)), self.z.dtype)
        for row, target in zip(self.z, out, strict=True):
            row.take(samples, out=target, mode="wrap")
        return out

    def thinned(self, n_samples: int) -> "Whitened":
        """Use about ``n_samples`` instants, unless that would save little."""
        step = self.z.shape[1] / n_samples
        return replace(self, step=step) if step > 2 * self.step else self

    def coarse(self) -> "Whitened":
        """Return the data thinned to what a search needs."""
        return self._coarse or self

    @cached_property
    def _coarse(self) -> "Whitened | None":
        # None stands for this object, which must not refer to itself if its memory is to be freed.
        thinned = self.thinned(max(_COARSE_SAMPLES, _COARSE_SAMPLES_PER_DIMENSION * self.rank))
        return None if thinned is self else thinned

    def regress(self, course: Array) -> Array:
        """Return the coefficients of the least-squares fit of a real time course."""
        cast = course.astype(self.z.dtype)
        (sums,) = sum_blocks(lambda part: [self.z[:, part] @ cast[part]], self._long_parts)
        return (sums if self.is_white else np.linalg.solve(self.covariance, sums)) / len(cast)

    @cached_property
    def _long_parts(self) -> list[slice]:
        """The samples in a few long slices, for one light pass."""
        return parts(self.z.shape[1], 8) if self.z.size > 2**20 else [slice(None)]

    def restrict(self, unmixing: Array) -> "Whitened":
        """Return the data in the subspace of orthonormal ``unmixing``. This object is spoilt."""

        def overwrite(part: slice) -> None:
            self.z[: len(unmixing), part] = unmixing.astype(self.z.dtype) @ self.z[:, part]

        map_blocks(overwrite, parts(self.z.shape[1], self.rank))
        maps = None if self.maps is None else self.maps @ adjoint(unmixing)
        return replace(self, z=self.z[: len(unmixing)], maps=maps)

    def outputs(self, unmixing: Array) -> Array:
        """Return y = ``unmixing`` z."""
        cast = unmixing.astype(self.z.dtype)
        return np.concatenate(map_blocks(lambda part: cast @ self.z[:, part], self._long_parts), -1)

    @cached_property
    def instants(self) -> Array:
        """One sample in ``step``, unevenly so that no rhythm locks to them.

        They are counted from the start of each segment, so the order of the segments does not
        matter.
        """
        if self.step == 1:
            return np.arange(self.z.shape[1])
        slots = np.arange(int(self.lengths.max() / self.step) + 1)
        phases = slots**2 * _GOLDEN
        pattern = ((slots + (phases - np.floor(phases))) * self.step).astype(int)
        pattern = pattern[np.diff(pattern, prepend=-1) > 0]
        counts = np.searchsorted(pattern, self.lengths)
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(self.spans[:, 0], counts) + pattern[within]

    @cached_property
    def points(self) -> Array:
        """The samples at ``instants``."""
        return self.z if self.step == 1 else self._at(self.instants)

    @cached_property
    def covariance(self) -> Array:
        """The second moments of ``points``."""
        if self.is_white and self.step == 1:
            return np.eye(self.rank)
        return self.average(lambda block: [block @ adjoint(block)], self.rank)[0]

    def standardiser(self, unmixing: Array) -> tuple[Array, Array]:
        """Return E[y zᴴ] over ``points``, and the column of gains that give y unit variance."""
        spread = unmixing if self.is_white and self.step == 1 else unmixing @ self.covariance
        return spread, 1 / np.sqrt(np.maximum(row_products(spread, unmixing), 1e-12))[:, np.newaxis]

    def average(self, kernel: Callable[[Array], Sequence[Array]], width: int) -> list[Array]:
        """Average over ``points`` the sums that ``kernel`` forms on each block of them.

        ``width`` is the number of rows of the kernel's own arrays, which should stay in cache.
        """
        points = self.points
        # With few rows it is reading z that costs, so its block must stay in cache too.
        width = self.rank if 1 < width <= _FEW_ROWS else width
        sums = sum_blocks(lambda part: kernel(points[:, part]), parts(points.shape[1], width))
        return [total / points.shape[1] for total in sums]


def project(unmixing: Array, block: Array) -> Array:
    """Return ``unmixing @ block``; few rows go one by one, which spares BLAS a copy of it."""
    return unmixing @ block if len(unmixing) > _FEW_ROWS else (unmixing[:, None] @ block)[:, 0]


def correlate(outputs: Array, block: Array) -> Array:
    """Return ``outputs @ block.T``, in the same way."""
    if len(outputs) > _FEW_ROWS:
        return (block @ outputs.T).T
    return (block @ outputs[..., None])[..., 0]


def parts(n_samples: int, width: int) -> list[slice]:
    """Cut a range into equal slices that suit arrays of ``width`` rows; threads share evenly."""
    count = -(-n_samples // min(max(2**17 // width, 512), 16384))
    count += count % 2 if n_samples * width > 2**16 and n_samples > 1 else 0
    return [slice(n_samples * i // count, n_samples * (i + 1) // count) for i in range(count)]
