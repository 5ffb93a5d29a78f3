"""Dipoles in three views of a spherical head."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..core.data.linalg import unit_rows
from ..dipoles.fitting import BRAIN, Dipoles
from .pictures import MUTED, SHADE, add_axes, as_svg, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each view's axes in head coordinates, the words at its two sides, and where its nose points.
_VIEWS = {
    "From above": ([0, 1], ("left", "right"), 1j),
    "From the right": ([1, 2], ("back", "front"), np.exp(-0.45j)),
    "From behind": ([0, 2], ("left", "right"), np.nan),
}
_SPACING = 2.4  # radii of the head, between the views
_STALK = 0.17  # radii
_NOSE = np.array([np.exp(-0.13j), 1.12, np.exp(0.13j)])
_PICTURE = (900, 310)  # pixels


def draw_dipoles(axes: "Axes", dipoles: Dipoles, picks: Sequence[int]) -> None:
    """Draw each picked dipole as a dot with its number, and a line along its moment."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    places = (dipoles.positions[picks] - dipoles.centre) / dipoles.radius
    stalks = np.stack([places, places + _STALK * unit_rows(dipoles.moments[picks])], axis=1)
    colours = colormaps["Dark2"](np.arange(len(places)) % 8)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 100))
    for index, (title, (plane, sides, nose)) in enumerate(_VIEWS.items()):
        shift = index * _SPACING
        outline = shift + np.r_[circle, np.nan, nose * _NOSE]
        axes.fill(shift + BRAIN * circle.real, BRAIN * circle.imag, color=SHADE, zorder=0)
        axes.plot(outline.real, outline.imag, color=MUTED, lw=1, zorder=0)
        axes.text(shift, 1.2, title, ha="center", color=MUTED)
        for side, word in zip((-0.9, 0.9), sides, strict=True):
            axes.text(shift + side, -0.95, word, ha="center", color=MUTED)
        lines = stalks[..., plane] + [shift, 0]
        axes.add_collection(LineCollection(list(lines), colors=colours, lw=2, zorder=1))
        x, y = lines[:, 0].T
        axes.scatter(x, y, s=150, c=colours, edgecolors="w", linewidths=0.5, zorder=2)
        for pick, (left, up) in zip(picks, lines[:, 0], strict=True):
            axes.text(left, up, str(pick), ha="center", va="center_baseline", color="w", size=7.5)
    axes.set(xlim=(-_SPACING / 2, 2.5 * _SPACING), ylim=(-1.1, 1.35), aspect="equal")
    axes.set_axis_off()


def dipoles_picture(dipoles: Dipoles, picks: Sequence[int]) -> str:
    """Return the address of that picture, for a page."""
    figure = new_figure(*_PICTURE)
    draw_dipoles(add_axes(figure, 0, 0, *_PICTURE), dipoles, picks)
    return as_svg(figure)
