"""Doing without a channel wherever it is faulty, so that its fault stays in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..core.data.linalg import Array
from ..core.data.numerics import NEGLIGIBLE, ROUNDING, robust_spread, some_of
from ..core.data.segments import Segments, runs_of
from ..quality import faults
from ..quality.faults import Windows
from .wiener import largest_gains

_COMMON = (
    100.0  # times the median channel's variance: the variance of what all electrodes may share
)
_PASSED = 30.0  # times their power: the artifacts must be predicted whole
_FOCAL = 0.35  # a map's second largest value over its largest
_TAIL_WINDOWS = 24  # before and after a pop, in which its tail is followed
_SETTLED_SPREADS = 3.0
_SETTLED_SHARE = 0.02  # of a pop's size


@dataclass(frozen=True)
class SensorModel:
    """What an ICA knows of its sensors.

    ``mixing()`` gives the patterns of all its unit sources, and ``maps`` are those that go.
    """

    mixing: Callable[[], Array]
    maps: Array
    types: Array

    @cached_property
    def covariance(self) -> Array:
        """The covariance under which the ICA's own filters are the best."""
        mixing = self.mixing()
        return mixing @ mixing.T

    @cached_property
    def spreads(self) -> Array:
        """For each channel, the median standard deviation of its type."""
        levels = np.empty(len(self.types))
        for ch_type in np.unique(self.types):
            is_alike = self.types == ch_type
            levels[is_alike] = np.median(self.covariance.diagonal()[is_alike])
        return np.sqrt(np.where(levels > 0, levels, 1))

    @cached_property
    def expected(self) -> Array:
        """The covariance in units of ``spreads``, with the artifacts enlarged and a ridge."""
        covariance = self.covariance + _PASSED * self.maps @ self.maps.T
        return covariance / np.outer(self.spreads, self.spreads) + NEGLIGIBLE * np.eye(
            len(self.types)
        )

    def prediction(self, is_faulty: Array, is_sound: Array) -> Array:
        """Return the rows that predict the faulty channels from the sound ones.

        A fault reaches every electrode through an average reference, so what all share is kept.
        """
        is_eeg = (self.types == "eeg") & ((self.types[is_sound] == "eeg").sum() > 3)
        covariance = self.expected + _COMMON * np.outer(is_eeg, is_eeg)
        rows = np.zeros((is_faulty.sum(), len(is_sound)))
        rows[:, is_sound] = np.linalg.solve(
            covariance[np.ix_(is_sound, is_sound)], covariance[np.ix_(is_sound, is_faulty)]
        ).T
        return rows * self.spreads[is_faulty, np.newaxis] / self.spreads

    def without(self, is_faulty: Array, is_sound: Array) -> Array:
        """Return the matrix that replaces some channels by their prediction."""
        matrix = np.eye(len(is_faulty))
        matrix[is_faulty] = self.prediction(is_faulty, is_sound)
        return matrix

    def weighted(self, weights: Array) -> Array:
        """Tell which channels some filters use."""
        sizes = abs(weights * self.spreads).reshape(-1, len(self.types)).max(axis=0)
        return sizes > ROUNDING * sizes.max()


