"""What a cleaning did to the artifacts, to the spectrum, and to an excerpt of the signal.

These are things to look at. Whether the cleaning is good is said by ``ica.quality_``.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from mne.defaults import DEFAULTS

from ...adapters.highpass import HIGHPASS
from ...adapters.recordings import is_raw
from ...artifacts.prepared import IMPLANTED
from ...artifacts.registry import ARTIFACTS
from ...core.data.linalg import Array
from ...core.data.segments import covered, spans_of
from ...core.signal.events import windows
from ...core.signal.filters import band_pass, power_spectrum
from ...ica.base import BaseICA
from .comparison import Comparison

EXCERPT_SECONDS = 8.0
LOWPASS = 35.0  # Hz, which keeps line noise off the averages
_EXCERPT_CHANNELS = 6
_PEAK_SECONDS = 0.1
_LEAST_EVENTS = 2
_MOST_EVENTS = 300
_HIGHEST = 200.0  # Hz


@dataclass(frozen=True)
class Onsets:
    """Samples of the comparison, and the signs that make the waves at them alike."""

    samples: Array
    signs: Array

    def thinned(self, most: int = _MOST_EVENTS) -> "Onsets":
        """Keep ``most`` at most, evenly spread."""
        step = max(-(-len(self.samples) // most), 1)
        return Onsets(self.samples[::step], self.signs[::step])


@dataclass(frozen=True)
class Curves:
    """Some channels of one type before and after, the most telling first."""

    rows: Array
    times: Array
    before: Array
    after: Array


class Evidence:
    """Measurements on a comparison. ``labels`` says which components hold which artifact."""

    def __init__(self, comparison: Comparison, ica: BaseICA, labels: dict[int, str]) -> None:
        self.comparison, self.ica, self.labels = comparison, ica, labels
        info, self.lengths = comparison.recording.info, comparison.recording.segments.lengths
        self.sfreq, self.types = float(info["sfreq"]), np.array(info.get_channel_types())
        self.sources = ica.filters_.astype(np.float32) @ comparison.before
        self.patterns = ica.patterns_
        self.is_sound = comparison.is_sound

    def unit(self, row: int) -> tuple[float, str]:
        """Return the factor from SI to a channel's usual unit, and that unit's name."""
        ch_type = self.types[row]
        ch_type = "eeg" if ch_type in IMPLANTED else ch_type
        return DEFAULTS["scalings"].get(ch_type, 1.0), DEFAULTS["units"].get(ch_type, "AU")

    def ranked(self, sizes: Array, among: Array | None = None) -> Array:
        """Return the channels of the type in which something is largest, the largest first."""
        rows = np.argsort(-sizes / self.ica.scales_, kind="stable")
        rows = rows[(self.is_sound if among is None else among)[rows]]
        return rows[self.types[rows] == self.types[rows[0]]]

    def _components(self, label: str) -> list[int]:
        """Return an artifact's components, the largest first."""
        sizes = np.linalg.norm(self.patterns.T / self.ica.scales_, axis=1)
        found = [index for index in self.labels if self.labels[index] == label]
        return sorted(found, key=lambda index: -sizes[index] * self.sources[index].std())

    @cached_property
    def events(self) -> dict[str, Onsets]:
        """The blinks, the saccades and the heartbeats that the verification found."""
        found = {
            label: self.onsets(rows[:, 0], rows[:, 1])
            for label, rows in self.comparison.quality.events.items()
            if self._components(label)
        }
        return {label: one for label, one in found.items() if len(one.samples) >= _LEAST_EVENTS}

    def onsets(self, wanted: Array, signs: Array) -> Onsets:
        """Return those of some samples of the recording that fall in the comparison."""
        timeline = self.comparison.timeline
        samples = np.searchsorted(timeline, wanted).clip(max=len(timeline) - 1)
        is_inside = timeline[samples] == wanted
        return Onsets(samples[is_inside], signs[is_inside])

    def around(self, events: Onsets, window: tuple[float, float]) -> tuple[Array, Array]:
        """Return the seconds from an event, and the samples of shape (events, times)."""
        earlier, later = np.multiply(window, self.sfreq)
        samples = windows(events.samples, self.lengths, earlier, later)
        return (np.arange(samples.shape[1]) - round(earlier)) / self.sfreq, samples

    @cached_property
    def averages(self) -> dict[str, Curves]:
        """The average of each artifact that has events."""
        return {label: self._average(label) for label in self.events}

    def _average(self, label: str) -> Curves:
        events = self.events[label].thinned()
        times, samples = self.around(events, ARTIFACTS[label].window or (0, 0))
        means = [
            [events.signs @ channel[samples] / len(samples) for channel in data]
            for data in (self.comparison.before, self.comparison.after)
        ]
        before, after = band_pass(np.array(means), np.r_[len(times)], self.sfreq, None, LOWPASS)
        # In an average of few events a rhythm elsewhere can be larger, so the map has a say.
        weights = abs(self.patterns[:, self._components(label)[0]]) / self.ica.scales_
        rows = self.ranked(weights * abs(before[:, abs(times) <= _PEAK_SECONDS]).max(axis=1))
        return Curves(rows, times, before[rows], after[rows])

    def spectrum(self, signals: Array) -> tuple[Array, Array]:
        """Return the frequencies that are drawn, and the power of each row there."""
        power = []
        for rows in np.array_split(signals, -(-len(signals) // 16)):
            # In single precision, the squares of MEG's SI values would underflow.
            scale = abs(rows).max() or 1
            freqs, density = power_spectrum(rows / scale, self.lengths, self.sfreq)
            power.append(density * np.float64(scale) ** 2)
        shown = (freqs >= HIGHPASS) & (freqs <= _HIGHEST) & (freqs < freqs[-1])
        return freqs[shown], np.vstack(power)[:, shown]

    @cached_property
    def spectra(self) -> tuple[Array, Array]:
        """The frequencies, and the power before and after as (2, channels, frequencies)."""
        freqs, before = self.spectrum(self.comparison.before)
        return freqs, np.array([before, self.spectrum(self.comparison.after)[1]])

    def window_at(self, centre: int, spans: Array | None = None) -> slice:
        """Return the samples of an excerpt around a sample, within its segment or its span."""
        spans = spans_of(self.lengths) if spans is None else spans
        first, last = spans[min(int(np.searchsorted(spans[:, 1], centre, "right")), len(spans) - 1)]
        size = min(int(EXCERPT_SECONDS * self.sfreq), last - first)
        start = int(np.clip(centre - size // 2, first, last - size))
        return slice(start, start + size)

    def clock(self, samples: Array) -> tuple[int | None, Array]:
        """Return the epoch, if any, and the seconds of the recording's consecutive samples."""
        inst = self.comparison.recording.inst
        if is_raw(inst):
            return None, samples / self.sfreq
        epochs, samples = np.divmod(samples, len(inst.times))
        return int(epochs[0]), inst.times[samples]

    def excerpt(self) -> tuple[int | None, Curves]:
        """Return the seconds around a typical artifact, with the most changed channel first."""
        comparison, window = self.comparison, self.window_at(self._telling_sample())
        before, after = comparison.before[:, window], comparison.after[:, window]
        # Where nothing has changed, the largest activity shows what was missed.
        change = before - after if (before != after).any() else before
        rows = spread(self.ranked(abs(change).max(axis=1)))
        epoch, times = self.clock(comparison.timeline[window])
        return epoch, Curves(rows, times, before[rows], after[rows])

    def typical(self, course: Array, events: Array) -> int:
        """Return an event of middling size, away from its segment's ends if there is one."""
        lengths = self.lengths
        margin = min(int(self.sfreq), (lengths.max() - 1) // 4)
        inner = spans_of(lengths)[lengths > 2 * margin] + np.array([margin, -margin])
        events = events[is_roomy] if (is_roomy := covered(inner, events)).any() else events
        return int(events[abs(course[events]).argsort()[len(events) // 2]])

    def extremes(self, course: Array, count: int) -> Array:
        """Return the peaks of the ``count`` seconds in which a course is largest, in order."""
        size = min(max(int(self.sfreq), 1), len(course))
        seconds = abs(course[: len(course) // size * size]).reshape(-1, size)
        largest = np.sort(seconds.max(axis=1).argsort()[-count:])
        return largest * size + seconds[largest].argmax(axis=1)

    def _telling_sample(self) -> int:
        """Return a typical artifact of those removed, or else a peak of the largest activity."""
        for label, average in self.averages.items():
            if {*self._components(label)} & {*self.ica.exclude}:
                channel = self.comparison.before[average.rows[0]]
                return self.typical(channel, self.events[label].samples)
        if self.ica.exclude:
            course = self.sources[min(self.ica.exclude)]
        else:
            course = self.comparison.before[self.ranked(self.spectra[1][0].sum(axis=1) ** 0.5)[0]]
        return self.typical(course, self.extremes(course, 5))


def spread(rows: Array) -> Array:
    """Choose a few of the ranked channels: the first, the last, and most near the first."""
    ranks = np.linspace(0, 1, min(_EXCERPT_CHANNELS, len(rows)))
    spare = len(rows) - len(ranks)
    return rows[np.arange(len(ranks)) + np.round(spare * ranks**2).astype(int)]
