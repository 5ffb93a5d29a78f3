"""An ICA in the fields of an EEGLAB dataset, and back."""

import warnings
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
from mne.preprocessing import ICA, read_ica_eeglab

from ..adapters.private import eeglab_fields
from ..adapters.text import listed
from .embedding import read_unmixing


def as_eeglab(ica: ICA, ch_names: list[str]) -> dict[str, Any]:
    """Return the fields for a dataset with these channels, with a component for each fitted one."""
    if ica.current_fit == "unfitted":
        raise RuntimeError("No fit available. Please fit the ICA first.")
    if missing := [name for name in ica.ch_names if name not in ch_names]:
        raise ValueError(f"The data lack channels of the ICA: {listed(missing)}.")
    if ica.pre_whitener_.shape[1] == 1:  # MNE's own ICA, which holds a scale for each channel
        ica = copy(ica)
        ica.pre_whitener_ = np.diag(1 / ica.pre_whitener_[:, 0])
    whole = read_unmixing(ica, len(ica.ch_names))
    # EEGLAB's convention: each map has an RMS of 1, so that the activations are in microvolts.
    sizes = np.sqrt((whole.patterns**2).mean(axis=0))
    return {
        "icaweights": whole.filters * sizes[:, np.newaxis],
        "icasphere": np.eye(len(ica.ch_names)),
        "icawinv": whole.patterns / sizes,
        "icachansind": np.array([ch_names.index(name) + 1.0 for name in ica.ch_names]),
        "reject": {"gcompreject": np.isin(range(len(sizes)), ica.exclude) * 1.0},
        "etc": {"thinica_mean": whole.mean},
    }


def read_eeglab(path: Path) -> ICA:
    """Return a dataset's ICA, whose ``exclude`` holds the components marked for rejection."""
    fields = eeglab_fields(path)
    if not np.size(fields.get("icaweights", [])):
        raise ValueError(f"The EEGLAB dataset {path} holds no ICA.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Not setting positions? of")  # leads, which have none
        ica = read_ica_eeglab(path)

    def entry(group: str, name: str) -> np.ndarray:
        return np.ravel(fields[group].get(name, []) if isinstance(fields.get(group), dict) else [])

    ica.exclude = np.flatnonzero(entry("reject", "gcompreject")).tolist()
    if len(mean := entry("etc", "thinica_mean")) == len(ica.ch_names):
        ica.pca_mean_ = mean
    return ica
