"""The people behind the draws, and the blinks and glances that their whole caps show.

All of these labels are model-labelled: the rules below make them, and nobody has reviewed them.
"""

from dataclasses import dataclass
from functools import cache

import mne
import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.signal import find_peaks

from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.simulation import simulate_raw

from . import hardships, measures
from . import recordings as real
from .recordings import data_folder

DEVELOPMENT, SET_ASIDE = "Development", "Set aside"
_ASIDE = (*real.SET_ASIDE, "GPD2", "GRDA2", "LRDA2", "SZ3", "Other4", "Subject01")
_BLINKING_PATIENTS = ("LRDA4", "Other4")  # their files have the opposite polarity
_SOUND_LEADS = (
    "GPD1",
    "GPD2",
    "GRDA1",
    "LPD1",
    "LRDA2",
    "LRDA4",
    "Other4",
    "SZ1",
    "Subject00",
    "Subject01",
)
LEAST_HEIGHT = 5  # robust standard deviations, for a blink
NO_EVENTS = np.empty(0, int)


@dataclass(frozen=True)
class Run:
    """A whole cap with 10-05 names. ``kind`` is "open", "closed", "patient" or "meg"."""

    name: str
    kind: str
    raw: mne.io.BaseRaw
    blinks: np.ndarray
    glances: np.ndarray
    beats: np.ndarray


def person_of(name):
    return name[:4] if name.startswith("S0") else name.split("_")[0]


def kind_of(name):
    if name.startswith("meg"):
        return "meg"
    if name in real.names("patients/[A-Z]*"):
        return "patient"
    is_closed = name.endswith(("R02", "closed")) or name in real.CLINICAL
    return "closed" if is_closed and name != "S038R02" else "open"


@cache
def runs(group, kind):
    """Return the names of a group's runs of one kind, person by person."""
    names = [*real.names("S0*"), *real.names("rest*"), *real.names("patients/[A-Z]*")]
    names += [*real.CLINICAL, "biosemi32_rest"]
    if kind == "meg":
        return [[f"meg{seed + 2 * (group == SET_ASIDE)}"] for seed in range(2)]
    names = [one for one in names if one.startswith(_ASIDE) == (group == SET_ASIDE)]
    names = [one for one in names if kind_of(one) == kind]
    people = dict.fromkeys(map(person_of, names))
    return [[one for one in names if person_of(one) == person] for person in people]


def pick(group, kind, rng):
    """Return a run. Every person is as likely, however many runs they have."""
    people = runs(group, kind)
    return load(str(rng.choice(people[rng.integers(len(people))])))


@cache
def load(name):
    kind = kind_of(name)
    if kind == "meg":
        raw = simulate_raw("meg", duration=90, sfreq=125, artifacts=[], rng=100 + int(name[3:])).raw
        return Run(name, kind, raw, NO_EVENTS, NO_EVENTS, NO_EVENTS)
    raw = _scalp(name)
    is_blinking = kind == "open" or name in _BLINKING_PATIENTS
    blinks = _blinks(raw, -1 if kind == "patient" else 1) if is_blinking else NO_EVENTS
    glances = measures.glances(raw)[0] if kind != "patient" else NO_EVENTS
    beats = r_peaks(*_lead(name)) if name.startswith(_SOUND_LEADS) else NO_EVENTS
    return Run(name, kind, raw, blinks, glances, beats)


def _samples(name, raw):
    """Leave out the padding, and the few blinks and glances before one patient's seizure."""
    return raw.get_data(tmin=23 * (name == "SZ1"), tmax=raw.times[-1] - 2)


def _scalp(name):
    raw = real.read(name).drop_channels(["EEG A2-A1"], on_missing="ignore")
    spelling = {one.lower(): one for one in standard_names()}
    names = {
        spelling[key]: one for key, one in hardships.channel_of(raw).items() if key in spelling
    }
    data = _samples(name, raw.pick(list(names.values())))
    return hardships.rebuilt(data - data[:, :1], names, raw.info["sfreq"])


@cache
def standard_names():
    """Return the 64 electrodes of the largest cap, which include those of the others."""
    raw = real.read("S001R01")
    mne.datasets.eegbci.standardize(raw)
    return raw.ch_names


def _without_lines(data, sfreq):
    """Take out steady interference, which would pick the blinks at its crests."""
    spectra, per_hertz = np.fft.rfft(data - data.mean(axis=1, keepdims=True)), data.shape[1] / sfreq
    power = uniform_filter1d((abs(spectra - spectra.mean(axis=0)) ** 2).sum(axis=0), 5)
    excess = power / median_filter(power, round(per_hertz))
    return np.fft.irfft(spectra / np.where(excess > 6, excess, 1), data.shape[1])


def _blinks(raw, sign):
    """Return the large peaks at the forehead, against the midline, that share the usual map."""
    sfreq = raw.info["sfreq"]
    data = real.band(_without_lines(raw.get_data(), sfreq), sfreq, 1, 8)
    course = sign * measures.weights(raw, fp1=1, fp2=1, cz=-1, pz=-1) @ data
    # Dense blinks inflate even a robust standard deviation, so the quieter seconds give it.
    seconds = course[: len(course) // int(sfreq) * int(sfreq)].reshape(-1, int(sfreq))
    spread = min(1.4826 * np.median(abs(course)), 1.4 * np.quantile(seconds.std(axis=1), 0.2))
    # Where they leave no quiet second, the same distance at the back of the head gives it.
    behind = measures.weights(raw, c3=1, c4=1, o1=-1, o2=-1) @ data
    spread = min(spread, 1.5 * 1.4826 * np.median(abs(behind)))
    peaks = find_peaks(course, LEAST_HEIGHT * spread, distance=0.5 * sfreq)[0]
    if not len(peaks):
        return peaks
    maps = unit_rows((data[:, peaks] - data[:, peaks].mean(axis=0)).T)
    peaks = peaks[maps @ unit_rows(np.median(maps, axis=0)) > 0.85]
    return peaks[course[peaks] > 0.3 * np.quantile(course[peaks], 0.75)] if len(peaks) else peaks


def _lead(name):
    raw = real.read(name)
    return real.band(_samples(name, raw)[-1], raw.info["sfreq"], 0.5, 45), raw.info["sfreq"]


def r_peaks(lead, sfreq):
    sharp = abs(real.band(lead, sfreq, 8, 35))
    return find_peaks(sharp, 0.5 * np.quantile(sharp, 0.99), distance=0.33 * sfreq)[0]


@cache
def hearts(group):
    """Return the samples and the sampling rate of each sound ECG lead."""
    names = [name for kind in ("patient", "closed") for own in runs(group, kind) for name in own]
    return [_lead(name) for name in names if name.startswith(_SOUND_LEADS)]


@cache
def meg_blink():
    """Return the map of the blinks in the one real MEG recording."""
    path = data_folder() / "systems" / "neuromag_24s_raw.fif"
    raw = mne.io.read_raw(path, preload=True).filter(1, 10, picks="all")
    lead = raw.get_data("eog")[0]
    return raw.copy().pick("meg", exclude=()).get_data() @ (lead * (abs(lead) > 3 * lead.std()))
