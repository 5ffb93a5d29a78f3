"""The events of a recording, by condition and as the design of its evoked responses."""

import mne
import numpy as np

from ..core.data.linalg import Array
from ..core.signal.responses import Design
from .recordings import Instance, is_raw

_WINDOW = (-0.5, 1.5)  # seconds around a Raw's events that count as their response


def conditions(inst: Instance) -> dict[str, Array]:
    """Return the samples of each kind of event; those of Epochs as if they lay end to end.

    A Raw's events are its annotations, but for bad spans and joins, and its stimulus channels.
    """
    if not is_raw(inst):
        zeros = np.arange(len(inst.events)) * len(inst.times) + abs(inst.times).argmin()
        return {name: zeros[inst.events[:, 2] == code] for name, code in inst.event_id.items()}
    names = sorted(map(str, set(inst.annotations.description)))
    names = [name for name in names if not name.upper().startswith(("BAD", "EDGE"))]
    codes, found = {name: code for code, name in enumerate(names, 1)}, {}
    with mne.use_log_level("error"):
        if codes:
            events = mne.events_from_annotations(inst, codes, regexp=None)[0]
            found = {name: events[events[:, 2] == code, 0] for name, code in codes.items()}
        if "stim" in inst:
            events = mne.find_events(inst, shortest_event=1, initial_event=True)
            for code in np.unique(events[:, 2]):
                found[f"Trigger {code}"] = events[events[:, 2] == code, 0]
    return {name: samples - inst.first_samp for name, samples in found.items()}


def event_design(inst: Instance, events: Array | None = None, fewest: int = 1) -> Design | None:
    """Return the design of the conditions' responses, or None if there are no events.

    Epochs lie end to end. Conditions with under ``fewest`` events count as one, and if that is
    still too few, as none.
    """
    if is_raw(inst):
        if events is None:
            found = enumerate(conditions(inst).values(), 1)
            rows = [(at + inst.first_samp, 0, code) for code, samples in found for at in samples]
            events = np.array(rows, int).reshape(-1, 3)
        if (events := np.asarray(events)).ndim != 2 or events.shape[1] != 3:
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
