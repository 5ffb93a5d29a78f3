"""Spatial filters with their patterns, in the units of the sensors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .checks import is_integer
from .linalg import Array
from .segments import Segments
from .threads import map_blocks


@dataclass(frozen=True)
class Unmixing:
    """The sources are ``filters @ (x - mean)``, and they add ``patterns @ sources`` to x."""

    filters: Array
    patterns: Array
    mean: Array

    def pick(self, indices: Any) -> "Unmixing":
        """Return some of the components."""
        return Unmixing(self.filters[indices], self.patterns[:, indices], self.mean)

    def sources(self, segments: Segments) -> Array:
        """Return the sources of all the segments, end to end, without a copy of the data."""
        packed = segments.packed()
        dtype = np.result_type(packed.read(0, 1), self.filters)
        sources = np.empty((len(self.filters), segments.n_samples), dtype)
        offsets = (self.filters @ self.mean)[:, np.newaxis]

        def fill(block: tuple[int, int, int]) -> None:
            start, stop, _ = block
            with np.errstate(invalid="ignore"):
                part = self.filters @ packed.read(start, stop)
            np.subtract(part, offsets, out=sources[:, start:stop])

        map_blocks(fill, packed.blocks())
        return sources


def check_indices(name: str, indices: Any, count: int) -> list[int]:
    """Return indices of components as a list, or refuse those that are not among ``count``."""
    values = list(indices) if isinstance(indices, set) else np.ravel(indices).tolist()
    if wrong := [i for i in values if not (is_integer(i) and 0 <= i < count)]:
        raise ValueError(
            f"{name} holds {wrong}, but the components are the integers from 0 to {count - 1}."
        )
    return values
