"""What a removal leaves of each artifact, and what it changes between the events."""

from dataclasses import dataclass, replace

import numpy as np

from ..artifacts.events import Events, Waves
from ..artifacts.line import Harmonics
from ..artifacts.registry import is_ocular
from ..core.data.linalg import Array
from .inspection import ALPHA, MAINS_FRAMES, Inspection

BANDS = {"delta": (0, 4), "theta": (4, 8), "alpha": ALPHA, "beta": (13, 30), "gamma": (30, 45)}
RHYTHMS = (BANDS["theta"][0], BANDS["beta"][1])  # Hz, in which harm is measured
_EYES_UP_TO = BANDS["delta"][1]  # under this the eyes move between their events too.
_MUSCLE_FROM = BANDS["beta"][0]
NEAR_MAINS = 4  # Hz, the width of a peak in the frames
_BEATS_VARY = 1.5  # the power of the beats, over that of their average
_TAPER_SPREAD = 1.15  # Hz, the standard deviation of a peak in the frames


@dataclass(frozen=True)
class Footprint:
    """What a removal subtracts, measured as its inspection measured the sensors.

    Attributes
    ----------
    maps : array, shape (n_channels, n_maps)
        The maps.
    labels, owners : array, shape (n_maps,)
        The artifact and the component of each map.
    amplitudes : array, shape (n_freqs, n_maps, n_values)
        Their time courses between the eyes' events.
    waves : dict of array
        Their time courses around each kind of event, by the ``id`` of its Events.
    mains : dict of Harmonics
        Their time courses at each line frequency.
    """

    maps: Array
    labels: Array
    owners: Array
    amplitudes: Array
    waves: dict[int, Array]
    mains: dict[float, Harmonics]

    @classmethod
    def of(
        cls, inspection: Inspection, maps: Array, labels: list[str], owners: Array, courses: Array
    ) -> "Footprint":
        """Measure time courses that span the samples of the inspection."""
        courses, found = courses.astype(np.float32), inspection.detections
        every = [one.events for one in (*found.found, *found.doubts, *found.waves) if one.events]  # type: ignore[attr-defined]
        lengths, sfreq = inspection.lengths, inspection.sfreq
        return cls(
            maps,
            np.array(labels, object),
            owners,
            inspection.frames.amplitudes(courses),
            {id(events): events.cut(courses, lengths) for events in every},
            {
                line: Harmonics.of(courses, lengths, sfreq, line, MAINS_FRAMES)
                for line in inspection.mains
            },
        )

    def of_components(self, owners: list[int]) -> "Footprint":
        """Return the part that belongs to some components."""
        rows = np.isin(self.owners, owners)
        return Footprint(
            self.maps[:, rows],
            self.labels[rows],
            self.owners[rows],
            self.amplitudes[:, rows],
            {key: values[:, rows] for key, values in self.waves.items()},
            {line: one.mixed(np.eye(len(rows))[rows]) for line, one in self.mains.items()},
        )

    def removed(self, events: Events) -> Waves:
        """Return what goes from the sensors around some events."""
        values = self.waves[id(events)]
        return replace(events.waves, values=self.maps.astype(values.dtype) @ values)

    def after(self, events: Events) -> Waves:
        """Return the sensors around some events, after the removal."""
        return replace(events.waves, values=events.waves.values - self.removed(events).values)

    def mains_after(self, inspection: Inspection, line: float) -> Harmonics:
        """Return the sensors at a line frequency, after the removal."""
        return inspection.mains[line] - self.mains[line].mixed(self.maps)


@dataclass(frozen=True)
class Changes:
    """The power between the eyes' events, as (n_freqs, n_channels).

    The heartbeat and the line noise never rest, so their own power is taken out of all three.

    Attributes
    ----------
    freqs : array
        The frequencies.
    before, after : array
        The sensors.
    removed : array
        Their difference.
    lost : array
        The same, without the frequencies at which the eyes or a muscle may be all of it.
    cost : float
        The power that the brain signal loses in all.
    """

    freqs: Array
    before: Array
    after: Array
    removed: Array
    lost: Array
    cost: float

    def power(self, values: Array, band: tuple[float, float]) -> Array:
        """Return each channel's power in a band."""
        return values[(self.freqs >= band[0]) & (self.freqs < band[1])].sum(axis=0)

    def harm(self, is_used: Array, band: tuple[float, float] = RHYTHMS) -> float:
        """Return the RMS that the brain's rhythms lose over all channels, as a share of theirs."""
        lost, before = (self.power(one, band)[is_used].sum() for one in (self.lost, self.before))
        return float(np.sqrt(lost / (before + 1e-300)))


