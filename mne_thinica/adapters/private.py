"""Every private name of MNE that we use, so that a change in MNE is mended in one place."""

from typing import Any

import mne
import numpy as np
from mne._fiff.pick import _DATA_CH_TYPES_SPLIT, _picks_to_idx
from mne._fiff.proj import make_projector
from mne.preprocessing import ICA

from ..core.data.linalg import Array

SENSOR_TYPES: tuple[str, ...] = _DATA_CH_TYPES_SPLIT


def resolve_picks(info: Any, picks: Any, with_ref_meg: bool) -> Array:
    """Turn MNE's ``picks`` into indices; by default the good data channels."""
    return _picks_to_idx(info, picks, allow_empty=False, with_ref_meg=with_ref_meg)


def active_projector(info: Any) -> Array | None:
    """Return the matrix of the projectors that have been applied, if there are any."""
    active = [projector for projector in info["projs"] if projector["active"]]
    return make_projector(active, info["ch_names"])[0] if active else None


def loaded_data(inst: Any) -> Any:
    """Return the object's own array, not a copy, or None if the data are still on disk."""
    return inst._data if getattr(inst, "preload", True) else None


def set_locked(info: Any, **entries: Any) -> None:
    """Set entries of ``info`` that MNE only lets its own functions change."""
    with info._unlock():
        info.update(entries)


def pick_info(info: Any, picks: Array) -> Any:
    """Copy the picked channels' info, without compensation, which needs the other channels."""
    picked = mne.pick_info(info, picks, verbose="error")
    set_locked(picked, comps=[])
    return picked


def name_components(ica: Any) -> None:
    """Give a fitted ICA the component names that MNE's plots use."""
    ica._update_ica_names()


class HookedICA(ICA):
    """Sends the private steps inside MNE's public methods to the methods of our estimators."""

    def _transform(self, data: Array) -> Array:
        return self._unmix(data)

    def _get_picks(self, inst: Any) -> Array:
        return self._match_channels(inst)

    def _transform_raw(
        self, raw: Any, start: Any, stop: Any, reject_by_annotation: bool = False
    ) -> Array:
        return self._sources(raw, start, stop, reject_by_annotation)

    def _transform_epochs(self, epochs: Any, concatenate: bool) -> Array:
        sources = self._sources(epochs, None, None, False)
        if concatenate:
            return sources
        return sources.reshape(len(sources), -1, len(epochs.times)).transpose(1, 0, 2).copy()

    def _sources_like(self, inst: Any, add_channels: Any, start: Any, stop: Any) -> Any:
        if isinstance(inst, mne.Evoked):
            return self._sources_as_evoked(inst, add_channels)
        if isinstance(inst, mne.BaseEpochs):
            return self._sources_as_epochs(inst, add_channels, False)
        return self._sources_as_raw(inst, add_channels, start, stop)

    def _sources_as_raw(self, raw: Any, add_channels: Any, start: Any, stop: Any) -> Any:
        # MNE's own version copies the whole Raw, which for a RawArray means all of its data.
        first, last = self._sample_range(raw, start, stop)
        data, info = self._sources(raw, first, last, False), raw.info.copy()
        added = sorted(add_channels or [], key=raw.ch_names.index)
        if added:
            data = np.vstack([data, raw.get_data(added, first, last)])
        set_locked(info, comps=[], bads=[])
        self._export_info(info, raw, added)
        sources = mne.io.RawArray(data, info, raw.first_samp + first, copy=None, verbose="error")
        if len(raw.annotations):
            notes = raw.annotations.copy()
            notes.ch_names = np.frompyfunc(lambda _: (), 1, 1)(notes.ch_names)
            notes.onset = notes.onset - (sources.first_time if notes.orig_time is None else 0)
            sources.set_annotations(notes, emit_warning=False)
        return sources

    def _find_bads_ch(self, inst: Any, chs: list[Any], **options: Any) -> tuple[list[int], Any]:
        return self._find_correlated(inst, chs, **options)


class DerivedRaw(mne.io.BaseRaw):
    """A Raw that stays on disk: ``compute(start, stop)`` gives its samples when they are read."""

    def __init__(self, raw: Any, compute: Any) -> None:
        super().__init__(
            raw.info.copy(),
            first_samps=[raw.first_samp],
            last_samps=[raw.last_samp],
            raw_extras=[{"compute": compute, "first": raw.first_samp}],
            buffer_size_sec=max(2**19 / len(raw.ch_names) / raw.info["sfreq"], 1),
            verbose="error",
        )
        # ``compute`` gives finished values, which must not be calibrated or projected again.
        self._raw_extras[0]["cals"] = self._cals
        self._projector = None
        self._annotations = raw.annotations.copy()

    def _read_segment_file(
        self, data: Array, idx: Any, fi: int, start: int, stop: int, cals: Any, mult: Any
    ) -> None:
        extras = self._raw_extras[fi]
        block = extras["compute"](start - extras["first"], stop - extras["first"])[idx]
        data[:] = block if mult is None else mult @ (block / extras["cals"][idx, np.newaxis])
