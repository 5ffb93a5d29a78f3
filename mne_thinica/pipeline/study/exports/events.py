"""A recording's annotations in samples, which is how formats are compared and written."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import mne
import numpy as np

from ....adapters.recordings import Instance, is_raw


@dataclass(frozen=True, order=True)
class Mark:
    """An annotation that covers the samples from ``start`` up to ``stop``."""

    start: int
    stop: int
    description: str
    channels: tuple[str, ...]


def is_bad(description: str) -> bool:
    """Tell whether MNE rejects the epochs under an annotation."""
    return description.lower().startswith("bad")


def marks_of(inst: Instance) -> list[Mark]:
    """Return the annotations, from a Raw's first sample or on the clock of the epochs' events.

    An event gets the sample that MNE gives it. A bad span covers every sample that it touches, so
    that it rejects the same epochs.
    """
    notes, sfreq = inst.annotations, inst.info["sfreq"]
    if not notes:
        return []
    onsets = (notes.onset - (inst.first_time if is_raw(inst) else 0)) * sfreq
    starts = np.round(onsets)
    if is_raw(inst):
        events = mne.events_from_annotations(inst, lambda _: 1, regexp=None, verbose="error")[0]
        starts = events[:, 0] - inst.first_samp
    lengths = np.nan_to_num(notes.duration) * sfreq
    are_bad = np.array([is_bad(description) for description in notes.description])
    stops = np.where(are_bad, np.ceil(onsets + lengths - 1e-6), starts + np.round(lengths))
    starts = np.where(are_bad, np.floor(onsets + 1e-6), starts)
    rows = zip(starts, stops, notes.description, notes.ch_names, strict=True)
    return [Mark(int(a), int(b), str(text), tuple(map(str, names))) for a, b, text, names in rows]


def start_of(raw: mne.io.BaseRaw) -> datetime | None:
    """Return the time of the first sample, which in a cropped Raw is later than its date."""
    date = raw.info["meas_date"]
    return date and date + timedelta(seconds=raw.first_time)


def seconds_from_start(raw: mne.io.BaseRaw) -> np.ndarray:
    """Return the annotations' onsets, moved only where one could round to the next sample."""
    sfreq = raw.info["sfreq"]
    onsets = (raw.annotations.onset - raw.first_time) * sfreq
    for index, mark in enumerate(marks_of(raw)):
        if not is_bad(mark.description):
            onsets[index] = np.clip(onsets[index], mark.start - 0.45, mark.start + 0.45)
    return np.maximum(onsets, 0) / sfreq
