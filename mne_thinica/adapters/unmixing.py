"""The filters and maps of any fitted ICA, ours or MNE's, in the units of the sensors."""

import numpy as np
from mne.preprocessing import ICA

from ..core.data.linalg import Array
from ..core.data.unmixing import Unmixing
from .private import active_projector


def pre_whitening(ica: ICA) -> tuple[Array, Array]:
    """Return the matrix with which MNE's ICA projects and scales the channels, and its inverse."""
    if ica.pre_whitener_.shape[1] > 1:  # a noise covariance's, which holds any projector
        return ica.pre_whitener_, np.linalg.pinv(ica.pre_whitener_, rcond=1e-14)
    whitener = np.diagflat(1 / ica.pre_whitener_)
    if (projector := active_projector(ica.info)) is not None:
        whitener = whitener @ projector
    return whitener, np.diagflat(ica.pre_whitener_)


def sensor_unmixing(ica: ICA) -> Unmixing:
    """Return the filters that give ``get_sources``, and the maps that those sources have."""
    if hasattr(ica, "patterns_"):
        return Unmixing(ica.filters_, ica.patterns_, ica.mean_)
    whitener, colourer = pre_whitening(ica)
    filters = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_] @ whitener
    mean = np.zeros(len(colourer)) if ica.pca_mean_ is None else colourer @ ica.pca_mean_
    return Unmixing(filters, colourer @ ica.get_components(), mean)
