"""Progress through MNE's logger, for work that takes long enough to wonder about."""

import time
from dataclasses import replace

from mne.utils import logger

from ..core.data.linalg import Array
from ..core.data.segments import Segments

_INTERVAL = 2.0


class Progress:
    """Logs a line every few seconds, and so nothing at all for quick work."""

    def __init__(self) -> None:
        self.last = time.monotonic()
        self.n_iter = 0

    def say(self, message: str) -> None:
        """Log the message if the last one is old enough."""
        if time.monotonic() - self.last > _INTERVAL:
            self.last = time.monotonic()
            logger.info(f"    {message}")

    def watch(self, segments: Segments) -> Segments:
        """Return the same segments, which now tell how far they have been read."""
        n_read, total = 0, segments.n_samples

        def read(start: int, stop: int) -> Array:
            nonlocal n_read
            n_read += stop - start
            self.say(f"reading the data: {min(n_read / total, 1):.0%}")
            return segments.read(start, stop)

        return replace(segments, read=read)

    def step(self, rows: Array) -> None:
        """Count an iteration of the solver."""
        self.n_iter += 1
        self.say(f"iteration {self.n_iter}")