def leaks(maps: Array, weights: Array, groups: list[Array]) -> Array:
    """Return each channel's largest gain, in any band, into the others of its type.

    It is 0 for a channel on which a component is meant to act alone, as on its pops.
    """
    gains = np.zeros(len(maps))
    for group in groups:
        patterns = maps[group]
        gains[group] = np.max([largest_gains(patterns, band[:, group]) for band in weights], axis=0)
        sizes = abs(patterns - np.sort(patterns, axis=0)[len(group) // 2])
        second, first = np.sort(sizes, axis=0)[-2:]
        gains[group[sizes.argmax(axis=0)[second < _FOCAL * first]]] = 0
    return gains


def harmful(
    windows: Windows,
    groups: list[Array],
    judge: Callable[[], dict[int, str]],
    gains: Callable[[], Array],
) -> Array:
    """Return, for each window and channel, whether a fault there would reach the other channels.

    Only what stands out in size can. Most recordings have nothing of the kind, and so are spared
    the ``judge``, which adds to the windows' faults and names the lasting ones.
    """
    is_faulty, is_large = windows.faults >= faults.FLAT, np.zeros(windows.faults.shape, bool)
    usual, drifts = np.zeros(windows.ranges.shape), np.zeros(windows.ranges.shape[1])
    for group in groups:
        ranges = windows.ranges[:, group]
        is_large[:, group] = faults.stand_out(ranges) & ~is_faulty[:, group]
        usual[:, group] = np.sort(ranges, axis=1)[:, [len(group) // 2]]
        drifts[group] = (
            np.ptp(windows.means[:, group], axis=0) * faults.wandering(windows, group)[1]
        )
    if not (is_large.any() or drifts.any()):
        return is_faulty
    bad, leaking = judge(), gains()
    is_bad = np.isin(range(len(drifts)), list(bad))
    is_own = is_bad | np.isin(windows.faults, (faults.GLITCH, faults.NOISY))
    is_faulty |= is_large & is_own & (windows.ranges * leaking > usual / 2)
    return is_faulty | (is_bad & (drifts * leaking > np.median(some_of(usual), axis=0) / 2))


def with_tails(
    windows: Windows, homes: Array, is_faulty: Array, model: SensorModel, is_used: Array
) -> Array:
    """Extend each pop until its channel again does what the others predict.

    ``homes`` gives each window's segment. A step that never returns lasts to the segment's end.
    """
    extended, is_pop = is_faulty.copy(), is_faulty & (windows.faults < faults.FLAT)
    for channel in np.flatnonzero(is_pop.any(axis=0)):
        is_own = np.arange(is_faulty.shape[1]) == channel
        errors = windows.means @ (is_own - model.prediction(is_own, is_used & ~is_own)[0])
        lag = min(_TAIL_WINDOWS // 2, len(errors) // 2)
        # A high-pass spreads a pop to both sides, so its surroundings would overstate the noise.
        spread = robust_spread(errors[lag:] - errors[: len(errors) - lag]) / np.sqrt(2)
        for first, last in runs_of(is_pop[:, channel]).tolist():
            low, high = np.searchsorted(homes, homes[first] + np.array([0, 1]))
            start, stop = max(first - _TAIL_WINDOWS, low), min(last + _TAIL_WINDOWS, high)
            # Another channel's fault spoils the prediction too, and says nothing of this one.
            is_known = is_faulty[start:stop].sum(axis=1) == 0
            earlier = errors[start:first][is_known[: first - start]]
            usual = earlier if len(earlier) > 2 else errors[start:stop][is_known]
            if not len(usual):
                continue
            deviations = abs(errors[start:stop] - np.median(usual))
            limit = max(
                _SETTLED_SPREADS * min(spread, robust_spread(usual)),
                _SETTLED_SHARE * windows.ranges[first:last, channel].max(),
            )
            settled = start + np.flatnonzero(is_known & (deviations < limit))
            before, after = settled[settled < first], settled[settled >= last]
            extended[
                before[-1] + 1 if len(before) else first : after[0] if len(after) else high, channel
            ] = True
    return extended


def patched(
    segments: Segments,
    windows: Windows,
    homes: Array,
    is_faulty: Array,
    model: SensorModel,
    is_used: Array,
) -> Segments:
    """Return the data with each faulty span predicted from the other channels.

    The prediction lacks the channel's offset. So each span is tilted to meet the channel at the
    nearest sound windows, in its own segment if there are any.
    """
    changes = (is_faulty[1:] != is_faulty[:-1]).any(axis=1) | (np.diff(homes) != 0)
    edges = np.r_[0, np.flatnonzero(changes) + 1, len(homes)].tolist()
    centres, solved, patches = windows.spans.mean(axis=1), {}, []
    for first, last in pairwise(edges):
        if not (is_own := is_faulty[first]).any():
            continue
        if (key := is_own.tobytes()) not in solved:
            solved[key] = model.prediction(is_own, is_used & ~is_own)
        anchors = _anchors(is_faulty, homes, first, last)
        errors = windows.means[anchors][:, is_own] - windows.means[anchors] @ solved[key].T
        start, stop = windows.spans[first, 0], windows.spans[last - 1, 1]
        patches.append(_Patch(start, stop, is_own, solved[key], centres[anchors], errors.T))
    return replace(segments, read=partial(_read_patched, segments, patches))


class _Patch(NamedTuple):
    """A span, its faulty channels, the rows that predict them, and their errors at some samples."""

    start: int
    stop: int
    is_faulty: Array
    rows: Array
    anchors: Array
    errors: Array


def _read_patched(segments: Segments, patches: list[_Patch], start: int, stop: int) -> Array:
    first = bisect_right(patches, start, key=lambda patch: patch.stop)
    touched = patches[first : bisect_left(patches, stop, key=lambda patch: patch.start)]
    block = segments.read(start, stop).copy() if touched else segments.read(start, stop)
    for patch in touched:
        samples, is_own = np.arange(max(patch.start, start), min(patch.stop, stop)), patch.is_faulty
        part = block[:, samples[0] - start : samples[-1] + 1 - start]
        tilts = [np.interp(samples, patch.anchors, errors) for errors in patch.errors]
        part[is_own] = patch.rows[:, ~is_own] @ part[~is_own] + tilts
    return block


def _anchors(is_faulty: Array, homes: Array, first: int, last: int) -> Array:
    """Return the nearest windows on either side of a run in which no channel is faulty."""
    for reach in (_TAIL_WINDOWS, len(homes)):
        low = max(first - reach, 0)
        sound = low + np.flatnonzero(~is_faulty[low : last + reach].any(axis=1))
        if len(own := sound[homes[sound] == homes[first]]):
            return np.r_[own[own < first][-1:], own[own >= last][:1]]
        if len(sound):  # other segments have offsets of their own, between which nothing tilts
            return sound[[abs(sound - first).argmin()]]
    return np.array([first])
