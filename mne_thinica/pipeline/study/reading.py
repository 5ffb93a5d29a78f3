"""Opening one recording with MNE's readers, and finding the files that hold it."""

import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import mne

if TYPE_CHECKING:
    from ...adapters.recordings import Instance

_COMPANIONS = {".vhdr": (".eeg", ".vmrk"), ".ahdr": (".eeg", ".amrk"), ".set": (".fdt",)}
# ``read_raw`` would import every reader that MNE has, which takes a tenth of a second.
_READERS = {".fif": "read_raw_fif", ".edf": "read_raw_edf", ".vhdr": "read_raw_brainvision"}


def split_name(path: Path) -> tuple[str, str]:
    """Return a file's name without its extension, and that extension in lower case."""
    match = re.fullmatch(r"(.+?)(\.fif\.gz|\.cdt\.\w+|\.[^.]+)?", path.name, re.I | re.S)
    return (match[1], (match[2] or "").lower()) if match else ("", "")


def read_recording(path: Path, options: dict[str, Any]) -> "Instance":
    """Open a Raw or Epochs, leaving the data on disk where the format allows."""
    if not path.exists():
        raise FileNotFoundError("There is no such file.")
    extension = split_name(path)[1]
    if path.is_dir() and extension not in (".ds", ".mff", ".mefd"):
        raise ValueError(
            "This folder is neither a recording nor a BIDS root, which holds a "
            "dataset_description.json. Name the recordings in it."
        )
    if extension in _COMPANIONS and path.suffix != extension:
        return _read_in_lower_case(path, options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This filename .* does not conform")
        warnings.filterwarnings("ignore", "Not setting positions? of")  # of EEGLAB's typed leads
        try:
            return getattr(mne.io, _READERS.get(extension, "read_raw"))(path, **options)
        except Exception as error:  # each reader fails in its own ways
            cause = error
        try:
            if extension == ".set":
                return mne.read_epochs_eeglab(path, **options)
            return mne.read_epochs(path, proj=False, preload=False)
        except Exception:
            raise unreadable(cause) from cause


def unreadable(error: Exception) -> ValueError:
    """Return a reader's error, with the way to pass an option that it suggests."""
    text = str(error) or type(error).__name__
    if option := re.search(r"\b([a-z_]+)=['\"]?([\w-]+)", text):
        name, value = option.groups()
        text += f" That is --read-option {name}={value}, or read_options in Python."
    return ValueError(f"MNE cannot read this as a recording: {text}")


def _read_in_lower_case(path: Path, options: dict[str, Any]) -> "Instance":
    """Open a file whose reader insists on an extension in lower case."""
    extension = path.suffix.lower()
    if (twin := path.with_suffix(extension)).exists() and twin.samefile(path):
        return read_recording(twin, options)
    with TemporaryDirectory() as folder:
        others = [file for file in path.parent.iterdir() if file.suffix.lower() != extension]
        links = {
            name: file
            for file in [*others, path]
            if file.suffix.lower() in (extension, *_COMPANIONS[extension])
            for name in (file.name, file.with_suffix(file.suffix.lower()).name)
        }
        for name, file in links.items():
            Path(folder, name).symlink_to(file.absolute())
        inst = read_recording(Path(folder, twin.name), options)
        if extension == ".set":  # whose reader would open the link again
            load(inst)
        if isinstance(inst, mne.io.BaseRaw):
            inst.filenames = [links.get(name.name, name) for name in inst.filenames]
    return inst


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
