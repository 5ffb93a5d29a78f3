"""An ICA that MNE or EEGLAB has fitted, as one of our estimators."""

from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from mne.preprocessing import ICA

from ..adapters.positions import place_electrodes
from ..adapters.recordings import Instance
from ..adapters.reference import describe_reference
from ..adapters.unmixing import pre_whitening, sensor_unmixing
from ..artifacts.findings import Findings
from ..artifacts.preparation import Subspace, prepare
from ..core.data.linalg import Array
from ..core.data.unmixing import Unmixing
from . import embedding
from .base import BaseICA

_ROUNDING = 1e-10  # of the largest variance
_GAIN_ERROR = 1e-4


class ImportedICA(BaseICA):
    """Another solver's components, with their numbers, which we label, remove and verify.

    ``solver_`` holds that solver's name and settings. ``converged_`` is ``None`` if it has not
    said.
    """

    METHOD = "imported"
    FITTED: ClassVar[tuple[str, ...]] = (*BaseICA.FITTED, "solver_")
    solver_: dict[str, Any]

    def _settings(self) -> Any:
        raise ValueError("These components are another solver's. Fit them again with that one.")


def as_estimator(ica: Any, inst: Instance | None = None) -> BaseICA:
    """Return one of our estimators as it is, and a fitted ICA of MNE's as a new one of ours.

    EEGLAB's files do not say how large the sources are, so for these ``inst`` is measured.
    """
    if isinstance(ica, BaseICA):
        return ica
    if not isinstance(ica, ICA) or ica.current_fit == "unfitted":
        raise TypeError(
            "ica must be a ThinICA or a SubbandICA, or an mne.preprocessing.ICA that is fitted "
            f"already, got {'an unfitted ' * isinstance(ica, ICA)}{type(ica).__name__}."
        )
    unmixing, mixing = _in_sensor_units(ica)
    covariance, types = mixing @ mixing.T, np.array(ica.info.get_channel_types())
    if ica.method == "imported_eeglab" and inst is not None:
        covariance = prepare([inst], ica.ch_names, Subspace()).moments.covariance
        sizes = np.sqrt(abs(np.vecdot(unmixing.filters @ covariance, unmixing.filters)))
        sizes = np.maximum(sizes, np.sqrt(_ROUNDING) * sizes.max())
        filters = unmixing.filters / sizes[:, np.newaxis]
        unmixing, mixing = Unmixing(filters, unmixing.patterns * sizes, unmixing.mean), covariance
    scales = np.sqrt([covariance.diagonal()[types == kind].mean() for kind in types])
    variances = np.linalg.eigvalsh(covariance / np.outer(scales, scales))
    own = ImportedICA(ica.n_components_, allow_ref_meg=ica.allow_ref_meg)
    for name in ("info", "exclude", "labels_", "n_pca_components", "reject_"):
        setattr(own, name, deepcopy(getattr(ica, name, None)))
    own.ch_names, own.current_fit = own.info["ch_names"], ica.current_fit.replace("eeglab", "raw")
    place_electrodes(own.info)
    embedding.embed(own, unmixing, covariance, scales)
    own.scales_, own.findings_ = scales, Findings()
    own.rank_ = int((variances > _ROUNDING * variances[-1]).sum())
    own.reference_ = describe_reference(ica.info, np.arange(len(types)), mixing.copy())
    own.n_samples_, own.n_iter_ = (getattr(ica, name, 0) or 0 for name in ("n_samples_", "n_iter_"))
    own.scores_, own.history_ = np.full(ica.n_components_, np.nan), np.empty(0)
    # MNE's Infomax gives the limit as its count of iterations, also when it has converged.
    is_told = ica.method in ("fastica", "picard") and own.n_iter_
    own.converged_ = bool(own.n_iter_ < ica.max_iter) if is_told else None  # type: ignore[assignment]
    own.solver_ = {"method": ica.method, **(ica.fit_params if own.n_samples_ else {})}
    own._hold_placeholder()
    return own


def _in_sensor_units(ica: ICA) -> tuple[Unmixing, Array]:
    """Return MNE's solution, and a square root of the covariance of the data that it has seen."""
    unmixing, count = sensor_unmixing(ica), ica.n_components_
    if abs(unmixing.filters @ unmixing.patterns - np.eye(count)).max() > _GAIN_ERROR:
        raise ValueError(
            f"The ICA's {count} components are more than the rank of its data. Fit it again with "
            "a smaller n_components."
        )
    axes = pre_whitening(ica)[1] @ ica.pca_components_.T
    return unmixing, axes * np.sqrt(abs(ica.pca_explained_variance_))
