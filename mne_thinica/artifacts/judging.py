"""Running detectors, ours and the user's, over the components of a fitted ICA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from mne.preprocessing import ICA

from ..adapters.recordings import Instance
from ..core.data.checks import check_choice
from ..core.data.threads import map_blocks
from ..core.data.unmixing import Unmixing, check_indices
from . import iclabel
from .findings import THRESHOLD, Finding, Findings, Verdict
from .prepared import Prepared
from .registry import ARTIFACTS, GROUPS, NAMES, members, noun
from .safety import is_spared
from .targets import is_auto, module_of

Verdicts = dict[str, list[Verdict]]


def run_detectors(
    detectors: Any,
    ica: ICA,
    unmixing: Unmixing,
    prepared: Prepared,
    inst: Callable[[], Instance] | None = None,
    iclabel_threshold: float = THRESHOLD,
) -> tuple[dict[str, list[int]], list[int], Findings]:
    """Return the labels, the components that are artifacts to remove, and the table.

    A user's detector gets what ``inst`` returns.
    """
    maps = unmixing.patterns.T / prepared.scales
    sources = prepared.data.outputs(unmixing.filters * prepared.scales @ prepared.mixing)

    def judge(label: str, index: int) -> Verdict:
        if ARTIFACTS[label].window and not prepared.is_used.any():
            return Verdict(0, "these sensors do not record its field")
        return module_of(label).judge(prepared, sources[index].astype(float), maps[index])

    verdicts: Verdicts = {}
    _ = prepared.leads, prepared.geometry  # once, before the threads ask for them
    chosen = list(ARTIFACTS) if is_auto(detectors) else detectors
    for detector in chosen if isinstance(chosen, list | tuple) else [chosen]:
        if callable(detector) and inst:
            verdicts |= _users(detector, ica, inst())
            continue
        check_choice("A detector, unless it is a function,", detector, [*NAMES, "iclabel"])
        if detector == "iclabel":
            courses = iclabel.courses(unmixing, prepared)
            verdicts |= iclabel.label(ica.info, unmixing.patterns, courses, iclabel_threshold)
        for label in members(detector):
            verdicts[label] = map_blocks(
                partial(judge, label), range(len(sources)), sources.shape[1]
            )
    labels: dict[str, list[int]] = {label: [] for label in verdicts}
    rows = []
    for index in range(len(sources)) if verdicts else ():
        label = max(verdicts, key=lambda label: verdicts[label][index].score)
        best = verdicts[label][index]
        reason = best.reason if best.holds else f"no {noun(label)}: {best.reason}"
        rows.append(Finding(index, label * best.holds, best.score, reason, best.features))
        labels.get(rows[-1].label, []).append(index)
    for group in GROUPS:
        if found := labels.keys() & set(members(group)):
            labels[group] = sorted(
                {index for label in [*found, group] for index in labels.get(label, [])}
            )
    removed = [label for label in labels if not (is_auto(detectors) and is_spared(label, prepared))]
    return labels, sorted({index for label in removed for index in labels[label]}), Findings(rows)


def _users(detector: Callable[[Any, Any], Any], ica: ICA, inst: Instance) -> Verdicts:
    name = getattr(detector, "__name__", type(detector).__name__)
    answer, count = detector(ica, inst), ica.n_components_
    verdicts = {}
    for label, values in (answer if isinstance(answer, dict) else {name: answer}).items():
        values = np.atleast_1d(values)
        distinct = set(values.ravel().tolist())
        if len(values) == count > len(distinct) and distinct <= {0, 1}:  # no index would repeat
            values = values.astype(bool)
        if values.size == 0 or values.dtype.kind in "iu":
            values = np.isin(range(count), check_indices(f"The answer of {name}", values, count))
        is_valid = values.shape == (count,) and values.dtype.kind in "bf"
        if not is_valid or not ((values >= 0) & (values <= 1)).all():
            raise ValueError(
                f"The detector {name} must return indices, or a boolean or a score from 0 to 1 for "
                f"each of the {count} components, or a dict of those; got {answer!r}."
            )
        verdicts[str(label)] = [
            Verdict(float(value), f"{name} says {value:.2g}") for value in values
        ]
    return verdicts
