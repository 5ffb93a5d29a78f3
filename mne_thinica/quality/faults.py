"""What each channel does in each window of time, and the faults that it shows by itself."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.data.linalg import Array
from ..core.data.numerics import QUARTER, ROUNDING, some_of
from ..core.data.segments import Segments, runs_of, spans_of
from ..core.data.threads import map_blocks

WINDOW = 0.5  # seconds
KINDS = ("", "glitch", "noisy", "clipped", "flat", "not finite", "marked bad")
GLITCH, NOISY, CLIPPED, FLAT, NOT_FINITE, MARKED = range(1, len(KINDS))
DRIFTING = "drifting"
LEAST_CHANNELS = 4  # of one type; fewer cannot outvote one
_FLAT = 0.02  # of a usual range
_LARGE = 4.0  # times the median channel's size, for a channel to stand out


@dataclass(frozen=True)
class Windows:
    """What each channel does in each window.

    Attributes
    ----------
    spans : array of int, shape (n_windows, 2)
        The start and stop of each window.
    ranges, means : array, shape (n_windows, n_channels)
        The peak-to-peak amplitudes, and the means.
    faults : array of int, shape (n_windows, n_channels)
        An index into ``KINDS``.
    """

    spans: Array
    ranges: Array
    means: Array
    faults: Array

    def mark(self, channel: int, start: float, stop: float) -> None:
        """Record a span that the user has marked as bad."""
        first, last = (
            np.searchsorted(self.spans[:, 1], start, "right"),
            np.searchsorted(self.spans[:, 0], stop),
        )
        marked = self.faults[first : max(last, first + 1), channel]
        marked[marked < FLAT] = MARKED

    def excuse_reference(self) -> None:
        """Clear the one channel that is zero throughout, as a reference electrode rightly is."""
        is_zero = ((self.faults == FLAT) | (self.ranges == 0)).all(axis=0) & (
            abs(self.means).max(axis=0) <= _FLAT * np.median(some_of(self.ranges))
        )
        is_zero &= (self.faults <= FLAT).all(axis=0)
        self.faults[:, is_zero & (is_zero.sum() == 1)] = 0

    def runs(self, mask: Array) -> Array:
        """Return the start and stop, in samples, of each run of chosen windows."""
        runs = runs_of(mask)
        return np.c_[self.spans[runs[:, 0], 0], self.spans[runs[:, 1] - 1, 1]]

    def visit(self, segments: Segments, function: Callable[[Array, Array, Array], None]) -> None:
        """Read every window. ``function`` gets some rows, their block, and their edges in it."""

        def read(rows: Array) -> None:
            first = self.spans[rows[0], 0]
            function(rows, segments.read(first, self.spans[rows[-1], 1]), self.spans[rows] - first)

        blocks = self.spans[:, 0] // segments.block_size
        map_blocks(read, np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(blocks)) + 1))


def scan(segments: Segments, sfreq: float, groups: list[Array]) -> Windows:
    """Read every sample, and find where a channel is flat or not finite.

    Parameters
    ----------
    segments : Segments
        The data, filtered or not.
    sfreq : float
        The sampling rate.
    groups : list of array of int
        The channels that can vouch for each other, such as those of one type.
    """
    counts = np.maximum(np.round(segments.lengths / (WINDOW * sfreq)).astype(int), 1)
    owner = np.repeat(np.arange(len(counts)), counts)
    numbers = np.arange(len(owner)) - spans_of(counts)[owner, 0]
    steps = np.c_[numbers, numbers + 1]
    spans = (
        segments.spans[owner, :1]
        + steps * segments.lengths[owner, np.newaxis] // counts[owner, np.newaxis]
    )
    shape = len(spans), segments.n_channels
    windows = Windows(spans, np.empty(shape), np.empty(shape), np.zeros(shape, np.int8))

    def measure(rows: Array, block: Array, edges: Array) -> None:
        cuts, which = np.unique(edges.ravel()[:-1], return_inverse=True)
        with np.errstate(invalid="ignore", over="ignore"):
            high, low, total = (
                ufunc.reduceat(block, cuts, axis=1)[:, which[::2]].T
                for ufunc in (np.maximum, np.minimum, np.add)
            )
            ranges = high - low
        is_finite = np.isfinite(ranges)
        windows.ranges[rows] = np.where(is_finite, ranges, 0)
        windows.means[rows] = np.where(is_finite, total, 0) / np.diff(edges)
        windows.faults[rows] = np.where(is_finite, 0, NOT_FINITE)

    windows.visit(segments, measure)
    for group in groups:
        is_flat = _is_flat(windows.ranges[:, group]) & (windows.faults[:, group] == 0)
        windows.faults[:, group] += FLAT * is_flat.astype(np.int8)
    return windows


def _is_flat(ranges: Array) -> Array:
    """Tell where a channel is far smaller than it is at times, and than the others are then."""
    own = np.quantile(some_of(ranges), 1 - QUARTER / 3, axis=0)
    if not own.any():
        return ranges < 0
    is_dead = own <= ROUNDING * np.median(own[own > 0])
    others = np.sort(ranges[:, ~is_dead], axis=1)[:, [(~is_dead).sum() // 2]]
    return ranges < _FLAT * np.where(is_dead, others, np.minimum(own, others))


def stand_out(sizes: Array) -> Array:
    """Tell which sizes in each row are large, and far above all but a quarter of the others."""
    ordered, count = np.sort(sizes, axis=-1), sizes.shape[-1]
    usual, most = ordered[..., [(count - 1) // 2]], int(QUARTER * count)
    top, below = ordered[..., -most:], ordered[..., -most - 1 : -1]
    is_gap = (top > 2 * below) & (top > _LARGE * usual) & (usual > 0)
    return sizes >= np.where(is_gap, top, np.inf).min(axis=-1, keepdims=True)


def usual_change(means: Array) -> Array:
    """Return by how much each column moves in a long while. A single step does not count."""
    means = some_of(means)
    lags = [lag for power in range(3) if (lag := int(QUARTER * len(means)) >> power) > 1]
    changes = [np.median(abs(means[lag:] - means[:-lag]), axis=0) for lag in lags]
    return np.max([0 * means[0], *changes], axis=0)


def wandering(windows: Windows, group: Array) -> tuple[Array, Array]:
    """Return how far some channels drift, and which stand out in that."""
    sizes = usual_change(windows.means[:, group])
    usual = np.median(some_of(windows.ranges)[:, group])
    return sizes, stand_out(np.maximum(sizes, usual / 2))


def sensor_groups(types: list[str]) -> list[Array]:
    """Return the channels of each type whose sources reach several sensors, as implants' do not."""
    groups = [np.flatnonzero(np.array(types) == kind) for kind in ("eeg", "mag", "grad")]
    return [group for group in groups if len(group) >= LEAST_CHANNELS]
