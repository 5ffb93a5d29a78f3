"""How well each component survives a refit on half of the data."""

from collections.abc import Callable

import mne
import numpy as np
from mne.preprocessing import ICA

from ..adapters.highpass import HIGHPASS
from ..adapters.progress import Progress
from ..adapters.recordings import Recording
from ..adapters.unmixing import sensor_unmixing
from ..artifacts.preparation import Subspace, prepare
from ..core.data.linalg import Array
from ..core.data.threads import block_threads
from ..metrics import match_sources
from .fitting import FitSettings, decompose, prepare_for

_BLOCK_SECONDS = 5.0
_LEAST_BLOCKS = 8


def refit_ours(settings: FitSettings, half: Recording) -> Array:
    """Return the filters that one of our estimators finds in part of a recording."""
    return decompose(settings, prepare_for(settings, half)).unmixing.filters


def refit_plain(ica: ICA, half: Recording) -> Array:
    """Return the filters that a copy of MNE's ICA finds in part of a recording."""
    raw = mne.io.RawArray(half.segments.gather(), half.info)
    return sensor_unmixing(ica.copy().fit(raw, picks=raw.ch_names)).filters


@block_threads()
def stability(
    ica: ICA,
    refit: Callable[[Recording], Array],
    recording: Recording,
    n_resamples: int,
    rng: np.random.Generator,
) -> Array:
    """Return each source's mean correlation, over all the data, with its match in the refits."""
    if recording.info["highpass"] < min(ica.info["highpass"], HIGHPASS):
        recording = prepare([recording.inst], ica.ch_names, Subspace()).recording
    segments = recording.segments
    size = min(int(_BLOCK_SECONDS * recording.info["sfreq"]), segments.n_samples // _LEAST_BLOCKS)
    blocks = segments.chunks(max(size, 1))
    samples = segments.limited(2**23 // segments.n_channels).gather()
    sources = sensor_unmixing(ica).filters @ samples
    progress, total = Progress(), np.zeros(len(sources))
    for index in range(n_resamples):
        progress.say(f"refit {index + 1} of {n_resamples}")
        half = recording.without(rng.permutation(blocks)[: len(blocks) // 2])
        with mne.use_log_level("error"):
            total += match_sources(refit(half) @ samples, sources)[1]
    return total / n_resamples
