"""Running detectors, ours and the user's, over the components of a fitted ICA."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from mne.preprocessing import ICA

from ..adapters.recordings import Instance, Recording
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.unmixing import Unmixing, check_indices
from .context import Context
from .eyes import find_blinks, find_saccades, judge_blink, judge_saccade
from .findings import Finding, Findings, Verdict
from .heart import find_beats, judge_heart
from .line import judge_line
from .muscle import judge_muscle

JUDGES = {
    "blink": judge_blink,
    "saccade": judge_saccade,
    "ecg": judge_heart,
    "line": judge_line,
    "muscle": judge_muscle,
}
_ICLABEL = {
    "muscle artifact": "muscle",
    "eye blink": "eog",
    "heart beat": "ecg",
    "line noise": "line",
    "channel noise": "ch_noise",
}
Verdicts = dict[str, list[Verdict]]


def find_events(label: str, course: Array, context: Context) -> tuple[Array, Array]:
    """Return the samples of an artifact's events in a time course, and the sign of each."""
    if label == "saccade":
        events, velocity = find_saccades(course, context)
        return events, np.sign(velocity[events])
    events = (find_blinks if label == "blink" else find_beats)(course, context)[0]
    return events, np.ones(len(events))


def spared_labels(context: Context) -> set[str]:
    """Return the labels that are only reported unless they are asked for.

    A pulse in EEG without an ECG lead might be epileptic activity, and so might anything that
    implanted electrodes record.
    """
    if context.is_intracranial:
        return {*JUDGES, "eog"}
    return set() if context.has_meg or context.leads("ecg") else {"ecg"}


def run_detectors(
    detectors: Any,
    ica: ICA,
    unmixing: Unmixing,
    scales: Array,
    recording: Recording,
    square: Callable[[], ICA],
) -> tuple[dict[str, list[int]], list[int], Findings]:
    """Return the labels, the components to exclude, and the table."""
    held = recording.segments.limited(2**25 // ica.n_components_)
    context = Context(replace(recording, segments=held), scales)
    inst, sources = recording.inst, unmixing.sources(held)
    is_auto = isinstance(detectors, str) and detectors == "auto"
    detectors = list(JUDGES) if is_auto else detectors
    verdicts: Verdicts = {}
    for detector in detectors if isinstance(detectors, list | tuple) else [detectors]:
        if callable(detector):
            verdicts |= _users(detector, ica, inst)
            continue
        check_choice("A detector, unless it is a function,", detector, [*JUDGES, "eog", "iclabel"])
        if detector == "iclabel":
            verdicts |= _iclabel(square(), inst, ica.n_components_)
            continue
        courses = context.band(sources, 1.0 if inst.info["highpass"] < 0.5 else None)
        maps = unmixing.patterns.T / context.scales
        for label in ("blink", "saccade") if detector == "eog" else [detector]:
            verdicts[label] = context.judge_all(JUDGES[label], courses, maps)
    labels: dict[str, list[int]] = {label: [] for label in verdicts}
    rows = []
    for index in range(len(sources)) if verdicts else ():
        label = max(verdicts, key=lambda label: verdicts[label][index].score)
        best = verdicts[label][index]
        if best.holds:
            rows.append(Finding(index, label, best.score, best.reason))
        else:
            rows.append(Finding(index, "", best.score, f"not {label}: {best.reason}"))
        labels.get(rows[-1].label, []).append(index)
    if eyes := labels.keys() & {"blink", "saccade"}:
        labels["eog"] = sorted(
            {index for label in [*eyes, "eog"] for index in labels.get(label, [])}
        )
    spared = spared_labels(context) if is_auto else set()
    exclude = sorted({index for label in labels.keys() - spared for index in labels[label]})
    return labels, exclude, Findings(rows)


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


def _iclabel(square: ICA, inst: Instance, count: int) -> Verdicts:
    try:
        from mne_icalabel import label_components
    except ImportError as error:
        raise ImportError(
            'ICLabel needs the extra "iclabel": mne-icalabel and onnxruntime.'
        ) from error
    if others := sorted(set(square.info.get_channel_types()) - {"eeg"}):
        raise ValueError(
            f'ICLabel judges EEG alone, and this ICA holds {others} too. Fit with picks="eeg".'
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The provided ICA instance was fitted with")
        answer = label_components(inst, square, "iclabel")
    votes = list(zip(answer["labels"], answer["y_pred_proba"], strict=True))[:count]
    return {
        label: [
            Verdict(float(sureness) * (vote == kind), f"ICLabel says {vote} ({sureness:.0%})")
            for vote, sureness in votes
        ]
        for kind, label in _ICLABEL.items()
    }
