"""Seeded EEG and MEG recordings from a spherical head model, with their truth."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy import fft

from .core.data.checks import check_choice, check_integer
from .core.data.linalg import Array, unit_rows

ARTIFACTS = ("blink", "saccade", "ecg", "muscle", "line")

_CENTRE = np.array([0.0, 0.0, 0.04])
_EYES = np.array([[-0.032, 0.072, -0.015], [0.032, 0.072, -0.015]])
# The places of each artifact's current dipoles, and their moment.
_DIPOLES: dict[str, tuple[Array, list[float]]] = {
    "blink": (_EYES, [0, 0.45, 1]),
    "saccade": (_EYES, [1, 0, 0]),
    "ecg": (np.array([[-0.04, 0.04, -0.35]]), [-1, 0.4, -0.3]),
    "muscle": (np.array([[-0.082, 0.03, 0.02]]), [-1, 0.3, 0.3]),
}
_FIRST_ELECTRODES = "Fp1 Fp2 O1 O2 F7 F8 Cz Pz T7 T8 Fz C3 C4 P7 P8 F3 F4 P3 P4 Fpz Oz"
# The brain's root mean square, and each artifact's peak at its best sensor, in V or in T.
_SIZES = {
    "eeg": {"brain": 12e-6, "blink": 170e-6, "saccade": 45e-6, "ecg": 14e-6, "muscle": 90e-6},
    "meg": {"brain": 3e-13, "blink": 3e-12, "saccade": 9e-13, "ecg": 2.2e-12, "muscle": 1.5e-12},
}


@dataclass(frozen=True)
class Simulation:
    """A simulated recording and what went into it.

    Attributes
    ----------
    raw : mne.io.RawArray
        The recording.
    sources : dict of array, each of shape (k, n_times)
        Each artifact's time courses. Line noise has two, and the others one.
    patterns : dict of array, each of shape (n_channels, k)
        What they add to the channels of ``raw``.
    """

    raw: Any
    sources: dict[str, Array]
    patterns: dict[str, Array]

    def without(self, *artifacts: str) -> Any:
        """Return the recording without these artifacts, or without any if none is named."""
        raw = self.raw.copy()
        for name in artifacts or self.sources:
            raw[:] = raw.get_data() - self.patterns[name] @ self.sources[name]
        return raw


def simulate_raw(
    kind: str = "eeg",
    *,
    n_channels: int = 64,
    duration: float = 120.0,
    sfreq: float = 250.0,
    artifacts: Collection[str] = ARTIFACTS,
    leads: bool = False,
    rng: Any = 0,
) -> Simulation:
    """Simulate a recording with twice as many brain sources as channels.

    Most brain sources are Gaussian with a falling spectrum; six are waxing and waning rhythms.

    Parameters
    ----------
    kind : "eeg" | "meg"
        Scalp electrodes, or the 306 sensors of a Neuromag system.
    n_channels : int
        The number of electrodes, from 4 to 256. MEG ignores it.
    duration : float
        The length in seconds.
    sfreq : float
        The sampling rate in Hz.
    artifacts : collection of str
        Any of ``"blink"``, ``"saccade"``, ``"ecg"``, ``"muscle"`` and ``"line"`` (50 Hz).
    leads : bool
        Whether to add the channels ``VEOG``, ``HEOG`` and ``ECG``.
    rng : int | numpy.random.Generator
        The seed.
    """
    check_choice("kind", kind, _SIZES)
    for name in artifacts:
        check_choice("Each of artifacts", name, ARTIFACTS)
    rng = np.random.default_rng(rng)
    times = np.arange(round(duration * sfreq)) / sfreq
    with mne.use_log_level("error"):
        info = _electrodes(n_channels, sfreq) if kind == "eeg" else _helmet(sfreq)
        data = _brain(info, times, rng)
    types = np.array(info.get_channel_types())
    main = types != "grad"
    data *= _SIZES[kind]["brain"] / data[main].std()
    for ch_type in np.unique(types):
        rows = types == ch_type
        data[rows] += 0.08 * data[rows].std() * rng.standard_normal((rows.sum(), len(times)))
    sources, patterns = {}, {}
    for name in (name for name in ARTIFACTS if name in artifacts):
        sources[name] = np.atleast_2d(_COURSES[name](times, rng))
        if name == "line":
            patterns[name] = 0.3 * data.std(axis=1)[:, None] * rng.standard_normal((len(data), 2))
        else:
            field = _artifact_field(name, info, rng)
            patterns[name] = field[:, None] * _SIZES[kind][name] / abs(field[main]).max()
    data += sum(patterns[name] @ sources[name] for name in sources)
    raw = mne.io.RawArray(data, info, verbose="error")
    raw.info["description"] = "Simulated recording"
    if leads:
        _add_leads(raw, sources, patterns, rng)
    return Simulation(raw, sources, patterns)


def _electrodes(n_channels: int, sfreq: float) -> Any:
    """Take the usual electrodes first, and then always the one farthest from those taken."""
    check_integer("n_channels", n_channels, 4, 256)
    caps = {74: "easycap-M1", 128: "biosemi128", 256: "biosemi256"}
    montage = mne.channels.make_standard_montage(caps[min(n for n in caps if n >= n_channels)])
    places = montage.get_positions()["ch_pos"]
    names, points = list(places), np.array(list(places.values()))
    taken = [names.index(name) for name in _FIRST_ELECTRODES.split() if name in names] or [0]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    while len(taken) < n_channels:
        taken.append(int(distances[taken].min(axis=0).round(6).argmax()))
    info = mne.create_info([names[index] for index in sorted(taken[:n_channels])], sfreq, "eeg")
    return info.set_montage(montage)


def _helmet(sfreq: float) -> Any:
    canonical = mne.channels.read_meg_canonical_info("neuromag")
    info = mne.create_info(canonical.ch_names, sfreq, canonical.get_channel_types())
    for channel, model in zip(info["chs"], canonical["chs"], strict=True):
        channel.update({key: model[key] for key in ("loc", "coil_type", "coord_frame")})
    info["dev_head_t"] = mne.transforms.Transform("meg", "head")
    info["dev_head_t"]["trans"][:3, 3] = _CENTRE
    return info


def _noise(
    count: int, times: Array, gain: Callable[[Array], Array], rng: np.random.Generator
) -> Array:
    """Return Gaussian noise of unit variance whose amplitude spectrum is ``gain``."""
    size = fft.next_fast_len(len(times), real=True)
    spectrum = fft.rfft(rng.standard_normal((count, size), dtype=np.float32))
    spectrum *= gain(fft.rfftfreq(size, times[1]))
    noise = fft.irfft(spectrum, size)[:, : len(times)]
    return noise / noise.std(axis=1, keepdims=True)


def _brain(info: Any, times: Array, rng: np.random.Generator) -> Array:
    count = max(2 * info["nchan"], 16)
    directions = unit_rows(rng.standard_normal((count, 3)))
    directions[:, 2] = abs(directions[:, 2]) - 0.25
    directions[:6] = [[-3, -9, 2], [3, -9, 2], [0, -7, 7], [-6, 0, 8], [6, 0, 8], [0, 4, 9]]
    places = _CENTRE + unit_rows(directions) * rng.uniform(0.045, 0.07, (count, 1))
    moments = unit_rows(unit_rows(directions) + 0.8 * rng.standard_normal((count, 3)))
    space = mne.setup_volume_source_space(pos={"rr": places, "nn": moments})
    sphere = mne.make_sphere_model(
        tuple(_CENTRE), 0.09 if info.get_channel_types()[0] == "eeg" else None
    )
    forward = mne.make_forward_solution(info, None, space, sphere)
    gains = np.einsum("csk,sk->cs", forward["sol"]["data"].reshape(-1, count, 3), moments)
    gains[:, :6] *= np.array([2.2, 2.2, 1.6, 1.3, 1.3, 1.0]) * (count / 40) ** 0.5
    slopes = rng.uniform(0.5, 0.9, (count, 1))
    courses = _noise(count, times, lambda f: np.minimum(f, 1) / (2 + f) ** slopes, rng)
    peaks = np.array([[9.5], [10.3], [9.0], [11.0], [21.0], [6.0]]) + rng.uniform(-0.4, 0.4, (6, 1))
    rhythms = _noise(6, times, lambda f: 1 / (1 + (f - peaks) ** 2), rng)
    envelopes = np.exp(0.5 * _noise(6, times, lambda f: 1 / (1 + (f / 0.3) ** 2), rng))
    courses[:6] = 0.75 * rhythms * envelopes + 0.3 * courses[:6]
    return gains @ courses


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
    return envelope * _noise(1, times, lambda f: f**2 / (30**2 + f**2), rng)


def _line(times: Array, rng: np.random.Generator) -> Array:
    phase = 2 * np.pi * (50 * times + 0.2 * np.sin(0.1 * times) + rng.random())
    return np.array([np.cos(phase), np.sin(phase)])


_COURSES = {
    "blink": _blinks,
    "saccade": _saccades,
    "ecg": _heartbeats,
    "muscle": _muscle,
    "line": _line,
}


def _artifact_field(name: str, info: Any, rng: np.random.Generator) -> Array:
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
        return np.einsum("cdk,ck->c", np.cross(moments, falloff(points + _CENTRE)), frames[:, 9:])

    centres, half = frames[:, :3], 0.0084 * frames[:, 3:6]
    gradient = (flux(centres + half) - flux(centres - half)) / 0.0168
    return np.where(np.array(info.get_channel_types()) == "grad", gradient, flux(centres))


def _add_leads(
    raw: Any, sources: dict[str, Array], patterns: dict[str, Array], rng: np.random.Generator
) -> None:
    gains: dict[str, Any] = {
        "blink": [300e-6, 0, 0],
        "saccade": [0, 120e-6, 0],
        "ecg": [0, 0, 1e-3],
    }
    data = 6e-6 * rng.standard_normal((3, raw.n_times))
    for name, courses in sources.items():
        added = np.outer(gains.get(name, np.zeros(3)), np.ones(len(courses)))
        patterns[name] = np.vstack([patterns[name], added])
        data += added @ courses
    info = mne.create_info(["VEOG", "HEOG", "ECG"], raw.info["sfreq"], ["eog", "eog", "ecg"])
    raw.add_channels([mne.io.RawArray(data, info, verbose="error")], force_update_info=True)
