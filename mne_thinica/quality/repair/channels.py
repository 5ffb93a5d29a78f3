"""The repair of channels: whole ones, and those that are faulty for a while."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import mne
import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.stats import median_abs_deviation

from ...core.data.linalg import Array
from ...core.data.segments import Segments, runs_of
from .interpolation import Interpolation, Prediction

_EARLIER, _LATER = 2.0, 6.0  # seconds by which a fault's start and its end may move out
_INWARD = 0.6  # seconds by which they may move in
_FLANK = 0.5  # seconds beside a fault, which give its electrode's level
_FADE = 0.04  # seconds
_DEVIATES, _IS_SHARP = 4.0, 8.0  # in robust standard deviations of the prediction's error
_SETTLED = 0.03  # of a pop's size


@dataclass(frozen=True)
class Patch:
    """A sensor's samples from ``start`` to ``stop``, as a sum of others.

    ``levels`` are added at both ends, with a line between them, since each electrode has an offset
    of its own. ``fades`` are the samples at both ends over which the patch takes over.
    """

    sensor: int
    start: int
    stop: int
    donors: Array
    weights: Array
    levels: tuple[float, float] = (0, 0)
    fades: tuple[int, int] = (0, 0)

    def apply(self, data: Array, first: int) -> None:
        """Patch the data, which begin at the sample ``first``, in place."""
        samples = np.arange(max(self.start, first), min(self.stop, first + data.shape[1]))
        part = data[:, samples[0] - first : samples[-1] + 1 - first]
        values = self.weights @ part[self.donors]
        values += np.interp(samples, [self.start, self.stop], self.levels)
        rise, fall = samples - self.start + 1, self.stop - samples
        kept = 1 - np.minimum(rise / (self.fades[0] + 1), fall / (self.fades[1] + 1))
        fading = np.flatnonzero((kept > 0) & np.isfinite(part[self.sensor]))
        values[fading] += kept[fading] * (part[self.sensor, fading] - values[fading])
        part[self.sensor] = values


class ChannelRepair:
    """The plan for a recording's faulty channels.

    Attributes
    ----------
    whole, patches : list of Patch
        The sensors that are interpolated throughout, and those that are for a while.
    unrepaired : list of int
        The faulty sensors that cannot be interpolated.
    unpatched : list of tuple
        The start, stop and sensor of the spans that cannot be.
    """

    def __init__(self, source: Segments, sfreq: float) -> None:
        self._source, self._sfreq = source, sfreq
        self.whole: list[Patch] = []
        self.patches: list[Patch] = []
        self.unrepaired: list[int] = []
        self.unpatched: list[tuple[int, int, int]] = []
        self._spans = np.empty((0, 2), int)

    def plan(self, info: mne.Info, group: Array, faulty: Collection[int], spans: Array) -> None:
        """Add a group's faulty sensors, and its spans, which are rows of start, stop and sensor.

        A span is filled with what the other sensors predict, as learnt while its sensor was sound.
        A sensor that never is has only its position to go by.
        """
        interpolation = Interpolation(info, group)
        faulty = np.intersect1d(group, list(faulty)).astype(int).tolist()
        for sensor in faulty:
            if found := interpolation.weights(sensor, faulty):
                self.whole.append(Patch(sensor, 0, self._source.spans[-1, 1], *found))
            else:
                self.unrepaired.append(sensor)
        spans = spans[np.isin(spans[:, 2], group) & ~np.isin(spans[:, 2], faulty)]
        # The short ones go first. A long one then need not do without every sensor that pops.
        spans = spans[np.argsort(spans[:, 1] - spans[:, 0], kind="stable")]
        is_open = np.ones(len(spans), bool)
        prediction = Prediction(self._source, info, np.setdiff1d(group, faulty), spans)
        for index, (start, stop, sensor) in enumerate(spans.tolist()):
            home = self._source.spans[np.searchsorted(self._source.spans[:, 1], start, "right")]
            reach = np.round(self._sfreq * np.array([-_EARLIER, _LATER])).astype(int)
            first, last = np.clip(np.r_[start, stop] + reach, *home).tolist()
            is_near = is_open & (spans[:, 0] < last) & (spans[:, 1] > first)
            missing = [*faulty, *spans[is_near, 2]]
            if found := prediction.weights(sensor, missing) or interpolation.weights(
                sensor, missing
            ):
                patch = self._fitted(Patch(sensor, first, last, *found), start, stop)
                self.patches.append(patch)
                self._spans = np.r_[self._spans, [[patch.start, patch.stop]]]
                is_open[index] = False
            else:
                self.unpatched.append((start, stop, sensor))

    @property
    def patched(self) -> Segments:
        """The recording with its spans interpolated. Each read gives a new array."""
        return replace(self._source, read=self._read)

    def _read(self, start: int, stop: int) -> Array:
        data = np.array(self._source.read(start, stop))
        for index in np.flatnonzero((self._spans[:, 0] < stop) & (self._spans[:, 1] > start)):
            self.patches[index].apply(data, start)
        return data

    def _fitted(self, window: Patch, start: int, stop: int) -> Patch:
        """Fit a patch to a roughly known fault, by the prediction's error in a wider window."""
        around = replace(self.patched, spans=np.array([[window.start, window.stop]]))
        blocks = (around.read(first, last) for first, last, _ in around.blocks())
        own, predicted = np.hstack(
            [[block[window.sensor], window.weights @ block[window.donors]] for block in blocks]
        )
        error, start, stop = own - predicted, start - window.start, stop - window.start
        start, stop = _edges(error, *_with_stillness(own, start, stop), self._sfreq)
        flank, fade = (max(round(seconds * self._sfreq), 1) for seconds in (_FLANK / 2, _FADE))
        flanks = [
            part[np.isfinite(part)] for part in (error[:start][-flank:], error[stop:][:flank])
        ]
        levels = [float(np.median(part)) for part in flanks if len(part)] or [0.0]
        first, last = max(start - fade, 0), min(stop + fade, len(error))
        return replace(
            window,
            start=window.start + first,
            stop=window.start + last,
            levels=(levels[0], levels[-1]),
            fades=(start - first, last - stop),
        )


