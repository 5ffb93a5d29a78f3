"""The same bounded sample of a recording before and after its cleaning."""

from dataclasses import dataclass, replace
from functools import cached_property

import mne
import numpy as np

from ...adapters.highpass import HIGHPASS
from ...adapters.private import pick_info
from ...adapters.recordings import (
    Instance,
    Recording,
    check_instance,
    match_channels,
    settled,
    usable,
    whole,
)
from ...core.data.linalg import Array
from ...core.data.segments import Segments, runs_of, spans_of
from ...core.data.threads import map_blocks
from ...core.signal.filters import band_pass
from ...ica.base import BaseICA

_HELD_VALUES = 6_000_000  # of each recording, in single precision
_FILTERED_CHANNELS = 8
_PIECE_SECONDS = 6.0


@dataclass(frozen=True)
class Comparison:
    """The fitted channels before and after, high-passed, with their segments end to end.

    Attributes
    ----------
    recording : Recording
        The data before the cleaning; its segments say where the samples came from.
    before, after : array, shape (n_channels, n_samples)
        The samples, in the order of the ICA's channels.
    originals : tuple of Segments
        Every sample of those channels before and after, unfiltered and unread.
    n_non_finite : int
        The number of samples left out for a NaN or an infinity that no bad span covers.
    """

    recording: Recording
    before: Array
    after: Array
    originals: tuple[Segments, Segments]
    n_non_finite: int

    @cached_property
    def timeline(self) -> Array:
        """The place of each sample in the recording."""
        return _timeline(self.recording.segments)

    def rows_by_type(self) -> dict[str, Array]:
        """Return the rows of each channel type."""
        types = self.recording.info.get_channel_types()
        return {kind: np.flatnonzero(np.array(types) == kind) for kind in dict.fromkeys(types)}

    @cached_property
    def variance_removed(self) -> dict[str, float]:
        """The share by which each channel type's variance fell."""
        before, after = (
            np.einsum("ij,ij->i", data, data, dtype=float) for data in (self.before, self.after)
        )
        return {
            kind: float(1 - after[rows].sum() / before[rows].sum()) if before[rows].any() else 0.0
            for kind, rows in self.rows_by_type().items()
        }


def compare(before: Instance, after: Instance, ica: BaseICA) -> Comparison | None:
    """Read the sample, without bad spans, padding and glitches; None if that leaves too little."""
    check_instance(before, "before")
    check_instance(after, "after")
    ica._check_fitted()
    before, after = settled(before), settled(after)
    picks = match_channels(before, ica.ch_names)
    original, cleaned = whole(before, picks), whole(after, match_channels(after, ica.ch_names))
    if cleaned.n_samples != original.n_samples:
        raise ValueError(
            f"before and after must be the same recording, got {original.n_samples} and "
            f"{cleaned.n_samples} samples."
        )
    # Each piece must be long enough to be filtered and to hold a few beats.
    shortest = int(_PIECE_SECONDS * before.info["sfreq"]) + 1
    segments = usable(before, picks).limited(_HELD_VALUES // len(picks), shortest)
    if not segments.n_samples:
        return None
    with np.errstate(over="ignore"):
        held = [
            source.gather(out=np.empty((len(picks), segments.n_samples), np.float32))
            for source in (segments, replace(cleaned, spans=segments.spans))
        ]
    is_finite = np.all([np.isfinite(data).all(axis=0) for data in held], axis=0)
    kept = replace(Segments.from_array(held[0]), spans=spans_of(segments.lengths))
    recording = Recording(before, pick_info(before.info, picks), kept.without(runs_of(~is_finite)))
    if recording.segments.n_samples < 2:
        return None
    kept = _screened(recording)
    samples, starts = _timeline(kept), _timeline(segments)[kept.spans[:, 0]]
    recording = replace(
        recording, segments=replace(segments, spans=np.c_[starts, starts + kept.lengths])
    )

    def filter_in_place(rows: Array) -> None:
        rows[:, : len(samples)] = band_pass(
            rows[:, samples] - rows[:, samples[:1]], kept.lengths, before.info["sfreq"], HIGHPASS
        )

    edges = range(_FILTERED_CHANNELS, len(picks), _FILTERED_CHANNELS)
    map_blocks(filter_in_place, [rows for data in held for rows in np.split(data, edges)])
    first, second = (data[:, : len(samples)] for data in held)
    return Comparison(recording, first, second, (original, cleaned), int((~is_finite).sum()))


def _timeline(segments: Segments) -> Array:
    shifts = segments.spans[:, 0] - spans_of(segments.lengths)[:, 0]
    return np.arange(segments.n_samples) + np.repeat(shifts, segments.lengths)


def _screened(recording: Recording) -> Segments:
    """Leave out padding and glitches, unless the data are too few to tell them by."""
    try:
        with mne.use_log_level("warning"):
            return recording.screened(lambda segments: segments)[0].segments
    except (RuntimeError, ValueError):
        return recording.segments
