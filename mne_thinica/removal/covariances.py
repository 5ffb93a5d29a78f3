"""The covariance, in each band, of the artifacts and of what is to stay."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..artifacts.detections import Detection
from ..artifacts.prepared import Prepared
from ..core.data.linalg import Array
from ..core.data.numerics import NEGLIGIBLE, ROUNDING
from ..core.signal.bands import triangles
from ..quality.screening import is_high_passed
from .frames import band_covariances
from .inspection import Inspection

PEAKS = np.array([0.0, 4, 8, 13, 20, 35])  # Hz. Narrower low bands would smear evoked responses.
N_SLOW = 2  # the bands in which any eye movement goes whole
_RIDGE = 0.003  # of the median channel's variance in the band
_FLOOR = 1e-5  # of that in all bands, so that a band which the data lack gets no gain
_MOST_DRIFT = 0.1  # of the lowest band's variance, for the drift that every channel has alone
# The drift that channels share counts little: much of it is the eyes', which a filter would then
# tell from their map by the smallest error in it, and keep.
_SHARED_DRIFT = 0.1
_BRAIN = (2, 13)  # Hz, where the ongoing activity has the maps of evoked responses
_MUSCLE_ONSET, _MUSCLE_PLATEAU = 20.0, 25.0  # Hz
_SPARED = 60.0  # times their power, with which spikes and the like are kept out of the filters
_ALL_OF_IT = 1e9


@dataclass(frozen=True)
class Covariances:
    """What the filters are to leave alone, on the channels ``used``.

    Attributes
    ----------
    used : array of int
        The channels that may have a weight.
    noise : array, shape (n_bands, n_used, n_used)
        The activity between the eyes' events, at its full weight however rare, with a ridge.
    priors : array, shape (N_SLOW, n_used, n_used)
        Cortical activity that the data need not show, as large as each slow band's own.
    levels : array, shape (n_bands, n_used)
        The median variance of each channel's type.
    apart : tuple of str
        The labels, besides the eyes', that ``noise`` does not hold.
    lacks_drift : bool
        Whether the data are high-passed, so that the lowest filter will meet what it never saw.
    """

    used: Array
    noise: Array
    priors: Array
    levels: Array
    apart: tuple[str, ...]
    lacks_drift: bool


def noise_covariances(
    prepared: Prepared, inspection: Inspection, kept: tuple[str, ...] = ()
) -> Covariances:
    """Return the covariance of each band, in the data as they were before any high-pass.

    The average heartbeat is taken out, unless its label is ``kept``.
    """
    frames, is_used = inspection.frames, inspection.is_used
    is_brain = (frames.freqs >= _BRAIN[0]) & (frames.freqs <= _BRAIN[1])
    bands = np.vstack([triangles(PEAKS, frames.freqs), is_brain])
    hearts = [
        one for one in inspection.detections.found if one.label == "ecg" and "ecg" not in kept
    ]
    every = band_covariances(_without_beats(inspection, hearts), bands)
    noise, brain = every[:-1], every[-1]
    noise[0] = noise[0] + _drift(prepared, inspection, noise[0])
    for band in range(N_SLOW):
        noise[band] = noise[band] + prepared.gross / N_SLOW
    for events in (one.events for one in inspection.detections.waves):
        average, share = events.waves.average, len(events.samples) / prepared.lengths.sum()
        noise += (
            _SPARED * share * average * triangles(PEAKS, events.freqs)[:, np.newaxis] @ average.T
        )
    is_eeg = is_used & (prepared.types == "eeg")

    def levels(covariance: Array) -> Array:
        """Return each type's median variance, less what a reference adds to every electrode."""
        if is_eeg.sum() > 2:
            shared = covariance[:, is_eeg].mean(axis=1)
            own = covariance.diagonal() - is_eeg * (2 * shared - shared[is_eeg].mean())
            covariance = np.diag(own)
        return prepared.levels(covariance)

    sizes = np.array([levels(one) for one in noise])
    floor = _FLOOR * sizes.sum(axis=0) + 1e-12 * max(one.diagonal().max() for one in noise) + 1e-30
    spreads = np.sqrt(levels(brain).clip(0) + floor)
    brain = brain / np.outer(spreads, spreads)
    used = np.flatnonzero(is_used)
    rows = np.ix_(used, used)
    priors = [
        (prepared.geometry.cortical + brain) * np.outer(spread, spread)
        for spread in np.sqrt(sizes[:N_SLOW].clip(0))
    ]
    # Sums in single precision are off by this much, which must not make a matrix indefinite.
    ridges = [
        _RIDGE * size + floor + ROUNDING * one.diagonal()
        for one, size in zip(noise, sizes, strict=True)
    ]
    return Covariances(
        used,
        np.array([(one + np.diag(ridge))[rows] for one, ridge in zip(noise, ridges, strict=True)]),
        np.array([one[rows] for one in priors]),
        (sizes + floor)[:, used],
        ("ecg",) * bool(hearts),
        all(is_high_passed(origin.screening.windows) for origin in prepared.origins),
    )


