"""What is known of a recording beside its samples: its sensors, and its EOG and ECG leads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..adapters.recordings import Recording
from ..core.data.linalg import Array
from ..core.signal.filters import band_pass, power_spectrum
from .features import weigh
from .pulse import find_beats

IMPLANTED = ("seeg", "ecog", "dbs")
# The types that record electric or magnetic fields, and so those of the eyes and the heart.
FIELD_TYPES = ("eeg", "csd", "eog", "mag", "grad", "ref_meg", *IMPLANTED)
_LEAD_BAND = 40.0  # Hz
_LEAST_IN_BAND = 0.002


@dataclass(frozen=True)
class Context:
    """The samples under study, and the leads.

    Attributes
    ----------
    recording : Recording
        The fitted channels and samples.
    scales : array
        The scale of each channel's type; every map here is divided by it.
    refused : dict of str
        The leads that were found not to hold their signal, with the reason.
    beats : dict of tuple
        The beats of each ECG lead that holds its signal, with their score.
    """

    recording: Recording
    scales: Array
    refused: dict[str, str] = field(default_factory=dict)
    beats: dict[str, tuple[Array, float]] = field(default_factory=dict)
    _leads: dict[str, dict[str, Array]] = field(default_factory=dict)

    @property
    def sfreq(self) -> float:
        """The sampling rate."""
        return float(self.recording.info["sfreq"])

    @cached_property
    def lengths(self) -> Array:
        """The length of each segment of a time course."""
        return self.recording.segments.lengths

    @cached_property
    def types(self) -> Array:
        """The type of each fitted channel."""
        return np.array(self.recording.info.get_channel_types())

    @property
    def has_meg(self) -> bool:
        """Whether MEG sensors are fitted."""
        return bool(np.isin(self.types, ["mag", "grad"]).any())

    @property
    def is_intracranial(self) -> bool:
        """Whether any fitted electrode is implanted."""
        return bool(np.isin(self.types, IMPLANTED).any())

    def band(self, course: Array, low: float | None, high: float | None = None) -> Array:
        """Filter a time course."""
        return band_pass(course, self.lengths, self.sfreq, low, high)

    def like_the_data(self, course: Array) -> Array:
        """High-pass a reference as the data were; MNE's filters pass over EOG and ECG channels."""
        is_finite = np.isfinite(course)
        course = np.where(
            is_finite, course - np.median(course[is_finite][::16]) if is_finite.any() else 0, 0
        )
        # The data's filter passes its cut-off whole, where this one would halve it.
        course = self.band(course, self.recording.info["highpass"] / 2)
        return course - course.mean()

    def channel(self, name: str) -> Array:
        """Return a channel of the recording, fitted or not."""
        return self.like_the_data(self.recording.channels([name]).gather()[0])

    def leads(self, ch_type: str) -> dict[str, Array]:
        """Return the good channels of type ``"eog"`` or ``"ecg"`` that hold their signal."""
        if ch_type not in self._leads:
            info = self.recording.inst.info
            kinds = dict(zip(info.ch_names, info.get_channel_types(), strict=True))
            names = [name for name in kinds if kinds[name] == ch_type and name not in info["bads"]]
            courses = {name: self.channel(name) for name in names}
            self.refused.update(
                {n: reason for n in names if (reason := self._fault(n, courses[n], ch_type))}
            )
            self._leads[ch_type] = {n: courses[n] for n in names if n not in self.refused}
        return self._leads[ch_type]

    def _fault(self, name: str, course: Array, ch_type: str) -> str:
        if not course.any():
            return "flat"
        freqs, power = power_spectrum(course / abs(course).max(), self.lengths, self.sfreq)
        if power[freqs <= _LEAD_BAND].sum() < _LEAST_IN_BAND * power.sum():
            return "only mains or noise"
        if ch_type == "ecg":
            beats, features = find_beats(course, self.lengths, self.sfreq)
            verdict = weigh("lead", features) if features else None
            if not (verdict and verdict.holds):
                return f"no heartbeat ({verdict.reason if verdict else 'too few peaks'})"
            self.beats[name] = beats, verdict.score
        return ""
