"""Where to start. Every source is a local maximum, so the start decides which P come out."""

from dataclasses import replace

import numpy as np

from .ascent import Orthonormal, Stopping, quasi_newton
from .linalg import Array, adjoint, eigen_rows, qr_rows, row_products, unit_rows
from .objectives import Objective
from .whitened import Whitened

_SPARE_ROWS = 6
_FREE_STEPS = 2
_JOINT_STEPS = 8


def search(objective: Objective, data: Whitened, count: int, stopping: Stopping) -> Array:
    """Return ``count`` orthonormal rows near the sources of highest contrast, best first."""
    pool = min(count + count // 2 + _SPARE_ROWS, data.rank)
    landmarks = objective.landmarks()
    families = [np.eye(data.rank, dtype=np.result_type(data.z, float))]  # principal components
    families += [] if landmarks is None else [eigen_rows(landmarks)[1]]
    families.append(_by_tails(data))
    if pool == data.rank:
        rows = max(families, key=lambda rows: objective.evaluate(rows).scores.sum())
    else:
        picked = [family[:pool] for family in families] + [families[-1][-pool // 2 :]]
        candidates = np.vstack([*picked, _towards_events(data, pool)])
        for _ in range(_FREE_STEPS):
            evaluation = objective.evaluate(candidates)
            candidates = unit_rows(evaluation.pull)
        rows = _distinct(candidates[np.argsort(-evaluation.scores, kind="stable")], pool)
    if count == data.rank:
        return rows[np.argsort(-objective.evaluate(rows).scores, kind="stable")]
    brief = replace(stopping, max_iter=min(stopping.max_iter, _JOINT_STEPS))
    solution = quasi_newton(objective, rows, brief, Orthonormal())
    return solution.rows[np.argsort(-solution.scores, kind="stable")[:count]]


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
    rows = []
    for _ in range(count):
        rows.append(unit_rows(events[row_products(events, events).argmax()]))
        events = events - np.outer(events @ rows[-1].conj(), rows[-1])
    return np.array(rows)


def _distinct(candidates: Array, count: int) -> Array:
    """Take candidates in order, passing over those that mostly repeat the ones taken."""
    rest, taken = candidates, []
    for _ in range(count):
        novelty = row_products(rest, rest)
        taken.append(unit_rows(rest[np.argmax(novelty >= min(0.6, novelty.max()))]))
        rest = rest - np.outer(rest @ taken[-1].conj(), taken[-1])
    return qr_rows(np.array(taken))
