"""The bands' weights for an extraction that is guided by events, which needs no tiles."""

from functools import partial

import numpy as np

from ..data.linalg import Array
from ..data.threads import map_blocks
from ..data.whitened import Whitened
from .bands import BandOptions, Selection
from .chunks import batches
from .rules import select_by_rule
from .weights import weigh_bands

# A filter is applied to all bands, so it must not be free to amplify those without weight.
_LEAST_WEIGHT = 0.3
_ROWS = 8
_BATCH_SAMPLES = 2**14


def select_bands(data: Whitened, options: BandOptions) -> Selection:
    """Weigh the bands by any rule. The data stay as they are.

    The default goes by their level above the noise alone. A filter must keep out the brain's
    rhythms however they depend on each other, so discounting alpha would let it through.
    """
    if options.select != "auto":
        return select_by_rule(data, options)
    weighed = weigh_bands(data, options)
    return weighed.selection(weighed.signal)


def weighted_points(data: Whitened, selection: Selection) -> Array:
    """Return ``data.points`` with each band's power multiplied by its weight, at the same total."""
    gains = np.sqrt(np.maximum(selection.weights, _LEAST_WEIGHT))
    views, points = batches(data, 1, _BATCH_SAMPLES), np.empty_like(data.points)
    emphasise = partial(selection.leaves.filter, gains=gains)

    def fill(first: int) -> None:
        rows = slice(first, first + _ROWS)
        pieces = [emphasise(view[rows]).reshape(len(points[rows]), -1) for view in views]
        points[rows] = np.hstack(pieces)[:, data.instants]

    map_blocks(fill, range(0, data.rank, _ROWS))
    points *= np.linalg.norm(data.points) / np.linalg.norm(points)
    return points
