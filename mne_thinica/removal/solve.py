"""From what was found to the filters that remove it with the least error to the brain signal."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..artifacts.detections import Detection
from ..artifacts.prepared import Prepared
from ..artifacts.registry import is_ocular
from ..core.data.linalg import Array
from ..core.data.numerics import NEGLIGIBLE, ROUNDING
from .components import Component, choose_components, owners_of, subtracting_filters
from .covariances import N_SLOW, PEAKS, Covariances, artifact_covariances
from .filters import BandFilter
from .inspection import Inspection
from .lead import lead_filter
from .mains import mains_filter
from .wiener import error, prior_weight, source_powers, unit_gain, wiener, without_enlarging

_REACH = 0.5  # seconds
# How many times an artifact's power counts against the brain's. The eyes count most, since what
# is left of them follows the task and does not average out, and their average understates them.
_COUNTS = {"saccade": 3.0, "ecg": 2.0, "muscle": 2.0}
_COUNTS_WHILE_THERE = 4.0  # for a blink, which counts by its power while it lasts, however rare
_LEAST_TIME = 0.08  # the share of the time that blinks are taken to fill
_COUNTS_WITH_LEAD = 1.0  # the lead takes what the spatial filter leaves
_COUNTS_BY_EXAMPLE = 10.0  # most references are EOG leads
_WHOLE = (
    1 / ROUNDING
)  # times its filter's noise: the power of a source that must pass with a gain of 1
_NEARLY_ALL = 1 - NEGLIGIBLE


@dataclass(frozen=True)
class Removal:
    """How some detections go, in units of each channel type's scale.

    Attributes
    ----------
    components : tuple of Component
        What an ICA holds of them.
    patterns, filters : array
        Those components' maps as columns, and the rows that subtract them whole.
    bands : tuple of BandFilter
        The removal by bands. Its owners count the components.
    """

    components: tuple[Component, ...]
    patterns: Array
    filters: Array
    bands: tuple[BandFilter, ...]


def solve(
    found: list[Detection],
    prepared: Prepared,
    inspection: Inspection,
    covariances: Covariances,
    kept: tuple[str, ...] = (),
    most: int | None = None,
) -> Removal:
    """Return the removal of some detections, with ``most`` components at most.

    The labels ``kept`` get components too, but will stay in the data.
    """
    broad = [one for one in found if not one.mains]
    maps = np.hstack([np.empty((len(prepared.mixing), 0)), *(one.maps for one in broad)])
    noise, powers = _separate(broad, prepared, inspection, covariances)
    components = choose_components(found, covariances, noise, powers.sum(axis=0), most)
    patterns, filters = subtracting_filters(components, prepared, covariances, kept)
    bands = []
    if maps.size:
        labels = tuple(one.label for one in broad for _ in one.maps.T)
        weights = np.zeros((len(PEAKS), *maps.T.shape))
        weights[..., covariances.used] = _weights(
            broad, maps[covariances.used], noise, powers, covariances, inspection
        )
        # Maps of the size that they have in the data give time courses of about unit variance.
        sizes = np.sqrt(powers.sum(axis=0).diagonal()) + ROUNDING
        joint = BandFilter(
            maps * sizes,
            np.concatenate([owners_of(one, components) for one in broad]),
            labels,
            weights / sizes[:, np.newaxis],
            PEAKS,
            np.eye(len(PEAKS))[:, np.newaxis],
            _REACH,
        )
        bands.append(joint)
        stops = np.cumsum([one.maps.shape[1] for one in broad])
        for one, stop in zip(broad, stops, strict=True):
            if one.lead and one.maps.size:
                own = joint.pick(np.isin(range(stops[-1]), range(stop - one.maps.shape[1], stop)))
                bands.append(lead_filter(_missed(own, noise, covariances), one.lead, prepared))
    for line in dict.fromkeys(one.mains for one in found if one.mains):
        own_lines = [one for one in found if one.mains == line]
        owners = np.concatenate([owners_of(one, components) for one in own_lines])
        bands.append(
            mains_filter(np.hstack([one.maps for one in own_lines]), owners, line, inspection)
        )
    bands = [one.pick(one.owners >= 0) for one in bands]
    return Removal(components, patterns, filters, tuple(one for one in bands if len(one.owners)))


def _separate(
    found: list[Detection], prepared: Prepared, inspection: Inspection, covariances: Covariances
) -> tuple[Array, Array]:
    """Return in each band the noise without the artifacts, and the covariance of their sources.

    The eyes, and a heart that is to go, are not in the noise to begin with. The others are.
    """
    used, noise = covariances.used, covariances.noise.copy()
    owners = np.repeat(np.arange(len(found)), [one.maps.shape[1] for one in found])
    powers = np.zeros((len(PEAKS), len(owners), len(owners)))
    eyes = [index for index, one in enumerate(found) if is_ocular(one.label) and one.events]
    for family in [eyes, *([index] for index in range(len(found)) if index not in eyes)]:
        if not (rows := np.flatnonzero(np.isin(owners, family))).size:
            continue
        is_apart = family is eyes or found[family[0]].label in covariances.apart
        maps = np.hstack([found[index].maps[used] for index in family])
        artifact = sum(artifact_covariances(found[index], prepared, inspection) for index in family)
        for band, covariance in enumerate(np.asarray(artifact)[:, used][..., used]):
            own = source_powers(maps, covariance, noise[band], np.inf if is_apart else _NEARLY_ALL)
            powers[band][np.ix_(rows, rows)] = own
            if not is_apart:
                noise[band] -= maps @ own @ maps.T
    return noise, powers


def _weights(
    found: list[Detection],
    maps: Array,
    noise: Array,
    powers: Array,
    covariances: Covariances,
    inspection: Inspection,
) -> Array:
    """Return each band's Wiener filters."""
    sources = [(one, place) for one in found for place in range(one.maps.shape[1])]
    is_main = np.array(
        [
            is_ocular(one.label) and bool(one.events) and not (place or one.is_further)
            for one, place in sources
        ]
    )
    counts = np.sqrt([_counts(one, inspection) for one, _ in sources])
    weights = []
    for band, own in enumerate(noise):
        counted, levels = powers[band] * np.outer(counts, counts), covariances.levels[band]
        if band >= N_SLOW:
            weights.append(wiener(maps, counted, own))
            continue
        filters = partial(wiener, maps, counted + np.diag(_WHOLE * is_main * levels.mean()))
        if is_main.any():
            prior, cost = (
                covariances.priors[band],
                partial(error, maps, noise=own, powers=powers[band]),
            )
            own = own + prior_weight(filters, cost, own, prior) * prior
        is_lacking = band == 0 and covariances.lacks_drift
        weights.append(
            without_enlarging(filters, maps, own, levels) if is_lacking else filters(own)
        )
    return np.array(weights)


def _counts(found: Detection, inspection: Inspection) -> float:
    """Return an artifact's weight. The heart's is less where it beats in bursts of the brain's."""
    if found.label == "blink" and found.events:
        share = np.diff(found.events.spans).sum() / inspection.lengths.sum()
        return _COUNTS_WHILE_THERE / max(share, _LEAST_TIME)
    counts = _COUNTS_WITH_LEAD if found.lead else _COUNTS.get(found.label, _COUNTS_BY_EXAMPLE)
    return counts / inspection.loudness if found.label == "ecg" else counts


def _missed(own: BandFilter, noise: Array, covariances: Covariances) -> BandFilter:
    """Return the filter that gives what another leaves of its sources."""
    weights = -own.weights
    weights[..., covariances.used] += [
        unit_gain(own.maps[covariances.used], one)[0] for one in noise
    ]
    return replace(own, weights=weights)
