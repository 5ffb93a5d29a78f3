"""Artifacts that no fixed spatial filter removes: broken sensors, and bursts.

Each function takes the sensors' places, the times and a generator. It returns the maps, of shape
(n_sensors, k), the k time courses, and the onset, duration and sensor (or None) of each fault.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy.linalg import block_diag

from ..core.data.linalg import Array, unit_rows
from .background import coloured_noise

Planted: TypeAlias = tuple[Array, Array, Sequence[tuple[float, float, int | None]]]

_TEMPLES = np.array([[-1, 0.3, -0.1], [1, 0.3, -0.1]])
_FIBRES = 4  # independent sources in each temporal muscle
_SWAYS = 4  # smooth maps in each movement


def _spread_out(times: Array, per_minute: float, length: float, rng: np.random.Generator) -> Array:
    """Return onsets, one in each equal part of the recording, with room for ``length`` seconds."""
    count = max(round(per_minute * times[-1] / 60), 1)
    part = times[-1] / count
    return part * np.arange(count) + rng.uniform(0, max(part - length, 0), count)


def _envelope(times: Array, onset: float, length: float) -> Array:
    """Return a plateau that rises over its first quarter and falls over its last."""
    inward = np.minimum(times - onset, onset + length - times)
    return np.sin(np.pi / 2 * np.clip(4 * inward / length, 0, 1)) ** 2


def _noisy(places: Array, times: Array, rng: np.random.Generator) -> Planted:
    sensors = rng.choice(len(places), max(round(len(places) / 32), 1), replace=False)
    courses = coloured_noise(len(sensors), times, lambda f: (f > 0) / (1 + f / 8) ** 0.5, rng)
    return np.eye(len(places))[:, sensors], courses, [(0, times[-1], int(i)) for i in sensors]


def _pops(places: Array, times: Array, rng: np.random.Generator) -> Planted:
    onsets = _spread_out(times, 8, 1, rng)
    sensors = rng.integers(len(places), size=len(onsets))
    used, rows = np.unique(sensors, return_inverse=True)
    courses, spans = np.zeros((len(used), len(times))), []
    for onset, row in zip(onsets, rows, strict=True):
        decay, size = rng.uniform(0.08, 0.4), rng.choice([-1, 1]) * rng.uniform(0.375, 1)
        part = slice(*np.searchsorted(times, [onset, onset + 10 * decay]))
        courses[row, part] += size * np.exp((onset - times[part]) / decay)
        spans.append((onset, 4 * decay, int(used[row])))
    return np.eye(len(places))[:, used], courses, spans


def _clenches(places: Array, times: Array, rng: np.random.Generator) -> Planted:
    centres = unit_rows(_TEMPLES.repeat(_FIBRES, axis=0) + 0.2 * rng.normal(size=(2 * _FIBRES, 3)))
    distances = np.linalg.norm(places[:, np.newaxis] - centres, axis=2)
    maps = np.exp(-((distances - distances.min(axis=0)) / 0.3))
    envelopes, spans = np.zeros((2, len(times))), []
    for onset in _spread_out(times, 7, 2, rng):
        length = rng.uniform(0.8, 2)
        envelopes += np.outer(rng.permutation([1, rng.random()]), _envelope(times, onset, length))
        spans.append((onset, length, None))
    noise = coloured_noise(2 * _FIBRES, times, lambda f: f**2 / (25**2 + f**2), rng)
    maps /= np.linalg.norm(maps, axis=1).max()
    return maps, envelopes.repeat(_FIBRES, axis=0) * noise, spans


def _movements(places: Array, times: Array, rng: np.random.Generator) -> Planted:
    onsets = _spread_out(times, 2, 2, rng)
    # Every movement mixes the same smooth maps anew: the polynomials of up to the second degree.
    pairs = np.triu_indices(3)
    smooth = np.c_[places, places[:, pairs[0]] * places[:, pairs[1]]]
    maps = np.c_[smooth, np.eye(len(places))]
    courses = np.zeros((maps.shape[1], len(times)))
    for onset in onsets:
        part = slice(*np.searchsorted(times, [onset, onset + 2]))
        mixing = rng.standard_normal((smooth.shape[1], _SWAYS))
        mixing *= (0.9 * len(places)) ** 0.5 / np.linalg.norm(smooth @ mixing)
        mixing = block_diag(mixing, 0.1**0.5 * np.eye(len(places)))
        delays = times[: 2 * (part.stop - part.start)]
        noise = coloured_noise(mixing.shape[1], delays, lambda f: (f > 0) / (1 + (f / 6) ** 4), rng)
        envelope = _envelope(times[part], onset, 2)
        courses[:, part] = mixing @ noise[:, : len(envelope)] * envelope
    return maps, courses, [(onset, 2, None) for onset in onsets]


PLANTERS = {"noisy": _noisy, "pop": _pops, "clench": _clenches, "movement": _movements}
