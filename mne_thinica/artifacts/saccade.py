"""Saccades, sideways and vertical. Each step is judged by itself, and then those that pass."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.constants import kilo
from scipy.ndimage import correlate1d, median_filter
from scipy.signal import find_peaks

from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import covered
from ..core.signal.events import robust_scores, windows
from . import eyes, origin
from .detections import Detection, Detections
from .events import Events, cut_events
from .evidence import weigh
from .eyes import Candidate, Judged, Kind, Peaks
from .findings import Verdict
from .prepared import Prepared

_STEP = 0.08  # seconds on either side of a step, over which it is measured
_REACH = 0.2  # seconds on either side that it fills


def _peaks(prepared: Prepared, sideways: bool, course: Array, pattern: Array) -> Peaks:
    """Return the steps between the blinks, each with its shape and the origin of its map."""
    sfreq, size = prepared.sfreq, max(round(_STEP * prepared.sfreq), 1)
    kernel = np.sin(np.pi * np.arange(-size, size + 1) / (size + 1)) / size
    changes = correlate1d(course, kernel)
    steps, joins = robust_scores(changes), np.r_[0, prepared.lengths.cumsum()][:, np.newaxis]
    steps[np.clip(joins + np.arange(-size, size + 1), 0, len(steps) - 1)] = 0
    samples = find_peaks(abs(steps), eyes.LEAST_HEIGHT, distance=max(_REACH * sfreq, 1))[0]
    samples = samples[~covered(prepared.blinks, samples)]
    maps = prepared.maps(samples, kernel) * np.sign(steps[samples, np.newaxis])
    features = _shapes(prepared, course, samples, changes[samples]) | {
        "vertical": float(not sideways)
    }
    features |= origin.of_maps(prepared, maps, pattern, sideways=sideways)
    return Peaks(samples, steps[samples], maps, features)


def _shapes(prepared: Prepared, course: Array, samples: Array, sizes: Array) -> dict[str, Any]:
    """Measure each step: a spike comes back at once, a slow wave rises slowly, a glance holds."""
    stride = max(int(prepared.sfreq / (3 * eyes.HIGHEST)), 1)
    smooth, size = (
        prepared.band(course, None, eyes.HIGHEST),
        max(round(_STEP * prepared.sfreq / stride), 1),
    )
    around = windows(samples, prepared.lengths, 2 * size * stride, 2 * size * stride)[:, ::stride]
    waves, noise = smooth[around] / sizes[:, np.newaxis], np.median(abs(np.diff(smooth[::stride])))
    # A running median keeps a step whole, and takes a spike away.
    steps = median_filter(waves, (1, size | 1), mode="nearest")
    return {
        "spike": abs(waves - steps)[:, size:-size].max(axis=1) - 3 * noise / abs(sizes),
        "rise_ms": kilo
        * stride
        / prepared.sfreq
        / np.diff(steps[:, size:-size]).max(axis=1).clip(1e-12),
        "range": np.ptp(steps, axis=1),
        "held": steps[:, -size:].mean(axis=1) - steps[:, :size].mean(axis=1),
    }


def kind(prepared: Prepared, *, sideways: bool) -> Kind:
    """Return how to find sideways glances, or vertical ones."""
    return Kind("saccade event", partial(_peaks, prepared, sideways))


def cut(prepared: Prepared, samples: Array, weights: Array) -> Events:
    """Cut out the saccades at these samples."""
    return cut_events(prepared, samples, weights, (_REACH, _REACH), eyes.HIGHEST)


def judged(prepared: Prepared, candidate: Candidate, *, sideways: bool) -> Judged:
    """Weigh the steps that have passed, and the map of their average."""
    samples, pattern = candidate.samples, candidate.pattern
    if len(samples) < 2:
        return Judged(candidate, {}, Verdict(0, "no recurring steps"))
    features = {
        **origin.of_maps(prepared, pattern, pattern, sideways=sideways, n_events=len(samples)),
        **origin.of_leads(prepared, candidate.course, pattern, samples, _REACH),
    }
    if not features:
        return Judged(candidate, {}, Verdict(0, "no positions or EOG to show where it comes from"))
    features |= eyes.shared_features(prepared, candidate)
    features |= {
        "event_odds": np.median(candidate.odds[candidate.is_event]),
        "vertical": not sideways,
    }
    return Judged(candidate, features, weigh("saccade", features))


def _as_component(prepared: Prepared, course: Array, pattern: Array) -> Judged:
    """Judge a component's glances as sideways and as vertical, and return the likelier."""
    ways = []
    for sideways in (True, False):
        own = eyes.examine(
            prepared, kind(prepared, sideways=sideways), course, prepared.transients.sized(pattern)
        )
        ways.append(judged(prepared, eyes.with_map(prepared, own, pattern), sideways=sideways))
    return max(ways, key=lambda one: one.verdict.score)


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component holds glances."""
    return _as_component(prepared, course, pattern).verdict


def find_events(course: Array, pattern: Array, prepared: Prepared) -> tuple[Array, Array]:
    """Return the samples at which a component's gaze jumps, and the signs of the steps."""
    candidate = _as_component(prepared, course, pattern).candidate
    return candidate.samples, np.sign(candidate.heights)


def proposals(
    prepared: Prepared, person: int, stopped: Array, *, sideways: bool
) -> Iterator[Judged]:
    """Follow the model of a person's eyes, and the leads."""
    for start in eyes.guesses(prepared, person, sideways=sideways):
        candidate = eyes.follow(prepared, kind(prepared, sideways=sideways), start, stopped)
        yield judged(prepared, candidate, sideways=sideways)


def beside_blinks(prepared: Prepared, pattern: Array, stopped: Array) -> Judged:
    """Judge the steps that share the blinks' map, which are vertical glances."""
    pattern = prepared.transients.sized(pattern)
    course = eyes.course_of(prepared, pattern, stopped)
    return judged(
        prepared,
        eyes.examine(prepared, kind(prepared, sideways=False), course, pattern),
        sideways=False,
    )


def find(prepared: Prepared, earlier: Detections) -> Detections:
    """Find each person's sideways glances, and then the vertical ones."""
    found = Detections()
    for person in range(max(len(prepared.geometry.heads), 1)):
        for sideways in (True, False):
            known = earlier + found
            stopped = known.patterns(prepared)
            blinks = [
                index
                for index, one in enumerate(known.with_main_maps)
                if one.label == "blink" and eyes.is_of(prepared, person, one.maps[:, 0])
            ]
            tried, is_further = [], bool(blinks) and not sideways
            if is_further:
                tried = [
                    beside_blinks(prepared, stopped[:, blinks[0]], np.delete(stopped, blinks, 1))
                ]
            elif known.room(prepared):
                tried = eyes.until_sure(proposals(prepared, person, stopped, sideways=sideways))
            best = max(tried, key=lambda one: one.verdict.score, default=None)
            if best and best.verdict.holds:
                events = cut(prepared, best.candidate.samples, best.candidate.votes)
                maps = unit_rows(best.candidate.pattern)[:, np.newaxis]
                found = found.plus(Detection("saccade", best.verdict, maps, events, is_further))
    return found
