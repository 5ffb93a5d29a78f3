"""The events of a recording, as the design of its evoked responses."""

import mne
import numpy as np

from ..core.data.linalg import Array
from ..core.signal.responses import Design
from .recordings import Instance, is_raw

_WINDOW = (-0.5, 1.5)  # seconds around a Raw's events that count as their response


def raw_events(raw: mne.io.BaseRaw) -> Array:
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


def event_design(inst: Instance, events: Array | None = None, fewest: int = 1) -> Design | None:
    """Return the design of the conditions' responses, or None if there are no events.

    Epochs lie end to end. Conditions with under ``fewest`` events count as one, and if that is
    still too few, as none.
    """
    if is_raw(inst):
        events = raw_events(inst) if events is None else np.asarray(events)
        if events.ndim != 2 or events.shape[1] != 3:
            raise ValueError(f"events must have the shape (n_events, 3), got {events.shape}.")
        lags = np.arange(*(round(edge * inst.info["sfreq"]) for edge in _WINDOW))
        onsets, n_times = events[:, 0].astype(int) - inst.first_samp, inst.n_times
    else:
        events, lags = inst.events, np.arange(len(inst.times))
        onsets, n_times = len(lags) * np.arange(len(events)), len(lags) * len(events)
    _, kinds, counts = np.unique(events[:, 2], return_inverse=True, return_counts=True)
    is_rare = counts[kinds] < fewest
    kinds[is_rare] = -1
    kept = ~is_rare | (is_rare.sum() >= fewest)
    return Design.of_events(onsets[kept], kinds[kept], lags, n_times) if kept.any() else None
