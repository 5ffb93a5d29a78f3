"""What a search has found. Nothing here says whether it is removed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.data.linalg import Array, qr_rows, unit_rows
from ..core.data.numerics import NEGLIGIBLE
from ..core.tica.optimizers import Solution
from .events import Events
from .findings import Verdict
from .prepared import Prepared
from .registry import is_ocular


@dataclass(frozen=True)
class Detection:
    """One artifact.

    Attributes
    ----------
    label : str
        What it is.
    verdict : Verdict
        The evidence.
    maps : array, shape (n_channels, n_maps)
        Its main map, and then further ones.
    events : Events | None
        Its occurrences, unless it is steady.
    is_further : bool
        Whether it has only further maps, as vertical glances have beside the blinks.
    unmixing : array, shape (N,) | None
        Its direction in whitened space, if it was found there.
    solution : Solution | None
        The record of the solver that found its main map from its events.
    mains : float | None
        The frequency of line noise.
    lead : str | None
        The ECG lead that gave its events.
    reference : array | None
        The time course by which the user described it.
    fills : tuple of str
        The keys of ``labels_`` that its components go under, the most telling last.
    """

    label: str
    verdict: Verdict
    maps: Array
    events: Events | None = None
    is_further: bool = False
    unmixing: Array | None = None
    solution: Solution | None = None
    mains: float | None = None
    lead: str | None = None
    reference: Array | None = None
    fills: tuple[str, ...] = ()


@dataclass(frozen=True)
class Doubt:
    """Waves that are like blinks, and were not taken for them.

    Attributes
    ----------
    events : Events
        Their occurrences.
    channel : str
        Where they are largest.
    verdict : Verdict
        The evidence.
    is_misplaced : bool
        Whether their map is so unlike a frontal source's that the positions may be wrong.
    """

    events: Events
    channel: str
    verdict: Verdict
    is_misplaced: bool


@dataclass(frozen=True)
class BrainWaves:
    """Large waves that recur and come from the cortex, and the channel where they are largest."""

    events: Events
    channel: str


@dataclass(frozen=True)
class Detections:
    """The artifacts ``found``, the ``doubts``, the labels ``sought``, and ``waves`` to spare."""

    found: tuple[Detection, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    sought: tuple[str, ...] = ()
    waves: tuple[BrainWaves, ...] = ()

    def __add__(self, other: "Detections") -> "Detections":
        return Detections(
            self.found + other.found,
            self.doubts + other.doubts,
            self.sought + other.sought,
            self.waves + other.waves,
        )

    def plus(self, detection: Detection) -> "Detections":
        """Return these and one more."""
        return self + Detections((detection,))

    def on(self, prepared: Prepared) -> "Detections":
        """Return the same detections with the waves of another working copy of the recording."""

        def moved(items: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(
                replace(one, events=one.events and one.events.on(prepared)) for one in items
            )

        return Detections(moved(self.found), moved(self.doubts), self.sought, moved(self.waves))

    @property
    def eye_events(self) -> list[Events]:
        """The blinks and the saccades."""
        return [one.events for one in self.found if one.events and is_ocular(one.label)]

    @property
    def spans(self) -> Array:
        """The start and stop of every blink and saccade."""
        return np.vstack([np.empty((0, 2), int), *(one.spans for one in self.eye_events)])

    @property
    def with_main_maps(self) -> list[Detection]:
        """The artifacts that have a main map, in the order of :meth:`patterns`."""
        return [one for one in self.found if not one.is_further]

    def patterns(self, prepared: Prepared) -> Array:
        """Return the main maps, as columns."""
        maps = [one.maps[:, 0] for one in self.with_main_maps]
        return np.array(maps).reshape(-1, len(prepared.mixing)).T

    def room(self, prepared: Prepared) -> int:
        """Return how many more maps would still leave some signal."""
        taken = sum(one.maps.shape[1] for one in self.found)
        return max(min(int(prepared.is_used.sum()), prepared.data.rank) - taken - 1, 0)

    def taken(self, prepared: Prepared) -> Array:
        """Return orthonormal rows that span the main maps' directions in whitened space."""
        return qr_rows((prepared.whitener @ self.patterns(prepared)).T)

    def free(self, prepared: Prepared, unmixing: Array) -> Array:
        """Return rows of unit length that hold nothing of what was found, or zeros."""
        taken = self.taken(prepared)
        rest = unit_rows(unmixing) - unit_rows(unmixing) @ taken.T @ taken
        return unit_rows(rest) * (np.linalg.norm(rest, axis=-1, keepdims=True) > NEGLIGIBLE)

    def source(
        self, prepared: Prepared, label: str, unmixing: Array, verdict: Verdict
    ) -> Detection:
        """Return the detection of a source that was found in whitened space."""
        unmixing = self.free(prepared, unmixing)
        maps = prepared.mixing @ unmixing[:, np.newaxis]
        return Detection(label, verdict, maps, unmixing=unmixing)
