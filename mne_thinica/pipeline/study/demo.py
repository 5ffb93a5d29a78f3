"""A simulated recording to try the command on, and how well its cleaning matches the truth."""

from functools import cache
from pathlib import Path

import mne
import numpy as np

from ...adapters.files import check_free, staged
from ...simulation import Simulation, simulate_raw

NAME = "simulated_eeg.fif"


@cache
def _simulation() -> Simulation:
    return simulate_raw(n_channels=32, duration=90, artifacts=["blink", "saccade"])


def write_demo(out: Path, overwrite: bool) -> Path:
    """Write the recording, unless an earlier demo has, and return its path."""
    path, raw = out / NAME, _simulation().raw
    if not _holds_demo(path):
        check_free(path, overwrite, "--overwrite")
        out.mkdir(parents=True, exist_ok=True)
        with staged(path) as temporary:
            raw.save(temporary, verbose="error")
    return path


def _holds_demo(path: Path) -> bool:
    try:
        return bool(np.allclose(_data(path), _simulation().raw.get_data(), rtol=1e-4, atol=1e-9))
    except Exception:  # whatever is there, it is not the demo
        return False


def artifact_left(cleaned: Path) -> float:
    """Return the cleaned file's error against the truth, as a share of the artifacts' power."""
    truth = _simulation().without().get_data()
    before, after = _simulation().raw.get_data(), _data(cleaned)
    return float((after - truth).var(axis=1).sum() / (before - truth).var(axis=1).sum())


def _data(path: Path) -> np.ndarray:
    return mne.io.read_raw_fif(path, verbose="error").get_data()
