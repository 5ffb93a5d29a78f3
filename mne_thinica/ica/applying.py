"""Taking what a plan says from the data, block by block."""

from functools import partial
from typing import Any

import mne
import numpy as np
from mne.io import BaseRaw
from mne.preprocessing import ICA
from mne.utils import logger, warn

from ..adapters.private import DerivedRaw, loaded_data
from ..adapters.recordings import Instance, as_index, is_raw, sample_range, whole
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.threads import block_threads, map_blocks
from ..core.data.unmixing import check_indices
from .planning import Plan

_BLOCK_VALUES = 2**18
_LEAST_SAMPLES = 4096  # NumPy copies shorter rows through a buffer, at half the speed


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


def check_epochs(inst: Instance | mne.Evoked) -> None:
    """Refuse Epochs of which none is left."""
    if isinstance(inst, mne.BaseEpochs) and not len(inst.events):
        raise RuntimeError("These Epochs are empty: all have been dropped. See their drop_log.")


def check_loaded(inst: Instance | mne.Evoked, on_baseline: str) -> None:
    """Refuse data on disk, and say what ``on_baseline`` asks to be said."""
    check_choice("on_baseline", on_baseline, ("warn", "raise", "ignore", "reapply"))
    check_epochs(inst)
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
def apply(
    plan: Plan,
    inst: Instance | mne.Evoked,
    start: Any = None,
    stop: Any = None,
    on_baseline: str = "ignore",
) -> Any:
    """Clean loaded data in place."""
    data, baseline = loaded_data(inst), getattr(inst, "baseline", None)
    first, last = sample_range(inst, start, stop) if is_raw(inst) else (0, data.shape[-1])
    count = len({owner for one in plan.filters for owner in one.owners.tolist()})
    logger.info(f"Removing {count} components from the {type(inst).__name__}")
    if plan.filters:
        _subtract(data[..., first:last], plan, first)
    if baseline is not None and on_baseline == "reapply":
        inst.apply_baseline(baseline)
    return inst


def apply_lazily(plan: Plan, raw: BaseRaw) -> BaseRaw:
    """Return a Raw whose samples are cleaned when they are read."""
    return DerivedRaw(raw, partial(_read_cleaned, plan, raw))


def _read_cleaned(plan: Plan, raw: BaseRaw, start: int, stop: int) -> Array:
    data = np.array(whole(raw, np.arange(len(raw.ch_names))).read(start, stop))
    if plan.filters:
        _subtract(data, plan, start)
    return data


def _subtract(data: Array, plan: Plan, first: int) -> None:
    """Clean ([epochs,] channels, times) in place; the times begin at the sample ``first``."""
    data = data if data.ndim == 3 else data[np.newaxis]
    rows, maps, n_times = as_index(plan.picks), plan.maps, data.shape[2]
    size = max(_BLOCK_VALUES // len(plan.picks), _LEAST_SAMPLES)
    group = max(size // n_times, 1)
    # A band reads the samples around a block, so its courses are made before any block changes.
    everything = np.array([[first, first + len(data) * n_times]])
    held = plan.courses(everything) if any(one.reach for one in plan.filters) else None
    dead = []
    for channel, start, stop in plan.dead:
        samples = np.arange(max(start - first, 0), min(stop - first, len(data) * n_times))
        place = samples // n_times, plan.picks[channel], samples % n_times
        dead.append((place, data[place]))

    def clean(corner: tuple[int, int]) -> None:
        epochs, times = slice(corner[0], corner[0] + group), slice(corner[1], corner[1] + size)
        block = data[epochs, rows, times]
        start = corner[0] * n_times + corner[1]
        stop = start + len(block) * block.shape[2]
        span = first + np.array([[start, stop]])
        courses = plan.courses(span) if held is None else held[:, start:stop]
        courses = courses.reshape(len(courses), len(block), -1).swapaxes(0, 1)
        block -= maps * courses if maps.shape[1] == 1 else maps @ courses
        if not isinstance(rows, slice):
            data[epochs, rows, times] = block

    map_blocks(clean, [(e, t) for e in range(0, len(data), group) for t in range(0, n_times, size)])
    for place, values in dead:
        data[place] = values
