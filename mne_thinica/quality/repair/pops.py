"""Pops that are too small for the screening: steps in one sensor that the others do not predict."""

import numpy as np

from ...core.data.linalg import Array, eigen_rows, unit_rows
from ...core.data.segments import Segments

_BIN, _LASTS = 0.04, 0.6  # seconds: the averages between which a step is measured, and its span
_LEAST_SENSORS = 8  # among fewer, a source in the brain can show in one sensor alone
_UNPREDICTED = 12.0  # times the usual error of the others' prediction
_LARGE = 3.5  # times the sensor's usual step
_ALONE = 0.8  # the share of all that is unusual at that moment which the one sensor explains
_STEPS_AT_ONCE = 4096


def find_pops(source: Segments, sfreq: float, sensors: Array) -> Array:
    """Return the start, the rough stop and the sensor of each pop."""
    size, found = max(round(_BIN * sfreq), 1), [np.empty((0, 3), int)]
    if len(sensors) < _LEAST_SENSORS:
        return found[0]
    bins = source.chunks(size)
    for part in np.array_split(np.arange(len(bins)), -(-len(bins) // _STEPS_AT_ONCE)):
        spans = bins[part[0] : part[-1] + 3]
        means = np.hstack(
            [_means(source, chunk, sensors) for chunk in _in_reads(spans, len(sensors))]
        )
        homes = np.searchsorted(source.spans[:, 1], spans[:, 0], "right")
        with np.errstate(invalid="ignore"):
            steps = means[:, 2:] - means[:, :-2]
        usable = np.flatnonzero((homes[2:] == homes[:-2]) & np.isfinite(steps).all(axis=0))
        if len(usable) > len(sensors):
            rows, columns = _solitary(steps[:, usable])
            starts, ends = spans[usable[columns], 0], source.spans[homes[usable[columns]], 1]
            found.append(
                np.c_[starts, np.minimum(starts + round(_LASTS * sfreq), ends), sensors[rows]]
            )
    return np.concatenate(found)


def _in_reads(spans: Array, n_sensors: int) -> list[Array]:
    return np.array_split(spans, min(-(-np.ptp(spans) * n_sensors // 2**20), len(spans)))


def _means(source: Segments, spans: Array, sensors: Array) -> Array:
    block = source.read(spans[0, 0], spans[-1, 1])
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(block, spans[:, 0] - spans[0, 0], axis=1)
    return sums[sensors] / np.diff(spans)[:, 0]


def _solitary(steps: Array) -> tuple[Array, Array]:
    """Return the row and column of each value that is large, unpredicted, and alone in that."""
    steps = steps - np.median(steps, axis=1, keepdims=True)
    spreads = 1.48 * np.median(abs(steps), axis=1, keepdims=True)
    if not spreads.any():
        return np.empty(0, int), np.empty(0, int)
    steps /= np.where(spreads > 0, spreads, np.inf)
    powers = np.square(steps).sum(axis=0)
    for _ in range(3):
        usual = np.median(powers)
        weighted = steps * (usual / np.maximum(powers, usual))
        variances, axes = eigen_rows(weighted @ weighted.T / len(powers))
        # A reference or a removed component leaves an empty direction, which predicts nothing.
        is_present = variances > 1e-6 * variances.mean()
        whitener = axes[is_present] / np.sqrt(variances[is_present] + 3e-3)[:, np.newaxis]
        white = whitener @ steps
        powers = np.square(white).sum(axis=0)
    explained = np.square(unit_rows(whitener.T) @ white)
    rows, columns = explained.argmax(axis=0), np.arange(len(powers))
    best, usual_error = explained[rows, columns], np.median(explained, axis=1) * 1.48**2
    is_pop = (best > _UNPREDICTED**2 * usual_error[rows]) & (abs(steps[rows, columns]) > _LARGE)
    is_pop &= best > _ALONE * (powers - np.median(powers))
    return rows[is_pop], columns[is_pop]
