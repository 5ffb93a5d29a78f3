"""Putting a background and its artifacts together, and keeping the truth."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import mne
import numpy as np

from ..core.data.checks import check_choice
from ..core.data.linalg import Array, unit_rows
from .background import CENTRE, brain, electrodes, helmet
from .faults import PLANTERS
from .sources import COURSES, artifact_field

#: The artifacts with one fixed map, which a spatial filter can remove.
ARTIFACTS = tuple(COURSES)
#: The artifacts that need a repair.
FAULTS = tuple(PLANTERS)

# In V or in T: the peak of each artifact and of the largest pop, and the others' root mean square.
_SIZES = {
    "eeg": {"brain": 12e-6, "blink": 170e-6, "saccade": 45e-6, "ecg": 14e-6, "muscle": 90e-6}
    | {"noisy": 150e-6, "pop": 800e-6, "clench": 50e-6, "movement": 150e-6},
    "meg": {"brain": 3e-13, "blink": 3e-12, "saccade": 9e-13, "ecg": 2.2e-12, "muscle": 1.5e-12}
    | {"noisy": 4e-12, "pop": 2e-11, "clench": 1.2e-12, "movement": 3e-12},
}
_BASELINE = 0.04  # metres: about a magnetometer's signal over a gradiometer's


@dataclass(frozen=True)
class Simulation:
    """A simulated recording and what went into it.

    Attributes
    ----------
    raw : mne.io.Raw
        The recording.
    sources : dict of array, each of shape (k, n_times)
        Each artifact's time courses. Line noise has two, the faults several, and the others one.
    patterns : dict of array, each of shape (n_channels, k)
        What they add to the channels of ``raw``.
    faults : mne.Annotations
        When each fault occurs, in seconds from the first sample, and its channel if it has one.

    Examples
    --------
    >>> simulation = simulate_raw(artifacts=["blink", "pop"])
    >>> only_pops = simulation.without("blink")
    """

    raw: mne.io.BaseRaw
    sources: dict[str, Array]
    patterns: dict[str, Array]
    faults: mne.Annotations = field(default_factory=lambda: mne.Annotations([], [], []))

    def without(self, *artifacts: str) -> mne.io.BaseRaw:
        """Return the recording without some of its artifacts.

        Parameters
        ----------
        *artifacts : str
            The artifacts to take out; all of them if none is named.

        Returns
        -------
        mne.io.Raw
            A copy.
        """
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
    rng: int | np.random.Generator | None = 0,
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
        Any of ``"blink"``, ``"saccade"``, ``"ecg"``, ``"muscle"`` and ``"line"`` (50 Hz), which
        are the default, and of the faults that :func:`plant_artifacts` lists.
    leads : bool
        Whether to add the channels ``VEOG``, ``HEOG`` and ``ECG``.
    rng : int | numpy.random.Generator
        The seed.

    Returns
    -------
    Simulation
        The recording and its truth.

    Examples
    --------
    >>> simulation = simulate_raw(n_channels=32, artifacts=["blink", "movement"])
    >>> dirty, truth = simulation.raw, simulation.without()
    """
    check_choice("kind", kind, _SIZES)
    _check_names(artifacts)
    rng = np.random.default_rng(rng)
    times = np.arange(round(duration * sfreq)) / sfreq
    with mne.use_log_level("error"):
        info = electrodes(n_channels, sfreq) if kind == "eeg" else helmet(sfreq)
        data = brain(info, times, rng)
    types = np.array(info.get_channel_types())
    data *= _SIZES[kind]["brain"] / data[types != "grad"].std()
    for ch_type in np.unique(types):
        rows = types == ch_type
        data[rows] += 0.08 * data[rows].std() * rng.standard_normal((rows.sum(), len(times)))
    raw = mne.io.RawArray(data, info, verbose="error")
    raw.info["description"] = "Simulated recording"
    simulation = _plant(raw, kind, dict.fromkeys(artifacts, 1.0), rng)
    if leads:
        _add_leads(raw, simulation.sources, simulation.patterns, rng)
    return simulation


