"""What a map says about where its source lies, for any reference and for bipolar pairs."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any

import mne
import numpy as np

from ..adapters.positions import HEAD_CENTRE, own_positions, template_electrodes, template_positions
from ..core.data.linalg import Array, unit_rows

# Seen from the head's centre, where each field peaks on the right; the left is its mirror image.
_EYE, _TEMPLE = np.array([0.35, 0.87, -0.35]), np.array([0.7, 0.62, -0.35])
_REACHES = (0.5, 0.22, 0.3, 0.4, 0.65, 0.9)  # radians over which a field falls to 1 / e
# Sources in the frontal brain: how far to the side and how high they peak, and their reach.
_BRAIN = list(product((0.0, 0.5), (0.0, 0.35, 0.8, 1.5), (0.5, 0.75, 1.1)))
_FRONTAL = [(_EYE, reach * power**0.7, power) for power in (1, 2) for reach in _REACHES]
_FRONTAL += [(np.array([side, 1, height]), reach, 2) for side, height, reach in _BRAIN]
_ROWS = [["Fp1", "Fp2"], ["F3", "Fz", "F4"], ["P3", "Pz", "P4", "O1", "O2"]]
_LEAST_ELECTRODES, _ENOUGH_ELECTRODES = 4, 8
_DISCOUNT = 0.6
_LEAST_FOR_SPREAD = 6
_SMOOTHNESS = 6.0
_NEIGHBOURS = 5  # of a Laplacian
_DEPTH = 0.45  # by which each spherical harmonic of a cortical field is weaker than the last


def _fields(directions: Array, sources: Sequence[tuple[Any, float, int]], sign: int = 1) -> Array:
    """Return the field of each source on the right, and its mirror image with this sign.

    A source is a pole, a reach, and the power of the distance by which the field falls off.
    """
    poles, reaches, powers = (np.array(column) for column in zip(*sources, strict=True))
    right, left = (
        np.exp(-((np.arccos(np.clip(directions @ unit_rows(one).T, -1, 1)) / reaches) ** powers)).T
        for one in (poles, poles * [-1, 1, 1])
    )
    return right + sign * left


class Geometry:
    """The directions of the sensors, and the fields that model sources give at them.

    Only the channels in ``is_used`` count. A template stands in for missing positions.
    """

    def __init__(self, info: mne.Info, is_used: Array) -> None:
        self.names, types = info.ch_names, np.array(info.get_channel_types())
        named = template_positions(info)
        places = np.where(np.isfinite(named), named, own_positions(info))
        is_meg = np.isin(types, ["mag", "grad"])
        if is_meg.any() and info["dev_head_t"] is not None:
            places[is_meg] = mne.transforms.apply_trans(info["dev_head_t"], places[is_meg])
        is_placed = np.isfinite(places).all(axis=1) & is_used
        self.directions = unit_rows(places - HEAD_CENTRE)
        self._is_named, self._is_laplacian = np.isfinite(named[:, 0]), "csd" in types
        self.eeg = np.flatnonzero(is_placed & np.isin(types, ["eeg", "csd"]))
        self.meg = np.flatnonzero(is_placed & is_meg)
        nearness = _fields(self.directions[self.meg], _FRONTAL[:1])[0]
        self.frontal_meg = self.meg[np.argsort(-nearness)[: len(self.meg) // 4]]
        self.posterior = np.flatnonzero(is_placed & (self.directions[:, 1] < -0.55))

    @property
    def has_electrodes(self) -> bool:
        """Whether enough electrodes are placed to judge a map by."""
        return len(self.eeg) >= _LEAST_ELECTRODES

    @property
    def has_helmet(self) -> bool:
        """Whether enough MEG sensors are."""
        return len(self.meg) >= _ENOUGH_ELECTRODES

    @cached_property
    def _derivation(self) -> tuple[Array, Array]:
        """The directions of the electrodes, and the matrix that makes the channels of them."""
        sites, count = list(self.directions[self.eeg]), len(self.eeg)
        matrix = np.eye(count, 2 * count)
        for row, index in enumerate(self.eeg):
            if self._is_named[index] and len(ends := template_electrodes(self.names[index])) == 2:
                sites[row], second = unit_rows(np.array(ends) - HEAD_CENTRE)
                matrix[row, len(sites)] = -1
                sites.append(second)
        if self._is_laplacian:
            nearest = np.argsort(-self.directions[self.eeg] @ self.directions[self.eeg].T)[
                :, 1 : _NEIGHBOURS + 1
            ]
            np.put_along_axis(matrix, nearest, -1 / nearest.shape[1], axis=1)
        matrix = matrix[:, : len(sites)]
        return np.array(sites), matrix - matrix.mean(axis=0)  # no reference changes the result

    @cached_property
    def _frontal(self) -> Array:
        sites, matrix = self._derivation
        return unit_rows(_fields(sites, _FRONTAL) @ matrix.T)

    @cached_property
    def _sideways(self) -> Array:
        sites, matrix = self._derivation
        return unit_rows(_fields(sites, [(_TEMPLE, reach, 1) for reach in _REACHES], -1) @ matrix.T)

    @cached_property
    def cortical(self) -> Array:
        """The covariance between the placed electrodes of fields as smooth as the cortex gives."""
        covariance = np.zeros((len(self.directions),) * 2)
        if self.has_electrodes:
            sites, matrix = self._derivation
            smooth = matrix @ (1 - 2 * _DEPTH * sites @ sites.T + _DEPTH**2) ** -0.5 @ matrix.T
            covariance[np.ix_(self.eeg, self.eeg)] = smooth / (np.median(smooth.diagonal()) + 1e-12)
        return covariance

    def template(self, *, sideways: bool) -> Array:
        """Return a rough map of both eyes, as they move sideways or else up."""
        pattern = np.zeros(len(self.directions))
        pattern[self.eeg] = (self._sideways if sideways else self._frontal)[0]
        return pattern

    def sideways_fit(self, pattern: Array) -> float:
        """Return the correlation of a map with that of a sideways glance."""
        shape, fields = self._apart(pattern, self._sideways, self._frontal[0])
        return float(abs(fields @ shape).max())

    def _apart(self, pattern: Array, fields: Array, other: Array) -> list[Array]:
        """Discount the eyes' other direction, seldom quite absent, in a map and its models."""
        share = _DISCOUNT * (len(self.eeg) >= _ENOUGH_ELECTRODES)
        return [
            unit_rows(one - share * np.multiply.outer(one @ other, other))
            for one in (self._shape(pattern), fields)
        ]

    def frontal_fit(self, pattern: Array) -> dict[str, float]:
        """Return how well a symmetric frontal source explains a map, and how far back it reaches.

        The second is its size at F3, Fz and F4 over that at Fp1 and Fp2, against the back of the
        head. Electrodes that the montage lacks are filled in from the source that fits best.
        """
        shape, fields = self._apart(pattern, self._frontal, self._sideways[0])
        fits = fields @ shape
        best = abs(fits).argmax()
        if len(self.eeg) < _LEAST_FOR_SPREAD:
            return {"map_fit": abs(fits[best])}
        sites, matrix = self._derivation
        model = _fields(np.vstack([sites, *_rows()]), [_FRONTAL[best]])[0]
        seen = matrix @ model[: len(sites)]
        gain = seen @ self._shape(pattern) / (seen @ seen)
        rows = gain * model[len(sites) :] + self._interpolation @ (
            self._shape(pattern) - gain * seen
        )
        ends = np.cumsum([len(row) for row in _ROWS])[:-1]
        forehead, frontal, back = (row.mean() * np.sign(gain) for row in np.split(rows, ends))
        spread = (frontal - back) / max(forehead - back, (frontal - back) / 2, 1e-300)
        return {"map_fit": abs(fits[best]), "spread": max(spread, -1)}

    @cached_property
    def _interpolation(self) -> Array:
        """The matrix that takes the channels to the electrodes of ``_ROWS``, for a smooth field."""
        sites, matrix = self._derivation
        between, towards = (
            np.exp(_SMOOTHNESS * (one @ sites.T - 1)) for one in (sites, np.vstack(_rows()))
        )
        covariance = matrix @ between @ matrix.T + 0.01 * np.eye(len(matrix))
        return np.linalg.solve(covariance, matrix @ towards.T).T

    def near_eyes(self, pattern: Array) -> float:
        """Return the share of an MEG field on the quarter of the sensors nearest the eyes."""
        return float(
            (pattern[self.frontal_meg] ** 2).sum() / max((pattern[self.meg] ** 2).sum(), 1e-300)
        )

    def _shape(self, pattern: Array) -> Array:
        return unit_rows(pattern[self.eeg] - pattern[self.eeg].mean())


@cache
def _rows() -> list[Array]:
    """Return the directions of the electrodes in ``_ROWS``."""
    return [
        unit_rows(np.array([template_electrodes(name)[0] for name in row]) - HEAD_CENTRE)
        for row in _ROWS
    ]
