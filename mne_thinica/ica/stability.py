"""How well each component survives a refit on half of the data."""

import mne
import numpy as np

from ..adapters.highpass import HIGHPASS
from ..adapters.progress import Progress
from ..adapters.recordings import Recording
from ..artifacts.preparation import Subspace, prepare
from ..core.data.linalg import Array
from ..core.data.threads import block_threads
from ..core.data.unmixing import Unmixing
from ..metrics import match_sources
from .fitting import FitSettings, decompose, prepare_for

_BLOCK_SECONDS = 5.0
_LEAST_BLOCKS = 8


@block_threads()
def stability(
    settings: FitSettings,
    unmixing: Unmixing,
    info: mne.Info,
    recording: Recording,
    n_resamples: int,
    rng: np.random.Generator,
) -> Array:
    """Return each source's mean correlation, over all the data, with its match in the refits."""
    if recording.info["highpass"] < min(info["highpass"], HIGHPASS):
        recording = prepare([recording.inst], info.ch_names, Subspace()).recording
    segments = recording.segments
    size = min(int(_BLOCK_SECONDS * recording.info["sfreq"]), segments.n_samples // _LEAST_BLOCKS)
    blocks = segments.chunks(max(size, 1))
    samples = segments.limited(2**23 // segments.n_channels).gather()
    sources = unmixing.filters @ samples
    progress, total = Progress(), np.zeros(len(sources))
    for index in range(n_resamples):
        progress.say(f"refit {index + 1} of {n_resamples}")
        half = recording.without(rng.permutation(blocks)[: len(blocks) // 2])
        with mne.use_log_level("error"):
            refit = decompose(settings, prepare_for(settings, half))
        total += match_sources(refit.unmixing.filters @ samples, sources)[1]
    return total / n_resamples
