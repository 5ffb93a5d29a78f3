"""Data as segments of contiguous samples, read block by block."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .checks import MAX_CHANNELS, check_integer
from .linalg import Array, adjoint
from .threads import sum_blocks

_BLOCK_VALUES = 2**18
_N_CHUNKS = 32


@dataclass(frozen=True)
class Segments:
    """The usable segments of a recording. No lag or filter may cross from one to the next.

    Attributes
    ----------
    read : callable
        ``read(start, stop)`` gives those samples as (channels, times). Epochs lie end to end on
        this time line. The result may be a view of the user's data: never write to it.
    spans : array of int, shape (n_segments, 2)
        The start and stop of each segment, ascending.
    n_channels : int
        The number of rows that ``read`` gives.
    """

    read: Callable[[int, int], Array]
    spans: Array
    n_channels: int

    @classmethod
    def from_array(cls, data: Any) -> "Segments":
        """Wrap an array of shape (channels, times) or (epochs, channels, times)."""
        data = np.asarray(data)
        if data.ndim not in (2, 3) or data.size == 0:
            raise ValueError(
                "X must have shape (n_channels, n_times) or (n_epochs, n_channels, n_times), "
                f"got {data.shape}."
            )
        if data.dtype.kind not in "biufc":
            raise TypeError(f"X must hold numbers, got the data type {data.dtype}.")
        if data.ndim == 2:
            data = data[np.newaxis]
        return cls.from_epochs(lambda first, last: data[first:last], *data.shape)

    @classmethod
    def from_epochs(
        cls, fetch: Callable[[int, int], Array], n_epochs: int, n_channels: int, n_times: int
    ) -> "Segments":
        """Lay end to end the epochs that ``fetch(first, last)`` gives."""

        def read(start: int, stop: int) -> Array:
            first = start // n_times
            epochs = fetch(first, -(-stop // n_times))
            start, stop = start - first * n_times, stop - first * n_times
            if len(epochs) == 1:
                return epochs[0, :, start:stop]
            return epochs.transpose(1, 0, 2).reshape(n_channels, -1)[:, start:stop]

        return cls(read, spans_of(np.full(n_epochs, n_times)), n_channels)

    @property
    def lengths(self) -> Array:
        """The number of samples in each segment."""
        return self.spans[:, 1] - self.spans[:, 0]

    @property
    def n_samples(self) -> int:
        """The number of samples in all segments."""
        return int(self.lengths.sum())

    @property
    def block_size(self) -> int:
        """The number of samples to work on at once."""
        return max(_BLOCK_VALUES // self.n_channels, 2048)

    @cached_property
    def _runs(self) -> Array:
        """The spans, with those that touch joined."""
        apart = self.spans[1:, 0] > self.spans[:-1, 1]
        return np.c_[self.spans[np.r_[True, apart], 0], self.spans[np.r_[apart, True], 1]]

    def packed(self) -> "Segments":
        """Close up the gaps, so that the number of blocks does not grow with theirs."""
        if len(self._runs) == 1 and self._runs[0, 0] == 0:
            return self

        def read(start: int, stop: int) -> Array:
            parts = list(self.read_each(self.unpacked(start, stop)))
            return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

        return Segments(read, spans_of(self.lengths), self.n_channels)

    def unpacked(self, start: int, stop: int) -> Array:
        """Return the spans that make up a range of :meth:`packed`."""
        places = self._packed_runs
        touched = slice(bisect_right(places[:, 1], start), bisect_left(places[:, 0], stop))
        return places[touched].clip(start, stop) + (self._runs[touched] - places[touched])

    @cached_property
    def _packed_runs(self) -> Array:
        return spans_of(self._runs[:, 1] - self._runs[:, 0])

    def read_each(self, spans: Array) -> Iterator[Array]:
        """Read ascending spans. Near ones share one read, which on disk has a fixed cost."""
        starts, stops = spans.T.tolist()
        first = 0
        while first < len(starts):
            origin = starts[first]
            last = max(bisect_right(stops, origin + 2 * self.block_size), first + 1)
            data = self.read(origin, stops[last - 1])
            for index in range(first, last):
                yield data[:, starts[index] - origin : stops[index] - origin]
            first = last

    def blocks(self) -> list[tuple[int, int, int]]:
        """Cut the samples into cache-sized blocks, for work that ignores their order.

        Each is ``(start, stop, position)``, with its position among the usable samples.
        """
        size, blocks, position = self.block_size, [], 0
        for start, stop in self._runs.tolist():
            for first in range(start, stop, size):
                blocks.append((first, min(first + size, stop), position + first - start))
            position += stop - start
        return blocks

    def positions(self, samples: Array) -> Array:
        """Return how many usable samples lie before each of these."""
        return np.interp(samples, self.spans.ravel(), spans_of(self.lengths).ravel()).astype(int)

    def locate(self, positions: Any) -> Array:
        """Return the samples that have so many usable ones before them."""
        stops = self.lengths.cumsum()
        index = np.searchsorted(stops, positions, "right")
        return self.spans[index, 1] - (stops[index] - positions)

    def gather(self, out: Array | None = None) -> Array:
        """Read all usable samples into one real array of shape (channels, n_samples)."""
        data = np.empty((self.n_channels, self.n_samples)) if out is None else out
        packed = self.packed()
        for start, stop, _ in packed.blocks():
            data[:, start:stop] = packed.read(start, stop)
        return data

    def without(self, gaps: Any) -> "Segments":
        """Leave out the ``(start, stop)`` gaps; one of length zero only splits a segment."""
        gaps = np.asarray(gaps, int).reshape(-1, 2)
        if not len(gaps):
            return self
        edges = np.unique(np.r_[self.spans.ravel(), gaps.ravel()])
        starts = edges[:-1]
        kept = covered(self.spans, starts) & ~covered(gaps, starts)
        return replace(self, spans=np.c_[starts, edges[1:]][kept])

    def chunks(self, size: int) -> Array:
        """Return the start and stop of chunks of the segments, of ``size`` samples at most."""
        return np.array(
            [
                (first, min(first + size, stop))
                for start, stop in self.spans.tolist()
                for first in range(start, stop, size)
            ]
        )

    def limited(self, n_samples: int, shortest: int = 1) -> "Segments":
        """Keep ``n_samples`` at most, in evenly spread chunks cut no shorter than ``shortest``."""
        if self.n_samples <= n_samples:
            return self
        chunks = self.chunks(min(max(n_samples // _N_CHUNKS, shortest), n_samples))
        count = max(len(chunks) * n_samples // self.n_samples, 1)
        chosen = ((np.arange(count) + 0.5) * len(chunks) / count).astype(int)
        chosen = chosen[np.diff(chunks[chosen]).cumsum() <= n_samples]
        return self.without(np.delete(chunks, chosen, axis=0))


def spans_of(lengths: Array) -> Array:
    """Return the start and stop of segments that lie end to end."""
    stops = np.cumsum(lengths)
    return np.c_[stops - lengths, stops]


def covered(spans: Array, samples: Array) -> Array:
    """Tell which samples lie inside any of the spans, which may overlap."""
    opened, closed = (np.searchsorted(np.sort(edge), samples, "right") for edge in spans.T)
    return opened > closed


def runs_of(mask: Any) -> Array:
    """Return the start and stop of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


