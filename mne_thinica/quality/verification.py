"""What a removal leaves of an artifact, and what it does to everything else.

Maps and filters are on the sensors, each in units of its type's scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.data.linalg import Array
from ..core.data.segments import covered
from ..core.data.whitened import Whitened
from ..core.signal.filters import frames
from ..core.tica.guided import Background

ALPHA = (8, 13)
_HIGHEST = 20  # Hz
_FRAMES = 160
_FOLDS = 4
_STRONG = 0.6  # of the largest channel; an artifact is measured on those that reach it
_MOST_PARTS, _LEAST_IN_PART = 6, 4


@dataclass(frozen=True)
class Events:
    """An artifact's occurrences.

    Attributes
    ----------
    samples : array of int, shape (n_events,)
        Where they are.
    waves : array, shape (n_events, n_channels, n_points)
        The sensors around each, turned to point the same way.
    votes : array, shape (n_events, n_channels)
        Each event's weight in an average, which is 0 in a channel that was faulty then.
    n_found : int
        How many there were, of which these may be an even sample.
    """

    samples: Array
    waves: Array
    votes: Array
    n_found: int

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, chosen: Array | slice) -> "Events":
        return replace(
            self, samples=self.samples[chosen], waves=self.waves[chosen], votes=self.votes[chosen]
        )

    @cached_property
    def shares(self) -> Array:
        """The votes, adding up to one in each channel."""
        return (self.votes / np.maximum(self.votes.sum(axis=0), 1e-300)).astype(self.waves.dtype)

    @cached_property
    def average(self) -> Array:
        """The event-locked average, of shape (n_channels, n_points)."""
        return np.einsum("ec,ect->ct", self.shares, self.waves).astype(float)

    def noise(self, is_used: Array) -> float:
        """Return the RMS of what does not repeat, in a usual channel and a usual event."""
        waves = self.waves[:: len(self) // 32 + 1, is_used] - self.average[is_used]
        return float(np.median(waves.std(axis=2)))

    def strong(self, is_used: Array) -> Array:
        """Return the channels on which the artifact is large."""
        sizes = np.linalg.norm(self.average, axis=1) * is_used
        return np.flatnonzero(sizes >= _STRONG * sizes.max())


def _powers(
    events: Events, patterns: Array, filters: Array, channels: Array
) -> tuple[Array, Array]:
    """Return the power of the average before and after a removal, without that of its noise."""
    shares, dtype = events.shares[:, channels], events.waves.dtype
    pairs = np.maximum(1 - (shares.astype(float) ** 2).sum(axis=0), 1e-9)

    def repeating(waves: Array) -> Array:
        average = np.einsum("ec,ect->ct", shares, waves).astype(float)
        return (
            np.vecdot(average, average) - (shares**2 * np.vecdot(waves, waves)).sum(axis=0)
        ) / pairs

    waves = events.waves[:, channels]
    before = repeating(waves)
    waves -= patterns[channels].astype(dtype) @ (filters.astype(dtype) @ events.waves)
    return before, repeating(waves)


def share_left(events: Events, patterns: Array, filters: Array, is_used: Array) -> float:
    """Return the share of an artifact's average wave that a removal leaves where it is large."""
    return _ratio(*_powers(events, patterns, filters, events.strong(is_used)))


def plain_left(events: Events, patterns: Array, filters: Array, is_used: Array) -> float:
    """Do as :func:`share_left`, with the noise of the average, which may hide what is left."""
    average, channels = events.average, events.strong(is_used)
    after = average[channels] - patterns[channels] @ (filters @ average)
    return _ratio(average[channels] ** 2, after**2)


def _ratio(before: Array, after: Array) -> float:
    return float(np.clip(after.sum() / before.sum(), 0, 1) ** 0.5) if before.sum() > 0 else 1.0


def held_out_left(events: Events, patterns: Array, is_own: Array, background: Background) -> float:
    """Do as :func:`share_left`, with the patterns ``is_own`` learnt on the other events."""
    filters = background.filters(patterns)
    if len(events) < 4 or not is_own.any():
        return share_left(events, patterns, filters, background.is_used)
    channels = events.strong(background.is_used)
    halves, powers = (events[::2], events[1::2]), []
    for learnt, tested in (halves, halves[::-1]):
        others = patterns[:, ~is_own] @ filters[~is_own] @ learnt.average
        again = patterns.copy()
        again[:, is_own] = (learnt.average - others) @ np.linalg.pinv(
            filters[is_own] @ learnt.average
        )
        powers.append(_powers(tested, again, background.filters(again), channels))
    return _ratio(*np.sum(powers, axis=0))


