"""Wavelet-packet trees in one and two dimensions, with the nodes in frequency order."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pywt
from scipy import fft

from .cells import filter_cosines
from .linalg import Array


class Node(NamedTuple):
    """A band: on each axis, the ``index``-th of 2 ** ``level`` equal parts of the spectrum."""

    level: int
    index: tuple[int, ...]

    @classmethod
    def root(cls, ndim: int) -> "Node":
        """Return the whole spectrum."""
        return cls(0, (0,) * ndim)

    @property
    def children(self) -> list["Node"]:
        """The two halves, or four quarters, in frequency order."""
        halves = [(2 * index, 2 * index + 1) for index in self.index]
        return [Node(self.level + 1, index) for index in product(*halves)]

    def cells(self, level: int) -> tuple[slice, ...]:
        """Return the place of this band in an array of all the nodes at a deeper level."""
        size = 2 ** (level - self.level)
        return tuple(slice(index * size, (index + 1) * size) for index in self.index)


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

    def child(self, signals: Array, node: Node) -> Array:
        """Return the coefficients of ``node``, given those of its parent."""
        for axis, index in enumerate(node.index, -len(node.index)):
            if self.decimated:
                signals = pywt.dwt(signals, self.wavelet, "symmetric", axis)[_is_high(index)]
            else:
                signals = _convolve(signals, self._taps(index), 2 ** (node.level - 1), axis)
        return signals

    def rebuild(self, signals: Array, nodes: Collection[Node]) -> Array:
        """Analyse signals, and synthesise them again from nodes that do not overlap."""
        ndim = len(next(iter(nodes)).index)
        if self.decimated:
            above = {
                Node(node.level - up, tuple(index >> up for index in node.index))
                for node in nodes
                for up in range(node.level + 1)
            }
            return self._synthesise(signals, Node.root(ndim), set(nodes), above)
        return filter_cosines(signals, self.gains(nodes, signals.shape[-ndim:]))

    def gains(self, nodes: Collection[Node], shape: tuple[int, ...]) -> Array:
        """Return what shift-invariant analysis and synthesis leave of each cosine."""
        total = np.zeros(shape)
        for node in nodes:
            gain = np.ones(())
            for index, length in zip(node.index, shape, strict=True):
                gain = np.multiply.outer(gain, self._response(node.level, index, length))
            total += gain
        return total

    def _taps(self, index: int) -> list[float]:
        return list(self.wavelet.dec_hi if _is_high(index) else self.wavelet.dec_lo)

    def _response(self, level: int, index: int, length: int) -> Array:
        low = _low_pass_response(tuple(self.wavelet.dec_lo), length)
        response = np.ones(length)
        for up in range(level):
            gain = low[(np.arange(length) << (level - 1 - up)) % (2 * length)]
            response *= 1 - gain if _is_high(index >> up) else gain
        return response

    def _synthesise(self, signals: Array, node: Node, nodes: set[Node], above: set[Node]) -> Array:
        if node in nodes:
            return signals
        bands = {
            "".join("ad"[_is_high(index)] for index in child.index): self._synthesise(
                self.child(signals, child), child, nodes, above
            )
            for child in node.children
            if child in above
        }
        axes = range(-len(node.index), 0)
        rebuilt = pywt.idwtn(bands, self.wavelet, "symmetric", axes)
        return rebuilt[tuple(slice(length) for length in signals.shape)]


@lru_cache(maxsize=4)
def _low_pass_response(taps: tuple[float, ...], length: int) -> Array:
    """Return |H|² / 2 at 2 × ``length`` frequencies around the circle."""
    folded = np.bincount(np.arange(len(taps)) % (2 * length), taps, 2 * length)
    return abs(fft.fft(folded)) ** 2 / 2


def _convolve(signals: Array, taps: list[float], spacing: int, axis: int) -> Array:
    """Filter with taps that lie ``spacing`` samples apart."""
    signals = np.moveaxis(signals, axis, -1)
    length, reach = signals.shape[-1], spacing * (len(taps) - 1)
    padding = [(0, 0)] * (signals.ndim - 1) + [(reach // 2, reach - reach // 2)]
    padded, filtered = np.pad(signals, padding, "symmetric"), np.zeros_like(signals)
    for place, tap in enumerate(reversed(taps)):
        filtered += tap * padded[..., place * spacing : place * spacing + length]
    return np.moveaxis(filtered, -1, axis)
