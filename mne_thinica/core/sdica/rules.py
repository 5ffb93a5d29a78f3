"""The paper's two rules for choosing bands, by the dependence among the mixtures."""

import numpy as np

from ..data.linalg import Array
from ..data.whitened import Whitened
from ..signal.packets import Node
from .bands import BandOptions, Selection
from .chunks import excerpt, extent
from .dependence import ESTIMATORS

# The deepest automatic level, by the number of dimensions. Below it, any narrow-band source
# outscores the dependent bands.
_DEEPEST = {1: 5, 2: 3}
# A split pays if one child is this many times more dependent than another.
_CONTRAST = 2.0


def select_by_rule(data: Whitened, options: BandOptions) -> Selection:
    """Keep the least dependent node, or the leaves under the threshold."""
    packets, ndim = options.packets, options.ndim
    length = min(extent(data, ndim))
    is_adaptive = options.level == "auto"
    depth = min(packets.depth(length), _DEEPEST[ndim]) if is_adaptive else options.level
    if depth > packets.depth(length):
        raise ValueError(
            f"level={depth} with the wavelet {packets.wavelet.name} needs {packets.span(depth)} "
            f"contiguous samples, and the data have {length}. Use a shorter wavelet, longer "
            'epochs, a lower level or level="auto".'
        )
    mixing = np.eye(data.rank) if data.maps is None else data.maps
    values = _score_tree(excerpt(data, ndim, mixing, packets.span(depth)), depth, options)
    kept = np.zeros((2**depth,) * ndim, bool)
    if options.select == "node":
        chosen = [min(values, key=values.__getitem__)]
    else:
        ends = [node for node in values if node.children[0] not in values]
        limit = options.threshold * max(values.values())
        chosen = [node for node in ends if values[node] < limit] or [Node.root(ndim)]
    for node in chosen:
        kept[node.leaves(depth)] = True
    return Selection(values, kept.astype(float), packets)


def _score_tree(pieces: Array, depth: int, options: BandOptions) -> dict[Node, float]:
    """Score one node at a time, depth first."""
    coefficients = options.packets.analyse(pieces, options.ndim, depth)

    def score(node: Node) -> float:
        return ESTIMATORS[options.dependence](coefficients(node).reshape(len(pieces), -1))

    root = Node.root(options.ndim)
    values, waiting = {root: score(root)}, [root] if depth else []
    while waiting:
        node = waiting.pop()
        scores = [score(child) for child in node.children]
        values.update(zip(node.children, scores, strict=True))
        pays = node == root or max(scores) > _CONTRAST * min(scores)
        if node.level + 1 < depth and (pays or options.level != "auto"):
            waiting += node.children
    return values
