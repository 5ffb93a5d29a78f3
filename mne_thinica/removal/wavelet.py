"""The wavelet removal: of what a filter passes, only the part that stands out goes."""

import numpy as np

from ..adapters.events import event_design
from ..adapters.recordings import Instance
from ..artifacts.registry import ARTIFACTS, is_ocular
from ..core.data.linalg import Array
from ..core.data.segments import Segments, covered
from ..core.signal.shrinkage import outstanding


def artifact_parts(
    inst: Instance,
    segments: Segments,
    courses: Array,
    labels: list[str],
    sizes: Array,
    events: Array | None,
) -> Array:
    """Return the parts of the time courses to remove. ``sizes`` are those of their maps.

    All maps of the blinks, or of the saccades, go at the same moments. The heartbeat, line noise
    and muscle have no quiet time to keep, and go as they are.

    A gain that depends on the signal leaves some of every small artifact, which would differ
    between conditions. So each condition's average of what it leaves is removed too.
    """
    inside = covered(segments.spans, np.arange(courses.shape[1]))
    groups: dict[str | int, list[int]] = {}
    for row, label in enumerate(labels):
        if is_ocular(label) or label not in (*ARTIFACTS, "rest"):
            groups.setdefault(label if label in ARTIFACTS else row, []).append(row)
    left = np.zeros_like(courses)
    for rows in groups.values():
        own, scales = courses[rows][:, inside], sizes[rows, np.newaxis] + 1e-300
        part = outstanding(own * scales, segments.lengths, inst.info["sfreq"]) / scales
        left[np.ix_(np.array(rows), inside)] = own - part
    parts = courses - left
    if design := event_design(inst, events):
        parts += design.locked(left)
    return parts
