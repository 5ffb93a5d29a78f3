"""The wavelet removal: which part of each component goes."""

import numpy as np

from ..adapters.events import event_design
from ..adapters.recordings import Instance, annotated_gaps, is_raw, whole
from ..core.data.linalg import Array
from ..core.data.segments import runs_of
from ..core.signal.shrinkage import outstanding


def artifact_parts(inst: Instance, sources: Array, is_steady: Array, events: Array | None) -> Array:
    """Return the parts of the sources to remove, as ([epochs,] sources, times).

    A gain that depends on the signal leaves some of every small artifact, which would differ
    between conditions. So each condition's average of what it leaves is removed too.
    The sources marked ``is_steady`` have no quiet background to keep, and go whole.
    """
    is_finite = np.isfinite(sources).all(axis=0)
    segments = whole(inst, np.arange(1)).without(runs_of(~is_finite))
    if is_raw(inst):
        segments = segments.without(annotated_gaps(inst, reject_by_annotation=False))
    left = np.zeros_like(sources)
    for index in np.flatnonzero(~is_steady):
        course = sources[index, is_finite]
        left[index, is_finite] = course - outstanding(course, segments.lengths, inst.info["sfreq"])
    parts = sources - left
    if design := event_design(inst, events):
        parts += design.locked(left)
    return parts if is_raw(inst) else parts.reshape(len(parts), len(inst.events), -1).swapaxes(0, 1)
