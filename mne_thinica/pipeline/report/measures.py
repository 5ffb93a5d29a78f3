"""What a cleaning did: to the artifacts, to the spectrum, and to a stretch of the signal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...adapters.recordings import is_raw
from ...artifacts.context import Context
from ...artifacts.detection import JUDGES
from ...artifacts.eyes import find_blinks, find_saccades
from ...artifacts.findings import Verdict
from ...artifacts.heart import find_beats
from ...core.data.linalg import Array
from ...core.data.segments import covered, spans_of
from ...core.signal.events import windows
from ...core.signal.filters import band_pass, power_spectrum
from .comparison import Comparison

ALPHA = (8.0, 13.0)
# Seconds before and after an event, and the low-pass in Hz that keeps line noise off its average.
_AVERAGING = {"blink": (0.4, 0.6, 20.0), "saccade": (0.3, 0.5, 20.0), "ecg": (0.25, 0.45, 35.0)}
_PEAK_SECONDS = 0.1
_LEAST_EVENTS = 2
_MOST_EVENTS = 300
_MOST_JUDGED = 12
_STRETCH_SECONDS = 8.0
_STRETCH_CHANNELS = 6


@dataclass(frozen=True)
class Average:
    """An artifact's locked average on the channels of one type, the one with the peak first.

    ``left`` is the share of that peak that stays. ``stands_out`` tells whether what stays is both
    more than chance and large beside the cleaned signal.
    """

    kind: str
    events: Array
    rows: Array
    times: Array
    before: Array
    after: Array
    left: float
    stands_out: bool


@dataclass(frozen=True)
class Stretch:
    """A few seconds of a few channels, and the annotations that begin in them."""

    rows: Array
    times: Array
    before: Array
    after: Array
    epoch: int | None
    marks: list[tuple[float, str]]


class Evidence:
    """Measurements on a comparison. ``directions`` are the sensors', NaN where unknown."""

    def __init__(self, comparison: Comparison, ica: Any, directions: Array) -> None:
        self.comparison, self.ica = comparison, ica
        self.context = Context(comparison.recording, ica.scales_)
        self.is_posterior = directions[:, 1] < -0.7
        self._filters = ica.filters_.astype(np.float32)
        self._maps = ica.patterns_.T / ica.scales_

    def _source(self, index: int) -> Array:
        return (self._filters[index] @ self.comparison.before).astype(float)

    @cached_property
    def opinions(self) -> dict[int, tuple[str, Verdict]]:
        """The artifact that each removed component is most like, if no detector has named it."""
        named = {index for kind in JUDGES for index in self.ica.labels_.get(kind, [])}
        opinions = {}
        for index in sorted(set(self.ica.exclude) - named)[:_MOST_JUDGED]:
            view = self._source(index), self._maps[index], self.context
            if view[0].any() and self.context.lengths.sum() > 2 * self.context.sfreq:
                verdicts = {kind: judge(*view) for kind, judge in JUDGES.items()}
                opinions[index] = max(verdicts.items(), key=lambda pair: pair[1].score)
        return opinions

    def components_of(self, kind: str) -> list[int]:
        """Return the components that hold an artifact, by their label or by their looks."""
        alike = [i for i, (name, one) in self.opinions.items() if name == kind and one.holds]
        return [*self.ica.labels_.get(kind, []), *alike]

    @cached_property
    def averages(self) -> list[Average]:
        """The averages of the blinks, the saccades and the heartbeats that the sample holds."""
        found = {kind: self._events(kind) for kind in _AVERAGING}
        return [self._average(k, *found[k]) for k in found if len(found[k][0]) >= _LEAST_EVENTS]

    def _events(self, kind: str) -> tuple[Array, Array]:
        """Return the events' samples, and the signs that make them alike."""
        courses = [self._source(index) for index in self.components_of(kind)[:1]]
        events = np.empty(0, int)
        if kind == "ecg":
            leads = [find_beats(lead, self.context) for lead in self.ecg_leads]
            pulses = [beats for beats, verdict in leads if verdict.holds]
            events = [*pulses, *(find_beats(c, self.context)[0] for c in courses), events][0]
        elif courses and kind == "blink":
            events = find_blinks(courses[0], self.context)[0]
        elif courses:
            events, velocity = find_saccades(courses[0], self.context)
            return events, np.sign(velocity[events])
        return events, np.ones(len(events))

    @cached_property
    def ecg_leads(self) -> list[Array]:
        """The channels that are ECG by their type or by their name."""
        retyped = getattr(self.ica, "retyped_", {})
        present = self.comparison.recording.inst.ch_names
        names = [name for name in retyped if retyped[name] == "ecg" and name in present]
        return [*self.context.leads("ecg").values(), *map(self.context.channel, names)]

    def _average(self, kind: str, events: Array, signs: Array) -> Average:
        step, sfreq = -(-len(events) // _MOST_EVENTS), self.context.sfreq
        events, signs = events[::step], signs[::step]
        earlier, later, lowpass = _AVERAGING[kind]
        samples = windows(events, self.context.lengths, earlier * sfreq, later * sfreq)
        times = (np.arange(samples.shape[1]) - round(earlier * sfreq)) / sfreq
        means = [
            [signs @ channel[samples] / len(events) for channel in data]
            for data in (self.comparison.before, self.comparison.after)
        ]
        before, after = band_pass(np.array(means), np.r_[len(times)], sfreq, None, lowpass)
        sizes = abs(before) * (abs(times) <= _PEAK_SECONDS)
        # In an average of few events a rhythm elsewhere can be larger, so the map has a say.
        weights = abs(self._maps[found]).max(axis=0) if (found := self.components_of(kind)) else 1
        rows = self._ranked(weights * sizes.max(axis=1))
        peak = rows[0], sizes[rows[0]].argmax()
        left = abs(after[peak] / before[peak]) if before[peak] else 0.0
        spread = self.context.band(self.comparison.after[rows[0]], None, lowpass).std()
        stands_out = abs(after[peak]) > spread * max(1, 4 / len(events) ** 0.5)
        return Average(kind, events, rows, times, before[rows], after[rows], left, stands_out)

    def _ranked(self, sizes: Array) -> Array:
        """Return the channels of the type in which something is largest, the largest first."""
        rows = np.argsort(-sizes / self.ica.scales_, kind="stable")
        return rows[self.context.types[rows] == self.context.types[rows[0]]]

    @cached_property
    def spectra(self) -> tuple[Array, Array]:
        """The frequencies, and the power before and after as (2, channels, frequencies)."""
        scales = self.ica.scales_[:, np.newaxis]
        power = []
        for data in (self.comparison.before, self.comparison.after):
            # In single precision, the squares of MEG's SI values would underflow.
            for rows in np.array_split(np.arange(len(data)), -(-len(data) // 16)):
                scaled = data[rows] / scales[rows].astype(np.float32)
                freqs, density = power_spectrum(scaled, self.context.lengths, self.context.sfreq)
                power.append(density)
        return freqs, np.vstack(power).reshape(2, len(scales), -1) * scales**2

    @cached_property
    def alpha_change(self) -> float | None:
        """The median change in alpha power: at the back of the head, or else on all channels."""
        freqs, power = self.spectra
        before, after = power[..., (freqs >= ALPHA[0]) & (freqs <= ALPHA[1])].sum(axis=2)
        rows = (before > 0) & (self.is_posterior | ~self.is_posterior.any())
        return float(np.median(after[rows] / before[rows]) - 1) if rows.any() else None

    @cached_property
    def line_noise(self) -> tuple[float, float]:
        """The mains frequency that holds most of the cleaned data's power, and its share."""
        freqs, power = self.spectra
        density = (power[1] / self.ica.scales_[:, np.newaxis] ** 2).sum(axis=0)
        shares = {
            line: float(density[abs(freqs - line) <= 1].sum() / (density.sum() or 1))
            for line in (50.0, 60.0)
        }
        return max(shares.items(), key=lambda pair: pair[1])

    @cached_property
    def stretch(self) -> Stretch:
        """The seconds around a typical artifact, from the most changed channel to the least."""
        comparison, sfreq = self.comparison, self.context.sfreq
        centre, spans = self._telling_sample(), spans_of(self.context.lengths)
        home = np.searchsorted(spans[:, 1], centre, "right")
        size = min(int(_STRETCH_SECONDS * sfreq), self.context.lengths[home])
        start = np.clip(centre - size // 2, spans[home, 0], spans[home, 1] - size)
        before, after = (x[:, start : start + size] for x in (comparison.before, comparison.after))
        rows = self._ranked(abs(before - after).max(axis=1))
        ranks = np.linspace(0, 1, min(_STRETCH_CHANNELS, len(rows)))
        spare = len(rows) - len(ranks)
        rows = rows[np.arange(len(ranks)) + np.round(spare * ranks**2).astype(int)]
        inst = comparison.recording.inst
        samples = comparison.recording.segments.spans[home, 0] + start - spans[home, 0]
        samples = samples + np.arange(size)
        if not is_raw(inst):
            epochs, samples = np.divmod(samples, len(inst.times))
            return Stretch(rows, inst.times[samples], before[rows], after[rows], epochs[0], [])
        times, onsets = samples / sfreq, inst.annotations.onset - inst.first_time
        inside = np.flatnonzero((onsets >= times[0]) & (onsets < times[-1]))
        marks = [(onsets[index], str(inst.annotations.description[index])) for index in inside]
        return Stretch(rows, times, before[rows], after[rows], None, marks)

    def _telling_sample(self) -> int:
        """Return an event of middling size, or else the peak of a removed component."""
        lengths = self.context.lengths
        margin = min(int(self.context.sfreq), (lengths.max() - 1) // 4)
        inner = spans_of(lengths)[lengths > 2 * margin] + np.array([margin, -margin])
        is_roomy = covered(inner, np.arange(lengths.sum()))
        for average in self.averages:
            if len(events := average.events[is_roomy[average.events]]):
                sizes = abs(self.comparison.before[average.rows[0], events])
                return int(events[sizes.argsort()[len(events) // 2]])
        if self.ica.exclude:
            return int((abs(self._source(min(self.ica.exclude))) * is_roomy).argmax())
        return int(np.flatnonzero(is_roomy)[is_roomy.sum() // 2])
