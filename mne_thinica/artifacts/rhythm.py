"""What the removal of a component would cost the brain's clearest rhythm."""

from functools import cached_property

import numpy as np

from ..core.data.linalg import Array
from ..core.signal.filters import frames
from .context import Scene

_ALPHA = (8.0, 13.0)
_MOST_SENSORS = 16


class RhythmGauge:
    """Measures alpha power at the back of the head, where no eye can have put it."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.data, self.context = scene, scene.data, scene.context

    @cached_property
    def _alpha(self) -> Array:
        """The amplitudes in the alpha band, as (frames, N, bins)."""
        samples = frames(self.context.lengths, int(self.context.sfreq), 120)
        size = samples.shape[1]
        cycles = np.arange(_ALPHA[0], _ALPHA[1] + 0.1) / self.context.sfreq
        phases = 2 * np.pi * np.outer(np.arange(size), cycles)
        waves = np.c_[np.cos(phases), np.sin(phases)] * np.hanning(size)[:, np.newaxis]
        waves = waves.astype(self.data.z.dtype)
        return np.array([self.data.z[:, first : first + size] @ waves for first in samples[:, 0]])

    def loss(self, rows: Array) -> float:
        """Return the share by which removing orthonormal rows changes that power."""
        maps, geometry = self.scene.maps, self.context.geometry
        far = np.flatnonzero(geometry.directions[:, 1] < -0.7)
        if not geometry.is_known:  # then the back is where the first row is weakest
            far = np.argsort(abs(maps @ rows[0]))[: max(len(maps) // 4, 1)]
        if not len(far):
            return 0.0
        back = maps[far[:: max(len(far) // _MOST_SENSORS, 1)]]
        # The sharpest eye movements have power of their own in this band.
        sizes = ((rows @ self._alpha) ** 2).sum(axis=(1, 2))
        alpha = self._alpha[sizes <= np.quantile(sizes, 0.85)]
        before, after = (
            ((sensors @ alpha) ** 2).sum(axis=(0, 2))
            for sensors in (back, back - back @ rows.T @ rows)
        )
        return float(np.median(abs(after - before) / np.maximum(before, 1e-300)))
