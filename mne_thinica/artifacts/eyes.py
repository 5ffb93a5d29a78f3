"""What blinks and saccades share: events that vote on a map, and where that map comes from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..core.data.linalg import Array, unit_rows
from ..core.signal.events import windows
from .events import Waves
from .prepared import Prepared

STEP = 0.025  # seconds between the points of a wave
HIGHEST = 32.0  # Hz, above which the eyes' own field has no power to speak of
_ROUNDS = 4
_AGREEMENT = 0.75  # the likeness that an event's map needs, over that of the typical event's
_LEAST_SIZE = 0.3  # of the large events
_SETTLED = 0.995
_LARGEST_VOTE = 1.5  # times the median event's size
_MOST_VOTERS = 400
_APART = 0.8  # seconds

# From a time course: the samples of its events, and the height and sign of each.
Finder = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Candidate:
    """A source's map and time course, with those of its events that share the map."""

    pattern: Array
    course: Array
    samples: Array
    heights: Array

    @property
    def votes(self) -> Array:
        """The events' signed weights: a large event counts for no more than a usual one."""
        sizes = abs(self.heights) / np.median(abs(self.heights))
        return np.sign(self.heights) * np.minimum(sizes, _LARGEST_VOTE**2 / sizes)


def agree(
    prepared: Prepared, course: Array, pattern: Array, find: Finder, kernel: Array
) -> Candidate:
    """Find the events of a time course, and keep those whose map on the sensors is the usual one.

    Each occasion has one vote, however many peaks a movement makes of it.
    """
    samples, heights = find(course)
    if not len(samples):
        return Candidate(pattern, course, samples, heights)
    maps = prepared.maps(samples, kernel) * np.sign(heights)[:, np.newaxis]
    shapes, second = prepared.shapes(maps), prepared.sfreq
    votes = 1 / (
        np.searchsorted(samples, samples + second) - np.searchsorted(samples, samples - second)
    )
    likeness = shapes @ prepared.shapes(pattern)
    likeness *= 1 if votes @ likeness >= 0 else -1
    for _ in range(2):
        likeness = shapes @ unit_rows(votes * (likeness >= np.median(likeness)) @ shapes)
    kept = likeness >= min(_AGREEMENT * np.quantile(likeness, 0.75), likeness.max())
    # Small wobbles have the same map, but are not what is meant.
    sizes = abs(heights) * kept
    order = np.argsort(-sizes)
    large = sizes[
        order[
            min(
                np.searchsorted(np.cumsum(votes[order]), max(votes @ kept / 6, 1.5)), kept.sum() - 1
            )
        ]
    ]
    kept &= sizes >= _LEAST_SIZE * large
    sizes = np.linalg.norm(maps[kept][:, prepared.is_used], axis=1) + 1e-300
    pattern = unit_rows(votes[kept] * np.minimum(np.median(sizes) / sizes, 1) @ maps[kept])
    return Candidate(pattern, course, samples[kept], heights[kept])


def follow(
    prepared: Prepared, start: Array, stopped: Array, find: Finder, kernel: Array
) -> Candidate:
    """Go from a rough map to its events, and from their map to a better filter, and so on."""
    pattern, noise = start, prepared.rough
    for round_ in range(_ROUNDS):
        course = prepared.course(noise.filters(np.c_[pattern, stopped])[0])
        candidate = agree(prepared, course, pattern, find, kernel)
        is_settled = abs(prepared.shapes(pattern) @ prepared.shapes(candidate.pattern)) > _SETTLED
        if not len(candidate.samples) or (round_ and is_settled):
            break
        pattern, noise = candidate.pattern, prepared.noise
    return candidate


def guesses(prepared: Prepared, *, sideways: bool) -> Iterator[Array]:
    """Yield rough maps of the eyes: from the positions, and from each EOG lead."""
    geometry = prepared.geometry
    if len(geometry.eeg) > 1:
        yield geometry.template(sideways=sideways)
    for lead in prepared.leads.eog.values():
        yield prepared.pattern_of(lead)
    if geometry.has_helmet:
        frontal = prepared.mixing[geometry.frontal_meg]
        for axis in np.linalg.eigh(frontal @ frontal.T)[1].T[::-1][: 2 + sideways]:
            yield prepared.mixing @ (axis @ frontal)


