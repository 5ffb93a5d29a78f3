"""The working copy of a recording, in which artifacts are sought and sources extracted."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.constants import minute

from ..adapters.names import are_depth_contacts
from ..adapters.recordings import Recording
from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import NEGLIGIBLE
from ..core.data.segments import Segments, Survey, covered
from ..core.data.whitened import Whitened
from ..core.data.whitening import Whitening, find_whitening
from ..core.signal.covariance import robust_covariance
from ..core.signal.events import locked_waves, windows
from ..core.signal.filters import band_pass
from ..core.signal.rhythms import without_rhythms
from ..core.tica.guided import NoiseCovariance
from ..core.tica.solver import Options, solve
from ..quality.faults import WINDOW
from ..quality.screening import Screening
from .geometry import Geometry
from .leads import Leads, read_leads
from .transients import Metric, Transients

IMPLANTED = ("seeg", "ecog", "dbs")
# The types that record electric or magnetic fields, and so those of the eyes and the heart.
FIELD_TYPES = ("eeg", "csd", "eog", "mag", "grad", "ref_meg", *IMPLANTED)
_POINTS = 12_000
_POINTS_PER_CHANNEL = 50
_BLIND_SOURCES = 8
BLIND_STEPS = 30
_LEAST_SOUND = 0.1  # of the time; a channel with less has no spans worth using
_LEAST_QUIET = 10  # points for each dimension
_LEAST_IN_BLOCK = 8  # points
SPIKE = 0.012  # seconds, the standard deviation of an epileptic spike or of an R wave


class Origin(NamedTuple):
    """A run's faults, and those of its samples that lie end to end in the working copy."""

    screening: Screening
    segments: Segments


