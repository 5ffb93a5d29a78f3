"""From a recording to filters and patterns: whiten, take the targets, and then extract blindly."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mne.utils import logger, warn

from ..adapters.progress import Progress
from ..adapters.recordings import Recording
from ..adapters.sensors import whiten_sensors
from ..artifacts.context import Context, Scene
from ..artifacts.findings import Finding, Findings
from ..artifacts.targets import Found, extract_targets, name_targets
from ..core.data.linalg import Array, complement, unit_rows
from ..core.data.segments import Survey
from ..core.data.whitened import Whitened, samples_to_hold
from ..core.tica.decomposition import convergence_message, to_sensors
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options, count_components, score


@dataclass(frozen=True)
class Fit:
    """A decomposition in sensor units, in order of explained variance."""

    recording: Recording
    moments: Survey
    scales: Array
    rank: int
    n_samples: int
    filters: Array
    patterns: Array
    scores: Array
    warning: str | None  # if the solver has not converged
    history: Array
    labels: dict[str, list[int]]
    findings: Findings


def decompose(ica: Any, recording: Recording, step: int = 1) -> Fit:
    """Decompose a recording with the settings and the solver of an unfitted estimator."""
    progress = Progress()
    recording, moments = recording.screened(progress.watch)
    if np.iscomplexobj(moments.mean):
        raise ValueError("MNE's ICA holds real data only. For complex data, use thin_ica.")
    share = ica.n_components if isinstance(ica.n_components, float) else None
    whitening, scales = whiten_sensors(
        recording.info, moments, ica.rank, share, ica.noise_cov, ica.fit_params.get("noise_cov")
    )
    targets = name_targets(ica.targets)
    is_open = ica.n_components is None and bool(targets)
    count = 1 if is_open else count_components(ica.n_components, whitening.rank)
    options = ica._options().within(whitening)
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
    solution = _complete(ica, data, found, max(count, len(found)), options)
    filters, patterns = to_sensors(solution, whitening)
    order = np.argsort(-np.linalg.norm(patterns / scales[:, np.newaxis], axis=0), kind="stable")
    rows = []
    for one, index in zip(found, np.argsort(order).tolist(), strict=False):
        for label in one.labels:
            labels[label].append(index)
        rows.append(Finding(index, one.labels[-1], one.verdict.score, one.verdict.reason))
    for label, indices in labels.items():
        logger.info(f"    {label}: {f'components {indices}' if indices else 'not found'}")
    return Fit(
        recording=recording,
        moments=moments,
        scales=scales,
        rank=whitening.rank,
        n_samples=int(np.ceil(recording.segments.lengths / step).sum()),
        filters=filters[order],
        patterns=patterns[:, order],
        scores=solution.scores[order],
        warning=None if solution.converged.all() else convergence_message(solution, order),
        history=solution.history,
        labels=labels,
        findings=Findings(sorted(rows, key=lambda row: row.component)),
    )


def _complete(
    ica: Any, data: Whitened, found: list[Found], count: int, options: Options
) -> Solution:
    """Add blind components, which hold nothing of the targets, until there are ``count``."""
    if not found:
        return ica._solve(data, count, options)
    patterns = np.array([one.row if one.direction is None else one.direction for one in found]).T
    rows = np.array([one.row for one in found])
    rows = np.linalg.solve(rows @ patterns, rows)
    scores = score(data, unit_rows(rows), options)
    if len(rows) == count:
        return Solution(rows, scores, np.ones(count, bool), scores.sum(keepdims=True), patterns)
    rest = complement(patterns.T)
    if not isinstance(options.init, str):
        options = replace(options, init=options.init[: count - len(rows)] @ rest.T)
    blind = ica._solve(data.restrict(rest), count - len(rows), replace(options, callback=None))
    others = rest.T @ blind.directions
    return Solution(
        np.vstack([rows, blind.unmixing @ rest]),
        np.r_[scores, blind.scores],
        np.r_[np.ones(len(rows), bool), blind.converged],
        scores.sum() + blind.history,
        np.c_[patterns, others - patterns @ (rows @ others)],
        blind.reached,
        blind.tol,
    )
