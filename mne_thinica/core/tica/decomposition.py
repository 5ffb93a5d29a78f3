"""The result of the array functions, in the units of the sensors."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..data.linalg import Array, row_products
from ..data.whitening import Whitening
from .optimizers import Solution


class ConvergenceWarning(RuntimeWarning):
    """Some components were still moving when the solver stopped.

    Examples
    --------
    Refuse an unfinished fit:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=ConvergenceWarning):
    ...     result = thin_ica(X, 2)
    """


@dataclass(frozen=True, eq=False)
class Decomposition:
    """P sources of a recording.

    Attributes
    ----------
    filters : array, shape (P, n_channels)
        They give sources of unit variance: ``filters @ (X - mean[:, None])``.
    patterns : array, shape (n_channels, P)
        What each source adds to the channels; ``filters @ patterns`` is the identity.
    mean : array, shape (n_channels,)
        The mean of each channel.
    scores : array, shape (P,)
        The contrast of each source.
    n_iter : int
        The number of iterations of the last stage.
    converged : bool
        Whether every source has converged.
    history : array, shape (n_iter + 1,)
        The total contrast at the start of the last stage and after each iteration.
    rank : int
        The dimension N that was searched.

    Examples
    --------
    >>> result = thin_ica(X, 2)
    >>> without_first = X - result.patterns[:, :1] @ result.transform(X)[:1]
    """

    filters: Array
    patterns: Array
    mean: Array
    scores: Array
    n_iter: int
    converged: bool
    history: Array
    rank: int

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False

    def transform(self, X: Any) -> Array:
        """Return the time courses of the sources.

        Parameters
        ----------
        X : array, shape ([n_epochs,] n_channels, n_times)
            The fitted data, or other data from the same channels.

        Returns
        -------
        array, shape ([n_epochs,] P, n_times)
            The sources, with unit variance on the fitted data.

        Examples
        --------
        >>> sources = thin_ica(X[:, :5000], 5).transform(X[:, 5000:])
        """
        X = np.asarray(X)
        if X.ndim < 2 or X.shape[-2] != len(self.mean):
            raise ValueError(
                f"X must have shape ([n_epochs,] {len(self.mean)}, n_times), got {X.shape}."
            )
        return self.filters @ (X - self.mean[:, np.newaxis])


def to_sensors(solution: Solution, whitening: Whitening) -> tuple[Array, Array]:
    """Return the filters and patterns of a solution, with unit variances and fixed signs."""
    unmixing, directions = solution.unmixing, solution.directions
    variances = row_products(unmixing, unmixing)
    if whitening.noise is not None:
        variances = variances + row_products(unmixing @ whitening.noise, unmixing)
    patterns = whitening.inverse @ directions
    # Each pattern leans to the positive side, whatever the order and the units of the channels.
    spread = np.linalg.norm(whitening.inverse, axis=1, keepdims=True)
    loadings = patterns / np.where(spread > 0, spread, 1)
    lean = (loadings * abs(loadings) ** 2).sum(axis=0)
    gains = np.sqrt(variances) / np.where(lean == 0, 1, np.sign(lean))
    return unmixing @ whitening.matrix / gains[:, np.newaxis], patterns * gains


def decomposition_of(solution: Solution, whitening: Whitening, *, by_score: bool) -> Decomposition:
    """Express a solution on the sensors, in its own order or with the highest score first."""
    filters, patterns = to_sensors(solution, whitening)
    order = np.argsort(-solution.scores, kind="stable") if by_score else slice(None)
    return Decomposition(
        filters=filters[order],
        patterns=patterns[:, order],
        mean=whitening.mean,
        scores=solution.scores[order],
        n_iter=len(solution.history) - 1,
        converged=bool(solution.converged.all()),
        history=solution.history,
        rank=whitening.rank,
    )


def convergence_message(solution: Solution, order: Array | slice) -> str:
    """Say which components, numbered in ``order``, have not converged, and what to do about it."""
    return (
        f"Components {np.flatnonzero(~solution.converged[order]).tolist()} did not converge in "
        f"{len(solution.history) - 1} iterations: they reached a tolerance of "
        f"{solution.reached:.2g} radians, and {solution.tol:.2g} was requested. Raise max_iter or "
        "tol, or ask for fewer components: the weakest are often noise."
    )
