"""Measures of how well sources were separated."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import differential_entropy

from .core.data.linalg import Array, adjoint, eigen_rows, unit_rows

if TYPE_CHECKING:
    from mne import Info


def amari_error(filters: Any, mixing: Any = None) -> float:
    """Return the Amari error of a full separation, given the true mixing.

    Parameters
    ----------
    filters : array, shape (n_sources, n_channels)
        The estimated filters or, without ``mixing``, their product with it.
    mixing : array, shape (n_channels, n_sources) | None
        The true maps.

    Returns
    -------
    float
        Eq. 12 of Kopriva and Seršić (2008): 0 when perfect, and 2 at most.

    Examples
    --------
    >>> amari_error([[0, 2], [-1, 0]])
    0.0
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
    """Return how much of the other sources leaks into the outputs, for any number of outputs.

    Parameters
    ----------
    filters : array, shape (n_components, n_channels)
        The estimated filters or, without ``mixing``, their product with it.
    mixing : array, shape (n_channels, n_sources) | None
        The true maps.

    Returns
    -------
    float
        The index under figure 2 of Cruces and Cichocki (2003): the power that leaks into an
        output, relative to that of its own source and divided by the number of sources, averaged
        over the outputs. It is 0 when each output holds a single source.

    Examples
    --------
    >>> performance_index([[2, 1, 0, 0]])
    0.0625
    """
    powers = _global_gains(filters, mixing) ** 2
    return float((powers.sum(axis=1) / powers.max(axis=1) - 1).sum() / powers.size)


def match_sources(estimated: Any, true: Any) -> tuple[Array, Array]:
    """Pair each true source with a different estimate, for the highest total correlation.

    Parameters
    ----------
    estimated, true : array, shape (n_sources, n_times)
        The time courses, or the maps as rows. The numbers of rows may differ.

    Returns
    -------
    indices : array of int
        For each true source, the row of ``estimated``, or -1 if there were too few.
    correlations : array
        The absolute correlation of each pair, or 0.

    Examples
    --------
    >>> true = np.random.default_rng(0).normal(size=(3, 100))
    >>> match_sources(-true[::-1], true)[0]
    array([2, 1, 0])
    """
    return _match(_likeness(true, estimated))


def repeatability(first: Any, second: Any, X: Any) -> tuple[Array, Array]:
    """Tell how well each component of one fit comes back in another, such as that of a second run.

    Parameters
    ----------
    first, second : ICA | Decomposition
        Two fits on the same channels: ours, or any of MNE's.
    X : Raw | Epochs | array, shape ([n_epochs,] n_channels, n_times)
        The data on which time courses are compared, usually those of ``first``. They should be
        high-passed. Pass an array with decompositions of arrays.

    Returns
    -------
    indices : array of int, shape (n_components,)
        For each component of ``first``, its own partner in ``second``, or -1 if there are too few.
    correlations : array, shape (n_components,)
        The lower of two absolute correlations with that partner: of the maps, and of the time
        courses. Above 0.9, a component repeats. One whose time course correlates by 0.7 or more
        with another of its own fit is not a source of its own, and gets 0.

    Notes
    -----
    A fit that ignores the data repeats perfectly, and plain sphering nearly does. So read this
    beside :func:`mutual_information_reduction` on data that were not fitted.

    Examples
    --------
    >>> from mne_thinica import thin_ica
    >>> X = np.random.default_rng(0).laplace(size=(3, 8000))
    >>> halves = thin_ica(X[:, :4000]), thin_ica(X[:, 4000:])
    >>> int((repeatability(*halves, X)[1] > 0.9).sum())
    3
    """
    (maps, courses), (other_maps, other_courses) = (_components(fit, X) for fit in (first, second))
    names = [getattr(fit, "ch_names", None) for fit in (first, second)]
    if names[0] != names[1]:
        if odd := sorted(set(names[0] or []) ^ set(names[1] or [])):
            raise ValueError(f"The fits must have the same channels, and only one has {odd}.")
        other_maps = other_maps[:, [second.ch_names.index(name) for name in first.ch_names]]
    if names[0] is not None:  # each channel type gets an equal say, whatever its unit
        types = np.array(first.info.get_channel_types())
        for kind in set(types):
            size = np.linalg.norm(maps[:, types == kind])
            maps[:, types == kind] /= size
            other_maps[:, types == kind] /= size
    likeness = np.minimum(_likeness(maps, other_maps), _likeness(courses, other_courses))
    indices, correlations = _match(likeness)
    siblings = _likeness(courses, courses) - np.eye(len(courses))
    return indices, np.where(siblings.max(axis=1) < 0.7, correlations, 0)


