"""Telling a burst from the background in time-frequency tiles, by a multichannel Wiener filter.

Bursts are sought in a slow band (movement, pops) and in a fast one (muscle), and not between them,
where rhythms wax and wane. A burst's covariance is a few maps plus noise in single sensors. It is
fitted in the band that shows it, and then scaled to each narrower band of the same frame. Muscles
do not move, so their maps are learnt from all bursts together, which shows the weak ones too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation

from ..data.linalg import Array, eigen_rows, unit_rows


class _Kind(NamedTuple):
    """A kind of burst. The limits are in times the usual power of a frame's strongest direction."""

    sought_in: tuple[float, float]  # Hz
    removed_from: float  # Hz
    least_power: float
    least_map_power: float
    is_muscle: bool  # whose maps recur, and share a spectrum with its noise in single sensors


_KINDS = (_Kind((0, 8), 0, 6.0, 1.5, False), _Kind((20, 100), 13, 4.0, 2.5, True))
_FLANK = 0.5  # of the least power, for the frames beside a burst
_EDGES = (0, 4, 8, 10, 13, 20, 32, 50, 100, 200, 400, 800)  # of the tiles, in Hz
_LOADING = 3e-3  # of the mean variance, added to each covariance
_NULL = 1e-6  # of the mean variance, under which a direction is missing from the data
_SENSOR_EXCESS = 3.0  # times the usual power of what the other sensors do not predict
_TILE_EXCESS = 4.0  # over the root of a tile's size: what chance adds to its relative power
_RECURRING = 1.5  # times what chance gives: the power of a map in all bursts together
_LOUDEST = 10.0  # times the least power, over which a burst counts no more in that
_FEWEST_COSINES = 4
_TILES_AT_ONCE = 32


def strongest_power(tiles: Array) -> Array:
    """Return about the largest eigenvalue of each tile's covariance, by power iterations."""
    loudest = np.square(tiles).sum(axis=1).argmax(axis=1)
    direction = tiles[np.arange(len(tiles)), :, loudest]
    for _ in range(3):
        course = unit_rows((unit_rows(direction)[:, np.newaxis] @ tiles)[:, 0])
        direction = (tiles @ course[..., np.newaxis])[..., 0]
    return np.square(direction).sum(axis=1) / tiles.shape[2]


def _votes(powers: Array) -> Array:
    """Return weights with which a loud frame counts for less than a usual one."""
    usual = np.median(powers)
    return (usual / np.maximum(powers, usual)) ** 2


def _covariance(tiles: Array, weights: Array) -> Array:
    total = np.zeros((tiles.shape[1],) * 2)
    gains = np.sqrt(weights, dtype=np.float32)[:, np.newaxis, np.newaxis]
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        part = slice(first, first + _TILES_AT_ONCE)
        rows = (tiles[part] * gains[part]).swapaxes(0, 1).reshape(len(total), -1)
        total += rows @ rows.T
    return total / (weights.sum() * tiles.shape[2])


@dataclass(frozen=True)
class _Band:
    """The background in some of a frame's cosines."""

    cosines: slice
    covariance: Array
    whitener: Array

    @classmethod
    def fit(cls, cosines: slice, tiles: Array, weights: Array) -> "_Band":
        covariance = _covariance(tiles, weights)
        # With few samples for its size, a covariance has directions that are quiet by chance.
        scarcity = 2 * len(covariance) / (weights.sum() * tiles.shape[2])
        loading = (_LOADING + 0.1 * min(scarcity, 1) ** 2) * covariance.diagonal().mean()
        covariance += max(loading, 1e-20) * np.eye(len(covariance))
        return cls(cosines, covariance, np.linalg.inv(np.linalg.cholesky(covariance)))

    def power(self, tiles: Array) -> Array:
        return strongest_power(self.whitener.astype(np.float32) @ tiles)


