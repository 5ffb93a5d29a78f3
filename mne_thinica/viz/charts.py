"""Line charts as the coordinates of an SVG, which a template draws.

A page of Matplotlib figures takes several times longer to draw than a cleaning takes to run.
"""

from dataclasses import dataclass, field

import numpy as np

from ..core.data.linalg import Array

Ticks = list[tuple[float, str]]


@dataclass
class Chart:
    """Curves, ticks and marks, in pixels from the top left of a plotting area of ``size``."""

    title: str
    remark: str
    size: tuple[int, int]
    x_limits: tuple[float, float]
    y_limits: tuple[float, float]
    x_label: str
    y_label: str
    x_ticks: Ticks = field(default_factory=list)
    y_ticks: Ticks = field(default_factory=list)
    marks: Ticks = field(default_factory=list)
    band: list[float] = field(default_factory=list)
    curves: list[tuple[str, str]] = field(default_factory=list)

    def x(self, values: Array | float) -> Array:
        """Return the pixels of values on the horizontal axis."""
        return _share(values, *self.x_limits) * self.size[0]

    def y(self, values: Array | float) -> Array:
        """Return the pixels of values on the vertical axis."""
        return (1 - _share(values, *self.y_limits)) * self.size[1]

    def draw(self, style: str, x: Array, curves: Array) -> None:
        """Add the rows of ``curves``, in a style that the page's CSS defines."""
        x, curves = _envelope(self.x(x), self.y(np.atleast_2d(curves)), self.size[0])
        self.curves += [(style, path(x, curve)) for curve in curves]


def path(x: Array, y: Array) -> str:
    """Return the SVG path through some points."""
    return "M" + "%.1f,%.1f " * len(x) % tuple(np.c_[x, y].ravel().tolist())


def round_step(least: float) -> float:
    """Return the smallest of 1, 2 and 5 times a power of ten that reaches ``least``."""
    power = 10.0 ** np.floor(np.log10(least))
    return float(next(step * power for step in (1, 2, 5, 10) if step * power >= least))


def round_ticks(low: float, high: float, most: int) -> Ticks:
    """Return round values between two limits, and their labels."""
    step = round_step((high - low) / most or 1)
    values = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step
    return [(value, f"{value + 0:.8g}".replace("-", "−")) for value in values.tolist()]


def padded_limits(values: Array) -> tuple[float, float]:
    """Return limits that leave a little room around the values."""
    low, high = float(values.min()), float(values.max())
    room = 0.05 * (high - low) or 1
    return low - room, high + room


def _share(values: Array | float, low: float, high: float) -> Array:
    return (np.asarray(values) - low) / (high - low or 1)


def _envelope(x: Array, curves: Array, width: int) -> tuple[Array, Array]:
    """Keep the lowest and the highest of the points in each pixel, so that no peak is lost."""
    if len(x) <= 3 * width:
        return x, curves
    firsts = np.unique(x.astype(int), return_index=True)[1]
    ends = [extreme.reduceat(curves, firsts, axis=1) for extreme in (np.minimum, np.maximum)]
    return np.repeat(x[firsts], 2), np.stack(ends, axis=2).reshape(len(curves), -1)
