"""The settings of sub-band ICA, and a choice of bands as a table and as a filter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from ..data.checks import check_choice, check_integer
from ..data.linalg import Array
from ..signal.cosines import Cells
from ..signal.packets import Node, Packets, check_wavelet
from .dependence import ESTIMATORS

# The deepest level in one dimension and in two: 1024 bands in either.
MAX_LEVEL = {1: 10, 2: 5}


@dataclass(frozen=True)
class BandOptions:
    """How bands are made and chosen; :func:`mne_thinica.subband_ica` describes it."""

    ndim: int = 1
    wavelet: Any = "sym8"
    level: Any = "auto"
    select: str = "auto"
    threshold: float = 0.05
    decimated: bool = False
    dependence: str = "cumulant"

    def __post_init__(self) -> None:
        check_integer("ndim", self.ndim, most=2)
        check_wavelet(self.wavelet)
        check_choice("select", self.select, ("auto", "node", "threshold"))
        check_choice("dependence", self.dependence, ESTIMATORS)
        if self.level != "auto":
            check_integer('level, unless it is "auto",', self.level, most=MAX_LEVEL[self.ndim])
        if not (isinstance(self.threshold, Real) and 0 < self.threshold <= 1):
            raise ValueError(
                "threshold is a share of the highest dependence, above 0 and at most 1, "
                f"got {self.threshold!r}."
            )
        if not isinstance(self.decimated, bool | np.bool_):
            raise TypeError(f"decimated must be True or False, got {self.decimated!r}.")

    @property
    def packets(self) -> Packets:
        """The filter bank."""
        return Packets(check_wavelet(self.wavelet), self.decimated)


@dataclass(frozen=True)
class Selection:
    """A tree, and which of its bands the sources are learnt on.

    Attributes
    ----------
    dependence : mapping
        The dependence of each node that was scored, the root first.
    kept : array of bool
        For each node of the deepest level, with one axis for each dimension, whether it is kept.
    packets : Packets | None
        The filter bank, or ``None`` for ideal filters.
    """

    dependence: Mapping[Node, float]
    kept: Array
    packets: Packets | None = None

    @classmethod
    def whole(cls, ndim: int) -> "Selection":
        """Keep everything, with nothing scored."""
        return cls({Node.root(ndim): 0.0}, np.ones((1,) * ndim, bool))

    @property
    def cells(self) -> Cells:
        """The deepest level."""
        return Cells(len(self.kept).bit_length() - 1, self.kept.ndim)

    def is_kept(self, node: Node) -> bool:
        """Tell whether all of a band is kept."""
        return bool(self.kept[node.cells(self.cells.level)].all())

    @cached_property
    def _largest_kept(self) -> list[Node]:
        nodes = [node for node in self.dependence if self.is_kept(node)]
        inner = {child for node in nodes for child in node.children}
        return [node for node in nodes if node not in inner]

    def rebuild(self, signals: Array) -> Array:
        """Return signals without the bands that are dropped."""
        if self.packets is None:
            return self.cells.keep(signals, self.kept.ravel())
        return self.packets.rebuild(signals, self._largest_kept)

    def table(self, sfreq: float = 1.0) -> Array:
        """Return a record for each node, from the root down and then by frequency."""
        edge = (float, (2,)) if self.kept.ndim == 2 else float
        fields = {"level": int, "fmin": edge, "fmax": edge, "dependence": float}
        rows = []
        for node, value in sorted(self.dependence.items()):
            width = sfreq / 2 ** (node.level + 1)
            low = np.squeeze(node.place) * width
            is_leaf = node.children[0] not in self.dependence
            rows.append((node.level, low, low + width, value, self.is_kept(node), is_leaf))
        return np.array(rows, [*fields.items(), ("kept", bool), ("leaf", bool)])


def leaves(tree: Array) -> Array:
    """Return the records of the bands that tile the spectrum, in frequency order."""
    bands = tree[tree["leaf"]]
    return bands[np.lexsort(bands["fmin"].reshape(len(bands), -1).T[::-1])]
