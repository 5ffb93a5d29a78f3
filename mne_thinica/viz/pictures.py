"""Matplotlib figures as pictures that a web page holds in itself.

The figures never pass through pyplot, so they open no window and need no closing.
"""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BEFORE, AFTER, MUTED, SHADE = "#e07b1a", "#14508c", "#5a6674", "#eef1f5"

_PIXELS_PER_INCH = 72  # so that a point is one pixel of the page
_STYLE: dict[str, Any] = {
    "axes.edgecolor": "#8893a0",
    "axes.labelcolor": MUTED,
    "axes.labelpad": 2,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0,
    "axes.formatter.useoffset": False,
    "font.size": 10,
    "path.simplify_threshold": 0.4,
    "svg.fonttype": "none",  # the browser has the letters of every script
    "svg.hashsalt": "thinica",
    "text.color": MUTED,
    "text.parse_math": False,
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.major.{name}": 2.5 for axis in "xy" for name in ("size", "pad")},
}


@contextmanager
def page_style() -> Iterator[None]:
    """Draw in the page's own style, whatever the user's is."""
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(width: int, height: int, sharpness: float = 1.5) -> "Figure":
    """Return a figure of so many pixels of the page, each ``sharpness`` pixels of a bitmap."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    inches = width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH
    return FigureCanvasAgg(Figure(inches, sharpness * _PIXELS_PER_INCH)).figure


def add_axes(figure: "Figure", left: float, bottom: float, width: float, height: float) -> "Axes":
    """Place axes in pixels. An automatic layout would draw the figure twice."""
    across, up = figure.get_size_inches() * _PIXELS_PER_INCH
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def as_svg(figure: "Figure") -> str:
    """Draw a figure, and return it as the address of a vector picture."""
    stream = io.BytesIO()
    figure.canvas.print_figure(stream, format="svg", metadata={"Date": None, "Creator": None})
    return _address("svg+xml", stream)


def as_bitmap(figure: "Figure") -> str:
    """Return what has been drawn on a figure's canvas as the address of a bitmap."""
    from PIL import Image, WebPImagePlugin  # or Pillow would load the plugins of all formats

    canvas: Any = figure.canvas
    stream = io.BytesIO()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(stream, WebPImagePlugin.WebPImageFile.format, quality=75, method=0)
    return _address("webp", stream)


def stamper(figure: "Figure") -> Callable[[Iterable["Artist"]], str]:
    """Draw a figure's frames and ticks once, and return a function that adds artists to them.

    That function returns the bitmap. Ticks take most of a figure's time, and a decomposition
    has hundreds of pictures that differ only in their data.
    """
    canvas: Any = figure.canvas
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    def picture(artists: Iterable["Artist"]) -> str:
        canvas.restore_region(background)
        for artist in sorted(artists, key=lambda artist: artist.zorder):
            figure.draw_artist(artist)
        return as_bitmap(figure)

    return picture


def _address(kind: str, stream: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
