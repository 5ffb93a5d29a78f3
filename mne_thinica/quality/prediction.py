"""How well the other sensors predict each one, in each window of time.

Whatever happens in the head or at the eyes reaches several sensors, so the others either predict
it or at least see it. A fault is neither predicted nor seen.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import NEGLIGIBLE, QUARTER
from ..core.data.segments import Segments

HIGHEST = 30.0  # Hz, up to which the sensors are compared
_MAINS = (50, 60)
_HUGE = 1e15  # in any unit: what is larger, or not finite, would overflow when it is squared
_RELATED = 0.5  # the correlation with some other sensor that shows a sensor to hold a signal
_BRIDGED = 0.04  # of the usual difference between the two most alike electrodes
_ALL_ALIKE = 0.2  # the same among many, such as empty inputs under an average reference
_NEIGHBOURS = 6
_COMMON = 100.0  # times a usual variance: what all electrodes may share, so no reference counts
_RIDGE = 0.01  # of a usual variance
_ALLOWED = 0.3  # of a prediction's power, by which a sound sensor may be off
_MUSCLE = 1.3  # times the least density of an error under 16 Hz, which it has above that
_NO_MUSCLE = 0.33  # the share of an error that does not rise with frequency
SEEN = 3.0  # standard errors, by which other sensors show a waveform
_CROSSTALK = 0.005  # of a fault's power, that may reach the others


@lru_cache
def _basis(size: int, count: int, sfreq: float) -> Array:
    """Return a window's slowest cosines, as columns that are blind to drift and to mains."""
    times, numbers = (np.arange(size)[:, np.newaxis] + 1 / 2) / size, np.arange(1, count + 1)
    basis = np.cos(np.pi * times * numbers) * (numbers < size) / size
    phases = 2 * np.pi * times * size / sfreq * [line for line in _MAINS if 2 * line < sfreq]
    mains = np.c_[np.cos(phases), np.sin(phases)]
    stopped = np.linalg.qr(np.c_[np.ones(size), times, mains, mains * times])[0]
    return basis - stopped @ (stopped.T @ basis) if size > 2 * stopped.shape[1] else basis


def cosines(block: Array, edges: Array, count: int, sfreq: float) -> Array:
    """Return a block's windows as (n_windows, n_sensors, count), or zeros where not finite."""
    sizes, values = np.diff(edges)[:, 0], np.empty((len(edges), len(block), count))
    for size in np.unique(sizes).tolist():
        windows = sliding_window_view(block, size, axis=1)[:, edges[sizes == size, 0]]
        with np.errstate(invalid="ignore", over="ignore"):
            products = windows.reshape(-1, size) @ _basis(size, count, sfreq)
        values[sizes == size] = products.reshape(len(block), -1, count).swapaxes(0, 1)
    values[~(abs(values[..., 0]) < _HUGE)] = 0
    return values


def read_cosines(segments: Segments, spans: Array, count: int, sfreq: float) -> Array:
    """Return the cosines of some scattered windows."""
    sizes = np.diff(spans)[:, 0]
    values = np.empty((len(spans), segments.n_channels, count))
    with np.errstate(invalid="ignore", over="ignore"):
        for row, block in enumerate(segments.read_each(spans)):
            values[row] = block @ _basis(int(sizes[row]), count, sfreq)
    values[~(abs(values[..., 0]) < _HUGE)] = 0
    return values


def _covariance(values: Array, weights: Array) -> Array:
    rows = (values * np.sqrt(weights)[:, np.newaxis, np.newaxis]).swapaxes(0, 1)
    rows = rows.reshape(values.shape[1], -1)
    return rows @ rows.T / weights.sum()


def _votes(values: Array, is_faulty: Array) -> Array:
    """Return weights with which a window that is loud in any sensor counts for little."""
    powers = np.vecdot(values, values)
    loudness = (powers / (np.median(powers, axis=0) + 1e-300)).mean(axis=1)
    votes = np.minimum((np.median(loudness) + 1e-300) / (loudness + 1e-300), 1) ** 2
    return np.where(is_faulty, NEGLIGIBLE, 1) * votes + 1e-300


def _centred(values: Array, is_centre: Array) -> Array:
    """Return electrodes against the mean of some of them, if any are given."""
    return values - (is_centre / max(is_centre.sum(), 1) @ values)[:, np.newaxis]


