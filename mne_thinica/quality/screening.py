"""What must not be learnt on: faulty channels, their faulty spans, and gross artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import mne
import numpy as np
from scipy.ndimage import binary_dilation

from ..adapters.recordings import Recording, is_raw, marked_spans
from ..core.data.glitches import find_padding
from ..core.data.linalg import Array
from ..core.data.numerics import QUARTER, some_of
from ..core.data.segments import Segments, covered, runs_of
from . import faults
from .faults import Windows
from .verdicts import judge

_UNUSED_SHARE = (
    0.08  # of the time. Beyond it, leaving out the channel costs less than leaving out its spans
)
_GROSS, _ENORMOUS = 2.2, 100.0  # times the usual size: on most channels, and on any
_SMEARED = 40.0
_BURST_WEIGHT = 30.0  # the most power that a gross window counts with, in usual windows
_DRIFT_LAG = 4  # windows
_RECURRING = 0.9  # the quantile of the windows' power above which they are rare
_MOST_DRIFTS = 4000
_WILD, _BRIEF = 10.0, 0.1  # wild samples: times the usual size, and their share of a window
_SMEAR = 4  # windows, over which a high-pass filter spreads what is huge
_MOVED = 0.1  # of a channel's usual range, by which that moves a window's mean
_SLOW = 0.02  # of a window's range: the most that its mean over seconds moves after a high-pass
_NEARLY_ALWAYS = 0.9  # of the time
_MOST_LOST = 0.3  # of the time, that the faults of the used channels may take from a fit


@dataclass(frozen=True)
class Screening:
    """The faults of one recording.

    Attributes
    ----------
    recording : Recording
        The channels and the samples that were screened.
    windows : Windows
        The faults of single channels, window by window.
    bad : dict of str
        The reason for each channel, by its index, that is faulty as a whole.
    at_times : dict of str
        The same for the channels that are faulty for much of the time, and sound for the rest.
    is_unused : array of bool
        The channels that no filter may use: the bad ones that are more than a little noisy, and
        those that are often faulty.
    is_gross : array of bool
        The windows that hold a large artifact on most channels.
    bursts : array, shape (n_channels, n_channels)
        What those windows add to the covariance, each with a bounded weight. A filter is applied
        to them too, and must not enlarge them.
    """

    recording: Recording
    windows: Windows
    bad: dict[int, str]
    at_times: dict[int, str]
    is_unused: Array
    is_gross: Array
    bursts: Array

    @property
    def _is_out(self) -> Array:
        """The windows that are gross, or faulty in a channel that is used."""
        return self.is_gross | self.windows.faults[:, ~self.is_unused].any(axis=1)

    @property
    def sound(self) -> Segments:
        """The samples to learn on."""
        return self.recording.segments.without(self.windows.runs(self._is_out))

    def faulty_spans(self, channel: int) -> Array:
        """Return the start and stop of the spans in which a channel is faulty."""
        return self.windows.runs((self.windows.faults[:, channel] > 0) | (channel in self.bad))

    @property
    def loudness(self) -> float:
        """The power of the whole recording over that of its sound part, but for rare extremes.

        It is large where bursts recur that are the brain's own, as in a newborn's EEG.
        """
        powers = np.median(some_of(self.windows.ranges), axis=1) ** 2
        is_out = some_of(self._is_out)
        powers = np.minimum(powers, np.quantile(powers, _RECURRING))
        return float(max(powers.mean() / (powers @ ~is_out / max((~is_out).sum(), 1) + 1e-300), 1))

    def drift(self, gaps: Array) -> Array:
        """Return the covariance of what is too slow to pass a high-pass, outside some spans.

        It is taken from changes within the segments, so that no offset counts.
        """
        spans, means = self.windows.spans, self.windows.means * ~self.is_unused
        is_quiet = ~self._is_out & ~covered(gaps, spans.mean(axis=1).astype(int))
        homes = np.searchsorted(self.recording.segments.spans[:, 1], spans[:, 0], "right")
        homes *= is_raw(self.recording.inst)  # from one epoch to the next, drift goes on
        later = np.arange(_DRIFT_LAG, len(spans))
        earlier = later - _DRIFT_LAG
        later = later[is_quiet[later] & is_quiet[earlier] & (homes[later] == homes[earlier])]
        later = later[:: len(later) // _MOST_DRIFTS + 1]
        changes = means[later] - means[later - _DRIFT_LAG]
        return changes.T @ changes / max(2 * len(changes), 1)

    def spans(self) -> list[tuple[int, int, str, tuple[str, ...]]]:
        """Return the start, the stop, the description and the channels of each faulty span."""
        windows, names = self.windows, self.recording.info.ch_names
        found = [(a, b, "BAD_gross", ()) for a, b in windows.runs(self.is_gross).tolist()]
        spans: list[tuple[int, int, str, tuple[str, ...]]] = list(found)
        for channel in set(np.flatnonzero(windows.faults.any(axis=0)).tolist()) - self.bad.keys():
            for kind in range(faults.GLITCH, faults.MARKED):
                label = "BAD_" + faults.KINDS[kind].replace(" ", "_")
                runs = windows.runs(windows.faults[:, channel] == kind).tolist()
                spans += [(start, stop, label, (names[channel],)) for start, stop in runs]
        return spans


def scan(
    segments: Segments,
    info: mne.Info,
    groups: list[Array],
    marked: list[tuple[int, float, float]],
    is_rereferenced: bool = False,
) -> Windows:
    """Find the plain faults. The user's ``marked`` spans are some, and a zero reference is none."""
    windows = faults.scan(segments, info["sfreq"], groups)
    if is_rereferenced or info["custom_ref_applied"]:
        windows.excuse_reference()
    for channel, start, stop in marked:
        windows.mark(channel, start, stop)
    return windows


