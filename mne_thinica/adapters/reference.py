"""The EEG reference of a recording, as far as its samples show it."""

import mne
import numpy as np

from ..core.data.linalg import Array
from ..core.data.segments import Segments

AVERAGE, CUSTOM, OWN = (
    "the average reference",
    "a custom reference",
    "the recording's own reference",
)
_ZERO = 1e-4  # of the median channel's variance
_PIECES = 16
_PIECE = 0.5  # seconds
_STEP = 0.025  # seconds, whose mean holds little of the mains


def spread_sample(segments: Segments, sfreq: float) -> Array:
    """Return short, smoothed pieces from all over some data, as (pieces, channels, points)."""
    size = min(max(round(_PIECE * sfreq), 8), int(segments.lengths.max()))
    step = max(min(round(_STEP * sfreq), size // 8), 1)
    spans = segments.spans[segments.lengths >= size]
    roomy = Segments(segments.read, spans - np.array([0, size - 1]), segments.n_channels)
    starts = np.unique(roomy.locate(np.linspace(0, roomy.n_samples - 1, _PIECES).astype(int)))
    pieces = np.array([segments.read(start, start + size // step * step).real for start in starts])
    pieces = pieces.reshape(*pieces.shape[:2], -1, step).mean(axis=3)
    return pieces - pieces.mean(axis=2, keepdims=True)


def describe_reference(info: mne.Info, picks: Array, samples: Array) -> str | None:
    """Name the EEG reference, as far as ``info`` and a few samples of the picks show it."""
    eeg = samples[np.array(info.get_channel_types(picks)) == "eeg"]
    eeg = eeg[:, np.isfinite(eeg).all(axis=0)]
    eeg -= eeg[:, :1].copy()
    if len(eeg) < 3 or not eeg.any():
        return None
    if any(_average_projectors(info)) or abs(eeg.sum(axis=0)).sum() < 0.01 * abs(eeg).sum():
        return AVERAGE
    return CUSTOM if info["custom_ref_applied"] else OWN


def _average_projectors(info: mne.Info) -> list[bool]:
    return [
        projector["active"] for projector in info["projs"] if "Average EEG" in projector["desc"]
    ]


def awaits_projector(fitted: mne.Info, info: mne.Info) -> bool:
    """Tell whether the data still lack the projector that gave the fit its average reference."""
    return any(_average_projectors(fitted)) and not all(_average_projectors(info))


def reference_weights(covariance: Array, is_good: Array) -> Array | None:
    """Return the weights, adding up to one, with which the electrodes add up to zero.

    They are those of the average, of one electrode or of two. ``None`` is a reference outside them.
    """
    limit, variances = _ZERO * np.median(covariance.diagonal()), covariance.diagonal()
    pairs = (variances + variances[:, np.newaxis] + 2 * covariance) / 4
    weights = np.bincount(np.unravel_index(pairs.argmin(), pairs.shape), minlength=len(pairs)) / 2
    candidates = [np.full(len(pairs), 1 / len(pairs)), is_good / max(is_good.sum(), 1), weights]
    return next((one for one in candidates if one.any() and one @ covariance @ one < limit), None)
