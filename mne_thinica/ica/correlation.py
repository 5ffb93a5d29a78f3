"""MNE's ``find_bads_*``, made to work with any number of components."""

from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA
from mne.utils import warn

from ..adapters.recordings import Instance, is_raw, settled, usable
from ..core.data.linalg import Array

_NOMINAL_COMPONENTS = 64
_LEAST_CORRELATION = 0.1


def find_correlated(
    ica: ICA,
    inst: Instance,
    references: list[Any],
    *,
    threshold: float,
    prefix: str,
    measure: str,
    **limits: Any,
) -> tuple[list[int], Any]:
    """Find the components that follow any of the references, for MNE's ``find_bads_*``."""
    all_scores, strengths = [], np.zeros(ica.n_components_)
    for number, reference in enumerate(references):
        name = reference if isinstance(reference, str) else prefix.replace("ecg", "ECG-MAG")
        if isinstance(reference, str) and _is_flat(inst, reference):
            warn(f"Channel {name!r} is flat, so no component can be matched to it.")
            scores = np.zeros(ica.n_components_)
        else:
            scores = ica.score_sources(inst, target=reference, **limits)
        sizes = abs(scores)
        is_bad = sizes > threshold if measure == "correlation" else _stands_out(scores, threshold)
        ica.labels_[f"{prefix}/{number}/{name}"] = np.flatnonzero(is_bad).tolist()
        strengths = np.maximum(strengths, sizes * is_bad)
        all_scores.append(scores)
    found = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist()
    return found, all_scores[0] if len(all_scores) == 1 else all_scores


def on_references(maps: Array, info: mne.Info, threshold: float | str, count: int) -> list[int]:
    """Return those of the first ``count`` maps that stand out on the MEG reference channels."""
    references = mne.pick_types(info, meg=False, ref_meg=True)
    sensors = mne.pick_types(info, meg=True, ref_meg=False)
    ratios = np.linalg.norm(maps[references], axis=0) / np.linalg.norm(maps[sensors], axis=0)
    is_bad = _outliers(np.log(ratios), 3.0 if threshold == "auto" else float(threshold), 1)
    return np.flatnonzero(is_bad[:count]).tolist()


def _is_flat(inst: Instance, name: str) -> bool:
    pick = np.array([inst.ch_names.index(name)])
    course = usable(settled(inst), pick, reject_by_annotation=is_raw(inst)).gather()
    return bool(np.ptp(course) <= 1e-12 * abs(course).max())


def _stands_out(correlations: Array, threshold: float) -> Array:
    """Tell which correlations pass a z-score threshold, however few there are.

    Among P values no z-score exceeds √(P - 1). So a correlation also passes if it would among
    the components of a full decomposition that shared all the rest of the reference's variance.
    """
    squares = correlations**2
    is_large = squares * (_NOMINAL_COMPONENTS - 1) > threshold**2 * (1 - squares)
    is_outlier = _outliers(correlations, threshold, 1) | _outliers(correlations, threshold, -1)
    return is_large | (is_outlier & (abs(correlations) > _LEAST_CORRELATION))


def _outliers(values: Array, threshold: float, side: int) -> Array:
    """Apply a z-score threshold on one side, and again without what it found."""
    found = np.zeros(len(values), bool)
    for _ in range(2):
        rest = values[~found]
        found |= side * (values - rest.mean()) > threshold * rest.std()
    return found
