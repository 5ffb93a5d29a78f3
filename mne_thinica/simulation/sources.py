"""Artifacts with one fixed map: the eyes, the heart, a muscle and the mains."""

import mne
import numpy as np

from ..core.data.linalg import Array
from .background import CENTRE, coloured_noise

_EYES = np.array([[-0.032, 0.072, -0.015], [0.032, 0.072, -0.015]])
# The places of each artifact's current dipoles, and their moment.
_DIPOLES: dict[str, tuple[Array, list[float]]] = {
    "blink": (_EYES, [0, 0.45, 1]),
    "saccade": (_EYES, [1, 0, 0]),
    "ecg": (np.array([[-0.04, 0.04, -0.35]]), [-1, 0.4, -0.3]),
    "muscle": (np.array([[-0.082, 0.03, 0.02]]), [-1, 0.3, 0.3]),
}


def _onsets(times: Array, gaps: Array) -> Array:
    onsets = np.cumsum(gaps)
    return onsets[onsets < times[-1]]


def _add_wave(course: Array, times: Array, centre: float, size: float, *widths: float) -> None:
    """Add a bell with its own width before and after the centre."""
    part = slice(*np.searchsorted(times, [centre - 5 * widths[0], centre + 5 * widths[-1]]))
    delay = times[part] - centre
    course[part] += size * np.exp(-0.5 * (delay / np.where(delay < 0, widths[0], widths[-1])) ** 2)


def _blinks(times: Array, rng: np.random.Generator) -> Array:
    course = np.zeros_like(times)
    for onset in _onsets(times, 0.7 + rng.gamma(2, 1.5, int(times[-1]) + 2)):
        width = rng.uniform(0.04, 0.06)
        _add_wave(course, times, onset, rng.uniform(0.6, 1.2), width, 1.8 * width)
    return course


def _saccades(times: Array, rng: np.random.Generator) -> Array:
    onsets = _onsets(times, 0.3 + rng.exponential(2.0, 3 * int(times[-1]) + 4))
    gaze = np.r_[0, rng.uniform(-1, 1, len(onsets))]
    corners = np.r_[0, np.c_[onsets, onsets + 0.045].ravel()]
    return np.interp(times, corners, np.repeat(gaze, 2)[:-1])


def _heartbeats(times: Array, rng: np.random.Generator) -> Array:
    course = np.zeros_like(times)
    beats = np.arange(2 * int(times[-1]) + 2)
    gaps = rng.uniform(0.75, 1.0) * (
        1 + 0.04 * np.sin(1.4 * beats) + rng.normal(0, 0.02, len(beats))
    )
    waves = [(-0.17, 0.1, 0.025), (-0.025, -0.15, 0.01), (0, 1, 0.011), (0.03, -0.3, 0.011)]
    for onset in _onsets(times, gaps):
        for delay, size, width in [*waves, (0.26, 0.25, 0.045)]:
            _add_wave(course, times, onset + delay, size, width)
    return course


def _muscle(times: Array, rng: np.random.Generator) -> Array:
    envelope = np.full_like(times, 0.01)
    for onset in _onsets(times, 2 + rng.exponential(7, int(times[-1]) + 1)):
        _add_wave(envelope, times, onset, rng.uniform(0.15, 0.35), rng.uniform(0.15, 0.5))
    return envelope * coloured_noise(1, times, lambda f: f**2 / (30**2 + f**2), rng)


def _line(times: Array, rng: np.random.Generator) -> Array:
    phase = 2 * np.pi * (50 * times + 0.2 * np.sin(0.1 * times) + rng.random())
    return np.array([np.cos(phase), np.sin(phase)])


COURSES = {
    "blink": _blinks,
    "saccade": _saccades,
    "ecg": _heartbeats,
    "muscle": _muscle,
    "line": _line,
}


def artifact_field(name: str, info: mne.Info, rng: np.random.Generator) -> Array:
    """Return the field of current dipoles outside the skull, in an unbounded medium."""
    places, moment = _DIPOLES[name]
    moments = moment + 0.04 * rng.standard_normal(places.shape)
    frames = np.array([channel["loc"] for channel in info["chs"]])

    def falloff(points: Array) -> Array:
        offsets = points[:, np.newaxis] - places
        return offsets / np.linalg.norm(offsets, axis=2, keepdims=True) ** 3

    if info.get_channel_types()[0] == "eeg":
        return np.einsum("cdk,dk->c", falloff(frames[:, :3]), moments)

    def flux(points: Array) -> Array:
        return np.einsum("cdk,ck->c", np.cross(moments, falloff(points + CENTRE)), frames[:, 9:])

    centres, half = frames[:, :3], 0.0084 * frames[:, 3:6]
    gradient = (flux(centres + half) - flux(centres - half)) / 0.0168
    return np.where(np.array(info.get_channel_types()) == "grad", gradient, flux(centres))
