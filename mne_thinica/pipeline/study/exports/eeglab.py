"""EEGLAB: eeglabio writes the dataset, and we add the channel types and the ICA."""

from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA
from scipy.io import loadmat, savemat

from ....adapters.positions import own_positions
from ....adapters.recordings import Instance, count_samples, is_raw
from ....adapters.text import listed
from ....core.data.linalg import Array
from ....ica.eeglab import as_eeglab
from ..reading import UNSCALED
from .events import seconds_from_start
from .units import units_of

BOUNDARY = "boundary"
_JOINS = ("EDGE", "BAD BOUNDARY", "NEW SEGMENT")  # MNE's marks, and BrainVision's
_MOST_VALUES = 2**29 - 2**10  # in single precision, the 2 GB of a variable in a MATLAB file


def check_eeglab(inst: Instance) -> None:
    """Refuse a recording that one ``.set`` file cannot hold."""
    if not is_raw(inst) and len(inst.events) < 2:
        raise ValueError("The format eeglab takes a single epoch for continuous data. Use fif.")
    if count_samples(inst) * len(inst.ch_names) > _MOST_VALUES:
        raise ValueError(
            "The format eeglab holds 2 GB of samples, and this recording has more. Use "
            "brainvision, which EEGLAB imports."
        )


def write_eeglab(inst: Instance, path: Path, ica: ICA | None) -> list[str]:
    """Write a Raw or Epochs as one ``.set`` file, and return a note on what is not in µV."""
    import eeglabio.epochs
    import eeglabio.raw

    decomposition: dict[str, Any] = {"etc": {}} if ica is None else as_eeglab(ica, inst)
    data, sfreq = inst.get_data(), inst.info["sfreq"]
    # eeglabio takes every channel for volts, but EEGLAB reads codes and pixels as they are.
    unscaled = np.flatnonzero([unit not in ("V", "V/m^2") for unit in units_of(inst.info)])
    data[..., unscaled, :] /= 1e6
    names = [inst.ch_names[index] for index in unscaled]
    decomposition["etc"][UNSCALED] = np.array(names, object)
    right, front, up = own_positions(inst.info).T
    places = np.c_[front, -right, up]
    channels = {"ch_names": inst.ch_names, "ch_locs": None if np.isnan(places).all() else places}
    if is_raw(inst):
        eeglabio.raw.export_set(path, data, sfreq, annotations=_events(inst), **channels)
    else:
        # Without annotations: each would become part of the name of its epoch's condition.
        timing = inst.events, inst.tmin, inst.tmax
        eeglabio.epochs.export_set(path, data, sfreq, *timing, event_id=inst.event_id, **channels)
    fields = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    fields["chanlocs"] = _with_types(fields["chanlocs"][0], inst.get_channel_types())
    savemat(path, fields | decomposition)
    if not names:
        return []
    return [f"MNE takes {listed(names)} for microvolts in a .set file; read_export does not."]


def _events(raw: mne.io.BaseRaw) -> list[Any] | None:
    """Return the annotations, with EEGLAB's own event between the two samples at each join."""
    notes, sfreq = raw.annotations, raw.info["sfreq"]
    is_own = notes.description == BOUNDARY  # from EEGLAB, and between two samples already
    onsets = np.where(is_own, notes.onset - raw.first_time, seconds_from_start(raw))
    joins = np.unique(np.round(onsets[_are_joins(notes)] * sfreq))
    added = np.array([at - 0.5 for at in joins if 0 < at < raw.n_times]) / sfreq
    added = added[~_is_near(added, onsets[is_own], sfreq)]
    onsets, durations = np.r_[onsets, added], np.r_[notes.duration, 0 * added]
    names = np.array([*notes.description.tolist(), *[BOUNDARY] * len(added)], object)
    order = np.argsort(onsets, kind="stable")
    return [names[order].tolist(), onsets[order], durations[order]] if notes else None


def drop_added_boundaries(raw: mne.io.BaseRaw) -> None:
    """Take off the events that only repeat a join for EEGLAB."""
    notes, sfreq = raw.annotations, raw.info["sfreq"]
    is_boundary = notes.description == BOUNDARY
    joins = notes.onset[~is_boundary & _are_joins(notes)]
    notes.delete(np.flatnonzero(is_boundary & _is_near(notes.onset, joins, sfreq)))


def _are_joins(notes: mne.Annotations) -> Array:
    return np.array([text.upper().startswith(_JOINS) for text in notes.description], bool)


def _is_near(times: Array, others: Array, sfreq: float) -> Array:
    """Tell which times lie within a sample of any of the others."""
    return np.asarray((abs(times[:, np.newaxis] - others) * sfreq < 1.01).any(axis=1))


def _with_types(channels: Any, types: list[str]) -> Any:
    columns = {name: channels[name] for name in channels.dtype.names}
    columns["type"] = np.array([kind.upper() for kind in types], object)
    return np.rec.fromarrays([*columns.values()], [(name, object) for name in columns])
