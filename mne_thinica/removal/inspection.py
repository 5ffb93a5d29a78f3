"""All that the filters and their verification need of a recording, without its samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..artifacts.detections import Detections
from ..artifacts.geometry import LEAST_PLACED
from ..artifacts.line import Harmonics, line_frequencies
from ..artifacts.prepared import Origin, Prepared
from ..artifacts.registry import NAMES
from ..artifacts.safety import is_spared
from ..core.data.linalg import Array
from ..core.data.numerics import a_quarter
from .frames import QuietFrames

ALPHA = (8, 13)
SLOWER_THAN_MUSCLE = (0, 21)  # Hz
MAINS_FRAMES = 40


@dataclass(frozen=True)
class Inspection:
    """A recording's artifacts and its activity between them, in units of each type's scale.

    Attributes
    ----------
    detections : Detections
        The artifacts.
    frames : QuietFrames
        The time between the eyes' events.
    amplitudes : array, shape (n_freqs, n_channels, n_values)
        The sensors in those frames.
    mains : dict of Harmonics
        The sensors at each possible line frequency.
    origins : tuple of Origin
        Each run's faults, and where the samples came from.
    lengths : array of int
        The length of each segment of the samples.
    names, types, scales, is_used : array, shape (n_channels,)
        The channels, and which of them count in a measure.
    rear : array of int
        The channels at the back of the head.
    refused : dict of str
        The leads that do not hold their signal.
    spared : tuple of str
        The labels that stay in such data unless they are asked for by name.
    can_see_blinks : bool
        Whether there are enough positions, or a lead, to be sure that no blinks were missed.
    """

    detections: Detections
    frames: QuietFrames
    amplitudes: Array
    mains: dict[float, Harmonics]
    origins: tuple[Origin, ...]
    lengths: Array
    names: Array
    types: Array
    scales: Array
    is_used: Array
    rear: Array
    refused: dict[str, str]
    spared: tuple[str, ...]
    can_see_blinks: bool

    @property
    def sfreq(self) -> float:
        """The sampling rate."""
        return self.frames.sfreq

    @cached_property
    def loudness(self) -> float:
        """How much larger all the activity is than the part that was learnt on."""
        return max((origin.screening.loudness for origin in self.origins), default=1.0)


def inspect(prepared: Prepared, detections: Detections) -> Inspection:
    """Measure a recording between the events that were found in it."""
    z, lengths, sfreq, geometry = (
        prepared.data.z,
        prepared.lengths,
        prepared.sfreq,
        prepared.geometry,
    )
    frames = QuietFrames.between(detections.eye_events, lengths, sfreq, len(prepared.mixing))
    amplitudes = frames.amplitudes(z, prepared.mixing)
    is_used = prepared.is_used if prepared.is_used.any() else prepared.is_sound
    return Inspection(
        detections,
        frames,
        amplitudes,
        {
            line: Harmonics.of(z, lengths, sfreq, line, MAINS_FRAMES).mixed(prepared.mixing)
            for line in line_frequencies(prepared)
        },
        prepared.origins,
        lengths,
        np.array(prepared.recording.info.ch_names),
        prepared.types,
        prepared.scales,
        is_used,
        geometry.posterior if len(geometry.posterior) else _most_alpha(frames, amplitudes, is_used),
        prepared.leads.refused,
        tuple(label for label in NAMES if is_spared(label, prepared)),
        geometry.n_placed >= LEAST_PLACED or bool(prepared.leads.eog),
    )


def _most_alpha(frames: QuietFrames, amplitudes: Array, is_used: Array) -> Array:
    """Return the quarter of the channels where alpha stands out most.

    By size alone they would be those over the eyes, wherever the reference is near the back.
    """
    power, used = np.vecdot(amplitudes, amplitudes).astype(float), np.flatnonzero(is_used)
    alpha = power[(frames.freqs >= ALPHA[0]) & (frames.freqs < ALPHA[1])].sum(axis=0)
    shares = alpha / (power[frames.freqs < SLOWER_THAN_MUSCLE[1]].sum(axis=0) + 1e-300)
    return used[np.argsort(-shares[used])[: a_quarter(len(used))]]
