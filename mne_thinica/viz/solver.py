"""Plots of the solver's progress and of its scores, for an estimator or a Decomposition."""

from typing import Any

import numpy as np


def new_axes(axes: Any, size: tuple[float, float] = (6, 3.2)) -> Any:
    """Return the given axes, or those of a new figure."""
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1] if axes is None else axes


def finish(axes: Any, show: bool) -> Any:
    """Show the figure if that is asked and possible, and return it."""
    import matplotlib.pyplot as plt

    axes.spines[["top", "right"]].set_visible(False)
    if show and plt.get_backend().lower() != "agg":
        plt.show()
    return axes.figure


def _field(result: Any, name: str) -> Any:
    return getattr(result, name) if hasattr(result, name) else getattr(result, f"{name}_")


def plot_convergence(result: Any, *, axes: Any = None, show: bool = True) -> Any:
    """Plot the total contrast of a fitted estimator or a Decomposition at each iteration."""
    history = _field(result, "history")
    state = "Converged" if _field(result, "converged") else "Not converged"
    axes = new_axes(axes)
    axes.plot(history, marker="o", markersize=3)
    axes.set(xlabel="Iteration", ylabel="Total contrast")
    axes.set_title(f"{state} at iteration {len(history) - 1}")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    return finish(axes, show)


def plot_contrast(result: Any, *, axes: Any = None, show: bool = True) -> Any:
    """Plot the contrast scores of a fitted estimator or a Decomposition, highest first."""
    scores = _field(result, "scores")
    order = np.argsort(-scores, kind="stable")
    labels = {i: label for label, found in getattr(result, "labels_", {}).items() for i in found}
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
