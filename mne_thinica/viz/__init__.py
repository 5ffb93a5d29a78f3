"""The figures that MNE does not draw."""

from .bands import plot_bands
from .solver import plot_contrast, plot_convergence

__all__ = ["plot_bands", "plot_contrast", "plot_convergence"]
