"""The wavelet removal: which part of each component goes."""

from typing import Any

import mne
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr

from ..adapters.recordings import annotated_gaps, is_raw, whole
from ..core.data.linalg import Array
from ..core.data.segments import runs_of
from ..core.signal.shrinkage import outstanding

_WINDOW = (-0.5, 1.5)  # seconds around a Raw's events within which averages are kept


def artifact_parts(inst: Any, sources: Array, is_steady: Array, events: Array | None) -> Array:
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
    if is_raw(inst):
        events = raw_events(inst) if events is None else np.asarray(events)
        if events.ndim != 2 or events.shape[1] != 3:
            raise ValueError(f"events must have the shape (n_events, 3), got {events.shape}.")
        return sources - left + _event_locked(left, events, inst)
    parts, left = (
        array.reshape(len(sources), len(inst.events), -1).swapaxes(0, 1)
        for array in (sources - left, left)
    )
    for code in np.unique(inst.events[:, 2]):
        parts[inst.events[:, 2] == code] += left[inst.events[:, 2] == code].mean(axis=0)
    return parts


def raw_events(raw: Any) -> Array:
    """Return the events of a Raw's annotations and stimulus channels, with a code for each kind."""
    found = [np.empty((0, 3), int)]
    with mne.use_log_level("error"):
        names = {
            name
            for name in raw.annotations.description
            if not name.upper().startswith(("BAD", "EDGE"))
        }
        if names:
            codes = {name: code for code, name in enumerate(sorted(names), 1)}
            found.append(mne.events_from_annotations(raw, codes, regexp=None)[0])
        if "stim" in raw:
            found.append(mne.find_events(raw, shortest_event=1, initial_event=True))
            found[-1][:, 2] += len(names)
    return np.concatenate(found)


def _event_locked(courses: Array, events: Array, raw: Any) -> Array:
    """Return the least-squares fit of one response to each kind of event, overlaps and all."""
    if not len(events):
        return np.zeros_like(courses)
    lags = np.arange(*(round(edge * raw.info["sfreq"]) for edge in _WINDOW))
    _, kinds, counts = np.unique(events[:, 2], return_inverse=True, return_counts=True)
    samples = events[:, :1].astype(int) - raw.first_samp + lags
    columns = kinds[:, np.newaxis] * len(lags) + np.arange(len(lags))
    inside = (samples >= 0) & (samples < raw.n_times)
    weights = np.broadcast_to(counts[kinds, np.newaxis] ** -0.5, samples.shape)[inside]
    shape = raw.n_times, len(counts) * len(lags)
    design = sparse.csr_array((weights, (samples[inside], columns[inside])), shape)
    return np.array(
        [design @ lsmr(design, c, atol=1e-8, btol=1e-8, maxiter=300)[0] for c in courses]
    )
