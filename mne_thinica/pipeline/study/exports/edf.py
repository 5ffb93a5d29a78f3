"""EDF, through MNE's exporter."""

import unicodedata
from pathlib import Path

import mne
import numpy as np

from .events import seconds_from_start

STEPS = 2**16 - 2
_LONGEST_NAME = 16


def write_edf(raw: mne.io.BaseRaw, path: Path) -> None:
    """Write a Raw whose rate is a whole number."""
    data, notes = raw.get_data(), raw.annotations.copy()
    for pick in mne.pick_types(raw.info, stim=True, exclude=()):
        data[pick] += np.ptp(data[pick]) / STEPS  # since readers would cut a code of 0.99997 to 0
    plain = mne.io.RawArray(data, raw.info, verbose="error")
    texts = [" ".join(text.splitlines()) for text in notes.description]
    plain.set_annotations(
        mne.Annotations(seconds_from_start(raw), notes.duration, texts, ch_names=notes.ch_names)
    )
    plain.rename_channels(_labels(raw.ch_names), verbose="error")
    # With one range for all, a single large channel would cost the others their 16 bits.
    plain.export(path, physical_range="channelwise")


def _labels(names: list[str]) -> dict[str, str]:
    """Return a short label in ASCII for each channel whose name is not one."""
    labels: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        label = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        if (label := label[:_LONGEST_NAME]) != name:
            if not label or label in (*names, *labels.values()):
                label = f"{label[: _LONGEST_NAME - 5]}-{number}"
            labels[name] = label
    return labels