@dataclass(frozen=True)
class _Search:
    """A wide band in which bursts are sought, with its spectrum flattened by ``gains``.

    The rows of ``known`` are the directions of the whitened band in which bursts recur.
    """

    kind: _Kind
    band: _Band
    gains: Array
    usual: float
    first_cosine: int
    known: Array

    def tiles(self, frames: Array) -> Array:
        return frames[..., self.band.cosines] * self.gains

    def fit_burst(self, tile: Array, sensors: Array) -> tuple[Array, Array]:
        """Return the covariance of a burst's maps, and that of its noise in single sensors.

        The two are fitted in turn, the sensors first: a map that is read off a few samples takes
        the brain activity with the same time course along, and a sensor's own direction does not.
        """
        n_cosines, known = tile.shape[1], self._known_part(tile)
        background = self.band.covariance + known
        precision = np.linalg.inv(background)
        variances, rest, n_maps = np.zeros(sensors.shape[1]), tile, 0
        for _ in range(2):
            filters = sensors.T @ precision
            expected = np.maximum(np.vecdot(filters, sensors.T), 1e-30)
            excess = np.square(filters @ rest).sum(axis=1) / (n_cosines - n_maps) / expected
            # Neighbours all claim the same excess, so each starts with a part. Then MacKay's rule.
            start = np.where(excess > _SENSOR_EXCESS, (excess - 1) / expected / 4, 0)
            variances = np.where(variances > 0, variances * excess, start)
            noise = (sensors * variances) @ sensors.T
            whitener = np.linalg.inv(np.linalg.cholesky(background + noise))
            precision = whitener.T @ whitener
            powers, courses = _courses(whitener @ tile, self.kind.least_map_power * self.usual)
            maps, n_maps = tile @ courses.T, len(powers)
            rest = tile - maps @ courses
        return known + (maps * (1 - self.usual / powers)) @ maps.T / n_cosines, noise

    def _known_part(self, tile: Array) -> Array:
        """Return the covariance that a tile has in the maps of the recording's other bursts."""
        outputs = self.known @ self.band.whitener @ tile
        powers, rows = eigen_rows(outputs @ outputs.T / tile.shape[1])
        maps = self.band.covariance @ (rows @ self.known @ self.band.whitener).T
        return (maps * (powers - 1).clip(0)) @ maps.T


def _recurring_maps(band: _Band, tiles: Array, heights: Array) -> Array:
    """Return the white directions in which the bursts together exceed the background."""
    if not (is_burst := heights > 1).any():
        return np.empty((0, tiles.shape[1]))
    weights = np.minimum(_LOUDEST / heights[is_burst], 1)
    pooled = band.whitener @ _covariance(tiles[is_burst], weights) @ band.whitener.T
    powers, rows = eigen_rows(pooled)
    chance = (1 + (len(pooled) / weights.sum() / tiles.shape[2]) ** 0.5) ** 2
    return rows[powers > _RECURRING * chance * max(np.median(powers), 1)]


