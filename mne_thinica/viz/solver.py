"""Plots of the solver's progress and of its scores, for an estimator or a Decomposition."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..artifacts.registry import component_labels
from ..core.tica.decomposition import Decomposition

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from mne.preprocessing import ICA


def new_axes(axes: "Axes | None", size: tuple[float, float] = (6, 3.2)) -> "Axes":
    """Return the given axes, or those of a new figure."""
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1] if axes is None else axes


def finish(axes: "Axes", show: bool) -> "Figure":
    """Show the figure if that is asked and possible, and return it."""
    import matplotlib.pyplot as plt

    axes.spines[["top", "right"]].set_visible(False)
    if show and plt.get_backend().lower() != "agg":
        plt.show()
    return axes.figure.figure  # the whole figure, also of axes in a subfigure


def _field(result: "ICA | Decomposition", name: str) -> Any:
    return getattr(result, name if isinstance(result, Decomposition) else f"{name}_")


def plot_convergence(
    result: "ICA | Decomposition", *, axes: "Axes | None" = None, show: bool = True
) -> "Figure":
    """Plot the total contrast at each iteration of a fit's last stage.

    Parameters
    ----------
    result : ThinICA | SubbandICA | Decomposition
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
    >>> figure = plot_convergence(ThinICA(5).fit(raw))
    """
    history = _field(result, "history")
    state = "Converged" if _field(result, "converged") else "Not converged"
    axes = new_axes(axes)
    axes.plot(history, marker="o", markersize=3)
    axes.set(xlabel="Iteration", ylabel="Total contrast")
    axes.set_title(f"{state} at iteration {len(history) - 1}")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    return finish(axes, show)


def plot_contrast(
    result: "ICA | Decomposition", *, axes: "Axes | None" = None, show: bool = True
) -> "Figure":
    """Plot the components' contrast scores, highest first, with their labels.

    Parameters
    ----------
    result, axes, show
        As for :func:`plot_convergence`.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    Where the scores level off, further components add little:

    >>> figure = plot_contrast(ThinICA(15).fit(raw))
    """
    scores = _field(result, "scores")
    order = np.argsort(-scores, kind="stable")
    labels = component_labels(getattr(result, "labels_", {}))
    axes = new_axes(axes)
    axes.bar(range(len(order)), scores[order], color=["C3" if i in labels else "C0" for i in order])
    for place, index in enumerate(order):
        if index in labels:
            where = place, scores[index]
            axes.annotate(
                f" {labels[index]}", where, ha="center", va="bottom", rotation=90, parse_math=False
            )
    step = -(-len(order) // 24)
    axes.set_xticks(range(0, len(order), step), order[::step])
    axes.set(xlabel="Component, highest score first", ylabel="Contrast")
    axes.margins(y=0.25 if labels else 0.05)
    return finish(axes, show)
