"""From a cleaning's arguments to the targets, the channels and the copy that it is fitted on."""

from numbers import Real
from typing import Any

import numpy as np

from ..adapters.private import resolve_picks
from ..adapters.recordings import Instance, check_instance
from ..artifacts.preparation import Subspace, prepare
from ..artifacts.prepared import FIELD_TYPES, Prepared
from ..artifacts.registry import ICLABEL_THRESHOLD
from ..artifacts.targets import is_auto
from ..core.data.checks import MAX_CHANNELS, check_integer


def check_runs(runs: list[Instance]) -> None:
    """Refuse what cannot share one fit."""
    if not runs:
        raise ValueError("fit_on holds no data.")
    for run in runs:
        check_instance(run, "fit_on")
    if len(rates := {run.info["sfreq"] for run in runs}) > 1:
        raise ValueError(f"Runs that share a fit need one sampling rate, got {sorted(rates)}.")


def split_targets(targets: Any) -> tuple[Any, list[Any]]:
    """Part the detectors, which choose among components, from the targets that are extracted."""

    def is_detector(target: Any) -> bool:
        return callable(target) or (isinstance(target, str) and target.lower() == "iclabel")

    if isinstance(targets, dict):
        if any(map(is_detector, targets.values())):
            raise ValueError("A detector names its own labels. Give it in a list, not in a dict.")
        return targets, []
    items = list(targets) if isinstance(targets, list | tuple | set) else [targets]
    detectors = [item if callable(item) else "iclabel" for item in items if is_detector(item)]
    if not detectors:
        return targets, []
    rest = [item for item in items if not is_detector(item)]
    return "auto" if len(rest) == 1 and is_auto(rest[0]) else rest or None, detectors


def check_threshold(threshold: float | None, detectors: list[Any]) -> float:
    """Return the probability that ICLabel needs, and refuse one that nothing would use."""
    if threshold is None:
        return ICLABEL_THRESHOLD
    if "iclabel" not in detectors:
        raise ValueError('iclabel_threshold needs "iclabel" among the targets.')
    if not (isinstance(threshold, Real) and 0 < threshold < 1):
        raise ValueError(
            f"iclabel_threshold must be a probability between 0 and 1, got {threshold!r}."
        )
    return threshold


def channels_to_fit(
    runs: list[Instance], retyped: dict[str, str], allow_ref_meg: bool
) -> list[str]:
    """Return the data channels that are good in any run. Beside EEG or MEG, fNIRS is left alone."""
    unfit = {*retyped, *set.intersection(*(set(run.info["bads"]) for run in runs))}
    info = runs[0].info.copy()
    info["bads"] = []
    picks = resolve_picks(info, None, allow_ref_meg)
    kinds = dict(
        zip(np.array(info.ch_names)[picks].tolist(), info.get_channel_types(picks), strict=True)
    )
    absent = {
        name for name in runs[0].info["bads"] if any(name not in run.ch_names for run in runs)
    }
    names = [name for name in kinds if name not in unfit | absent]
    names = [name for name in names if kinds[name] in FIELD_TYPES] or names
    if len(names) < 2:
        raise ValueError(f"Cleaning needs at least two good data channels, got {names}.")
    check_integer("The number of channels", len(names), most=MAX_CHANNELS)
    return names


def prepare_runs(
    runs: list[Instance],
    names: list[str],
    retyped: dict[str, str],
    targets: dict[str, Any],
    subspace: Subspace,
) -> tuple[Prepared, dict[str, Any]]:
    """Return the working copy, and the targets with their time courses cut and filtered like it."""
    courses = {
        f"target: {label}": target
        for label, target in targets.items()
        if not isinstance(target, str) and target.size != len(names)
    }
    others: dict[str, str | None] = {
        name: None for name in targets.values() if isinstance(name, str)
    }
    others |= {name: kind for name, kind in retyped.items() if kind in ("eog", "ecg")}
    prepared = prepare(runs, names, subspace, others, courses)
    copy = prepared.recording.inst
    return prepared, targets | {
        key.removeprefix("target: "): copy.get_data(key)[0] for key in courses
    }
