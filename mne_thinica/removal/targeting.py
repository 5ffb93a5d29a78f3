"""From a recording's detections to the removal that is worth making."""

from dataclasses import dataclass

import numpy as np

from ..artifacts.detections import Detection
from ..artifacts.prepared import Prepared
from ..artifacts.registry import ARTIFACTS
from ..core.data.segments import Segments
from .covariances import noise_covariances
from .filters import BandFilter, all_maps, subtraction
from .inspection import Inspection
from .measure import Footprint
from .policy import Proposal, choose
from .solve import Removal, solve


@dataclass(frozen=True)
class Choice:
    """A removal, what it takes from the working copy, and why each label is ``withheld``."""

    removal: Removal
    footprint: Footprint
    withheld: dict[str, str]


def decide(
    prepared: Prepared,
    inspection: Inspection,
    kept: tuple[str, ...],
    most: int | None,
    by_bands: bool = True,
) -> Choice:
    """Solve for all that was found, measure that, and solve again without what must stay.

    The labels ``kept`` get components but are not removed, and there are ``most`` at most.
    """
    found, withheld = list(inspection.detections.found), {}
    covariances = noise_covariances(prepared, inspection, kept)
    while True:
        removal = solve(found, prepared, inspection, covariances, kept, most)
        labels = [one.detection.label for one in removal.components]
        everything = np.arange(len(labels))
        whole = footprint_of(
            prepared,
            inspection,
            (subtraction(removal.patterns, removal.filters, everything, labels),),
        )
        footprint = footprint_of(prepared, inspection, removal.bands) if by_bands else whole
        # What the user has described by example is the user's own choice.
        tried = [
            one
            for one in found
            if one.label in ARTIFACTS and one.label not in kept and not one.is_further
        ]
        tried = [one for one in tried if _proposal(one, found, removal).components]
        proposals = [_proposal(one, found, removal) for one in tried]
        if not (reasons := choose(proposals, inspection, footprint, whole)):
            break
        # The others may have failed only because their filters had to stop this one's map.
        last = tried[max(reasons)]
        withheld[last.label] = reasons[max(reasons)]
        found = [one for one in found if one is not last]
    removed = [index for index, label in enumerate(labels) if label not in kept]
    return Choice(removal, footprint.of_components(removed), withheld)


def _proposal(detection: Detection, found: list[Detection], removal: Removal) -> Proposal:
    """Return a detection's components and events; those of the blinks include vertical glances."""
    glances = [one for one in found if one.is_further and detection.label == "blink"]
    family = [detection, *(one for one in glances if one.label == "saccade")]
    components = [
        index
        for index, component in enumerate(removal.components)
        if any(component.detection is one for one in family)
    ]
    return Proposal(
        detection.label,
        components,
        [one.events for one in family if one.events],
        detection.verdict.score,
    )


def footprint_of(
    prepared: Prepared, inspection: Inspection, filters: tuple[BandFilter, ...]
) -> Footprint:
    """Try filters, in units of each channel type's scale, on the working copy."""
    data, everything = prepared.data, np.array([[0, prepared.lengths.sum()]])
    courses = [np.empty((0, everything[0, 1]))]
    for one in filters:
        signals = prepared.leads.ecg[one.lead][np.newaxis] if one.lead else data.z
        segments = Segments(lambda a, b, signals=signals: signals[:, a:b], data.spans, len(signals))  # type: ignore[misc]
        courses.append(one.through(prepared.mixing).courses(segments, prepared.sfreq, everything))
    return Footprint.of(
        inspection,
        all_maps(filters, len(prepared.mixing)),
        [label for one in filters for label in one.labels],
        np.concatenate([np.empty(0, int), *(one.owners for one in filters)]),
        np.vstack(courses),
    )
