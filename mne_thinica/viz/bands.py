"""The tree of a sub-band fit."""

from typing import Any

import numpy as np

from .solver import finish, new_axes

_DROPPED = "#d62728"
_DECADES = 4


def plot_bands(result: Any, *, axes: Any = None, show: bool = True) -> Any:
    """Plot each node's dependence against frequency, and mark the bands that were dropped.

    Time series get a row for each level of the tree, and pictures a map of the leaves.

    Parameters
    ----------
    result : SubbandICA | SubbandDecomposition
        The fit.
    axes : matplotlib.axes.Axes | None
        Where to draw; by default in a new figure.
    show : bool
        Whether to show the figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    from matplotlib.collections import PatchCollection
    from matplotlib.colors import LogNorm
    from matplotlib.patches import Patch, Rectangle

    tree, unit = (
        (result.tree_, "Hz") if hasattr(result, "tree_") else (result.tree, "cycles/sample")
    )
    low, high, depth = tree["fmin"], tree["fmax"], tree["level"].max()
    styles: dict[bool, dict[str, Any]]
    if low.ndim == 1:
        axes = new_axes(axes, (8, 3.8))
        boxes = np.c_[low, tree["level"] - 0.5, high - low, np.ones(len(tree))]
        # The choice runs as a strip under the tree, where even the narrowest band shows.
        marks = np.c_[low, np.full(len(tree), depth + 0.7), high - low, np.full(len(tree), 0.5)]
        styles = {True: {"facecolor": "0.8"}, False: {"facecolor": _DROPPED}}
        axes.set(xlabel=f"Frequency ({unit})", ylabel="Level", ylim=(depth + 1.3, -0.5))
        axes.set_yticks(range(depth + 1))
    else:
        axes = new_axes(axes, (5.6, 4.8))
        boxes = marks = np.c_[low[:, ::-1], (high - low)[:, ::-1]]  # leaves come last, so on top
        styles = {False: {"facecolor": "none", "edgecolor": _DROPPED, "hatch": "////"}}
        axes.set(xlabel="Across (cycles/pixel)", ylabel="Down (cycles/pixel)")
        axes.set(ylim=(0, high.max()), aspect="equal")
    top = tree["dependence"].max() or 1.0
    values = np.maximum(tree["dependence"], top / 10**_DECADES)
    nodes = PatchCollection(
        [Rectangle(box[:2], *box[2:]) for box in boxes],
        cmap="Blues",
        norm=LogNorm(min(values.min(), top / 10), top),
        edgecolor="0.5",
        linewidth=0.3,
    )
    nodes.set_array(values)
    axes.add_collection(nodes)
    for is_kept, style in styles.items():
        for box in marks[tree["leaf"] & (tree["kept"] == is_kept)]:
            axes.add_patch(Rectangle(box[:2], *box[2:], **style))
    legend = [Patch(label="kept" if key else "dropped", **style) for key, style in styles.items()]
    axes.legend(handles=legend, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    axes.set_xlim(0, high.max())
    axes.figure.colorbar(nodes, ax=axes, label="Dependence")
    return finish(axes, show)