def held_out_share(events: Events, stopped: Array, background: Background) -> float:
    """Return the share of a source that repeats with events on which its filter was not learnt.

    The source is the best one, of those that hold nothing of the patterns ``stopped``. The
    average of noise has a best source too, but there this share is about zero.
    """
    whitener = background.whitener
    whitener = whitener - whitener @ stopped @ background.filters(stopped)
    folds = np.arange(len(events)) % min(len(events), _FOLDS)
    shares = []
    for fold in np.unique(folds):
        learnt, tested = whitener @ events[folds != fold].average, events[folds == fold]
        wave = np.linalg.eigh(learnt.T @ learnt)[1][:, -1]
        waves = (learnt @ wave @ whitener).astype(tested.waves.dtype) @ tested.waves
        weights = tested.votes[:, background.is_used.argmax()]
        sizes = weights @ (waves @ wave) / weights.sum()
        shares.append(
            sizes * abs(sizes) / max(weights @ np.vecdot(waves, waves) / weights.sum(), 1e-300)
        )
    return float(max(np.mean(shares) - 2 * np.std(shares) / len(shares) ** 0.5, 0))


def worst_part(
    events: Events, patterns: Array, filters: Array, is_used: Array
) -> tuple[float, int, Events]:
    """Return the most that is surely left on any channel in any part of the time, and where."""
    channels, worst = np.flatnonzero(is_used), (0.0, 0, events)
    count = min(len(events) // _LEAST_IN_PART, _MOST_PARTS)
    for part in (events[rows] for rows in np.array_split(np.arange(len(events)), max(count, 1))):
        # Each event's size in each channel, along the wave where it is largest.
        wave = part.average[channels][np.linalg.norm(part.average[channels], axis=1).argmax()]
        before = part.waves @ (wave / max(wave @ wave, 1e-300)).astype(part.waves.dtype)
        sizes = before[:, channels] - before @ filters.T @ patterns[channels].T
        sure = (
            abs(sizes.mean(axis=0))
            - (2 + 6 / len(part)) * sizes.std(axis=0) / max(len(part) - 1, 1) ** 0.5
        )
        if sure.max() > worst[0]:
            worst = float(sure.max()), int(channels[sure.argmax()]), part
    return worst


class Spectra:
    """The sensors in frames of a second, by which the side effects of a removal are measured."""

    def __init__(self, data: Whitened, mixing: Array, sfreq: float) -> None:
        samples = frames(data.lengths, int(sfreq), _FRAMES)
        self.spans, size = samples[:, [0, -1]], samples.shape[1]
        self.freqs = np.tile(np.arange(1, _HIGHEST + 1), 2)
        phases = 2 * np.pi * np.outer(np.arange(size), self.freqs[:_HIGHEST] / sfreq)
        basis = np.c_[np.cos(phases), np.sin(phases)] * np.hanning(size + 2)[1:-1, np.newaxis]
        basis = (basis / size).astype(data.z.dtype)
        amplitudes = np.array([data.z[:, first : first + size] @ basis for first in samples[:, 0]])
        self.amplitudes = mixing.astype(data.z.dtype) @ amplitudes

    def between(self, busy: Array, low: float = 1, high: float = _HIGHEST) -> Array:
        """Return a band's amplitudes in the frames whose middle is outside the ``busy`` spans."""
        is_quiet = ~covered(busy, self.spans.mean(axis=1).astype(int))
        chosen = self.amplitudes[is_quiet] if is_quiet.sum() >= 8 else self.amplitudes
        return np.hstack(chosen[..., (self.freqs >= low) & (self.freqs <= high)]).astype(float)

    def growth(self, patterns: Array, filters: Array) -> Array:
        """Return the factor by which a removal changes each channel's RMS at 1 to 20 Hz."""
        before, dtype = self.amplitudes, self.amplitudes.dtype
        after = before - patterns.astype(dtype) @ (filters.astype(dtype) @ before)
        before, after = (np.einsum("fct,fct->c", one, one).astype(float) for one in (before, after))
        return np.sqrt(
            np.divide(
                after, before, out=np.ones_like(before), where=before > 1e-6 * np.median(before)
            )
        )


def power_change(amplitudes: Array, patterns: Array, filters: Array, channels: Array) -> float:
    """Return the relative change that a removal makes to the power of some channels."""
    before = amplitudes[channels]
    after = before - patterns[channels] @ (filters @ amplitudes)
    changes = np.vecdot(after, after) / np.maximum(np.vecdot(before, before), 1e-300) - 1
    return float(changes[before.any(axis=1)].mean()) if before.any() else 0.0
