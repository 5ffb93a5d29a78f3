"""Raw, Epochs and Evoked as segments, loaded or on disk."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import mne
import numpy as np
from mne.utils import logger

from ..core.data.checks import is_integer
from ..core.data.glitches import find_glitches, find_padding
from ..core.data.linalg import Array
from ..core.data.segments import NonFiniteError, Segments, Survey, survey
from ..core.data.threads import in_this_thread
from .private import event_seconds, loaded_data, pick_info

# Annotations that mark a join: MNE's own, EEGLAB's and BrainVision's.
_JOINS = ("EDGE", "BAD BOUNDARY", "BOUNDARY", "NEW SEGMENT")
_EYE_MARK = re.compile("BAD[ _-]*(EYE[ _-]*)?(BLINK|SACCADE|EOG)")
_disk = threading.RLock()  # a lazily cleaned Raw reads its source while it is being read


Instance: TypeAlias = mne.io.BaseRaw | mne.BaseEpochs


def is_raw(inst: object) -> bool:
    """Tell a Raw from other objects."""
    return isinstance(inst, mne.io.BaseRaw)


def count_samples(inst: Instance) -> int:
    """Return the length of a Raw, or that of all epochs end to end."""
    return int(inst.n_times) if is_raw(inst) else len(inst.events) * len(inst.times)


def check_instance(inst: object, name: str = "inst", *, evoked: bool = False) -> None:
    """Refuse what is not Raw or Epochs, or Evoked where that is allowed."""
    if not isinstance(inst, (mne.io.BaseRaw, mne.BaseEpochs, *[mne.Evoked] * evoked)):
        allowed = "Raw, Epochs or Evoked" if evoked else "Raw or Epochs"
        raise TypeError(f"{name} must be an instance of {allowed}, got {type(inst).__name__}.")


def match_channels(inst: Instance | mne.Evoked, names: Sequence[str]) -> Array:
    """Find the fitted channels by name."""
    indices = {name: index for index, name in enumerate(inst.ch_names)}
    if missing := [name for name in names if name not in indices]:
        raise RuntimeError(
            f"The data do not match the fitted data: they lack the channels {missing}. "
            "Fit again without them, or keep them in the data and mark them as bad."
        )
    return np.array([indices[name] for name in names])


def as_index(picks: Array) -> Array | slice:
    """Return a slice where one does the same, since a slice makes no copy."""
    return slice(picks[0], picks[-1] + 1) if (np.diff(picks) == 1).all() else picks


def whole(inst: Instance | mne.Evoked, picks: Array) -> Segments:
    """Return every sample of the picked channels. Epochs must have dropped their bad ones."""
    data, rows = loaded_data(inst), as_index(picks)
    if isinstance(inst, mne.BaseEpochs):

        def fetch(first: int, last: int) -> Array:
            if data is not None:
                return data[first:last, rows]
            with _disk:
                return inst.get_data(picks, item=slice(first, last), verbose="error")

        return Segments.from_epochs(fetch, len(inst.events), len(picks), len(inst.times))
    read = partial(_read_disk, inst, picks) if data is None else partial(_read_array, data, rows)
    n_times = inst.n_times if data is None else data.shape[1]
    return Segments(read, np.array([[0, n_times]]), len(picks))


def _read_disk(raw: mne.io.BaseRaw, picks: Array, start: int, stop: int) -> Array:
    with _disk, in_this_thread():
        return raw[picks, start:stop][0]


def _read_array(data: Array, rows: Array | slice, start: int, stop: int) -> Array:
    return data[rows, start:stop]


def sample_range(raw: mne.io.BaseRaw, start: Any, stop: Any) -> tuple[int, int]:
    """Return ``start`` and ``stop`` as samples; as in MNE, floats are seconds."""
    first, last = (
        default if value is None else value if is_integer(value) else raw.time_as_index(value)[0]
        for value, default in ((start, 0), (stop, raw.n_times))
    )
    first, last, _ = slice(first, last).indices(raw.n_times)
    if first >= last:
        raise ValueError(
            f"start={start} and stop={stop} leave none of the {raw.n_times} samples. Integers "
            "are samples and floats are seconds."
        )
    return first, last


def annotated_gaps(
    raw: mne.io.BaseRaw, reject_by_annotation: bool = True, keep_eyes: bool = False
) -> Array:
    """Return the bad spans in samples, and the joins as spans of length zero.

    With ``keep_eyes``, an eye tracker's ``BAD_blink`` and the like are events and not gaps.
    """
    notes = raw.annotations
    kinds = [description.upper() for description in notes.description]
    is_bad = np.array([reject_by_annotation and kind.startswith("BAD") for kind in kinds], bool)
    if keep_eyes:
        is_bad &= np.array([not _EYE_MARK.match(kind) for kind in kinds], bool)
    is_join = np.array([kind.startswith(_JOINS) for kind in kinds], bool)
    onsets = notes.onset - raw.first_time
    times = np.c_[onsets, onsets + np.where(is_bad, notes.duration, 0)][is_bad | is_join]
    return np.round(times * raw.info["sfreq"]).astype(int)


def marked_spans(
    inst: Instance | mne.Evoked, names: Sequence[str]
) -> list[tuple[int, float, float]]:
    """Return the channel, start and stop of all that the user has marked bad in single channels."""
    indices = {name: index for index, name in enumerate(names)}
    found = [(indices[name], 0.0, np.inf) for name in inst.info["bads"] if name in indices]
    if is_raw(inst):
        notes, sfreq = inst.annotations, inst.info["sfreq"]
        for row in np.flatnonzero([len(channels) for channels in notes.ch_names]):
            kind = notes.description[row].upper()
            if kind.startswith("BAD") and not _EYE_MARK.match(kind):
                start = round((notes.onset[row] - inst.first_time) * sfreq)
                stop = start + round(notes.duration[row] * sfreq)
                found += [
                    (indices[name], start, stop) for name in notes.ch_names[row] if name in indices
                ]
    return found


def usable(
    inst: Instance,
    picks: Array,
    start: Any = None,
    stop: Any = None,
    reject_by_annotation: bool = True,
    keep_eyes: bool = False,
) -> Segments:
    """Return the samples between ``start`` and ``stop`` and outside bad spans, split at joins."""
    segments = whole(inst, picks)
    if not is_raw(inst):
        return segments
    segments = replace(segments, spans=np.array([sample_range(inst, start, stop)]))
    return segments.without(annotated_gaps(inst, reject_by_annotation, keep_eyes))


def unbroken(inst: Instance | mne.Evoked, picks: Array) -> Segments:
    """Return every sample, split wherever a filter must not reach across.

    Those are the joins, and the ends of bad spans and of constant padding.
    """
    segments = whole(inst, picks)
    if not is_raw(inst):
        return segments
    segments = segments.without(annotated_gaps(inst, keep_eyes=True).ravel().repeat(2))
    return segments.without(find_padding(segments).ravel().repeat(2))


def settled(inst: Instance) -> Instance:
    """Return Epochs on disk with their bad ones dropped, leaving the user's object as it is."""
    if isinstance(inst, mne.BaseEpochs) and not inst.preload:
        inst = inst.copy()
        inst.drop_bad(verbose="error")  # MNE 1.12 returns None if they are dropped already
    return inst


