"""Weights that make a sensor of the others: by their positions, or by what they have recorded."""

from collections.abc import Collection

import mne
import numpy as np

from ...adapters.names import types_by_name
from ...adapters.positions import own_positions
from ...adapters.private import pick_info
from ...core.data.linalg import Array
from ...core.data.segments import Segments
from .. import faults, verdicts

_FEWEST_DONORS = 6
_USUAL_ORIGIN = (0.0, 0.0, 0.04)


def eeg_and_meg(info: mne.Info) -> list[Array]:
    """Return the EEG electrodes and the MEG sensors, as far as there are any."""
    leads = list(types_by_name(info))
    groups = [
        mne.pick_types(info, **{k: True}, ref_meg=False, exclude=leads) for k in ("eeg", "meg")
    ]
    return [group for group in groups if len(group)]


class Prediction:
    """What some sensors predict of each other, learnt outside their faulty ``spans``."""

    def __init__(self, source: Segments, info: mne.Info, sensors: Array, spans: Array) -> None:
        self._groups: list[verdicts.Group] = []
        if len(spans):
            groups = faults.sensor_groups(info.get_channel_types())
            groups = [np.intersect1d(group, sensors) for group in groups]
            groups = [group for group in groups if len(group) > _FEWEST_DONORS]
            windows = faults.scan(source, info["sfreq"], groups)
            for start, stop, sensor in spans.tolist():
                windows.mark(sensor, start, stop)
            self._groups = verdicts.learn(source, windows, info, groups)

    def weights(self, sensor: int, faulty: Collection[int]) -> tuple[Array, Array] | None:
        """Return the donors and the weights of one of the faulty sensors, if enough are sound."""
        for group in self._groups:
            is_missing = np.isin(group.sensors, list(faulty))
            missing, donors = group.sensors[is_missing].tolist(), group.sensors[~is_missing]
            if sensor in missing and len(donors) >= max(_FEWEST_DONORS, len(missing)):
                return donors, group.predictor.weights(is_missing)[missing.index(sensor)]
        return None


class Interpolation:
    """MNE's interpolation within one group of sensors. Those without a position stay out."""

    def __init__(self, info: mne.Info, group: Array) -> None:
        self.placed = group[np.isfinite(own_positions(info)[group]).all(axis=1)]
        self._info = info
        self._known: dict[tuple[int, ...], Array] = {}

    def weights(self, sensor: int, faulty: Collection[int]) -> tuple[Array, Array] | None:
        """Return the sensors from which to interpolate one of the faulty ones, and their weights.

        That takes its position, and half of the others. Otherwise the result is None.
        """
        is_faulty = np.isin(self.placed, list(faulty))
        donors, key = self.placed[~is_faulty], tuple(self.placed[is_faulty].tolist())
        if sensor not in key or len(donors) < max(_FEWEST_DONORS, len(key)):
            return None
        if key not in self._known:
            self._known[key] = self._matrix(is_faulty)
        return donors, self._known[key][key.index(sensor)]

    def _matrix(self, is_faulty: Array) -> Array:
        """Read the weights off what MNE makes of an identity matrix."""
        info = pick_info(self._info, self.placed)
        info["bads"] = [info.ch_names[index] for index in np.flatnonzero(is_faulty)]
        with mne.use_log_level("error"):
            try:
                origin = mne.bem.fit_sphere_to_headshape(info, units="m")[1]
            except (RuntimeError, ValueError):  # no digitised points, or too few
                origin = _USUAL_ORIGIN
            if info["dev_head_t"] is None:
                info["dev_head_t"] = mne.transforms.Transform("meg", "head")
            identity = mne.io.RawArray(np.eye(len(self.placed)), info)
            return identity.interpolate_bads(origin=origin).get_data()[is_faulty][:, ~is_faulty]
