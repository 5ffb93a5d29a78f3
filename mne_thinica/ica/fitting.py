"""From a recording to filters and patterns: whiten, take the targets, and then extract blindly."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

import mne
import numpy as np
from mne.utils import logger

from ..adapters.private import active_projector
from ..adapters.progress import Progress
from ..adapters.recordings import Recording, is_raw, match_channels
from ..adapters.reference import describe_reference, spread_sample
from ..artifacts.findings import Finding, Findings
from ..artifacts.preparation import Subspace, prepare_filtered, prepare_unscreened
from ..artifacts.prepared import Prepared
from ..artifacts.registry import ARTIFACTS
from ..artifacts.targets import STOPPING, artifacts_of, find_targets
from ..core.data.linalg import Array, complement, unit_rows
from ..core.data.threads import block_threads
from ..core.data.unmixing import Unmixing
from ..core.data.whitened import Whitened
from ..core.tica.decomposition import convergence_message, to_sensors
from ..core.tica.optimizers import Solution, Stopping
from ..core.tica.solver import Options, count_components, score
from ..removal.filters import BandFilter
from ..removal.inspection import Inspection, inspect
from ..removal.solve import Removal
from ..removal.targeting import Choice, decide

Solver: TypeAlias = Callable[[Whitened, int, Options], tuple[Solution, dict[str, Any]]]
# Given the data, whether a target is guided by events and whether blind components follow, it
# returns ``Prepared.emphasis`` and fitted attributes.
Weigher: TypeAlias = Callable[
    [Whitened, bool, bool], tuple[Callable[[Whitened], Array] | None, dict[str, Any]]
]


@dataclass(frozen=True)
class FitSettings:
    """What an estimator asks for.

    ``n_spare`` blind components are added to those that the targets need. ``by_bands`` says which
    removal the targets must be worth.
    """

    subspace: Subspace
    targets: dict[str, Any]
    solve: Solver
    is_auto: bool = False
    n_spare: int = 0
    by_bands: bool = True
    weigh: Weigher | None = None


@dataclass(frozen=True)
class Fit:
    """A decomposition in sensor units, in order of explained variance."""

    info: mne.Info
    kind: str
    reference: str | None
    covariance: Array
    scales: Array
    rank: int
    n_samples: int
    unmixing: Unmixing
    scores: Array
    warning: str | None  # if the solver has not converged
    history: Array
    labels: dict[str, list[int]]
    findings: Findings
    attributes: dict[str, Any]
    spared: list[str]  # the labels that a default cleaning only reports
    inspection: Inspection | None
    choice: Choice | None


def prepare_for(settings: FitSettings, recording: Recording, step: int = 1) -> Prepared:
    """Return the working copy of a recording as it is. Targets have it screened."""
    prepare = prepare_filtered if settings.targets else prepare_unscreened
    return prepare(recording, settings.subspace, step)


@block_threads()
def decompose(settings: FitSettings, prepared: Prepared) -> Fit:
    """Find the targets, solve for their removal, and add blind components. This spoils the data."""
    wanted, rank = settings.subspace.n_components, prepared.whitening.rank
    options = settings.subspace.options.within(prepared.whitening)
    options = replace(options, callback=options.callback or Progress().step)
    count = 0 if settings.subspace.is_open else count_components(wanted, rank)
    inspection, choice = None, None
    attributes: dict[str, Any] = {}
    spared: tuple[str, ...] = ()
    if settings.targets:
        prepared, attributes = _weighed(settings, prepared)
        prepared, detections = find_targets(prepared, settings.targets, _stopping(options))
        inspection = inspect(prepared, detections)
        spared = inspection.spared if settings.is_auto else ()
        choice = decide(prepared, inspection, spared, count or None, settings.by_bands)
    removal = choice.removal if choice and choice.removal.components else None
    components = removal.components if removal else ()
    count = count or min(max(len(components) + settings.n_spare, 1), rank)
    solution, solved = _complete(settings.solve, prepared, options, removal, count)
    unmixing = _on_sensors(solution, prepared, removal)
    variances = ((unmixing.patterns / prepared.scales[:, np.newaxis]) ** 2).sum(axis=0)
    variances *= 1 if solution.shares is None else solution.shares
    order = np.argsort(-variances, kind="stable")
    places, recording = np.argsort(order), prepared.recording
    kinds = artifacts_of(settings.targets, recording.inst.ch_names).values()
    labels: dict[str, list[int]] = {label: [] for label in chain(settings.targets, *kinds)}
    rows = []
    for one, index in zip(components, places.tolist(), strict=False):
        for label in one.detection.fills:
            labels[label].append(index)
        rows.append(Finding(index, one.detection.fills[-1], *astuple(one.verdict)))
    for label, indices in labels.items():
        logger.info(f"    {label}: {f'components {indices}' if indices else 'not found'}")
    if choice:
        bands = tuple(_in_units(one, prepared, places) for one in choice.removal.bands)
        attributes |= {"removal_": bands, "withheld_": choice.withheld}
    sample = np.concatenate(spread_sample(recording.segments, prepared.sfreq), axis=1)
    return Fit(
        info=recording.info,
        kind="raw" if is_raw(recording.inst) else "epochs",
        reference=describe_reference(
            recording.inst.info, match_channels(recording.inst, recording.info.ch_names), sample
        ),
        covariance=prepared.moments.covariance,
        attributes=attributes | solved,
        scales=prepared.scales,
        rank=rank,
        n_samples=prepared.n_samples,
        unmixing=unmixing.pick(order),
        scores=solution.scores[order],
        warning=None if solution.converged.all() else convergence_message(solution, order),
        history=solution.history,
        labels=labels,
        findings=Findings(sorted(rows, key=lambda row: row.component)),
        spared=list(spared),
        inspection=inspection,
        choice=choice,
    )


def _weighed(settings: FitSettings, prepared: Prepared) -> tuple[Prepared, dict[str, Any]]:
    """Give the data a sub-band estimator's weights, and return its fitted attributes too."""
    if not settings.weigh:
        return prepared, {}
    kinds = artifacts_of(settings.targets, prepared.recording.inst.ch_names)
    is_guided = any(ARTIFACTS[kind].window for kind in kinds)
    has_blind = not settings.subspace.is_open or settings.n_spare > 0
    emphasis, attributes = settings.weigh(prepared.data, is_guided, has_blind)
    return replace(prepared, emphasis=emphasis), attributes