def dipole_residual_variance(patterns: Any, info: "Info") -> Array:
    """Return the share of each map that the best single dipole in a spherical head leaves.

    Parameters
    ----------
    patterns : array, shape (n_channels, n_components)
        The maps in the channels' units: ``ica.patterns_``, or ``ica.get_components()`` of any
        ICA that was fitted on one channel type.
    info : mne.Info
        Their channels with positions, such as ``ica.info``. Of several types, the first of EEG,
        gradiometers and magnetometers is used. Bad channels are left out. EEG may have any
        common reference, but must not be bipolar.

    Returns
    -------
    array, shape (n_components,)
        The residual variance from 0 to 1. Under 0.1, a component is called dipolar.

    See Also
    --------
    mne_thinica.describe_components : Gives the dipoles too.

    Examples
    --------
    >>> is_dipolar = dipole_residual_variance(ica.patterns_, ica.info) < 0.1
    """
    from .dipoles.fitting import fit_dipoles  # the other measures load no MNE

    patterns = np.asarray(patterns, float)
    if patterns.ndim != 2 or len(patterns) != info["nchan"]:
        raise ValueError(
            f"patterns must have a row for each of the {info['nchan']} channels of info, and a "
            f"column for each map, got the shape {patterns.shape}."
        )
    return fit_dipoles(patterns, info).residual_variances


def mutual_information_reduction(filters: Any, X: Any, *, over_pca: bool = False) -> float:
    """Return how much mutual information a full unmixing removes.

    Parameters
    ----------
    filters : array, shape (n_components, n_channels)
        W, with as many filters as the data have dimensions.
    X : array, shape (n_channels, n_times)
        Real data. Band-pass them to measure within a band.
    over_pca : bool
        Whether to give the gain over the principal components instead of that over the channels.
        It is defined for data of lower rank too.

    Returns
    -------
    float
        Σ h(x) - Σ h(y) + log abs(det W) in nats for each sample, with the entropies estimated
        from the spacings of the sorted samples.

    Examples
    --------
    >>> mixing = np.array([[1, 0], [0.8, 0.6]])
    >>> X = mixing @ np.random.default_rng(0).normal(size=(2, 50_000))
    >>> round(mutual_information_reduction(np.linalg.inv(mixing), X), 1)
    0.5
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
    """Add up the rows' differential entropies."""
    # Quantised data and constant padding have ties, which would count as infinite information.
    ramp = 1e-3 * signals.std(axis=1, keepdims=True) * np.linspace(0, 1, signals.shape[1])
    return float(differential_entropy(np.sort(signals) + ramp, axis=1, method="van es").sum())


def _global_gains(filters: Any, mixing: Any) -> Array:
    return abs(np.atleast_2d(filters if mixing is None else np.matmul(filters, mixing)))


def _likeness(first: Any, second: Any) -> Array:
    """Return the absolute correlation of each row of one array with each row of another."""
    first, second = (
        unit_rows(rows - rows.mean(axis=1, keepdims=True)) for rows in np.atleast_2d(first, second)
    )
    return abs(first @ adjoint(second))


def _match(likeness: Array) -> tuple[Array, Array]:
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    indices, correlations = np.full(len(likeness), -1), np.zeros(len(likeness))
    indices[rows], correlations[rows] = columns, likeness[rows, columns]
    return indices, correlations


def _components(fit: Any, X: Any) -> tuple[Array, Array]:
    """Return a fit's maps in the channels' units and its time courses, both as rows."""
    if hasattr(fit, "get_sources"):
        from .adapters.unmixing import sensor_unmixing

        patterns, courses = sensor_unmixing(fit).patterns, fit.get_sources(X).get_data()
    else:
        patterns, courses = fit.patterns, fit.transform(X)
    return patterns.T.copy(), courses if courses.ndim == 2 else np.hstack(courses)
