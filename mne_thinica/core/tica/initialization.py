"""Where to start. Every source is a local maximum, so the start decides which P come out."""

from dataclasses import replace

import numpy as np

from ..data.linalg import Array, adjoint, eigen_rows, polar_rows, qr_rows, row_products, unit_rows
from ..data.whitened import Whitened
from .contrasts.objectives import Objective
from .optimizers import Orthonormal, Solution, Stopping, quasi_newton

_SPARE_ROWS = 6
_FREE_STEPS = 2
_JOINT_STEPS = 8
_ESCAPES = 2
_HEAD_START = 0.02  # nats for each row


def search(
    objective: Objective, data: Whitened, count: int, stopping: Stopping, *, use_maps: bool
) -> Array:
    """Return ``count`` orthonormal rows near the sources of highest contrast, best first.

    With ``use_maps`` the sensors have a say. Of two sources with a like contrast, the one that is
    larger there is preferred: a blink matters more than a click on one electrode. And all N rows
    start from the sphered sensors, unless those show little structure.
    """

    def best_first(unmixing: Array, scores: Array) -> Array:
        if use_maps and data.maps is not None:
            scores = scores * np.linalg.norm(data.maps @ adjoint(unmixing), axis=0) ** 0.5
        return unmixing[np.argsort(-scores, kind="stable")]

    pool = min(count + count // 2 + _SPARE_ROWS, data.rank)
    landmarks = objective.landmarks()
    families = [np.eye(data.rank, dtype=np.result_type(data.z, float))]  # principal components
    families += [] if landmarks is None else [eigen_rows(landmarks)[1]]
    families.append(_by_tails(data))
    if pool == data.rank:
        maps = data.maps if use_maps and count == data.rank else None
        families[0] = families[0] if maps is None else sphering(maps)
        totals = [objective.evaluate(family).scores.sum() for family in families]
        # Among many weak sources, sphering starts lower than the other families and ends higher.
        totals[0] += 0 if maps is None else min(totals[0], _HEAD_START * data.rank)
        unmixing = families[np.argmax(totals)]
    else:
        picked = [family[:pool] for family in families] + [families[-1][-pool // 2 :]]
        candidates = np.vstack([*picked, _towards_events(data, pool)])
        for _ in range(_FREE_STEPS):
            evaluation = objective.evaluate(candidates)
            candidates = unit_rows(evaluation.gradient)
        unmixing = _distinct(best_first(candidates, evaluation.scores), pool)
    if count < data.rank:
        stopping = replace(stopping, max_iter=min(stopping.max_iter, _JOINT_STEPS))
    solution = quasi_newton(objective, unmixing, stopping, Orthonormal())
    for _ in range(_ESCAPES):
        if (turned := _off_saddles(objective, data, solution)) is None:
            break
        solution = quasi_newton(objective, turned, stopping, Orthonormal())
    return best_first(solution.unmixing, solution.scores)[:count]


def _off_saddles(objective: Objective, data: Whitened, solution: Solution) -> Array | None:
    """Turn by 45° the pairs that gain by it, or return None if there are none.

    Two equal mixtures of two sources have no gradient, but their sizes rise and fall together.
    """
    unmixing, scores = solution.unmixing.copy(), solution.scores
    sizes = abs(unmixing.astype(data.z.dtype) @ data.points[:, :: -(-data.points.shape[1] // 8192)])
    sizes = unit_rows(sizes - sizes.mean(axis=1, keepdims=True))
    ties = abs(sizes @ sizes.T) * (1 - np.eye(len(unmixing)))
    partners, indices = ties.argmax(axis=1), np.arange(len(unmixing))
    first = indices[(partners[partners] == indices) & (indices < partners) & (ties.max(1) > 0.1)]
    second, best = partners[first], 1.02 * (scores[first] + scores[partners[first]])
    for phase in np.exp(0.25j * np.pi * np.arange(4)) if data.is_complex else [1]:
        if len(first):
            one, other = solution.unmixing[first], phase * solution.unmixing[second]
            turned = np.array([one + other, one - other]) / 2**0.5
            totals = objective.evaluate(np.vstack(turned)).scores.reshape(2, -1).sum(axis=0)
            gains, best = totals > best, np.maximum(totals, best)
            unmixing[first[gains]], unmixing[second[gains]] = turned[:, gains]
    return None if np.array_equal(unmixing, solution.unmixing) else unmixing


def sphering(maps: Array) -> Array:
    """Return the N orthonormal rows whose outputs are most like single sensors."""
    unmixing = polar_rows(maps)
    if len(maps) == maps.shape[1]:
        return unmixing
    best_kept = np.argsort(-row_products(unmixing, unmixing), kind="stable")[: maps.shape[1]]
    return polar_rows(unmixing[best_kept])


def _by_tails(data: Whitened) -> Array:
    """Order the directions from heavy tails to light ones, by E[|z|² z zᴴ]."""

    def kernel(block: Array) -> list[Array]:
        weighted = block * np.sqrt(np.einsum("nt,nt->t", block.conj(), block).real)
        return [weighted @ adjoint(weighted)]

    (moments,) = data.average(kernel, data.rank)
    return eigen_rows(moments - np.trace(data.covariance) * data.covariance)[1]


def _towards_events(data: Whitened, count: int) -> Array:
    """Return the directions of the largest samples, each unlike those before it."""
    sizes = np.einsum("nt,nt->t", data.points.conj(), data.points).real
    events = adjoint(data.points[:, np.argsort(-sizes)[: 30 * count]]).astype(
        np.result_type(data.z, float)
    )
    unmixing = []
    for _ in range(count):
        unmixing.append(unit_rows(events[row_products(events, events).argmax()]))
        events = events - np.outer(events @ unmixing[-1].conj(), unmixing[-1])
    return np.array(unmixing)


def _distinct(candidates: Array, count: int) -> Array:
    """Take candidates in order, passing over those that mostly repeat the ones taken."""
    rest, taken = candidates, []
    for _ in range(count):
        novelty = row_products(rest, rest)
        taken.append(unit_rows(rest[np.argmax(novelty >= min(0.6, novelty.max()))]))
        rest = rest - np.outer(rest @ taken[-1].conj(), taken[-1])
    return qr_rows(np.array(taken))
