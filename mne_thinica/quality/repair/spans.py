"""Spans of samples as annotations, and back. Epochs lie end to end in the samples."""

from typing import NamedTuple

import mne
import numpy as np

from ...adapters.private import event_seconds
from ...adapters.recordings import Instance, Recording, is_raw, marked_spans
from ...core.data.linalg import Array
from ..record import Quality
from ..screening import screen


class Note(NamedTuple):
    """A span of samples, what happened to it, and its channel, or -1 for all of them."""

    start: int
    stop: int
    description: str
    sensor: int = -1


def _clock(inst: Instance, is_dated: bool) -> tuple[Array, int]:
    """Return when a Raw or each epoch starts, as ``set_annotations`` counts, and their length."""
    if is_raw(inst):
        return np.array([inst.first_time if is_dated else 0]), inst.n_times
    return event_seconds(inst) + inst.times[0], len(inst.times)


def to_annotations(inst: Instance, notes: list[Note]) -> mne.Annotations:
    """Return annotations that can be set on the recording, with one for each epoch in a span."""
    date, sfreq = inst.info["meas_date"], inst.info["sfreq"]
    starts, size = _clock(inst, date is not None)
    onsets, durations, descriptions, names = [], [], [], []
    for start, stop, description, sensor in notes:
        for epoch in range(start // size, -(-stop // size)):
            first, last = max(start - epoch * size, 0), min(stop - epoch * size, size)
            onsets.append(starts[epoch] + first / sfreq)
            durations.append((last - first) / sfreq)
            descriptions.append(description)
            names.append([] if sensor < 0 else [inst.ch_names[sensor]])
    return mne.Annotations(onsets, durations, descriptions, date, names)


def from_annotations(inst: Instance, annotations: mne.Annotations) -> Array:
    """Return the start, the stop and the channel, or -1, of each annotated span."""
    starts, size = _clock(inst, annotations.orig_time is not None)
    rows = []
    for note in annotations:
        edges = note["onset"] + np.array([0, note["duration"]]) - starts[:, np.newaxis]
        edges = np.clip(np.round(edges * inst.info["sfreq"]), 0, size).astype(int)
        spans = (edges + size * np.arange(len(starts))[:, np.newaxis])[edges[:, 1] > edges[:, 0]]
        names = note.get("ch_names", ())
        sensors = [inst.ch_names.index(n) for n in names if n in inst.ch_names] if names else [-1]
        rows += [(*span, sensor) for span in spans for sensor in sensors]
    return np.array(rows, int).reshape(-1, 3)


def faulty_spans(inst: Instance, quality: Quality, sensors: Array) -> Array:
    """Return the spans that were screened as bad, or marked so in single channels, as above."""
    rows = [(a, b, sensor) for sensor, a, b in marked_spans(inst, inst.ch_names) if b < np.inf]
    starts, size = _clock(inst, False)
    if len(quality.bad_spans) and (np.diff(starts) < (size - 1.5) / inst.info["sfreq"]).any():
        # Epochs that overlap, as those of an EpochsArray do, are not told apart by their times.
        for start, stop, _, names in screen(Recording.open(inst, sensors)).spans():
            rows.append((start, stop, inst.ch_names.index(names[0]) if names else -1))
    else:
        rows += from_annotations(inst, quality.bad_spans).tolist()
    return np.array(rows, int).reshape(-1, 3)