def plant_artifacts(
    raw: mne.io.BaseRaw,
    artifacts: Collection[str] | Mapping[str, float] = ("blink", "saccade", "line", *FAULTS),
    *,
    rng: int | np.random.Generator | None = 0,
) -> Simulation:
    """Add known artifacts to a recording of your own, to see what a cleaning makes of them.

    Parameters
    ----------
    raw : mne.io.Raw
        The background, which stays unchanged. Its EEG gets the artifacts, or its MEG if it has
        no EEG. Those sensors need positions.
    artifacts : collection of str | dict
        The artifacts of :func:`simulate_raw`, and these faults. A dict gives each a factor on its
        size.

        - ``"noisy"``: 150 µV of noise throughout, in one sensor of every 32.
        - ``"pop"``: eight steps a minute of 300 to 800 µV, each in one sensor, that die away.
        - ``"clench"``: seven bursts a minute of 50 µV, from four muscle fibres at each temple.
        - ``"movement"``: two slow bursts a minute of 150 µV and 2 s, with four smooth maps and a
          part of its own in each sensor.
    rng : int | numpy.random.Generator
        The seed.

    Returns
    -------
    Simulation
        A copy with the artifacts, and their truth.

    Examples
    --------
    >>> planted = plant_artifacts(raw, {"blink": 1, "movement": 2})
    >>> cleaned, ica = clean(planted.raw, repair=True)
    >>> error = cleaned.get_data() - raw.get_data()
    """
    if not isinstance(raw, mne.io.BaseRaw):
        raise TypeError(f"raw must be an instance of Raw, got {type(raw).__name__}.")
    _check_names(artifacts)
    factors = artifacts if isinstance(artifacts, Mapping) else dict.fromkeys(artifacts, 1.0)
    kind = "eeg" if "eeg" in raw else "meg"
    return _plant(raw.copy().load_data(), kind, factors, np.random.default_rng(rng))


def _check_names(artifacts: Collection[str]) -> None:
    for name in artifacts:
        check_choice("Each of artifacts", name, ARTIFACTS + FAULTS)


def _plant(
    raw: mne.io.BaseRaw, kind: str, factors: Mapping[str, float], rng: np.random.Generator
) -> Simulation:
    """Add the artifacts in place, always drawing them in the same order."""
    picks = mne.pick_types(raw.info, **{kind: True}, ref_meg=False, exclude=())
    places = np.array([raw.info["chs"][pick]["loc"][:3] for pick in picks])
    if not (len(picks) and np.isfinite(places).all() and places.any(axis=1).all()):
        raise ValueError(
            "Planting artifacts needs EEG or MEG sensors that all have positions. Call "
            "raw.set_montage(...) first, and give leads their own channel types."
        )
    info, data, times = mne.pick_info(raw.info, picks), raw.get_data(picks), raw.times
    is_grad = np.array(info.get_channel_types()) == "grad"
    directions = unit_rows(places - CENTRE * (kind == "eeg"))
    simulation = Simulation(raw, {}, {})
    for name in (name for name in ARTIFACTS + FAULTS if name in factors):
        if name in FAULTS:
            maps, courses, spans = PLANTERS[name](directions, times, rng)
            maps = maps * _SIZES[kind][name] / np.where(is_grad, _BASELINE, 1)[:, np.newaxis]
            for onset, length, sensor in spans:
                names = [[] if sensor is None else [info.ch_names[sensor]]]
                simulation.faults.append(onset, min(length, times[-1] - onset), name, names)
        else:
            courses = np.atleast_2d(COURSES[name](times, rng))
            if name == "line":
                maps = 0.3 * data.std(axis=1)[:, None] * rng.standard_normal((len(data), 2))
            else:
                maps = artifact_field(name, info, rng)[:, np.newaxis]
                peak = abs(maps * _BASELINE if is_grad.all() else maps[~is_grad]).max()
                maps = maps * _SIZES[kind][name] / peak
        simulation.sources[name] = courses
        simulation.patterns[name] = np.zeros((len(raw.ch_names), len(courses)))
        simulation.patterns[name][picks] = factors[name] * maps
    data += sum(simulation.patterns[n][picks] @ simulation.sources[n] for n in simulation.sources)
    raw[picks] = data
    return simulation


def _add_leads(
    raw: mne.io.BaseRaw,
    sources: dict[str, Array],
    patterns: dict[str, Array],
    rng: np.random.Generator,
) -> None:
    gains: dict[str, list[float]] = {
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
