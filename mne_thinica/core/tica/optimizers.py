"""The two optimizers: the paper's fixed point, and its safeguarded quasi-Newton form."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..data.linalg import Array, adjoint, polar_rows, qr_rows, row_products, unit_rows
from .contrasts.objectives import Evaluation, Objective

_MEMORY = 7
_MAX_TURN = 0.8
_MAX_HALVINGS = 6
_PATIENCE = 3  # steps
_WEAK = 0.1  # of the highest score


@dataclass(frozen=True)
class Stopping:
    """When to stop.

    A row has converged when its next step turns it by less than ``tol`` radians, or would gain
    less than ``negligible``. No curvature counts as less than ``floor``. ``precision`` is the
    relative rounding error of the contrast. All rows have converged when the last few steps have
    gained less than ``plateau`` each, on average.
    """

    max_iter: int
    tol: float
    negligible: float = 0.0
    floor: float = 0.0
    precision: float = 0.0
    callback: Callable[[Array], None] = lambda unmixing: None
    plateau: float = 0.0


@dataclass(frozen=True)
class Solution:
    """Extracted sources, in whitened space.

    Attributes
    ----------
    unmixing : array, shape (P, N)
        The paper's U.
    scores : array, shape (P,)
        The contrast of each row.
    converged : array of bool, shape (P,)
        Which rows have converged.
    history : array, shape (n_iter + 1,)
        The contrast at the start and after each iteration.
    patterns : array, shape (N, P) | None
        The sources' directions in z, if they are not those of least squares.
    reached, tol : float
        The largest turn, in radians, of a row that has not converged, and what was asked for.
    shares : array, shape (P,) | None
        The share of each source's variance that is not drift, if the solver has left one out.
    """

    unmixing: Array
    scores: Array
    converged: Array
    history: Array
    patterns: Array | None = None
    reached: float = 0.0
    tol: float = 0.0
    shares: Array | None = None

    @property
    def directions(self) -> Array:
        """The sources' directions in z, of shape (N, P)."""
        if self.patterns is not None:
            return self.patterns
        return adjoint(np.linalg.solve(self.unmixing @ adjoint(self.unmixing), self.unmixing))


def fixed_point(
    objective: Objective,
    unmixing: Array,
    stopping: Stopping,
    *,
    hierarchical: bool,
    projection: bool,
    n_inner: int,
) -> Solution:
    """Run steps 4 to 7 of the paper's Table 1."""
    orthonormalise = qr_rows if hierarchical else polar_rows
    iterates = deque([unmixing], maxlen=1 if projection else objective.memory)
    history: list[float] = []
    for _ in range(stopping.max_iter):
        frozen = objective.freeze(list(iterates))
        if projection or not history:
            history.append(frozen(unmixing).scores.sum())
        for _ in range(n_inner):
            unmixing = orthonormalise(frozen(unmixing).gradient)
        if not projection:
            history.append(frozen(unmixing).scores.sum())  # Eq. 8, over the last q iterates
        turns = np.sqrt(abs(1 - abs(np.vecdot(unmixing, iterates[0])) ** 2))
        iterates.appendleft(unmixing)
        stopping.callback(unmixing)
        if turns.max() < stopping.tol:
            break
    scores = objective.evaluate(unmixing).scores
    history += [scores.sum()] if projection else []
    converged = turns < stopping.tol
    return Solution(unmixing, scores, converged, np.array(history), None, turns.max(), stopping.tol)


class Orthonormal:
    """Orthonormal rows, which also stay orthogonal to the rows ``avoid``.

    A direction is [Ω | B], of shape (P, P + N): the rows turn among themselves by Ω and leave
    their span along B. These coordinates stay comparable from one step to the next.
    """

    def __init__(self, avoid: Array | None = None) -> None:
        self.avoid = avoid

    def value(self, unmixing: Array, evaluation: Evaluation) -> float:
        """Return what is maximised."""
        return float(evaluation.scores.sum())

    def gradient(self, unmixing: Array, evaluation: Evaluation) -> Array:
        """Return the gradient as a direction."""
        within = evaluation.gradient @ adjoint(unmixing)
        return np.hstack(
            [(within - adjoint(within)) / 2, self._outward(unmixing, evaluation.gradient)]
        )

    def precondition(self, direction: Array, curvature: Array, floor: float) -> Array:
        """Divide a direction by the curvature along each of its coordinates."""
        count = len(direction)
        pairs = np.maximum((curvature[:, :count] + curvature[:, :count].T) / 2, floor)
        outward = np.maximum(curvature[:, -1:], floor)
        return np.hstack([direction[:, :count] / pairs, direction[:, count:] / outward])

    def move(self, unmixing: Array, direction: Array) -> Array:
        """Step along a direction, and return to orthonormal rows by the polar factor."""
        within, outward = direction[:, : len(unmixing)], direction[:, len(unmixing) :]
        moved = unmixing + within @ unmixing + self._outward(unmixing, outward)
        # Its singular values are at least 1, so the small Gram matrix loses no precision.
        values, vectors = np.linalg.eigh(moved @ adjoint(moved))
        return (vectors / np.sqrt(values)) @ adjoint(vectors) @ moved

    def taken(self, unmixing: Array) -> Array:
        """Return the rows together with those that they avoid."""
        return unmixing if self.avoid is None else np.vstack([self.avoid, unmixing])

    def _outward(self, unmixing: Array, vectors: Array) -> Array:
        taken = self.taken(unmixing)
        return vectors - vectors @ adjoint(taken) @ taken


