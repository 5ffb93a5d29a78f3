"""Wavelet-packet trees in one and two dimensions, with the nodes in frequency order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pywt
from scipy import fft

from ..data.linalg import Array
from .cosines import filter_cosines

Taps: TypeAlias = tuple[tuple[float, ...], tuple[float, ...]]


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

    def cells(self, level: int) -> tuple[slice, ...]:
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