def screen(recording: Recording) -> Screening:
    """Find the faults in every sample of a recording, filtered or not. Nothing in it changes."""
    if is_raw(recording.inst):
        recording = recording.without(find_padding(recording.segments))
    segments, info = recording.segments, recording.info
    groups = faults.sensor_groups(info.get_channel_types())
    windows = scan(segments, info, groups, marked_spans(recording.inst, info.ch_names))
    bad = judge(segments, windows, info, groups)
    shares, at_times = (windows.faults > 0).mean(axis=0), {}
    for channel in np.flatnonzero(shares >= QUARTER).tolist():
        kind, share = int(np.bincount(windows.faults[:, channel])[1:].argmax()) + 1, shares[channel]
        reason = faults.KINDS[max(kind, faults.NOISY)]
        if share > (_NEARLY_ALWAYS if kind >= faults.FLAT else 1 / 2):
            bad[channel] = reason if kind > faults.NOISY else bad.get(channel, reason)
        elif kind != faults.MARKED and channel not in bad:
            at_times[channel] = f"{reason} {share:.0%} of the time"
    is_unused = (shares > _UNUSED_SHARE) | _is_useless(windows, bad, groups)
    while windows.faults[:, ~is_unused].any(axis=1).mean() > _MOST_LOST:
        is_unused[(shares * ~is_unused).argmax()] = True
    if (~is_unused).sum() < min(2, len(is_unused)):
        raise ValueError(
            "Fewer than two channels hold a signal for most of the time. The others are flat, "
            "not finite or marked as bad."
        )
    gross = _gross(segments, windows, ~is_unused)
    return Screening(recording, windows, bad, at_times, is_unused, *gross)


def _is_useless(windows: Windows, bad: dict[int, str], groups: list[Array]) -> Array:
    """Tell which channels are bad, and more than a little noisy.

    A filter learns steady noise and weighs it, and a noisy Fp1 still sees the blinks best.
    """
    usual = np.median(some_of(windows.ranges), axis=0)
    is_bad = np.isin(range(len(usual)), list(bad))
    is_noisy = np.array([bad.get(one) == faults.KINDS[faults.NOISY] for one in range(len(usual))])
    is_mild = np.zeros_like(is_bad)
    for group in groups:
        if len(sound := group[~is_bad[group]]):
            is_mild[group] = usual[group] < 3 * np.median(usual[sound])
    return is_bad & ~(is_noisy & is_mild)


