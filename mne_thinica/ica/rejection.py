"""What ``fit`` says about its input, and what its ``reject`` and ``flat`` leave out."""

from typing import Any

import numpy as np
from mne.utils import warn

from ..adapters.names import types_by_name
from ..adapters.private import SENSOR_TYPES
from ..adapters.recordings import Recording, is_raw
from ..core.data.checks import check_choice


def warn_about_input(recording: Recording, needs_highpass: bool, **only_for_raw: Any) -> None:
    """Warn of drifts, baselines, ignored arguments and channels of the wrong type."""
    inst = recording.inst
    if needs_highpass and np.isclose(inst.info["highpass"], 0):
        warn(
            "The data has not been high-pass filtered. Drifts spoil ICA: fit on a copy that is "
            "filtered at 1 Hz, or let mne_thinica.clean do so."
        )
    if not is_raw(inst):
        if inst.baseline is not None:
            warn(
                "The epochs you passed to ICA.fit() were baseline-corrected, which adds a random "
                "offset to each. Fit on high-passed epochs made with baseline=None."
            )
        if not isinstance(only_for_raw["reject"], dict):
            del only_for_raw["reject"]
        if ignored := [name for name, value in only_for_raw.items() if value is not None]:
            warn(
                "The following parameters passed to ICA.fit() will be ignored for epochs: "
                + ", ".join(ignored)
            )
    if misnamed := types_by_name(recording.info):
        warn(
            f"These channels are fitted as EEG, but their names say otherwise: {list(misnamed)}. "
            f"To correct that, call inst.set_channel_types({misnamed})."
        )


def rejected(recording: Recording, reject: Any, flat: Any, tstep: float) -> Any:
    """Return the spans that ``reject`` and ``flat`` rule out."""
    if is_raw(recording.inst):
        if not isinstance(reject, dict | None):
            raise TypeError(f"For a Raw, reject must be a dict or None, got {reject!r}.")
        types = dict.fromkeys([*SENSOR_TYPES, "eog", "ecg", *recording.inst.get_channel_types()])
        for key in [*(reject or {}), *(flat or {})]:
            check_choice("Each key of reject and flat", key, types)
        return recording.rejected(reject, flat, tstep) if reject or flat else []
    if isinstance(reject, dict | None):
        return []
    is_bad, spans = np.asarray(getattr(reject, "bad_epochs", reject)), recording.segments.spans
    if is_bad.dtype != bool or is_bad.shape != (len(spans),):
        raise ValueError(
            f"reject must hold a boolean for each of the {len(spans)} epochs, got {is_bad.size} "
            f"values of type {is_bad.dtype}. Pass the epochs from which the log was made."
        )
    return spans[is_bad]
