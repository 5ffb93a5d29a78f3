"""Targets that the user gives by example: a channel, a time course or a map."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..adapters.recordings import is_raw
from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import Segments
from .context import Found, Scene
from .findings import criterion
from .heart import extract_heart

_FOLDS = 4


def extract_channel(scene: Scene, name: str) -> list[Found]:
    """Extract the source that a channel records."""
    recording = scene.context.recording
    if recording.inst.get_channel_types([recording.inst.ch_names.index(name)]) == ["ecg"]:
        return extract_heart(scene, name)
    # A fitted channel is its own best fit, so its source lies further from the regression.
    stay = 0.6 if name in recording.info.ch_names else 0.95
    return _follow(scene, scene.context.channel(name), name, stay)


def extract_array(scene: Scene, array: Array) -> list[Found]:
    """Extract the source with this map or this time course, whichever its size makes it."""
    recording = scene.context.recording
    inst, n_channels = recording.inst, len(scene.maps)
    n_times = len(inst.times) * (1 if is_raw(inst) else len(inst.events))
    if array.size == n_channels:
        return _match_map(scene, array.ravel() / scene.context.scales)
    if array.size != n_times:
        raise ValueError(
            f"A target array must be a map of the {n_channels} fitted channels or a time course "
            f"of the data's {n_times} samples, got the shape {array.shape}."
        )
    segments = replace(Segments.from_array(array.reshape(1, -1)), spans=recording.segments.spans)
    return _follow(scene, scene.context.like_the_data(segments.gather()[0]), "the reference", None)


def _follow(scene: Scene, reference: Array, name: str, stay: float | None) -> list[Found]:
    """Regress on a reference; move to the nearest source only if that keeps ``stay`` of the fit."""
    if reference.std() <= 1e-30 or not (row := scene.free(scene.regress(reference))).any():
        return []
    match = _held_out_correlation(scene, reference)
    verdict = criterion(match, 0.2, 0.8, f"r = {match:.2f} with {name}, on samples left out")
    if not verdict.holds:
        return []
    if stay and abs((source := scene.ascend(row)) @ row) > stay:
        row = source
    return [scene.take(row, verdict)]


def _held_out_correlation(scene: Scene, reference: Array) -> float:
    """Predict each quarter of a reference from the rest: N sensors fit some of anything."""
    cuts = np.linspace(0, len(reference), _FOLDS + 1).astype(int)
    folds = [slice(start, stop) for start, stop in pairwise(cuts)]
    z, reference = scene.data.z, (reference / reference.std()).astype(scene.data.z.dtype)
    moments = np.array([z[:, fold] @ reference[fold] for fold in folds], float)
    rows = scene.free(moments.sum(axis=0) - moments).astype(z.dtype)
    predicted = np.concatenate([row @ z[:, fold] for row, fold in zip(rows, folds, strict=True)])
    return float(unit_rows(predicted) @ unit_rows(reference))


def _match_map(scene: Scene, pattern: Array) -> list[Found]:
    """Find the independent source whose map is most like the given one.

    The filter that passes exactly this map is no answer: it exists for any map, and a map from
    another recording is never exact. It is only one of the starts.
    """
    context = scene.context
    is_eeg = context.types == "eeg"

    def shape(values: Array) -> Array:
        return unit_rows(values - is_eeg * (values[is_eeg].mean() if is_eeg.sum() > 2 else 0))

    starts = scene.free(
        np.array([shape(pattern) @ scene.maps, scene.whitening.matrix @ (pattern * context.scales)])
    )
    rows = [scene.ascend(start) for start in starts if start.any()] + list(scene.free(scene.blind))
    fit, row = max(
        ((abs(shape(scene.maps @ r) @ shape(pattern)), r) for r in rows), key=lambda p: p[0]
    )
    verdict = criterion(fit, 0.85, 0.97, f"map r = {fit:.2f} with the given one")
    return [scene.take(row, verdict)] if verdict.holds else []
