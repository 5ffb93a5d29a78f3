"""Large brain waves, such as spikes, that the removal of the eyes must spare."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.signal import oaconvolve

from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import covered
from ..core.signal.events import bell, robust_scores
from . import blink, eyes, origin
from .detections import BrainWaves, Detections
from .prepared import SPIKE, Prepared
from .registry import is_ocular
from .transients import APART, clusters, highest_peaks

_WIDTHS = (SPIKE, 0.06)  # seconds: the standard deviations of a spike, and of a slow wave
_UNLIKE_EYES = 1.0  # log odds for the eyes against the cortex


def brain_waves(prepared: Prepared, found: Detections) -> Detections:
    """Find the recurring waves that pass the eyes' filters, and that the eyes do not explain."""
    waves: list[BrainWaves] = []
    gaps, stopped = prepared.blinks, found.patterns(prepared)
    mains = found.with_main_maps if prepared.geometry.heads else []
    courses = [
        eyes.course_of(
            prepared, prepared.transients.sized(stopped[:, index]), np.delete(stopped, index, 1)
        )
        for index, one in enumerate(mains)
        if is_ocular(one.label)
    ]
    for width in _WIDTHS:
        for course in courses:
            for samples, pattern in _recurring(
                prepared, course, bell(width * prepared.sfreq), gaps
            ):
                events = blink.cut(prepared, samples, np.ones(len(samples)))
                waves.append(BrainWaves(events, prepared.largest(pattern)[0]))
                gaps = np.vstack([gaps, events.spans])
    return Detections(waves=tuple(waves))


def _recurring(
    prepared: Prepared, course: Array, kernel: Array, gaps: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield the samples and the map of each group of peaks that is more like the cortex."""
    heights = abs(robust_scores(oaconvolve(course, kernel, "same")))
    samples = highest_peaks(heights, eyes.LEAST_HEIGHT, APART * prepared.sfreq)
    if len(samples := samples[~covered(gaps, samples)]) < eyes.LEAST_EVENTS:
        return
    maps, metric = prepared.maps(samples, kernel), prepared.transients.metric
    white = metric.whitener(maps[np.argsort(metric.size(maps))[len(maps) // 2]])
    for members in islice(clusters(unit_rows(maps @ white.T), np.log(heights[samples] / 3)), 3):
        pattern, count = maps[members].mean(axis=0), members.sum()
        if count >= eyes.LEAST_EVENTS and all(
            origin.of_maps(prepared, pattern, pattern, sideways=way, n_events=count)["eye_odds"]
            < _UNLIKE_EYES
            for way in (False, True)
        ):
            yield samples[members], pattern
