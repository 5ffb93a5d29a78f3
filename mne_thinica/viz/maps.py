"""Thumbnails of many components' maps at once, for a web page."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.interpolate import RBFInterpolator

from ..core.data.linalg import Array
from .charts import path

_PIXELS = 32
_LEAST_SENSORS = 3
_MOST_DOTS = 40
_RIM = 1.85  # radians from the vertex to the outline, unless sensors lie lower
_BLUE_TO_RED = [(20, 70, 135), (100, 165, 205), (247, 247, 247), (230, 130, 100), (140, 12, 37)]
_LEVELS = 63


@dataclass(frozen=True)
class Maps:
    """One channel type's map of every component, in a square from -50 to 50.

    With positions, ``pictures`` are PNG addresses and ``dots`` is the SVG path of the sensors.
    Without, they are SVG paths with a bar for each channel, and ``dots`` is None.
    """

    ch_type: str
    pictures: list[str]
    dots: str | None


def draw_maps(ch_type: str, patterns: Array, directions: Array) -> Maps:
    """Draw patterns of shape (channels, components), given unit vectors to the sensors or NaN."""
    is_placed = np.isfinite(directions).all(axis=1)
    places, groups = np.unique(_flattened(directions[is_placed]), axis=0, return_inverse=True)
    if len(places) < _LEAST_SENSORS:
        return Maps(ch_type, [_bars(pattern) for pattern in _peak_of_one(patterns).T], None)
    members = groups.ravel() == np.arange(len(places))[:, np.newaxis]
    members = members / members.sum(axis=1, keepdims=True)
    # Planar gradiometers come in pairs, whose signs depend on how they are turned.
    placed = patterns[is_placed]
    values = np.sqrt(members @ placed**2) if ch_type == "grad" else members @ placed
    axis = (np.arange(_PIXELS) + 0.5) * 2 / _PIXELS - 1
    grid = np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)
    field = RBFInterpolator(places, _peak_of_one(values), kernel="multiquadric", epsilon=10)(grid)
    levels = np.round((field.clip(-1, 1) + 1) / 2 * (_LEVELS - 1)).astype(np.uint8)
    stops = np.linspace(0, _LEVELS - 1, len(_BLUE_TO_RED))
    colours = [np.interp(range(_LEVELS), stops, part) for part in np.transpose(_BLUE_TO_RED)]
    palette = np.transpose(colours).astype(np.uint8).tobytes()
    dots = "".join(f"M{x:.0f},{y:.0f}h0" for x, y in 50 * places) * (len(places) <= _MOST_DOTS)
    return Maps(ch_type, [_png(picture, palette) for picture in levels.T], dots)


def _flattened(directions: Array) -> Array:
    """Project onto the unit disc, keeping distances from the vertex, with the nose at -y."""
    polar = np.arccos(directions[:, 2].clip(-1, 1))
    azimuth = np.arctan2(directions[:, 1], directions[:, 0])
    radii = polar / max(1.05 * polar.max(initial=0), _RIM)
    return np.column_stack([radii * np.cos(azimuth), -radii * np.sin(azimuth)]).round(3)


def _peak_of_one(patterns: Array) -> Array:
    return patterns / np.maximum(abs(patterns).max(axis=0), np.finfo(float).tiny)


def _bars(pattern: Array) -> str:
    edges = np.repeat(np.linspace(-50, 50, len(pattern) + 1), 2)
    return path(edges, np.r_[0, np.repeat(-45 * pattern, 2), 0])


def _png(levels: Array, palette: bytes) -> str:
    image, stream = Image.frombytes("P", (_PIXELS, _PIXELS), levels.tobytes()), io.BytesIO()
    image.putpalette(palette)
    image.save(stream, "png")
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()
