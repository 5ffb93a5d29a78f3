"""Spatial filters that differ between frequencies, and never reach beyond a segment."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np
from scipy import fft, signal

from ..data.linalg import Array
from ..data.segments import Segments
from ..data.threads import map_blocks

_BATCH = 2**12  # samples, unless the kernels ask for more
_PERIODS = (0.1, 0.5)  # seconds, between which a whole number of cycles is sought


def triangles(peaks: Array, freqs: Array) -> Array:
    """Return, as rows, bands that each peak at one frequency and together add up to one."""
    return np.array([np.interp(freqs, peaks, row) for row in np.eye(len(peaks))])


def kernels(freqs: Array, responses: Array, sfreq: float, reach: float) -> Array:
    """Return the kernels that have these responses, joined by lines, and end at ``reach`` seconds.

    Responses that add up to one give kernels that add up to a single sample, and the response at
    0 Hz is exact, so no offset or drift passes a band that should stop it.
    """
    half = round(reach * sfreq)
    size = fft.next_fast_len(8 * half + 2, real=True)
    spectra = np.apply_along_axis(
        partial(np.interp, fft.rfftfreq(size, 1 / sfreq), freqs), -1, responses
    )
    taps = fft.irfft(spectra, size)[..., np.arange(-half, half + 1)]
    taps *= signal.windows.tukey(2 * half + 3)[1:-1]
    bell = signal.windows.hann(2 * half + 3)[1:-1]
    return taps + (spectra[..., :1].real - taps.sum(axis=-1, keepdims=True)) * bell / bell.sum()


def whole_cycles(frequency: float, sfreq: float) -> int:
    """Return the number of samples after which a sine repeats best."""
    sizes = np.arange(*np.ceil(np.multiply(_PERIODS, sfreq)), dtype=int) + 1
    cycles = sizes * frequency / sfreq
    return int(sizes[abs(cycles - cycles.round()).round(6).argmin()])


def filter_bands(
    segments: Segments, weights: Array, taps: Array, wanted: Array, period: int = 0
) -> Array:
    """Return the sum over the bands of each kernel's convolution with its weighted channels.

    Parameters
    ----------
    segments : Segments
        The data. Each segment is mirrored at its ends or, for a sine, continued by ``period``.
    weights : array, shape (n_bands, n_outputs, n_channels)
        The spatial filters.
    taps : array, shape (n_bands, n_outputs or 1, n_taps)
        The kernels, with their centre in the middle. One tap stands for no filter.
    wanted : array of int, shape (n_spans, 2)
        The ascending spans to return, end to end. The result does not depend on where they are
        cut, and is zero between the segments.
    period : int
        The samples after which what is to pass repeats, if it does.
    """
    reach, rows = taps.shape[-1] // 2, weights.reshape(-1, weights.shape[-1])
    size = fft.next_fast_len(max(_BATCH, 8 * reach), real=True)
    batches = list(_batches(_pieces(segments.spans, wanted, size - 2 * reach), size, reach))
    spectra = fft.rfft(taps, size) if reach else taps
    dtype = np.result_type(segments.read(wanted[0, 0], wanted[0, 0] + 1), float)
    outputs = np.zeros((weights.shape[1], np.diff(wanted).sum()), dtype)

    def convolve(mixed: Array) -> Array:
        if np.iscomplexobj(mixed):
            return convolve(mixed.real) + 1j * convolve(mixed.imag)
        bands = fft.rfft(mixed, size).reshape(*weights.shape[:2], -1)
        bands *= spectra
        return fft.irfft(bands.sum(axis=0), size)[:, 2 * reach :]

    def fill(pieces: list[list[int]]) -> None:
        samples = np.concatenate([_extended(piece, reach, period) for piece in pieces])
        first, last = samples.min(), samples.max() + 1
        with np.errstate(invalid="ignore"):  # what lies between the segments need not be finite
            mixed = rows @ segments.read(first, last)
        if last - first != len(samples) or (np.diff(samples) != 1).any():
            mixed = mixed[:, samples - first]
        lengths = [stop - start + 2 * reach for _, _, start, stop, _ in pieces]
        positions, sizes = np.cumsum([0, *lengths[:-1]]), np.ones(1)
        if (
            reach and len(pieces) > 1
        ):  # or the rounding errors of a wild piece would reach the others
            sizes = np.maximum.reduceat(abs(mixed).max(axis=0), positions) + 1e-300
            mixed /= sizes.repeat(lengths)
        result = convolve(mixed) if reach else mixed
        for (_, _, start, stop, place), position, gain in zip(pieces, positions, cycle(sizes)):
            outputs[:, place : place + stop - start] = (
                gain * result[:, position : position + stop - start]
            )

    map_blocks(fill, batches)
    return outputs


def _pieces(spans: Array, wanted: Array, longest: int) -> Iterator[list[int]]:
    """Yield a segment's ends, those of a wanted piece of it, and its place in the result."""
    place = 0
    for start, stop in wanted.tolist():
        touched = slice(
            np.searchsorted(spans[:, 1], start, "right"), np.searchsorted(spans[:, 0], stop)
        )
        for low, high in spans[touched].tolist():
            for first in range(max(start, low), min(stop, high), longest):
                yield [low, high, first, min(first + longest, stop, high), place + first - start]
        place += stop - start


def _batches(pieces: Iterator[list[int]], size: int, reach: int) -> Iterator[list[list[int]]]:
    """Group pieces that lie near each other, and with their margins fill one transform."""
    batch: list[list[int]] = []
    length = 0
    for piece in pieces:
        own = piece[3] - piece[2] + 2 * reach
        if batch and (length + own > size or piece[3] - batch[0][2] > 2 * size):
            yield batch
            batch, length = [], 0
        batch.append(piece)
        length += own
    if batch:
        yield batch


def _extended(piece: list[int], reach: int, period: int) -> Array:
    """Return the samples of a piece with its margins, which stay within its segment."""
    low, high, start, stop = piece[:4]
    steps, size = np.arange(start - reach, stop + reach) - low, high - low
    if 0 < period <= size:
        steps = np.where(steps < 0, steps % period, steps)
        return low + np.where(steps < size, steps, size - period + (steps - size) % period)
    steps %= 2 * size
    return low + np.minimum(steps, 2 * size - 1 - steps)
