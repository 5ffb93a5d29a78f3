"""From a recording to filters and patterns: whiten, take the targets, and then extract blindly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import mne
import numpy as np
from mne.utils import logger, warn

from ..adapters.progress import Progress
from ..adapters.recordings import Recording, is_raw, match_channels
from ..adapters.sensors import describe_reference, whiten_sensors
from ..artifacts.context import Context, Scene
from ..artifacts.findings import Finding, Findings
from ..artifacts.targets import Found, extract_targets
from ..core.data.linalg import Array, complement, unit_rows
from ..core.data.threads import block_threads
from ..core.data.unmixing import Unmixing
from ..core.data.whitened import Whitened, samples_to_hold
from ..core.tica.decomposition import convergence_message, to_sensors
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options, count_components, score

Solver: TypeAlias = Callable[[Whitened, int, Options], tuple[Solution, dict[str, Any]]]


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


@block_threads()
def decompose(settings: Settings, recording: Recording, step: int = 1) -> Fit:
    """Decompose a recording with an estimator's settings and solver."""
    progress = Progress()
    recording, moments = recording.screened(progress.watch)
    if np.iscomplexobj(moments.mean):
        raise ValueError("MNE's ICA holds real data only. For complex data, use thin_ica.")
    share = settings.n_components if isinstance(settings.n_components, float) else None
    whitening, scales = whiten_sensors(
        recording.info, moments, settings.rank, share, settings.noise_cov, settings.noise
    )
    targets = settings.targets
    is_open = settings.n_components is None and bool(targets)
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
    found: list[Found] = []
    labels: dict[str, list[int]] = {}
    if targets:
        context = Context(replace(recording, segments=held), scales)
        found, labels = extract_targets(targets, Scene(data, whitening, context))
        if not is_open and len(found) > count:
            warn(
                f"The targets need {len(found)} components, and n_components allows {count}. "
                "The weakest are left out; pass n_components=None to have them all."
            )
            found = sorted(found, key=lambda one: one.place)[:count]
    solution, attributes = _complete(settings.solve, data, found, max(count, len(found)), options)
    filters, patterns = to_sensors(solution, whitening)
    order = np.argsort(-np.linalg.norm(patterns / scales[:, np.newaxis], axis=0), kind="stable")
    rows = []
    for one, index in zip(found, np.argsort(order).tolist(), strict=False):
        for label in one.labels:
            labels[label].append(index)
        rows.append(Finding(index, one.labels[-1], one.verdict.score, one.verdict.reason))
    for label, indices in labels.items():
        logger.info(f"    {label}: {f'components {indices}' if indices else 'not found'}")
    head = recording.segments.read(*recording.segments.blocks()[0][:2])[:, :256]
    return Fit(
        info=recording.info,
        kind="raw" if is_raw(recording.inst) else "epochs",
        reference=describe_reference(
            recording.inst.info, match_channels(recording.inst, recording.info.ch_names), head
        ),
        covariance=moments.covariance,
        attributes=attributes,
        scales=scales,
        rank=whitening.rank,
        n_samples=int(np.ceil(recording.segments.lengths / step).sum()),
        unmixing=Unmixing(filters, patterns, moments.mean).pick(order),
        scores=solution.scores[order],
        warning=None if solution.converged.all() else convergence_message(solution, order),
        history=solution.history,
        labels=labels,
        findings=Findings(sorted(rows, key=lambda row: row.component)),
    )


def _complete(
    solve: Solver, data: Whitened, found: list[Found], count: int, options: Options
) -> tuple[Solution, dict[str, Any]]:
    """Add blind components, which hold nothing of the targets, until there are ``count``."""
    if not found:
        return solve(data, count, options)
    patterns = np.array([one.row if one.direction is None else one.direction for one in found]).T
    rows = np.array([one.row for one in found])
    rows = np.linalg.solve(rows @ patterns, rows)
    scores = score(data, unit_rows(rows), options)
    if len(rows) == count:
        return Solution(rows, scores, np.ones(count, bool), scores.sum(keepdims=True), patterns), {}
    rest = complement(patterns.T)
    if not isinstance(options.init, str):
        options = replace(options, init=options.init[: count - len(rows)] @ rest.T)
    blind, attributes = solve(
        data.restrict(rest), count - len(rows), replace(options, callback=None)
    )
    others = rest.T @ blind.directions
    return Solution(
        np.vstack([rows, blind.unmixing @ rest]),
        np.r_[scores, blind.scores],
        np.r_[np.ones(len(rows), bool), blind.converged],
        scores.sum() + blind.history,
        np.c_[patterns, others - patterns @ (rows @ others)],
        blind.reached,
        blind.tol,
    ), attributes
