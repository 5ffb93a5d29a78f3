"""Which channels hold voltages, which the other formats give in microvolts."""

import mne
import numpy as np

from ....core.data.linalg import Array

_FIFF = mne.io.constants.FIFF
UNITS = {
    "V": _FIFF.FIFF_UNIT_V,
    "V/m^2": _FIFF.FIFF_UNIT_V_M2,
    "m": _FIFF.FIFF_UNIT_M,
    "px": _FIFF.FIFF_UNIT_PX,
    "rad": _FIFF.FIFF_UNIT_RAD,
}


def units_of(info: mne.Info) -> list[str | None]:
    """Return each channel's unit, if it has a name here. Trigger codes have none."""
    names = {code: name for name, code in UNITS.items()}
    channels = zip(info["chs"], info.get_channel_types(), strict=True)
    return [None if kind == "stim" else names.get(one["unit"]) for one, kind in channels]


def are_volts(info: mne.Info) -> Array:
    """Tell which channels hold a voltage."""
    return np.array([unit == "V" for unit in units_of(info)])
