"""Carrying an ICA over to data with another EEG reference.

A change of reference adds one signal to all electrodes. So the filters must ignore what all of
them share, and each map moves by a constant.
"""

import mne
import numpy as np

from ..adapters.recordings import Instance, whole
from ..adapters.reference import (
    CUSTOM,
    OWN,
    awaits_projector,
    describe_reference,
    reference_weights,
)
from ..core.data.linalg import Array
from ..core.data.unmixing import Unmixing
from ..quality.screening import finite
from ..quality.sources import Model

_HEAD = 256  # samples
_SAMPLE_VALUES = 2**21
_LAG = 0.1  # seconds; changes over it hold the artifacts, and little of any drift


def for_reference(
    unmixing: Unmixing,
    model: Model,
    fitted: mne.Info,
    reference: str | None,
    inst: Instance | mne.Evoked,
    picks: Array,
) -> Unmixing:
    """Return the same components for the reference of ``inst``, given that of the fit."""
    segments = finite(whole(inst, picks))
    if not reference or segments.n_samples < 3 or awaits_projector(fitted, inst.info):
        return unmixing
    head = segments.read(0, min(_HEAD, segments.n_samples))
    present = describe_reference(inst.info, picks, head)
    if present is None or (present == reference != CUSTOM):
        return unmixing
    is_eeg = model.types == "eeg"
    is_good = ~np.isin(fitted.ch_names, inst.info["bads"])[is_eeg]
    old = (
        None
        if reference == OWN
        else reference_weights(model.covariance[np.ix_(is_eeg, is_eeg)], is_good)
    )
    new = None if present == OWN else reference_weights(np.cov(np.diff(head[is_eeg])), is_good)
    if np.array_equal(old, new) and (old is not None or present == reference):  # type: ignore[arg-type]
        return unmixing
    filters, patterns = unmixing.filters.copy(), unmixing.patterns.copy()
    if old is None:
        filters = model.filters(patterns, np.ones(len(picks), bool))
    else:
        filters[:, is_eeg] -= np.outer(filters[:, is_eeg].sum(axis=1), old)
    if new is not None:
        patterns[is_eeg] -= new @ patterns[is_eeg]
    elif isinstance(inst, mne.Evoked):
        raise ValueError(
            f"The ICA was fitted on EEG with {reference}, but this average has {present}, which "
            "its channels do not show. Give it the reference of the fit first."
        )
    else:
        samples = segments.limited(_SAMPLE_VALUES // len(picks)).gather()
        lag = min(max(round(_LAG * inst.info["sfreq"]), 1), samples.shape[1] - 1)
        changes = samples[:, lag:] - samples[:, :-lag]
        sizes = np.linalg.norm(changes[is_eeg], axis=0) + 1e-300
        changes *= np.minimum(10 * np.median(sizes) / sizes, 1)  # no glitch or join takes over
        seen = np.linalg.lstsq((filters @ changes).T, changes[is_eeg].T)[0].T
        patterns[is_eeg] += np.median(seen - patterns[is_eeg], axis=0)
    return Unmixing(filters, patterns, unmixing.mean)
