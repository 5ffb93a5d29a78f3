"""An artifact's events, and the sensors' waves around them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.data.linalg import Array
from ..core.data.numerics import NEGLIGIBLE, ROUNDING
from ..core.data.segments import covered
from ..core.signal.events import cosine_basis, locked_waves, windows
from .prepared import Prepared

_MOST_POOLS = 64
_SIGNAL_FLOOR = 100.0  # times an average's mean power, under which noise does not lower a weight
_TYPICAL_POOLS = 16  # enough for a median wave


@dataclass(frozen=True)
class Waves:
    """The sensors around events, turned to point the same way.

    Attributes
    ----------
    samples : array of int, shape (n_rows,)
        Where each row's event lies, or the first of those that it averages.
    values : array, shape (n_rows, n_channels, n_points)
        The waves.
    votes : array, shape (n_rows, n_channels)
        Each row's weight in an average, which is 0 in a channel that was faulty then.
    """

    samples: Array
    values: Array
    votes: Array

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, chosen: Array | slice) -> "Waves":
        return Waves(self.samples[chosen], self.values[chosen], self.votes[chosen])

    @cached_property
    def shares(self) -> Array:
        """The votes, adding up to one in each channel."""
        return (self.votes / np.maximum(self.votes.sum(axis=0), 1e-300)).astype(self.values.dtype)

    @cached_property
    def average(self) -> Array:
        """The event-locked average, of shape (n_channels, n_points)."""
        return np.einsum("ec,ect->ct", self.shares, self.values).astype(float)

    @cached_property
    def chance(self) -> Array:
        """The power that ``average`` has at each point from what does not repeat."""
        deviations = self.deviations
        power = np.einsum("ect,ect->ct", deviations, deviations).astype(float)
        pairs = 1 - np.square(self.shares).sum(axis=0, dtype=float)
        return power / np.maximum(pairs, NEGLIGIBLE)[:, np.newaxis]

    @property
    def deviations(self) -> Array:
        """What each row adds to ``average`` by chance."""
        deviations = self.values - self.average.astype(self.values.dtype)
        deviations *= self.shares[..., np.newaxis]
        return deviations

    @property
    def repeating(self) -> Array:
        """The power of ``average`` without ``chance``. It can be negative."""
        return self.average**2 - self.chance


@dataclass(frozen=True)
class Events:
    """All the occurrences of an artifact, and its waves as the coefficients of cosines.

    Attributes
    ----------
    samples, signs : array, shape (n_events,)
        Where the events lie, and which way they point.
    reach : tuple of int
        The samples before and after an event that its wave spans.
    freqs : array, shape (n_points,)
        The frequency of each cosine.
    pools : array of int, shape (n_events,)
        The row of ``waves`` that each event is averaged into. Many events share their rows.
    waves : Waves
        The sensors.
    map_noise : float
        The noise of the waves that gave the maps, as a share of the noise of these.
    """

    samples: Array
    signs: Array
    reach: tuple[int, int]
    freqs: Array
    pools: Array
    waves: Waves
    map_noise: float = 1.0

    @property
    def spans(self) -> Array:
        """The start and stop of each event's wave."""
        return self.samples[:, np.newaxis] + np.array([-self.reach[0], self.reach[1]])

    @property
    def size(self) -> float:
        """The length of the average wave over all channels."""
        return float(np.linalg.norm(self.waves.average))

    @property
    def basis(self) -> Array:
        """The cosines, as columns."""
        return cosine_basis(sum(self.reach) + 1, len(self.freqs))

    def cut(self, signals: Array, lengths: Array) -> Array:
        """Return the waves of other signals, as ``waves.values`` holds those of the sensors."""
        around = windows(self.samples, lengths, *self.reach)
        return locked_waves(signals, around, self.basis, self.signs, self.pools)

    def on(self, prepared: Prepared) -> "Events":
        """Return the same events with the waves of another working copy of the recording."""
        whitened = self.cut(prepared.data.z, prepared.lengths)
        waves = replace(self.waves, values=_on_sensors(prepared, whitened))
        before, after = (one.chance[prepared.is_used].sum() for one in (self.waves, waves))
        return replace(self, waves=waves, map_noise=float(np.sqrt(before / (after + 1e-300))))

    def repeated(self, waves: Array, lengths: Array) -> Array:
        """Return time courses that have these waves, one in each row, at every event."""
        courses, around = (
            np.zeros((len(waves), lengths.sum())),
            windows(self.samples, lengths, *self.reach),
        )
        rows, delays = np.nonzero(around == self.spans[:, :1] + np.arange(around.shape[1]))
        courses[:, around[rows, delays]] = (waves @ self.basis.T)[:, delays]
        return courses

    def emphasis(self, is_used: Array) -> Array:
        """Return a weight for each cosine: lower where the noise drowns a faint artifact."""
        noise = self.waves.chance[is_used].mean(axis=0) * len(self.samples)
        signal = max(self.waves.repeating[is_used].mean(), 0)
        weights = 1 / np.sqrt(noise + _SIGNAL_FLOOR * signal + NEGLIGIBLE * noise.mean() + 1e-300)
        return weights / weights.max()


def cut_events(
    prepared: Prepared, samples: Array, weights: Array, window: tuple[float, float], highest: float
) -> Events:
    """Cut out ``window`` seconds around each event, up to ``highest`` Hz.

    The sign of a weight turns its event's wave.
    """
    reach = round(window[0] * prepared.sfreq), round(window[1] * prepared.sfreq)
    size = sum(reach) + 1
    freqs = np.arange(size) * prepared.sfreq / (2 * size)
    freqs = freqs[freqs <= highest]
    pools = np.arange(len(samples)) * min(len(samples), _MOST_POOLS) // len(samples)
    around = windows(samples, prepared.lengths, *reach)
    basis, signs = cosine_basis(size, len(freqs)), np.sign(weights)
    values = _on_sensors(prepared, locked_waves(prepared.data.z, around, basis, signs, pools))
    return Events(
        samples, signs, reach, freqs, pools, _with_votes(prepared, values, samples, weights, pools)
    )


def _on_sensors(prepared: Prepared, whitened: Array) -> Array:
    return (prepared.mixing * prepared.has_field[:, np.newaxis]).astype(whitened.dtype) @ whitened


def _with_votes(
    prepared: Prepared, values: Array, samples: Array, weights: Array, pools: Array
) -> Waves:
    """Return the waves on the sensors, weighted by the inverse of the variance of their noise."""
    used = values[:, prepared.is_used]
    typical = np.median(used[:: len(used) // _TYPICAL_POOLS + 1], axis=0)
    own = (typical @ np.linalg.eigh(typical.T @ typical)[1][:, -1]).astype(float)
    own = (own / max(np.linalg.norm(own), 1e-300)).astype(used.dtype) @ used
    noise = (np.vecdot(used, used).sum(axis=1) - np.vecdot(own, own)).astype(float)
    usual = np.median(noise) + ROUNDING * np.median(np.vecdot(own, own)) + 1e-30
    votes = np.bincount(pools, abs(weights)) * usual / np.maximum(noise, usual)
    votes = np.outer(votes, np.ones(values.shape[1]))
    for channel, spans in prepared.lapses.items():
        is_faulty = covered(spans + np.array([-1, 1]) * round(prepared.sfreq), samples)
        votes[pools[is_faulty], channel] = 0
    return Waves(samples[np.unique(pools, return_index=True)[1]], values, votes)
