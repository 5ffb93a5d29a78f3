"""The weights of a sub-band fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.data.linalg import Array
from ..core.sdica.arrays import SubbandDecomposition
from .solver import finish, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from mne.preprocessing import ICA

_WEIGHT, _DROPPED = "#6baed6", "#d62728"
_DECADES = 5


def plot_bands(
    result: "ICA | SubbandDecomposition", *, axes: "Axes | None" = None, show: bool = True
) -> "Figure":
    """Plot the weight that each band had in a fit, and mark the bands that were left out.

    Time series also get a line for the bands' dependence. Pictures get a map.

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

    Examples
    --------
    >>> from mne_thinica import subband_ica
    >>> result = subband_ica(np.random.default_rng(0).laplace(size=(3, 5000)))
    >>> figure = plot_bands(result, show=False)
    """
    if isinstance(result, SubbandDecomposition):
        bands, unit = result.bands, "cycles/sample"
    else:
        bands, unit = result.bands_, "Hz"
    if bands["fmin"].ndim == 1:
        panel = new_axes(axes, (8, 3.4))
        handles = _draw_spectrum(panel, bands, unit)
    else:
        panel = new_axes(axes, (5.6, 4.8))
        handles = _draw_map(panel, bands)
    panel.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
    return finish(panel, show)


def _draw_spectrum(axes: "Axes", bands: Array, unit: str) -> list[Any]:
    edges = np.r_[bands["fmin"], bands["fmax"][-1]]
    handles = [
        axes.stairs(bands["weight"], edges, fill=True, color=_WEIGHT, label="Weight"),
        axes.stairs(1.05 * ~bands["kept"], edges, fill=True, color=_DROPPED, label="Left out"),
    ]
    handles[1].set(alpha=0.2, linewidth=0)
    axes.set(xlabel=f"Frequency ({unit})", ylabel="Weight", xlim=edges[[0, -1]], ylim=(0, 1.05))
    if top := bands["dependence"].max():
        twin, values = axes.twinx(), np.maximum(bands["dependence"], top / 10**_DECADES)
        handles.append(twin.stairs(values, edges, baseline=None, color="k", label="Dependence"))
        twin.set(ylabel="Dependence", yscale="log")
    return handles


def _draw_map(axes: "Axes", bands: Array) -> list[Any]:
    from matplotlib.collections import PatchCollection
    from matplotlib.patches import Patch, Rectangle

    boxes = np.c_[bands["fmin"][:, ::-1], (bands["fmax"] - bands["fmin"])[:, ::-1]]
    leaves = PatchCollection([Rectangle(box[:2], *box[2:]) for box in boxes], cmap="Blues")
    leaves.set(array=bands["weight"], clim=(0, 1))
    axes.add_collection(leaves)
    style: dict[str, Any] = {"fill": False, "edgecolor": _DROPPED, "hatch": "////", "linewidth": 0}
    for box in boxes[~bands["kept"]]:
        axes.add_patch(Rectangle(box[:2], *box[2:], **style))
    axes.set(xlabel="Across (cycles/pixel)", ylabel="Down (cycles/pixel)")
    axes.set(xlim=(0, 0.5), ylim=(0, 0.5), aspect="equal")
    axes.figure.colorbar(leaves, ax=axes, label="Weight")
    return [Patch(label="Left out", **style)]
