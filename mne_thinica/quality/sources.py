"""Estimating sources from the sound channels alone, wherever some are faulty."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.data.linalg import Array
from ..core.data.segments import Segments, runs_of
from ..core.data.unmixing import Unmixing
from ..core.tica.guided import largest_gains
from . import faults
from .faults import Windows

_RIDGE = 1e-3  # of the median channel's variance
_COMMON = 100.0  # likewise: the variance of what all electrodes may share
_FOCAL = 0.35  # a map's second largest value over its largest
_ANCHOR = 0.05  # seconds


@dataclass
class Model:
    """What an ICA knows of its sensors: ``mixing()`` gives the patterns of all its unit sources."""

    mixing: Callable[[], Array]
    types: Array

    @cached_property
    def covariance(self) -> Array:
        """The covariance under which the ICA's own filters are the best."""
        mixing = self.mixing()
        return mixing @ mixing.T

    @cached_property
    def levels(self) -> Array:
        """For each channel, the median variance of its type."""
        levels = np.empty(len(self.types))
        for ch_type in np.unique(self.types):
            levels[self.types == ch_type] = np.median(
                self.covariance.diagonal()[self.types == ch_type]
            )
        return np.where(levels > 0, levels, 1)

    def filters(self, patterns: Array, is_sound: Array) -> Array:
        """Return the least-squares filters on some of the channels, for any EEG reference.

        A fault reaches every channel through an average reference, so what all share is ignored.
        """
        filters, sound = np.zeros(patterns.T.shape), np.flatnonzero(is_sound)
        scales, is_eeg = np.sqrt(self.levels[sound]), self.types[sound] == "eeg"
        covariance = self.covariance[np.ix_(sound, sound)] / np.outer(scales, scales)
        covariance += _RIDGE * np.eye(len(sound)) + _COMMON * np.outer(is_eeg, is_eeg) * (
            is_eeg.sum() > 3
        )
        filters[:, sound] = (
            np.linalg.solve(covariance, patterns[sound] / scales[:, np.newaxis]).T / scales
        )
        return filters


def leaks(unmixing: Unmixing, groups: list[Array]) -> Array:
    """Return each channel's largest gain into the others of its type.

    It is 0 for a channel on which a component is meant to act alone, as on its pops.
    """
    gains = np.zeros(len(unmixing.mean))
    for group in groups:
        patterns = unmixing.patterns[group]
        gains[group] = largest_gains(patterns, unmixing.filters[:, group])
        sizes = abs(patterns - np.sort(patterns, axis=0)[len(group) // 2])
        second, first = np.sort(sizes, axis=0)[-2:]
        gains[group[sizes.argmax(axis=0)[second < _FOCAL * first]]] = 0
    return gains


def harmful(windows: Windows, groups: list[Array], unmixing: Unmixing) -> Array:
    """Return, for each window and channel, whether a fault there would spoil the sources."""
    is_faulty, gains = windows.faults > faults.GLITCH, leaks(unmixing, groups)
    drifts = faults.drifting(windows, groups)
    for group in groups if len(drifts) or (windows.faults == faults.GLITCH).any() else ():
        usual = np.median(windows.ranges[:, group], axis=1, keepdims=True)
        is_felt = windows.ranges[:, group] * gains[group] > usual / 2
        is_faulty[:, group] |= (windows.faults[:, group] == faults.GLITCH) & is_felt
        own = np.intersect1d(drifts, group)
        is_faulty[:, own] |= (
            np.ptp(windows.means[:, own], axis=0) * gains[own] > np.median(usual) / 2
        )
    return is_faulty


def patched_sources(
    segments: Segments,
    sfreq: float,
    unmixing: Unmixing,
    windows: Windows,
    is_faulty: Array,
    model: Model,
) -> Array:
    """Return the sources, with each faulty span estimated from the other channels.

    Other filters pass other offsets. So each span is tilted to meet the sources at its ends.
    """
    sources = unmixing.sources(segments)
    has_weight = weighted(unmixing, model)
    solved: dict[bytes, Unmixing] = {}
    size, ends = max(round(_ANCHOR * sfreq), 1), segments.spans
    cuts = np.searchsorted(windows.spans[:, 0], ends[:, 0])
    runs = (
        Segments(segments.read, runs_of(is_faulty.any(axis=1)), 0).without(np.c_[cuts, cuts]).spans
    )
    for first, last in runs.tolist():
        is_sound = has_weight & ~is_faulty[first:last].any(axis=0)
        if (key := is_sound.tobytes()) not in solved:
            solved[key] = Unmixing(
                model.filters(unmixing.patterns, is_sound), unmixing.patterns, unmixing.mean
            )
        start, stop = windows.spans[first, 0], windows.spans[last - 1, 1]
        home = ends[np.searchsorted(ends[:, 1], start, "right")]
        low, high = max(start - size, home[0]), min(stop + size, home[1])
        own = solved[key].sources(
            Segments(segments.read, np.array([[low, high]]), segments.n_channels)
        )
        gaps = sources[:, low:high] - own
        anchors = [
            side.mean(axis=1)
            for side in (gaps[:, : start - low], gaps[:, stop - low :])
            if side.size
        ]
        tilt = np.linspace(anchors[0], anchors[-1], stop - start, axis=1) if anchors else 0
        sources[:, start:stop] = own[:, start - low : stop - low] + tilt
    return sources


def weighted(unmixing: Unmixing, model: Model) -> Array:
    """Tell which channels the filters use."""
    weights = abs(unmixing.filters * np.sqrt(model.levels)).max(axis=0)
    return weights > 1e-8 * weights.max()