def _slow(values: Array) -> slice:
    """Return the cosines of about 3 to 8 Hz, which hold little drift and little muscle."""
    stop = max(round(QUARTER * values.shape[-1]), 1)
    return slice(stop // 3, stop)


def _is_tense(values: Array, errors: Array) -> Array:
    """Tell which sensors' errors mostly rise with frequency, while their slow waves fit."""
    width, power = _slow(errors).stop, errors**2
    starts = (width // 3, width, 2 * width, max(power.shape[-1] - width, 0))
    bands = [np.median(power[..., start : start + width].sum(axis=-1), axis=0) for start in starts]
    slow = values[..., starts[0] : starts[0] + width]
    is_predicted = bands[0] < (1 - QUARTER) * np.median(np.vecdot(slow, slow), axis=0)
    return is_predicted & (np.maximum(*bands[2:]) > _MUSCLE * np.minimum(*bands[:2]))


def _own_noise(errors: Array) -> Array:
    """Return the power of errors without muscle's, which alone rises with frequency."""
    slow = _slow(errors)
    parts = errors[..., : slow.stop], errors[..., slow], errors[..., slow.stop :]
    low, middle, fast = (np.vecdot(part, part) for part in parts)
    return low + np.minimum(fast, middle * parts[2].shape[-1] / parts[1].shape[-1])


@dataclass(frozen=True)
class Predictor:
    """What some sensors of one type have in common.

    Attributes
    ----------
    correlations : array, shape (n_sensors, n_sensors)
        How alike they are as recorded, whatever their gains, with zeros on the diagonal.
    is_live : array of bool
        The sensors that surely hold a signal of their own, and that say what is usual.
    is_centre : array of bool
        The electrodes whose mean is the reference; none in MEG.
    is_tense : array of bool
        The sensors that hold a muscle of their own for most of the time.
    bridges : array of int, shape (n_pairs, 2)
        The electrodes that hold the same signal.
    precision : array, shape (n_sensors, n_sensors)
        The inverse of their covariance.
    gains : array, shape (n_cosines,)
        What flattens the spectrum of the errors.
    floor : float
        The power of the error that any sensor is allowed.
    """

    correlations: Array
    is_live: Array
    is_centre: Array
    is_tense: Array
    bridges: Array
    precision: Array
    gains: Array
    floor: float

    @classmethod
    def learn(cls, values: Array, is_faulty: Array, is_eeg: bool) -> "Predictor":
        """Learn from cosines, with little weight on the windows that are loud or ``is_faulty``."""
        count = values.shape[1]
        pink = values * np.arange(1, values.shape[2] + 1) ** (1 / 2)
        covariance = _covariance(pink, weights := _votes(pink, is_faulty))
        sizes = np.sqrt(covariance.diagonal()) + 1e-150
        correlations = abs(covariance / np.outer(sizes, sizes)) * (1 - np.eye(count))
        is_live = correlations.max(axis=1) > _RELATED
        is_live |= is_live.sum() < 3
        distances = abs(sizes**2 + sizes[:, np.newaxis] ** 2 - 2 * covariance)
        distances[np.eye(count, dtype=bool) | ~np.outer(is_live, is_live)] = np.inf
        distances /= np.quantile(distances.min(axis=1)[is_live], 1 - QUARTER) + 1e-300
        is_alike = distances < _ALL_ALIKE**2
        is_alike &= is_alike.sum(axis=0) > max(QUARTER * count, 2)
        bridges = np.argwhere(np.triu(is_alike | (distances < _BRIDGED**2)) & is_eeg)
        is_live[bridges[:, 1]] = False
        is_centre = is_live & is_eeg
        errors = pink = _centred(pink, is_centre)
        for _ in range(2):
            covariance = _covariance(pink, weights := _votes(errors, is_faulty))
            usual = np.quantile(covariance.diagonal()[is_live], QUARTER) + 1e-300
            # With few samples for its size, a covariance has directions that are quiet by chance.
            ridge = _RIDGE + min(count / weights.sum() / values.shape[2], 1) ** 2
            precision = np.linalg.inv(covariance / usual + ridge * np.eye(count) + _COMMON * is_eeg)
            errors = precision @ pink
        values = _centred(values, is_centre)
        errors = precision / precision.diagonal()[:, np.newaxis] @ values
        spectrum = np.median(np.tensordot(weights, errors[:, is_live] ** 2, 1), axis=0)
        gains = 1 / np.sqrt(spectrum + NEGLIGIBLE * spectrum.max() + 1e-300)
        # Data that have been cleaned before can have next to no error in most sensors.
        floors = _own_noise(errors) + _ALLOWED**2 / 2 * np.vecdot(values, values)
        floor = float(np.median(np.median(floors[:, is_live], axis=0)))
        is_tense = _is_tense(values, errors)
        return cls(correlations, is_live, is_centre, is_tense, bridges, precision, gains, floor)

    def strangers(self, places: Array) -> Array:
        """Return the misfit of each electrode that far ones predict far better than near ones.

        A dead input under an average reference is such a one, and so are two swapped cables.
        """
        covariance = np.linalg.inv(self.precision)
        distances = np.linalg.norm(places[:, np.newaxis] - places, axis=2)
        distances[np.eye(len(places), dtype=bool) | ~self.is_live] = np.inf
        near = np.argsort(distances, axis=1)[:, :_NEIGHBOURS]
        shared = np.take_along_axis(covariance, near, axis=1)
        among = covariance[near[..., np.newaxis], near[:, np.newaxis]]
        predicted = np.vecdot(shared, np.linalg.solve(among, shared[..., np.newaxis])[..., 0])
        errors = covariance.diagonal() - predicted
        allowed, usual = _ALLOWED * abs(predicted - _COMMON), np.median(errors)
        # In a bipolar montage, say, near channels predict too little to go by.
        is_telling = (usual < np.median(allowed)) & (errors * self.precision.diagonal() > 2)
        return errors / (allowed + usual) * is_telling

    def weights(self, is_missing: Array) -> Array:
        """Return the rows that predict some sensors from all the others."""
        rows = self.precision[is_missing]
        weights = -np.linalg.solve(rows[:, is_missing], rows[:, ~is_missing])
        if self.is_centre.any():  # exactly, so that an offset of all electrodes passes whole
            weights += (1 - weights.sum(axis=1, keepdims=True)) / weights.shape[1]
        return weights

    def errors(self, values: Array) -> Array:
        """Return what the others do not predict, for values of shape (n, n_sensors, k)."""
        centred = _centred(values, self.is_centre)
        return self.precision / self.precision.diagonal()[:, np.newaxis] @ centred

    def misfits(self, values: Array, least: float) -> tuple[Array, Array]:
        """Return each window's and sensor's error, in times what is allowed, and who else sees it.

        A muscle is no misfit. For one over ``least``, the second array says by how many standard
        errors its neighbours hold its waveform too. That is infinite if other sensors plainly do.
        """
        centred, errors = _centred(values, self.is_centre), self.errors(values)
        # A prediction's size is taken as recorded, or against the mean of the others if less.
        shares = self.is_centre / max(self.is_centre.sum() - 1, 1)
        predictions = centred * (1 + shares[:, np.newaxis]) - errors, values - errors
        predicted = np.minimum(*(np.vecdot(one, one) for one in predictions))
        noise = _own_noise(errors)
        misfits = noise / (_ALLOWED * predicted + self.floor + 1e-300)
        misfits *= noise > _NO_MUSCLE * np.vecdot(errors, errors)
        shown = np.full(misfits.shape, np.inf)
        for row in np.flatnonzero((misfits > least).any(axis=1)).tolist():
            suspects = np.flatnonzero(misfits[row] > least)
            shown[row, suspects] = self._shown(centred[row], errors[row], suspects)
        return misfits, shown

    @cached_property
    def _spills(self) -> Array:
        """For each sensor, the filter on the others that best shows a source right under it."""
        precision, diagonal = self.precision, self.precision.diagonal()[:, np.newaxis]
        spills = (-precision / diagonal).clip(0)
        filters = spills @ precision
        filters -= filters.diagonal()[:, np.newaxis] * precision / diagonal
        return filters / np.sqrt(abs(np.vecdot(filters, spills)) + 1e-300)[:, np.newaxis]

    def _shown(self, values: Array, errors: Array, suspects: Array) -> Array:
        """Measure each suspect's waveform in the other sensors, against what chance gives."""
        values, errors = values * self.gains, errors * self.gains
        diagonal, waveforms = self.precision.diagonal(), unit_rows(errors[suspects])
        white = errors * diagonal[:, np.newaxis]
        own = diagonal[suspects] * np.vecdot(errors[suspects], errors[suspects])
        maps = waveforms @ values.T
        seen = np.vecdot(maps, waveforms @ white.T) - own
        chance = (np.vdot(values, white) - own - seen) / max(values.shape[1] - 1, 1)
        error = np.sqrt((abs(chance) + _CROSSTALK * own) / (len(values) - 1)) + 1e-300
        is_plain = seen > np.minimum(SEEN * (chance + _CROSSTALK * own), own)
        return np.where(is_plain, np.inf, np.vecdot(self._spills[suspects], maps) / error)
