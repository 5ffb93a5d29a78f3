"""The settings of sub-band ICA, and a choice of bands as a table and as a filter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from ..data.checks import check_choice, check_integer
from ..data.linalg import Array
from ..signal.cosines import Leaves
from ..signal.packets import Node, Packets, check_wavelet
from .dependence import ESTIMATORS

# The deepest level in one dimension and in two: 1024 bands in either.
_DEEPEST = {1: 10, 2: 5}
# The options that only some values of select use.
_USED_BY = {
    "bands": ("auto",),
    "threshold": ("threshold",),
    "decimated": ("node", "threshold"),
    "dependence": ("node", "threshold"),
}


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
    bands: Any = None

    def __post_init__(self) -> None:
        check_integer("ndim", self.ndim, most=2)
        check_wavelet(self.wavelet)
        check_choice("select", self.select, ("auto", "node", "threshold"))
        check_choice("dependence", self.dependence, ESTIMATORS)
        if self.level != "auto":
            check_integer('level, unless it is "auto",', self.level, most=self.deepest)
        if not (isinstance(self.threshold, Real) and 0 < self.threshold <= 1):
            raise ValueError(
                "threshold is a share of the highest dependence, above 0 and at most 1, "
                f"got {self.threshold!r}."
            )
        if not isinstance(self.decimated, bool | np.bool_):
            raise TypeError(f"decimated must be True or False, got {self.decimated!r}.")
        if self.bands is not None:
            _as_edges(self.bands)
        for name in sorted(unused_options(self.select).keys() & self.changed):
            rules = " or ".join(f"select={rule!r}" for rule in _USED_BY[name])
            raise ValueError(
                f"{name} has no effect with select={self.select!r}. Leave it out, or pass {rules}."
            )

    @property
    def deepest(self) -> int:
        """The highest level that is allowed."""
        return _DEEPEST[self.ndim]

    @property
    def changed(self) -> list[str]:
        """The names of the options that are not at their defaults."""
        values = vars(self) | {"wavelet": check_wavelet(self.wavelet).name}
        return [
            name for name in values if not np.array_equal(values[name], getattr(type(self), name))
        ]

    @property
    def packets(self) -> Packets:
        """The filter bank."""
        return Packets(check_wavelet(self.wavelet), self.decimated)

    def chosen(self, leaves: Leaves, sfreq: float | None) -> Array:
        """Return 1 for each leaf whose centre lies in one of ``bands``, and else 0."""
        if self.bands is None:
            return np.ones(len(leaves.centres))
        edges, unit = _as_edges(self.bands), "Hz" if sfreq else "cycles per sample"
        nyquist = (sfreq or 1) / 2
        if edges[:, 0].max() >= nyquist or edges[np.isfinite(edges)].max() > nyquist:
            raise ValueError(
                f"bands must end at or below the Nyquist frequency of {nyquist:g} {unit}, got "
                f"{self.bands!r}. None stands for an open end."
            )
        centres = 2 * nyquist * leaves.centres
        inside = (edges[:, :1] <= centres) & (centres <= edges[:, 1:])
        if not inside.any(axis=1).all():
            low, high = edges[inside.any(axis=1).argmin()]
            raise ValueError(
                f"The band from {low:g} to {min(high, nyquist):g} {unit} holds no leaf of the "
                f"tree, whose leaves are {nyquist / 2**leaves.level:.3g} {unit} wide. Widen it, "
                "or pass a higher level, which needs longer segments."
            )
        return inside.any(axis=0).astype(float)


def unused_options(select: str) -> dict[str, Any]:
    """Return the options that a rule does not use, with their defaults."""
    return {
        name: getattr(BandOptions, name) for name, rules in _USED_BY.items() if select not in rules
    }


def _as_edges(bands: Any) -> Array:
    """Return one pair or many as an array of shape (n_bands, 2)."""
    try:
        edges = np.atleast_2d(np.array(bands, float))  # None becomes NaN
    except (TypeError, ValueError):
        edges = np.empty(0)
    if edges.size and edges.shape[1:] == (2,):
        edges = np.where(np.isnan(edges), [0, np.inf], edges)
        if ((edges[:, 0] >= 0) & (edges[:, 0] < edges[:, 1])).all():
            return edges
    raise ValueError(
        "bands must be pairs of a lower and a higher frequency, such as [(1, 8), (13, None)], "
        f"got {bands!r}."
    )


@dataclass(frozen=True)
class Selection:
    """A tree, and the say that its bands had in a fit.

    Attributes
    ----------
    dependence : mapping
        The dependence of each node that was scored, the root first.
    weights : array
        For each node of the deepest level, with one axis for each dimension, from 0 to 1.
    packets : Packets | None
        The filter bank, or ``None`` for ideal filters.
    """

    dependence: Mapping[Node, float]
    weights: Array
    packets: Packets | None = None

    @classmethod
    def whole(cls, ndim: int) -> "Selection":
        """Keep everything, with nothing scored."""
        return cls({Node.root(ndim): 0.0}, np.ones((1,) * ndim))

    @classmethod
    def of_leaves(cls, dependence: Array, weights: Array) -> "Selection":
        """Build a full tree, in which a node has the mean dependence of its leaves."""
        values = {
            Node(level, place): float(value)
            for level in range(len(weights).bit_length())
            for place, value in np.ndenumerate(pooled(dependence, level))
        }
        return cls(values, weights / weights.max())

    @property
    def kept(self) -> Array:
        """Which nodes of the deepest level have any weight."""
        return self.weights > 0

    @property
    def leaves(self) -> Leaves:
        """The deepest level."""
        return Leaves(len(self.weights).bit_length() - 1, self.weights.ndim)

    @cached_property
    def _largest_kept(self) -> list[Node]:
        kept, depth = self.kept, self.leaves.level
        nodes = [node for node in self.dependence if kept[node.leaves(depth)].all()]
        inner = {child for node in nodes for child in node.children}
        return [node for node in nodes if node not in inner]

    def rebuild(self, signals: Array) -> Array:
        """Return signals without the bands that have no weight."""
        # A wavelet's nodes overlap, so those that are kept could pass a third of a dropped sine.
        signals = self.leaves.filter(signals, self.kept.ravel())
        return self.packets.rebuild(signals, self._largest_kept) if self.packets else signals

    def table(self, sfreq: float = 1.0) -> Array:
        """Return a record for each node, from the root down and then by frequency."""
        ndim, levels = self.weights.ndim, range(self.leaves.level + 1)
        weights = [pooled(self.weights, level) for level in levels]
        kept = [pooled(self.kept, level) == 1 for level in levels]
        rows = []
        for (level, place), value in sorted(self.dependence.items()):
            width = sfreq / 2 ** (level + 1)
            low = (place[0] if ndim == 1 else np.array(place)) * width
            is_leaf = (level + 1, tuple(2 * index for index in place)) not in self.dependence
            rows.append(
                (level, low, low + width, value, kept[level][place], is_leaf, weights[level][place])
            )
        edge = (float, (2,)) if ndim == 2 else float
        numbers = [("level", int), ("fmin", edge), ("fmax", edge), ("dependence", float)]
        return np.array(rows, [*numbers, ("kept", bool), ("leaf", bool), ("weight", float)])


def pooled(values: Array, level: int) -> Array:
    """Average the values of the leaves within each node of a level higher up."""
    blocks = values.reshape((2**level, len(values) >> level) * values.ndim)
    return blocks.mean(axis=tuple(range(1, blocks.ndim, 2)))


def leaves_of(tree: Array) -> Array:
    """Return the records of the bands that tile the spectrum, in frequency order."""
    bands = tree[tree["leaf"]]
    return bands[np.lexsort(bands["fmin"].reshape(len(bands), -1).T[::-1])]
