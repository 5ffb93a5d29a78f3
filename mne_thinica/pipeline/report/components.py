"""What a reviewer needs to decide on each component: its size, its rhythm and its events."""

from dataclasses import dataclass, replace

import numpy as np

from ...adapters.recordings import is_raw
from ...adapters.text import counted
from ...artifacts.registry import noun
from ...core.data.linalg import Array
from ...viz.components import PanelAxes, Panels, draw_panels
from ..description.words import Peak, describe_activity, peak_rows, spectral_peak
from .measures import EXCERPT_SECONDS, Evidence, Onsets
from .text import amount

_WINDOW = (0.4, 0.6)  # seconds before and after an event
_STEP_SECONDS = 0.06
_MOST_ROWS = 80
_N_PEAKS = 20
_N_PARTS = 100
_TASK = "task event"


@dataclass(frozen=True)
class Portrait:
    """A component's activity, events and size in words, each panel's caption, and the panels."""

    peak: Peak
    activity: str
    headline: str
    size: str
    captions: tuple[str, ...]
    picture: str = ""


def portraits(evidence: Evidence, onsets: dict[str, Array]) -> list[Portrait]:
    """Measure and draw every component, as it appears on the channel where it is largest."""
    comparison, sfreq = evidence.comparison, evidence.sfreq
    freqs, power = evidence.spectrum(evidence.sources)
    if len(freqs) < 2:
        return []
    inst, n_samples = comparison.recording.inst, comparison.originals[0].n_samples
    parts = comparison.timeline * _N_PARTS // n_samples
    parts, firsts = np.unique(parts, return_index=True)
    longest = min(int(EXCERPT_SECONDS * sfreq), evidence.lengths.max())
    shared = PanelAxes(
        np.arange(longest) / sfreq,
        (parts + 0.5) / _N_PARTS * (n_samples / sfreq if is_raw(inst) else len(inst.events)),
        freqs,
        evidence.around(Onsets(np.zeros(1, int), np.ones(1)), _WINDOW)[0],
    )
    known = {noun(label): events for label, events in evidence.events.items()}
    known |= _task_events(evidence, onsets)
    measured = [
        _measure(evidence, index, row, known, firsts, power[index])
        for index, row in enumerate(peak_rows(evidence.patterns, evidence.ica.scales_))
    ]
    pictures = draw_panels([panels for panels, _ in measured], shared)
    return [replace(one, picture=url) for (_, one), url in zip(measured, pictures, strict=True)]


def _measure(
    evidence: Evidence, index: int, row: int, known: dict[str, Onsets], firsts: Array, power: Array
) -> tuple[Panels, Portrait]:
    """Return a component's panels and its words. ``firsts`` begin the parts of the recording."""
    comparison, name = evidence.comparison, evidence.ica.ch_names[row]
    gain, (factor, unit) = evidence.patterns[row, index], evidence.unit(row)
    course, own = gain * evidence.sources[index].astype(float), noun(evidence.labels.get(index, ""))
    kind, events = _locking(evidence, course, own, known)
    trials = _trials(evidence, course, events.thinned(_MOST_ROWS))
    typical = evidence.extremes(course, 5)
    headline = f"Peaks of about {amount(factor * np.median(abs(course[typical])), unit)} at {name}"
    if kind == own:
        wave, typical = np.median(trials, axis=0), events.samples
        height = factor * _height(wave, evidence.around(events, _WINDOW)[0])
        headline = f"{counted(len(typical), own)} of about {amount(height, unit)} at {name}"
    channel = comparison.before[row].astype(float)
    share = max(1 - (channel - course).var() / channel.var(), 0) if channel.var() else 0
    size = f"{amount(factor * course.std(), unit)} RMS, {share:.0%} of that channel's variance."
    window = evidence.window_at(evidence.typical(course, typical))
    epoch, times = evidence.clock(comparison.timeline[window])
    when = f"from {times[0]:.0f} s" if epoch is None else f"in epoch {epoch}"
    captions = (
        f"At {name}, {when}; ±{amount(factor * abs(course[window]).max(), unit)}",
        f"Peaks, up to {amount(factor * abs(course).max(), unit)}",
        f"Spectrum; grey is {name}",
        f"Around {counted(len(trials), kind)}",
    )
    spectra = np.array([evidence.spectra[1][0, row], gain**2 * power])
    panels = Panels(course[window], np.maximum.reduceat(abs(course), firsts), spectra, trials)
    peak = spectral_peak(evidence.spectra[0], power, len(course) / evidence.sfreq)
    activity = describe_activity(peak, evidence.patterns[:, index], evidence.ica.info, row)
    return panels, Portrait(peak, activity, headline, size, captions)


def _height(wave: Array, lags: Array) -> float:
    """Return a peak's height above its beginning, or a step's from one side to the other."""
    peak = abs(wave - wave[: len(wave) // 4 + 1].mean()).max()
    return float(max(peak, np.ptp(wave[abs(lags) <= _STEP_SECONDS])))


def _task_events(evidence: Evidence, onsets: dict[str, Array]) -> dict[str, Onsets]:
    """Return the events of all conditions that fall in the sample, one condition after another."""
    wanted = np.concatenate([np.empty(0, int), *onsets.values()])
    found = evidence.onsets(wanted, np.ones(len(wanted)))
    return {_TASK: found} if len(found.samples) > 1 else {}


def _trials(evidence: Evidence, course: Array, events: Onsets) -> Array:
    """Return a course around each event, with zeros beyond the event's segment."""
    samples = evidence.around(events, _WINDOW)[1]
    is_inside = np.gradient(samples, axis=1) > 0
    return events.signs[:, np.newaxis] * course[samples] * is_inside


def _locking(
    evidence: Evidence, course: Array, own: str, known: dict[str, Onsets]
) -> tuple[str, Onsets]:
    """Choose the events to draw a course around.

    They are those of its label, else those with which it clearly repeats, which shows the rest
    of a blink or a response to the task, else its own largest peaks.
    """
    if own in known:
        return own, known[own]
    margins = {}
    for kind, events in known.items():
        trials = _trials(evidence, course, events.thinned())
        repeating = (trials[::2].mean(axis=0) * trials[1::2].mean(axis=0)).mean()
        margins[kind] = repeating - (0.02 + 2 / len(trials)) * trials.var()  # beyond chance
    if margins and margins[best := max(margins, key=margins.__getitem__)] > 0:
        return best, known[best]
    peaks = evidence.extremes(course, _N_PEAKS)
    return "large peak", Onsets(peaks, np.sign(course[peaks]))
