"""Blinks: their events, their features, and the search for them."""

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
from . import eyes
from .detections import Detection, Detections, Doubt
from .events import Events, cut_events, single_waves
from .eyes import Candidate
from .features import STOP_SEARCH_SCORE, weigh
from .findings import THRESHOLD, Verdict
from .prepared import Prepared
from .safety import guarded

_LOWPASS = 10.0
_LEAST_HEIGHT = 3.5  # robust standard deviations
_CYCLE = 1.1  # seconds, the longest cycle of the delta rhythm
_WINDOW = (0.3, 0.6)  # seconds before and after its peak that a blink fills
_LONGEST_PERIOD = 3.0  # seconds, of periodic discharges
_WARN_IF_KEPT_SCORE = 0.1
_FOCAL = 0.005  # the score that a map needs by itself
_MISPLACED = 0.6  # a map's likeness to that of any frontal source
_RIVAL = 8  # events
_CLUSTERS = 10
_BLUNT = 3.0  # the ridge of a filter that suppresses nothing like its map, nor much else
_LEAST_SIZE = 0.4  # of the usual blink
_ALIKE = 0.85  # the likeness of two maps of one source
_NONE = np.empty(0, int)
_SAME = 0.98  # the likeness of two maps that lead to one result
_OTHER_SOURCE = 3.0  # times the power around it
_OF_THE_PLACE = ("map_fit", "spread", "near_eyes")


def _scores(course: Array, prepared: Prepared) -> Array:
    scores = upright(robust_scores(prepared.band(course, None, _LOWPASS)))
    return scores / np.clip(4 * background(scores, int(0.4 * prepared.sfreq)), 0.1, 1)


def find_events(course: Array, prepared: Prepared, share: float = 0.3) -> tuple[Array, Array]:
    """Return the samples at which blinks peak, and their signed heights."""
    scores = _scores(course, prepared)
    peaks = large_peaks(scores, _LEAST_HEIGHT, 0.3 * prepared.sfreq, share)
    return peaks, scores[peaks] * (1 if scores @ course >= 0 else -1)


def _kernel(sfreq: float) -> Array:
    """Return the weights that take a peak less its surroundings."""
    times = np.arange(-round(0.25 * sfreq), round(0.25 * sfreq) + 1) / sfreq
    peak = np.exp(-0.5 * (times / 0.04) ** 2)
    return peak / peak.sum() - 1 / len(times)


def cut(prepared: Prepared, samples: Array, weights: Array) -> Events:
    """Cut out the blinks at these samples."""
    return cut_events(prepared, samples, weights, _WINDOW, eyes.HIGHEST)


