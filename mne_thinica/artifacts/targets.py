"""From the user's ``targets`` to components."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from .context import Found, Scene
from .eyes import extract_eyes
from .heart import extract_heart
from .line import extract_line
from .muscle import extract_muscle
from .references import extract_array, extract_channel

NAMES = ("blink", "saccade", "eog", "ecg", "line", "muscle")


def name_targets(targets: Any) -> dict[str, Any]:
    """Return each target by its label; an array without a name is ``"reference"``."""
    if targets is None:
        return {}
    if not isinstance(targets, dict):
        is_list = isinstance(targets, list | tuple | set) and not any(
            isinstance(t, int | float) for t in targets
        )
        items = list(targets) if is_list else [targets]
        targets, n_arrays = {}, 0
        for item in items:
            n_arrays += not isinstance(item, str)
            label = (
                item if isinstance(item, str) else f"reference{n_arrays if n_arrays > 1 else ''}"
            )
            targets[label] = item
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


def extract_targets(
    targets: dict[str, Any], scene: Scene
) -> tuple[list[Found], dict[str, list[int]]]:
    """Return the components that were found, and an empty list for every label."""
    channels = scene.context.recording.inst.ch_names
    kinds: dict[str, list[str]] = {}
    others = {}
    for label, target in targets.items():
        if not isinstance(target, str) or (target not in NAMES and target in channels):
            others[label] = target
        elif target.lower() not in NAMES:
            raise ValueError(
                f"The target {target!r} is neither one of {NAMES} nor a channel's name."
            )
        elif target.lower() == "eog":
            for kind in ("blink", "saccade"):
                kinds.setdefault(kind, []).extend([label, kind])
        else:
            kinds.setdefault(target.lower(), []).append(label)
    found: list[Found] = []

    def keep(components: list[Found], labels: list[str]) -> None:
        found.extend(replace(one, labels=tuple(dict.fromkeys(labels))) for one in components)

    for label, target in others.items():
        extract: Any = extract_channel if isinstance(target, str) else extract_array
        keep(extract(scene, target), [label])
    # Each target is uncorrelated with those before it, and so yields to them.
    if "line" in kinds:
        keep(extract_line(scene), kinds["line"])
    if kinds.keys() & {"blink", "saccade"}:
        for kind, components in extract_eyes(scene, kinds).items():
            keep(components, kinds.get(kind, []))
    if "ecg" in kinds:
        keep(extract_heart(scene), kinds["ecg"])
    if "muscle" in kinds:
        keep(extract_muscle(scene), kinds["muscle"])
    return found, {label: [] for label in [*targets, *chain(*kinds.values())]}
