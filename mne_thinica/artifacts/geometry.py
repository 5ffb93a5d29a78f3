"""Where the sensors lie, and how a recording's own derivation sees the eyes and the cortex."""

from dataclasses import dataclass
from functools import cached_property

import mne
import numpy as np

from ..adapters.names import split_people
from ..adapters.positions import HEAD_CENTRE, named_positions, own_positions, template_electrodes
from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import a_quarter
from .evidence import fitted
from .fields import cortical_sources, potentials

LEAST_PLACED = 8  # sensors, for an MEG field or to be sure that no blinks were missed
_POLES = 0.55  # how far from the ears the front and the back begin, on a head of radius 1
_SPACING = 0.6  # between the electrodes of a bipolar pair, on a head of radius 1
_SMOOTHNESS = 0.45  # by which each spherical harmonic of a cortical field is weaker than the last


def nearness_to_eyes(directions: Array) -> Array:
    """Return the cosine of the angle to the nearer eye."""
    eye = unit_rows(abs(eye_sources(sideways=False)[:, :3]).mean(axis=0)) * [1, 1, -1]
    return np.c_[abs(directions[:, 0]), directions[:, 1:]] @ eye


def eye_sources(*, sideways: bool) -> Array:
    """Return the dipoles that were fitted to people's glances, or to their blinks."""
    return np.array(fitted()["eyes"]["sideways" if sideways else "vertical"])


@dataclass(frozen=True)
class Head:
    """One person's placed EEG channels.

    Attributes
    ----------
    rows : array of int
        The channels.
    sites : array, shape (n_electrodes, 3)
        The direction of each electrode.
    derivation : array, shape (n_rows, n_electrodes)
        What makes the channels of the electrodes, less their mean, so that no reference counts.
    may_be_bipolar : bool
        Whether the names leave open that each channel is its electrode less one behind it.
    """

    rows: Array
    sites: Array
    derivation: Array
    may_be_bipolar: bool

    def _seen(self, sources: Array) -> Array:
        fields = potentials(self.sites, sources)
        if self.may_be_bipolar:
            behind = unit_rows(
                self.sites + _SPACING * unit_rows(self.sites * self.sites[:, 1:2] - [0, 1, 0])
            )
            fields = np.vstack([fields, fields[::3] - potentials(behind, sources[::3])])
        return unit_rows(fields @ self.derivation.T)

    @cached_property
    def eyes(self) -> dict[bool, Array]:
        """The maps that the eyes may have, by whether they move sideways."""
        return {way: self._seen(eye_sources(sideways=way)) for way in (False, True)}

    @cached_property
    def others(self) -> Array:
        """The maps of sources in the frontal cortex, and of a fault in any one electrode."""
        return np.vstack([self._seen(cortical_sources()), unit_rows(self.derivation.T)])


class Geometry:
    """The directions of the channels ``is_used``. A template stands in for missing positions."""

    def __init__(self, info: mne.Info, is_used: Array) -> None:
        types, places, self.heads = np.array(info.get_channel_types()), own_positions(info), []
        is_meg = np.isin(types, ["mag", "grad"])
        if is_meg.any() and info["dev_head_t"] is not None:
            places[is_meg] = mne.transforms.apply_trans(info["dev_head_t"], places[is_meg])
        scalp = np.flatnonzero(np.isin(types, ["eeg", "csd"]))
        for person in split_people([info.ch_names[row] for row in scalp]):
            rows, names = scalp[list(person)], list(person.values())
            named = named_positions(names)
            places[rows] = np.where(np.isfinite(named), named, places[rows])
            pairs = [
                template_electrodes(name) if np.isfinite(one[0]) else []
                for name, one in zip(names, named, strict=True)
            ]
            is_placed = np.isfinite(places[rows, 0])
            if (is_placed & is_used[rows]).sum() > 3:
                placed = [one for one, is_kept in zip(pairs, is_placed, strict=True) if is_kept]
                sites, matrix = _derivation(places[rows[is_placed]], placed, "csd" in types[rows])
                matrix = matrix[is_used[rows[is_placed]]]
                self.heads.append(
                    Head(
                        rows[is_placed & is_used[rows]],
                        sites,
                        matrix - matrix.mean(axis=0),
                        "csd" not in types[rows] and not any(pairs),
                    )
                )
        is_placed = np.isfinite(places).all(axis=1) & is_used
        self.directions = unit_rows(places - HEAD_CENTRE)
        self.meg = np.flatnonzero(is_placed & is_meg)
        self.n_placed = sum(len(head.rows) for head in self.heads) + len(self.meg)
        nearest = self.meg[np.argsort(-nearness_to_eyes(self.directions[self.meg]))]
        self.frontal_meg = nearest[: a_quarter(len(nearest))]
        self.posterior = np.flatnonzero(is_placed & (self.directions[:, 1] < -_POLES))
        self.is_far_from_eyes = is_placed & (self.directions[:, 1] < _POLES)

    def head_of(self, pattern: Array) -> int:
        """Return the number of the head on which a map is largest."""
        return int(np.argmax([pattern[head.rows].std() for head in self.heads]))

    @property
    def has_helmet(self) -> bool:
        """Whether enough MEG sensors are placed to judge a map by."""
        return len(self.meg) >= LEAST_PLACED

    @cached_property
    def cortical(self) -> Array:
        """The covariance between the placed electrodes of fields as smooth as the cortex gives."""
        covariance = np.zeros((len(self.directions),) * 2)
        for head in self.heads:
            distances = np.sqrt(1 - 2 * _SMOOTHNESS * head.sites @ head.sites.T + _SMOOTHNESS**2)
            smooth = head.derivation @ (1 / distances) @ head.derivation.T
            covariance[np.ix_(head.rows, head.rows)] = smooth / (
                np.median(smooth.diagonal()) + 1e-12
            )
        return covariance


def _derivation(places: Array, named: list[list[Array]], is_laplacian: bool) -> tuple[Array, Array]:
    """Return the directions of the electrodes, and the matrix that makes the channels of them.

    ``named`` holds the places of the electrodes in each channel's name: two for a bipolar pair.
    """
    sites, matrix = list(places), np.eye(len(places), 2 * len(places))
    for row, ends in enumerate(named):
        if len(ends) == 2:
            sites[row], matrix[row, len(sites)] = ends[0], -1
            sites.append(ends[1])
    directions, matrix = unit_rows(np.array(sites) - HEAD_CENTRE), matrix[:, : len(sites)]
    if is_laplacian:
        info = mne.create_info(len(places), 1.0, "eeg")
        for channel, direction in zip(info["chs"], unit_rows(places - HEAD_CENTRE), strict=True):
            channel["loc"][:3] = direction
        identity = mne.EvokedArray(matrix, info, verbose="error")
        matrix = mne.preprocessing.compute_current_source_density(
            identity, (0, 0, 0, 1), verbose="error"
        ).data
    return directions, matrix
