"""The spectrum of the sensors between the eyes' events, which the filters are to leave alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..artifacts.events import Events
from ..core.data.linalg import Array
from ..core.data.numerics import QUARTER
from ..core.data.segments import covered
from ..core.data.threads import map_blocks
from ..core.signal.events import locked_waves
from ..core.signal.filters import frames, sinusoids

_FRAME = 0.5  # seconds
_FREQS = np.r_[0:46:2, 46, 50, 54, 60, 70, 85].astype(float)
_MOST_FRAMES = 600
_VALUES_AT_ONCE = 2**18
_WIDTHS = (1, 2 * QUARTER, QUARTER)  # of an event's wave, whose middle is the most to be avoided
_LEAST_SHARE = 0.2  # of the frames; where events leave less, the frames furthest from them count
_TOP = 100  # Hz, up to which the last frequency stands
_PROBES = 5  # samples of a frame that show whether an event covers it


@dataclass(frozen=True)
class QuietFrames:
    """Short frames of time, and the frequencies at which signals are measured in them.

    Attributes
    ----------
    samples : array of int, shape (n_frames, n_times)
        The samples of each frame.
    freqs, widths : array, shape (n_freqs,)
        The frequencies, and the Hz that each stands for.
    sfreq : float
        The sampling rate.
    """

    samples: Array
    freqs: Array
    widths: Array
    sfreq: float

    @classmethod
    def between(
        cls, events: list[Events], lengths: Array, sfreq: float, n_channels: int
    ) -> "QuietFrames":
        """Choose frames that avoid some events, in segments that lie end to end."""
        most = max(_MOST_FRAMES, 2 * n_channels)
        samples = frames(lengths, max(round(_FRAME * sfreq), 1), 3 * most)
        probes = samples[:, np.linspace(0, samples.shape[1] - 1, _PROBES + 2).astype(int)[1:-1]]
        overlap = np.zeros(len(samples))
        for one, width in product(events, _WIDTHS):
            spans = one.samples[:, np.newaxis] + width * np.array([-one.reach[0], one.reach[1]])
            overlap += covered(spans, probes).sum(axis=1) * one.size / width**2
        samples = samples[overlap <= np.quantile(overlap, _LEAST_SHARE)]
        freqs = _FREQS[: np.searchsorted(_FREQS, sfreq / 2)]
        widths = np.diff(freqs, append=min(_TOP, sfreq / 2)) / np.where(freqs, 1, 2)
        return cls(samples[:: -(-len(samples) // most)], freqs, widths, sfreq)

    def amplitudes(self, signals: Array, mixing: Array | None = None) -> Array:
        """Return ``mixing @ signals`` as (freqs, rows, values), whose squares sum to power."""
        basis = sinusoids(self.freqs, self.samples.shape[1], self.sfreq)
        basis *= np.sqrt(self.widths / len(self.samples)).repeat(2)
        n_rows = len(signals if mixing is None else mixing)
        found = np.empty((len(self.freqs), n_rows, len(self.samples), 2), signals.dtype)
        size = max(_VALUES_AT_ONCE // max(n_rows, 1) // basis.shape[1], 1)

        def fill(first: int) -> None:
            values = locked_waves(signals, self.samples[first : first + size], basis)
            values = values if mixing is None else mixing.astype(values.dtype) @ values
            values = values.reshape(len(values), n_rows, len(self.freqs), 2)
            found[:, :, first : first + size] = values.transpose(2, 1, 0, 3)

        map_blocks(fill, range(0, len(self.samples), size))
        return found.reshape(len(self.freqs), n_rows, 2 * len(self.samples))


def band_covariances(amplitudes: Iterable[Array], bands: Array) -> Array:
    """Return the covariance in each band. A row of ``bands`` weighs the frequencies."""
    covariances = np.zeros((len(bands), 0, 0))
    for values, weights in zip(amplitudes, bands.T, strict=True):
        products = values @ values.T
        covariances = covariances if covariances.size else np.zeros((len(bands), *products.shape))
        for band in np.flatnonzero(weights):
            covariances[band] += weights[band] * products
    return covariances
