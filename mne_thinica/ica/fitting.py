"""From a recording to filters and patterns: whiten, take the targets, and then extract blindly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import mne
import numpy as np
from mne.utils import logger, warn

from ..adapters.private import active_projector
from ..adapters.progress import Progress
from ..adapters.recordings import Recording, is_raw, match_channels
from ..adapters.reference import describe_reference
from ..adapters.sensors import whiten_sensors
from ..artifacts.context import Context
from ..artifacts.extraction import Extraction
from ..artifacts.findings import Finding, Findings
from ..artifacts.registry import ARTIFACTS, NAMES
from ..artifacts.safety import is_spared
from ..artifacts.scene import Scene
from ..artifacts.targets import artifacts_of, extract_targets
from ..core.data.linalg import Array, complement, unit_rows
from ..core.data.segments import Segments, Survey
from ..core.data.threads import block_threads
from ..core.data.unmixing import Unmixing
from ..core.data.whitened import Whitened, samples_to_hold
from ..core.data.whitening import Whitening
from ..core.tica.decomposition import convergence_message, to_sensors
from ..core.tica.optimizers import Solution, Stopping
from ..core.tica.solver import Options, count_components, score
from .checking import verify
from .training import Training

_GUIDED_MAX_ITER, _GUIDED_TOL = 500, 1e-4
Solver: TypeAlias = Callable[[Whitened, int, Options], tuple[Solution, dict[str, Any]]]
# Given the data, whether a target is guided by events and whether blind components follow, it
# returns the scene's ``emphasis`` and fitted attributes.
Weigher: TypeAlias = Callable[
    [Whitened, bool, bool], tuple[Callable[[Whitened], Array] | None, dict[str, Any]]
]


@dataclass(frozen=True)
class Settings:
    """What an estimator asks for. ``noise_cov`` is MNE's, and ``noise`` the paper's Rn."""

    n_components: int | float | None
    targets: dict[str, Any]
    rank: Any
    noise_cov: mne.Covariance | None
    noise: Any
    options: Options
    solve: Solver
    is_auto: bool = False
    n_spare: int = 0  # blind components beside those that the targets need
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


@block_threads()
def decompose(settings: Settings, source: Recording | Training, step: int = 1) -> Fit:
    """Decompose a recording with an estimator's settings and solver. Targets have it screened."""
    if settings.targets and not isinstance(source, Training):
        source = Training.as_it_is(source)
    recording = source.recording if isinstance(source, Training) else source
    work = load(settings, recording, step, warn_flat=not isinstance(source, Training))
    filled: list[list[str]] = []
    attributes: dict[str, Any] = {}
    job = search(work, source, settings.is_auto) if isinstance(source, Training) else None
    if job and settings.weigh:
        kinds = artifacts_of(settings.targets, recording.inst.ch_names)
        is_guided = any(ARTIFACTS[kind].window for kind in kinds)
        has_blind = settings.n_components is not None or settings.n_spare > 0
        job.scene.emphasis, attributes = settings.weigh(work.data, is_guided, has_blind)
    if job:
        filled = extract_targets(settings.targets, job)
        filled = _within(work.count, job, filled) if settings.n_components is not None else filled
    count = work.count
    if settings.n_components is None and settings.targets:
        count = min(max(len(filled) + settings.n_spare, 1), work.whitening.rank)
    found = job.components if job else []
    filters = job.filters() if job and found else np.empty((0, len(work.scales)))
    if job and isinstance(source, Training):
        is_removed = np.array([one.label not in job.only_reported for one in found], bool)
        attributes["quality_"] = verify(
            job, source, job.patterns[:, is_removed], filters[is_removed], is_removed
        )
    solution, solved = _complete(settings.solve, work, job, filters, count)
    unmixing = _on_sensors(solution, work, job, filters)
    variances = ((unmixing.patterns / work.scales[:, np.newaxis]) ** 2).sum(axis=0)
    variances *= 1 if solution.shares is None else solution.shares
    order = np.argsort(-variances, kind="stable")
    channels = recording.inst.ch_names
    named = [
        label for labels in artifacts_of(settings.targets, channels).values() for label in labels
    ]
    labels: dict[str, list[int]] = {label: [] for label in [*settings.targets, *named]}
    rows = []
    for one, names, index in zip(found, filled, np.argsort(order).tolist(), strict=False):
        for label in names:
            labels[label].append(index)
        rows.append(
            Finding(index, names[-1], one.verdict.score, one.verdict.reason, one.verdict.features)
        )
    for label, indices in labels.items():
        logger.info(f"    {label}: {f'components {indices}' if indices else 'not found'}")
    recording = work.recording
    head = recording.segments.read(*recording.segments.blocks()[0][:2])[:, :256]
    return Fit(
        info=recording.info,
        kind="raw" if is_raw(recording.inst) else "epochs",
        reference=describe_reference(
            recording.inst.info, match_channels(recording.inst, recording.info.ch_names), head
        ),
        covariance=work.moments.covariance,
        attributes=attributes | solved,
        scales=work.scales,
        rank=work.whitening.rank,
        n_samples=int(np.ceil(recording.segments.lengths / step).sum()),
        unmixing=unmixing.pick(order),
        scores=solution.scores[order],
        warning=None if solution.converged.all() else convergence_message(solution, order),
        history=solution.history,
        labels=labels,
        findings=Findings(sorted(rows, key=lambda row: row.component)),
        spared=list(job.only_reported) if job else [],
    )


