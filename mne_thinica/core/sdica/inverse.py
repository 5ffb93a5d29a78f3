"""Filters and patterns that are each other's inverse, from the maps of the noise model.

Under noise, the best filter for a map a is C⁻¹a, and those filters are not the inverse of the
maps. The inverse itself would amplify the noise. MNE needs an exact inverse, so both sides give
way. That costs little: a filter is judged by its output, in which all directions of the whitened
data count alike, and a pattern at the sensors, where the weak directions hardly show.
"""

from dataclasses import dataclass

import numpy as np

from ..data.linalg import Array, polar_rows, row_products, unit_rows
from ..tica.contrasts.objectives import Evaluation, Objective
from ..tica.optimizers import Stopping, quasi_newton
from .noisy import Flat

_PATTERN_WEIGHT = 3.0  # of a pattern's error, against a filter's
_STEPS = 50
_RESTRAINT = (
    0.015  # on a pattern's length times its filter's, or two patterns could grow and cancel
)


@dataclass(frozen=True)
class _Compromise(Objective):
    """Minus the weighted squared sines by which N patterns, and their filters, miss ``targets``.

    All are rows on the whitened principal axes, which have these ``variances`` at the sensors.
    """

    targets: Array
    weights: Array
    variances: Array

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Score the patterns."""
        filters, spreads = np.linalg.inv(unmixing).T, np.sqrt(self.variances)
        courses, by_filters = self._likeness(filters, self.targets)
        maps, by_maps = self._likeness(unmixing * spreads, unit_rows(self.targets * spreads))
        lengths = row_products(unmixing, unmixing), row_products(filters, filters)
        by_filters -= 2 * _RESTRAINT * lengths[0][:, np.newaxis] * filters
        gradient = _PATTERN_WEIGHT * by_maps * spreads - filters @ by_filters.T @ filters
        gradient -= 2 * _RESTRAINT * lengths[1][:, np.newaxis] * unmixing
        scores = courses + _PATTERN_WEIGHT * maps - _RESTRAINT * lengths[0] * lengths[1]
        sizes = (self.targets**2 @ self.variances)[:, np.newaxis]
        own = self.weights[:, np.newaxis] * _PATTERN_WEIGHT * self.variances / sizes
        return Evaluation(scores, gradient, 2 * (self.weights.max() + own))

    def _likeness(self, rows: Array, targets: Array) -> tuple[Array, Array]:
        products = row_products(rows, targets)
        gains = products / row_products(rows, rows)
        slopes = (2 * self.weights * gains)[:, np.newaxis] * (targets - gains[:, np.newaxis] * rows)
        return self.weights * (gains * products - 1), slopes


def reconcile(targets: Array, weights: Array, variances: Array) -> Array:
    """Return N patterns as rows, given the unit rows that they and their filters should be like."""
    start = polar_rows(targets * weights[:, np.newaxis])
    objective = _Compromise(targets, weights, variances)
    return quasi_newton(objective, start, Stopping(_STEPS, 1e-4), Flat()).unmixing
