"""Measures of how well sources were separated."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from .core.data.linalg import Array, adjoint, eigen_rows, unit_rows


def amari_error(filters: Any, mixing: Any = None) -> float:
    """Return the Amari error of a full separation: 0 when perfect, and 2 at most.

    This is Eq. 12 of Kopriva and Seršić (2008), for ``filters @ mixing``, or for ``filters``
    alone if it is that product already.
    """
    gains = _global_gains(filters, mixing)
    size = len(gains)
    if gains.shape != (size, size):
        raise ValueError(
            f"The Amari error needs as many filters as sources, got the shape {gains.shape}. "
            "Use performance_index for a thin solution."
        )
    excess = sum((gains.sum(axis) / gains.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / max(size * (size - 1), 1))


def performance_index(filters: Any, mixing: Any = None) -> float:
    """Return the index under figure 2 of Cruces and Cichocki (2003), for any P ≤ N.

    It is the power that leaks into an output, relative to that of its own source and divided
    by N, averaged over the outputs: 0 when each output holds a single source.
    """
    powers = _global_gains(filters, mixing) ** 2
    return float((powers.sum(axis=1) / powers.max(axis=1) - 1).sum() / powers.size)


def match_sources(estimated: Any, true: Any) -> tuple[Array, Array]:
    """Pair each true source with a different estimate, for the highest total correlation.

    Both arrays have shape (n_sources, n_times).

    Returns
    -------
    indices : array of int
        For each true source, the row of ``estimated``, or -1 if there were too few.
    correlations : array
        The absolute correlation of each pair, or 0.
    """
    estimated, true = (
        unit_rows(rows - rows.mean(axis=1, keepdims=True))
        for rows in np.atleast_2d(estimated, true)
    )
    likeness = abs(true @ adjoint(estimated))
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    indices, correlations = np.full(len(true), -1), np.zeros(len(true))
    indices[rows], correlations[rows] = columns, likeness[rows, columns]
    return indices, correlations


def mutual_information_reduction(filters: Any, X: Any, *, over_pca: bool = False) -> float:
    """Return how much mutual information a full unmixing removes, in nats for each sample.

    This is Σ h(x) - Σ h(y) + log abs(det W) for real ``X`` of shape (n_channels, n_times), with
    the entropies estimated from the spacings of the sorted samples. With ``over_pca`` it is the
    gain over the principal components instead, which is defined for data of lower rank too.
    """
    filters, X = np.asarray(filters), np.asarray(X)
    if over_pca:
        variances, axes = eigen_rows(np.cov(X))
        if (variances[len(filters) :] < 1e-5 * variances[0]).all():
            axes = axes[: len(filters)]
        filters, X = filters @ axes.T, axes @ X
    if filters.shape != (len(X), len(X)):
        raise ValueError(
            f"Mutual information reduction needs all {len(X)} components, got {len(filters)}."
        )
    return _entropy(X) - _entropy(filters @ X) + float(np.linalg.slogdet(filters)[1])


def _entropy(signals: Array) -> float:
    """Add up the rows' differential entropies, by Vasicek's estimator."""
    ordered = np.sort(signals, axis=1)
    gap = int(ordered.shape[1] ** 0.5)
    spacings = ordered[:, gap:] - ordered[:, :-gap]
    # Quantised data and constant padding have ties, which would count as infinite information.
    least = 1e-3 * spacings.mean(axis=1, keepdims=True)
    return float(np.log(np.maximum(spacings, least) * ordered.shape[1] / gap).mean(axis=1).sum())


def _global_gains(filters: Any, mixing: Any) -> Array:
    return abs(np.atleast_2d(filters if mixing is None else np.matmul(filters, mixing)))
