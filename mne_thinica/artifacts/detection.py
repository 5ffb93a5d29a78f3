"""Running detectors, ours and the user's, over the components of a fitted ICA."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from mne.preprocessing import ICA

from ..adapters.recordings import Instance, Recording
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.threads import map_blocks
from ..core.data.unmixing import Unmixing, check_indices
from ..core.data.whitened import Whitened, samples_to_hold
from ..quality.screening import finite
from . import iclabel
from .context import Context
from .findings import THRESHOLD, Finding, Findings, Verdict
from .registry import ARTIFACTS, GROUPS, NAMES, members, noun
from .safety import is_spared
from .scene import Scene
from .targets import is_auto, module_of

_JUDGED_VALUES = 2**24
Verdicts = dict[str, list[Verdict]]


def find_events(label: str, course: Array, context: Context) -> tuple[Array, Array]:
    """Return the samples of an artifact's events in a time course, and the sign of each."""
    samples, heights = module_of(label).find_events(course, context)
    return samples, np.sign(heights)


def run_detectors(
    detectors: Any,
    ica: ICA,
    unmixing: Unmixing,
    scales: Array,
    recording: Recording,
    iclabel_threshold: float = THRESHOLD,
) -> tuple[dict[str, list[int]], list[int], Findings]:
    """Return the labels, the components to exclude, and the table."""
    most = min(_JUDGED_VALUES // min(len(scales), 32), samples_to_hold(len(scales), 1) // 2)
    held = finite(recording.segments.limited(most))
    scene = _scene(replace(recording, segments=held), unmixing.mean, scales)
    context, maps = scene.context, unmixing.patterns.T / scales
    sources = scene.data.outputs(unmixing.filters * scales)
    courses = context.band(sources, 1.0 if recording.info["highpass"] < 0.5 else None)

    def judge(label: str, index: int) -> Verdict:
        if ARTIFACTS[label].window and not scene.is_used.any():
            return Verdict(0, "these sensors do not record its field")
        return module_of(label).judge(scene, courses[index].astype(float), maps[index])

    verdicts: Verdicts = {}
    chosen = list(ARTIFACTS) if is_auto(detectors) else detectors
    for detector in chosen if isinstance(chosen, list | tuple) else [chosen]:
        if callable(detector):
            verdicts |= _users(detector, ica, recording.inst)
            continue
        check_choice("A detector, unless it is a function,", detector, [*NAMES, "iclabel"])
        if detector == "iclabel":
            verdicts |= iclabel.label(
                ica.info, unmixing.patterns, sources.astype(float), iclabel_threshold
            )
        for label in members(detector):
            context.leads(ARTIFACTS[label].ic_type)  # before the threads ask for them
            verdicts[label] = map_blocks(
                partial(judge, label), range(len(courses)), courses.shape[1]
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
    removed = [label for label in labels if not (is_auto(detectors) and is_spared(label, context))]
    return labels, sorted({index for label in removed for index in labels[label]}), Findings(rows)


def _scene(recording: Recording, mean: Array, scales: Array) -> Scene:
    """Hold the sensors as they are: to judge a given component needs no whitening."""
    segments = recording.segments
    scaled = replace(
        segments,
        read=lambda a, b: (segments.read(a, b) - mean[:, np.newaxis]) / scales[:, np.newaxis],
    )
    samples = scaled.gather(out=np.empty((len(scales), segments.n_samples), np.float32))
    data = Whitened(samples, segments.lengths, recording.info["sfreq"])
    is_unused = np.isin(recording.info.ch_names, recording.inst.info["bads"])
    return Scene(data, np.eye(len(scales)), Context(recording, scales), is_unused)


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
