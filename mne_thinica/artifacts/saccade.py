"""Saccades, sideways and vertical: their events, their features, and their extraction."""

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
from ..quality.verification import Events
from . import eyes
from .context import Context
from .extraction import Extraction
from .eyes import Candidate
from .features import weigh
from .findings import Verdict
from .safety import ALPHA_FOR_SACCADES, guarded
from .scene import Scene

_LEAST_HEIGHT = 3.5  # robust standard deviations
_REACH = 0.08  # seconds on either side of a step
_ENOUGH = 0.25  # the share of the average step that may stay
_LEAD_ALONE = 0.6  # the match with a lead that stands in for positions
_NEAR = 0.3  # the share of an MEG field near the eyes that is worth following


def _kernel(sfreq: float) -> Array:
    """Return the weights that take what follows a step less what precedes it."""
    size = max(round(_REACH * sfreq), 1)
    return np.sin(np.pi * np.arange(-size, size + 1) / (size + 1)) / size


def find_events(course: Array, context: Context) -> tuple[Array, Array]:
    """Return the samples at which the gaze jumps, and the signed heights of the steps."""
    kernel = _kernel(context.sfreq)
    steps = robust_scores(correlate1d(course, kernel))
    joins = np.r_[0, context.lengths.cumsum()][:, np.newaxis]
    steps[np.clip(joins + np.arange(len(kernel)) - len(kernel) // 2, 0, len(steps) - 1)] = 0
    jumps = large_peaks(abs(steps), _LEAST_HEIGHT, 0.2 * context.sfreq, share=0.25)
    return jumps, steps[jumps]


def _between_blinks(scene: Scene, course: Array) -> tuple[Array, Array]:
    jumps, heights = find_events(course, scene.context)
    is_free = ~covered(scene.busy, jumps)
    return jumps[is_free], heights[is_free]


def _events(scene: Scene, candidate: Candidate) -> Events:
    return scene.events(candidate.samples, candidate.votes, (0.15, 0.15), eyes.STEP)


def _judge(scene: Scene, candidate: Candidate, *, sideways: bool) -> Verdict:
    """Look for abrupt steps in both directions that come from the eyes."""
    context, geometry, pattern = scene.context, scene.geometry, candidate.pattern
    if len(candidate.samples) < 3:
        return Verdict(0, "no recurring steps")
    origin = eyes.origin(scene, pattern)
    if sideways and geometry.has_electrodes:
        origin = {name: origin[name] for name in origin.keys() & {"near_eyes"}}
        origin["sideways_fit"] = geometry.sideways_fit(pattern)
    lead = eyes.lead_match(scene, candidate)
    if not origin and lead.get("lead_match", 0) < _LEAD_ALONE:
        return Verdict(0, "no positions or EOG to show where it comes from")
    waves = eyes.locked(scene, candidate.course, candidate, 0.25, 0.25)
    shape = band_pass(np.median(waves, axis=0), np.array(waves.shape[1:]), context.sfreq, None, 25)
    times = np.linspace(-0.25, 0.25, len(shape))
    size = max(np.ptp(shape[abs(times) <= 0.12]), 1e-300)
    after, before = (shape[abs(times - centre) <= 0.05].mean() for centre in (0.15, -0.15))
    features = {
        "n_occasions": eyes.occasions(scene, candidate),
        "height": np.median(abs(candidate.heights)),
        "rise_ms": 1000 * size / max(np.diff(shape).max(), 1e-3 * size) / context.sfreq,
        "held": (after - before) / size,
        "rarer_way": min((candidate.heights > 0).mean(), (candidate.heights < 0).mean()),
    }
    return guarded(weigh("saccade", features | origin | lead))


def judge(scene: Scene, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component holds glances, sideways or vertical."""
    find = partial(find_events, context=scene.context)
    candidate = replace(
        eyes.agree(scene, course, pattern, find, _kernel(scene.context.sfreq)), pattern=pattern
    )
    return max(
        (_judge(scene, candidate, sideways=way) for way in (True, False)), key=lambda one: one.score
    )


def extract(job: Extraction) -> None:
    """Extract the sideways glances, and then what the blinks' components leave of vertical ones."""
    scene, geometry = job.scene, job.scene.geometry
    find, kernel = partial(_between_blinks, scene), _kernel(scene.context.sfreq)
    blinks = [index for index, one in enumerate(job.components) if one.label == "blink"]
    starts = eyes.guesses(scene, sideways=True)
    for start in (
        chain(starts, _blind_maps(job) if geometry.has_helmet else ()) if job.has_room else ()
    ):
        candidate = eyes.follow(scene, start, job.patterns, find, kernel)
        if (verdict := _judge(scene, candidate, sideways=True)).holds:
            job.offer("saccade", _events(scene, candidate), verdict, _ENOUGH, ALPHA_FOR_SACCADES)
            break
    if blinks:
        course = scene.course(job.filters()[blinks[0]])
        candidate = eyes.agree(scene, course, job.patterns[:, blinks[0]], find, kernel)
    elif geometry.has_electrodes:
        candidate = eyes.follow(
            scene, geometry.template(sideways=False), job.patterns, find, kernel
        )
    else:
        return
    if (verdict := _judge(scene, candidate, sideways=False)).holds:
        events = _events(scene, candidate)
        if blinks:
            job.seen.append(("saccade", events))
            job.extend("saccade", events, _ENOUGH, len(job.components))
        else:
            job.offer("saccade", events, verdict, _ENOUGH, ALPHA_FOR_SACCADES)


def _blind_maps(job: Extraction) -> Iterator[Array]:
    """Yield the maps of the independent sources that lie near the eyes and are not yet taken."""
    for unmixing in job.scene.blind[np.linalg.norm(job.scene.blind @ job.taken.T, axis=1) < 0.7]:
        if job.scene.geometry.near_eyes(pattern := job.scene.mixing @ unmixing) > _NEAR:
            yield pattern
