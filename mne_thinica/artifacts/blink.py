"""Blinks: their events, their features, and the search for them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import numpy as np
from scipy.constants import kilo
from scipy.signal import find_peaks

from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import QUARTER
from ..core.data.segments import covered
from ..core.signal.events import bell, over_background, upright, windows
from . import eyes, origin
from .detections import Detection, Detections, Doubt
from .events import Events, Waves, cut_events
from .evidence import SURE, weigh
from .eyes import Candidate, Judged, Kind, Peaks
from .findings import THRESHOLD, Verdict
from .prepared import Prepared
from .transients import APART

_FASTEST = 10.0  # Hz, under which nearly all of a blink lies
_WIDTH = 0.04  # seconds, the standard deviation of the bell that measures a blink's map
_WINDOW = (0.3, 0.6)  # seconds before and after its peak that a blink fills
_LARGE = 7.0  # times the background, for waves that must not stay unmentioned
_AGREEING = 0.33  # of the large waves, that share such a map
_NO_SPANS = np.empty((0, 2), int)


def _peaks(prepared: Prepared, gaps: Array, course: Array, pattern: Array) -> Peaks:
    """Return the peaks of one sign outside some spans, each with its map less its surroundings."""
    sfreq, smooth = prepared.sfreq, prepared.band(course, None, _FASTEST)
    scores = upright(over_background(smooth, round(APART * sfreq)))
    samples = find_peaks(scores, eyes.LEAST_HEIGHT, distance=max(APART * sfreq, 1))[0]
    samples, sign = samples[~covered(gaps, samples)], 1 if scores @ smooth >= 0 else -1
    return Peaks(
        samples, sign * scores[samples], sign * prepared.maps(samples, bell(_WIDTH * sfreq)), {}
    )


def kind(prepared: Prepared, gaps: Array = _NO_SPANS) -> Kind:
    """Return how to find blinks outside some spans."""
    return Kind("blink event", partial(_peaks, prepared, gaps))


def find_events(course: Array, pattern: Array, prepared: Prepared) -> tuple[Array, Array]:
    """Return the samples at which a component's blinks peak, and their signs."""
    candidate = eyes.examine(prepared, kind(prepared), course, prepared.transients.sized(pattern))
    return candidate.samples, np.sign(candidate.heights)


def cut(prepared: Prepared, samples: Array, weights: Array) -> Events:
    """Cut out the blinks at these samples."""
    return cut_events(prepared, samples, weights, _WINDOW, eyes.HIGHEST)


def _wave_features(prepared: Prepared, candidate: Candidate, gaps: Array) -> dict[str, float]:
    """Measure the average wave, and what lies between the events. No epoch's end counts."""
    sfreq, samples = prepared.sfreq, candidate.samples
    course = prepared.band(candidate.course, None, _FASTEST) * np.sign(candidate.heights[0])
    around = windows(samples, prepared.lengths, sfreq, sfreq)
    delays = np.arange(around.shape[1]) - around.shape[1] // 2
    is_inside, tops = around == samples[:, np.newaxis] + delays, abs(course[samples]) + 1e-300
    waves = np.clip(course[around] / tops[:, np.newaxis], -1, 1) * is_inside
    wave = waves.sum(axis=0) / np.maximum(is_inside.sum(axis=0), len(samples) / 2)
    reach = _WINDOW[0] * sfreq
    is_between = ~covered(gaps, np.arange(len(course))) if len(gaps) else np.ones(len(course), bool)
    is_between[around[:, delays > -reach]] = False
    features = {
        "width_ms": kilo * (2 * wave[abs(delays) < reach] > 1).sum() / sfreq,
        "rhythm": _rhythm(waves),
        "echo": wave[delays >= reach].max(),
        "tail": (wave[delays > 0] ** 2).sum() / (wave @ wave + 1e-300),
        "between": np.sqrt(course**2 @ is_between / max(is_between.sum(), 1)) / np.median(tops),
    }
    if len(samples) >= eyes.LEAST_EVENTS:
        features["irregularity"] = np.median(abs(np.diff(np.log(np.diff(samples)))))
    return features


def _rhythm(waves: Array) -> float:
    """Return the share of some waves' power that lies within a third of their main frequency."""
    power = (abs(np.fft.rfft(waves, 2 * waves.shape[1])) ** 2).sum(axis=0)
    is_near = abs(np.arange(len(power)) - power.argmax()) <= power.argmax() / 3
    return float(power[is_near].sum() / (power.sum() + 1e-300))


def _other_maps(white: Array, waves: Waves) -> float:
    """Return the share of the average wave that surely needs further maps, as a discharge does."""
    powers = np.linalg.svd(white @ waves.average, compute_uv=False) ** 2
    chance = np.square(white.astype(waves.values.dtype) @ waves.deviations).sum() / (
        1 - 1 / len(waves)
    )
    return float(max(powers[1:].sum() - 2 * chance, 0) / (powers.sum() + 1e-300))


