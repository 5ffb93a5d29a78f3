"""What the eyes' fields look like on these sensors."""

from typing import Any

import mne
import numpy as np

from ..adapters.positions import own_positions, template_positions
from ..core.data.linalg import Array, unit_rows
from .findings import Verdict, criterion

_CENTRE = np.array([0.0, 0.012, 0.04])
# Seen from the head's centre, where each field peaks on the right; the left is its mirror image.
_POLES = {"blink": np.array([0.35, 0.87, -0.35]), "saccade": np.array([0.7, 0.62, -0.35])}
_REACHES = (0.55, 0.3, 0.9)  # radians over which a field falls to 1 / e
_LEAST_ELECTRODES = 8


class Geometry:
    """The directions of the scalp electrodes and of the MEG sensors that have positions."""

    def __init__(self, info: Any, *, by_name: bool = True) -> None:
        types, places = np.array(info.get_channel_types()), own_positions(info)
        if by_name:  # the template is in a known frame, and makes the cleaning need no montage
            named = template_positions(info)
            places = np.where(np.isfinite(named), named, places)
        is_meg = np.isin(types, ["mag", "grad"])
        if is_meg.any() and info["dev_head_t"] is not None:
            places[is_meg] = mne.transforms.apply_trans(info["dev_head_t"], places[is_meg])
        is_placed = np.isfinite(places).all(axis=1)
        self.directions = unit_rows(places - _CENTRE)
        self.eeg = np.flatnonzero(is_placed & (types == "eeg"))
        self.meg = np.flatnonzero(is_placed & is_meg)
        nearness = self._field("blink", _REACHES[0], self.meg)
        self.frontal_meg = self.meg[np.argsort(-nearness)[: len(self.meg) // 4]]

    @property
    def is_known(self) -> bool:
        """Whether there are enough positions to judge a map by."""
        return max(len(self.eeg), len(self.meg)) >= _LEAST_ELECTRODES

    def _field(self, kind: str, reach: float, sensors: Array) -> Array:
        right, left = (
            np.exp(-np.arccos(np.clip(self.directions[sensors] @ unit_rows(pole), -1, 1)) / reach)
            for pole in (_POLES[kind], _POLES[kind] * [-1, 1, 1])
        )
        return right + left if kind == "blink" else right - left

    def model(self, kind: str, reach: float = _REACHES[0]) -> Array:
        """Return a rough EEG map of unit length that no reference changes, or zeros."""
        model = np.zeros(len(self.directions))
        if len(self.eeg) > 1:
            field = self._field(kind, reach, self.eeg)
            model[self.eeg] = field - field.mean()
        return unit_rows(model)

    def judge(self, kind: str, pattern: Array) -> list[Verdict]:
        """Say how like the eyes' a map is, for each kind of sensor that can tell."""
        verdicts = []
        if len(self.eeg) >= _LEAST_ELECTRODES:
            shape = unit_rows(pattern[self.eeg] - pattern[self.eeg].mean())
            fit = max(abs(self.model(kind, reach)[self.eeg] @ shape) for reach in _REACHES)
            eyes = "both eyes" if kind == "blink" else "a sideways glance"
            verdicts.append(criterion(fit, 0.78, 0.93, f"map r = {fit:.2f} with {eyes}"))
        if len(self.meg) >= _LEAST_ELECTRODES:
            power = pattern**2
            share = power[self.frontal_meg].sum() / max(power[self.meg].sum(), 1e-300)
            verdicts.append(criterion(share, 0.45, 0.75, f"{share:.0%} of the field near the eyes"))
        return verdicts
