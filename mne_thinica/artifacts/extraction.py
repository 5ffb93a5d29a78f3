"""The components that the targets have taken so far, each checked before it is kept."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.data.linalg import Array, qr_rows, unit_rows
from ..core.signal.events import windows
from ..core.tica.guided import Background
from ..core.tica.optimizers import Solution, Stopping
from ..quality.verification import ALPHA, Events, held_out_left, held_out_share, power_change
from . import safety
from .features import weigh
from .findings import Verdict
from .registry import noun
from .scene import Scene

_MOST_FOR_ONE = 3
_LEAST_EVENTS = 4  # for a further component
_VISIBLE = 2.0  # an average's peak, over the RMS of the channel that has it
_NO_HELP = 0.95  # the share of an average that stays
_MARGINAL = 0.9  # a score
_MOST_COST = 1.1  # of sparing one thing, in all that is removed between the blinks


@dataclass(frozen=True)
class Component:
    """A component of a target. ``place`` counts them within the target, from 0.

    One that was found blindly has its ``unmixing`` in whitened space. One that was guided by
    events has the solver's record instead, and its filter is solved together with the others'.
    """

    label: str
    verdict: Verdict
    pattern: Array
    place: int = 0
    unmixing: Array | None = None
    solution: Solution | None = None


class _Effects(NamedTuple):
    """What a removal does beside its job."""

    alpha: float
    own_alpha: float
    growth: Array
    removed: float


@dataclass
class Extraction:
    """The search for targets in one scene.

    Attributes
    ----------
    scene : Scene
        The data.
    whitener : array, shape (N, n_channels)
        The matrix that takes the sensors to the working copy.
    stopping : Stopping
        When the guided solver stops.
    only_reported : collection of str
        The labels that are to stay in the data.
    is_default : bool
        Whether nobody has named the targets, so that a faint one is not worth any risk.
    components : list of Component
        What has been taken.
    sought : list of str
        The artifacts that have been looked for.
    seen : list of tuple
        The label and the events of each artifact that was found, taken or not.
    concerns : list of tuple
        The map of each thing that was seen and kept, and a sentence on it.
    own_alpha : float
        The part of the change in alpha power that is the heartbeat's own.
    """

    scene: Scene
    whitener: Array
    stopping: Stopping
    only_reported: Collection[str] = ()
    is_default: bool = False
    components: list[Component] = field(default_factory=list)
    sought: list[str] = field(default_factory=list)
    seen: list[tuple[str, Events]] = field(default_factory=list)
    concerns: list[tuple[Array, str]] = field(default_factory=list)
    _spared: Background | None = None
    own_alpha: float = 0.0
    _is_pulse: bool = False

    @property
    def patterns(self) -> Array:
        """The components' patterns, as columns."""
        return (
            np.array([one.pattern for one in self.components]).reshape(-1, len(self.scene.mixing)).T
        )

    @property
    def has_room(self) -> bool:
        """Whether one more component would leave any signal."""
        return len(self.components) + 1 < min(self.scene.is_used.sum(), self.scene.data.rank)

    @property
    def taken(self) -> Array:
        """Orthonormal rows that span the components' directions in whitened space."""
        return qr_rows((self.whitener @ self.patterns).T)

    def free(self, unmixing: Array) -> Array:
        """Return rows of unit length that hold nothing of the components, or zeros."""
        taken = self.taken
        rest = unit_rows(unmixing) - unit_rows(unmixing) @ taken.T @ taken
        return unit_rows(rest) * (np.linalg.norm(rest, axis=-1, keepdims=True) > 1e-4)

    def view(self, unmixing: Array) -> tuple[Scene, Array, Array]:
        """Return what a detector takes: the scene, a source's time course and its map."""
        return (
            self.scene,
            self.scene.data.outputs(unmixing).astype(float),
            self.scene.mixing @ unmixing,
        )

    def take(self, label: str, unmixing: Array, verdict: Verdict) -> None:
        """Accept a source that was found in whitened space."""
        unmixing, place = self.free(unmixing), sum(one.label == label for one in self.components)
        self.components.append(
            Component(label, verdict, self.scene.mixing @ unmixing, place, unmixing)
        )

    def filters(self) -> Array:
        """Return the filters, each of which passes its own pattern and stops the others."""
        patterns = self.patterns
        is_guided = np.array([one.unmixing is None for one in self.components], bool)
        is_removed = np.array(
            [one.label not in self.only_reported for one in self.components], bool
        )
        filters = (
            self.background().filters(patterns) if is_guided.any() else np.empty(patterns.T.shape)
        )
        if (is_guided & is_removed).any():
            filters[is_removed] = self.background().safe_filters(patterns[:, is_removed])
        for index, one in enumerate(self.components):
            if one.unmixing is not None:
                filters[index] = one.unmixing @ self.whitener
        return np.linalg.solve(filters @ patterns, filters)

    def background(self) -> Background:
        """Return what the filters keep out, with more weight on what they had to spare."""
        return self._spared or self.scene.background

    def set_aside(self, spans: Array) -> None:
        """Take the spans of an artifact out of the background."""
        self.scene.set_aside(spans)
        self._spared = None

    @property
    def alpha(self) -> Array:
        """The sensors' alpha amplitudes between the blinks."""
        return self.scene.spectra.between(self.scene.busy, *ALPHA)

    @cached_property
    def _rear(self) -> Array:
        """The back of the head or, without positions, the channels where alpha stands out most."""
        if len(posterior := self.scene.geometry.posterior):
            return posterior
        # By size alone they would be those over the eyes, wherever the reference is near the back.
        used, whole = (
            np.flatnonzero(self.scene.is_used),
            self.scene.spectra.between(self.scene.busy[:0]),
        )
        shares = np.vecdot(self.alpha, self.alpha) / (np.vecdot(whole, whole) + 1e-300)
        return used[np.argsort(-shares[used])[: -(-len(used) // 4)]]

    def alpha_change(self, patterns: Array, filters: Array) -> float:
        """Return the change that a removal makes to the brain's alpha power."""
        return power_change(self.alpha, patterns, filters, self._rear)

    def offer(
        self,
        label: str,
        events: Events,
        verdict: Verdict,
        enough: float,
        budget: float,
        *,
        is_pulse: bool = False,
    ) -> None:
        """Extract an artifact from its events, unless removing it would do harm.

        Further components follow while more than ``enough`` of its average is left. The
        ``budget`` is the change in alpha power that it is worth; a pulse's own does not count.
        """
        self.seen.append((label, events))
        first, self._is_pulse = len(self.components), is_pulse
        state = self._spared, self.own_alpha
        is_marginal = self.is_default and verdict.score < _MARGINAL
        harm = (
            self._keep(self._solve(label, events, verdict), budget)
            if self.has_room
            else "there are too few channels"
        )
        if not harm and self.extend(label, events, enough, first) > _NO_HELP and is_marginal:
            del self.components[first:]
            self._spared, self.own_alpha = state
            harm = "removing them does not help on those left out"
        if harm and self.is_visible(events):
            sentence = f"{events.n_found} {noun(label)}s were found and kept, because {harm}."
            self.concerns.append(
                (events.average[:, abs(events.average).max(axis=0).argmax()], sentence)
            )

    def report(self, label: str, events: Events, verdict: Verdict) -> None:
        """Extract an artifact that is to stay in the data, so that it changes no other filter."""
        self.seen.append((label, events))
        if self.has_room:
            self.components.append(self._solve(label, events, verdict, of_the_rest=True))

    def extend(
        self, label: str, events: Events, enough: float, first: int, most: int = _MOST_FOR_ONE
    ) -> float:
        """Add to the components from ``first`` on, while that helps on events left out.

        Returns the share of those that stays, or 0 if they are too few to tell.
        """

        def left(patterns: Array) -> float:
            return held_out_left(
                events, patterns, np.arange(patterns.shape[1]) >= first, self.background()
            )

        share = left(self.patterns) if len(events) >= _LEAST_EVENTS else 0.0
        while share > enough and len(self.components) - first < most and self.has_room:
            further = self._solve(label, events, Verdict(0, ""), of_the_rest=True)
            after = left(np.c_[self.patterns, further.pattern])
            features = {
                "was_left": share,
                "repeats": held_out_share(events, self.patterns, self.background()),
                "now_left": after / share,
            }
            verdict = weigh("further", features)
            budget = safety.further_budget(share if label == "blink" else 0)
            if not verdict.holds or self._keep(replace(further, verdict=verdict), budget):
                break
            share = after
        return share

    def _solve(
        self, label: str, events: Events, verdict: Verdict, of_the_rest: bool = False
    ) -> Component:
        background, patterns = self.background(), self.patterns
        rest = events.average - patterns @ (self.filters() @ events.average)
        start = rest @ np.linalg.svd(rest[background.is_used], full_matrices=False)[2][0]
        pattern, solution = background.extract(
            rest if of_the_rest else events.average, start, patterns, self.stopping
        )
        place = sum(one.label == label for one in self.components)
        return Component(label, verdict, unit_rows(pattern), place, solution=solution)

    def _keep(self, component: Component, budget: float) -> str:
        """Add a component, or else say what harm its removal would do.

        If the best filters do harm, what they harm is given more weight. That result is taken
        only if it does not change much more of everything else.
        """
        spectra, usual = self.scene.spectra, self._spared
        between = spectra.between(self.scene.busy)
        # Only a plain artifact's own alpha power is left out; the rest errs on the safe side.
        is_plain = budget >= safety.ALPHA_FOR_PLAIN
        alpha = self.alpha if is_plain else spectra.between(self.scene.busy[:0], *ALPHA)
        earlier = self.patterns, self.filters()
        before = power_change(alpha, *earlier, self._rear)
        spent = before - self.own_alpha
        if component.label == "blink":  # an average reference carries blinks to the back
            spent = self.alpha_change(*earlier) - self.own_alpha
        # What earlier components have cost beyond this one's budget is not held against it.
        budget = max(budget, abs(spent) + safety.ALPHA_BUDGET / 4)

        def effects() -> _Effects:
            patterns, filters = self.patterns, self.filters()
            step = power_change(alpha, patterns, filters, self._rear) - before
            own = step * self._locked_alpha(filters[-1]) if self._is_pulse else 0.0
            return _Effects(
                spent + step - own,
                own,
                spectra.growth(patterns, filters) * ~self.scene.is_unused,
                float(np.linalg.norm(patterns @ (filters @ between))),
            )

        self.components.append(component)
        found = effects()
        grows = found.growth.max() > (1 + safety.MOST_GROWTH) / 2
        if grows or abs(found.alpha) > min(budget, safety.ALPHA_IN_DOUBT):
            harmed = between if grows else alpha
            self._spared = self.background().sparing(harmed @ harmed.T)
            if (again := effects()).removed <= _MOST_COST * found.removed:
                found = again
            else:
                self._spared = usual
        if abs(found.alpha) > budget:
            harm = f"removing them would change the alpha power by {found.alpha:+.0%}"
        elif found.growth.max() > safety.MOST_GROWTH:
            name = self.scene.context.recording.info.ch_names[found.growth.argmax()]
            harm = f"removing them would make {name} grow by {found.growth.max() - 1:.0%}"
        else:
            self.own_alpha += found.own_alpha
            return ""
        self.components.pop()
        self._spared = usual
        return harm

    def _locked_alpha(self, filter_: Array) -> float:
        """Return the share of a source's alpha band that repeats with the latest events."""
        scene, events = self.scene, self.seen[-1][1]
        course = scene.context.band(scene.course(filter_), *ALPHA)
        reach = np.median(np.diff(events.samples)) / 2
        waves = course[
            windows(
                events.samples, scene.context.lengths, *[min(reach, scene.context.sfreq / 2)] * 2
            )
        ]
        halves = waves[::2].mean(axis=0) @ waves[1::2].mean(axis=0)
        return float(np.clip(halves / max(np.vecdot(waves, waves).mean(), 1e-300), 0, 1))

    def is_visible(self, events: Events) -> bool:
        """Tell whether single events stand out from a usual channel's activity."""
        peaks = abs(events.average).max(axis=1)[self.scene.is_used]
        return bool(peaks.max() > _VISIBLE * events.noise(self.scene.is_used))