def judged(prepared: Prepared, candidate: Candidate, gaps: Array = _NO_SPANS) -> Judged:
    """Measure and weigh a candidate's waves and its map, whatever lies in the ``gaps``."""
    samples, pattern = candidate.samples, candidate.pattern
    if len(samples) < 2:
        return Judged(candidate, {}, Verdict(0, "no large waves that recur"))
    events = cut(prepared, samples, candidate.votes)
    white = prepared.transients.metric.whitener(pattern)
    spectrum = unit_rows(white @ pattern @ white @ events.waves.average) ** 2
    features = {
        **eyes.shared_features(prepared, candidate),
        **_wave_features(prepared, candidate, gaps),
        "other_maps": _other_maps(white, events.waves),
        "fast_share": spectrum[events.freqs > _FASTEST].sum(),
        **origin.of_maps(prepared, pattern, pattern, sideways=False, n_events=len(samples)),
        **origin.of_values(prepared, pattern),
        **origin.of_leads(prepared, candidate.course, pattern, samples, _WINDOW[0]),
    }
    model = "blink" if "eye_fit" in features else "blink without positions"
    return Judged(candidate, features, weigh(model, features), events)


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component is a blink."""
    candidate = eyes.examine(prepared, kind(prepared), course, prepared.transients.sized(pattern))
    return judged(prepared, eyes.with_map(prepared, candidate, pattern)).verdict


def proposals(prepared: Prepared, person: int, stopped: Array) -> Iterator[Judged]:
    """Follow the model of a person's eyes, the leads, and then the waves that recur most.

    Something larger, such as an electrode's pops, may have caught all of those. So the last
    proposal does without the largest waves.
    """
    guesses, tried = list(eyes.guesses(prepared, person, sideways=False)), []
    recurring = (pattern for pattern, _ in prepared.transients.recurring(_NO_SPANS))
    for start in chain(guesses, islice(recurring, 3)):
        tried.append(judged(prepared, eyes.follow(prepared, kind(prepared), start, stopped)))
        yield tried[-1]
    largest = max(tried, key=lambda one: one.features.get("height", 0), default=None)
    if largest and largest.events and not any(one.verdict.holds for one in tried):
        gaps = largest.events.spans
        recurring = (pattern for pattern, _ in prepared.transients.recurring(gaps))
        # Rare waves say nothing against the blinks between them. Constant ones may be a seizure.
        is_rare = np.diff(gaps).sum() < QUARTER * prepared.lengths.sum()
        for start in chain(guesses[:1], islice(recurring, 1)):
            candidate = eyes.follow(prepared, kind(prepared, gaps), start, stopped)
            yield judged(prepared, candidate, gaps if is_rare else _NO_SPANS)


def find(prepared: Prepared, earlier: Detections) -> Detections:
    """Find each person's blinks, and else what looks like them.

    Blinks that those maps do not explain are an unnamed person's, or follow a change of the cap.
    They are taken only if they are sure.
    """
    found = Detections()
    for person in range(max(len(prepared.geometry.heads), 1)):
        every = proposals(prepared, person, (earlier + found).patterns(prepared))
        own = (one for one in every if eyes.is_of(prepared, person, one.candidate.pattern))
        tried = eyes.until_sure(own) if prepared.geometry.heads or prepared.leads.eog else list(own)
        found += _outcome(prepared, tried, THRESHOLD)
    while found.found and (earlier + found).room(prepared):
        gaps, stopped = found.spans, (earlier + found).patterns(prepared)
        tried = [
            judged(prepared, eyes.follow(prepared, kind(prepared, gaps), start, stopped))
            for start, count in islice(prepared.transients.recurring(gaps), 1)
            if count >= eyes.LEAST_EVENTS
        ]
        found += (more := _outcome(prepared, tried, SURE, is_first=False))
        if not more.found:
            break
    return found


def _outcome(
    prepared: Prepared, tried: list[Judged], least: float, is_first: bool = True
) -> Detections:
    """Return the best candidate if it scores ``least``, and else one that may be the eyes."""
    tried = sorted(tried, key=lambda one: -one.verdict.score)
    for candidate, features, verdict, events in tried:
        if events and verdict.score >= least:
            return Detections(
                (Detection("blink", verdict, unit_rows(candidate.pattern)[:, np.newaxis], events),)
            )
        if events and (verdict.holds or (is_first and _may_be_eyes(prepared, candidate, features))):
            channel = prepared.largest(candidate.pattern)[0]
            is_misplaced = bool(features.get("eye_fit", 1) < THRESHOLD)
            return Detections(doubts=(Doubt(events, channel, verdict, is_misplaced),))
    return Detections()


def _may_be_eyes(prepared: Prepared, candidate: Candidate, features: dict[str, float]) -> bool:
    """Tell whether waves are large, recur, and are not plainly elsewhere, whatever their score."""
    if features["n_events"] < 3 or features["height"] < _LARGE or features["agreeing"] < _AGREEING:
        return False
    # The positions may be wrong, so waves that are like blinks in all else count too.
    return (
        prepared.largest(candidate.pattern)[1]
        or weigh("blink without positions", features).score > SURE
    )
