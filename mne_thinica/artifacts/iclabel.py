"""ICLabel's opinion of any set of components."""

import warnings

import mne
import numpy as np
from mne.preprocessing import ICA

from ..adapters.positions import HOW_TO_SET, map_positions
from ..adapters.private import pick_info, set_locked
from ..core.data.linalg import Array
from ..core.data.unmixing import Unmixing
from ..quality.faults import LEAST_CHANNELS
from ..quality.screening import finite
from .findings import THRESHOLD, Verdict
from .prepared import Prepared

# The network's classes in its own order, with our labels for the artifacts among them.
_CLASSES = {
    "brain": "",
    "muscle artifact": "muscle",
    "eye blink": "eog",
    "heart beat": "ecg",
    "line noise": "line",
    "channel noise": "ch_noise",
    "other": "",
}
_MOST_SECONDS = 600


def courses(unmixing: Unmixing, prepared: Prepared) -> Array:
    """Return the sources of the sound samples, high-passed as EEGLAB and MNE do it.

    The working copy has lost half of its amplitude at 1 Hz, which makes the network miss the eyes.
    """
    sfreq, pieces = prepared.sfreq, []
    most = int(_MOST_SECONDS * sfreq) // len(prepared.origins)
    for origin in prepared.origins:
        segments = finite(origin.segments.limited(most))
        for piece in np.split(unmixing.sources(segments), segments.lengths.cumsum()[:-1], axis=1):
            centred = piece - piece.mean(axis=1, keepdims=True)
            pieces.append(mne.filter.filter_data(centred, sfreq, 1, None, verbose="error"))
    return np.hstack(pieces)


def probabilities(info: mne.Info, patterns: Array, sources: Array) -> dict[str, Array]:
    """Return each component's probability for each of the network's classes.

    The network sees only maps and time courses. So it is given the maps on the placed electrodes
    under the average reference, as it was trained, and data that are made of the sources alone.
    Its spectra depend on the scale, which is EEGLAB's: maps with an RMS of 1, and sources in µV.
    """
    try:
        from mne_icalabel.iclabel import iclabel_label_components
    except ImportError as error:
        raise ImportError(
            'ICLabel needs the extra "iclabel": mne-icalabel and onnxruntime.'
        ) from error
    if others := sorted(set(info.get_channel_types()) - {"eeg"}):
        raise ValueError(
            f'ICLabel judges EEG alone, and this ICA holds {others} too. Fit with picks="eeg".'
        )
    placed = np.flatnonzero(np.isfinite(map_positions(info)[:, 0]))
    if len(placed) < LEAST_CHANNELS:
        raise ValueError(f"ICLabel needs maps. {HOW_TO_SET}")
    info, maps = pick_info(info, placed), patterns[placed] - patterns[placed].mean(axis=0)
    set_locked(info, projs=[])
    chances, sizes = [], np.sqrt((maps**2).mean(axis=0))
    for batch in np.array_split(np.arange(len(sources)), -(-2 * len(sources) // len(placed))):
        plain = ICA(method="infomax", fit_params={"extended": True}, verbose="error")
        plain.info, plain.ch_names, plain.current_fit = info, info.ch_names, "raw"
        plain.n_components_, plain.unmixing_matrix_ = len(batch), np.eye(len(batch))
        plain.pca_components_ = np.linalg.pinv(maps[:, batch] / sizes[batch])
        plain.pca_explained_variance_ = np.ones(len(batch))
        raw = mne.io.RawArray(maps[:, batch] @ sources[batch], info, verbose="error")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The provided (Raw|ICA) instance")
            chances += list(iclabel_label_components(raw, plain, inplace=False))
    return dict(zip(_CLASSES, np.transpose(chances), strict=True))


def label(
    info: mne.Info, patterns: Array, sources: Array, threshold: float
) -> dict[str, list[Verdict]]:
    """Return a verdict on each component for each class of artifact; ``threshold`` scores 0.5."""
    chances = np.column_stack(list(probabilities(info, patterns, sources).values()))
    votes = [(list(_CLASSES)[row.argmax()], float(row.max())) for row in chances]
    return {
        name: [
            Verdict(
                float(np.interp(chance, [0, threshold, 1], [0, THRESHOLD, 1])) * (vote == kind),
                f"ICLabel says {vote} ({chance:.0%})",
                {"probability": chance, "threshold": threshold},
            )
            for vote, chance in votes
        ]
        for kind, name in _CLASSES.items()
        if name
    }