class Oblique(Orthonormal):
    """N real rows of unit length at any angles.

    With a contrast in nats, adding log |det U| makes the value the mutual information of the
    outputs, negated and up to a constant. A direction is E, for U ← (I + E) U.
    """

    def value(self, unmixing: Array, evaluation: Evaluation) -> float:
        """Return what is maximised."""
        return float(evaluation.scores.sum() + np.linalg.slogdet(unmixing)[1])

    def gradient(self, unmixing: Array, evaluation: Evaluation) -> Array:
        """Return the relative gradient."""
        radial = row_products(evaluation.gradient, unmixing)[:, np.newaxis] + 1
        return (evaluation.gradient - radial * unmixing) @ unmixing.T + np.eye(len(unmixing))

    def precondition(self, direction: Array, curvature: Array, floor: float) -> Array:
        """Solve the 2 × 2 system that couples E_ij and E_ji."""
        own = 1 + np.maximum(curvature[:, : len(direction)], floor)
        return (own.T * direction - direction.T) / (own * own.T - 1)

    def move(self, unmixing: Array, direction: Array) -> Array:
        """Step along a direction."""
        return unit_rows(unmixing + direction @ unmixing)


def quasi_newton(
    objective: Objective, unmixing: Array, stopping: Stopping, geometry: Orthonormal
) -> Solution:
    """Ascend by L-BFGS, whose first guess is the fixed-point step. No step lowers the value."""
    evaluation = objective.evaluate(unmixing)
    history = [geometry.value(unmixing, evaluation)]
    gradient = geometry.gradient(unmixing, evaluation)
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)

    def precondition(direction: Array) -> Array:
        return geometry.precondition(direction, evaluation.curvature, stopping.floor)

    while True:
        newton = precondition(gradient)
        turns = np.linalg.norm(newton, axis=1)
        converged = (turns < stopping.tol) | (row_products(newton, gradient) < stopping.negligible)
        if len(history) > _PATIENCE:
            converged |= history[-1] - history[-1 - _PATIENCE] < _PATIENCE * stopping.plateau
        if converged.all() or len(history) > stopping.max_iter:
            break
        step = _recall(gradient, memory, precondition)
        step *= min(1, _MAX_TURN / np.linalg.norm(step, axis=1).max())
        for _ in range(_MAX_HALVINGS if memory else 3 * _MAX_HALVINGS):
            moved = geometry.move(unmixing, step)
            trial = objective.evaluate(moved)
            value = geometry.value(moved, trial)
            promise = np.vdot(step, gradient).real
            if value > history[-1] or promise < stopping.precision * abs(value):
                break
            step /= 2
        if not value > history[-1]:
            if memory:
                memory.clear()
                continue
            # Not even the gradient leads up: this is the top, to working precision.
            stalled = Solution(unmixing, evaluation.scores, converged, np.array(history))
            return _finish_weak(objective, stalled, stopping, geometry)
        unmixing, evaluation, previous = moved, trial, gradient
        gradient = geometry.gradient(unmixing, evaluation)
        if (bend := np.vdot(step, previous - gradient).real) > 0:
            memory.append((step, previous - gradient, float(bend)))
        history.append(value)
        stopping.callback(unmixing)
    reached = turns[~converged].max(initial=0)
    return Solution(
        unmixing, evaluation.scores, converged, np.array(history), None, reached, stopping.tol
    )


def _finish_weak(
    objective: Objective, stalled: Solution, stopping: Stopping, geometry: Orthonormal
) -> Solution:
    """Hold the strong rows still, since their rounding errors hide what the weak ones can gain."""
    unmixing, scores, converged = (
        stalled.unmixing.copy(),
        stalled.scores.copy(),
        np.ones_like(stalled.converged),
    )
    is_weak = scores < _WEAK * scores.max()
    if isinstance(geometry, Oblique) or stalled.converged[is_weak].all():
        return replace(stalled, converged=converged)
    held = Orthonormal(geometry.taken(unmixing[~is_weak]))

    def callback(weak: Array) -> None:
        unmixing[is_weak] = weak
        stopping.callback(unmixing.copy())

    left = replace(
        stopping, max_iter=stopping.max_iter + 1 - len(stalled.history), callback=callback
    )
    rest = quasi_newton(objective, unmixing[is_weak], left, held)
    unmixing[is_weak], scores[is_weak], converged[is_weak] = (
        rest.unmixing,
        rest.scores,
        rest.converged,
    )
    gains = rest.history[1:] - rest.history[0]
    history = np.r_[stalled.history, stalled.history[-1] + gains]
    return replace(rest, unmixing=unmixing, scores=scores, converged=converged, history=history)


def _recall(
    gradient: Array,
    memory: deque[tuple[Array, Array, float]],
    precondition: Callable[[Array], Array],
) -> Array:
    """Apply the inverse Hessian that the remembered steps imply."""
    direction, shares = gradient, []
    for step, change, bend in reversed(memory):
        shares.append(np.vdot(step, direction).real / bend)
        direction = direction - shares[-1] * change
    direction = precondition(direction)
    for (step, change, bend), share in zip(memory, reversed(shares), strict=True):
        direction = direction + (share - np.vdot(change, direction).real / bend) * step
    return direction
