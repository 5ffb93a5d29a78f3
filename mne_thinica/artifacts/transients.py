"""A recording's slow waves: their background, how alike two maps are in it, and which recur."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import ROUNDING
from ..core.data.segments import covered
from ..core.data.whitened import Whitened

APART = 0.4  # seconds, the least between two blinks or other slow transients
_STEP = 0.05  # seconds, over which the samples are averaged
_QUIET = 0.7  # the share of the time that gives the background
_MISFIT = 0.1  # the share of a map's power by which any model of it, or the next event, is off
_ALL_ELSE = 0.03  # the weight of all activity in a filter, beside the background's
_MOST_TRANSIENTS = 150
_ALIKE = 0.85  # the likeness of two maps of one source


@dataclass(frozen=True)
class Metric:
    """Measures maps against what could make them differ: the background, and misfit.

    A large blink is thus compared channel by channel, and a small one, or one among the waves of
    walking, in the directions that the background leaves clear. No EEG reference counts.

    Attributes
    ----------
    axes : array, shape (n_axes, n_channels)
        The principal axes of the background.
    variances : array, shape (n_axes,)
        Its variance along each.
    """

    axes: Array
    variances: Array

    def whitener(self, pattern: Array, n_events: int = 1) -> Array:
        """Return the whitener for maps of a pattern's size, that each average ``n_events``."""
        errors = self.variances / n_events + _MISFIT * self.size(pattern) ** 2
        return self.axes / np.sqrt(errors + 1e-30)[:, np.newaxis]

    def size(self, maps: Array) -> Array:
        """Return the RMS of maps along the axes."""
        return np.sqrt(np.mean((maps @ self.axes.T) ** 2, axis=-1))


@dataclass(frozen=True)
class Transients:
    """The channels ``rows``, at 2 to 10 Hz or so and with a point for every ``step`` samples."""

    rows: Array
    is_eeg: Array
    points: Array
    step: int

    @classmethod
    def of(
        cls, data: Whitened, mixing: Array, is_used: Array, is_eeg: Array, sfreq: float
    ) -> "Transients":
        """Average the samples in short blocks, and take from each the mean of those around it."""
        z, rows = data.z, np.flatnonzero(is_used)
        size = min(max(round(_STEP * sfreq), 1), z.shape[1])
        blocks = z[:, : z.shape[1] // size * size].reshape(len(z), -1, size)
        points = mixing[rows].astype(z.dtype) @ (blocks @ np.full(size, 1 / size, z.dtype))
        points -= uniform_filter1d(points, round(APART / _STEP) + 1)
        return cls(rows, is_eeg, points, size)

    def _centring(self, rows: Array) -> Array:
        is_eeg = self.is_eeg[rows] * (self.is_eeg[rows].sum() > 3)
        return np.eye(len(rows)) - np.outer(is_eeg, is_eeg) / max(is_eeg.sum(), 1)

    @cached_property
    def background(self) -> Array:
        """The covariance of the quieter points."""
        centred = self._centring(self.rows).astype(self.points.dtype) @ self.points
        power = uniform_filter1d(np.einsum("ct,ct->t", centred, centred), 3)
        quiet = self.points[:, power <= np.quantile(power, _QUIET)].astype(float)
        return quiet @ quiet.T / quiet.shape[1]

    def filter(self, pattern: Array, stopped: Array, mixing: Array) -> Array:
        """Return the filter that passes a map, stops some others, and keeps out the background.

        It also keeps out a little of all else that ``mixing`` makes, such as the mains.
        """
        maps, mixing = np.c_[pattern, stopped][self.rows], mixing[self.rows]
        noise = self.background + _ALL_ELSE * mixing @ mixing.T
        noise += (_MISFIT * self.metric.size(pattern) ** 2 + 1e-12 * noise.max()) * np.eye(
            len(noise)
        )
        weights, row = np.linalg.solve(noise, maps), np.zeros(len(pattern))
        row[self.rows] = weights @ np.linalg.pinv(maps.T @ weights)[0]
        return row

    def metric_of(self, rows: Array) -> Metric:
        """Return the metric of some of the channels."""
        return self.metric if np.array_equal(rows, self.rows) else self._metric(rows)

    def _metric(self, rows: Array) -> Metric:
        places, centring = np.searchsorted(self.rows, rows), self._centring(rows)
        variances, axes = np.linalg.eigh(
            centring @ self.background[np.ix_(places, places)] @ centring
        )
        everywhere = np.zeros((len(rows), len(self.is_eeg)))
        everywhere[:, rows] = axes.T @ centring
        return Metric(everywhere, variances.clip(0))

    @cached_property
    def metric(self) -> Metric:
        """The metric of all the channels."""
        return self._metric(self.rows)

    def sized(self, pattern: Array) -> Array:
        """Give a map the size of a wave that just stands out."""
        variances = self.metric.variances
        usual = np.median(variances[variances >= ROUNDING * variances[-1]])
        return pattern * np.sqrt(3 * usual / _MISFIT) / (self.metric.size(pattern) + 1e-30)

    @cached_property
    def _whitened(self) -> Array:
        white = self.metric.whitener(self.sized(self.metric.axes[-1]))[:, self.rows]
        return uniform_filter1d(white.astype(self.points.dtype) @ self.points, 2)

    def recurring(self, gaps: Array) -> Iterator[tuple[Array, int]]:
        """Yield the maps that the largest waves outside some spans share, and how many do."""
        whitened = self._whitened
        instants = self.step * np.arange(whitened.shape[1]) + self.step // 2
        power = np.einsum("ct,ct->t", whitened, whitened)
        power /= np.median(power) + 1e-30
        peaks = highest_peaks(power * ~covered(gaps, instants), 2, APART / _STEP)
        # The background makes small waves look less alike than they are.
        shapes = unit_rows(whitened[:, peaks].T) / np.sqrt(1 - 1 / power[peaks, np.newaxis])
        # A blink stands alone, where a movement has many peaks.
        for members in clusters(shapes, np.log(power[peaks]) / crowding(peaks, 1 / _STEP)):
            pattern = np.zeros(len(self.is_eeg))
            pattern[self.rows] = np.median(self.points[:, peaks[members]], axis=1)
            yield pattern, members.sum()


def highest_peaks(values: Array, least: float, distance: float) -> Array:
    """Return the peaks above ``least`` in the order of time; of very many, the highest."""
    peaks = find_peaks(values, least, distance=max(distance, 1))[0]
    return np.sort(peaks[np.argsort(-values[peaks])[:_MOST_TRANSIENTS]])


def clusters(shapes: Array, weights: Array) -> Iterator[Array]:
    """Yield the members of each group of like maps, the one with the most weight first."""
    is_alike = shapes @ shapes.T > _ALIKE
    while len(weights):
        members = is_alike[(is_alike @ weights).argmax()] & (weights > 0)
        if members.sum() < 2:
            return
        yield members
        weights = weights * ~members


def crowding(samples: Array, reach: float) -> Array:
    """Count for each of some ascending samples those within ``reach``, itself included."""
    return np.searchsorted(samples, samples + reach) - np.searchsorted(samples, samples - reach)
