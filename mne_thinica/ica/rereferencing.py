"""Carrying an ICA over to data with another EEG reference.

A change of reference adds one signal to all electrodes. So the filters must ignore what all of
them share, and each map moves by a constant.
"""

from dataclasses import replace

import mne
import numpy as np

from ..adapters.recordings import Instance, whole
from ..adapters.reference import (
    AVERAGE,
    CUSTOM,
    OWN,
    awaits_projector,
    describe_reference,
    reference_weights,
    spread_sample,
)
from ..core.data.linalg import Array
from ..core.data.segments import Segments
from ..quality.screening import finite
from ..removal.filters import BandFilter
from ..removal.patching import SensorModel
from ..removal.wiener import unit_gain

_SAMPLE_VALUES = 2**21
_LAG = 0.1  # seconds; changes over it hold the artifacts, and little of any drift
_ROUNDING = 1e-10  # of the largest eigenvalue
_PREDICTED = 0.3  # of the median electrode's power


def for_reference(
    filters: tuple[BandFilter, ...],
    model: SensorModel,
    fitted: mne.Info,
    reference: str | None,
    inst: Instance | mne.Evoked,
    picks: Array,
) -> tuple[BandFilter, ...]:
    """Return the same filters and maps for the reference of ``inst``, given that of the fit."""
    segments = finite(whole(inst, picks))
    if not reference or segments.n_samples < 3 or awaits_projector(fitted, inst.info):
        return filters
    pieces = spread_sample(segments, inst.info["sfreq"])
    samples = np.concatenate(pieces, axis=1)
    present = describe_reference(inst.info, picks, samples)
    if present is None or present == reference == AVERAGE:
        return filters
    is_eeg, is_good = model.types == "eeg", ~np.isin(fitted.ch_names, inst.info["bads"])
    covariance = model.covariance[np.ix_(is_eeg, is_eeg)]
    seen = reference_weights(covariance, is_good[is_eeg])
    old = None if reference == OWN else seen
    new = reference_weights(np.cov(samples[is_eeg]), is_good[is_eeg])
    if new is not None and np.array_equal(seen, new):  # type: ignore[arg-type]
        return filters
    weights = np.vstack([one.weights.reshape(-1, len(picks)) for one in filters if not one.lead])
    is_weighted = is_good & model.weighted(weights)
    is_used = is_eeg & is_weighted
    # EDF and BrainVision do not record a change of reference, so the data are asked too.
    is_stated = (
        old is not None
        or present not in (OWN, reference)
        or (present == CUSTOM and new is not None)
    )
    if not (is_stated or (new is not None and _is_a_reference(new, pieces, model, is_used))):
        return filters
    restore = np.eye(len(picks))
    if old is None:
        restore[np.ix_(is_eeg, is_used)] -= _common_weights(model, is_used)
    else:
        restore[np.ix_(is_eeg, is_eeg)] -= old
    if new is not None:
        shifts = -new @ model.maps[is_eeg]
    elif isinstance(inst, mne.Evoked):
        raise ValueError(
            f"The ICA was fitted on EEG with {reference}, but this average has {present}, which "
            "its channels do not show. Give it the reference of the fit first."
        )
    else:
        shifts = _regressed_shifts(segments, inst.info["sfreq"], model, restore, is_weighted)
    own_shifts = np.split(shifts, np.cumsum([len(one.owners) for one in filters]))
    return tuple(
        replace(one.through(restore), maps=one.maps + np.outer(is_eeg, own))
        for one, own in zip(filters, own_shifts, strict=False)
    )


def _common_weights(model: SensorModel, is_used: Array) -> Array:
    """Return the weights, adding up to one, that best tell a signal added to every electrode."""
    weights = np.linalg.solve(model.expected[np.ix_(is_used, is_used)], np.ones(is_used.sum()))
    return weights / weights.sum()


def _is_a_reference(weights: Array, pieces: Array, model: SensorModel, is_used: Array) -> bool:
    """Tell whether the electrodes add up to zero with these weights because of their reference."""
    samples, is_eeg = np.concatenate(pieces, axis=1), model.types == "eeg"
    sizes = np.linalg.eigvalsh(np.cov(samples[is_eeg]))
    if (sizes > _ROUNDING * sizes[-1]).sum() < min(len(sizes), samples.shape[1] - len(pieces)) / 2:
        return False  # a simulated source, say, has many such weights
    # A reference electrode is zero where the others predict next to nothing; a dead one is not.
    is_zero = np.zeros(len(is_eeg), bool)
    is_zero[is_eeg] = weights == 1
    predicted = model.prediction(is_zero, is_used & ~is_zero) @ samples
    return bool((predicted**2).sum() < _PREDICTED * np.median(np.vecdot(samples, samples)[is_eeg]))


def _regressed_shifts(
    segments: Segments, sfreq: float, model: SensorModel, restore: Array, is_used: Array
) -> Array:
    """Return what an unknown reference adds to each map, by regression on the sources."""
    is_eeg, maps = model.types == "eeg", model.maps / model.spreads[:, np.newaxis]
    samples = segments.limited(_SAMPLE_VALUES // len(is_eeg)).gather()
    lag = min(max(round(_LAG * sfreq), 1), samples.shape[1] - 1)
    changes = samples[:, lag:] - samples[:, :-lag]
    sizes = np.linalg.norm(changes[is_eeg], axis=0) + 1e-300
    changes *= np.minimum(10 * np.median(sizes) / sizes, 1)  # no glitch or join takes over
    filters = unit_gain(maps[is_used], model.expected[np.ix_(is_used, is_used)])[0]
    sources = filters / model.spreads[is_used] @ restore[is_used] @ changes
    lost = np.median(changes[is_eeg] - restore[is_eeg] @ changes, axis=0)
    return np.linalg.lstsq(sources.T, lost, rcond=1e-6)[0]
