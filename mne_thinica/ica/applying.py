"""Removing components from data, by channel name and block by block."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import mne
import numpy as np
from mne.io import BaseRaw
from mne.preprocessing import ICA
from mne.utils import logger, warn

from ..adapters.private import DerivedRaw, loaded_data
from ..adapters.recordings import (
    Instance,
    as_index,
    is_raw,
    marked_spans,
    match_channels,
    sample_range,
    usable,
    whole,
)
from ..adapters.sensors import check_compensation
from ..artifacts.registry import ARTIFACTS
from ..artifacts.removal import artifact_parts
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.threads import block_threads, map_blocks
from ..core.data.unmixing import Unmixing, check_indices
from ..quality import faults
from ..quality.screening import find_faults, finite
from ..quality.sources import Model, harmful, patched_sources, weighted
from . import embedding
from .rereferencing import for_reference

_BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class Plan:
    """What goes from which channels.

    Attributes
    ----------
    picks : array of int
        The channels.
    unmixing : Unmixing
        The components that go.
    parts : array, shape ([n_epochs,] n_components, n_times) | None
        What goes of each, unless that is simply the output of its filter.
    dead : list of tuple
        The channel, start and stop of each span in which a sensor records nothing, and so no
        artifact either.
    """

    picks: Array
    unmixing: Unmixing
    parts: Array | None = None
    dead: tuple[tuple[int, ...], ...] = ()


def choose(ica: ICA, include: Any, exclude: Any, n_pca: int | float | None) -> list[int]:
    """Return the components that go, followed by the principal components beyond ``n_pca``."""
    count, n_channels = ica.n_components_, len(ica.ch_names)
    removed = {*check_indices("ica.exclude", ica.exclude, count)}
    removed.update(check_indices("exclude", [] if exclude is None else exclude, count))
    if include is not None and (kept := check_indices("include", include, count)):
        removed = set(range(count)) - set(kept)
    n_pca = ica.n_pca_components if n_pca is None else n_pca
    if isinstance(n_pca, float):
        variances = ica.pca_explained_variance_
        n_pca = min(int((variances.cumsum() <= n_pca * variances.sum()).sum()) + 1, n_channels)
    if n_pca is not None and n_pca > n_channels:
        raise ValueError(f"n_pca_components ({n_pca}) must be at most {n_channels}.")
    n_kept = n_channels if n_pca is None else max(n_pca, count)
    return [*sorted(removed), *range(n_kept, n_channels)]


def on_data(
    ica: ICA,
    inst: Instance | mne.Evoked,
    indices: list[int],
    reference: str | None,
    is_faulty: Array,
) -> Unmixing:
    """Return components for the reference of some data, and without their faulty channels."""
    return _adapted(_chosen(ica, indices), _model(ica), ica, inst, reference, is_faulty)


def _model(ica: ICA) -> Model:
    return Model(partial(embedding.read_mixing, ica), np.array(ica.info.get_channel_types()))


def _chosen(ica: ICA, indices: list[int]) -> Unmixing:
    return embedding.read_unmixing(ica, max(indices, default=0) + 1).pick(indices)


def _adapted(
    unmixing: Unmixing,
    model: Model,
    ica: ICA,
    inst: Instance | mne.Evoked,
    reference: str | None,
    is_faulty: Array,
) -> Unmixing:
    if not len(unmixing.filters):
        return unmixing
    unmixing = for_reference(
        unmixing, model, ica.info, reference, inst, match_channels(inst, ica.ch_names)
    )
    if is_faulty.any() and (is_faulty & (has_weight := weighted(unmixing, model))).any():
        return replace(unmixing, filters=model.filters(unmixing.patterns, has_weight & ~is_faulty))
    return unmixing


@block_threads()
def plan(
    ica: ICA,
    inst: Instance | mne.Evoked,
    indices: list[int],
    removal: str,
    reference: str | None,
    events: Array | None = None,
) -> Plan:
    """Check the data against the fit, find their faults, and return what is to go."""
    check_choice("removal", removal, ("auto", "subtract", "wavelet"))
    is_evoked = isinstance(inst, mne.Evoked)
    if removal == "wavelet" and is_evoked:
        raise ValueError(
            'removal="wavelet" cannot be used on an Evoked, in which the artifact no longer '
            'stands out. Clean the Epochs before averaging, or use removal="subtract".'
        )
    picks = match_channels(inst, ica.ch_names)
    check_compensation(ica.info, inst.info, picks)
    is_bad = np.isin(ica.ch_names, inst.info["bads"])
    if is_evoked or not indices or np.iscomplexobj(loaded_data(inst)):
        return Plan(picks, on_data(ica, inst, indices, reference, is_bad))
    segments, sfreq = usable(inst, picks, reject_by_annotation=False), inst.info["sfreq"]
    chosen, model = _chosen(ica, indices), _model(ica)
    groups = faults.sensor_groups(model.types.tolist())
    windows = find_faults(segments, inst.info, groups, marked_spans(inst, ica.ch_names))
    is_faulty = harmful(windows, groups, chosen)
    is_always = np.asarray(is_faulty.all(axis=0))
    unmixing = _adapted(chosen, model, ica, inst, reference, is_always)
    is_flat = windows.faults == faults.FLAT
    if (is_faulty := is_faulty & ~is_always).any():
        is_faulty &= weighted(unmixing, model)
    has_gaps = (windows.faults == faults.NOT_FINITE).any()
    segments = finite(segments) if has_gaps else segments
    is_needed = is_faulty.any() or has_gaps or is_flat.any()
    if removal != "wavelet" and not is_needed:
        return Plan(picks, unmixing)
    parts = patched_sources(segments, sfreq, unmixing, windows, is_faulty, model)
    if removal == "wavelet":
        steady = [
            i
            for label, one in ARTIFACTS.items()
            if not one.window
            for i in ica.labels_.get(label, [])
        ]
        is_steady = np.isin(indices, steady) | (np.array(indices) >= ica.n_components_)
        parts = artifact_parts(inst, parts, is_steady, events)
    elif not is_raw(inst):
        parts = parts.reshape(len(parts), len(inst.events), -1).swapaxes(0, 1)
    channels = np.flatnonzero(is_flat.any(axis=0)).tolist()
    dead = [
        (channel, *span)
        for channel in channels
        for span in windows.runs(is_flat[:, channel]).tolist()
    ]
    return Plan(picks, unmixing, parts, tuple(dead))


def check_loaded(inst: Instance | mne.Evoked, on_baseline: str) -> None:
    """Refuse data on disk, and say what ``on_baseline`` asks to be said."""
    check_choice("on_baseline", on_baseline, ("warn", "raise", "ignore", "reapply"))
    if loaded_data(inst) is None:
        raise RuntimeError("ica.apply requires the data to be loaded: call inst.load_data().")
    if getattr(inst, "baseline", None) is not None and on_baseline in ("warn", "raise"):
        message = (
            "The data you passed to ICA.apply() was baseline-corrected, and removing "
            'components can shift that baseline. Pass on_baseline="reapply" to restore it.'
        )
        if on_baseline == "raise":
            raise ValueError(message)
        warn(message)


@block_threads()
def apply(plan: Plan, inst: Instance | mne.Evoked, start: Any, stop: Any, on_baseline: str) -> Any:
    """Clean loaded data in place."""
    data, baseline = loaded_data(inst), getattr(inst, "baseline", None)
    first, last = sample_range(inst, start, stop) if is_raw(inst) else (0, data.shape[-1])
    logger.info(f"Removing {len(plan.unmixing.filters)} components from the {type(inst).__name__}")
    if len(plan.unmixing.filters):
        _subtract(data[..., first:last], plan, first)
    if baseline is not None and on_baseline == "reapply":
        inst.apply_baseline(baseline)
    return inst


def apply_lazily(plan: Plan, raw: BaseRaw) -> BaseRaw:
    """Return a Raw whose samples are cleaned when they are read."""
    return DerivedRaw(raw, partial(_read_cleaned, plan, raw))


def _read_cleaned(plan: Plan, raw: BaseRaw, start: int, stop: int) -> Array:
    data = np.array(whole(raw, np.arange(len(raw.ch_names))).read(start, stop))
    _subtract(data, plan, start)
    return data


def _subtract(data: Array, plan: Plan, first: int) -> None:
    """Clean ([epochs,] channels, times) in place; the times begin at the sample ``first``."""
    picks, filters, patterns = plan.picks, plan.unmixing.filters, plan.unmixing.patterns
    data = data if data.ndim == 3 else data[np.newaxis]
    rows, n_times = as_index(picks), data.shape[2]
    parts = (
        None
        if plan.parts is None
        else plan.parts.reshape(-1, *plan.parts.shape[-2:])[..., first : first + n_times]
    )
    size = max(_BLOCK_VALUES // len(picks), 512)
    group = max(size // n_times, 1)
    offsets = (filters @ plan.unmixing.mean)[:, np.newaxis]
    dead = []
    for channel, start, stop in plan.dead:
        samples = np.arange(max(start - first, 0), min(stop - first, len(data) * n_times))
        place = samples // n_times, picks[channel], samples % n_times
        dead.append((place, data[place]))

    def clean(corner: tuple[int, int]) -> None:
        epochs, times = slice(corner[0], corner[0] + group), slice(corner[1], corner[1] + size)
        block = data[epochs, rows, times]
        with np.errstate(invalid="ignore"):
            courses = filters @ block - offsets if parts is None else parts[epochs, :, times]
        # In an Evoked with a NaN in one channel, the others are left as they are.
        courses = np.where(np.isfinite(courses), courses, 0)
        block -= patterns * courses if patterns.shape[1] == 1 else patterns @ courses
        if not isinstance(rows, slice):
            data[epochs, rows, times] = block

    map_blocks(clean, [(e, t) for e in range(0, len(data), group) for t in range(0, n_times, size)])
    for place, values in dead:
        data[place] = values
