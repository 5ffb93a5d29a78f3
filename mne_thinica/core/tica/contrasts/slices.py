"""Cumulant slices of whitened data: the general form, and fast kernels for the common orders."""

from collections.abc import Sequence
from math import factorial

import numpy as np

from ...data.checks import MAX_SLICE_VALUES
from ...data.linalg import Array, adjoint, row_products
from ...data.threads import map_blocks, sum_blocks
from ...data.whitened import Whitened, correlate, parts, project
from .cumulants import cofactor
from .objectives import Objective, Sliced

Lags = Sequence[tuple[int, ...]]


class _Window:
    """The times t in one quasi-stationary segment for which no t - lag crosses a join."""

    def __init__(self, data: Whitened, lags: tuple[int, ...], index: int, count: int) -> None:
        self.lags = (0, *lags)
        back, ahead = max(self.lags), -min(self.lags)
        n_times = data.z.shape[1]
        self.start = max(n_times * index // count, back)
        self.stop = min(n_times * (index + 1) // count, n_times - ahead)
        self.size = max(self.stop - self.start, 0)
        offsets = np.arange(-ahead, back) if self.size else np.arange(0)
        crossing = (data.spans[1:, :1] + offsets).ravel() - min(self.start, n_times)
        self.crossing = np.unique(crossing[(crossing >= 0) & (crossing < self.size)])
        self.count = self.size - len(self.crossing)
        if self.count < 2:
            raise ValueError(
                f"The lags {lags} need segments of more than {back + ahead + 1} contiguous "
                f"samples, and the longest here has {min(data.lengths.max(), n_times // count)}. "
                "Use shorter lags, longer epochs or a smaller n_segments."
            )

    def at(self, position: int) -> slice:
        """Return the samples of the factor in this position."""
        return slice(self.start - self.lags[position], self.stop - self.lags[position])


class CumulantSlices(Sliced):
    """Slices of any order at any time tuples. Every second factor is conjugated."""

    def __init__(self, data: Whitened, lags: Lags, weights: Array, n_segments: int) -> None:
        self.data = data
        self.order = len(lags[0]) + 1
        self.memory = self.order - 1
        self.windows = [
            _Window(data, lag, i, n_segments) for lag in lags for i in range(n_segments)
        ]
        self.weights = np.repeat(weights / n_segments, n_segments * (1 + data.is_complex))
        self.unit = 2 * factorial(self.order) * float(weights.max())

    def slices(self, iterates: Sequence[Array]) -> Array:
        """Form the slices a few rows at a time, which bounds the memory of the products."""
        size = max(2**19 // self.data.z.shape[1], 1)

        def form(first: int) -> Array:
            outputs = [self.data.outputs(unmixing[first : first + size]) for unmixing in iterates]
            return np.concatenate([self._slice(window, outputs) for window in self.windows])

        return np.concatenate(map_blocks(form, range(0, len(iterates[0]), size)), axis=1)

    def _slice(self, window: _Window, outputs: list[Array]) -> Array:
        z, is_complex = self.data.z, self.data.is_complex
        weights = np.full(window.size, 1 / window.count, z.real.dtype)
        weights[window.crossing] = 0
        roles = [(lag, is_complex and bool(i % 2)) for i, lag in enumerate(window.lags)]
        found: dict[tuple, Array] = {}
        total = np.zeros((1 + is_complex, len(outputs[0]), len(z)), np.result_type(z, float))
        for position, (lag, is_conjugated) in enumerate(roles):
            # The iterates follow z cyclically, which is what makes each step an ascent.
            places = [(position + age + 1) % self.order for age in range(self.memory)]
            keys = [(min(age, len(outputs) - 1), *roles[i]) for age, i in enumerate(places)]
            identity = (lag, is_conjugated, *sorted(keys))
            if identity not in found:
                signals = {}
                for key, place in zip(keys, places, strict=True):
                    series = outputs[key[0]][:, window.at(place)]
                    signals[key] = series.conj() if key[2] else series
                series = cofactor(signals, keys, weights) * weights
                series = series.conj() if is_conjugated else series
                found[identity] = (series @ z[:, window.at(position)].T).conj()
            total[0] += found[identity]
            if is_complex:
                total[1] += (-1j if is_conjugated else 1j) * found[identity]
        return total / self.order


class InstantSlice(CumulantSlices):
    """Skewness or kurtosis of real data, in one blocked pass."""

    def on(self, coarse: Whitened) -> Objective:
        """Return this term on thinned data."""
        return InstantSlice(coarse, [(0,) * self.memory], self.weights, 1)

    def slices(self, iterates: Sequence[Array]) -> Array:
        """Form the one slice."""
        if len(iterates) > 1:
            return super().slices(iterates)
        unmixing = iterates[0]
        cast = unmixing.astype(self.data.z.dtype)

        def kernel(block: Array) -> list[Array]:
            outputs = project(cast, block)
            powers = outputs * outputs
            if self.order == 4:
                powers *= outputs
            return [correlate(powers, block)]

        (moments,) = self.data.average(kernel, len(unmixing))
        if self.order == 4:
            spread = unmixing @ self.data.covariance
            moments -= 3 * row_products(spread, unmixing)[:, np.newaxis] * spread
        return moments[np.newaxis]


class MatrixSlices(Sliced):
    """Second-order slices, which are matrices and so are formed only once."""

    order = 2

    def __init__(self, matrices: Array, weights: Array) -> None:
        hermitian = (matrices + adjoint(matrices)) / 2
        if np.iscomplexobj(matrices):
            hermitian = np.concatenate([hermitian, (matrices - hermitian) / 1j])
        self.matrices = hermitian
        self.weights = np.resize(weights, len(hermitian))
        self.unit = 2 * float(weights.max())
        self.traces = np.trace(hermitian, axis1=1, axis2=2).real

    def slices(self, iterates: Sequence[Array]) -> Array:
        """Multiply the matrices by the latest rows."""
        return iterates[0] @ self.matrices

    def curvature(self, values: Array) -> Array:
        """Measure each row against the others: like spectra are hard to tell apart."""
        n_others = max(self.matrices.shape[1] - values.shape[1], 1)
        others = np.column_stack([values, (self.traces - values.sum(axis=1)) / n_others])
        return 4 * ((self.weights @ values**2)[:, np.newaxis] - values.T * self.weights @ others)

    def landmarks(self) -> Array:
        """Return Σ w R(τ)²."""
        stacked = self.matrices * np.sqrt(self.weights)[:, np.newaxis, np.newaxis]
        stacked = stacked.reshape(-1, stacked.shape[-1])
        return adjoint(stacked) @ stacked


def lagged_covariances(data: Whitened, lags: Lags, n_segments: int) -> Array:
    """Return Cum(z(t), z*(t - lag)) for each lag and segment."""
    if len(lags) * n_segments * data.rank**2 > MAX_SLICE_VALUES:
        raise ValueError(
            f"{len(lags) * n_segments} slices at rank {data.rank} are above the limit of "
            f"{MAX_SLICE_VALUES} values in all slices. Use fewer lags, or a lower rank."
        )

    def covariance(window: _Window) -> Array:
        first, second = data.z[:, window.at(0)], data.z[:, window.at(1)]
        ones = np.ones(window.size, first.dtype)

        def moments(part: slice | Array) -> list[Array]:
            now, then = first[:, part], second[:, part]
            return [now @ adjoint(then), now @ ones[part], then @ ones[part]]

        sums = sum_blocks(moments, parts(window.size, data.rank))
        products, mean, lagged_mean = (
            (total - crossing) / window.count
            for total, crossing in zip(sums, moments(window.crossing), strict=True)
        )
        return products - np.outer(mean, lagged_mean.conj())

    windows = [_Window(data, lag, i, n_segments) for lag in lags for i in range(n_segments)]
    return np.array(map_blocks(covariance, windows, data.z.size))


def sampled_correlations(data: Whitened, lags: Sequence[int]) -> Array:
    """Estimate the lagged covariances of real, white data at ``data.instants`` alone.

    I - E[dd']/2, with d = z(t) - z(t - lag), costs half as much as the product itself. For the
    smooth sources that matter it is also far less noisy.
    """

    def moments(part: slice) -> list[Array]:
        found = [data.changes(lag, part) for lag in lags]  # the lags share their cache lines
        return [np.array([d @ d.T for d, _ in found]), np.array([count for _, count in found])]

    products, counts = sum_blocks(moments, parts(data.points.shape[1], min(data.rank, 128)))
    return np.eye(data.rank) - products / (2 * np.maximum(counts, 1))[:, np.newaxis, np.newaxis]
