"""Blinks: their events, their features, and their extraction."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import covered
from ..core.signal.covariance import output_power
from ..core.signal.events import background, large_peaks, robust_scores, upright
from ..quality.verification import Events, worst_part
from . import eyes
from .context import Context
from .extraction import Extraction
from .eyes import Candidate
from .features import weigh
from .findings import Verdict
from .safety import ALPHA_FOR_PLAIN, guarded
from .scene import Scene

_LOWPASS = 10.0
_LEAST_HEIGHT = 3.5  # robust standard deviations
_CYCLE = 1.1  # seconds, the longest cycle of the delta rhythm
_SPAN = (-0.25, 0.45)  # seconds around its peak that a blink fills
_LONGEST_PERIOD = 3.0  # seconds, of periodic discharges
_ENOUGH = 0.08  # the share of the average blink that may stay
_CHANGED = 0.08  # and in any part of the recording
_SURE, _DOUBTFUL = 0.85, 0.1  # scores that end the search, and that make a concern of a no
_FOCAL = 0.005  # the score that a map needs by itself
_MISPLACED = 0.6  # a map's likeness to that of any frontal source
_RIVAL = 8  # events
_CLUSTERS = 10
_LEAST_SIZE, _ALIKE = 0.4, 0.85  # what a further blink needs of the usual size and map
_SAME = 0.98  # the likeness of two maps that lead to one result
_OTHER_SOURCE = 3.0  # times the power around it
_OF_THE_PLACE = ("map_fit", "spread", "near_eyes")


def _scores(course: Array, context: Context) -> Array:
    scores = upright(robust_scores(context.band(course, None, _LOWPASS)))
    return scores / np.clip(4 * background(scores, int(0.4 * context.sfreq)), 0.1, 1)


def find_events(course: Array, context: Context, share: float = 0.3) -> tuple[Array, Array]:
    """Return the samples at which blinks peak, and their signed heights."""
    scores = _scores(course, context)
    peaks = large_peaks(scores, _LEAST_HEIGHT, 0.3 * context.sfreq, share)
    return peaks, scores[peaks] * (1 if scores @ course >= 0 else -1)


def _kernel(sfreq: float) -> Array:
    """Return the weights that take a peak less its surroundings."""
    times = np.arange(-round(0.25 * sfreq), round(0.25 * sfreq) + 1) / sfreq
    peak = np.exp(-0.5 * (times / 0.04) ** 2)
    return peak / peak.sum() - 1 / len(times)


def _events(scene: Scene, candidate: Candidate) -> Events:
    return scene.events(candidate.samples, candidate.votes, (0.3, 0.45), eyes.STEP)


def _judge(scene: Scene, candidate: Candidate) -> Verdict:
    """Look for isolated waves of a blink's width, with one map that comes from the eyes."""
    context, samples = scene.context, candidate.samples
    if not len(samples):
        return Verdict(0, "no large waves")
    sfreq = context.sfreq
    smooth = context.band(candidate.course, None, _LOWPASS)
    waves = eyes.locked(scene, smooth, candidate, _CYCLE, _CYCLE)
    shape, delays = np.median(waves, axis=0), abs(np.linspace(-_CYCLE, _CYCLE, waves.shape[1]))
    peak, step = max(shape[len(shape) // 2], 1e-300), max(int(sfreq / 50), 1)
    smooth = smooth[::step] * np.sign(candidate.heights[0])
    is_near = covered(
        samples[:, np.newaxis] + np.array([-0.4, 0.6]) * sfreq, step * np.arange(len(smooth))
    )
    rest = smooth[~is_near] if (~is_near).mean() > 0.05 else smooth
    troughs = np.where(is_near, 0, -smooth)
    troughs = np.sort(troughs[large_peaks(troughs, 0, 0.3 * sfreq / step, share=0)])[
        -len(samples) :
    ]
    gaps = np.diff(samples) / sfreq
    is_periodic = (abs(gaps / np.median(gaps if len(gaps) else 1) - 1) < 0.15) & (
        gaps < _LONGEST_PERIOD
    )
    features = {
        "n_occasions": eyes.occasions(scene, candidate),
        "height": peak / max(1.4826 * np.median(abs(rest)), 1e-3 * peak),
        "width_ms": 1000 * ((shape > peak / 2) & (delays < 0.5)).sum() / sfreq,
        "echo": np.quantile(waves[:, delays > 0.2], 0.6, axis=0).max() / peak,
        "other_side": np.median(troughs) / peak if len(troughs) else 0.0,
        "periodic": is_periodic.sum() / (len(gaps) + 2),
        "one_map": eyes.one_map(scene, _events(scene, candidate)),
        **(eyes.origin(scene, candidate.pattern) or eyes.focus(scene, candidate.pattern)),
        **eyes.lead_match(scene, candidate),
    }
    return guarded(weigh("blink", features))


def judge(scene: Scene, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component is a blink."""
    find = partial(find_events, context=scene.context)
    candidate = eyes.agree(scene, course, pattern, find, _kernel(scene.context.sfreq))
    return _judge(scene, replace(candidate, pattern=pattern))


def extract(job: Extraction) -> None:
    """Extract the blinks, and say what looks like them and stays."""
    tried = _search(job)
    if tried and tried[0][1].holds:
        _take(job, *tried[0])
        # There may be two people, or two parts of a cap that do not fit together.
        starts = islice(_recurring_maps(job, job.patterns, _OTHER_SOURCE), int(job.has_room))
        tried = [_follow(job, start, job.patterns) for start in starts]
        if tried and tried[0][1].score > _SURE:
            _take(job, *tried.pop())
        tried = [pair for pair in tried if _unplaced_score(job.scene, *pair) > _SURE]
    for candidate, verdict in tried:
        if verdict.score > _DOUBTFUL or _unplaced_score(job.scene, candidate, verdict) > _SURE:
            largest = (abs(candidate.pattern) * job.scene.is_used).argmax()
            sentence = (
                f"{len(candidate.samples)} waves like blinks, largest at "
                f"{job.scene.context.recording.info.ch_names[largest]}, were kept, since they may "
                f"be something else: {verdict.reason}."
            )
            if verdict.features.get("map_fit", 1) < _MISPLACED:
                sentence += " Check the channels' names and positions."
            job.concerns.append((candidate.pattern, sentence))
            break


def _search(job: Extraction) -> list[tuple[Candidate, Verdict]]:
    """Follow what the positions, the leads, the largest waves and a blind fit propose, best first.

    The cheap proposals come first, and a sure result ends the search.
    """
    scene, stopped = job.scene, job.patterns
    tried: list[tuple[Candidate, Verdict]] = []

    def follow(starts: Iterable[Array], *, is_blunt: bool = False, is_new: bool = False) -> bool:
        for start in starts:
            if is_new or all(
                abs(scene.shapes(start) @ scene.shapes(one.pattern)) < _SAME for one, _ in tried
            ):
                tried.append(_follow(job, start, stopped, is_blunt=is_blunt))
            if tried[-1][1].score > _SURE and scene.geometry.has_electrodes:
                break
        tried.sort(key=lambda pair: -pair[1].score)
        return bool(tried) and tried[0][1].score > _SURE

    guesses = list(eyes.guesses(scene, sideways=False))
    if (
        follow(guesses)
        or follow(islice(_recurring_maps(job, stopped), 3))
        or follow(_blind_maps(job))
        # A sharp filter suppresses frequent blinks if their map is not quite the guess.
        or follow(guesses[:1], is_blunt=True, is_new=True)
    ):
        return tried
    # Something more frequent, such as glances, may have outvoted the blinks.
    rivals = [one for one, verdict in tried if not verdict.holds and len(one.samples) >= _RIVAL]
    if rivals and scene.is_used.sum() > stopped.shape[1] + 3:
        stopped = np.c_[stopped, max(rivals, key=lambda one: len(one.samples)).pattern]
        follow(guesses[:1] or islice(_recurring_maps(job, stopped), 2), is_new=True)
    return tried


def _unplaced_score(scene: Scene, candidate: Candidate, verdict: Verdict) -> float:
    """Return the score that a candidate would have without the positions, which may be wrong."""
    features = {
        name: value for name, value in verdict.features.items() if name not in _OF_THE_PLACE
    }
    focus = {} if scene.context.has_meg else eyes.focus(scene, candidate.pattern)
    scores = [weigh("blink", features | more).score for more in ({}, focus)]
    return max(scores) if features else 0.0


def _follow(
    job: Extraction, start: Array, stopped: Array, *, is_blunt: bool = False
) -> tuple[Candidate, Verdict]:
    scene = job.scene

    def find(course: Array) -> tuple[Array, Array]:
        peaks, heights = find_events(course, scene.context, share=0)
        is_new = ~covered(scene.busy, peaks)
        return peaks[is_new], heights[is_new]

    candidate = eyes.follow(
        scene, start, stopped, find, _kernel(scene.context.sfreq), is_blunt=is_blunt
    )
    return candidate, _judge(scene, candidate)


def _completed(job: Extraction, candidate: Candidate) -> Candidate:
    """Add the blinks whose map is a little different, as after a change of an electrode.

    The best filter for the others suppresses just those, and would hide them from the checks too.
    """
    scene, sfreq = job.scene, job.scene.context.sfreq
    course = scene.course(
        scene.forgiving(eyes.BLUNT).filters(np.c_[candidate.pattern, job.patterns])[0]
    )
    course = scene.context.band(course, None, _LOWPASS)
    usual = np.median(course[candidate.samples])
    peaks = large_peaks(course / usual, _LEAST_SIZE, 0.3 * sfreq, share=0)
    known = np.vstack(
        [scene.busy, candidate.samples[:, np.newaxis] + np.array([-0.3, 0.3]) * sfreq]
    )
    if not len(peaks := peaks[~covered(known, peaks)]):
        return candidate
    shapes = scene.shapes(scene.maps(peaks, _kernel(sfreq)))
    peaks = peaks[abs(shapes @ scene.shapes(candidate.pattern)) > _ALIKE]
    # Slow waves of the brain reach that size too, unless the blinks stand well above them.
    peaks = peaks[abs(robust_scores(course)[peaks]) > 1.5 * _LEAST_HEIGHT]
    samples = np.r_[candidate.samples, peaks]
    heights = np.r_[candidate.heights, course[peaks] / usual * np.median(candidate.heights)]
    return replace(candidate, samples=np.sort(samples), heights=heights[samples.argsort()])


def _take(job: Extraction, candidate: Candidate, verdict: Verdict) -> None:
    scene, candidate = job.scene, _completed(job, candidate)
    job.set_aside(
        candidate.samples[:, np.newaxis] + np.multiply(_SPAN, scene.context.sfreq).astype(int)
    )
    events, first = _events(scene, candidate), len(job.components)
    job.offer("blink", events, verdict, _ENOUGH, ALPHA_FOR_PLAIN)
    if len(job.components) > first:  # the map may have changed in the course of the recording
        worst, _, part = worst_part(events, job.patterns, job.filters(), scene.is_used)
        if worst > _CHANGED:
            job.extend("blink", part, _ENOUGH, len(job.components), most=1)


def _is_focal(scene: Scene, pattern: Array) -> bool:
    """Tell whether a map is worth following, wherever it lies."""
    features = eyes.focus(scene, pattern)
    return scene.context.has_meg or not features or weigh("blink", features).score > _FOCAL


def _blind_maps(job: Extraction) -> Iterator[Array]:
    """Yield the maps of the two independent sources whose slow peaks stand out most."""
    scene, merits = job.scene, {}
    for index, unmixing in enumerate(scene.blind):
        if _is_focal(scene, scene.mixing @ unmixing):
            heights = find_events(scene.data.outputs(unmixing).astype(float), scene.context)[1]
            merits[index] = (
                np.median(abs(heights)) * min(len(heights), 12) if len(heights) > 1 else 0
            )
    for index in sorted(merits, key=merits.__getitem__, reverse=True)[:2]:
        if merits[index]:
            yield scene.mixing @ scene.blind[index]


def _recurring_maps(job: Extraction, stopped: Array, least: float = 0) -> Iterator[Array]:
    """Yield the maps that the largest slow transients share, the most usual first.

    A transient needs ``least`` times the power around it.
    """
    scene = job.scene
    thinned, sfreq = scene.thinned, scene.context.sfreq
    white = scene.rough.whitener
    free = np.eye(len(white)) - white @ stopped @ np.linalg.pinv(white @ stopped)
    power = output_power(free @ white @ scene.mixing, thinned.points)
    # A blink stands alone, where a movement has many peaks.
    power /= np.maximum(
        uniform_filter1d(power, round(2 * sfreq / thinned.step) + 1), np.median(power) + 1e-30
    )
    power[covered(scene.busy + np.array([-1, 1]) * round(0.3 * sfreq), thinned.instants)] = 0
    peaks = large_peaks(power, least, 0.4 * sfreq / thinned.step, share=0)
    if not len(peaks):
        return
    peaks = np.sort(peaks[np.argsort(-power[peaks])[: min(max(len(peaks) // 4, 8), 150)]])
    maps = scene.maps(thinned.instants[peaks], _kernel(sfreq))
    maps -= maps @ scene.background.filters(stopped).T @ stopped.T
    shapes = scene.shapes(maps)
    is_alike = (shapes @ shapes.T > 0.85) * 1.0
    weights = np.minimum(power[peaks] / np.median(power[peaks]), 4)
    for _ in range(_CLUSTERS):
        members = is_alike[(is_alike @ weights).argmax()] * (weights > 0)
        if members.sum() < (5 if least else 2):
            return
        if _is_focal(scene, pattern := members @ unit_rows(maps)):
            yield pattern
        weights = weights * (1 - members)