class NonFiniteError(ValueError):
    """The data hold a NaN or an infinity, at ``channel`` and ``sample``."""

    def __init__(self, message: str, channel: int = 0, sample: int = 0) -> None:
        super().__init__(message)
        self.channel, self.sample = channel, sample


@dataclass(frozen=True)
class Survey:
    """What one pass over the data tells.

    ``peaks`` and ``spreads`` have a row for each block of the packed segments and a column for
    each channel: the largest deviation from the block's mean, and the standard deviation.
    """

    mean: Array
    covariance: Array
    peaks: Array
    spreads: Array


def survey(segments: Segments) -> Survey:
    """Accumulate the mean and the covariance in double precision."""
    check_integer("The number of channels", segments.n_channels, most=MAX_CHANNELS)
    if segments.n_samples <= segments.n_channels:
        raise ValueError(
            f"ICA needs more samples than channels, got {segments.n_samples} usable samples of "
            f"{segments.n_channels} channels. Use more data or fewer channels. An array must "
            "have the shape (n_channels, n_times)."
        )
    packed = segments.packed()
    blocks = packed.blocks()
    peaks, spreads = np.empty((2, len(blocks), segments.n_channels))
    # Sums around a typical value lose nothing to a large offset, and a flat channel sums to zero.
    head = packed.read(0, min(33, segments.n_samples))
    shift = np.sort(head.astype(np.result_type(head, float)))[:, [head.shape[1] // 2]]

    def accumulate(index: int) -> tuple[Array, Array]:
        start, stop, _ = blocks[index]
        samples = packed.read(start, stop)
        with np.errstate(invalid="ignore", over="ignore"):
            block = samples - shift
            total, products = block.sum(axis=1), block @ adjoint(block)
        if not np.isfinite(products.diagonal()).all():
            _refuse_non_finite(segments)
        centre = total / (stop - start)
        spreads[index] = np.sqrt(abs(products.diagonal() / (stop - start) - abs(centre) ** 2))
        values, centre = block.real, centre.real
        peaks[index] = np.maximum(values.max(axis=1) - centre, centre - values.min(axis=1))
        return total, products

    total, products = sum_blocks(accumulate, range(len(blocks)))
    centre = total / segments.n_samples
    covariance = products / segments.n_samples - np.outer(centre, centre.conj())
    return Survey(shift[:, 0] + centre, covariance, peaks, spreads)


def _refuse_non_finite(segments: Segments) -> None:
    for start, stop, _ in segments.blocks():
        for sample, channel in np.argwhere(~np.isfinite(segments.read(start, stop).T))[:1]:
            raise NonFiniteError(
                f"The data hold a non-finite value (NaN or inf) in channel {channel} at sample "
                f"{start + sample}.",
                channel,
                start + sample,
            )
    raise ValueError("The data are too large to square in double precision. Check their units.")
