"""Fit the package's model of the eyes to people's average blinks and glances."""

import mne
import numpy as np
from scipy.optimize import least_squares

from mne_thinica.artifacts.fields import potentials
from mne_thinica.core.data.linalg import unit_rows
from truth import people, sources

_COUNT = 160
# The right eye, seen from the head's centre: its azimuth, elevation and radius, the turn of its
# moment towards the nose, and the logarithm of the left eye's gain. Anatomy gives the ranges.
_LOW, _HIGH = np.array([0.25, -0.7, 0.5, -0.8, -0.7]), np.array([0.65, -0.25, 0.92, 1.8, 0.7])
_PULL = 0.15  # towards a random point in those ranges, since the scalp does not settle them all
_TILT = 0.08  # radians, by which a cap sits too far forward or back


def _source(values, sideways):
    azimuth, elevation, radius, turn, left = values
    place = np.r_[np.sin(azimuth), np.cos(azimuth), np.tan(elevation)] * np.cos(elevation) * radius
    moment = [np.cos(turn), np.sin(turn), 0] if sideways else [0, np.sin(turn), np.cos(turn)]
    return np.r_[place, moment, np.exp(left) * (-1 if sideways else 1)]


def _fit(name, sideways, rng):
    sites, pattern = (
        sources.directions(people.load(name).raw.info),
        sources.eye_maps(name)[sideways],
    )
    sites = sites @ mne.transforms.rotation(rng.normal(0, _TILT))[:3, :3]
    pattern, start = unit_rows(pattern - pattern.mean()), rng.uniform(_LOW, _HIGH)

    def errors(values):
        field = potentials(sites, _source(values, sideways)[np.newaxis])[0]
        field = unit_rows(field - field.mean())
        return np.r_[pattern - field * (field @ pattern), _PULL * (values - start) / (_HIGH - _LOW)]

    return _source(least_squares(errors, start, bounds=(_LOW, _HIGH)).x, sideways)


def fit_eyes(group):
    """Return sources that span the group's eyes, as they move up and as they move sideways."""
    rng, eyes = np.random.default_rng(0), {}
    for key, sideways in (("vertical", False), ("sideways", True)):
        own = [
            [name for name in runs if sources.eye_maps(name)[sideways] is not None]
            for runs in people.runs(group, "open")
        ]
        own = [runs for runs in own if runs]
        names = [str(rng.choice(own[index % len(own)])) for index in range(_COUNT)]
        eyes[key] = np.round([_fit(name, sideways, rng) for name in names], 2).tolist()
    return eyes
