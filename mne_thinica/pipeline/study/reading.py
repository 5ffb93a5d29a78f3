"""Opening one recording with MNE's readers, and finding the files that hold it."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mne
import numpy as np

if TYPE_CHECKING:
    from ...adapters.recordings import Instance

UNSCALED = "thinica_unscaled"  # in an EEGLAB dataset's "etc", the channels that are not in µV
FOLDER_ENDINGS = (".ds", ".mefd", ".mff")
_COMPANIONS = {".vhdr": (".eeg", ".vmrk"), ".ahdr": (".eeg", ".amrk"), ".set": (".fdt",)}
# ``read_raw`` would import every reader that MNE has, which takes a tenth of a second.
_READERS = {".fif": "read_raw_fif", ".edf": "read_raw_edf", ".vhdr": "read_raw_brainvision"}


def split_name(path: Path) -> tuple[str, str]:
    """Return a file's name without its extension, and that extension in lower case."""
    match = re.fullmatch(r"(.+?)(\.fif\.gz|\.cdt\.\w+|\.[^.]+)?", path.name, re.I | re.S)
    return (match[1], (match[2] or "").lower()) if match else ("", "")


def read_recording(path: Path, options: dict[str, Any]) -> "Instance":
    """Open a Raw or Epochs, leaving the data on disk where the format allows."""
    return restore_units(_open(path, options), path)


def restore_units(inst: "Instance", path: Path) -> "Instance":
    """Give back their values to the channels of our EEGLAB files that MNE takes for microvolts."""
    if path.suffix.lower() != ".set":
        return inst
    from scipy.io import loadmat

    picks = []
    with suppress(KeyError, NotImplementedError, TypeError):  # the files of other programs
        names = loadmat(path, variable_names=["etc"], simplify_cells=True)["etc"][UNSCALED]
        picks = [name for name in np.ravel(names).tolist() if name in inst.ch_names]
    if picks:  # The file's own precision makes whole codes whole again.
        inst.load_data().apply_function(lambda x: np.float32(1e6 * x).astype(float), picks)
    return inst


def _open(path: Path, options: dict[str, Any]) -> "Instance":
    if not path.exists():
        raise FileNotFoundError("There is no such file.")
    extension = split_name(path)[1]
    if extension in _COMPANIONS and (lower := path.with_suffix(extension)).exists():
        path = lower if lower.samefile(path) else path  # Windows and macOS ignore the case
    # MNE can leave an EEGLAB file's samples on disk only if its ending is in lower case.
    raw_options = options | {"preload": True} if extension == ".set" != path.suffix else options
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This filename .* does not conform")
        warnings.filterwarnings("ignore", "Not setting positions? of")  # of EEGLAB's typed leads
        warnings.filterwarnings("ignore", "The data contains 'boundary'")  # no filter crosses one
        try:
            return getattr(mne.io, _READERS.get(extension, "read_raw"))(path, **raw_options)
        except Exception as error:  # each reader fails in its own ways
            cause = error
        try:
            if extension == ".set":
                return mne.read_epochs_eeglab(path, **options)
            return mne.read_epochs(path, proj=False, preload=False)
        except Exception:
            raise unreadable(cause, _advice_on_capitals(path)) from cause


def unreadable(error: Exception, advice: str = "") -> ValueError:
    """Return a reader's error, with the way to pass an option that it suggests."""
    text = str(error) or type(error).__name__
    if option := re.search(r"\b([a-z_]+)=['\"]?([\w-]+)", text):
        name, value = option.groups()
        text += f" That is --read-option {name}={value}, or read_options in Python."
    text = f"{text.rstrip('.')}. {advice}" if advice else text
    return ValueError(f"MNE cannot read this as a recording: {text}")


def _advice_on_capitals(path: Path) -> str:
    """Name the BrainVision or EEGLAB files whose endings MNE may have refused."""
    files = [path, *companions(path)] if path.suffix.lower() in _COMPANIONS else []
    renamings = [
        f"{file.name} to {file.stem}{file.suffix.lower()}"
        for file in files
        if not file.suffix.islower()
    ]
    if not renamings:
        return ""
    return (
        f"MNE needs this format's endings in lower case: rename {', '.join(renamings)}. The "
        "header must name its data and marker files in that spelling too."
    )


def load(inst: "Instance") -> None:
    """Load the data, which is when a file that was cut short shows."""
    try:
        inst.load_data()
    except (AssertionError, ValueError) as error:
        raise ValueError(f"The file is damaged or was cut short: {error}") from error


def companions(path: Path) -> list[Path]:
    """Return the files of data and markers that lie beside a header."""
    endings = _COMPANIONS.get(path.suffix.lower(), ())
    pairs = [(path.with_suffix(ending), path.with_suffix(ending.upper())) for ending in endings]
    return [file for pair in pairs for file in [*filter(Path.is_file, pair)][:1]]


def files_of(path: Path, inst: "Instance") -> list[Path]:
    """Return the files that hold a recording: ``path``, and those that it refers to."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if isinstance(inst, mne.io.BaseRaw):
        others = [Path(name) for name in inst.filenames if name is not None]
    else:  # Epochs do not list their parts
        stem, extension = split_name(path)
        part = re.escape(stem).replace(r"split\-01", r"split\-\d+") + r"(-\d+)?" + extension
        others = [file for file in path.parent.iterdir() if re.fullmatch(part, file.name)]
    return [file for file in dict.fromkeys([path, *others, *companions(path)]) if file.is_file()]
