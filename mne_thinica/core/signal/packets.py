"""Wavelet-packet trees in one and two dimensions, with the nodes in frequency order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..data.linalg import Array
from .cosines import filter_cosines

Taps: TypeAlias = tuple[tuple[float, ...], tuple[float, ...]]

_LEVELS_AT_ONCE = 3
_WINDOW = 96  # samples that one row of a product advances by


class Node(NamedTuple):
    """A band: on each axis, its ``place`` among 2 ** ``level`` equal parts of the spectrum."""

    level: int
    place: tuple[int, ...]

    @classmethod
    def root(cls, ndim: int) -> "Node":
        """Return the whole spectrum."""
        return cls(0, (0,) * ndim)

    @property
    def children(self) -> list["Node"]:
        """The two halves, or four quarters, in frequency order."""
        halves = [(2 * index, 2 * index + 1) for index in self.place]
        return [Node(self.level + 1, index) for index in product(*halves)]

    def ancestor(self, level: int) -> "Node":
        """Return the band of a level higher up that holds this one."""
        return Node(level, tuple(index >> (self.level - level) for index in self.place))

    def leaves(self, level: int) -> tuple[slice, ...]:
        """Return the place of this band in an array of all the nodes at a deeper level."""
        size = 2 ** (level - self.level)
        return tuple(slice(index * size, (index + 1) * size) for index in self.place)


def check_wavelet(wavelet: Any) -> pywt.Wavelet:
    """Return an orthogonal wavelet of PyWavelets, given it or its name."""
    if isinstance(wavelet, str) and wavelet in pywt.wavelist(kind="discrete"):
        wavelet = pywt.Wavelet(wavelet)
    if not (isinstance(wavelet, pywt.Wavelet) and wavelet.orthogonal):
        raise ValueError(
            'wavelet must be an orthogonal wavelet of PyWavelets, such as "sym8", "db4", "coif3" '
            f'or "haar", got {getattr(wavelet, "name", wavelet)!r}.'
        )
    return wavelet


def _is_high(index: int) -> bool:
    """Tell whether a node comes from the high-pass filter, which mirrors the spectrum below it."""
    return index % 4 in (1, 2)


@dataclass(frozen=True)
class Packets:
    """A filter bank over the last axes of an array, which it mirrors at both ends.

    Attributes
    ----------
    wavelet : pywt.Wavelet
        The pair of filters.
    decimated : bool
        Whether each level halves the samples. Otherwise the tree is shift-invariant.
    """

    wavelet: pywt.Wavelet
    decimated: bool = False

    def depth(self, length: int) -> int:
        """Return the deepest level whose filters fit into ``length`` samples."""
        return int(pywt.dwt_max_level(length, self.wavelet.dec_len))

    def span(self, level: int) -> int:
        """Return the length that filters down to ``level`` need."""
        return int(self.wavelet.dec_len - 1) * 2**level

    def analyse(self, signals: Array, ndim: int, depth: int) -> Callable[[Node], Array]:
        """Return a function that gives the coefficients of any node down to ``depth``.

        The memory in use does not depend on how many nodes are asked for.
        """
        if np.iscomplexobj(signals):
            real, imaginary = (self.analyse(x, ndim, depth) for x in (signals.real, signals.imag))
            return lambda node: real(node) + 1j * imaginary(node)
        return (
            self._descend(signals, ndim) if self.decimated else self._filter(signals, ndim, depth)
        )

    def nodes(self, signals: Array, kept: Array, multiple: int = 1) -> Array:
        """Return the decimated coefficients of many nodes of one level, on a new first axis.

        ``kept`` tells for each node, with an axis for each dimension, whether it is wanted. The
        last axis gets a ``multiple`` of coefficients.
        """
        level = len(kept).bit_length() - 1
        count = multiple * max(round(signals.shape[-1] / (multiple << level)), 1)
        if kept.ndim == 1:
            return _nodes(self._taps, signals, level, np.flatnonzero(kept), count)
        places = np.arange(len(kept))
        down = _nodes(self._taps, signals.swapaxes(-1, -2), level, places)
        both = _nodes(self._taps, down.swapaxes(-1, -2), level, places, count)
        return both.swapaxes(0, 1)[kept]

    def rebuild(self, signals: Array, nodes: Collection[Node]) -> Array:
        """Analyse signals, and synthesise them again from nodes that do not overlap."""
        ndim = len(next(iter(nodes)).place)
        if self.decimated:
            above = {node.ancestor(level) for node in nodes for level in range(node.level + 1)}
            return self._synthesise(signals, Node.root(ndim), set(nodes), above)
        return filter_cosines(signals, _gains(self._taps, tuple(nodes), signals.shape[-ndim:]))

    @property
    def _taps(self) -> Taps:
        return tuple(self.wavelet.dec_lo), tuple(self.wavelet.dec_hi)

    def _filter(self, signals: Array, ndim: int, depth: int) -> Callable[[Node], Array]:
        """Keep one spectrum, from which each shift-invariant node is one product away."""
        margin, shape = self.span(depth) // 2, signals.shape[-ndim:]
        padded = np.pad(
            signals, [(0, 0)] * (signals.ndim - ndim) + [(margin, margin)] * ndim, "symmetric"
        )
        sizes = tuple(fft.next_fast_len(length, real=True) for length in padded.shape[-ndim:])
        spectrum = fft.rfftn(padded, sizes)
        response = _responses(self._taps, sizes, spectrum.shape[-ndim:])

        def coefficients(node: Node) -> Array:
            filtered = fft.irfftn(
                spectrum * response(node).astype(spectrum.dtype), sizes, overwrite_x=True
            )
            start = margin + (self.span(node.level) - self.span(0)) // 2
            return filtered[(..., *(slice(start, start + length) for length in shape))]

        return coefficients

    def _descend(self, signals: Array, ndim: int) -> Callable[[Node], Array]:
        """Keep the latest decimated node of each level, which is less than the signals in all."""
        path = {0: (Node.root(ndim), signals)}

        def coefficients(node: Node) -> Array:
            for level in range(1, node.level + 1):
                if level not in path or path[level][0] != node.ancestor(level):
                    step = node.ancestor(level)
                    path[level] = step, self._halve(path[level - 1][1], step)
            return path[node.level][1]

        return coefficients

    def _halve(self, signals: Array, node: Node) -> Array:
        """Return the decimated coefficients of a node, given those of its parent."""
        for axis, index in enumerate(node.place, -len(node.place)):
            signals = pywt.dwt(signals, self.wavelet, "symmetric", axis)[_is_high(index)]
        return signals

    def _synthesise(self, signals: Array, node: Node, nodes: set[Node], above: set[Node]) -> Array:
        if node in nodes:
            return signals
        bands = {
            "".join("ad"[_is_high(index)] for index in child.place): self._synthesise(
                self._halve(signals, child), child, nodes, above
            )
            for child in node.children
            if child in above
        }
        rebuilt = pywt.idwtn(bands, self.wavelet, "symmetric", range(-len(node.place), 0))
        return rebuilt[tuple(slice(length) for length in signals.shape)]


def _nodes(taps: Taps, signals: Array, level: int, places: Array, count: int = 0) -> Array:
    """Return ``count`` coefficients of the nodes at ``places`` along the last axis.

    A few levels at a time are one product with a banded matrix, which is several times faster
    than PyWavelets' own loops.
    """
    count = count or -(-signals.shape[-1] // 2**level)
    if level == 0:
        return _mirrored(signals, 0, count)[np.newaxis]
    paths = places ^ (places >> 1)  # a high-pass mirrors the spectrum, so the order is Gray's
    nodes, names = signals[np.newaxis], np.zeros(1, int)
    while level:
        depth = min(level, _LEVELS_AT_ONCE)
        level -= depth
        step, total = 2**depth, count << level
        together = min(total, _WINDOW // step)
        matrix = _bank(taps, depth, together).astype(signals.dtype)
        n_windows, overlap = -(-total // together), len(matrix) - together * step
        padded = _mirrored(nodes, overlap // 2, n_windows * together * step + overlap)
        windows = sliding_window_view(padded, len(matrix), -1)[..., :: together * step, :]
        children = (windows.reshape(-1, len(matrix)) @ matrix).reshape(*nodes.shape[:-1], -1, step)
        wanted = paths if level == 0 else np.unique(paths >> level)
        nodes = children[np.searchsorted(names, wanted >> depth), ..., :total, wanted % step]
        names = wanted
    return nodes


def _mirrored(signals: Array, before: int, length: int) -> Array:
    """Return ``length`` samples of the mirrored signals, from ``before`` ahead of their start."""
    size = signals.shape[-1]
    outside = np.r_[-before:0, size : length - before] % (2 * size)
    ends = signals[..., np.minimum(outside, 2 * size - 1 - outside)]
    return np.concatenate(
        [ends[..., :before], signals[..., : length - before], ends[..., before:]], -1
    )


@lru_cache(maxsize=16)
def _bank(taps: Taps, depth: int, together: int) -> Array:
    """Return the matrix that takes a window to ``together`` coefficients of each of its nodes."""
    filters = [np.ones(1)]
    for level in range(depth):
        dilated = np.zeros((2, (len(taps[0]) - 1) * 2**level + 1))
        dilated[:, :: 2**level] = taps
        filters = [np.convolve(parent, half) for parent in filters for half in dilated]
    step, length = 2**depth, len(filters[0])
    matrix = np.zeros((length + (together - 1) * step, together, step))
    for index in range(together):
        matrix[index * step :, index][:length] = np.transpose(filters)[::-1]
    return matrix.reshape(len(matrix), -1)


def _responses(
    taps: Taps, sizes: tuple[int, ...], shape: tuple[int, ...]
) -> Callable[[Node], Array]:
    """Return the nodes' responses at the first ``shape`` of ``sizes`` frequencies on a circle."""
    transfers = [
        [fft.fft(np.bincount(np.arange(len(one)) % size, one, size)) for one in taps]
        for size in sizes
    ]

    def response(node: Node) -> Array:
        factors = [np.ones(length, complex) for length in shape]
        for level in range(1, node.level + 1):
            for axis, index in enumerate(node.ancestor(level).place):
                dilated = (np.arange(shape[axis]) << (level - 1)) % sizes[axis]
                factors[axis] *= transfers[axis][_is_high(index)][dilated]
        return reduce(np.multiply.outer, factors)

    return response


@lru_cache(maxsize=2)
def _gains(taps: Taps, nodes: tuple[Node, ...], shape: tuple[int, ...]) -> Array:
    """Return what shift-invariant analysis and synthesis leave of each cosine."""
    response = _responses(taps, tuple(2 * length for length in shape), shape)
    total = np.zeros(shape)
    for node in nodes:
        total += abs(response(node)) ** 2 / 2 ** (node.level * len(shape))
    return total
