"""Which of an ICA's components the detectors may exclude: the same check as for the targets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from mne.preprocessing import ICA

from ..adapters.recordings import Instance
from ..artifacts.detections import Detection, Detections
from ..artifacts.findings import THRESHOLD, Findings, Verdict
from ..artifacts.judging import run_detectors
from ..artifacts.prepared import Prepared
from ..artifacts.registry import ARTIFACTS, NAMES, members
from ..artifacts.targets import module_of
from ..core.data.threads import block_threads
from ..removal.inspection import inspect
from ..removal.policy import Proposal, choose
from ..removal.targeting import footprint_of
from . import embedding
from .planning import chosen_filters

_OUR_LABELS = (*NAMES, "ch_noise")  # any other is a user's own detector's, and so the user's choice


@block_threads()
def judge_and_choose(
    ica: ICA,
    prepared: Prepared,
    inst: Callable[[], Instance],
    detectors: Any,
    iclabel_threshold: float = THRESHOLD,
) -> tuple[dict[str, list[int]], list[int], Findings]:
    """Return the labels, the components to exclude, and the table, which says why others stay."""
    unmixing = embedding.read_unmixing(ica, ica.n_components_)
    labels, found, findings = run_detectors(
        detectors, ica, unmixing, prepared, inst, iclabel_threshold
    )
    surest_first = sorted(found, key=lambda index: -findings[index].score)
    reasons = too_costly(ica, prepared, {index: findings[index].label for index in surest_first})
    rows = (
        replace(row, reason=f"{row.reason}; kept, because {reasons[row.component]}")
        if row.component in reasons
        else row
        for row in findings
    )
    return labels, [index for index in found if index not in reasons], Findings(rows)


def too_costly(ica: ICA, prepared: Prepared, proposed: dict[int, str]) -> dict[int, str]:
    """Return the reason for each of some labelled components whose subtraction must not be made.

    Those that were found as targets have passed this check in the fit.
    """
    passed = {owner for one in getattr(ica, "removal_", ()) for owner in one.owners.tolist()}
    proposed = {
        i: label for i, label in proposed.items() if label in _OUR_LABELS and i not in passed
    }
    if not proposed:
        return {}
    (whole,) = chosen_filters(ica, list(proposed), by_bands=False)
    maps, scaled = whole.maps / prepared.scales[:, np.newaxis], whole.weights * prepared.scales
    proposals, detections = [], Detections()
    for row, (index, label) in enumerate(proposed.items()):
        events = []
        for kind in [kind for kind in members(label) if ARTIFACTS[kind].window]:
            samples, heights = module_of(kind).find_events(
                prepared.course(scaled[0, row]), maps[:, row], prepared
            )
            if len(samples) > 1:
                events.append(module_of(kind).cut(prepared, samples, np.sign(heights)))
                detections = detections.plus(
                    Detection(kind, Verdict(1, ""), maps[:, [row]], events[-1])
                )
        proposals.append(Proposal(label, [index], events))
    inspection = inspect(prepared, detections)
    whole = replace(whole, maps=maps, weights=scaled, labels=tuple(proposed.values()))
    footprint = footprint_of(prepared, inspection, (whole,))
    reasons = choose(proposals, inspection, footprint, footprint)
    return {list(proposed)[place]: reason for place, reason in reasons.items()}
