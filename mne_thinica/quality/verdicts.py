"""Which sensors are faulty, when and how, by what the others predict."""

from dataclasses import dataclass

import mne
import numpy as np
from scipy.ndimage import median_filter

from ..adapters.positions import own_positions, template_positions
from ..core.data.linalg import Array
from ..core.data.numerics import QUARTER, ROUNDING, some_of
from ..core.data.segments import Segments
from . import faults
from .faults import Windows
from .prediction import HIGHEST, SEEN, Predictor, cosines, read_cosines

# A misfit is a sensor's own noise, in times what a sound sensor is allowed.
_ALWAYS = 1.9  # the median misfit of a sensor that is faulty throughout
_FOR_A_WHILE = 5.0  # the same, over some seconds
_AT_ONCE = 10.0  # the misfit of a glitch
_WHILE = 15  # windows
_LEAST_TO_COMPARE = 12  # sensors; among fewer, sound ones differ too much for the first two limits
_WEAK = 0.22  # of the size of the most alike sensors
_UNRELATED = 0.2  # the correlation with the most alike sensor
_CLIPPED = 0.15  # of a window's samples, at its largest or its smallest value
_LOOKED_AT = 64  # samples of a window, for that
_LEARNT_WINDOWS = 160
_UNLIKE = "unrelated to its neighbours"


@dataclass(frozen=True)
class Group:
    """The ``sensors`` of one type that mostly record, their predictor, and their usual sizes."""

    sensors: Array
    predictor: Predictor
    sizes: Array


def _n_cosines(windows: Windows, sfreq: float) -> int:
    size = np.median(some_of(np.diff(windows.spans)))
    return int(max(min(2 * HIGHEST * size / sfreq, size - 1), 1))


def _is_out(windows: Windows, group: Array) -> Array:
    """Tell where a sensor has a known fault, or is the reference."""
    ranges = windows.ranges[:, group]
    return (windows.faults[:, group] > 0) | (ranges <= ROUNDING * np.median(some_of(ranges)))


def learn(segments: Segments, windows: Windows, info: mne.Info, groups: list[Array]) -> list[Group]:
    """Learn how the sensors of each type predict each other, from all over the recording."""
    count, sfreq = min(len(windows.spans), _LEARNT_WINDOWS), info["sfreq"]
    rows = np.arange(count) * len(windows.spans) // max(count, 1)
    if not (count and groups):
        return []
    values, learnt = (
        read_cosines(segments, windows.spans[rows], _n_cosines(windows, sfreq), sfreq),
        [],
    )
    for group in groups:
        is_out = _is_out(windows, group)[rows]
        is_on = ~is_out.all(axis=1)
        is_in = 2 * is_out[is_on].sum(axis=0) < is_on.sum()
        if is_in.sum() >= faults.LEAST_CHANNELS:
            own, is_eeg = (
                values[is_on][:, group[is_in]],
                info.get_channel_types(group[:1]) == ["eeg"],
            )
            predictor = Predictor.learn(own, is_out[is_on][:, is_in].max(axis=1), is_eeg)
            sizes = np.sqrt(np.median(np.vecdot(own, own), axis=0))
            learnt.append(Group(group[is_in], predictor, sizes))
    return learnt