def _with_stillness(own: Array, start: int, stop: int) -> tuple[int, int]:
    """Widen a span over the samples at its ends in which the sensor stays at one value."""
    runs = runs_of(np.diff(own) == 0) + np.array([0, 1])
    runs = runs[(runs[:, 0] < stop) & (runs[:, 1] > start)]
    return int(runs[:, 0].min(initial=start)), int(runs[:, 1].max(initial=stop))


def _edges(error: Array, start: int, stop: int, sfreq: float) -> tuple[int, int]:
    """Return where a fault begins and ends, if it stands out clearly, as a pop does."""
    flank, inward = round(_FLANK * sfreq), round(_INWARD * sfreq)
    flanks = [part for part in (error[:start][:flank], error[stop:][-flank:]) if len(part) > 4]
    if not flanks or not np.isfinite(error).all():
        return start, stop
    spread = min(median_abs_deviation(part, scale="normal") for part in flanks)
    line = np.linspace(np.median(flanks[0]), np.median(flanks[-1]), len(error))
    size = uniform_filter1d(abs(error - line), max(round(0.03 * sfreq), 1))
    if size[start:stop].max() <= _IS_SHARP * spread:
        return start, stop
    gap = round(0.1 * sfreq)  # a zero crossing does not end the fault
    least = max(_DEVIATES * spread, _SETTLED * size[start:stop].max())
    runs = runs_of(maximum_filter1d(size > least, 2 * gap + 1))
    runs = runs[(runs[:, 0] < stop) & (runs[:, 1] > start)]
    first, last = runs[0, 0] + gap * (runs[0, 0] > 0), runs[-1, 1]
    return min(first, start + inward), max(last, stop - inward)
