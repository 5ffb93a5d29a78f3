"""A thin solution in the fields of MNE's ICA.

MNE assumes that filters and patterns span the same subspace after pre-whitening. With P < N they
do not, so the obliqueness goes into ``pre_whitener_``, which may be any invertible matrix. MNE's
own code then gives the same sources, maps and cleaning as ours.
"""

import mne
import numpy as np
from mne.preprocessing import ICA

from ..adapters.private import name_components
from ..core.data.linalg import Array, complement, eigen_rows, qr_rows
from ..core.data.unmixing import Unmixing


def embed(ica: ICA, unmixing: Unmixing, covariance: Array, scales: Array) -> None:
    """Set MNE's fields from a solution in sensor units, for which ``filters @ patterns`` is I."""
    mean = unmixing.mean
    filters, patterns = unmixing.filters * scales, unmixing.patterns / scales[:, np.newaxis]
    covariance = covariance / np.outer(scales, scales)
    explained = patterns @ filters
    inside, inside_variances = _principal(qr_rows(patterns.T), explained, covariance)
    rest, rest_variances = _principal(
        complement(filters), np.eye(len(mean)) - explained, covariance
    )
    axes = np.vstack([inside, complement(inside)])
    straighten = axes.T @ np.linalg.inv(np.vstack([inside, rest]).T)
    ica.pre_whitener_ = straighten / scales
    ica.pca_mean_ = ica.pre_whitener_ @ mean
    ica.pca_components_ = axes
    ica.pca_explained_variance_ = np.r_[inside_variances, rest_variances]
    ica.mixing_matrix_ = inside @ patterns
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)
    ica.n_components_ = len(filters)
    name_components(ica)


def _principal(basis: Array, projector: Array, covariance: Array) -> tuple[Array, Array]:
    """Turn an orthonormal basis to the principal axes of the projected data."""
    reader = basis @ projector
    variances, turn = eigen_rows(reader @ covariance @ reader.T)
    return turn @ basis, np.maximum(variances, 0)


def placeholder_covariance(names: list[str], scales: Array) -> mne.Covariance:
    """Return a stand-in for ``noise_cov``; without one MNE takes ``pre_whitener_`` as a column."""
    return mne.Covariance(scales**2, names, bads=[], projs=[], nfree=1)


def read_filters(ica: ICA, count: int) -> Array:
    """Return the first filters in sensor units; after the P come the rest's principal axes."""
    axes, size = ica.pca_components_, ica.n_components_
    return np.vstack([ica.unmixing_matrix_ @ axes[:size], axes[size:count]]) @ ica.pre_whitener_


def read_patterns(ica: ICA, count: int) -> Array:
    """Return the patterns that belong to :func:`read_filters`."""
    maps = np.c_[ica.get_components(), ica.pca_components_[ica.n_components_ : count].T]
    return np.linalg.solve(ica.pre_whitener_, maps)


def read_unmixing(ica: ICA, count: int) -> Unmixing:
    """Return the first ``count`` filters with their patterns."""
    mean = np.linalg.solve(ica.pre_whitener_, ica.pca_mean_)
    return Unmixing(read_filters(ica, count), read_patterns(ica, count), mean)


def read_mixing(ica: ICA) -> Array:
    """Return the patterns of the components and of the rest, all for sources of unit variance."""
    count = ica.n_components_
    spreads = np.r_[np.ones(count), np.sqrt(ica.pca_explained_variance_[count:])]
    return read_patterns(ica, len(spreads)) * spreads


def plain_error(ica: ICA, scales: Array) -> float:
    """Return how far from the identity plain MNE's ``apply`` is, with nothing excluded."""
    if scales.max() < 1e4 * scales.min():  # far from what could strain its pseudo-inverse
        return 0.0
    round_trip = np.linalg.pinv(ica.pre_whitener_, rcond=1e-14) @ ica.pre_whitener_
    return float(abs(round_trip * scales / scales[:, np.newaxis] - np.eye(len(scales))).max())


def square(ica: ICA, unmixing: Unmixing, scales: Array, least: int = 0) -> ICA:
    """Return a plain ICA on the span of the filters and the patterns, the same P coming first.

    Principal axes of the rest make it up to ``least`` components.
    """
    count = ica.n_components_
    every_pattern = read_patterns(ica, len(scales)) / scales[:, np.newaxis]
    filters, patterns = unmixing.filters * scales, every_pattern[:, :count]
    both = np.vstack([qr_rows(filters), qr_rows(patterns.T)])
    _, sizes, axes = np.linalg.svd(both)
    size = int((sizes > 1e-7).sum())
    spreads = np.r_[np.ones(count), np.sqrt(ica.pca_explained_variance_[count:])]
    loadings = axes @ every_pattern * spreads
    if least > size:
        turn = eigen_rows(loadings[size:] @ loadings[size:].T)[1]
        axes[size:], loadings[size:], size = turn @ axes[size:], turn @ loadings[size:], least
    others = complement((axes[:size] @ patterns).T)
    spread = np.linalg.norm(others @ loadings[:size], axis=1, keepdims=True)
    others /= np.maximum(spread, 1e-6)
    plain = mne.preprocessing.ICA(verbose="error")
    plain.unmixing_matrix_ = np.vstack([filters @ axes[:size].T, others])
    plain.mixing_matrix_ = np.linalg.inv(plain.unmixing_matrix_)
    plain.pre_whitener_ = scales[:, np.newaxis].copy()
    plain.pca_mean_ = unmixing.mean / scales
    plain.pca_components_ = axes
    plain.pca_explained_variance_ = np.maximum((loadings**2).sum(axis=1), 1e-12)
    plain.n_components_ = size
    source = ica.copy()
    for name in ("info", "ch_names", "method", "current_fit", "exclude", "labels_"):
        setattr(plain, name, getattr(source, name))
    plain.n_samples_, plain.n_iter_, plain.reject_ = ica.n_samples_, ica.n_iter_, source.reject_
    name_components(plain)
    return plain
