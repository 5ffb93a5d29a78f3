"""Time and frequency in tiles: the cosine spectra of half-overlapping frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.linalg import Array
from ..data.segments import spans_of
from .cosines import from_cosines, to_cosines


@dataclass(frozen=True)
class Frames:
    """Frames of ``2 * hop`` samples over stretches that lie end to end, mirrored at their ends.

    The sine window is applied on the way in and on the way out, so that the frames add up to the
    signal, and a change to one frame reaches no sample outside it.
    """

    lengths: Array
    hop: int

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """Each frame's first sample, which may lie before its stretch, and that stretch."""
        counts = -(-self.lengths // self.hop) + 1
        stretches = spans_of(self.lengths).repeat(counts, axis=0)
        numbers = np.arange(counts.sum()) - spans_of(counts)[:, 0].repeat(counts)
        return stretches[:, 0] + (numbers - 1) * self.hop, stretches

    @cached_property
    def spans(self) -> Array:
        """The start and stop of the samples that each frame covers."""
        firsts, stretches = self._places
        return np.clip(np.c_[firsts, firsts + 2 * self.hop], stretches[:, :1], stretches[:, 1:])

    @cached_property
    def _window(self) -> Array:
        return np.sin(np.pi * (np.arange(2 * self.hop) + 0.5) / (2 * self.hop)).astype(np.float32)

    def analyse(self, signals: Array) -> Array:
        """Return the cosines, of shape (n_frames, n_signals, 2 * hop), in single precision."""
        firsts, stretches = self._places
        starts, sizes = stretches[:, :1], np.diff(stretches)
        folded = (firsts[:, np.newaxis] + np.arange(2 * self.hop) - starts) % (2 * sizes)
        samples = starts + np.minimum(folded, 2 * sizes - 1 - folded)
        framed = signals.astype(np.float32, copy=False).take(samples, axis=1)
        framed *= self._window
        return to_cosines(framed, 1).swapaxes(0, 1)

    def add(self, signals: Array, index: int, cosines: Array) -> None:
        """Add one frame, given as its cosines, to the signals."""
        start, stop = self.spans[index]
        skipped = start - self._places[0][index]
        frame = from_cosines(cosines, 1) * self._window
        signals[:, start:stop] += frame[:, skipped : skipped + stop - start]