@dataclass(frozen=True)
class Work:
    """A recording as the solvers see it. ``held`` are the samples that are in ``data``."""

    recording: Recording
    moments: Survey
    whitening: Whitening
    scales: Array
    held: Segments
    data: Whitened
    options: Options
    count: int


def load(
    settings: Settings, recording: Recording, step: int = 1, *, warn_flat: bool = False
) -> Work:
    """Leave out glitches and padding, and make the whitened working copy."""
    progress = Progress()
    recording, moments = recording.screened(progress.watch)
    if np.iscomplexobj(moments.mean):
        raise ValueError("MNE's ICA holds real data only. For complex data, use thin_ica.")
    share = settings.n_components if isinstance(settings.n_components, float) else None
    whitening, scales = whiten_sensors(
        recording.info, moments, settings.rank, share, settings.noise_cov, settings.noise
    )
    flat = [
        name
        for name, row in zip(recording.info.ch_names, whitening.inverse, strict=True)
        if not row.any()
    ]
    if flat and warn_flat:
        warn(f"These channels are flat, and pass through unchanged: {flat}")
    is_open = settings.n_components is None and bool(settings.targets)
    count = 1 if is_open else count_components(settings.n_components, whitening.rank)
    options = settings.options.within(whitening)
    options = replace(options, callback=options.callback or progress.step)
    held = recording.segments.limited(samples_to_hold(whitening.rank, count))
    data = Whitened.load(
        progress.watch(held),
        whitening,
        double=options.needs_double,
        whole=held is recording.segments,
    )
    data = replace(data, sfreq=recording.info["sfreq"], step=step)
    return Work(recording, moments, whitening, scales, held, data, options, count)


def search(work: Work, training: Training, is_auto: bool = False) -> Extraction:
    """Prepare the search for targets; the default ones may only be reported."""
    scales, options = work.scales, work.options
    scene = Scene(
        work.data,
        work.whitening.inverse / scales[:, np.newaxis],
        Context(replace(work.recording, segments=work.held), scales),
        training.is_unused,
        {channel: work.held.positions(spans) for channel, spans in training.lapses.items()},
        training.bursts / np.outer(scales, scales),
        training.drift / scales**2,
    )
    stopping = Stopping(
        max_iter=_GUIDED_MAX_ITER if options.max_iter == "auto" else options.max_iter,
        tol=_GUIDED_TOL if options.tol == "auto" else options.tol,
        precision=1e-14,
    )
    spared = [label for label in NAMES if is_auto and is_spared(label, scene.context)]
    return Extraction(scene, work.whitening.matrix * scales, stopping, spared, is_auto)


def _within(count: int, job: Extraction, filled: list[list[str]]) -> list[list[str]]:
    """Keep at most ``count`` components, the first of each target before any second."""
    if len(filled) > count:
        warn(
            f"The targets need {len(filled)} components, and n_components allows {count}. "
            "The weakest are left out; pass n_components=None to have them all."
        )
    kept = sorted(sorted(range(len(filled)), key=lambda index: job.components[index].place)[:count])
    job.components = [job.components[index] for index in kept]
    return [filled[index] for index in kept]


def _complete(
    solve: Solver, work: Work, job: Extraction | None, filters: Array, count: int
) -> tuple[Solution, dict[str, Any]]:
    """Add blind components, which hold nothing of the targets, until there are ``count``."""
    data, options = work.data, work.options
    if not job or not job.components:
        return solve(data, count, options)
    unmixing, patterns = filters @ job.scene.mixing, job.whitener @ job.patterns
    scores = score(data, unit_rows(unmixing), options)
    guided = [one.solution for one in job.components if one.solution]
    history = np.zeros(1) if guided else scores.sum(keepdims=True)
    for one in guided:  # each source's iterations follow those of the one before
        history = np.r_[history[:-1], history[-1] + one.history]
    converged = np.array(
        [not one.solution or one.solution.converged.all() for one in job.components]
    )
    reached = max((one.reached for one in guided), default=0.0)
    if len(unmixing) >= count:
        return Solution(
            unmixing, scores, converged, history, patterns, reached, job.stopping.tol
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


def _on_sensors(solution: Solution, work: Work, job: Extraction | None, own: Array) -> Unmixing:
    """Return the solution in the sensors' units, the targets with their ``own`` filters.

    Those were solved on the sensors, where they also say what to do with what the fit never saw.
    """
    filters, patterns = to_sensors(solution, work.whitening)
    if job and (count := len(own)):
        gains = np.vecdot(filters[:count] @ work.whitening.inverse, solution.unmixing[:count])
        gains /= np.vecdot(solution.unmixing[:count], solution.unmixing[:count])
        filters[:count] = own / work.scales * gains[:, np.newaxis]
        if (projector := active_projector(work.recording.info)) is not None:
            filters[:count] = filters[:count] @ projector
        patterns[:, :count] = job.patterns * work.scales[:, np.newaxis] / gains
        patterns[:, count:] -= patterns[:, :count] @ (filters[:count] @ patterns[:, count:])
    return Unmixing(filters, patterns, work.moments.mean)
