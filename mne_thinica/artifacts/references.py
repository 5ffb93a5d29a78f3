"""Targets that the user gives by example: a channel, a time course or a map."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..adapters.recordings import is_raw
from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import Segments
from ..core.tica.solver import Options, solve
from . import ecg
from .extraction import Extraction
from .features import weigh

_FOLDS = 4


def extract_channel(job: Extraction, label: str, name: str) -> None:
    """Extract the source that a channel records."""
    recording = job.scene.context.recording
    if recording.inst.get_channel_types([recording.inst.ch_names.index(name)]) == ["ecg"]:
        return ecg.extract(job, name, label)
    # A fitted channel is its own best fit, so its source lies further from the regression.
    stay = 0.6 if name in recording.info.ch_names else 0.95
    return _follow(job, label, job.scene.context.channel(name), stay)


def extract_array(job: Extraction, label: str, array: Array) -> None:
    """Extract the source with this map or this time course, whichever its size makes it."""
    recording = job.scene.context.recording
    inst, n_channels = recording.inst, len(job.scene.mixing)
    n_times = len(inst.times) * (1 if is_raw(inst) else len(inst.events))
    if array.size == n_channels:
        return _match_map(job, label, array.ravel() / job.scene.context.scales)
    if array.size != n_times:
        raise ValueError(
            f"A target array must be a map of the {n_channels} fitted channels or a time course "
            f"of the data's {n_times} samples, got the shape {array.shape}."
        )
    segments = replace(Segments.from_array(array.reshape(1, -1)), spans=recording.segments.spans)
    return _follow(job, label, job.scene.context.like_the_data(segments.gather()[0]), None)


def _follow(job: Extraction, label: str, reference: Array, stay: float | None) -> None:
    """Regress on a reference; move to the nearest source only if that keeps ``stay`` of the fit."""
    if reference.std() <= 1e-30:
        return
    if not (unmixing := job.free(job.scene.data.regress(reference / reference.std()))).any():
        return
    if (verdict := weigh("reference", {"match": _held_out_correlation(job, reference)})).holds:
        if stay and abs((source := _nearest_source(job, unmixing)) @ unmixing) > stay:
            unmixing = source
        job.take(label, unmixing, verdict)


def _nearest_source(job: Extraction, unmixing: Array) -> Array:
    options = Options(init=unmixing[np.newaxis], max_iter=30, orthogonal=True)
    return job.free(solve(job.scene.data.coarse(), 1, options).unmixing[0])


def _held_out_correlation(job: Extraction, reference: Array) -> float:
    """Predict each quarter of a reference from the rest: N sensors fit some of anything."""
    cuts = np.linspace(0, len(reference), _FOLDS + 1).astype(int)
    folds = [slice(start, stop) for start, stop in pairwise(cuts)]
    z, reference = job.scene.data.z, (reference / reference.std()).astype(job.scene.data.z.dtype)
    moments = np.array([z[:, fold] @ reference[fold] for fold in folds], float)
    rows = job.free(moments.sum(axis=0) - moments).astype(z.dtype)
    predicted = np.concatenate([row @ z[:, fold] for row, fold in zip(rows, folds, strict=True)])
    return float(unit_rows(predicted) @ unit_rows(reference))


def _match_map(job: Extraction, label: str, pattern: Array) -> None:
    """Find the independent source whose map is most like the given one.

    The filter that passes exactly this map is no answer: it exists for any map, and a map from
    another recording is never exact. It is only one of the starts.
    """
    scene = job.scene
    is_eeg = scene.context.types == "eeg"

    def shape(values: Array) -> Array:
        return unit_rows(values - is_eeg * (values[is_eeg].mean() if is_eeg.sum() > 2 else 0))

    starts = job.free(np.array([shape(pattern) @ scene.mixing, job.whitener @ pattern]))
    sources = [_nearest_source(job, start) for start in starts if start.any()] + list(
        job.free(scene.blind)
    )
    fits = [abs(shape(scene.mixing @ source) @ shape(pattern)) for source in sources]
    if (verdict := weigh("reference", {"map_match": float(np.max(fits))})).holds:
        job.take(label, sources[np.argmax(fits)], verdict)
