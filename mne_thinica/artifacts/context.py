"""What detectors and targets know of a recording, beside its components."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..adapters.recordings import Recording
from ..core.data.linalg import Array, unit_rows
from ..core.data.threads import map_blocks
from ..core.data.whitened import Whitened
from ..core.data.whitening import Whitening, find_whitening
from ..core.signal.filters import band_pass
from ..core.tica.solver import Options, solve
from .findings import Verdict
from .geometry import Geometry


@dataclass(frozen=True)
class Context:
    """The samples under study, the sensors' geometry, and the EOG and ECG leads.

    ``scales`` is the scale of each channel's type; every map here is divided by it.
    """

    recording: Recording
    scales: Array
    _leads: dict[str, dict[str, Array]] = field(default_factory=dict)

    @property
    def sfreq(self) -> float:
        """The sampling rate."""
        return float(self.recording.info["sfreq"])

    @property
    def lengths(self) -> Array:
        """The length of each stretch of a time course."""
        return self.recording.segments.lengths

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
        """Whether any fitted electrode is implanted."""
        return bool(np.isin(self.types, ["seeg", "ecog", "dbs"]).any())

    @cached_property
    def geometry(self) -> Geometry:
        """The sensors' directions."""
        return Geometry(self.recording.info)

    def band(self, course: Array, low: float | None, high: float | None = None) -> Array:
        """Filter a time course."""
        return band_pass(course, self.lengths, self.sfreq, low, high)

    def judge_all(self, judge: "Judge", courses: Array, maps: Array) -> list[Verdict]:
        """Judge components side by side."""

        def one(index: int) -> Verdict:
            return judge(courses[index].astype(float, copy=False), maps[index], self)

        return map_blocks(one, range(len(courses)), courses.shape[1])

    def like_the_data(self, course: Array) -> Array:
        """High-pass a reference as the data were; MNE's filters pass over EOG and ECG channels."""
        course = np.nan_to_num(course - np.nanmedian(course[::16]), posinf=0, neginf=0)
        # The data's filter passes its cut-off whole, where this one would halve it.
        course = self.band(course, self.recording.info["highpass"] / 2)
        return course - course.mean()

    def channel(self, name: str) -> Array:
        """Return a channel of the recording, fitted or not."""
        return self.like_the_data(self.recording.channels([name]).gather()[0])

    def leads(self, ch_type: str) -> dict[str, Array]:
        """Return the good channels of type ``"eog"`` or ``"ecg"`` that are not flat."""
        if ch_type not in self._leads:
            info = self.recording.inst.info
            kinds = dict(zip(info.ch_names, info.get_channel_types(), strict=True))
            names = [name for name in kinds if kinds[name] == ch_type and name not in info["bads"]]
            courses = {name: self.channel(name) for name in names}
            self._leads[ch_type] = {name: c for name, c in courses.items() if c.std() > 1e-14}
        return self._leads[ch_type]


Judge = Callable[[Array, Array, Context], Verdict]


@dataclass(frozen=True)
class Found:
    """A component of a target. ``place`` counts them within the target, from 0.

    ``direction`` is its pattern in whitened space, where a better one is known than ``row``.
    """

    row: Array
    verdict: Verdict
    place: int = 0
    labels: tuple[str, ...] = ()
    direction: Array | None = None


@dataclass
class Scene:
    """The whitened data in which targets are sought, and the orthonormal rows taken so far."""

    data: Whitened
    whitening: Whitening
    context: Context

    def __post_init__(self) -> None:
        self.taken = np.empty((0, self.data.rank))
        self.maps = self.whitening.inverse / self.context.scales[:, np.newaxis]

    @property
    def n_free(self) -> int:
        """The number of dimensions that are not taken."""
        return self.data.rank - len(self.taken)

    def free(self, rows: Array) -> Array:
        """Return rows of unit length that are orthogonal to those taken, or zeros."""
        rest = unit_rows(rows) - unit_rows(rows) @ self.taken.T @ self.taken
        return unit_rows(rest) * (np.linalg.norm(rest, axis=-1, keepdims=True) > 1e-4)

    def take(self, row: Array, verdict: Verdict, place: int = 0) -> Found:
        """Accept a component."""
        self.taken = np.vstack([self.taken, self.free(row)])
        return Found(self.taken[-1], verdict, place)

    def view(self, row: Array) -> tuple[Array, Array, Context]:
        """Return what a detector takes: the time course, the map and the context."""
        return self.data.outputs(row).astype(float), row @ self.maps.T, self.context

    def scores(self, judge: Judge, rows: Array) -> Array:
        """Return a detector's score for each row."""
        verdicts = self.context.judge_all(judge, self.data.outputs(rows), rows @ self.maps.T)
        return np.array([verdict.score for verdict in verdicts])

    def regress(self, reference: Array) -> Array:
        """Return the coefficients of the least-squares fit of a time course."""
        return self.data.regress(reference / reference.std())

    def ascend(self, row: Array) -> Array:
        """Return the independent source that is nearest to a row."""
        options = Options(init=row[np.newaxis], max_iter=30, orthogonal=True)
        return self.free(solve(self.data.coarse(), 1, options).unmixing[0])

    @cached_property
    def blind(self) -> Array:
        """A few independent sources, as starts for a target that has no reference."""
        return solve(self.data.coarse(), min(8, self.data.rank), Options(max_iter=30)).unmixing

    @cached_property
    def brisk(self) -> Array:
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
        return unit_rows(
            solve(data, min(8, data.rank), Options(max_iter=30)).unmixing @ whitening.matrix
        )