def _judge(prepared: Prepared, candidate: Candidate) -> Verdict:
    """Look for isolated waves of a blink's width, with one map that comes from the eyes."""
    samples = candidate.samples
    if not len(samples):
        return Verdict(0, "no large waves")
    sfreq = prepared.sfreq
    smooth = prepared.band(candidate.course, None, _LOWPASS)
    waves = eyes.locked(prepared, smooth, candidate, _CYCLE, _CYCLE)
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
    on_sensors = single_waves(prepared, samples, candidate.votes, (0.3, 0.45), eyes.STEP)
    features = {
        "n_occasions": eyes.occasions(prepared, candidate),
        "height": peak / max(1.4826 * np.median(abs(rest)), 1e-3 * peak),
        "width_ms": 1000 * ((shape > peak / 2) & (delays < 0.5)).sum() / sfreq,
        "echo": np.quantile(waves[:, delays > 0.2], 0.6, axis=0).max() / peak,
        "other_side": np.median(troughs) / peak if len(troughs) else 0.0,
        "periodic": is_periodic.sum() / (len(gaps) + 2),
        "one_map": eyes.one_map(prepared, on_sensors),
        **(eyes.origin(prepared, candidate.pattern) or eyes.focus(prepared, candidate.pattern)),
        **eyes.lead_match(prepared, candidate),
    }
    return guarded(weigh("blink", features))


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component is a blink."""
    finder = partial(find_events, prepared=prepared)
    candidate = eyes.agree(prepared, course, pattern, finder, _kernel(prepared.sfreq))
    return _judge(prepared, replace(candidate, pattern=pattern))


def find(prepared: Prepared, earlier: Detections) -> Detections:
    """Find blinks until no more are found, and else what looks like them.

    Blinks that the first map does not explain are another person's, or follow a change of the cap.
    They must stand out more than the first.
    """
    stopped, known, accepted = earlier.patterns(prepared), _NONE, []
    tried, least = _search(prepared, stopped), THRESHOLD
    while tried and tried[0][1].score >= least:
        accepted.append(tried[0])
        stopped, known = np.c_[stopped, tried[0][0].pattern], np.r_[known, tried[0][0].samples]
        has_room = len(accepted) < earlier.room(prepared)
        starts = islice(_recurring_maps(prepared, stopped, known), int(has_room))
        tried, least = [_follow(prepared, one, stopped, known) for one in starts], STOP_SEARCH_SCORE
    found = _doubts(prepared, tried, STOP_SEARCH_SCORE if accepted else _WARN_IF_KEPT_SCORE)
    for candidate, verdict in accepted:
        candidate = _every_blink(prepared, candidate, known)
        events, known = (
            cut(prepared, candidate.samples, candidate.votes),
            np.r_[known, candidate.samples],
        )
        found = found.plus(Detection("blink", verdict, candidate.pattern[:, np.newaxis], events))
    return found


def _spans(prepared: Prepared, peaks: Array) -> Array:
    """Return the samples around some peaks in which no other blink is counted."""
    return peaks[:, np.newaxis] + np.array([-_WINDOW[0], _WINDOW[1]]) * prepared.sfreq


def _every_blink(prepared: Prepared, candidate: Candidate, known: Array) -> Candidate:
    """Add the blinks that the sharp filter of the search has suppressed, as it does dense ones.

    Any that were missed would count as brain activity, and the removal would spare them.
    """
    sfreq = prepared.sfreq
    row = prepared.forgiving(_BLUNT).filters(candidate.pattern[:, np.newaxis])[0]
    course = prepared.band(prepared.course(row), None, _LOWPASS)
    usual = np.median(course[candidate.samples])
    peaks = large_peaks(course / usual, _LEAST_SIZE, 0.3 * sfreq, share=0)
    peaks = peaks[~covered(known[:, np.newaxis] + np.array([-0.3, 0.3]) * sfreq, peaks)]
    # Slow waves of the brain reach that size too, unless the blinks stand well above them.
    if not len(peaks := peaks[abs(robust_scores(course)[peaks]) > 1.5 * _LEAST_HEIGHT]):
        return candidate
    shapes = prepared.shapes(prepared.maps(peaks, _kernel(sfreq)))
    peaks = peaks[abs(shapes @ prepared.shapes(candidate.pattern)) > _ALIKE]
    samples = np.r_[candidate.samples, peaks]
    heights = np.r_[candidate.heights, course[peaks] / usual * np.median(candidate.heights)]
    return replace(candidate, samples=np.sort(samples), heights=heights[samples.argsort()])


def _doubts(prepared: Prepared, tried: list[tuple[Candidate, Verdict]], least: float) -> Detections:
    """Return the first candidate that scores over ``least``, or would be sure without positions."""
    for candidate, verdict in tried:
        unplaced = _unplaced_score(prepared, candidate, verdict)
        if verdict.score > least or unplaced > STOP_SEARCH_SCORE:
            largest = (abs(candidate.pattern) * prepared.is_used).argmax()
            doubt = Doubt(
                cut(prepared, candidate.samples, candidate.votes),
                prepared.recording.info.ch_names[largest],
                verdict,
                verdict.features.get("map_fit", 1) < _MISPLACED,
            )
            return Detections(doubts=(doubt,))
    return Detections()


def _search(prepared: Prepared, stopped: Array) -> list[tuple[Candidate, Verdict]]:
    """Follow what the positions, the leads, the largest waves and a blind fit propose, best first.

    The cheap proposals come first, and a sure result ends the search.
    """
    tried: list[tuple[Candidate, Verdict]] = []

    def follow(starts: Iterable[Array], *, is_new: bool = False) -> bool:
        for start in starts:
            shape = prepared.shapes(start)
            if is_new or all(abs(shape @ prepared.shapes(one.pattern)) < _SAME for one, _ in tried):
                tried.append(_follow(prepared, start, stopped))
            if tried[-1][1].score > STOP_SEARCH_SCORE and prepared.geometry.has_electrodes:
                break
        tried.sort(key=lambda pair: -pair[1].score)
        return bool(tried) and tried[0][1].score > STOP_SEARCH_SCORE

    guesses = list(eyes.guesses(prepared, sideways=False))
    if (
        follow(guesses)
        or follow(islice(_recurring_maps(prepared, stopped), 3))
        or follow(_blind_maps(prepared))
    ):
        return tried
    # Something more frequent, such as glances, may have outvoted the blinks.
    rivals = [one for one, verdict in tried if not verdict.holds and len(one.samples) >= _RIVAL]
    if rivals and prepared.is_used.sum() > stopped.shape[1] + 3:
        stopped = np.c_[stopped, max(rivals, key=lambda one: len(one.samples)).pattern]
        follow(guesses[:1] or islice(_recurring_maps(prepared, stopped), 2), is_new=True)
    return tried


def _unplaced_score(prepared: Prepared, candidate: Candidate, verdict: Verdict) -> float:
    """Return the score that a candidate would have without the positions, which may be wrong."""
    features = {
        name: value for name, value in verdict.features.items() if name not in _OF_THE_PLACE
    }
    focus = {} if prepared.has_meg else eyes.focus(prepared, candidate.pattern)
    scores = [weigh("blink", features | more).score for more in ({}, focus)]
    return max(scores) if features else 0.0


def _follow(
    prepared: Prepared, start: Array, stopped: Array, known: Array = _NONE
) -> tuple[Candidate, Verdict]:
    def new_events(course: Array) -> tuple[Array, Array]:
        peaks, heights = find_events(course, prepared, share=0)
        is_new = ~covered(_spans(prepared, known), peaks)
        return peaks[is_new], heights[is_new]

    candidate = eyes.follow(prepared, start, stopped, new_events, _kernel(prepared.sfreq))
    return candidate, _judge(prepared, candidate)


def _is_focal(prepared: Prepared, pattern: Array) -> bool:
    """Tell whether a map is worth following, wherever it lies."""
    features = eyes.focus(prepared, pattern)
    return prepared.has_meg or not features or weigh("blink", features).score > _FOCAL


def _blind_maps(prepared: Prepared) -> Iterator[Array]:
    """Yield the maps of the two independent sources whose slow peaks stand out most."""
    merits = {}
    for index, unmixing in enumerate(prepared.blind):
        if _is_focal(prepared, prepared.mixing @ unmixing):
            heights = find_events(prepared.data.outputs(unmixing).astype(float), prepared)[1]
            merits[index] = (
                np.median(abs(heights)) * min(len(heights), 12) if len(heights) > 1 else 0
            )
    for index in sorted(merits, key=merits.__getitem__, reverse=True)[:2]:
        if merits[index]:
            yield prepared.mixing @ prepared.blind[index]


def _recurring_maps(prepared: Prepared, stopped: Array, known: Array = _NONE) -> Iterator[Array]:
    """Yield the maps that the largest slow transients share, the most usual first.

    Beside some ``known`` blinks, a transient must stand well above the power around it.
    """
    thinned, sfreq = prepared.thinned, prepared.sfreq
    least = _OTHER_SOURCE if len(known) else 0
    white = prepared.rough.whitener
    free = np.eye(len(white)) - white @ stopped @ np.linalg.pinv(white @ stopped)
    power = output_power(free @ white @ prepared.mixing, thinned.points)
    # A blink stands alone, where a movement has many peaks.
    power /= np.maximum(
        uniform_filter1d(power, round(2 * sfreq / thinned.step) + 1), np.median(power) + 1e-30
    )
    power[covered(_spans(prepared, known) + np.array([-0.3, 0.3]) * sfreq, thinned.instants)] = 0
    peaks = large_peaks(power, least, 0.4 * sfreq / thinned.step, share=0)
    if not len(peaks):
        return
    peaks = np.sort(peaks[np.argsort(-power[peaks])[: min(max(len(peaks) // 4, 8), 150)]])
    maps = prepared.maps(thinned.instants[peaks], _kernel(sfreq))
    if not len(known):  # a changed blink is followed by its own map, not by the change
        maps -= maps @ prepared.noise.filters(stopped).T @ stopped.T
    shapes = prepared.shapes(maps)
    is_alike = (shapes @ shapes.T > _ALIKE) * 1.0
    weights = np.minimum(power[peaks] / np.median(power[peaks]), 4)
    for _ in range(_CLUSTERS):
        members = is_alike[(is_alike @ weights).argmax()] * (weights > 0)
        if members.sum() < (5 if least else 2):
            return
        if _is_focal(prepared, pattern := members @ unit_rows(maps)):
            yield pattern
        weights = weights * (1 - members)
