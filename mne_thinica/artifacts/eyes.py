"""What blinks and saccades share: from a rough map to events, each judged by itself, and back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import QUARTER
from .events import Events
from .evidence import SURE, log_odds
from .findings import Verdict
from .prepared import Prepared
from .transients import crowding

HIGHEST = 32.0  # Hz, above which the eyes' own field has no power to speak of
LEAST_HEIGHT = 3.5  # times the background, for a peak to be looked at
LEAST_EVENTS = 4  # for waves to count as recurring
_ROUNDS = 3
_STRICTNESS = 6  # the power of an event's likeness, with which it counts in the average
_SETTLED = 0.99  # the likeness of two maps that lead to the same events


@dataclass(frozen=True)
class Peaks:
    """All that stands out in a time course.

    Attributes
    ----------
    samples, heights : array, shape (n_peaks,)
        Where they are, and their signed heights in times the background.
    maps : array, shape (n_peaks, n_channels)
        The sensors at each, turned by its sign.
    features : dict of array
        What else speaks for each being an event.
    """

    samples: Array
    heights: Array
    maps: Array
    features: dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """A source's typical map and its time course, and the log odds that each peak is its event."""

    pattern: Array
    course: Array
    peaks: Peaks
    odds: Array

    @property
    def is_event(self) -> Array:
        """Which of the peaks are."""
        return self.odds >= 0

    @property
    def samples(self) -> Array:
        """Where its events are."""
        return self.peaks.samples[self.is_event]

    @property
    def heights(self) -> Array:
        """Their signed heights."""
        return self.peaks.heights[self.is_event]

    @property
    def votes(self) -> Array:
        """Their signed weights: an event counts for less if it is huge, or has an unusual map."""
        sizes = abs(self.heights) / np.median(abs(self.heights))
        likeness = self.peaks.features["relative_likeness"][self.is_event] / (1 - QUARTER)
        likeness = likeness.clip(QUARTER, 1)  # noise alone makes a true event this much less alike
        return np.sign(self.heights) * np.minimum(sizes, 2 / sizes) * likeness**_STRICTNESS


class Judged(NamedTuple):
    """A candidate, its features, their verdict, and its waves if those were cut out."""

    candidate: Candidate
    features: dict[str, float]
    verdict: Verdict
    events: Events | None = None


def until_sure(proposals: Iterable[Judged]) -> list[Judged]:
    """Return the proposals up to the first that leaves no need for more."""
    tried = []
    for one in proposals:
        tried.append(one)
        if one.verdict.score > SURE:
            break
    return tried


@dataclass(frozen=True)
class Kind:
    """How to find one kind of event.

    Attributes
    ----------
    model : str
        The fitted model that judges each event.
    find : callable
        Gives the peaks of a time course whose typical event has a given map.
    """

    model: str
    find: Callable[[Array, Array], Peaks]


def examine(prepared: Prepared, kind: Kind, course: Array, pattern: Array) -> Candidate:
    """Judge each peak of a time course, and return the candidate with the map of its events."""
    peaks = kind.find(course, pattern)
    if not len(peaks.samples):
        return Candidate(pattern, course, peaks, np.empty(0))
    metric, sizes = prepared.transients.metric, abs(peaks.heights)
    white = metric.whitener(pattern)
    shapes = unit_rows(peaks.maps @ white.T)
    # The typical events are the highest that have the map: as many as stand out most together.
    merits = np.log(sizes / LEAST_HEIGHT) * np.square(shapes @ unit_rows(white @ pattern)) ** 2
    order = np.argsort(-merits)
    standing = merits[order] * np.sqrt(1 + np.arange(len(order)))
    typical = order[: standing.argmax() + 1]
    likeness = shapes @ unit_rows(np.median(shapes[typical], axis=0))
    features = peaks.features | {
        "height": sizes,
        "relative_height": sizes / np.median(sizes[typical]),
        "likeness": likeness,
        "relative_likeness": likeness / (abs(np.median(likeness[typical])) + 1e-30),
    }
    odds = log_odds(kind.model, features) + 0 * sizes
    if (maps := peaks.maps[odds >= 0]).size:
        lengths = metric.size(maps) + 1e-30
        weights = 1 / crowding(peaks.samples, prepared.sfreq)[odds >= 0]
        pattern = weights * np.minimum(np.median(lengths) / lengths, 1) @ maps / weights.sum()
    return Candidate(
        pattern, course, Peaks(peaks.samples, peaks.heights, peaks.maps, features), odds
    )


def course_of(prepared: Prepared, pattern: Array, stopped: Array) -> Array:
    """Return the time course of a map, with little of the background and none of some others."""
    return prepared.course(prepared.transients.filter(pattern, stopped, prepared.mixing))


def follow(prepared: Prepared, kind: Kind, start: Array, stopped: Array) -> Candidate:
    """Go from a rough map to its events, and from their map to a better filter, and so on."""
    pattern, axes = prepared.transients.sized(start), prepared.transients.metric.axes
    for round_ in range(_ROUNDS):
        candidate = examine(prepared, kind, course_of(prepared, pattern, stopped), pattern)
        likeness = unit_rows(axes @ pattern) @ unit_rows(axes @ candidate.pattern)
        if not len(candidate.samples) or (round_ and abs(likeness) > _SETTLED):
            break
        pattern = candidate.pattern
    return candidate


def guesses(prepared: Prepared, person: int, *, sideways: bool) -> Iterator[Array]:
    """Yield rough maps of a person's eyes: from the model, from each EOG lead, and in MEG."""
    geometry = prepared.geometry
    for head in geometry.heads[person : person + 1]:
        pattern = np.zeros(len(prepared.mixing))
        pattern[head.rows] = np.median(head.eyes[sideways], axis=0)
        yield pattern
    for lead in prepared.leads.eog.values():
        yield prepared.pattern_of(lead)
    if geometry.has_helmet:
        frontal = prepared.mixing[geometry.frontal_meg]
        for axis in np.linalg.eigh(frontal @ frontal.T)[1].T[::-1][: 2 + sideways]:
            yield prepared.mixing @ (axis @ frontal)


def shared_features(prepared: Prepared, candidate: Candidate) -> dict[str, float]:
    """Return how many events there are, how large, and how alike."""
    features, is_event = candidate.peaks.features, candidate.is_event
    height = np.median(abs(candidate.heights))
    is_large = features["height"] > height / 2
    return {
        "n_events": is_event.sum(),
        "per_minute": is_event.sum() / prepared.minutes,
        "height": height,
        "likeness": np.median(features["likeness"][is_event]),
        "agreeing": is_event[is_large].mean(),
    }


def with_map(prepared: Prepared, candidate: Candidate, pattern: Array) -> Candidate:
    """Give a candidate a component's own map, at the size that it has in the events."""
    axes = prepared.transients.metric.axes
    gain = (axes @ candidate.pattern) @ (axes @ pattern) / (np.sum((axes @ pattern) ** 2) + 1e-300)
    return replace(candidate, pattern=gain * pattern)


def is_of(prepared: Prepared, person: int, pattern: Array) -> bool:
    """Tell whether a map is largest on this person's head, if there are several."""
    return len(prepared.geometry.heads) < 2 or prepared.geometry.head_of(pattern) == person
