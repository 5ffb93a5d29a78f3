"""An additive logistic model: one curve of log odds for each feature."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

RISES, FALLS, FREE = (0, None), (None, 0), (None, None)
_QUANTILES = (0.03, 0.15, 0.35, 0.6, 0.85, 0.97)
_RIDGE, _SMOOTHNESS = 0.5, 1.0
_FOLDS = 5


def _knots(values, labels, weights):
    """Spread the knots over both classes alike, however rare one is."""
    weights = weights / np.where(labels, weights @ labels, weights @ ~labels)
    knots = np.quantile(values, _QUANTILES, weights=weights, method="inverted_cdf")
    return np.unique([float(f"{knot:.3g}") for knot in knots])


def _ramps(values, knots):
    """Return a column for a feature's presence, and one for the rise between each pair of knots."""
    rises = np.clip((values[:, np.newaxis] - knots[:-1]) / np.diff(knots), 0, 1) - 0.5
    return np.nan_to_num(np.c_[np.isfinite(values), rises])


def _solve(design, labels, weights, penalty, bounds):
    def cost(theta):
        odds = design @ theta
        loss = weights @ (np.logaddexp(0, odds) - labels * odds) + theta @ penalty @ theta / 2
        return loss, (weights * (expit(odds) - labels)) @ design + penalty @ theta

    return minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B").x


def fit(rows, shapes):
    """Fit curves that rise, fall or are free, and calibrate them on people who were left out.

    A row has ``features``, a ``label``, a ``weight`` and a ``person``. Returns the model as the
    package reads it, and each row's log odds from the fit that did not see its person.
    """
    labels, weights, people = (
        np.array([row[key] for row in rows]) for key in ("label", "weight", "person")
    )
    columns, bounds, knots, blocks = [np.ones((len(rows), 1))], [FREE], {}, {}
    for name, shape in shapes.items():
        values = np.array([row["features"].get(name, np.nan) for row in rows], float)
        if (is_known := np.isfinite(values)).any():
            knots[name] = _knots(values[is_known], labels[is_known], weights[is_known])
            columns.append(_ramps(values, knots[name]))
            blocks[name] = np.arange(len(bounds), len(bounds) + len(knots[name]))
            bounds += [FREE, *[shape] * (len(knots[name]) - 1)]
    design, penalty = np.hstack(columns), _RIDGE * np.eye(len(bounds))
    for block in blocks.values():
        bends = np.diff(np.eye(len(bounds))[block[1:]], axis=0)
        penalty += _SMOOTHNESS * bends.T @ bends
    folds, held_out = np.unique(people, return_inverse=True)[1] % _FOLDS, np.zeros(len(rows))
    for fold in np.unique(folds):
        learnt = folds != fold
        held_out[~learnt] = design[~learnt] @ _solve(
            design[learnt], labels[learnt], weights[learnt], penalty, bounds
        )
    line = np.c_[np.ones(len(rows)), held_out]
    offset, gain = _solve(line, labels, weights, _RIDGE * np.eye(2), [FREE, RISES])
    theta = gain * _solve(design, labels, weights, penalty, bounds)
    curves = {
        name: [
            knots[name].tolist(),
            (_ramps(knots[name], knots[name]) @ theta[block]).round(2).tolist(),
        ]
        for name, block in blocks.items()
    }
    return {
        "intercept": round(float(theta[0] + offset), 2),
        "curves": curves,
    }, offset + gain * held_out
