"""From the user's ``targets`` to detections."""

from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from ..core.tica.optimizers import Stopping
from .brain import brain_waves
from .detections import Detections
from .maps import with_maps
from .prepared import Prepared
from .references import find_array, find_channel
from .registry import ARTIFACTS, NAMES, is_ocular, members

AUTO = ("eog", "ecg")
STOPPING = Stopping(max_iter=500, tol=1e-4, precision=1e-14)


def module_of(label: str) -> ModuleType:
    """Return an artifact's module, which has ``judge`` and ``find``.

    One that has events also has ``find_events`` and ``cut``.
    """
    return import_module(f"{__package__}.{label}")


def is_auto(targets: Any) -> bool:
    """Tell whether the choice of targets is left to us."""
    return isinstance(targets, str) and targets == "auto"


def name_targets(targets: Any) -> dict[str, Any]:
    """Return each target by its label; an array without a name is ``"reference"``."""
    if targets is None:
        return {}
    if not isinstance(targets, dict):
        is_list = isinstance(targets, list | tuple | set) and not any(
            isinstance(t, int | float) for t in targets
        )
        items = list(AUTO) if is_auto(targets) else list(targets) if is_list else [targets]
        targets, n_arrays = {}, 0
        for item in items:
            if isinstance(item, str):
                targets[item] = item
            else:
                n_arrays += 1
                targets[f"reference{n_arrays if n_arrays > 1 else ''}"] = item
    return {str(label): _checked(target) for label, target in targets.items()}


def _checked(target: Any) -> Any:
    if isinstance(target, str):
        return target
    array = np.asarray(target)
    if array.dtype.kind not in "biuf" or array.size < 2 or not np.isfinite(array).all():
        raise ValueError(
            f"A target must be one of {NAMES}, a channel's name, or a time course or a map of "
            f"finite numbers, got {target!r}."
        )
    return array.astype(float)


def artifacts_of(targets: dict[str, Any], channels: list[str]) -> dict[str, list[str]]:
    """Return the artifacts that are asked for by name, each with the labels that it fills."""
    kinds: dict[str, list[str]] = {}
    for label, target in targets.items():
        if not isinstance(target, str) or (target not in NAMES and target in channels):
            continue
        if target.lower() not in NAMES:
            raise ValueError(
                f"The target {target!r} is neither one of {NAMES} nor a channel's name."
            )
        for kind in members(target.lower()):
            kinds.setdefault(kind, []).extend([label] if kind == target.lower() else [label, kind])
    return {kind: list(dict.fromkeys(labels)) for kind, labels in kinds.items()}


def find_targets(
    prepared: Prepared, targets: dict[str, Any], stopping: Stopping = STOPPING
) -> tuple[Prepared, Detections]:
    """Find the targets, each yielding to those before it.

    The data come back with a noise covariance that leaves out the blinks.
    """
    kinds = artifacts_of(targets, prepared.recording.inst.ch_names)
    by_name = {label for labels in kinds.values() for label in labels}
    found, prepared = Detections(), replace(prepared, data=replace(prepared.data))

    has_eyes = any(map(is_ocular, kinds)) and prepared.is_used.sum() > 1
    calm = prepared.for_the_eyes() if has_eyes else prepared

    def extended(new: Detections, labels: list[str], prepared: Prepared) -> Detections:
        known = found + replace(new, found=())
        for one in new.found:
            one = with_maps(one, prepared, known, stopping)
            known = known.plus(replace(one, fills=tuple(labels)))
        return known

    for label, target in targets.items():
        if label not in by_name:
            find: Any = find_channel if isinstance(target, str) else find_array
            found = extended(find(prepared, found, label, target), [label], prepared)
    for kind, artifact in ARTIFACTS.items():
        if kind in kinds and (prepared.is_used.sum() > 1 or not artifact.window):
            new = module_of(kind).find(calm if is_ocular(kind) else prepared, found)
            if kind == "blink" and new.found:
                is_same, prepared = calm is prepared, prepared.without_blinks(new.spans)
                calm = prepared if is_same else calm.without_blinks(new.spans)
            new = replace(new, sought=(kind,))
            found = extended(new, kinds[kind], calm if is_ocular(kind) else prepared)
    found += brain_waves(calm, found)
    return prepared.after_search(), found if calm is prepared else found.on(prepared)
