"""The working copy in which artifacts are sought and judged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import covered
from ..core.data.whitened import Whitened
from ..core.data.whitening import find_whitening
from ..core.signal.covariance import robust_covariance
from ..core.signal.events import locked_waves, smoothing_basis, windows
from ..core.tica.guided import Background
from ..core.tica.solver import Options, solve
from ..quality.faults import WINDOW
from ..quality.verification import Events, Spectra
from .context import FIELD_TYPES, Context
from .geometry import Geometry

RIDGE = 1e-3  # of the median channel's variance
_ROUGH_RIDGE = 0.1  # for a map that is only a guess
# Likewise: the drift that any amplifier leaves, and the most that is worth its cost in other bands.
_USUAL_DRIFT, _MOST_DRIFT = 0.15, 0.3
_POINTS, _POINTS_PER_CHANNEL = 12_000, 50
_WAVE_VALUES = 2**20
_BLIND_SOURCES = 8
_QUIET = 2.5  # times the power around a quiet event, up to which one has a full vote


@dataclass
class Scene:
    """A recording's samples, with maps and filters in units of each channel type's scale.

    Attributes
    ----------
    data : Whitened
        The working copy z.
    mixing : array, shape (n_channels, N)
        The sensors are ``mixing @ z``.
    context : Context
        The sensors and the leads.
    is_unused : array of bool
        The faulty channels, which are cleaned but have no weight in any filter.
    lapses : dict of array
        The spans of ``data`` in which some of those are faulty.
    bursts : array | float
        The covariance of the gross artifacts, which ``data`` leaves out.
    drift : array | float
        The variance of each channel's own drift. ``data`` lacks it, but the filters will meet it.
    busy : array of int, shape (n_spans, 2)
        The spans of the blinks that have been found.
    emphasis : callable | None
        Gives the points of some data with weights on their bands, for the background.
    """

    data: Whitened
    mixing: Array
    context: Context
    is_unused: Array
    lapses: dict[int, Array] = field(default_factory=dict)
    bursts: Array | float = 0.0
    drift: Array | float = 0.0
    busy: Array = field(default_factory=lambda: np.empty((0, 2), int))
    emphasis: Callable[[Whitened], Array] | None = None

    @cached_property
    def has_field(self) -> Array:
        """Which channels the eyes and the heart can reach."""
        return np.isin(self.context.types, FIELD_TYPES)

    @cached_property
    def is_used(self) -> Array:
        """Which channels a filter may use."""
        return self.has_field & ~self.is_unused & self.mixing.any(axis=1)

    @cached_property
    def geometry(self) -> Geometry:
        """The directions of those channels."""
        return Geometry(self.context.recording.info, self.is_used)

    @cached_property
    def spectra(self) -> Spectra:
        """The frames by which side effects are measured."""
        return Spectra(self.data, self.mixing, self.context.sfreq)

    @cached_property
    def thinned(self) -> Whitened:
        """Enough samples for a covariance."""
        return self.data.thinned(max(_POINTS, _POINTS_PER_CHANNEL * self.data.rank))

    @cached_property
    def _points(self) -> Array:
        return self.emphasis(self.thinned) if self.emphasis else self.thinned.points

    @cached_property
    def background(self) -> Background:
        """The activity outside the ``busy`` spans, and that of the gross artifacts."""
        instants, points = self.thinned.instants, self._points
        is_quiet = ~covered(self.busy, instants)
        is_quiet |= is_quiet.sum() < 10 * self.data.rank
        blocks = instants // max(round(WINDOW * self.context.sfreq), 8 * round(self.thinned.step))
        covariance = self.mixing @ robust_covariance(points, blocks, is_quiet) @ self.mixing.T
        ridge = np.zeros(len(covariance))
        for ch_type in np.unique(self.context.types[self.is_used]):
            channels = self.is_used & (self.context.types == ch_type)
            ridge[channels] = RIDGE * np.median(covariance.diagonal()[channels])
        drift = np.clip(self.drift - ridge * _USUAL_DRIFT / RIDGE, 0, ridge * _MOST_DRIFT / RIDGE)
        return Background(
            covariance + self.bursts + np.diag(drift),
            ridge + 1e-12 * covariance.diagonal().max(),
            self.is_used,
        )

    @cached_property
    def rough(self) -> Background:
        """The same, with filters that forgive an inexact map."""
        return self.forgiving(_ROUGH_RIDGE)

    def forgiving(self, ridge: float) -> Background:
        """Return the background with this ridge, in times the median channel's variance."""
        return replace(self.background, ridge=self.background.ridge * ridge / RIDGE)

    def set_aside(self, spans: Array) -> None:
        """Take the spans of an artifact out of the background."""
        self.busy = np.vstack([self.busy, spans])
        for name in ("background", "rough"):
            vars(self).pop(name, None)

    def course(self, filters: Array) -> Array:
        """Return the output of one filter, or of several."""
        return self.data.outputs(filters @ self.mixing).astype(float)

    def shapes(self, maps: Array) -> Array:
        """Return maps of unit length on the used channels, which no EEG reference changes."""
        maps, is_eeg = maps[..., self.is_used], self.context.types[self.is_used] == "eeg"
        if is_eeg.sum() > 2:
            maps = maps - is_eeg * maps[..., is_eeg].mean(axis=-1, keepdims=True)
        return unit_rows(maps)

    def maps(self, samples: Array, kernel: Array) -> Array:
        """Return the sensors' map at each event, by a kernel that is centred on it."""
        around = windows(samples, self.context.lengths, len(kernel) // 2, len(kernel) // 2)
        return locked_waves(self.data, around, kernel[:, np.newaxis], self.mixing)[..., 0].astype(
            float
        )

    def events(
        self, samples: Array, weights: Array, window: tuple[float, float], step: float
    ) -> Events:
        """Cut out events at one point in ``step`` seconds. The sign of a weight turns its wave."""
        sfreq = self.context.sfreq
        most = max(int(_WAVE_VALUES * step / sum(window) / len(self.mixing)), 100)
        n_found = len(samples)
        chosen = np.unique(np.linspace(0, len(samples) - 1, min(len(samples), most)).astype(int))
        samples, weights = samples[chosen], weights[chosen]
        around = windows(samples, self.context.lengths, window[0] * sfreq, window[1] * sfreq)
        basis = smoothing_basis(around.shape[1], step * sfreq)
        waves = locked_waves(self.data, around, basis, self.mixing * self.has_field[:, np.newaxis])
        waves *= np.sign(weights)[:, np.newaxis, np.newaxis]
        # An event counts for less if much else happens then, such as a movement or a seizure.
        typical = np.median(waves[:: len(waves) // 16 + 1], axis=0) * self.is_used[:, np.newaxis]
        own = np.linalg.svd(typical, full_matrices=False)[0][:, 0].astype(waves.dtype) @ waves
        rest = np.vecdot(waves, waves) @ self.is_used - np.vecdot(own, own)
        usual = _QUIET * np.quantile(rest, 0.3) + 1e-6 * np.median(np.vecdot(own, own)) + 1e-30
        votes = np.outer(abs(weights) * usual / np.maximum(rest, usual), np.ones(len(self.mixing)))
        for channel, spans in self.lapses.items():
            votes[covered(spans + np.array([-1, 1]) * round(sfreq), samples), channel] = 0
        return Events(samples, waves, votes, n_found)

    def pattern_of(self, course: Array) -> Array:
        """Return the least-squares map of a time course."""
        return self.mixing @ replace(self.data, is_white=True).regress(
            course / max(course.std(), 1e-300)
        )

    @cached_property
    def blind(self) -> Array:
        """The unmixing of a few independent sources, for a target that has no reference."""
        return solve(
            self.data.coarse(), min(_BLIND_SOURCES, self.data.rank), Options(max_iter=30)
        ).unmixing

    @cached_property
    def fast(self) -> Array:
        """Like :attr:`blind`, but found in the changes over 12 ms, where spikes stand out."""
        coarse = self.data.coarse()
        changes, _ = coarse.changes(max(round(0.012 * self.context.sfreq), 1))
        covariance = (changes @ changes.T).astype(float) / changes.shape[1]
        if not covariance.any():
            return self.blind
        whitening = find_whitening(np.zeros(coarse.rank), covariance)
        data = Whitened(
            whitening.matrix.astype(changes.dtype) @ changes, np.ones(changes.shape[1], int)
        )
        solution = solve(data, min(_BLIND_SOURCES, data.rank), Options(max_iter=30))
        return unit_rows(solution.unmixing @ whitening.matrix)