def _courses(tile: Array, least: float) -> tuple[Array, Array]:
    """Return the principal powers over ``least`` and their courses, half of all at most."""
    is_wide = tile.shape[1] > len(tile)
    powers, rows = eigen_rows((tile @ tile.T if is_wide else tile.T @ tile) / tile.shape[1])
    count = min((powers > least).sum(), tile.shape[1] // 2)
    return powers[:count], unit_rows(rows[:count] @ tile) if is_wide else rows[:count]


@dataclass(frozen=True)
class Background:
    """A recording's usual activity in each band, against which bursts are measured.

    Attributes
    ----------
    basis : array, shape (rank, n_sensors)
        Orthonormal rows that span the data. Whatever is removed lies in them too, so a reference
        or a projection stays as it is.
    """

    basis: Array
    searches: list[_Search]
    bands: list[_Band]

    @classmethod
    def fit(cls, frames: Array, resolution: float) -> "Background":
        """Learn from cosines of shape (n_frames, n_sensors, n), which lie ``resolution`` Hz apart.

        Most frames must be free of bursts.
        """

        def cosines(low: float, high: float) -> slice:
            return slice(*(min(round(edge / resolution), frames.shape[2]) for edge in (low, high)))

        variances, basis = eigen_rows(_covariance(frames, _votes(np.vecdot(frames, frames).sum(1))))
        is_present = variances > _NULL * variances.mean()
        basis = np.eye(len(basis)) if is_present.all() else basis[is_present]
        frames = _reduced(frames, basis)
        searches, weights = [], np.ones(len(frames))
        for kind in _KINDS:
            sought = cosines(*kind.sought_in)
            tiles = frames[..., sought]
            if sought.start and tiles.shape[2] < _FEWEST_COSINES:
                continue
            spectrum = np.median(np.square(tiles).mean(axis=1), axis=0)
            # The floor keeps a filter's stop band from counting.
            gains = np.maximum(spectrum, 0.01 * spectrum[:_FEWEST_COSINES].max()) ** -0.5
            tiles = tiles * gains
            powers = np.square(tiles).sum(axis=(1, 2))
            for _ in range(3):
                band = _Band.fit(sought, tiles, _votes(powers))
                powers = band.power(tiles)
            weights = np.minimum(weights, _votes(powers))
            usual, first = float(np.median(powers)), cosines(0, kind.removed_from).stop
            heights = powers / usual / kind.least_power
            known = _recurring_maps(band, tiles, heights * kind.is_muscle)
            searches.append(_Search(kind, band, gains, usual, first, known))
        parts = [cosines(*edges) for edges in pairwise([*_EDGES, 1e9])]
        bands = [_Band.fit(p, frames[..., p], weights) for p in parts if p.stop > p.start]
        return cls(basis, searches, bands)

    def bursts(self, frames: Array) -> Iterator[tuple[int, Array, float]]:
        """Yield each burst's frame, its cosines, and the share of the background lost with it."""
        frames = _reduced(frames, self.basis)
        found = []
        for search in self.searches:
            heights = (
                search.band.power(search.tiles(frames)) / search.usual / search.kind.least_power
            )
            found.append(binary_propagation(heights > 1, mask=heights > _FLANK))
        for index in np.flatnonzero(np.any(found, axis=0)).tolist():
            frame, shapes = frames[index].astype(float), []
            for search, is_burst in zip(self.searches, found, strict=True):
                if is_burst[index]:
                    maps, noise = search.fit_burst(search.tiles(frame), self.basis)
                    parts = [maps + noise] if search.kind.is_muscle else [maps, noise]
                    shapes += [(search.first_cosine, part) for part in parts if part.any()]
            burst, lost = self._wiener(frame, shapes)
            if burst.any():
                yield index, self.basis.T @ burst, lost

    def _wiener(self, frame: Array, shapes: list[tuple[int, Array]]) -> tuple[Array, float]:
        """Return the expected burst in a frame, and the share of the background that it hides."""
        burst, lost, total = np.zeros_like(frame), 0.0, 0.0
        for band in self.bands:
            tile, covariance = frame[:, band.cosines], np.zeros_like(band.covariance)
            white, size = band.whitener @ tile, tile.shape[1]
            for first_cosine, shape in shapes:
                if band.cosines.start >= first_cosine:
                    seen = band.whitener @ shape @ band.whitener.T
                    excess = np.vdot(seen @ white, white) / size / seen.trace() - 1
                    if excess > _TILE_EXCESS / size**0.5:
                        covariance += excess * seen.trace() / np.vdot(seen, seen) * shape
            total += size * band.covariance.trace()
            if covariance.any():
                gain = np.linalg.solve(band.covariance + covariance, covariance).T
                burst[:, band.cosines] = gain @ tile
                lost += size * np.vdot(gain, band.covariance)
        return burst, lost / total


def _reduced(frames: Array, basis: Array) -> Array:
    return frames if len(basis) == basis.shape[1] else basis.astype(np.float32) @ frames
