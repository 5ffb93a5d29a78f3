"""Samples that are no signal at all: glitches, and constant padding."""

import numpy as np

from .linalg import Array
from .segments import Segments, Survey, runs_of

_OUTLIER = 10  # times the channel's 99.5th percentile of deviation
_BRIEF = 0.05  # seconds
_REFERENCE_BLOCKS = 24


def find_glitches(segments: Segments, moments: Survey, sfreq: float) -> Array:
    """Return the start and stop of each glitch.

    A glitch is an outlier, and also brief and rare: a large blink is not brief, and a spiky
    source is not rare. What is ten times larger still need be neither.
    """
    spreads = np.where(moments.spreads > 0, moments.spreads, np.inf)
    suspect = moments.peaks > _OUTLIER * np.sort(spreads, axis=0)[len(spreads) // 8]
    channels = np.flatnonzero(suspect.any(axis=0))
    if not len(channels):
        return np.empty((0, 2), int)
    packed = segments.packed()
    blocks = packed.blocks()

    def deviations(index: int) -> Array:
        block = packed.read(*blocks[index][:2])[channels]
        return abs(block - np.median(block[:, ::8], axis=1, keepdims=True))

    spread_out = range(0, len(blocks), -(-len(blocks) // _REFERENCE_BLOCKS))
    limits = _OUTLIER * np.quantile(np.hstack([deviations(i) for i in spread_out]), 0.995, axis=1)
    limits[limits == 0] = np.inf
    brief, enormous = [], []
    for index in np.flatnonzero((moments.peaks[:, channels] > limits / 2).any(axis=1)).tolist():
        excess = (deviations(index) / limits[:, np.newaxis]).max(axis=0)
        for start, stop in runs_of(excess > 0.5):
            peak = excess[start:stop].max()
            spans = segments.unpacked(blocks[index][0] + start, blocks[index][0] + stop).tolist()
            if peak > _OUTLIER:
                enormous += spans
            elif peak > 1 and (excess[start:stop] > peak / 2).sum() <= max(_BRIEF * sfreq, 3):
                brief += spans
    n_allowed = 10 + segments.n_samples / sfreq / 60
    found = [
        span for kind in (brief, enormous) if _count(kind, sfreq) <= n_allowed for span in kind
    ]
    return np.array(found, int).reshape(-1, 2)


def _count(spans: list[list[int]], sfreq: float) -> int:
    """Count events; the ripples that a filter has made of one glitch are one event."""
    return int((np.diff([start for start, _ in spans], prepend=-np.inf) > 0.2 * sfreq).sum())


def find_padding(segments: Segments) -> Array:
    """Return the runs at either end of a segment in which no channel changes."""
    spans = segments.spans[segments.lengths > 4]
    # Two equal samples are rare, so nearly every end is settled by this first look.
    ends = np.c_[spans[:, 0], spans[:, 1] - 2].reshape(-1, 1) + np.array([0, 2])
    are_equal = [(pair[:, 0] == pair[:, 1]).all() for pair in segments.read_each(ends)]
    found = []
    for index in np.flatnonzero(are_equal).tolist():
        (start, stop), at_end = spans[index // 2].tolist(), index % 2
        size, n_equal = 4, 4
        while n_equal == size < stop - start:
            size = min(4 * size, stop - start)
            first = stop - size if at_end else start
            block = segments.read(first, first + size)[:, :: -1 if at_end else 1]
            changed = (block != block[:, :1]).any(axis=0)
            n_equal = int(changed.argmax()) if changed.any() else size
        if 4 < n_equal < segments.n_samples:
            found.append((stop - n_equal, stop) if at_end else (start, start + n_equal))
    return np.array(found, int).reshape(-1, 2)