def _stopping(options: Options) -> Stopping:
    """Return when the solver that is guided by events stops."""
    given = {name: getattr(options, name) for name in ("max_iter", "tol")}
    return replace(STOPPING, **{name: value for name, value in given.items() if value != "auto"})


def _in_units(one: BandFilter, prepared: Prepared, places: Array) -> BandFilter:
    """Return a filter for the sensors' own units, whose owners are at their final ``places``."""
    scaled = replace(one, maps=one.maps * prepared.scales[:, np.newaxis], owners=places[one.owners])
    return scaled.through(_from_sensors(prepared))


def _from_sensors(prepared: Prepared) -> Array:
    """Return the matrix that projects the sensors as the data were, and scales them by type."""
    projector = active_projector(prepared.recording.info)
    return (np.eye(len(prepared.scales)) if projector is None else projector) / prepared.scales[
        :, np.newaxis
    ]


def _complete(
    solve: Solver, prepared: Prepared, options: Options, removal: Removal | None, count: int
) -> tuple[Solution, dict[str, Any]]:
    """Add blind components, which hold nothing of the targets, until there are ``count``."""
    data = prepared.data
    if not removal:
        return solve(data, count, options)
    unmixing, patterns = removal.filters @ prepared.mixing, prepared.whitener @ removal.patterns
    scores = score(data, unit_rows(unmixing), options)
    solutions = [one.detection.solution if one.is_main else None for one in removal.components]
    guided = [one for one in solutions if one]
    history = np.zeros(1) if guided else scores.sum(keepdims=True)
    for one in guided:  # each source's iterations follow those of the one before
        history = np.r_[history[:-1], history[-1] + one.history]
    converged = np.array([not one or one.converged.all() for one in solutions])
    reached = max((one.reached for one in guided), default=0.0)
    if len(unmixing) >= count:
        return Solution(
            unmixing, scores, converged, history, patterns, reached, _stopping(options).tol
        ), {}
    rest = complement(patterns.T)
    if not isinstance(options.init, str):
        options = replace(options, init=options.init[: count - len(unmixing)] @ rest.T)
    blind, attributes = solve(
        data.restrict(rest), count - len(unmixing), replace(options, callback=None)
    )
    return Solution(
        np.vstack([unmixing, blind.unmixing @ rest]),
        np.r_[scores, blind.scores],
        np.r_[converged, blind.converged],
        scores.sum() + blind.history,
        np.c_[patterns, rest.T @ blind.directions],
        max(reached, blind.reached),
        blind.tol,
    ), attributes


def _on_sensors(solution: Solution, prepared: Prepared, removal: Removal | None) -> Unmixing:
    """Return the solution in the sensors' units, the targets with their own filters.

    Those were solved on the sensors, where they also say what to do with what the fit never saw.
    """
    filters, patterns = to_sensors(solution, prepared.whitening)
    if removal:
        count = len(removal.components)
        gains = np.vecdot(filters[:count] @ prepared.whitening.inverse, solution.unmixing[:count])
        gains /= np.vecdot(solution.unmixing[:count], solution.unmixing[:count])
        filters[:count] = removal.filters @ _from_sensors(prepared) * gains[:, np.newaxis]
        patterns[:, :count] = removal.patterns * prepared.scales[:, np.newaxis] / gains
        patterns[:, count:] -= patterns[:, :count] @ (filters[:count] @ patterns[:, count:])
    return Unmixing(filters, patterns, prepared.moments.mean)
