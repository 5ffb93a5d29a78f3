"""Small pictures of many components: their maps, and their courses, spectra and trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import mne
import numpy as np

from ..core.data.linalg import Array
from .overlays import frequency_axis
from .pictures import AFTER, MUTED, add_axes, new_figure, stamper

if TYPE_CHECKING:
    from matplotlib.artist import Artist

MAP_SIZE = 96
PANEL_WIDTHS = (340, 160, 180, 160)  # pixels, with each panel's margins
_PANEL_HEIGHT = 104
_MOST_SHARP = 24  # components; more are drawn coarser, to keep the page small
_DECIBELS = (-45, 5)
_LEAST_SENSORS = 3
_MOST_DOTS = 40


@dataclass(frozen=True)
class Panels:
    """What is drawn of one component, beside its map.

    Attributes
    ----------
    excerpt : array, shape (n_times,)
        Some seconds of its course.
    peaks : array, shape (n_parts,)
        Its largest magnitude in each part of the recording.
    spectra : array, shape (2, n_freqs)
        The power of the channel where it is largest, and its own power there.
    trials : array, shape (n_events, n_lags)
        Its course around some events.
    """

    excerpt: Array
    peaks: Array
    spectra: Array
    trials: Array


@dataclass(frozen=True)
class PanelAxes:
    """The abscissas of :class:`Panels`, which all components share."""

    times: Array
    parts: Array
    freqs: Array
    lags: Array


def draw_panels(components: Sequence[Panels], shared: PanelAxes) -> Iterator[str]:
    """Draw a row of four panels for each component."""
    sharpness = 1.5 if len(components) <= _MOST_SHARP else 1.0
    figure = new_figure(sum(PANEL_WIDTHS), _PANEL_HEIGHT, sharpness)
    lefts = np.cumsum([0, *PANEL_WIDTHS[:-1]])
    course, overview, spectrum, image = (
        add_axes(figure, left + margin, 17, width - margin - 14, _PANEL_HEIGHT - 20)
        for left, width, margin in zip(lefts, PANEL_WIDTHS, (10, 4, 28, 4), strict=True)
    )
    for axes, x in ((course, shared.times), (overview, shared.parts), (image, shared.lags)):
        axes.set(xlim=(x[0], max(x[-1], x[0] + 1e-3)), ylim=(-1.05, 1.05), yticks=[])
        axes.locator_params(axis="x", nbins=8 if axes is course else 3, steps=[1, 2, 5, 10])
        axes.spines["left"].set_visible(False)
    overview.set_ylim(0, 1.05)
    frequency_axis(spectrum, shared.freqs)
    spectrum.set(ylim=_DECIBELS, yticks=[-40, -20, 0])
    stamp = stamper(figure)
    (excerpt,) = course.plot([], color=AFTER, lw=0.7)
    (peaks,) = overview.plot([], color=AFTER, lw=0.8)
    (channel,) = spectrum.plot([], color="#a9b2bd", lw=2)
    (power,) = spectrum.plot([], color=AFTER, lw=1)
    (mean,) = image.plot([], color="k", lw=1)
    trials = image.imshow(
        [[0]],
        "RdBu_r",
        vmin=-1,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(*image.get_xlim(), *image.get_ylim()),
    )
    for one in components:
        excerpt.set_data(shared.times[: len(one.excerpt)], _scaled(one.excerpt))
        peaks.set_data(shared.parts, _scaled(one.peaks))
        levels = 10 * np.log10(np.maximum(one.spectra / (one.spectra[0].max() or 1), 1e-12))
        channel.set_data(shared.freqs, levels[0])
        power.set_data(shared.freqs, levels[1])
        scaled = _scaled(one.trials, 0.99)
        trials.set_data(scaled)
        mean.set_data(shared.lags, scaled.mean(axis=0))
        yield stamp([excerpt, peaks, channel, power, trials, mean])


def draw_maps(patterns: Array, places: Array, is_paired: bool) -> Iterator[str]:
    """Draw the columns of ``patterns`` on the head, or as bars if too few sensors have a place.

    ``places`` are the sensors' coordinates in the plane, NaN where unknown. Sensors in one place
    are averaged or, if ``is_paired`` as planar gradiometers are, give their RMS.
    """
    figure = new_figure(MAP_SIZE, MAP_SIZE)
    axes = add_axes(figure, 1, 1, MAP_SIZE - 2, MAP_SIZE - 2)
    axes.set_axis_off()
    stamp = stamper(figure)
    if not can_map(places):
        axes.set(xlim=(0, len(patterns)), ylim=(-1.05, 1.05))
        for pattern in patterns.T:
            yield stamp([axes.stairs(_scaled(pattern), fill=True, color=MUTED)])
        return
    is_placed = np.isfinite(places).all(axis=1)
    places, groups = np.unique(places[is_placed].round(4), axis=0, return_inverse=True)
    members = groups.ravel() == np.arange(len(places))[:, np.newaxis]
    members, placed = members / members.sum(axis=1, keepdims=True), patterns[is_placed]
    head: list[Artist] = []  # the outline and the sensors, which the first map leaves for all
    for values in (np.sqrt(members @ placed**2) if is_paired else members @ placed).T:
        image, _ = mne.viz.plot_topomap(
            _scaled(values),
            places,
            sensors=not head and len(places) <= _MOST_DOTS,
            outlines=None if head else "head",
            contours=0,
            res=32,
            cmap="RdBu_r",
            vlim=(-1, 1),
            axes=axes,
            show=False,
        )
        if not head:
            head, rim = [*axes.collections, *axes.lines], image.get_clip_path()
            outline = np.hstack([np.ravel(line.get_xydata()) for line in axes.lines])
            reach = max(image.get_extent()[1], abs(outline).max())
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach), autoscale_on=False)
        image.set_clip_path(rim)
        yield stamp([image, *head])
        image.remove()


def can_map(places: Array) -> bool:
    """Tell whether enough sensors have places of their own for a map."""
    return (
        len(np.unique(places[np.isfinite(places).all(axis=1)].round(4), axis=0)) >= _LEAST_SENSORS
    )


def _scaled(values: Array, quantile: float = 1.0) -> Array:
    return values / (np.quantile(abs(values), quantile) or 1)
