"""Saccades, sideways and vertical: their events, their features, and the search for them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from scipy.ndimage import correlate1d

from ..core.data.linalg import Array
from ..core.data.segments import covered
from ..core.signal.events import large_peaks, robust_scores
from ..core.signal.filters import band_pass
from . import eyes
from .detections import Detection, Detections
from .events import Events, cut_events
from .eyes import Candidate
from .features import weigh
from .findings import Verdict
from .prepared import Prepared
from .safety import guarded

_LEAST_HEIGHT = 3.5  # robust standard deviations
_REACH = 0.08  # seconds on either side of a step
_WINDOW = (0.2, 0.2)  # seconds before and after a step
_LEAD_ALONE = 0.6  # the match with a lead that stands in for positions
_NEAR = 0.3  # the share of an MEG field near the eyes that is worth following


def _kernel(sfreq: float) -> Array:
    """Return the weights that take what follows a step less what precedes it."""
    size = max(round(_REACH * sfreq), 1)
    return np.sin(np.pi * np.arange(-size, size + 1) / (size + 1)) / size


def find_events(course: Array, prepared: Prepared) -> tuple[Array, Array]:
    """Return the samples at which the gaze jumps, and the signed heights of the steps."""
    kernel = _kernel(prepared.sfreq)
    steps = robust_scores(correlate1d(course, kernel))
    joins = np.r_[0, prepared.lengths.cumsum()][:, np.newaxis]
    steps[np.clip(joins + np.arange(len(kernel)) - len(kernel) // 2, 0, len(steps) - 1)] = 0
    jumps = large_peaks(abs(steps), _LEAST_HEIGHT, 0.2 * prepared.sfreq, share=0.25)
    return jumps, steps[jumps]


def _between_blinks(prepared: Prepared, course: Array) -> tuple[Array, Array]:
    jumps, heights = find_events(course, prepared)
    is_free = ~covered(prepared.blinks, jumps)
    return jumps[is_free], heights[is_free]


def cut(prepared: Prepared, samples: Array, weights: Array) -> Events:
    """Cut out the saccades at these samples."""
    return cut_events(prepared, samples, weights, _WINDOW, eyes.HIGHEST)


def _judge(prepared: Prepared, candidate: Candidate, *, sideways: bool) -> Verdict:
    """Look for abrupt steps in both directions that come from the eyes."""
    geometry, pattern = prepared.geometry, candidate.pattern
    if len(candidate.samples) < 3:
        return Verdict(0, "no recurring steps")
    origin = eyes.origin(prepared, pattern)
    if sideways and geometry.has_electrodes:
        origin = {name: origin[name] for name in origin.keys() & {"near_eyes"}}
        origin["sideways_fit"] = geometry.sideways_fit(pattern)
    lead = eyes.lead_match(prepared, candidate)
    if not origin and lead.get("lead_match", 0) < _LEAD_ALONE:
        return Verdict(0, "no positions or EOG to show where it comes from")
    waves = eyes.locked(prepared, candidate.course, candidate, 0.25, 0.25)
    shape = band_pass(np.median(waves, axis=0), np.array(waves.shape[1:]), prepared.sfreq, None, 25)
    times = np.linspace(-0.25, 0.25, len(shape))
    size = max(np.ptp(shape[abs(times) <= 0.12]), 1e-300)
    after, before = (shape[abs(times - centre) <= 0.05].mean() for centre in (0.15, -0.15))
    features = {
        "n_occasions": eyes.occasions(prepared, candidate),
        "height": np.median(abs(candidate.heights)),
        "rise_ms": 1000 * size / max(np.diff(shape).max(), 1e-3 * size) / prepared.sfreq,
        "held": (after - before) / size,
        "rarer_way": min((candidate.heights > 0).mean(), (candidate.heights < 0).mean()),
    }
    return guarded(weigh("saccade", features | origin | lead))


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component holds glances, sideways or vertical."""
    finder = partial(find_events, prepared=prepared)
    candidate = replace(
        eyes.agree(prepared, course, pattern, finder, _kernel(prepared.sfreq)), pattern=pattern
    )
    return max(
        (_judge(prepared, candidate, sideways=way) for way in (True, False)),
        key=lambda one: one.score,
    )


def find(prepared: Prepared, earlier: Detections) -> Detections:
    """Find the sideways glances, and then the vertical ones, which share the blinks' main map."""
    geometry, stopped, found = prepared.geometry, earlier.patterns(prepared), Detections()
    finder, kernel = partial(_between_blinks, prepared), _kernel(prepared.sfreq)
    starts = eyes.guesses(prepared, sideways=True)
    starts = chain(starts, _blind_maps(prepared, earlier) if geometry.has_helmet else ())
    for start in starts if earlier.room(prepared) else ():
        candidate = eyes.follow(prepared, start, stopped, finder, kernel)
        if (verdict := _judge(prepared, candidate, sideways=True)).holds:
            found = found.plus(_detection(prepared, candidate, verdict))
            stopped = np.c_[stopped, candidate.pattern]
            break
    labels = [one.label for one in earlier.found if not one.is_further]
    if "blink" in labels:
        course = prepared.course(prepared.noise.filters(stopped)[labels.index("blink")])
        candidate = eyes.agree(prepared, course, stopped[:, labels.index("blink")], finder, kernel)
    elif geometry.has_electrodes:
        start = geometry.template(sideways=False)
        candidate = eyes.follow(prepared, start, stopped, finder, kernel)
    else:
        return found
    if not (verdict := _judge(prepared, candidate, sideways=False)).holds:
        return found
    return found.plus(
        replace(_detection(prepared, candidate, verdict), is_further="blink" in labels)
    )


def _detection(prepared: Prepared, candidate: Candidate, verdict: Verdict) -> Detection:
    events = cut(prepared, candidate.samples, candidate.votes)
    return Detection("saccade", verdict, candidate.pattern[:, np.newaxis], events)


def _blind_maps(prepared: Prepared, earlier: Detections) -> Iterator[Array]:
    """Yield the maps of the independent sources that lie near the eyes and are not yet taken."""
    is_new = np.linalg.norm(prepared.blind @ earlier.taken(prepared).T, axis=1) < 0.7
    for unmixing in prepared.blind[is_new]:
        if prepared.geometry.near_eyes(pattern := prepared.mixing @ unmixing) > _NEAR:
            yield pattern
