"""The removal of bursts from a recording, block by block, with its evoked responses set aside."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap

import mne
import numpy as np
from scipy.ndimage import uniform_filter1d

from ...core.data.linalg import Array
from ...core.data.segments import Segments, covered, runs_of, spans_of
from ...core.signal.bursts import Background
from ...core.signal.responses import Design
from ...core.signal.tiles import Frames
from ...core.signal.trends import robust_trend

_HOP = 0.625  # seconds: half a frame
_TREND = 1.0  # seconds. What is slower, under about 0.25 Hz, is neither measured nor removed.
_MARGIN = 10  # hops that are read beside a block, for the trend and the frames to settle
_LEARNT_BLOCKS, _LEARNT_FRAMES, _FEWEST_FRAMES = 12, 300, 16
_SPIKY = 14.0  # times the mean power in half a second; noise stays under it
_DROPOUT = 0.1  # seconds
_MOST_LOST = 0.75  # of the background's power, over which a frame counts as beyond repair


@dataclass(frozen=True)
class Burst:
    """A span that was changed, with the map at the peak of what was removed.

    ``is_wave`` tells a slow wave or a spike from noise, such as a muscle's. ``sensor`` is where
    the most was removed, and ``band`` the frequencies, in Hz, that hold most of it there.
    """

    start: int
    stop: int
    pattern: Array
    is_wave: bool
    sensor: int
    band: tuple[float, float]


class BurstRemoval:
    """A recording's background and evoked responses, from which each block's bursts follow.

    Parameters
    ----------
    source : Segments
        Every sample and channel of the recording, split at its joins.
    info : mne.Info
        Its description.
    groups : list of array
        The good sensors of each kind, which get a background of their own.
    blocks : array, shape (n_blocks, 2)
        The pieces in which the recording is worked through.
    avoided : array, shape (n_spans, 2)
        What not to learn the background on.
    design : Design | None
        The events.
    """

    def __init__(
        self,
        source: Segments,
        info: mne.Info,
        groups: list[Array],
        blocks: Array,
        avoided: Array,
        design: Design | None,
    ) -> None:
        self._source, self._blocks, self._sfreq = source, blocks, info["sfreq"]
        self._picks, self._design = np.concatenate(groups), design
        self._hop = max(min(round(_HOP * self._sfreq), (source.lengths.max() + 1) // 2), 2)
        self._filtered = lru_cache(maxsize=1)(self._filter)
        self._scales = np.ones((len(self._picks), 1), np.float32)
        self._backgrounds: list[tuple[slice, Background]] = []
        frames, types = self._sample(avoided), np.array(info.get_channel_types(self._picks))
        if len(frames) < _FEWEST_FRAMES:
            return
        powers = np.array([np.square(frame, dtype=float).mean(axis=1) for frame in frames])
        for ch_type in np.unique(types):
            sizes = powers[:, types == ch_type].mean(axis=1)
            self._scales[types == ch_type] = np.sqrt(2 * np.median(sizes)) or 1
        frames /= self._scales
        for rows in starmap(slice, spans_of(np.array([len(group) for group in groups]))):
            is_live = powers[:, rows].any(axis=1)
            live = frames[:, rows] if is_live.all() else frames[is_live, rows]
            if len(live) >= _FEWEST_FRAMES:
                self._backgrounds.append((rows, Background.fit(live, self._sfreq / 4 / self._hop)))
        self._responses = self._fit_responses(design) if design else None

    @property
    def is_possible(self) -> bool:
        """Whether there were enough data to learn a background on."""
        return bool(self._backgrounds)

    def remove(self, index: int, data: Array) -> tuple[list[Burst], list[Array]]:
        """Take the bursts off a block in place. Return them, and the spans beyond repair."""
        first, signals, frames = self._filtered(index)
        signals = signals / self._scales
        if self._design:
            signals -= (self._design.matrix[first : first + signals.shape[1]] @ self._responses).T
        cosines = frames.analyse(signals)
        start, stop = self._blocks[index] - first
        bursts, beyond = [], list(self._dropouts(data, first + start))
        for rows, background in self._backgrounds:
            removed = np.zeros(signals[rows].shape)
            is_changed, is_lost = np.zeros((2, signals.shape[1]), bool)
            for frame, burst, lost in background.bursts(cosines[:, rows]):
                frames.add(removed, frame, burst)
                is_changed[slice(*frames.spans[frame])] = True
                is_lost[slice(*frames.spans[frame])] |= lost > _MOST_LOST
            for begin, end in runs_of(is_changed[start:stop]).tolist():
                part = removed[:, start + begin : start + end]
                data[self._picks[rows], begin:end] -= part * self._scales[rows]
                pattern = np.zeros(len(self._picks))
                pattern[rows], is_wave = _describe(part, self._sfreq)
                row, edges = np.vecdot(part, part).argmax(), first + start + np.array([begin, end])
                where = int(self._picks[rows][row]), _band(part[row], self._sfreq)
                bursts.append(Burst(edges[0], edges[1], pattern, is_wave, *where))
            beyond += list(first + start + runs_of(is_lost[start:stop]))
        return bursts, beyond

    def _dropouts(self, data: Array, first: int) -> Array:
        """Return the spans in which no sensor changes, but for padding at a stretch's ends."""
        with np.errstate(invalid="ignore"):
            is_blank = ~(abs(np.diff(data[self._picks])) > 0).any(axis=0)
        spans, ends = first + runs_of(is_blank) + [0, 1], self._source.spans
        is_padding = np.isin(spans[:, 0], ends[:, 0]) | np.isin(spans[:, 1], ends[:, 1])
        return spans[~is_padding & (np.diff(spans)[:, 0] > max(_DROPOUT * self._sfreq, 3))]

    def _filter(self, index: int) -> tuple[int, Array, Frames]:
        """Return a block with its margins, detrended: its first sample, signals and frames."""
        (start, stop), spans = self._blocks[index], self._source.spans
        spans = spans[(spans[:, 0] < stop) & (spans[:, 1] > start)]
        # Each stretch has one grid of frames, whichever block it is read for.
        first = spans[0, 0] + max((start - spans[0, 0]) // self._hop - _MARGIN, 0) * self._hop
        last = min(stop + _MARGIN * self._hop, spans[-1, 1])
        lengths = np.diff(np.clip(spans, first, last))[:, 0]
        signals = self._source.read(first, last)[self._picks]
        for row in np.flatnonzero(~np.isfinite(signals).all(axis=1)):
            known = np.flatnonzero(np.isfinite(signals[row]))
            values = signals[row, known]
            signals[row] = np.interp(range(last - first), known, values) if len(known) else 0
        signals -= signals[:, :1].copy()
        signals -= robust_trend(signals, lengths, _TREND * self._sfreq)
        return first, signals.astype(np.float32), Frames(lengths, self._hop)

    def _sample(self, avoided: Array) -> Array:
        """Return the cosines of frames from all over the recording."""
        count, taken = min(len(self._blocks), _LEARNT_BLOCKS), []
        for index in np.linspace(0, len(self._blocks) - 1, count).round().astype(int).tolist():
            first, signals, frames = self._filtered(index)
            spans = first + frames.spans
            centres = spans.sum(axis=1) // 2
            is_usable = covered(self._blocks[[index]], centres) & (np.diff(spans)[:, 0] > self._hop)
            for samples in (spans[:, 0], centres, spans[:, 1] - 1):
                is_usable &= ~covered(avoided, samples)
            usable = np.flatnonzero(is_usable)
            places = np.linspace(0, len(usable) - 1, min(len(usable), _LEARNT_FRAMES // count))
            taken.append(frames.analyse(signals)[usable[places.astype(int)]])
        return np.concatenate(taken)

    def _fit_responses(self, design: Design) -> Array:
        """Return each condition's response, in which loud moments have next to no say."""
        sums = np.zeros((design.matrix.shape[1], len(self._picks)))
        weights = np.empty(design.matrix.shape[0])
        for index, (start, stop) in enumerate(self._blocks.tolist()):
            first, signals, _ = self._filtered(index)
            signals = signals[:, start - first : stop - first] / self._scales
            power = uniform_filter1d(np.square(signals, dtype=float).mean(axis=0), self._hop)
            weights[start:stop] = (2 / np.maximum(power, 2)) ** 2
            sums += design.matrix[start:stop].T @ (signals * weights[start:stop]).T
        return design.solve(sums, weights, ridge=0.2, tolerance=1e-3, max_iter=30)


def _band(course: Array, sfreq: float) -> tuple[float, float]:
    """Return the frequencies that hold all of a course's power but a tenth at each end."""
    power = np.cumsum(abs(np.fft.rfft(course)) ** 2)
    low, high = np.searchsorted(power, np.array([0.1, 0.9]) * power[-1]) * sfreq / len(course)
    return low, high


def _describe(removed: Array, sfreq: float) -> tuple[Array, bool]:
    """Return the map at the peak of what was removed, and whether that is a wave."""
    power = np.square(removed).sum(axis=0)
    peak = int(power.argmax())
    reach, lag = round(0.25 * sfreq), max(round(0.01 * sfreq), 1)
    around = slice(max(peak - reach, 0), peak + reach)
    course = removed[:, peak] @ removed[:, around]
    is_slow = course[lag:] @ course[:-lag] > 0.5 * course @ course
    is_spike = power[peak] > _SPIKY * power[around].mean()
    return removed[:, peak], bool(is_slow or is_spike)