def measure_changes(inspection: Inspection, footprint: Footprint) -> Changes:
    """Measure a removal between the events, whatever it was meant to remove."""
    freqs, sensors, maps = inspection.frames.freqs, inspection.amplitudes, footprint.maps
    courses, column = footprint.amplitudes, freqs[:, np.newaxis]
    gram = (courses @ courses.mT).astype(float)
    is_eye = np.array([is_ocular(label) for label in footprint.labels], bool)
    is_own = (is_eye & (column < _EYES_UP_TO)) | (
        (footprint.labels == "muscle") & (column >= _MUSCLE_FROM)
    )
    removed, lost = (
        np.vecdot(maps @ one, maps)
        for one in (gram, gram * ~is_own[:, np.newaxis] * ~is_own[..., np.newaxis])
    )
    before = np.vecdot(sensors, sensors).astype(float)
    after = before - 2 * np.vecdot(sensors @ courses.mT, maps) + removed
    beats = np.zeros((3, *before.shape))
    for found in inspection.detections.found:
        if found.label == "ecg" and found.events and (footprint.labels == "ecg").any():
            kinds = (
                found.events.waves,
                footprint.after(found.events),
                footprint.removed(found.events),
            )
            beats = np.array([_spectrum(inspection, found.events, waves) for waves in kinds])
    is_clear = ~_near_mains(inspection, footprint)[:, np.newaxis]
    cost = (is_clear * (lost - beats[2]))[:, inspection.is_used].sum()
    after = (after - beats[1]).clip(0)
    removed, lost = ((one - _BEATS_VARY * beats[2]).clip(0) for one in (removed, lost))
    before = np.where(beats[0] > 0, np.maximum(before - _BEATS_VARY * beats[0], after), before)
    before, after, removed, lost = (one * is_clear for one in (before, after, removed, lost))
    return Changes(freqs, before, after, removed, lost, float(cost))


def _spectrum(inspection: Inspection, events: Events, waves: Waves) -> Array:
    """Return the power that repeats with events, at the frequencies of the frames."""
    freqs = inspection.frames.freqs
    # The frames' taper spreads each frequency over its neighbours.
    spread = np.exp(-np.square((freqs[:, np.newaxis] - events.freqs) / _TAPER_SPREAD) / 2)
    power = spread / (spread.sum(axis=0) + 1e-300) @ waves.repeating.T
    return power.clip(0) * len(events.samples) / inspection.lengths.sum()


def _near_mains(inspection: Inspection, footprint: Footprint) -> Array:
    """Tell which frequencies hold the line noise that the removal takes."""
    is_near = np.zeros(len(inspection.frames.freqs), bool)
    for harmonics in footprint.mains.values() if (footprint.labels == "line").any() else ():
        for peak in harmonics.freqs[harmonics.excess.sum(axis=1) > harmonics.floor.sum(axis=1)]:
            is_near |= abs(inspection.frames.freqs - peak) <= np.maximum(
                NEAR_MAINS, inspection.frames.widths
            )
    return is_near


@dataclass(frozen=True)
class Residue:
    """What a removal leaves of an artifact.

    Attributes
    ----------
    label, events
        The artifact.
    after : Waves
        The sensors around its events, after the removal.
    share : float
        The share of its average that is left over all channels, beyond chance.
    """

    label: str
    events: Events
    after: Waves
    share: float
    _whole: float
    _weights: Array

    @classmethod
    def of(cls, label: str, events: Events, footprint: Footprint, is_used: Array) -> "Residue":
        """Measure a removal around some events."""
        weights, after = is_used[:, np.newaxis] * events.emphasis(is_used), footprint.after(events)
        before, left, taken = (
            np.vdot(power, weights**2)
            for power in (
                events.waves.repeating,
                after.repeating,
                (events.waves.average - after.average) ** 2,
            )
        )
        # Few events can have less power than chance would give them, and yet be plain to see.
        whole = float(max(before, taken))
        return cls(
            label,
            events,
            after,
            float(np.sqrt(np.clip(left / whole, 0, 1))) if whole else 1.0,
            whole,
            weights,
        )

    @property
    def sure(self) -> float:
        """The share that is surely left: two standard errors lower."""
        deviations = self.after.deviations * self._weights.astype(self.after.values.dtype)
        deviations = deviations.reshape(len(deviations), -1)
        products = (deviations @ deviations.T).astype(float) * (1 - np.eye(len(deviations)))
        error = np.sqrt(2) * np.linalg.norm(products) / (self._whole + 1e-300)
        return float(np.sqrt(max(self.share**2 - 2 * error, 0)))


def mains_left(inspection: Inspection, footprint: Footprint) -> float | None:
    """Return the share of the line noise that is left over all channels, if any stands out."""
    before = after = 0.0
    for line, harmonics in inspection.mains.items():
        excess, floor = (
            one[:, inspection.is_used].sum(axis=1) for one in (harmonics.excess, harmonics.floor)
        )
        before += excess[excess > floor].sum()
        after += (
            footprint.mains_after(inspection, line)
            .excess[excess > floor][:, inspection.is_used]
            .sum()
        )
    return float(np.sqrt(np.clip(after / before, 0, 1))) if before else None


def measure_gain(inspection: Inspection, footprint: Footprint, every: list[Events]) -> float:
    """Return the power of the artifacts that a removal takes, in the units of ``Changes.cost``."""
    is_used, freqs, gain = inspection.is_used, inspection.frames.freqs, 0.0
    for events in every:
        taken = (events.waves.repeating - footprint.after(events).repeating)[is_used].sum()
        gain += taken * len(events.samples) / inspection.lengths.sum()
    if (is_muscle := footprint.labels == "muscle").any():
        fast = (
            footprint.maps[is_used][:, is_muscle]
            @ footprint.amplitudes[freqs >= _MUSCLE_FROM][:, is_muscle]
        )
        gain += (fast**2).sum()
    if (footprint.labels == "line").any() and (
        left := mains_left(inspection, footprint)
    ) is not None:
        # A notch would do the job, so line noise is worth no more than the bands that it spoils.
        fast = inspection.amplitudes[(freqs >= _MUSCLE_FROM) & (freqs < BANDS["gamma"][1])][
            :, is_used
        ]
        excess = sum(one.excess[:, is_used].sum() for one in inspection.mains.values())
        gain += (1 - left**2) * min(excess, np.vecdot(fast, fast).sum())
    return float(gain)
