"""The heartbeat: how to know it, and how to extract it."""

import numpy as np
from scipy.signal import find_peaks

from ..core.data.linalg import Array
from ..core.signal.events import locked_rows, robust_scores, upright, windows
from .context import Context, Found, Scene
from .findings import Verdict, all_of, any_of, criterion

_MAX_COMPONENTS = 3
_BEAT = (0.25, 0.45)  # seconds before and after the R peak
_LEAST_BEATS = 8


def find_beats(course: Array, context: Context) -> tuple[Array, Verdict]:
    """Return the samples of the sharp peaks in a time course, and how like a pulse they are."""
    sfreq = context.sfreq
    scores = upright(robust_scores(context.band(course, 6, 35)))
    size = min(int(2 * sfreq), len(scores))
    typical = np.median(scores[: len(scores) // size * size].reshape(-1, size).max(axis=1))
    beats, _ = find_peaks(scores, 0.55 * typical, distance=max(0.3 * sfreq, 1))
    stretches = np.searchsorted(context.lengths.cumsum(), beats, "right")
    intervals = np.diff(beats)[np.diff(stretches) == 0] / sfreq
    if len(intervals) < _LEAST_BEATS:
        return beats, Verdict(0, "too few beats in a row")
    period, height = np.median(intervals), np.median(scores[beats])
    steady = (abs(intervals / period - 1) < 0.2).mean() * min(
        len(beats) * period * sfreq / len(scores), 1
    )
    return beats, all_of(
        criterion(abs(np.log(period / 0.75)), 0.85, 0.4, f"{60 / period:.0f} peaks a minute"),
        criterion(steady, 0.65, 0.9, f"{steady:.0%} of them steady"),
        criterion(height, 3.5, 6, f"{height:.0f} SD high"),
    )


def _beats_of(lead: Array, context: Context) -> Array:
    return windows(
        find_beats(lead, context)[0], context.lengths, *np.multiply(_BEAT, context.sfreq)
    )


def _locked_share(course: Array, samples: Array, least: float, source: str) -> Verdict:
    """Measure the share of a course's variance that repeats with every beat."""
    if len(samples) < _LEAST_BEATS:
        return Verdict(0, f"too few beats in {source}")
    even, odd = course[samples[::2]].mean(axis=0), course[samples[1::2]].mean(axis=0)
    share = min(max((even * odd).mean() / course[samples].var(), 0), 1)
    return criterion(share, least, least + 0.3, f"{share:.0%} of it repeats with {source}")


def judge_heart(course: Array, pattern: Array, context: Context) -> Verdict:
    """Look for a course that follows an ECG lead, or else for a steady pulse from afar."""
    if leads := context.leads("ecg"):
        return any_of(
            *(_locked_share(course, _beats_of(c, context), 0.15, name) for name, c in leads.items())
        )
    _, pulse = find_beats(course, context)
    # A source in the brain is seen by few sensors, and one as far away as the heart by many.
    power = pattern[context.types == ("mag" if "mag" in context.types else context.types[0])] ** 2
    spread = power.sum() ** 2 / max(len(power) * (power**2).sum(), 1e-300)
    return all_of(pulse, criterion(spread, 0.22, 0.4, f"seen by {spread:.0%} of the sensors"))


def extract_heart(scene: Scene, lead: str | None = None) -> list[Found]:
    """Extract the directions of the beat-locked average, with or without a lead."""
    context = scene.context
    leads = {lead: context.channel(lead)} if lead else context.leads("ecg")
    pulse = None
    if leads:
        source = max(leads, key=lambda name: find_beats(leads[name], context)[1].score)
        reference = leads[source]
    else:
        rows = scene.free(np.vstack([scene.blind, scene.brisk]))
        if not len(rows := rows[rows.any(axis=1)]):
            return []
        reference, pattern, _ = scene.view(rows[scene.scores(judge_heart, rows).argmax()])
        pulse = judge_heart(reference, pattern, context)
        source = "the pulse"
        if not pulse.holds:
            return []
    samples = _beats_of(reference, context)
    if len(samples) < _LEAST_BEATS:
        return []
    found: list[Found] = []
    most = _MAX_COMPONENTS if leads or context.has_meg else 1
    for row, share in zip(*locked_rows(scene.data, samples, scene.taken), strict=True):
        # The first may be faint. One more is worth its loss of brain signal only if it is clear.
        least = 0.4 if found else max(0.08, 2.5 / len(samples))
        verdict = criterion(
            share, least, least + 0.3, f"{min(share, 1):.0%} of it repeats with {source}"
        )
        if not verdict.holds or len(found) == most or not scene.free(row).any():
            break
        found.append(scene.take(row, all_of(pulse, verdict) if pulse else verdict, len(found)))
    return found
