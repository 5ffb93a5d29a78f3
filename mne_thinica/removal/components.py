"""The components of an ICA, which MNE, EEGLAB and a live stream subtract at all frequencies."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from mne.utils import warn

from ..artifacts.detections import Detection
from ..artifacts.findings import Verdict
from ..artifacts.prepared import Prepared
from ..artifacts.registry import is_ocular
from ..core.data.linalg import Array
from .covariances import Covariances
from .wiener import error, prior_weight, unit_gain


@dataclass(frozen=True, eq=False)
class Component:
    """One map of a detection. ``place`` counts its maps from 0."""

    detection: Detection
    place: int

    @property
    def is_main(self) -> bool:
        """Whether it is its artifact's main map."""
        return self.place == 0 and not self.detection.is_further

    @property
    def pattern(self) -> Array:
        """The map."""
        return self.detection.maps[:, self.place]

    @property
    def verdict(self) -> Verdict:
        """The evidence."""
        verdict = self.detection.verdict
        further = Verdict(verdict.score, "a further map that repeats with its events")
        return verdict if self.is_main else further


def choose_components(
    found: list[Detection], covariances: Covariances, noise: Array, powers: Array, most: int | None
) -> tuple[Component, ...]:
    """Return every main map, and each further one whose subtraction lowers the error.

    ``noise`` is each band's without the artifacts, and ``powers`` is the covariance of the sources
    of all maps but the mains'. If more than ``most`` are needed, each artifact's first comes first.
    """
    every = [Component(one, place) for one in found for place in range(one.maps.shape[1])]
    broad = [one for one in every if not one.detection.mains]
    is_chosen, total = np.array([one.is_main for one in broad], bool), noise.sum(axis=0)
    maps = np.array([one.pattern[covariances.used] for one in broad]).T

    def error_of(is_chosen: Array) -> float:
        filters = np.zeros(maps.T.shape)
        filters[is_chosen] = unit_gain(maps[:, is_chosen], total)[0]
        return error(maps, filters, total, powers)

    for index in np.flatnonzero(~is_chosen) if is_chosen.any() else ():
        more = is_chosen | (np.arange(len(broad)) == index)
        is_chosen = more if error_of(more) < error_of(is_chosen) else is_chosen
    chosen = [one for one in every if one not in broad or is_chosen[broad.index(one)]]
    if most is not None and (needed := sum(one.is_main for one in chosen)) > most:
        warn(
            f"The targets need {needed} components, and n_components allows {most}. "
            "The weakest are left out; pass n_components=None to have them all."
        )
    labels = [one.detection.fills for one in chosen]
    turns = [(not one.is_main, labels[:i].count(labels[i])) for i, one in enumerate(chosen)]
    return tuple(
        chosen[i] for i in sorted(sorted(range(len(chosen)), key=turns.__getitem__)[:most])
    )


def owners_of(found: Detection, components: tuple[Component, ...]) -> Array:
    """Return the component of each of a detection's maps, or -1 if it has none.

    A further map belongs to its artifact's main component, and those of vertical glances to the
    blinks'. A phase of the mains for which there was no room goes with another.
    """
    own = {one.place: index for index, one in enumerate(components) if one.detection is found}
    is_vertical = found.is_further and found.label == "saccade"
    hosts = (
        index
        for index, one in enumerate(components)
        if (
            one.detection.label == "blink"
            if is_vertical
            else found.mains and one.detection.mains == found.mains
        )
    )
    host = own[0] if 0 in own and not is_vertical else next(hosts, -1)
    return np.array([own.get(place, host) for place in range(found.maps.shape[1])], int)


def subtracting_filters(
    components: tuple[Component, ...],
    prepared: Prepared,
    covariances: Covariances,
    kept: tuple[str, ...],
) -> tuple[Array, Array]:
    """Return the patterns, and the filters that each pass their own pattern and stop the others.

    The labels ``kept`` stay in the data, so the other filters need not stop them.
    """
    used = covariances.used
    patterns = np.array([one.pattern for one in components]).reshape(-1, len(prepared.mixing)).T
    filters = np.zeros(patterns.T.shape)
    is_guided = np.array([one.detection.unmixing is None for one in components], bool)
    is_removed = np.array([one.detection.label not in kept for one in components], bool)
    if is_guided.any():
        noise, prior = covariances.noise.sum(axis=0), covariances.priors.sum(axis=0)
        if prepared.emphasis:  # a sub-band estimator has its own weights on the bands
            noise = (prepared.noise.covariance + np.diag(prepared.noise.ridge))[np.ix_(used, used)]
        filters[:, used] = unit_gain(patterns[used], noise)[0]
        is_eye = np.array([is_ocular(one.detection.label) for one in components])
        if (is_eye := is_eye & is_removed).any():
            maps = patterns[used][:, is_removed]

            def solve(covariance: Array) -> Array:
                return unit_gain(maps, covariance)[0]

            cost = partial(error, maps, noise=noise, powers=np.zeros((maps.shape[1],) * 2))
            weight = prior_weight(solve, cost, noise, prior)
            filters[np.ix_(is_eye, used)] = solve(noise + weight * prior)[is_eye[is_removed]]
    for index in np.flatnonzero(~is_guided):
        filters[index] = components[index].detection.unmixing @ prepared.whitener
    return patterns, np.linalg.solve(filters @ patterns, filters)
