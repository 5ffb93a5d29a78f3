"""From maps and ``info`` to dipoles: the sensors, the head, and what the data cannot show."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import mne
import numpy as np
from scipy.linalg import orth

from ..adapters import private
from ..adapters.positions import is_bipolar, own_positions
from ..core.data.linalg import Array, unit_rows
from .search import LeadField, search
from .spheres import electric, magnetic

TYPES = ("eeg", "grad", "mag")
DIPOLAR = 0.1  # the residual variance under which a map is called dipolar
BRAIN = 0.9  # the radius of the brain, as a share of the head's

_LEAST_SENSORS = 8
_MARGIN = 0.005  # metres between a dipole and the skull, as in mne.fit_dipole
_USUAL_HEAD = 0.09, np.array([0.0, 0.0, 0.04])
# What mne.make_sphere_model fits to its default shells, which takes longer than all the dipoles.
_SHELLS = {"mu": [0.94484, 0.66776, -0.29132], "lambda": [0.41471, 2.07180, -0.03085]}


class NoDipolesError(ValueError):
    """These sensors allow no dipole fit."""


@dataclass(frozen=True)
class Dipoles:
    """A dipole for each map, and the sphere of the scalp, all in head coordinates and metres."""

    positions: Array
    moments: Array
    residual_variances: Array
    centre: Array
    radius: float


def main_type(info: mne.Info) -> str:
    """Return the channel type that describes a map by default."""
    types = info.get_channel_types()
    return next((kind for kind in TYPES if kind in types), types[0])


def fit_dipoles(
    patterns: Array,
    info: mne.Info,
    recorded: mne.Info | None = None,
    ch_type: str | None = None,
    bem: Any = None,
    trans: Any = None,
) -> Dipoles:
    """Fit the columns of ``patterns``, whose rows are the channels of ``info``, on one type.

    ``recorded`` is the data's own ``info``, for its bad channels and its reference coils.
    """
    recorded, ch_type = info if recorded is None else recorded, ch_type or main_type(info)
    rows = _usable_rows(info, recorded["bads"], ch_type)
    sensors = private.pick_info(info, rows)
    names = sensors.ch_names
    visible = _visible(sensors)
    if ch_type != "eeg" and recorded["comps"] and recorded.compensation_grade:
        coils = mne.pick_types(recorded, ref_meg=True, exclude=())
        sensors = mne.pick_info(recorded, [*map(recorded.ch_names.index, names), *coils])
    maps = patterns[rows].T @ visible
    radius, centre = _scalp(sensors)
    if bem is not None and not (isinstance(bem, dict) and bem["is_sphere"]):
        return Dipoles(*_through_mne(maps, sensors, bem, trans), centre, radius)
    if trans is not None:
        raise ValueError("trans places a BEM. A sphere is in head coordinates, so leave it out.")
    shells, reach = _SHELLS, BRAIN * radius
    if bem is not None:
        centre, shells, reach = bem["r0"], bem, np.inf
        if bem["layers"]:
            reach, radius = bem["layers"][0]["rad"], bem["layers"][-1]["rad"]
        elif ch_type == "eeg":
            raise ValueError("A sphere for EEG needs shells: give make_sphere_model a head_radius.")
    field: LeadField
    if ch_type == "eeg":
        points = own_positions(sensors) - centre
        depths, gains = np.array(shells["mu"]), np.array(shells["lambda"])
        field, seen = partial(electric, electrodes=points, depths=depths, gains=gains), visible
    else:
        coils, normals, compensator = private.meg_coils(sensors)
        points, field = np.vstack(coils) - centre, magnetic([c - centre for c in coils], normals)
        reach, seen = min(reach, np.linalg.norm(points, axis=1).min()), compensator.T @ visible
    reach -= _MARGIN

    def lead_field(places: Array) -> Array:
        return np.tensordot(field(reach * places), seen, 1)

    is_seen = maps.any(axis=1)
    results = np.full((len(maps), 3), np.nan), np.full((len(maps), 3), np.nan), np.ones(len(maps))
    for result, found in zip(results, search(lead_field, maps[is_seen]), strict=True):
        result[is_seen] = found
    return Dipoles(centre + reach * results[0], *results[1:], centre, radius)


def _usable_rows(info: mne.Info, bads: list[str], ch_type: str) -> Array:
    """Return the good channels of a type that have positions, or say why there are too few."""
    if ch_type not in TYPES:
        raise NoDipolesError(f"Dipoles need scalp EEG or MEG, and these channels are {ch_type}.")
    is_good = ~np.isin(info.ch_names, [*info["bads"], *bads])
    is_own = np.array(info.get_channel_types()) == ch_type
    rows = np.flatnonzero(is_own & is_good & np.isfinite(own_positions(info)).all(axis=1))
    pair = mne.io.constants.FIFF.FIFFV_COIL_EEG_BIPOLAR
    if ch_type == "eeg" and (
        is_bipolar(info.ch_names) or any(info["chs"][row]["coil_type"] == pair for row in rows)
    ):
        raise NoDipolesError("Dipoles need EEG with a common reference, and this is bipolar.")
    if len(rows) < _LEAST_SENSORS:
        raise NoDipolesError(
            f"A dipole has six parameters, so it needs at least {_LEAST_SENSORS} EEG or MEG "
            f"sensors with positions, got {len(rows)}. Set them with set_montage(...)."
        )
    if ch_type != "eeg" and info["dev_head_t"] is None:
        raise NoDipolesError('MEG dipoles need the position of the head, info["dev_head_t"].')
    return rows


def _visible(sensors: mne.Info) -> Array:
    """Return the matrix that takes out the EEG reference and what the projectors have taken."""
    identity, projector = np.eye(sensors["nchan"]), private.active_projector(sensors)
    lost = np.full((len(identity), 1), float("eeg" in sensors.get_channel_types()))
    lost = orth(lost if projector is None else np.c_[lost, identity - projector], rcond=1e-6)
    return identity - lost @ lost.T


def _scalp(sensors: mne.Info) -> tuple[float, Array]:
    """Return the radius and the centre of the digitised head, the electrodes, or a usual head."""
    try:
        return mne.bem.fit_sphere_to_headshape(sensors, units="m", verbose="error")[:2]
    except (RuntimeError, ValueError):  # too few digitised points
        if "eeg" not in sensors.get_channel_types():
            return _USUAL_HEAD
    places = own_positions(sensors)
    centre = np.linalg.lstsq(2 * (places - places.mean(axis=0)), np.vecdot(places, places))[0]
    return float(np.linalg.norm(places - centre, axis=1).mean()), centre


def _through_mne(
    maps: Array, sensors: mne.Info, bem: Any, trans: Any
) -> tuple[Array, Array, Array]:
    """Return the positions, the moments and the residual variances in a BEM."""
    data = np.zeros((sensors["nchan"], len(maps)))  # the reference coils come last
    data[: maps.shape[1]] = unit_rows(maps).T
    private.set_locked(sensors, projs=[one for one in sensors["projs"] if one["active"]], bads=[])
    with mne.use_log_level("error"):
        evoked = mne.EvokedArray(data, sensors)
        if "eeg" in evoked:
            evoked.set_eeg_reference(projection=True)
        found = mne.fit_dipole(evoked, mne.make_ad_hoc_cov(evoked.info), bem, trans)[0]
    amplitudes = found.amplitude * np.linalg.norm(maps, axis=1)
    return found.pos, amplitudes[:, np.newaxis] * found.ori, 1 - found.gof / 100
