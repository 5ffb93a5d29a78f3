"""Charts of data before and after a cleaning, and of the spans in which something happened."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..core.data.linalg import Array
from ..removal.inspection import ALPHA
from .pictures import AFTER, BEFORE, MUTED, SHADE, add_axes, as_bitmap, as_svg, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDE = 800
_FAINT_CHANNELS = 12
_AVERAGE_POINTS = 125
_MARK_SHARE = 0.12  # of the width, which an annotation's name needs
_LETTERS = 12
_LAST_LETTER = "\u04ff"  # Matplotlib's font has Latin, Greek and Cyrillic


def draw_average(times: Array, before: Array, after: Array, unit: str) -> str:
    """Draw smooth averages: the first channel in bold, and a spread of the others faintly."""
    figure, axes = _small_chart()
    thinned = slice(None, None, max(len(times) // _AVERAGE_POINTS, 1))
    times, before, after = times[thinned], before[:, thinned], after[:, thinned]
    step = -(-len(before) // _FAINT_CHANNELS)
    for data, color in ((before, BEFORE), (after, AFTER)):
        axes.plot(*_joined(times, data[1::step]), color=color, lw=0.7, alpha=0.4)
        axes.plot(times, data[0], color=color, lw=1.7, zorder=3)
    axes.set(xlabel="s", ylabel=unit)
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return as_svg(figure)


def draw_spectra(freqs: Array, power: Array, unit: str) -> str:
    """Draw the power before and after, of shape (2, n_freqs)."""
    figure, axes = _small_chart()
    levels = 10 * np.log10(np.maximum(power, 1e-7 * power.max()))
    for level, color in zip(levels, (BEFORE, AFTER), strict=True):
        axes.plot(freqs, level, color=color, lw=1.5)
    frequency_axis(axes, freqs)
    axes.set(xlabel="Hz", ylabel=f"dB re 1 {f'({unit})' if '/' in unit else unit}²/Hz")
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    return as_svg(figure)


def frequency_axis(axes: "Axes", freqs: Array) -> None:
    """Make the horizontal axis logarithmic, and shade the alpha band."""
    ticks = [1, 3, 10, 30, 100]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()
    axes.axvspan(*ALPHA, color=SHADE, zorder=0)
    axes.set_xlim(freqs[0], max(freqs[-1], 1.1 * freqs[0]))


def draw_traces(
    times: Array,
    before: Array,
    after: Array,
    gap: float,
    names: Sequence[str],
    marks: Sequence[tuple[float, str]],
) -> str:
    """Draw channels one above the other and ``gap`` apart, with named marks in time."""
    figure = new_figure(_WIDE, 238, sharpness=2)
    axes = add_axes(figure, 84, 30, _WIDE - 96, 204)
    offsets = -gap * np.arange(len(names))
    for data, color in ((before, BEFORE), (after, AFTER)):
        axes.plot(*_joined(times, data + offsets[:, np.newaxis]), color=color, lw=0.9)
    axes.set_yticks(offsets, [_brief(name) for name in names])
    axes.set_xlabel("s")
    last = -np.inf
    for onset, description in marks:
        if onset - last > _MARK_SHARE * np.ptp(times):
            last = onset
            axes.axvline(onset, color=MUTED, lw=0.8, ls=":")
            place = axes.get_xaxis_transform()
            axes.text(onset, 1, f" {_brief(description)}", va="top", transform=place)
    # As vectors the traces are several times larger, but only a browser has every script's letters.
    if max("".join([*names, *(description for _, description in marks), " "])) > _LAST_LETTER:
        return as_svg(figure)
    figure.canvas.draw()
    return as_bitmap(figure)


def draw_spans(spans: Mapping[str, Array], length: float, unit: str) -> str:
    """Draw a row of bars for each kind of span, given as (onset, duration)."""
    height = 16 * len(spans)
    figure = new_figure(_WIDE, height + 34)
    axes = add_axes(figure, 154, 30, _WIDE - 166, height)
    for row, bars in enumerate(spans.values()):
        # The edge keeps the briefest span visible.
        axes.broken_barh(bars.tolist(), (row - 0.3, 0.6), color=BEFORE, lw=1)
    axes.set_yticks(range(len(spans)), [_brief(name, 2 * _LETTERS) for name in spans])
    axes.set(xlim=(0, length), ylim=(len(spans) - 0.5, -0.5), xlabel=unit)
    return as_svg(figure)


def _small_chart() -> tuple["Figure", "Axes"]:
    figure = new_figure(266, 162)
    return figure, add_axes(figure, 54, 30, 202, 128)


def _joined(times: Array, curves: Array) -> tuple[Array, Array]:
    """Join curves into one line with breaks, which draws much faster than many."""
    breaks = np.full((len(curves), 1), np.nan)
    return np.tile(np.r_[times, np.nan], len(curves)), np.hstack([curves, breaks]).ravel()


def _brief(name: str, most: int = _LETTERS) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= most else f"{name[: most - 1]}…"
