"""What a removal subtracts: maps, with time courses that are filtered band by band."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..core.data.linalg import Array
from ..core.data.segments import Segments
from ..core.signal.bands import filter_bands, kernels, whole_cycles


@dataclass(frozen=True, eq=False)
class BandFilter:
    """Maps, and for each band the spatial filters that give their time courses.

    Attributes
    ----------
    maps : array, shape (n_channels, n_maps)
        What each time course adds to the channels.
    owners : array of int, shape (n_maps,)
        The component that each map belongs to.
    labels : tuple of str
        The artifact of each map.
    weights : array, shape (n_bands, n_maps, n_channels)
        The spatial filters, with their gains.
    freqs : array, shape (n_freqs,)
        Frequencies in Hz, so that any sampling rate will do.
    responses : array, shape (n_bands, n_maps or 1, n_freqs)
        Each band's response at those frequencies. Straight lines join them.
    reach : float
        The seconds before and after a sample on which its result depends.
    mains : float | None
        The line frequency, if the bands are its harmonics.
    lead : str | None
        An ECG lead, which is then the only channel that ``weights`` act on.
    """

    maps: Array
    owners: Array
    labels: tuple[str, ...]
    weights: Array
    freqs: Array = field(default_factory=lambda: np.zeros(1))
    responses: Array = field(default_factory=lambda: np.ones((1, 1, 1)))
    reach: float = 0.0
    mains: float | None = None
    lead: str | None = None

    def pick(self, is_chosen: Array) -> "BandFilter":
        """Return some of the maps, with their filters as they are."""
        is_shared = self.responses.shape[1] < len(is_chosen)
        return replace(
            self,
            maps=self.maps[:, is_chosen],
            owners=self.owners[is_chosen],
            labels=tuple(np.array(self.labels, object)[is_chosen]),
            weights=self.weights[:, is_chosen],
            responses=self.responses if is_shared else self.responses[:, is_chosen],
        )

    def through(self, matrix: Array) -> "BandFilter":
        """Return the filter that does to x what this one does to ``matrix @ x``."""
        return self if self.lead else replace(self, weights=self.weights @ matrix)

    @property
    def steady_weights(self) -> Array:
        """The spatial filters at 0 Hz, through which offsets pass."""
        return (self.responses[..., :1].real * self.weights).sum(axis=0)

    def courses(self, segments: Segments, sfreq: float, wanted: Array) -> Array:
        """Return the time courses in the ``wanted`` spans, end to end."""
        taps = (
            kernels(self.freqs, self.responses, sfreq, self.reach) if self.reach else self.responses
        )
        period = whole_cycles(self.mains, sfreq) if self.mains else 0
        return filter_bands(segments, self.weights, taps, wanted, period)


def subtraction(maps: Array, filters: Array, owners: Array, labels: list[str]) -> BandFilter:
    """Return whole components, as a filter with one band for all frequencies."""
    return BandFilter(maps, np.asarray(owners, int), tuple(labels), filters[np.newaxis])


def owned_by(filters: tuple[BandFilter, ...], owners: list[int]) -> tuple[BandFilter, ...]:
    """Return the maps of some components."""
    picked = (one.pick(np.isin(one.owners, owners)) for one in filters)
    return tuple(one for one in picked if len(one.owners))


def all_maps(filters: tuple[BandFilter, ...], n_channels: int) -> Array:
    """Return the maps of several filters side by side, in the order of their time courses."""
    return np.hstack([np.empty((n_channels, 0)), *(one.maps for one in filters)])
