"""The figures that MNE does not draw."""

from .solver import plot_contrast, plot_convergence

__all__ = ["plot_contrast", "plot_convergence"]