@dataclass(frozen=True)
class Prepared:
    """A recording's samples. Maps and filters are in units of each channel type's scale.

    Attributes
    ----------
    recording : Recording
        The channels, and the samples that are in ``data``.
    data : Whitened
        The working copy z.
    whitening : Whitening
        What makes z of the sensors.
    moments : Survey
        The sensors' mean and covariance.
    scales : array, shape (n_channels,)
        The scale of each channel's type.
    n_samples : int
        The number of samples behind ``moments``.
    origins : tuple of Origin
        Where the samples came from, if they were screened.
    blinks : array of int, shape (n_spans, 2)
        The spans that ``noise`` leaves out.
    emphasis : callable | None
        Gives the points of some data with weights on their bands, for ``noise``.
    """

    recording: Recording
    data: Whitened
    whitening: Whitening
    moments: Survey
    scales: Array
    n_samples: int
    origins: tuple[Origin, ...] = ()
    blinks: Array = field(default_factory=lambda: np.empty((0, 2), int))
    emphasis: Callable[[Whitened], Array] | None = None

    def without_blinks(self, spans: Array) -> "Prepared":
        """Return the same data with another ``noise``. Nothing else is computed again."""
        other = replace(self, blinks=spans)
        changed = ("blinks", "noise")
        vars(other).update({name: one for name, one in vars(self).items() if name not in changed})
        return other

    def for_the_eyes(self) -> "Prepared":
        """Return the data without steady rhythms, which hide the eyes and spoil their maps."""
        slow = self.transients
        z = without_rhythms(self.data.z, self.sfreq, slow.points, self.sfreq / slow.step)
        if z is self.data.z:
            return self
        return replace(self, data=replace(self.data, z=z, is_white=False))

    def after_search(self) -> "Prepared":
        """Return the same data without the samples that were set aside for the search."""
        other, large = (
            replace(self, data=replace(self.data)),
            ("data", "thinned", "_points", "transients"),
        )
        vars(other).update({name: one for name, one in vars(self).items() if name not in large})
        return other

    @property
    def sfreq(self) -> float:
        """The sampling rate."""
        return float(self.recording.info["sfreq"])

    @property
    def minutes(self) -> float:
        """The length of all the samples."""
        return float(self.lengths.sum() / self.sfreq / minute)

    @property
    def lengths(self) -> Array:
        """The length of each segment of a time course."""
        return self.data.lengths

    @cached_property
    def mixing(self) -> Array:
        """The matrix that makes the sensors of z."""
        return self.whitening.inverse / self.scales[:, np.newaxis]

    @cached_property
    def whitener(self) -> Array:
        """The matrix that makes z of the sensors."""
        return self.whitening.matrix * self.scales

    @cached_property
    def types(self) -> Array:
        """The type of each fitted channel."""
        return np.array(self.recording.info.get_channel_types())

    @property
    def has_meg(self) -> bool:
        """Whether MEG sensors are fitted."""
        return bool(np.isin(self.types, ["mag", "grad"]).any())

    @property
    def is_intracranial(self) -> bool:
        """Whether any fitted electrode is implanted, by its type or else by its name."""
        is_unplaced = not self.geometry.n_placed
        names = self.recording.info.ch_names
        return bool(np.isin(self.types, IMPLANTED).any()) or (
            is_unplaced and are_depth_contacts(names)
        )

    @cached_property
    def has_field(self) -> Array:
        """Which channels the eyes and the heart can reach."""
        return np.isin(self.types, FIELD_TYPES)

    @cached_property
    def is_sound(self) -> Array:
        """Which channels hold a signal, and are not too faulty in any run."""
        is_faulty = np.any([origin.screening.is_unused for origin in self.origins], axis=0)
        return self.mixing.any(axis=1) & ~is_faulty

    @cached_property
    def is_used(self) -> Array:
        """Which channels a filter for the eyes or the heart may use."""
        return self.has_field & self.is_sound

    @cached_property
    def lapses(self) -> dict[int, Array]:
        """The spans of ``data`` in which an unused channel is faulty, unless it always is."""
        lapses, everything = {}, Segments(lambda *_: self.data.z, self.data.spans, 0)
        starts = np.cumsum([0, *(origin.segments.n_samples for origin in self.origins)])
        for channel in np.flatnonzero(~self.is_sound).tolist() if self.origins else ():
            spans = np.vstack(
                [
                    origin.segments.positions(origin.screening.faulty_spans(channel)) + start
                    for origin, start in zip(self.origins, starts, strict=False)
                ]
            )
            if everything.without(spans).n_samples > _LEAST_SOUND * everything.n_samples:
                lapses[channel] = spans
        return lapses

    @cached_property
    def gross(self) -> Array:
        """The covariance of the gross artifacts, which ``data`` lacks and the filters will meet."""
        total = sum(origin.screening.bursts for origin in self.origins)
        return total / np.outer(self.scales, self.scales) / max(len(self.origins), 1)

    @cached_property
    def leads(self) -> Leads:
        """The EOG and ECG leads."""
        return read_leads(self.recording)

    @cached_property
    def geometry(self) -> Geometry:
        """The directions of the used channels."""
        return Geometry(self.recording.info, self.is_used)

    @cached_property
    def transients(self) -> Transients:
        """The slow waves of the used channels."""
        return Transients.of(self.data, self.mixing, self.is_used, self.types == "eeg", self.sfreq)

    @cached_property
    def head_metrics(self) -> list[Metric]:
        """How maps are compared on each head's electrodes."""
        return [self.transients.metric_of(head.rows) for head in self.geometry.heads]

    @cached_property
    def thinned(self) -> Whitened:
        """Enough samples for a covariance."""
        return self.data.thinned(max(_POINTS, _POINTS_PER_CHANNEL * self.data.rank))

    @cached_property
    def _points(self) -> Array:
        return self.emphasis(self.thinned) if self.emphasis else self.thinned.points

    @cached_property
    def noise(self) -> NoiseCovariance:
        """The activity between the blinks, and that of the gross artifacts."""
        instants, points = self.thinned.instants, self._points
        is_quiet = ~covered(self.blinks, instants)
        is_quiet |= is_quiet.sum() < _LEAST_QUIET * self.data.rank
        blocks = instants // max(
            round(WINDOW * self.sfreq), _LEAST_IN_BLOCK * round(self.thinned.step)
        )
        covariance = self.mixing @ robust_covariance(points, blocks, is_quiet) @ self.mixing.T
        ridge = NEGLIGIBLE * self.levels(covariance) + 1e-12 * covariance.diagonal().max()
        return NoiseCovariance(covariance + self.gross, ridge, self.is_used)

    def levels(self, covariance: Array) -> Array:
        """Return for each channel the median variance of the sound channels of its type."""
        levels = np.zeros(len(covariance))
        for ch_type in np.unique(self.types[self.is_sound]):
            is_alike = self.types == ch_type
            levels[is_alike] = np.median(covariance.diagonal()[is_alike & self.is_sound])
        return levels

    def band(self, course: Array, low: float | None, high: float | None = None) -> Array:
        """Filter a time course."""
        return band_pass(course, self.lengths, self.sfreq, low, high)

    def course(self, filters: Array) -> Array:
        """Return the output of one filter, or of several."""
        return self.data.outputs(filters @ self.mixing).astype(float)

    def source(self, unmixing: Array) -> tuple[Array, Array]:
        """Return the time course and the map of a direction in whitened space."""
        return self.data.outputs(unmixing).astype(float), self.mixing @ unmixing

    def largest(self, pattern: Array) -> tuple[str, bool]:
        """Return the channel at which a map stands out most, and whether it may be at the eyes."""
        row = (abs(pattern - np.median(pattern[self.is_used])) * self.is_used).argmax()
        return self.recording.info.ch_names[row], not self.geometry.is_far_from_eyes[row]

    def maps(self, samples: Array, kernel: Array) -> Array:
        """Return the sensors' map at each event, by a kernel that is centred on it."""
        around = windows(samples, self.lengths, len(kernel) // 2, len(kernel) // 2)
        return locked_waves(self.data.z, around, kernel[:, np.newaxis])[..., 0] @ self.mixing.T

    def pattern_of(self, course: Array) -> Array:
        """Return the least-squares map of a time course."""
        unit = course / max(course.std(), 1e-300)
        return self.mixing @ replace(self.data, is_white=True).regress(unit)

    @cached_property
    def blind(self) -> Array:
        """The unmixing of a few independent sources, for a target that has no reference."""
        count = min(_BLIND_SOURCES, self.data.rank)
        return solve(self.data.coarse(), count, Options(max_iter=BLIND_STEPS)).unmixing

    @cached_property
    def fast(self) -> Array:
        """Like :attr:`blind`, but found in the changes over 12 ms, where spikes stand out."""
        coarse = self.data.coarse()
        changes, _ = coarse.changes(max(round(SPIKE * self.sfreq), 1))
        covariance = (changes @ changes.T).astype(float) / changes.shape[1]
        if not covariance.any():
            return self.blind
        whitening = find_whitening(np.zeros(coarse.rank), covariance)
        data = Whitened(
            whitening.matrix.astype(changes.dtype) @ changes, np.ones(changes.shape[1], int)
        )
        solution = solve(data, min(_BLIND_SOURCES, data.rank), Options(max_iter=BLIND_STEPS))
        return unit_rows(solution.unmixing @ whitening.matrix)
