"""Large brain waves, such as spikes, that the removal of the eyes must spare."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from scipy.signal import oaconvolve

from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import covered
from ..core.signal.events import bell, robust_scores
from . import blink, eyes, origin
from .detections import BrainWaves, Detections
from .events import Events
from .prepared import SPIKE, Prepared
from .registry import is_ocular
from .transients import APART, clusters, highest_peaks

_WIDTHS = (SPIKE, 0.06)  # seconds: the standard deviations of a spike, and of a slow wave
_LEAST_SPIKE = 5.5  # times the background
_LIKE_EYES = 0.5  # the cosine between a source's map and the eyes'
_UNLIKE_EYES = 1.0  # log odds for the eyes against the cortex


def brain_waves(prepared: Prepared, found: Detections) -> Detections:
    """Find the recurring waves that pass the eyes' filters, and that the eyes do not explain."""
    ocular = [index for index, one in enumerate(found.with_main_maps) if is_ocular(one.label)]
    if not (ocular and prepared.geometry.heads):
        return Detections()
    stopped, waves, gaps = found.patterns(prepared), [], prepared.blinks
    courses = [
        eyes.course_of(
            prepared, prepared.transients.sized(stopped[:, index]), np.delete(stopped, index, 1)
        )
        for index in ocular
    ]
    searches = [partial(_spikes, prepared, found, stopped[:, ocular])]
    searches += [partial(_recurring, prepared, one, width) for width in _WIDTHS for one in courses]
    for search in searches:
        for samples, pattern in search(gaps):
            events = blink.cut(prepared, samples, np.ones(len(samples)))
            if _is_cortical(prepared, events):
                waves.append(BrainWaves(events, prepared.largest(pattern)[0]))
                gaps = np.vstack([gaps, events.spans])
    return Detections(waves=tuple(waves))


def _is_cortical(prepared: Prepared, events: Events) -> bool:
    """Tell whether the main map of an average is no more like the eyes' than like the cortex's."""
    average, count = events.waves.average @ events.basis.T, len(events.samples)
    course = np.linalg.svd(prepared.transients.metric.axes @ average, full_matrices=False)[2][0]
    pattern = average @ course * abs(course).max()
    return all(
        origin.of_maps(prepared, pattern, pattern, sideways=way, n_events=count)["eye_odds"]
        < _UNLIKE_EYES
        for way in (False, True)
    )


def _spikes(
    prepared: Prepared, found: Detections, eye_maps: Array, gaps: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield the samples and the map of the spikes in each sharp source with a map like the eyes'.

    A small spike is lost in the eyes' own time course, but stands out in such a source. The eyes
    and the heart make spikes only at their events.
    """
    kernel, axes = bell(SPIKE * prepared.sfreq), prepared.transients.metric.axes
    span = np.linalg.qr(axes @ eye_maps)[0]

    def is_near(maps: Array) -> Array:
        return np.linalg.norm(unit_rows(maps @ axes.T) @ span, axis=-1) > _LIKE_EYES

    around = len(kernel) * np.array([-1, 1]) // 2
    known = [one.events.samples[:, np.newaxis] + around for one in found.found if one.events]
    gaps = np.vstack([gaps, *known])
    is_free = ~covered(gaps, np.arange(prepared.lengths.sum()))
    for source in prepared.fast[is_near(prepared.fast @ prepared.mixing.T)]:
        heights = robust_scores(oaconvolve(prepared.data.outputs(source), kernel, "same"))
        heights *= is_free * np.sign(heights**2 @ (heights * is_free))
        samples = highest_peaks(heights, _LEAST_SPIKE, APART * prepared.sfreq)
        if len(samples) >= eyes.LEAST_EVENTS and is_near(
            pattern := prepared.maps(samples, kernel).mean(axis=0)
        ):
            yield samples, pattern


def _recurring(
    prepared: Prepared, course: Array, width: float, gaps: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield the samples and the map of each group of like peaks in the eyes' time course."""
    kernel = bell(width * prepared.sfreq)
    heights = abs(robust_scores(oaconvolve(course, kernel, "same")))
    samples = highest_peaks(heights, eyes.LEAST_HEIGHT, APART * prepared.sfreq)
    if len(samples := samples[~covered(gaps, samples)]) < eyes.LEAST_EVENTS:
        return
    maps, metric = prepared.maps(samples, kernel), prepared.transients.metric
    white = metric.whitener(maps[np.argsort(metric.size(maps))[len(maps) // 2]])
    for members in islice(clusters(unit_rows(maps @ white.T), np.log(heights[samples] / 3)), 3):
        if members.sum() >= eyes.LEAST_EVENTS:
            yield samples[members], maps[members].mean(axis=0)
