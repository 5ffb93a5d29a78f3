"""Sources under sensor noise, told apart by their spectra.

In each band b the covariance S_b is modelled as C_b = A D_b Aᵀ + diag(n_b), with the maps A, the
sources' powers D_b and each sensor's own noise n_b. The fit minimises the Gaussian likelihood
Σ w_b (log det C_b + tr C_b⁻¹ S_b), as SMICA does (Ablin, Cardoso and Gramfort 2021).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..data.linalg import Array
from ..tica.contrasts.objectives import Evaluation, Objective
from ..tica.optimizers import Oblique

_NOISE_SHARE = 0.8  # at the start, of what the other sensors cannot predict of a sensor
_WARM_STEPS = 4
_TIE = 0.01  # of the log powers to their start, which keeps them finite
_LOG_UNIT = 8.0  # of the log powers, so that one limit on the steps suits them and the maps
# Added to the curvatures: of a log power, of a map, and of a pair of maps as a share and a sum.
_POWER_DAMPING, _MAP_DAMPING, _PAIR_DAMPING = 0.02, 0.02, (0.1, 0.001)
_RIDGE = 0.3  # for the span of maps that are nearly dependent


class Flat(Oblique):
    """Parameters without any constraint."""

    def value(self, unmixing: Array, evaluation: Evaluation) -> float:
        """Return what is maximised."""
        return float(evaluation.scores.sum())

    def gradient(self, unmixing: Array, evaluation: Evaluation) -> Array:
        """Return the gradient as it is."""
        return evaluation.gradient

    def precondition(self, direction: Array, curvature: Array, floor: float) -> Array:
        """Divide by the curvature of each parameter."""
        return direction / curvature

    def move(self, unmixing: Array, direction: Array) -> Array:
        """Step along a direction."""
        return unmixing + direction


class NoiseModel(Objective, Flat):
    """The likelihood of K sources at N sensors in B bands, with the geometry of its ascent.

    A point has a row for each source and then for each sensor. It holds the source's map, in a
    basis that whitens the mean of the bands, or zeros; and then the B log powers.
    A ``spring`` ties the maps to their start, and decides where the data do not.
    """

    def __init__(self, covariances: Array, weights: Array, maps: Array, spring: float) -> None:
        self.spring = spring
        self.covariances, self.weights, self.count = covariances, weights, maps.shape[1]
        mean = np.tensordot(weights, covariances, 1)
        self.basis, self.rank = np.linalg.cholesky(mean), len(mean)
        self.whitener = np.linalg.inv(self.basis)
        rows = (self.whitener @ maps).T
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        filters = rows @ self.whitener
        powers = (1 - _NOISE_SHARE) * np.vecdot(filters @ covariances, filters)
        noise = _NOISE_SHARE / np.einsum("bii->bi", np.linalg.inv(covariances + 0.05 * mean))
        self.anchor = np.log(np.c_[powers, noise])
        for _ in range(_WARM_STEPS):
            _, _, slopes, shares = self._likelihood(rows, self.anchor)
            self.anchor += np.log(np.maximum(1 - slopes / np.maximum(shares, 1e-6), 1e-3))
        self.start = self._pack(rows, self.anchor / _LOG_UNIT)
        self._last: tuple[Array, ...] = ()
        self._gain = 0.3

    def _pack(self, rows: Array, logs: Array) -> Array:
        point = np.zeros((self.count + self.rank, self.rank + len(logs)))
        point[: self.count, : self.rank], point[:, self.rank :] = rows, logs.T
        return point

    def _unpack(self, point: Array) -> tuple[Array, Array]:
        return point[: self.count, : self.rank], point[:, self.rank :].T

    def _likelihood(self, rows: Array, logs: Array) -> tuple[float, Array, Array, Array]:
        """Return the loss and its gradient by the maps, and for each log power two values.

        These are the slope within its band, and the share of its variance that the sensors
        determine. By Woodbury's identity, only K × K matrices are inverted.
        """
        maps, index = self.basis @ rows.T, np.arange(self.count)
        priors, precisions = np.split(np.exp(-logs), [self.count], axis=1)
        scaled = precisions[..., np.newaxis] * maps
        roots = maps.T @ scaled
        roots[:, index, index] += priors
        for root in roots:
            root[:] = lapack.dtrtri(lapack.dpotrf(root.T)[0], overwrite_c=True)[0]
        doubts = roots @ roots.swapaxes(1, 2).copy()  # the sources' covariance, given the sensors
        filters = scaled @ doubts
        crossed = self.covariances @ filters
        moments = filters.swapaxes(1, 2) @ crossed + doubts
        misfit = maps @ moments - crossed
        own = np.einsum("bii->bi", self.covariances)
        losses = logs.sum(axis=1) - 2 * np.log(abs(roots[:, index, index])).sum(axis=1)
        losses += (precisions * own - np.vecdot(crossed, scaled)).sum(axis=1)
        gradient = 2 * np.einsum("bn,bnk->kn", self.weights[:, np.newaxis] * precisions, misfit)
        left = own + np.vecdot(misfit, maps) - np.vecdot(crossed, maps)
        slopes = 1 - np.c_[moments[:, index, index] * priors, left * precisions]
        shares = 1 - np.c_[doubts[:, index, index] * priors, np.vecdot(filters, maps)]
        return float(self.weights @ losses), gradient @ self.basis, slopes, shares.clip(0, 1)

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Return the negated loss as the only score, and the shares in place of the curvature."""
        rows, logs = self._unpack(unmixing)
        loss, gradient, slopes, shares = self._likelihood(rows, _LOG_UNIT * logs)
        weights, strain = self.weights[:, np.newaxis], _LOG_UNIT * logs - self.anchor
        loss += _TIE / 2 * (weights * strain**2).sum()
        shifts = rows - self._unpack(self.start)[0]
        loss += self.spring * (shifts**2).sum()
        gradient = self._pack(
            gradient + 2 * self.spring * shifts, _LOG_UNIT * weights * (slopes + _TIE * strain)
        )
        return Evaluation(np.array([-loss]), -gradient, shares)

    def gradient(self, unmixing: Array, evaluation: Evaluation) -> Array:
        """Return the gradient, and approximate Fisher's information at this point.

        Two sources of like spectra can be turned into each other at almost no cost, so each pair
        gets a 2 × 2 block, as in a square ICA.
        """
        (rows, logs), weights = self._unpack(unmixing), self.weights[:, np.newaxis]
        sizes = np.linalg.norm(rows, axis=1, keepdims=True)
        units, powers = rows / sizes, np.exp(_LOG_UNIT * logs[:, : self.count]) * sizes.T**2
        shares = evaluation.curvature[:, : self.count]
        own = (shares * powers).T @ (weights * shares / powers)
        own, mutual = (
            own * (1 + _PAIR_DAMPING[0]) + _PAIR_DAMPING[1] + self.spring,
            shares.T @ (weights * shares),
        )
        determinants = own * own.T - mutual**2
        np.fill_diagonal(determinants, np.inf)
        duals = np.linalg.solve(units @ units.T + _RIDGE * np.eye(self.count), units)
        outward = (self.weights @ (powers * shares))[:, np.newaxis] + _MAP_DAMPING
        by_logs = _LOG_UNIT**2 * weights * (evaluation.curvature**2 + _POWER_DAMPING)

        def solve(direction: Array) -> Array:
            by_rows, slopes = self._unpack(direction)
            within = sizes * by_rows @ units.T
            step = (own.T * within - mutual * within.T) / determinants @ units
            step += (sizes * by_rows - within @ duals) / outward
            return self._pack(sizes * step / 2, slopes / by_logs)

        if self._last:  # the last step says by how much that information is off
            step, change = unmixing - self._last[0], self._last[1] - evaluation.gradient
            if (bend := np.vdot(step, change)) > 0:
                self._gain = bend / np.vdot(change, solve(change))
        self._solve: Callable[[Array], Array] = solve
        self._last = unmixing, evaluation.gradient
        return evaluation.gradient

    def precondition(self, direction: Array, curvature: Array, floor: float) -> Array:
        """Divide by the information at the point of the last gradient."""
        return self._gain * self._solve(direction)

    def filters(self, point: Array) -> Array:
        """Return the sources' best filters for the mean of the bands."""
        return self._unpack(point)[0] @ self.whitener

    def sources(self, point: Array) -> tuple[Array, Array, Array]:
        """Return the maps as columns, the powers in each band, and each source's information.

        That is what the sensors tell of the source, in nats for each sample.
        """
        rows, logs = self._unpack(point)
        shares = self.evaluate(point).curvature[:, : self.count]
        scores = -self.weights @ np.log(np.maximum(1 - shares, 1e-12)) / 2
        return self.basis @ rows.T, np.exp(_LOG_UNIT * logs[:, : self.count]), scores
