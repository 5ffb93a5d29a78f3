"""The map from M sensors to N uncorrelated signals of unit variance."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .checks import check_integer
from .linalg import Array, adjoint, eigen_rows

# Shares of the largest eigenvalue of the correlation matrix. Under the first, a direction is
# lost to arithmetic. Under the second it is rounding noise, if the eigenvalue before it is
# _GAP times larger.
_LOST = 1e-12
_ROUNDING = 1e-10
_GAP = 100


@dataclass(frozen=True)
class Whitening:
    """z = ``matrix`` (x - ``mean``), and x - ``mean`` = ``inverse`` z.

    ``matrix`` is the paper's W. ``noise`` is the covariance of the noise in z, if it is known:
    z then has the covariance I + ``noise``.
    """

    mean: Array
    matrix: Array
    inverse: Array
    noise: Array | None = None

    @property
    def rank(self) -> int:
        """The dimension N that is searched."""
        return len(self.matrix)


def find_whitening(
    mean: Array,
    covariance: Array,
    rank: int | float | None = None,
    noise_cov: Any = None,
    *,
    scaling: Array | None = None,
    rounding: float = _ROUNDING,
) -> Whitening:
    """Whiten within the rank of the data.

    Parameters
    ----------
    mean, covariance : array
        The moments of the sensors.
    rank : int | float | None
        Keep this many principal components, or enough for this share of the variance.
    noise_cov : None | float | array | "auto"
        The paper's Rn, which is taken off the covariance: one variance, one for each sensor, a
        matrix, or white noise at the level of the principal components beyond ``rank``.
    scaling : array | None
        A matrix that brings the sensors to the common unit in which ``rank`` compares them.
    rounding : float
        The share of the largest eigenvalue under which a gap marks lost rank.
    """
    whitening = _within_rank(mean, covariance, rounding)
    if rank is None and noise_cov is None:
        return whitening
    inverse = whitening.inverse if scaling is None else scaling @ whitening.inverse
    _, amplitudes, axes = np.linalg.svd(inverse, full_matrices=False)
    variances = amplitudes**2
    if isinstance(rank, float):
        shares = np.cumsum(variances) / variances.sum()
        rank = min(int(np.searchsorted(shares, rank, "right")) + 1, len(shares))
    elif rank is not None and check_integer("rank", rank) > len(axes):
        # The user knows better than the gap, but cannot bring back what arithmetic has lost.
        if rounding > _LOST:
            return find_whitening(mean, covariance, rank, noise_cov, scaling=scaling, rounding=0)
        raise ValueError(f"rank={rank} is more than the rank of the data, which is {len(axes)}.")
    if isinstance(noise_cov, str) and noise_cov == "auto":
        rank = _signal_rank(variances) if rank is None else rank
        if rank >= len(variances):
            raise ValueError(
                'noise_cov="auto" needs more sensors than sources, to see the noise alone: '
                f"pass a rank under {len(variances)}, or the noise covariance itself."
            )
        noise = (axes.conj().T * (variances[rank:].mean() / variances)) @ axes
    elif noise_cov is not None:
        noise = whitening.matrix @ _noise_matrix(noise_cov, len(mean)) @ adjoint(whitening.matrix)
    else:
        kept = axes[:rank]
        return Whitening(mean, kept @ whitening.matrix, whitening.inverse @ adjoint(kept))
    return _without_noise(whitening, noise, rank)


def _within_rank(mean: Array, covariance: Array, rounding: float) -> Whitening:
    """Whiten through the correlation matrix, so that no sensor's unit matters."""
    spread = np.sqrt(abs(covariance.diagonal()))
    if not spread.any():
        raise ValueError("Every channel is flat, so there is nothing to decompose.")
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    values, axes = eigen_rows(covariance * np.outer(scale, scale))
    lost = values < _LOST * values[0]
    gaps = (values[1:] * _GAP < values[:-1]) & (values[1:] < rounding * values[0])
    gaps[: max(1, len(values) // 8)] = False  # an early gap is a huge artifact, not lost rank
    lost[1:] |= gaps
    rank = int(lost.argmax()) if lost.any() else len(values)
    axes, amplitudes = axes[:rank], np.sqrt(values[:rank, np.newaxis])
    return Whitening(mean, axes * scale / amplitudes, adjoint(axes * spread * amplitudes))


def _signal_rank(variances: Array) -> int:
    """Count the principal components that stand above the floor of white noise."""
    return max(int((variances > 2.5 * variances[-1]).sum()), 1)


def _noise_matrix(noise_cov: Any, n_channels: int) -> Array:
    noise = np.full(n_channels, noise_cov) if isinstance(noise_cov, Real) else np.asarray(noise_cov)
    noise = np.diag(noise) if noise.ndim == 1 else noise
    if noise.shape != (n_channels, n_channels) or noise.dtype.kind not in "iufc":
        raise ValueError(
            f'noise_cov must be "auto", a variance, {n_channels} variances or a matrix of shape '
            f"({n_channels}, {n_channels}), got {noise_cov!r}."
        )
    if not np.isfinite(noise).all() or (noise.diagonal().real < 0).any():
        raise ValueError("noise_cov must be finite, with no negative variance.")
    return noise


def _without_noise(whitening: Whitening, noise: Array, rank: int | None) -> Whitening:
    """Whiten Rx - Rn, in the directions where the signal's share of the variance is largest."""
    signal, axes = eigen_rows(np.eye(whitening.rank) - noise)
    # With no rank given, a direction counts if it holds more signal than noise.
    available = int((signal > (0.5 if rank is None else 1e-6)).sum())
    if available < (rank or 1):
        raise ValueError(
            f"Only {available} directions rise above noise_cov, and {rank or 1} are needed. "
            "Check its units, or lower rank."
        )
    signal, axes = signal[: rank or available], axes[: rank or available]
    amplitudes = np.sqrt(signal[:, np.newaxis])
    return replace(
        whitening,
        matrix=axes / amplitudes @ whitening.matrix,
        inverse=whitening.inverse @ adjoint(axes * amplitudes),
        noise=np.diag(1 / signal - 1),
    )
