"""Reading and writing one recording, in the formats that MNE knows."""

import re
import warnings
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.utils import warn

from ...adapters.private import DerivedRaw
from ...adapters.progress import Progress
from ...adapters.recordings import is_raw
from .inputs import COMPANIONS, split_name

_EDF_STEPS = 2**16 - 2


def read_recording(path: Path) -> Any:
    """Open a Raw or Epochs, leaving the data on disk where the format allows."""
    if not path.exists():
        raise FileNotFoundError("There is no such file.")
    extension = split_name(path)[1]
    if path.is_dir() and extension not in (".ds", ".mff", ".mefd"):
        raise ValueError(
            "This folder is neither a recording nor a BIDS root, which holds a "
            "dataset_description.json. Name the recordings in it."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This filename .* does not conform")
        try:
            return mne.io.read_raw(path)
        except Exception as error:  # each reader fails in its own ways
            cause = error
        try:
            return _read_epochs(path, extension)
        except Exception:
            raise ValueError(
                f"MNE cannot read this as a recording: {str(cause) or type(cause).__name__}"
            ) from cause


def _read_epochs(path: Path, extension: str) -> Any:
    if extension == ".set":
        return mne.read_epochs_eeglab(path)
    return mne.read_epochs(path, proj=False, preload=False)


def load(inst: Any) -> None:
    """Load the data, which is when a file that was cut short shows."""
    try:
        inst.load_data()
    except (AssertionError, ValueError) as error:
        raise ValueError(f"The file is damaged or was cut short: {error}") from error


def files_of(path: Path, inst: Any) -> list[Path]:
    """Return the files that hold a recording: ``path``, and those that it refers to."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if is_raw(inst):
        others = [Path(name) for name in inst.filenames if name is not None]
    else:  # Epochs do not list their parts
        stem, extension = split_name(path)
        part = re.escape(stem).replace(r"split\-01", r"split\-\d+") + r"(-\d+)?" + extension
        others = [file for file in path.parent.iterdir() if re.fullmatch(part, file.name)]
    others += map(path.with_suffix, COMPANIONS.get(path.suffix.lower(), ()))
    return [file for file in dict.fromkeys([path, *others]) if file.is_file()]


def check_format(inst: Any, fmt: str) -> None:
    """Refuse a format that cannot hold the recording."""
    if fmt != "fif" and "meg" in inst:
        raise ValueError(f"The format {fmt} cannot hold MEG sensors. Use fif.")
    if fmt not in ("fif", "eeglab") and not is_raw(inst):
        raise ValueError(f"The format {fmt} cannot hold Epochs. Use fif or eeglab.")


def write_recording(inst: Any, path: Path, *, double: bool, bids: bool) -> Path:
    """Write a Raw or Epochs in the format of the path's extension, and return the file to open.

    That is ``path``, unless it has to be split under BIDS names.
    """
    if path.suffix == ".fif":
        inst = inst if inst.preload else _showing_progress(inst)
        naming = "bids" if bids else "neuromag"
        parts = inst.save(path, fmt="double" if double else "single", split_naming=naming)
        if len(parts) > 1 and max(map(ord, path.name)) > 255:
            raise ValueError(
                "The result needs several FIF files, which can only refer to each other by names "
                "in Latin-1. Rename the recording."
            )
        return Path(parts[0])
    if path.suffix == ".edf":
        _keep_trigger_codes(inst)
        # With one range for all, a single large channel would cost the others their 16 bits.
        inst.export(path, physical_range="channelwise")
    else:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Encountered data in .* format")
            inst.export(path)
    return path


def _keep_trigger_codes(raw: Any) -> None:
    """Raise triggers by one of EDF's steps, since readers would cut a code of 0.99997 to 0."""
    for pick in mne.pick_types(raw.info, stim=True, exclude=()):
        codes = raw[pick][0]
        if (step := np.ptp(codes) / _EDF_STEPS) > 0.5:
            warn(f"EDF's 16 bits cannot hold the codes of {raw.ch_names[pick]!r} exactly.")
        raw[pick] = codes + step


def _showing_progress(raw: Any) -> Any:
    progress = Progress()

    def read(start: int, stop: int) -> Any:
        progress.say(f"writing the cleaned data: {start / raw.n_times:.0%}")
        return raw[:, start:stop][0]

    return DerivedRaw(raw, read)
