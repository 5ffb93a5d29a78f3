"""A higher-order term that single large events cannot capture."""

import numpy as np

from ...data.linalg import Array, row_products
from ...data.whitened import Whitened, correlate, project
from .densities import AdaptiveNegentropy
from .objectives import Evaluation, Objective

# Gaussian noise has E G = _GAUSSIAN. Close to it, the negentropy is _CURVATURE d² / 2.
_GAUSSIAN = 1.3545308064813155
_CURVATURE = 175.0
_SLOPE = 2.5


class Negentropy(Objective):
    """The distance from Gaussian noise in nats, from d = E G(Gaussian) - E G(y), G = √(1 + y²).

    The score is quadratic in d, like a squared cumulant, and turns linear as the true
    negentropy does. It does not depend on the scale of y, so a subsample cannot fake it by
    having another variance.
    """

    def __init__(self, data: Whitened) -> None:
        self.data = data

    def on(self, coarse: Whitened) -> Objective:
        """Return this term on thinned data."""
        return Negentropy(coarse)

    def adaptive(self, start: Array, *, skip_noise: bool) -> Objective:
        """Return the negentropy under each source's own density."""
        return AdaptiveNegentropy(self.data, start, skip_noise=skip_noise)

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Take each block through y, the nonlinearity and g(y) zᵀ while it is in cache."""
        spread, scale = self.data.standardiser(unmixing)
        cast = (unmixing * scale).astype(self.data.z.dtype)

        def kernel(block: Array) -> list[Array]:
            outputs = project(cast, block)
            work = np.square(outputs)
            work += 1
            np.sqrt(work, out=work)
            level = np.einsum("pt->p", work)
            outputs /= work
            # g′ = G⁻³ = (1 - g²) / G, and 1 / G = G - y g is known from the other sums.
            np.divide(outputs, work, out=work)
            return [level, correlate(outputs, block), np.vecdot(outputs, work)]

        level, moments, correction = self.data.average(kernel, len(unmixing))
        alignment = row_products(moments, unmixing * scale)
        stiffness = level - 2 * alignment - correction  # E g′ - E y g
        distance = _GAUSSIAN - level
        knee = _SLOPE / _CURVATURE
        reach = np.hypot(distance, knee)
        descent = (alignment[:, np.newaxis] * scale * spread - moments) * scale
        slope = _SLOPE * distance / reach
        gradient = slope[:, np.newaxis] * descent + abs(slope * stiffness)[:, np.newaxis] * unmixing
        return Evaluation.isotropic(unmixing, _SLOPE * (reach - knee), gradient)