def _is_clipped(block: Array, edges: Array) -> Array:
    """Tell in which windows each sensor stays at its extremes."""
    count = min(np.diff(edges).min(), _LOOKED_AT)
    samples = block.take(edges[:, :1] + np.arange(count) * np.diff(edges) // count, axis=1)
    samples = np.ascontiguousarray(samples.T)
    is_extreme = (samples == samples.max(axis=0)) | (samples == samples.min(axis=0))
    with np.errstate(invalid="ignore"):  # while no sensor changes, the amplifier has dropped out
        is_on = (abs(np.diff(samples, axis=0)) > 0).any(axis=2, keepdims=True)
    return (is_extreme[1:] & is_on).sum(axis=0) > _CLIPPED * count + 2


def judge(
    segments: Segments, windows: Windows, info: mne.Info, groups: list[Array]
) -> dict[int, str]:
    """Add the faults that the other sensors show to the ``windows``.

    Return the reason for each sensor, by its index, that is faulty in the same way throughout.
    """
    if not (learnt := learn(segments, windows, info, groups)):
        return {}
    misfits, count = np.zeros(windows.faults.shape, np.float32), _n_cosines(windows, info["sfreq"])
    shown, is_clipped = np.zeros_like(misfits), np.zeros(misfits.shape, bool)

    def measure(rows: Array, block: Array, edges: Array) -> None:
        values = cosines(block, edges, count, info["sfreq"])
        is_clipped[rows] = _is_clipped(block, edges)
        for group in learnt:
            own = np.ix_(rows, group.sensors)
            misfits[own], shown[own] = group.predictor.misfits(
                values[:, group.sensors], _FOR_A_WHILE
            )

    windows.visit(segments, measure)
    bad: dict[int, str] = {}
    for group in learnt:
        sensors, is_out = group.sensors, _is_out(windows, group.sensors)
        own, alone = misfits[:, sensors], _is_alone(shown[:, sensors])
        kinds = faults.GLITCH * (alone & (own > _AT_ONCE))
        if can_compare := len(sensors) >= _LEAST_TO_COMPARE:
            is_often = (2 * alone.sum(axis=0) > _WHILE) & ~group.predictor.is_tense
            for column in np.flatnonzero(is_often).tolist():
                kinds[median_filter(alone[:, column], _WHILE, mode="constant"), column] = (
                    faults.NOISY
                )
        kinds[is_clipped[:, sensors]] = faults.CLIPPED
        windows.faults[:, sensors] += (kinds * ~is_out).astype(np.int8)
        is_misfit = 2 * ((own > _ALWAYS) & ~is_out).sum(axis=0) > (~is_out).sum(axis=0)
        is_misfit &= ~group.predictor.is_tense & can_compare
        bad |= _throughout(group, windows, info, is_misfit)
    return bad


def _is_alone(shown: Array) -> Array:
    """Tell which misfits no neighbour sees: neither each by itself, nor all of a sensor's together.

    A focal spike may show in its neighbours only when it has come several times.
    """
    is_open = shown < 2 * SEEN
    counts = np.maximum(is_open.sum(axis=0), 1)
    means = np.where(is_open, shown, 0).sum(axis=0) / counts
    return (shown < SEEN) & (means < np.maximum(SEEN / np.sqrt(counts), 1))


def _throughout(group: Group, windows: Windows, info: mne.Info, is_misfit: Array) -> dict[int, str]:
    """Name the lasting faults. Of several in one sensor, the last here is the likeliest cause."""
    predictor, sensors, names = group.predictor, group.sensors, info.ch_names
    likeness = predictor.correlations * predictor.is_live
    alike = np.argsort(-likeness, axis=1)[:, :3]
    ratios = group.sizes / (np.median(group.sizes[alike], axis=1) + 1e-300)
    is_unrelated = (likeness.max(axis=1) < _UNRELATED) & (ratios < 2)
    bad = dict.fromkeys(sensors[_is_drifting(group, windows)].tolist(), faults.DRIFTING)
    bad |= {
        second: f"bridged with {names[first]}"
        for first, second in sensors[predictor.bridges[::-1]].tolist()
    }
    for reason, is_bad in (
        (_UNLIKE, _is_misplaced(group, info)),
        ("noisy", is_misfit),
        (_UNLIKE, is_misfit & is_unrelated),
        ("nearly dead", ratios < _WEAK),
    ):
        bad |= dict.fromkeys(sensors[is_bad].tolist(), reason)
    return bad


def _is_misplaced(group: Group, info: mne.Info) -> Array:
    """Tell which electrodes do not fit their place, if all have one and neighbours are near."""
    places = own_positions(info)[group.sensors]
    if not np.isfinite(places).all():
        places = template_positions(info)[group.sensors]
    if group.predictor.is_centre.sum() < 2 * _LEAST_TO_COMPARE or not np.isfinite(places).all():
        return np.zeros(len(places), bool)
    return group.predictor.strangers(places) > _ALWAYS


def _is_drifting(group: Group, windows: Windows) -> Array:
    """Tell which sensors wander far, and alone, more slowly than a window shows."""
    sizes, is_large = faults.wandering(windows, group.sensors)
    if not is_large.any():
        return is_large
    errors = group.predictor.errors(windows.means[:, group.sensors, np.newaxis])[..., 0]
    return is_large & (faults.usual_change(errors) > (1 - QUARTER) * sizes)
