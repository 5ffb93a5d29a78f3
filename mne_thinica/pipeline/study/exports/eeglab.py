"""EEGLAB: eeglabio writes the dataset, and we add the channel types and the ICA."""

from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA
from scipy.io import loadmat, savemat

from ....adapters.recordings import Instance, is_raw
from ....ica.eeglab import as_eeglab
from .events import seconds_from_start


def write_eeglab(inst: Instance, path: Path, ica: ICA | None) -> None:
    """Write a Raw or Epochs as one ``.set`` file."""
    import eeglabio.epochs
    import eeglabio.raw

    decomposition = {} if ica is None else as_eeglab(ica, inst.ch_names)
    data, sfreq = inst.get_data(), inst.info["sfreq"]
    # MNE reads every channel as microvolts, and would cut a code of 4.9999999 to 4.
    data[..., mne.pick_types(inst.info, stim=True, exclude=()), :] *= 1 + 2.0**-23
    right, front, up = np.array([channel["loc"][:3] for channel in inst.info["chs"]]).T
    places = np.c_[front, -right, up]
    places[~places.any(axis=1)] = np.nan
    channels = {"ch_names": inst.ch_names, "ch_locs": None if np.isnan(places).all() else places}
    if is_raw(inst):
        notes = inst.annotations
        events = [notes.description.tolist(), seconds_from_start(inst), notes.duration]
        eeglabio.raw.export_set(
            path, data, sfreq, annotations=events if notes else None, **channels
        )
    else:
        # Without annotations: each would become part of the name of its epoch's condition.
        timing = inst.events, inst.tmin, inst.tmax
        eeglabio.epochs.export_set(path, data, sfreq, *timing, event_id=inst.event_id, **channels)
    fields = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    fields["chanlocs"] = _with_types(fields["chanlocs"][0], inst.get_channel_types())
    savemat(path, fields | decomposition)


def _with_types(channels: Any, types: list[str]) -> Any:
    columns = {name: channels[name] for name in channels.dtype.names}
    columns["type"] = np.array([kind.upper() for kind in types], object)
    return np.rec.fromarrays([*columns.values()], [(name, object) for name in columns])