@dataclass(frozen=True)
class Recording:
    """The channels and the samples of an MNE object that an analysis uses."""

    inst: Instance
    info: mne.Info
    segments: Segments

    @classmethod
    def open(
        cls,
        inst: Instance,
        picks: Array,
        start: Any = None,
        stop: Any = None,
        reject_by_annotation: bool = True,
        *,
        keep_eyes: bool = False,
    ) -> "Recording":
        """Select channels, and samples as :func:`usable` does."""
        inst = settled(inst)
        if not is_raw(inst) and not len(inst.events):
            raise RuntimeError("No epochs are left to fit on: none were found. See their drop_log.")
        return cls(
            inst,
            pick_info(inst.info, picks),
            usable(inst, picks, start, stop, reject_by_annotation, keep_eyes),
        ).without([])

    def without(self, gaps: Any) -> "Recording":
        """Leave out more samples."""
        segments = self.segments.without(gaps)
        if not segments.n_samples:
            raise RuntimeError(
                "No clean segment found: nothing is left after rejection. Loosen reject and "
                "flat, or check the BAD annotations."
            )
        return replace(self, segments=segments)

    def channels(self, names: list[str]) -> Segments:
        """Return the same samples of any of the object's channels."""
        picks = np.array([self.inst.ch_names.index(name) for name in names])
        return replace(whole(self.inst, picks), spans=self.segments.spans)

    def rejected(self, reject: Any, flat: Any, tstep: float) -> list[tuple[int, int]]:
        """Return the windows of ``tstep`` seconds that fail MNE's peak-to-peak limits."""
        types = self.info.get_channel_types()
        most = np.array([(reject or {}).get(kind, np.inf) for kind in types])
        least = np.array([(flat or {}).get(kind, -np.inf) for kind in types])
        dropped = []
        for start, stop in self.segments.chunks(int(np.ceil(tstep * self.info["sfreq"]))).tolist():
            ranges = np.ptp(self.segments.read(start, stop), axis=1)
            if ((ranges > most) | (ranges < least)).any():
                logger.info(f"Artifact detected in [{start}, {stop}]")
                dropped.append((start, stop))
        return dropped

    def screened(self, watch: Callable[[Segments], Segments]) -> tuple["Recording", Survey]:
        """Leave out padding and glitches, and survey the rest."""
        sfreq, highpass = self.info["sfreq"], self.info["highpass"]
        recording = self.without(find_padding(self.segments)) if is_raw(self.inst) else self
        try:
            moments = survey(watch(recording.segments))
        except NonFiniteError as error:
            remedy = "Cover it with a BAD annotation" if is_raw(self.inst) else "Drop that epoch"
            raise ValueError(
                f"Channel {self.info.ch_names[error.channel]!r} holds a non-finite value (NaN or "
                f"inf) {self.moment(error.sample)}. {remedy}, or mark the channel as bad."
            ) from None
        glitches = find_glitches(recording.segments, moments, sfreq)
        if len(glitches):
            # A high-pass filter has spread each glitch over its own length.
            margin = int(sfreq * (min(1.65 / highpass, 3) if highpass else 0.05)) + 1
            spans = recording.segments.spans
            home = spans[np.searchsorted(spans[:, 0], glitches[:, 0], "right") - 1]
            gaps = np.clip(glitches + np.array([-margin, margin]), home[:, :1], home[:, 1:])
            if 2 * recording.segments.without(gaps).n_samples < recording.segments.n_samples:
                gaps = glitches
            logger.info(f"Leaving out glitches, the first {self.moment(glitches[:, 0].min())}")
            recording = recording.without(gaps)
            moments = survey(watch(recording.segments))
        return recording, moments

    @property
    def duration(self) -> float:
        """The seconds until the end of the Raw, or of the last epoch."""
        return self.seconds(count_samples(self.inst) - 1) + 1 / self.info["sfreq"]

    def seconds(self, sample: int) -> float:
        """Return a sample's time in the Raw; for Epochs, their events give it."""
        if is_raw(self.inst):
            return float(sample / self.info["sfreq"])
        epoch, sample = divmod(sample, len(self.inst.times))
        return float(event_seconds(self.inst)[epoch] + self.inst.times[sample])

    def moment(self, sample: int) -> str:
        """Say where a sample lies."""
        if is_raw(self.inst):
            return f"at {sample / self.info['sfreq']:.3f} s"
        epoch, sample = divmod(sample, len(self.inst.times))
        return f"in epoch {epoch} at {self.inst.times[sample]:.3f} s"
