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
    is_raw,
    match_channels,
    settled,
    usable,
    whole,
)
from ...artifacts.registry import REMOVALS
from ...core.data.checks import check_choice
from ...core.data.glitches import find_padding
from ...core.data.linalg import Array
from ...core.data.segments import Segments
from ...core.data.threads import map_blocks
from ...core.data.unmixing import check_indices
from ...core.signal.filters import band_pass
from ...ica.base import BaseICA
from ...ica.imported import as_estimator
from ...quality.record import Concern, Quality
from ...quality.repair.spans import from_annotations
from ..assessment import current_quality

_HELD_VALUES = 6_000_000  # of each recording, in single precision
_FILTERED_CHANNELS = 8
_PIECE_SECONDS = 6.0
_LEAST_SHARE = 0.2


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
    sound : array of int, shape (n_spans, 2)
        The spans from which the sample was drawn.
    is_sound : array of bool, shape (n_channels,)
        The channels that are not bad, or all of them if none is.
    quality : Quality
        The screening and the verification of this recording.
    """

    recording: Recording
    before: Array
    after: Array
    originals: tuple[Segments, Segments]
    sound: Array
    is_sound: Array
    quality: Quality

    @cached_property
    def timeline(self) -> Array:
        """The place of each sample in the recording."""
        return self.recording.segments.locate(np.arange(self.before.shape[1]))

    def rows_by_type(self) -> dict[str, Array]:
        """Return the sound rows of each channel type that has any."""
        types = np.array(self.recording.info.get_channel_types())
        kinds = dict.fromkeys(types[self.is_sound].tolist())
        return {kind: np.flatnonzero((types == kind) & self.is_sound) for kind in kinds}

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


def compare(
    before: Instance, after: Instance, ica: BaseICA, removal: str = "auto"
) -> tuple[Quality, Comparison | None]:
    """Return the verification, and the sample unless bad spans and padding leave too little."""
    check_instance(before, "before")
    check_instance(after, "after")
    ica = as_estimator(ica, before)
    check_choice("removal", removal, REMOVALS)
    ica._check_fitted()
    check_indices("ica.exclude", ica.exclude, ica.n_components_)
    before, after = settled(before), settled(after)
    picks = match_channels(before, ica.ch_names)
    originals = whole(before, picks), whole(after, match_channels(after, ica.ch_names))
    if originals[0].n_samples != originals[1].n_samples:
        raise ValueError(
            f"before and after must be the same recording, got {originals[0].n_samples} and "
            f"{originals[1].n_samples} samples."
        )
    quality = _quality(ica, before, removal)
    recording = Recording(before, pick_info(before.info, picks), _sound(before, picks, quality))
    return quality, _sample(recording, originals, quality) if recording.segments.n_samples else None


def _quality(ica: BaseICA, inst: Instance, removal: str) -> Quality:
    try:
        with mne.use_log_level("error"):
            return current_quality(ica, inst, removal)
    except (RuntimeError, ValueError) as error:  # a broken recording needs its report most
        return Quality(
            concerns=(Concern(f"The cleaning could not be verified. {error}", "unverified"),)
        )


def _sound(inst: Instance, picks: Array, quality: Quality) -> Segments:
    """Leave out the bad spans and the padding; of the spans found, only what leaves enough."""
    segments = usable(inst, picks, keep_eyes=True)
    if is_raw(inst) and segments.n_samples:
        segments = segments.without(find_padding(segments))
    starts, stops, channels = from_annotations(inst, quality.bad_spans).T
    is_out = (channels < 0) | (stops - starts < _PIECE_SECONDS * inst.info["sfreq"])
    rest = segments.without(np.c_[starts, stops][is_out])
    return rest if rest.n_samples > _LEAST_SHARE * segments.n_samples else segments


def _sample(
    recording: Recording, originals: tuple[Segments, Segments], quality: Quality
) -> Comparison | None:
    """Read and high-pass pieces of the segments, where all sound channels are finite."""
    # Each piece must be long enough to be filtered and to hold a few beats.
    sound, shortest = recording.segments, int(_PIECE_SECONDS * recording.info["sfreq"]) + 1
    segments = sound.limited(_HELD_VALUES // sound.n_channels, shortest)
    bad = [*quality.bad_channels, *recording.inst.info["bads"]]
    is_sound = ~np.isin(recording.info.ch_names, bad)
    is_sound |= ~is_sound.any()
    held = np.empty((2, segments.n_channels, segments.n_samples), np.float32)
    with np.errstate(over="ignore"):
        for source, out in zip(originals, held, strict=True):
            replace(source, spans=segments.spans).gather(out)
    held[:, ~is_sound] = np.nan_to_num(held[:, ~is_sound], posinf=0, neginf=0)
    is_finite = np.isfinite(held).all(axis=(0, 1))
    if is_finite.sum() < 2:
        return None
    gaps = segments.locate(np.flatnonzero(~is_finite))
    held, segments = held.compress(is_finite, axis=2), segments.without(np.c_[gaps, gaps + 1])

    def high_pass(rows: Array) -> None:
        rows[:] = band_pass(rows - rows[:, :1], segments.lengths, recording.info["sfreq"], HIGHPASS)

    edges = range(_FILTERED_CHANNELS, segments.n_channels, _FILTERED_CHANNELS)
    map_blocks(high_pass, [rows for data in held for rows in np.split(data, edges)])
    recording = replace(recording, segments=segments)
    return Comparison(recording, held[0], held[1], originals, sound.spans, is_sound, quality)
