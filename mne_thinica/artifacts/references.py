"""Targets that the user gives by example: a channel, a time course or a map."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..adapters.recordings import is_raw
from ..core.data.linalg import Array, unit_rows
from ..core.data.segments import Segments
from ..core.tica.solver import Options, solve
from . import ecg
from .detections import Detections
from .evidence import against_limits
from .leads import like_the_data, read_channel
from .prepared import BLIND_STEPS, Prepared

_FOLDS = 4
_COURSE_LIMIT = {"match": 0.2}
_MAP_LIMIT = {"map_match": 0.85}
# A source must keep this correlation with the regression. A fitted channel is its own best fit,
# so its source lies further off.
_STAY, _STAY_IF_FITTED = 0.95, 0.6


def find_channel(prepared: Prepared, earlier: Detections, label: str, name: str) -> Detections:
    """Find the source that a channel records."""
    inst = prepared.recording.inst
    if inst.get_channel_types([inst.ch_names.index(name)]) == ["ecg"]:
        return ecg.find(prepared, earlier, name)
    stay = _STAY_IF_FITTED if name in prepared.recording.info.ch_names else _STAY
    return _follow(prepared, earlier, label, read_channel(prepared.recording, name), stay)


def find_array(prepared: Prepared, earlier: Detections, label: str, array: Array) -> Detections:
    """Find the source with this map or this time course, whichever its size makes it."""
    recording = prepared.recording
    inst, n_channels = recording.inst, len(prepared.mixing)
    n_times = len(inst.times) * (1 if is_raw(inst) else len(inst.events))
    if array.size == n_channels:
        return _match_map(prepared, earlier, label, array.ravel() / prepared.scales)
    if array.size != n_times:
        raise ValueError(
            f"A target array must be a map of the {n_channels} fitted channels or a time course "
            f"of the data's {n_times} samples, got the shape {array.shape}."
        )
    segments = replace(Segments.from_array(array.reshape(1, -1)), spans=recording.segments.spans)
    return _follow(prepared, earlier, label, like_the_data(recording, segments.gather()[0]), None)


def _follow(
    prepared: Prepared, earlier: Detections, label: str, reference: Array, stay: float | None
) -> Detections:
    """Regress on a reference; move to the nearest source only if that keeps ``stay`` of the fit."""
    if reference.std() <= 1e-30:
        return Detections()
    reference = reference / reference.std()
    if not (unmixing := earlier.free(prepared, prepared.data.regress(reference))).any():
        return Detections()
    verdict = against_limits(
        {"match": _held_out_correlation(prepared, earlier, reference)}, _COURSE_LIMIT
    )
    if not verdict.holds:
        return Detections()
    if stay and abs((source := _nearest_source(prepared, earlier, unmixing)) @ unmixing) > stay:
        unmixing = source
    found = earlier.source(prepared, label, unmixing, verdict)
    return Detections((replace(found, reference=reference),))


def _nearest_source(prepared: Prepared, earlier: Detections, unmixing: Array) -> Array:
    options = Options(init=unmixing[np.newaxis], max_iter=BLIND_STEPS, orthogonal=True)
    return earlier.free(prepared, solve(prepared.data.coarse(), 1, options).unmixing[0])


def _held_out_correlation(prepared: Prepared, earlier: Detections, reference: Array) -> float:
    """Predict each quarter of a reference from the rest: N sensors fit some of anything."""
    cuts = np.linspace(0, len(reference), _FOLDS + 1).astype(int)
    folds = [slice(start, stop) for start, stop in pairwise(cuts)]
    z, reference = prepared.data.z, reference.astype(prepared.data.z.dtype)
    moments = np.array([z[:, fold] @ reference[fold] for fold in folds], float)
    rows = earlier.free(prepared, moments.sum(axis=0) - moments).astype(z.dtype)
    predicted = np.concatenate([row @ z[:, fold] for row, fold in zip(rows, folds, strict=True)])
    return float(unit_rows(predicted) @ unit_rows(reference))


def _match_map(prepared: Prepared, earlier: Detections, label: str, pattern: Array) -> Detections:
    """Find the independent source whose map is most like the given one.

    The filter that passes exactly this map is no answer: it exists for any map, and a map from
    another recording is never exact. It is only one of the starts.
    """
    is_eeg = prepared.types == "eeg"

    def shape(values: Array) -> Array:
        return unit_rows(values - is_eeg * (values[is_eeg].mean() if is_eeg.sum() > 2 else 0))

    starts = earlier.free(
        prepared, np.array([shape(pattern) @ prepared.mixing, prepared.whitener @ pattern])
    )
    sources = [_nearest_source(prepared, earlier, start) for start in starts if start.any()] + list(
        earlier.free(prepared, prepared.blind)
    )
    fits = [abs(shape(prepared.mixing @ source) @ shape(pattern)) for source in sources]
    verdict = against_limits({"map_match": float(np.max(fits))}, _MAP_LIMIT)
    found = earlier.source(prepared, label, sources[np.argmax(fits)], verdict)
    return Detections((found,) if verdict.holds else ())
