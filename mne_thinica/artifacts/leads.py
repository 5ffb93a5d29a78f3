"""The EOG and ECG leads of a recording, and whether they hold their signal."""

from dataclasses import dataclass

import numpy as np

from ..adapters.highpass import HIGHPASS
from ..adapters.recordings import Recording
from ..core.data.linalg import Array
from ..core.data.numerics import some_of
from ..core.signal.filters import band_pass, power_spectrum
from .evidence import weigh
from .pulse import find_beats

_LEAD_BAND = 40.0  # Hz
_LEAST_IN_BAND = 0.002


@dataclass(frozen=True)
class Leads:
    """The good channels of type EOG and ECG.

    Attributes
    ----------
    eog, ecg : dict of array
        The time course of each lead that holds its signal. The best ECG lead comes first.
    beats : dict of array
        The samples of the heartbeats in each of those ECG leads.
    refused : dict of str
        The reason for each lead that does not hold its signal.
    """

    eog: dict[str, Array]
    ecg: dict[str, Array]
    beats: dict[str, Array]
    refused: dict[str, str]


def read_leads(recording: Recording) -> Leads:
    """Read and judge the leads, over the samples of the recording."""
    info, lengths = recording.inst.info, recording.segments.lengths
    eog, ecg, beats, scores, refused = {}, {}, {}, {}, {}
    for name, kind in zip(info.ch_names, info.get_channel_types(), strict=True):
        if kind not in ("eog", "ecg") or name in info["bads"]:
            continue
        course = read_channel(recording, name)
        if reason := _fault(course, lengths, info["sfreq"]):
            refused[name] = reason
        elif kind == "eog":
            eog[name] = course
        else:
            samples, features = find_beats(course, lengths, info["sfreq"])
            verdict = weigh("ECG lead", features) if features else None
            if verdict and verdict.holds:
                ecg[name], beats[name], scores[name] = course, samples, verdict.score
            else:
                refused[name] = f"no heartbeat ({verdict.reason if verdict else 'too few peaks'})"
    best_first = sorted(ecg, key=lambda name: -scores[name])
    return Leads(eog, {name: ecg[name] for name in best_first}, beats, refused)


def read_channel(recording: Recording, name: str) -> Array:
    """Return a channel of the recording, fitted or not, high-passed like the data."""
    return like_the_data(recording, recording.channels([name]).gather()[0])


def like_the_data(recording: Recording, course: Array) -> Array:
    """High-pass a reference as the data were; MNE's filters pass over EOG and ECG channels."""
    is_finite, info = np.isfinite(course), recording.info
    level = np.median(some_of(course[is_finite])) if is_finite.any() else 0
    # The data's filter passes its cut-off whole, where this one would halve it.
    edge = min(info["highpass"], HIGHPASS) / 2
    course = np.where(is_finite, course - level, 0)
    course = band_pass(course, recording.segments.lengths, info["sfreq"], edge)
    return course - course.mean()


def _fault(course: Array, lengths: Array, sfreq: float) -> str:
    if not course.any():
        return "flat"
    freqs, power = power_spectrum(course / abs(course).max(), lengths, sfreq)
    is_empty = power[freqs <= _LEAD_BAND].sum() < _LEAST_IN_BAND * power.sum()
    return "only mains or noise" * bool(is_empty)
