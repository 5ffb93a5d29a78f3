"""What a cleaning does to a lead field."""

from functools import partial
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA

from ..adapters.private import active_projector
from ..adapters.reference import OWN, reference_weights
from ..adapters.sensors import check_compensation
from ..adapters.text import listed
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..removal.filters import BandFilter, all_maps
from ..removal.patching import SensorModel
from . import embedding
from .planning import chosen_filters, labels_of

EVOKED_BAND = (1.0, 8.0)  # Hz
_N_FREQS = 200
_RIDGE = 0.1  # of the median electrode's variance; it keeps the weights near the reference
# A reference electrode adds to all channels about as much variance as each has of its own. Data
# that share less than this have none, as after REST, and so are like the lead field already.
_LEAST_SHARED = 0.15


def clean_forward(
    ica: ICA, forward: mne.Forward, indices: list[int], removal: str, band: Any, reference: Any
) -> mne.Forward:
    """Return a copy of a forward solution without what some components take of each source."""
    if not isinstance(forward, mne.Forward):
        raise TypeError(f"forward must be an instance of Forward, got {type(forward).__name__}.")
    if removal == "wavelet":
        raise ValueError(
            'removal="wavelet" is not linear, so it has no lead field. Its evoked responses are '
            'those of removal="auto": use that for them.'
        )
    check_choice("removal", removal, ("auto", "subtract"))
    freqs, forward = _frequencies(band, ica.info["sfreq"]), forward.copy()
    filters = tuple(one for one in chosen_filters(ica, indices, removal == "auto") if not one.lead)
    if not filters:
        return forward
    names, maps = forward["sol"]["row_names"], all_maps(filters, len(ica.ch_names))
    weights = np.vstack([_mean_weights(one, freqs) for one in filters])
    types = np.array(ica.info.get_channel_types())
    model = SensorModel(partial(embedding.read_mixing, ica), maps, types)
    is_used, is_bad = model.weighted(weights), np.isin(ica.ch_names, forward["info"]["bads"])
    if (is_bad & is_used).any():  # as apply does
        weights = weights @ model.without(is_bad & is_used, is_used & ~is_bad)
    is_used &= ~is_bad
    to_fitted = 1.0 * (np.array(ica.ch_names)[:, np.newaxis] == np.array(names))
    is_present = to_fitted.any(axis=1)
    if missing := np.array(ica.ch_names)[is_used & ~is_present].tolist():
        raise ValueError(
            f"The cleaning reads channels that the forward solution lacks: {listed(missing)}. Make "
            "the solution for all fitted channels and pick afterwards, or fit without them."
        )
    if is_present.all():
        check_compensation(ica.info, forward["info"], to_fitted.argmax(axis=1))
    # The filters read the data against their reference, and a lead field has none.
    if isinstance(reference, str) and reference == "auto":
        potential = _fitted_reference(ica, model, is_present, is_used) @ to_fitted
    else:
        potential = (
            np.zeros(len(names)) if reference is None else _named_reference(reference, names)
        )
    recorded = to_fitted - np.outer(types == "eeg", potential)
    if (projector := active_projector(ica.info)) is not None:
        recorded = projector @ recorded

    def cleaned(gains: Array) -> Array:
        return (gains - to_fitted.T @ maps @ (weights @ recorded @ gains)).astype(gains.dtype)

    # MNE converts and saves a solution from the second of each pair.
    for key in ("sol", "sol_grad"):
        if forward.get(key) is not None:
            forward[key]["data"] = cleaned(forward[key]["data"])
            forward[f"_orig_{key}"] = cleaned(forward[f"_orig_{key}"])
    return forward


def _frequencies(band: Any, sfreq: float) -> Array:
    edges = np.ravel(band)
    if not (
        edges.dtype.kind in "iuf"
        and len(edges) in (1, 2)
        and 0 <= edges[0] <= edges[-1] <= sfreq / 2
    ):
        raise ValueError(
            f"band must be a frequency, or a lowest and a highest, from 0 to {sfreq / 2:g} Hz, "
            f"got {band!r}."
        )
    return np.linspace(edges[0], edges[-1], _N_FREQS)


def _mean_weights(one: BandFilter, freqs: Array) -> Array:
    """Return the spatial filters, averaged over some frequencies."""
    responses = np.apply_along_axis(partial(np.interp, freqs, one.freqs), -1, one.responses)
    return (responses.mean(axis=-1, keepdims=True) * one.weights).sum(axis=0)


def _fitted_reference(ica: ICA, model: SensorModel, is_present: Array, is_used: Array) -> Array:
    """Return the weights on the fitted channels that give the potential of their EEG reference.

    The electrodes add up to zero with those weights or, if the reference is not among them, as
    nearly as they can.
    """
    weights, is_eeg = np.zeros(len(is_used)), (model.types == "eeg") & is_present
    if not (ica.reference_ and (is_used := is_used & is_eeg).any()):
        return weights
    seen = reference_weights(model.covariance[np.ix_(is_eeg, is_eeg)], is_used[is_eeg])
    if seen is not None and ica.reference_ != OWN:
        weights[is_eeg] = seen
        return weights
    others = np.delete(model.mixing()[is_used], list(labels_of(ica)), axis=1)
    if np.square(others.mean(axis=0)).sum() < _LEAST_SHARED * others.var(axis=0).sum():
        return weights
    covariance = model.covariance[np.ix_(is_used, is_used)]
    ridge = _RIDGE * np.median(covariance.diagonal()) * np.eye(len(covariance))
    weights[is_used] = np.linalg.solve(covariance + ridge, np.ones(len(covariance)))
    return weights / weights.sum()


def _named_reference(reference: Any, names: list[str]) -> Array:
    wanted = np.ravel(reference).tolist()
    if not wanted or not set(wanted) <= set(names):
        raise ValueError(
            'reference must be "auto", None or channels of the forward solution, '
            f"got {reference!r}."
        )
    return np.isin(names, wanted) / len(set(wanted))