def _without_beats(inspection: Inspection, hearts: list[Detection]) -> Iterator[Array]:
    """Yield the amplitudes at each frequency, less the average beat at every heartbeat.

    A filter that had learnt a large heartbeat as noise would use any error of its map to keep it.
    """
    maps, courses = (
        [np.empty((len(inspection.names), 0))],
        [np.empty((0, inspection.lengths.sum()))],
    )
    for one in hearts:
        if events := one.events:
            shapes = np.linalg.svd(
                events.waves.average * events.emphasis(inspection.is_used), full_matrices=False
            )[0]
            maps.append(shapes[:, : one.maps.shape[1]])
            courses.append(events.repeated(maps[-1].T @ events.waves.average, inspection.lengths))
    beats, mixing = (
        inspection.frames.amplitudes(np.vstack(courses).astype(np.float32)),
        np.hstack(maps),
    )
    for amplitudes, own in zip(inspection.amplitudes, beats, strict=True):
        yield amplitudes - mixing.astype(own.dtype) @ own if hearts else amplitudes


def _drift(prepared: Prepared, inspection: Inspection, lowest: Array) -> Array:
    """Return the covariance of what the high-pass took, scaled down if it would rule the band."""
    spans = inspection.detections.spans
    total, start = np.zeros(lowest.shape), 0
    for screening, segments in prepared.origins:
        own = (spans - start).clip(0, segments.n_samples - 1)
        total += screening.drift(segments.locate(own)) / len(prepared.origins)
        start += segments.n_samples
    total /= np.outer(prepared.scales, prepared.scales)
    spreads = np.sqrt(total.diagonal()) + 1e-30
    # What the others cannot predict of a channel is the inverse of its precision.
    precision = np.linalg.inv(total / np.outer(spreads, spreads) + NEGLIGIBLE * np.eye(len(total)))
    own = spreads**2 / precision.diagonal()
    usual, level = (np.median(one[inspection.is_used]) for one in (own, lowest.diagonal()))
    return (np.diag(own) + _SHARED_DRIFT * total) * min(_MOST_DRIFT * level / usual, 1)


def artifact_covariances(found: Detection, prepared: Prepared, inspection: Inspection) -> Array:
    """Return the covariance of an artifact in each band, averaged over the whole recording."""
    frames, amplitudes = inspection.frames, inspection.amplitudes
    bands = triangles(PEAKS, frames.freqs)
    if events := found.events:
        # Two halves of the events share the artifact, and none of their noise.
        waves = events.waves
        first, second = (
            waves[half::2].average if len(waves) > 1 else waves.average for half in (0, 1)
        )
        products = first * triangles(PEAKS, events.freqs)[:, np.newaxis] @ second.T
        return (products + products.mT) * len(events.samples) / (2 * prepared.lengths.sum())
    if found.reference is not None:
        reference = frames.amplitudes(found.reference[np.newaxis])[:, 0]
        shared = bands @ np.vecdot(amplitudes, reference[:, np.newaxis])
        shared /= np.sqrt(bands @ np.vecdot(reference, reference) + 1e-300)[:, np.newaxis]
        return shared[..., np.newaxis] * shared[:, np.newaxis]
    powers = np.full(len(PEAKS), _ALL_OF_IT)
    if found.label == "muscle":
        outputs = (found.unmixing @ prepared.whitener).astype(amplitudes.dtype) @ amplitudes
        density = np.vecdot(outputs, outputs) / frames.widths
        spectrum = (frames.freqs**2 / (frames.freqs**2 + _MUSCLE_ONSET**2)) ** 2
        plateau = (density / spectrum.clip(NEGLIGIBLE))[frames.freqs >= _MUSCLE_PLATEAU]
        powers = bands @ (np.median(plateau) * spectrum * frames.widths)
    return powers[:, np.newaxis, np.newaxis] * (found.maps @ found.maps.T)
