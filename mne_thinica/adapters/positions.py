"""Where the sensors are: from ``info``, or from a template where the names allow."""

from functools import cache

import mne
import numpy as np

from ..core.data.linalg import Array, unit_rows
from .names import electrodes
from .private import pick_info, set_locked

HEAD_CENTRE = np.array([0.0, 0.012, 0.04])
HOW_TO_SET = (
    "Maps need sensor positions, and these channel names are not those of the 10-05 system. Set "
    "them with inst.set_montage(...) before the fit or ica.info.set_montage(...) after it, or "
    "with --montage on the command line."
)


@cache
def _template() -> dict[str, Array]:
    """Return the 10-05 electrodes in head coordinates, by lower-case name."""
    known = mne.channels.get_builtin_montages()
    name = "colin27_1005" if "colin27_1005" in known else "standard_1005"  # renamed in MNE 1.13
    montage = mne.channels.make_standard_montage(name)
    montage.apply_trans(mne.channels.compute_native_head_t(montage, verbose="error"))
    return {name.lower(): place for name, place in montage.get_positions()["ch_pos"].items()}


def own_positions(info: mne.Info) -> Array:
    """Return the positions that ``info`` holds, with NaN where it holds none."""
    places = np.array([channel["loc"][:3] for channel in info["chs"]])
    places[~places.any(axis=1)] = np.nan
    return places


def template_electrodes(name: str) -> list[Array]:
    """Return the place of a channel's electrode, and for a bipolar pair that of the second too."""
    first, second = electrodes(name)
    if first not in _template():
        return []
    return [_template()[one] for one in (first, second) if one in _template()]


def is_bipolar(names: list[str]) -> bool:
    """Tell a chain of pairs from electrodes that name one reference, or one for each side."""
    seconds = {electrodes(name)[1] for name in names}
    return len(seconds) > 2 and len(seconds & _template().keys()) > 2


def _midpoint(places: list[Array]) -> Array:
    """Return the point on the scalp half-way between electrodes."""
    offsets = np.array(places) - HEAD_CENTRE
    return HEAD_CENTRE + unit_rows(offsets.sum(axis=0)) * np.linalg.norm(offsets, axis=1).mean()


def map_positions(info: mne.Info) -> Array:
    """Return where each channel is drawn on a map, or NaN if it has no place there."""
    placed = info.copy()
    place_electrodes(placed)
    is_hidden = np.isin(placed.ch_names, placed["bads"])
    return np.where(is_hidden[:, np.newaxis], np.nan, own_positions(placed))


def template_positions(info: mne.Info) -> Array:
    """Return the template's position for each EEG channel that it knows, and NaN elsewhere."""
    places = np.full((info["nchan"], 3), np.nan)
    eeg = np.flatnonzero(np.array(info.get_channel_types()) == "eeg")
    places[eeg] = named_positions([info.ch_names[index] for index in eeg])
    return places


def named_positions(names: list[str]) -> Array:
    """Return the template's position for each of one cap's names, or NaN if it knows too few."""
    places, is_chain = np.full((len(names), 3), np.nan), is_bipolar(names)
    for index, name in enumerate(names):
        if ends := template_electrodes(name):
            places[index] = _midpoint(ends) if is_chain else ends[0]
    # In a cap numbered A1 to H32, C3 and F4 are not the template's.
    if 2 * np.isfinite(places[:, 0]).sum() < len(names):
        places[:] = np.nan
    return places


def place_electrodes(info: mne.Info, source: mne.Info | None = None) -> None:
    """Make an ICA's own ``info`` fit for maps, with the positions in ``source`` or the template's.

    Electrodes that still have no place of their own are marked bad, which keeps them off the maps.
    """
    eeg = np.flatnonzero(np.array(info.get_channel_types()) == "eeg")
    places = own_positions(info)
    if source is not None:
        given = dict(zip(source.ch_names, own_positions(source), strict=True))
        newer = np.array([given.get(name, np.full(3, np.nan)) for name in info.ch_names])
        places = np.where(np.isfinite(newer), newer, places)
    if is_bipolar(info.ch_names):  # MNE gives each pair the place of its anode
        midpoints = template_positions(info)
        places = np.where(np.isfinite(midpoints), midpoints, places)
    if not np.isfinite(places[eeg]).all():
        places = np.where(np.isfinite(places), places, template_positions(info))
    placed = {tuple(places[i]): info.ch_names[i] for i in eeg[::-1] if np.isfinite(places[i]).all()}
    if len(placed) < 2:
        return
    if not np.array_equal(places[eeg], own_positions(info)[eeg], equal_nan=True):
        positions = {name: np.array(place) for place, name in placed.items()}
        montage = mne.channels.make_dig_montage(positions, coord_frame="head")
        with mne.use_log_level("error"):
            electrodes_only = pick_info(info, eeg).set_montage(montage, on_missing="ignore")
        for index, channel in zip(eeg, electrodes_only["chs"], strict=True):
            info["chs"][index].update(loc=channel["loc"], coord_frame=channel["coord_frame"])
        set_locked(info, dig=electrodes_only["dig"])
    info["bads"] = [info.ch_names[i] for i in eeg if info.ch_names[i] not in placed.values()]


def has_positions(info: mne.Info) -> bool:
    """Tell whether there are enough positions for a map."""
    return int(np.isfinite(own_positions(info)[:, 0]).sum()) >= 2
