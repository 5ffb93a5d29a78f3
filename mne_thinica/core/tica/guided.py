"""Thin extraction that is guided by events, with regularised filters on the sensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ..data.linalg import Array, qr_rows, unit_rows
from .contrasts.guided import EventLocked
from .optimizers import Orthonormal, Solution, Stopping, quasi_newton

_MAX_GAIN, _MARGIN = 0.99, 0.01
_LEAST_CHANNELS = 8  # with fewer, no filter can spread its weight so thinly
_MAX_STEPS = 40


@dataclass(frozen=True)
class Background:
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

    def sparing(self, covariance: Array) -> "Background":
        """Return a background in which some activity counts twice as much as all so far."""
        ours, theirs = (one.diagonal()[self.is_used].sum() for one in (self.covariance, covariance))
        return Background(
            self.covariance + covariance * (2 * ours / (theirs + 1e-300)), self.ridge, self.is_used
        )

    def filters(self, patterns: Array) -> Array:
        """Return the filters of least background that each pass one pattern and stop the others."""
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

    def safe_filters(self, patterns: Array) -> Array:
        """Return :meth:`filters` whose removal writes no channel into another with a gain over 1.

        Just the channels whose gain is too high get more ridge, and no more than they need.
        """
        best = self.filters(patterns)
        if (
            self.is_used.sum() < _LEAST_CHANNELS
            or (gains := largest_gains(patterns, best)).max() <= _MAX_GAIN
        ):
            return best
        # How the weights on all channels give way when those on one are pushed down.
        precision = self.whitener.T @ self.whitener
        give = precision - precision @ patterns @ best
        ridge, safest = np.zeros(len(give)), (gains, best)
        for step in range(_MAX_STEPS):
            aim = _MAX_GAIN - _MARGIN * (1 + step / 10) ** 2
            held = np.flatnonzero((ridge > 0) | (gains > _MAX_GAIN))
            own = give[np.ix_(held, held)]
            left = np.linalg.solve(np.eye(len(held)) + own * ridge[held], own).diagonal()
            ridge[held] = np.maximum(
                ridge[held] + (gains[held] / aim - 1) / np.maximum(left, 1e-12), 0
            )
            pushes = np.linalg.solve(np.eye(len(held)) + own * ridge[held], best[:, held].T)
            filters = best - pushes.T * ridge[held] @ give[held]
            gains = largest_gains(patterns, filters)
            if gains.max() <= _MAX_GAIN and (gains[ridge > 0] > aim - 3 * _MARGIN).all():
                return filters
            safest = min(safest, (gains, filters), key=lambda pair: pair[0].max())
        # With several sources the search can swing. A plain projection is safe, and so, since a
        # gain is convex, is a point far enough along the way to it.
        gains, filters = safest
        plain = np.linalg.pinv(patterns * self.is_used[:, np.newaxis])
        room = np.maximum(gains - largest_gains(patterns, plain), 1e-12)
        return filters + np.clip((gains - _MAX_GAIN) / room, 0, 1).max() * (plain - filters)


def largest_gains(patterns: Array, filters: Array) -> Array:
    """Return for each channel the largest gain with which a removal writes it into another."""
    gains = abs(patterns @ filters)
    np.fill_diagonal(gains, 0)
    return gains.max(axis=0)
