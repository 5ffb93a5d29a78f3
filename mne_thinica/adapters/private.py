"""The private names of MNE that we call, so that a change in MNE is mended in one place.

Those that we override are together in ``ica.base``.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne._fiff.pick import _DATA_CH_TYPES_SPLIT, _picks_to_idx
from mne._fiff.proj import make_projector
from mne.channels.layout import _find_topomap_coords
from mne.forward import _prep_meg_channels
from mne.preprocessing import ICA

from ..core.data.linalg import Array

SENSOR_TYPES: tuple[str, ...] = _DATA_CH_TYPES_SPLIT


def resolve_picks(info: mne.Info, picks: Any, with_ref_meg: bool) -> Array:
    """Turn MNE's ``picks`` into indices; by default the good data channels."""
    return _picks_to_idx(info, picks, allow_empty=False, with_ref_meg=with_ref_meg)


def active_projector(info: mne.Info) -> Array | None:
    """Return the matrix of the projectors that have been applied, if there are any."""
    active = [projector for projector in info["projs"] if projector["active"]]
    return make_projector(active, info["ch_names"])[0] if active else None


def meg_coils(info: mne.Info) -> tuple[list[Array], list[Array], Array]:
    """Return each coil's points and weighted normals, and the matrix from coils to channels."""
    meg = _prep_meg_channels(info, "normal", ignore_ref=not info["comps"], verbose="error")
    coils, matrix = meg["defs"], meg["compensator"]
    matrix = np.eye(len(coils)) if matrix is None else matrix[meg["post_picks"]]
    normals = [coil["w"][:, np.newaxis] * coil["cosmag"] for coil in coils]
    return [coil["rmag"] for coil in coils], normals, matrix


def loaded_data(inst: mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked) -> Any:
    """Return the object's own array, not a copy, or None if the data are still on disk."""
    return inst._data if getattr(inst, "preload", True) else None


def event_seconds(epochs: mne.BaseEpochs) -> Array:
    """Return the times of the events, which count samples at the rate before any resampling."""
    return epochs.events[:, 0] / epochs._raw_sfreq


def set_locked(info: mne.Info, **entries: Any) -> None:
    """Set entries of ``info`` that MNE only lets its own functions change."""
    with info._unlock():
        info.update(entries)


def pick_info(info: mne.Info, picks: Array) -> Any:
    """Copy the picked channels' info, without compensation, which needs the other channels."""
    picked = mne.pick_info(info, picks, verbose="error")
    set_locked(picked, comps=[])
    return picked


def flat_positions(places: Array) -> Array:
    """Project positions into the plane of MNE's topomaps; NaN stays NaN."""
    flat, rows = np.full((len(places), 2), np.nan), np.flatnonzero(np.isfinite(places[:, 0]))
    info = mne.create_info(len(places), 1.0, "eeg")
    for channel, place in zip(info["chs"], places, strict=True):
        channel["loc"][:3] = place
    if len(rows):
        flat[rows] = _find_topomap_coords(info, rows, ignore_overlap=True, sphere=0.095)
    return flat


class _LongName(str):
    """A channel's name that is shortened to ASCII.

    FIF's short field for a name takes ASCII only. MNE fills it with ``name[:15]``, and if that is
    not the name, also writes a long field in Latin-1, from which any MNE reads the name back.
    """

    def __getitem__(self, key: Any) -> str:
        return super().__getitem__(key).encode("ascii", "replace").decode()


def info_for_fif(info: mne.Info) -> Any:
    """Return a copy of ``info`` with which MNE can write a channel such as "Öz" to FIF."""
    info = info.copy()
    names = {name: _LongName(name) for name in info["ch_names"] if not name.isascii()}
    mne.rename_channels(info, names, verbose="error")
    return info


def eeglab_fields(path: Path) -> dict[str, Any]:
    """Return the fields of an EEGLAB dataset, in any of its layouts."""
    from mne.io.eeglab.eeglab import _check_load_mat

    return _check_load_mat(path, None)


def name_components(ica: ICA) -> None:
    """Give a fitted ICA the component names that MNE's plots use."""
    ica._update_ica_names()


def sources_like(ica: ICA, inst: mne.BaseEpochs | mne.Evoked, add_channels: Any) -> Any:
    """Return the sources as Epochs or as an Evoked."""
    if isinstance(inst, mne.Evoked):
        return ica._sources_as_evoked(inst, add_channels)
    if not inst.preload:
        inst.drop_bad(verbose="error")  # before MNE copies its events
    return ica._sources_as_epochs(inst, add_channels, False)


def sources_as_raw(
    ica: ICA, raw: mne.io.BaseRaw, data: Array, first: int, add_channels: Any
) -> mne.io.BaseRaw:
    """Wrap sources that begin at the sample ``first``. MNE's own way copies the whole Raw."""
    info = raw.info.copy()
    added = sorted(add_channels or [], key=raw.ch_names.index)
    if added:
        data = np.vstack([data, raw.get_data(added, first, first + data.shape[1])])
    set_locked(info, comps=[], bads=[])
    ica._export_info(info, raw, added)
    sources = mne.io.RawArray(data, info, raw.first_samp + first, copy=None, verbose="error")
    if len(raw.annotations):
        notes = raw.annotations.copy()
        notes.ch_names = np.frompyfunc(lambda _: (), 1, 1)(notes.ch_names)
        notes.onset = notes.onset - (sources.first_time if notes.orig_time is None else 0)
        sources.set_annotations(notes, emit_warning=False)
    return sources


def wrap_raw(data: Array, info: mne.Info) -> mne.io.BaseRaw:
    """Return a Raw that holds this very array, whose precision MNE would otherwise double."""
    raw = mne.io.RawArray(np.zeros((len(data), 1)), info, verbose="error")
    raw._data, raw._last_samps = data, np.array([data.shape[1] - 1])
    return raw


def in_double(raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
    """Return a copy of such a Raw that all of MNE's functions can work on."""
    return wrap_raw(raw._data.astype(float), raw.info).set_annotations(raw.annotations)


class DerivedRaw(mne.io.BaseRaw):
    """A Raw that stays on disk: ``compute(start, stop)`` gives its samples when they are read."""

    def __init__(self, raw: mne.io.BaseRaw, compute: Callable[[int, int], Array]) -> None:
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