def locked(
    prepared: Prepared, course: Array, candidate: Candidate, before: float, after: float
) -> Array:
    """Return a course around each of a candidate's events, turned the way that they are."""
    sfreq, step = prepared.sfreq, len(candidate.samples) // _MOST_VOTERS + 1
    around = windows(candidate.samples[::step], prepared.lengths, before * sfreq, after * sfreq)
    return course[around] * np.sign(candidate.heights[::step, np.newaxis])


def one_map(prepared: Prepared, events: Waves) -> float:
    """Return the share of what repeats from event to event that a single map explains."""
    if len(events) < 2:
        events = events[np.zeros(2, int)]
    halves = [half.average[prepared.is_used] for half in (events[::2], events[1::2])]
    if prepared.is_used.sum() > 2:
        halves = [half - half.mean(axis=0) for half in halves]
    wave = np.linalg.svd(halves[0] + halves[1], full_matrices=False)[2][0]
    explained = (halves[0] @ wave) @ (halves[1] @ wave)
    return float(np.clip(explained / max(np.vdot(*halves), explained, 1e-300), 0, 1))


def occasions(prepared: Prepared, candidate: Candidate) -> int:
    """Count the events, with a quick run of them as one."""
    return int((np.diff(candidate.samples, prepend=-np.inf) > _APART * prepared.sfreq).sum())


def lead_match(prepared: Prepared, candidate: Candidate) -> dict[str, float]:
    """Return the best correlation with an EOG lead, around the events.

    A lead also sees the brain, but less than the scalp does. So the correlation counts only as
    far as the wave is larger there than on the scalp.
    """
    own = locked(prepared, candidate.course, candidate, 0.3, 0.3)
    own -= own.mean(axis=1, keepdims=True)
    is_eeg = prepared.is_used & (prepared.types == "eeg")
    on_scalp = 0.0
    if prepared.leads.eog and is_eeg.sum() > 2:
        on_scalp = np.ptp((prepared.pattern_of(candidate.course) * prepared.scales)[is_eeg])
    matches = []
    for lead in prepared.leads.eog.values():
        seen = locked(prepared, prepared.band(lead, None, 15), candidate, 0.3, 0.3)
        seen -= seen.mean(axis=1, keepdims=True)
        on_lead = abs((own * seen).sum()) / ((own**2).sum() + 1e-300) * candidate.course.std()
        match = abs(unit_rows(own.ravel()) @ unit_rows(seen.ravel()))
        matches.append(match * min(on_lead / max(0.8 * on_scalp, 1e-300), 1))
    return {"lead_match": float(max(matches))} if matches else {}


def origin(prepared: Prepared, pattern: Array) -> dict[str, float]:
    """Return what a map says of a source between the eyes and the frontal brain."""
    geometry, features = prepared.geometry, {}
    if geometry.has_helmet:
        features["near_eyes"] = geometry.near_eyes(pattern)
    if geometry.has_electrodes:
        features |= geometry.frontal_fit(pattern)
    return features


def focus(prepared: Prepared, pattern: Array) -> dict[str, float]:
    """Judge a map without positions: the eyes' is large on a few channels, but not on one alone."""
    values = pattern[prepared.is_used]
    if len(values) < 6:
        return {}
    values = values - np.median(values)
    sizes = np.sort(abs(values))[::-1]
    alike = np.sort(values * np.sign(values[abs(values).argmax()]))[::-1]
    return {
        "second_channel": float(alike[1] / max(sizes[0], 1e-300)),
        "other_sign": float(-alike[-1] / max(sizes[0], 1e-300)),
        "focus": float((sizes[: -(-len(sizes) // 4)] ** 2).sum() / max(sizes @ sizes, 1e-300)),
    }
