"""An ICA in the fields of an EEGLAB dataset, and back."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from mne.preprocessing import ICA, read_ica_eeglab
from mne.utils import warn

from ..adapters.private import eeglab_fields
from ..adapters.recordings import Instance
from ..adapters.text import listed
from ..core.data.linalg import Array
from ..core.data.unmixing import Unmixing
from . import applying, embedding, planning
from .base import BaseICA
from .imported import as_estimator

_ASYMMETRY = 1e-3
_MOST_CONDITION = 1e4


def as_eeglab(ica: ICA, inst: Instance) -> dict[str, Any]:
    """Return the fields for a dataset of these data, with a component for each fitted channel."""
    if ica.current_fit == "unfitted":
        raise RuntimeError("No fit available. Please fit the ICA first.")
    if missing := [name for name in ica.ch_names if name not in inst.ch_names]:
        raise ValueError(f"The data lack channels of the ICA: {listed(missing)}.")
    own = as_estimator(ica, inst).copy()
    removed, mixing = applying.choose(own, None, None, None), embedding.read_mixing(own)
    embedding.embed(own, _for_data(own, inst), mixing @ mixing.T, own.scales_)
    whole = embedding.read_unmixing(own, len(own.ch_names))
    # EEGLAB's convention: each map has an RMS of 1, so that the activations are in microvolts.
    sizes = np.sqrt((whole.patterns**2).mean(axis=0))
    return {
        "icaweights": whole.filters * sizes[:, np.newaxis],
        "icasphere": np.eye(len(ica.ch_names)),
        "icawinv": whole.patterns / sizes,
        "icachansind": np.array([inst.ch_names.index(name) + 1.0 for name in ica.ch_names]),
        "reject": {"gcompreject": np.isin(range(len(sizes)), removed) * 1.0},
        "etc": {"thinica_mean": whole.mean},
    }


def _for_data(ica: BaseICA, inst: Instance) -> Unmixing:
    """Return the components as they are subtracted from data with another reference, say."""

    def planned(indices: Array) -> tuple[Array, Array]:
        (one,) = planning.plan(ica, inst, indices.tolist(), "subtract").filters
        return one.weights[0].copy(), one.maps.copy()

    indices = np.arange(ica.n_components_)
    filters, patterns = planned(indices)
    if np.linalg.cond(filters @ patterns) > _MOST_CONDITION:
        warn(
            "A change of reference or a bad channel has left these data with fewer dimensions than "
            "the ICA has components. In EEGLAB, remove only the components that are marked."
        )
        filters, patterns = ica.filters_, ica.patterns_
    # EEGLAB needs filters that pass their own map whole, and no other.
    if (is_out := np.isin(indices, ica.exclude)).any():
        # What goes must not depend on how the components that stay were carried over.
        weights, maps = planned(indices[is_out])
        weights = np.linalg.solve(weights @ maps, weights)
        others = np.eye(len(maps)) - maps @ weights
        filters, patterns = filters @ others, others @ patterns
        filters[is_out], patterns[:, is_out] = weights, maps
    return Unmixing(np.linalg.solve(filters @ patterns, filters), patterns, ica.mean_)


def read_eeglab(path: Path) -> ICA:
    """Return a dataset's ICA, whose ``exclude`` holds the components marked for rejection."""
    fields = eeglab_fields(path)
    if not np.size(fields.get("icaweights", [])):
        raise ValueError(f"The EEGLAB dataset {path} holds no ICA.")

    def entry(group: str, name: str) -> np.ndarray:
        return np.ravel(fields[group].get(name, []) if isinstance(fields.get(group), dict) else [])

    if _is_pruned(fields):
        raise ValueError(
            f"Components have been removed from the EEGLAB dataset {path}, and their maps went "
            "with them. Mark the components for rejection, and save the dataset without removing "
            "them."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Not setting positions? of")  # leads, which have none
        ica = read_ica_eeglab(path)
    ica.exclude = np.flatnonzero(entry("reject", "gcompreject")).tolist()
    if len(mean := entry("etc", "thinica_mean")) == len(ica.ch_names):
        ica.pca_mean_ = mean
    return ica


def _is_pruned(fields: dict[str, Any]) -> bool:
    """Tell a decomposition that has lost components from one of a few principal components.

    The latter projects orthogonally.
    """
    filters = np.atleast_2d(fields["icaweights"]) @ fields["icasphere"]
    count, n_channels = filters.shape
    if count == n_channels or not np.size(fields.get("icawinv", [])):
        return False
    projector = np.reshape(fields["icawinv"], (n_channels, count)) @ filters
    return bool(abs(projector - projector.T).max() > _ASYMMETRY)
