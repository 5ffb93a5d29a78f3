"""Removing components from data, by channel name and block by block."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import mne
import numpy as np
from mne.io import BaseRaw
from mne.preprocessing import ICA
from mne.utils import logger, warn

from ..adapters.private import DerivedRaw, loaded_data
from ..adapters.recordings import Instance, as_index, is_raw, match_channels, sample_range, whole
from ..adapters.sensors import check_compensation, describe_reference
from ..artifacts.registry import ARTIFACTS
from ..artifacts.removal import artifact_parts
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.threads import block_threads, map_blocks
from ..core.data.unmixing import Unmixing, check_indices
from . import embedding

_BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class Plan:
    """What goes from which channels. ``is_steady`` is None if components go whole."""

    picks: Array
    unmixing: Unmixing
    is_steady: Array | None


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


def plan(
    ica: ICA, inst: Instance | mne.Evoked, indices: list[int], removal: str, reference: str | None
) -> Plan:
    """Make sure that the data are like the fitted ones, and return what is to go."""
    check_choice("removal", removal, ("subtract", "wavelet"))
    if removal == "wavelet" and isinstance(inst, mne.Evoked):
        raise ValueError(
            'removal="wavelet" cannot be used on an Evoked, in which the artifact no longer '
            'stands out. Clean the Epochs before averaging, or use removal="subtract".'
        )
    picks = match_channels(inst, ica.ch_names)
    check_compensation(ica.info, inst.info, picks)
    if reference and (is_raw(inst) or np.size(loaded_data(inst)) > 1):
        segments = whole(inst, picks)
        head = segments.read(0, min(256, segments.n_samples))
        present = describe_reference(inst.info, picks, head)
        if present not in (None, reference):
            warn(
                f"The ICA was fitted on EEG with {reference}, but these data have "
                f"{present}, so the cleaning is wrong. Re-reference after applying the ICA."
            )
    unmixing = embedding.read_unmixing(ica, max(indices, default=0) + 1).pick(indices)
    if removal == "subtract" or not indices:
        return Plan(picks, unmixing, None)
    steady = [
        i for label, one in ARTIFACTS.items() if not one.window for i in ica.labels_.get(label, [])
    ]
    return Plan(
        picks, unmixing, np.isin(indices, steady) | (np.array(indices) >= ica.n_components_)
    )


@block_threads()
def apply(
    plan: Plan,
    inst: Instance | mne.Evoked,
    start: Any,
    stop: Any,
    on_baseline: str,
    events: Array | None,
) -> Any:
    """Clean loaded data in place."""
    check_choice("on_baseline", on_baseline, ("warn", "raise", "ignore", "reapply"))
    if (data := loaded_data(inst)) is None:
        raise RuntimeError("ica.apply requires the data to be loaded: call inst.load_data().")
    baseline = getattr(inst, "baseline", None)
    if baseline is not None and on_baseline in ("warn", "raise"):
        message = (
            "The data you passed to ICA.apply() was baseline-corrected, and removing "
            'components can shift that baseline. Pass on_baseline="reapply" to restore it.'
        )
        if on_baseline == "raise":
            raise ValueError(message)
        warn(message)
    first, last = sample_range(inst, start, stop) if is_raw(inst) else (0, data.shape[-1])
    logger.info(f"Removing {len(plan.unmixing.filters)} components from the {type(inst).__name__}")
    if len(plan.unmixing.filters):
        parts = _wavelet_parts(plan, inst, events)
        _subtract(data[..., first:last], plan, None if parts is None else parts[..., first:last])
    if baseline is not None and on_baseline == "reapply":
        inst.apply_baseline(baseline)
    return inst


def apply_lazily(plan: Plan, raw: BaseRaw) -> BaseRaw:
    """Return a Raw whose samples are cleaned when they are read."""
    return DerivedRaw(raw, partial(_read_cleaned, plan, raw, _wavelet_parts(plan, raw, None)))


def _read_cleaned(plan: Plan, raw: BaseRaw, parts: Array | None, start: int, stop: int) -> Array:
    data = np.array(whole(raw, np.arange(len(raw.ch_names))).read(start, stop))
    _subtract(data, plan, None if parts is None else parts[:, start:stop])
    return data


def _wavelet_parts(plan: Plan, inst: Instance, events: Array | None) -> Array | None:
    if plan.is_steady is None:
        return None
    return artifact_parts(
        inst, plan.unmixing.sources(whole(inst, plan.picks)), plan.is_steady, events
    )


def _subtract(data: Array, plan: Plan, parts: Array | None) -> None:
    """Take whole sources, or their given ``parts``, off ([epochs,] channels, times) in place."""
    picks, filters, patterns = plan.picks, plan.unmixing.filters, plan.unmixing.patterns
    data = data if data.ndim == 3 else data[np.newaxis]
    parts = parts if parts is None or parts.ndim == 3 else parts[np.newaxis]
    rows, n_times = as_index(picks), data.shape[2]
    size = max(_BLOCK_VALUES // len(picks), 512)
    group = max(size // n_times, 1)
    offsets = (filters @ plan.unmixing.mean)[:, np.newaxis]

    def clean(corner: tuple[int, int]) -> None:
        epochs, times = slice(corner[0], corner[0] + group), slice(corner[1], corner[1] + size)
        block = data[epochs, rows, times]
        with np.errstate(invalid="ignore"):
            courses = filters @ block - offsets if parts is None else parts[epochs, :, times]
        # Where one channel holds a NaN, the others are left as they are.
        courses = np.where(np.isfinite(courses), courses, 0)
        block -= patterns * courses if patterns.shape[1] == 1 else patterns @ courses
        if not isinstance(rows, slice):
            data[epochs, rows, times] = block

    map_blocks(clean, [(e, t) for e in range(0, len(data), group) for t in range(0, n_times, size)])