def is_high_passed(windows: Windows) -> bool:
    """Tell from the data, whatever their header says, whether they lack the slowest waves."""
    size = 2 * _DRIFT_LAG
    if (count := len(windows.spans) // size) < 2:
        return True
    levels = windows.means[: count * size].reshape(count, size, -1).transpose(0, 2, 1)
    taper = np.hanning(size + 2)[1:-1]
    moves = np.median(abs(np.diff(levels @ (taper / taper.sum()), axis=0)), axis=0)
    usual = np.median(some_of(windows.ranges), axis=0)
    return bool(np.median(moves / (usual + 1e-300)) < _SLOW)


def wild_samples(segments: Segments, windows: Windows) -> Array:
    """Return the brief spans in which most channels jump far, as when a packet is corrupt."""
    usual, spans = np.median(some_of(windows.ranges), axis=0) + 1e-300, [np.empty((0, 2), int)]
    is_large = 2 * (windows.ranges > _WILD * usual).sum(axis=1) > len(usual)
    for start, stop in windows.spans[is_large].tolist():
        block = np.nan_to_num(segments.read(start, stop), posinf=0, neginf=0)
        sizes = np.median(abs(block.T - np.median(block, axis=1)) / usual, axis=1)
        if (is_wild := sizes > _WILD / 3).mean() < _BRIEF / 2:
            spans.append(start + runs_of(is_wild))
    return np.vstack(spans)


def _gross(segments: Segments, windows: Windows, is_used: Array) -> tuple[Array, Array]:
    """Return the windows that are large on most channels, and in more than a blink's one map."""
    usual = np.median(some_of(windows.ranges), axis=0)
    is_used = is_used & (usual > 0)
    bursts = np.zeros((len(usual), len(usual)))
    if not is_used.any():
        return np.zeros(len(windows.spans), bool), bursts
    ratios = np.where(windows.faults[:, is_used], 1, windows.ranges[:, is_used] / usual[is_used])
    sizes = np.median(ratios, axis=1)
    is_gross = (ratios.max(axis=1) > _ENORMOUS) | (sizes == 0)

    def read(index: int) -> Array:
        block = segments.read(*windows.spans[index])
        block = np.where((is_used & (windows.faults[index] == 0))[:, np.newaxis], block, 0)
        return block - block.mean(axis=1, keepdims=True)

    for index in np.flatnonzero((sizes > _GROSS) & ~is_gross).tolist():
        waves = read(index)[is_used] / usual[is_used, np.newaxis]
        main = waves[np.vecdot(waves, waves).argmax()] @ waves.T @ waves
        waves -= np.outer(waves @ main, main) / max(main @ main, 1e-300)
        is_wild = sizes[index] > _WILD and (abs(main) > abs(main).max() / 2).mean() < _BRIEF
        is_gross[index] = is_wild or np.median(np.ptp(waves, axis=1)) > _GROSS
    is_gross = binary_dilation(is_gross, mask=sizes > _GROSS * 2 / 3, iterations=2)
    if is_high_passed(windows):  # the filter has spread what is huge over the windows around it
        is_huge = (windows.ranges > _SMEARED * usual) & is_used
        is_huge &= (is_gross | windows.faults[:, is_used].any(axis=1))[:, np.newaxis]
        channels = is_huge.any(axis=0)
        means = windows.means[:, channels] - np.median(windows.means[:, channels], axis=0)
        is_moved = (abs(means) > _MOVED * usual[channels]).any(axis=1) | (sizes > _GROSS * 2 / 3)
        # A ripple passes through zero beside where it is large.
        is_moved |= binary_dilation(
            (abs(means) > usual[channels]).any(axis=1) & ~is_huge.any(axis=1)
        )
        smeared = binary_dilation(is_huge.any(axis=1), iterations=_SMEAR, mask=is_moved)
        is_gross |= smeared & ~is_huge.any(axis=1)
    chosen = np.flatnonzero(is_gross)
    step = len(chosen) / max(len(some_of(chosen)), 1)
    for index in some_of(chosen).tolist():
        block = read(index)
        bursts += (
            block @ block.T * (step * min(1, _BURST_WEIGHT / max(np.mean(ratios[index] ** 2), 1)))
        )
    return is_gross, bursts / segments.n_samples


def bad_channels(screenings: Sequence[Screening]) -> dict[str, str]:
    """Return the reason for each channel that is bad in any run, by its name."""
    return {
        one.recording.info.ch_names[index]: reason
        for one in screenings
        for index, reason in sorted((one.bad | one.at_times).items())
    }


def annotate(screenings: Sequence[Screening]) -> mne.Annotations:
    """Return the faulty spans in the form that the recording takes; runs count end to end."""
    first = screenings[0].recording
    origin = first.inst.annotations.orig_time if is_raw(first.inst) else None
    offset = 0.0 if origin is None else first.inst.first_time
    rows = []
    for screening in screenings:
        recording, sfreq = screening.recording, screening.recording.info["sfreq"]
        for start, stop, label, names in screening.spans():
            onset, end = recording.seconds(start), recording.seconds(stop - 1) + 1 / sfreq
            rows.append((offset + onset, max(end - onset, (stop - start) / sfreq), label, names))
        offset += recording.duration
    onsets, durations, labels, channels = (
        zip(*sorted(rows), strict=True) if rows else ([], [], [], [])
    )
    return mne.Annotations(onsets, durations, labels, origin, channels if rows else None)


def finite(segments: Segments) -> Segments:
    """Return the same segments, with zeros for what is not finite."""
    return replace(segments, read=partial(_read_finite, segments))


def _read_finite(segments: Segments, start: int, stop: int) -> Array:
    return np.nan_to_num(segments.read(start, stop), posinf=0, neginf=0)
