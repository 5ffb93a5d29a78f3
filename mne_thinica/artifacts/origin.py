"""The features that say where a source lies: in the eyes, or in the brain behind them."""

from typing import Any

import numpy as np

from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import a_quarter
from ..core.signal.events import windows
from .geometry import nearness_to_eyes
from .prepared import Prepared

_FREE_VALUES = 8  # of a smooth map, however many electrodes measure it
_BEST_FIT = 0.99  # beyond which a better fit is luck


def of_maps(
    prepared: Prepared, maps: Array, typical: Array, *, sideways: bool, n_events: int = 1
) -> dict[str, Any]:
    """Return what the positions say of each map. All are about as large as the ``typical`` one.

    ``eye_odds`` compares the mean likelihood of the eyes' maps with that of the cortex's and of
    single electrodes'. So a cap that cannot tell them apart gives no evidence either way.
    """
    geometry = prepared.geometry
    if geometry.heads:
        index = geometry.head_of(typical)
        head, metric = geometry.heads[index], prepared.head_metrics[index]
        white = metric.whitener(typical, n_events)
        shapes = unit_rows(maps @ white.T).astype(np.float32)
        fits = [
            np.square(shapes @ unit_rows(fields @ white[:, head.rows].T).T.astype(np.float32))
            for fields in (head.eyes[sideways], head.others)
        ]
        power = -min(len(head.rows) - 2, _FREE_VALUES) / 2
        eyes, others = (np.mean((1 - _BEST_FIT * one) ** power, axis=-1) for one in fits)
        return {
            "eye_fit": fits[0].max(axis=-1),
            "eye_odds": np.log(eyes / others),
            "eye_distance": np.degrees(np.arccos(nearness_to_eyes(head.sites).max().clip(-1, 1))),
        }
    if geometry.has_helmet:
        near, everywhere = (
            np.square(maps[..., rows]).sum(axis=-1) for rows in (geometry.frontal_meg, geometry.meg)
        )
        return {"near_eyes": near / (everywhere + 1e-300)}
    return {}


def of_values(prepared: Prepared, pattern: Array) -> dict[str, float]:
    """Judge an EEG map without positions: the eyes' is large on a few channels, but not on one."""
    if prepared.has_meg or prepared.is_used.sum() <= 3:
        return {}
    values = pattern[prepared.is_used] - np.median(pattern[prepared.is_used])
    values = np.sort(values / (values[abs(values).argmax()] or 1))[::-1]
    power = np.sort(values**2)[::-1]
    return {
        "second_channel": values[1],
        "other_sign": -values[-1],
        "focus": power[: a_quarter(len(power))].sum() / (power.sum() + 1e-300),
    }


def of_leads(
    prepared: Prepared, course: Array, pattern: Array, samples: Array, reach: float
) -> dict[str, float]:
    """Return the best correlation with an EOG lead, within ``reach`` seconds of the events.

    A lead also sees the brain, but less than the scalp does. So the correlation counts only as
    far as the wave is larger there than on the scalp.
    """
    if not prepared.leads.eog:
        return {}
    around = windows(samples, prepared.lengths, *[reach * prepared.sfreq] * 2)
    waves = np.array([one[around] for one in (course, *prepared.leads.eog.values())])
    own, *leads = (waves - waves.mean(axis=2, keepdims=True)).reshape(len(waves), -1)
    matches = abs(unit_rows(np.array(leads)) @ unit_rows(own))
    if (is_eeg := prepared.is_used & (prepared.types == "eeg")).sum() > 2:
        on_scalp = np.ptp((prepared.pattern_of(course) * prepared.scales)[is_eeg])
        on_leads = abs(leads @ own) / (own @ own + 1e-300) * course.std()
        matches *= np.minimum(on_leads / (on_scalp + 1e-300), 1)
    return {"lead_match": matches.max()}
