"""Thin extraction that is guided by events, with regularised filters on the sensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ..data.linalg import Array, qr_rows, unit_rows
from .contrasts.guided import EventLocked
from .optimizers import Orthonormal, Solution, Stopping, quasi_newton


@dataclass(frozen=True)
class NoiseCovariance:
    """What a filter must keep out.

    Attributes
    ----------
    covariance : array, shape (n_channels, n_channels)
        The activity between the events.
    ridge : array, shape (n_channels,)
        Noise that each sensor is taken to have besides, which keeps the weights small.
    is_used : array of bool, shape (n_channels,)
        The channels that may have a weight.
    """

    covariance: Array
    ridge: Array
    is_used: Array

    @cached_property
    def whitener(self) -> Array:
        """The matrix that whitens it, with zeros for the unused channels."""
        used = np.flatnonzero(self.is_used)
        factor = np.linalg.cholesky(self.covariance[np.ix_(used, used)] + np.diag(self.ridge[used]))
        whitener = np.zeros((len(used), len(self.ridge)))
        whitener[:, used] = linalg.lapack.dtrtri(factor, lower=1)[0]
        return whitener

    def filters(self, patterns: Array) -> Array:
        """Return the filters of least noise that each pass one pattern and stop the others."""
        return np.linalg.pinv(self.whitener @ patterns) @ self.whitener

    def extract(
        self, average: Array, start: Array, stopped: Array, stopping: Stopping
    ) -> tuple[Array, Solution]:
        """Maximise :class:`EventLocked` from a pattern, among the filters that stop some others.

        Returns the source's pattern, its share of the ``average``, and the solver's record.
        """
        avoid = qr_rows((self.whitener @ stopped).T)
        first = self.whitener @ start
        first = unit_rows(first - avoid @ first @ avoid)[np.newaxis]
        white = self.whitener @ average
        solution = quasi_newton(EventLocked(white), first, stopping, Orthonormal(avoid))
        wave = solution.unmixing[0] @ white
        return average @ wave / max(wave @ wave, 1e-300), solution
