"""Where one sensor does what no other does, found in one pass over every sample.

Whatever happens in the head or at the eyes reaches several sensors. So a window is faulty in a
channel that is not finite there, that is flat, or that is far larger than the rest and alone in it.
"""

from dataclasses import dataclass

import numpy as np

from ..core.data.linalg import Array
from ..core.data.numerics import QUARTER, some_of
from ..core.data.segments import Segments, runs_of, spans_of
from ..core.data.threads import map_blocks

WINDOW = 0.5  # seconds
KINDS = ("", "glitch", "flat", "not finite", "marked bad")
GLITCH, FLAT, NOT_FINITE, MARKED = 1, 2, 3, 4
LEAST_CHANNELS = 4  # of one type; fewer cannot outvote one
_FLAT = 0.02  # of the median channel's range
_LARGE = 4.0  # times the median channel's range, for a glitch or a drift
_GAP = 2.5  # between the faulty channels' ranges and the largest of the rest
_SHARED = 0.2  # the share of a wave that makes another sensor a witness of it
_ALIKE = 0.85  # the correlation that does so between two large waves
_LEAST_WINDOWS = 8  # to show a drift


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


def scan(segments: Segments, sfreq: float, groups: list[Array]) -> Windows:
    """Read every sample, and judge each channel in each window.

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

    def measure(rows: Array) -> None:
        first = spans[rows[0], 0]
        block, edges = segments.read(first, spans[rows[-1], 1]), spans[rows] - first
        cuts, which = np.unique(edges.ravel()[:-1], return_inverse=True)
        with np.errstate(invalid="ignore", over="ignore"):
            high, low, total = (
                ufunc.reduceat(block, cuts, axis=1)[:, which[::2]].T
                for ufunc in (np.maximum, np.minimum, np.add)
            )
            ranges = high - low
        is_finite = np.isfinite(ranges)
        windows.ranges[rows] = ranges = np.where(is_finite, ranges, 0)
        windows.means[rows] = np.where(is_finite, total, 0) / np.diff(edges)
        faults = np.where(is_finite, 0, NOT_FINITE)
        for group in groups:
            ordered = np.sort(ranges[:, group], axis=1)[:, ::-1]
            usual = ordered[:, [len(group) // 2]]
            faults[:, group] += FLAT * ((ranges[:, group] < _FLAT * usual) & is_finite[:, group])
            counts = _outstanding(ordered)
            for row in np.flatnonzero(counts):
                alone = solitary(
                    block[group, edges[row, 0] : edges[row, 1]], ranges[row, group], counts[row]
                )
                faults[row, group[alone]] = GLITCH
        windows.faults[rows] = faults

    blocks = spans[:, 0] // segments.block_size
    map_blocks(measure, np.split(np.arange(len(spans)), np.flatnonzero(np.diff(blocks)) + 1))
    return windows


def _outstanding(ordered: Array) -> Array:
    """Count the sizes in each descending row that stand above a gap, at most a quarter of them."""
    most, usual = int(QUARTER * ordered.shape[1]), ordered[:, [ordered.shape[1] // 2]]
    top = ordered[:, :most]
    is_gap = (top > _GAP * ordered[:, 1 : most + 1]) & (top > _LARGE * usual) & (usual > 0)
    return (is_gap * np.arange(1, most + 1)).max(axis=1)


def solitary(waves: Array, sizes: Array, count: int) -> Array:
    """Return those of the ``count`` largest channels whose wave no other channel shares."""
    largest = np.argsort(-sizes)[:count]
    with np.errstate(invalid="ignore"):
        waves = waves - waves.mean(axis=1, keepdims=True)
    waves[~np.isfinite(waves[:, 0])] = 0
    waves /= sizes[largest[0]]
    waves -= np.partition(waves, len(waves) // 2, axis=0)[len(waves) // 2]  # whatever the reference
    power = np.vecdot(waves, waves) + 1e-30
    products = abs(waves[largest] @ waves.T)
    is_witness = products > _SHARED * power[largest, np.newaxis]
    is_witness[:, largest] &= products[:, largest] ** 2 > _ALIKE**2 * np.outer(
        power[largest], power[largest]
    )
    is_witness[np.arange(count), largest] = False
    return largest[~is_witness.any(axis=1)]


def drifting(windows: Windows, groups: list[Array]) -> Array:
    """Return the channels that wander far, and alone, more slowly than a window shows."""
    found = [np.empty(0, int)]
    for group in groups if len(windows.spans) >= _LEAST_WINDOWS else ():
        is_sound = ~windows.faults[:, group].astype(bool)
        means = windows.means[:, group]
        centre = (means * is_sound).sum(axis=0) / np.maximum(is_sound.sum(axis=0), 1)
        means = ((means - centre) * is_sound).T
        sizes = np.maximum(np.ptp(means, axis=1), np.median(some_of(windows.ranges)[:, group]))
        if count := int(_outstanding(np.sort(sizes)[np.newaxis, ::-1])[0]):
            found.append(group[solitary(means, sizes, count)])
    return np.concatenate(found)


def sensor_groups(types: list[str]) -> list[Array]:
    """Return the channels of each type whose sources reach several sensors, as implants' do not."""
    groups = [np.flatnonzero(np.array(types) == kind) for kind in ("eeg", "mag", "grad")]
    return [group for group in groups if len(group) >= LEAST_CHANNELS]
