"""Finding the recordings in a folder that is not a BIDS dataset."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from mne.utils import logger

from ...adapters.text import listed
from .bids import is_root
from .manifest import Manifest
from .reading import FOLDER_ENDINGS, companions, split_name

# MNE also reads .txt, .mat, .dat and a few more, but most files of those names are no recordings.
_ENDINGS = {".ahdr", ".bdf", ".cdt", ".cnt", ".con", ".edf", ".eeg", ".fif", ".fif.gz", ".gdf"}
_ENDINGS |= {".lay", ".nedf", ".ns3", ".nxe", ".set", ".sqd", ".vhdr", *FOLDER_ENDINGS}
_OTHER_FIF = re.compile(
    r"[-_](annot|ave|bem|cov|dig|eve|fiducials|fwd|ica|info|inv|proj|sol|src|trans)\.fif(\.gz)?$"
)


def recordings_in(path: Path, others: Collection[Path]) -> list[Path]:
    """Return a path as it is, or for a plain folder the recordings in it and in its subfolders.

    Left out are hidden files, the results of any study, and the ``others``, such as a montage.
    """
    if not path.is_dir() or is_root(path) or split_name(path)[1] in FOLDER_ENDINGS:
        return [path]
    for root in filter(is_root, path.parents):
        if path.relative_to(root).parts[0].startswith("sub-"):
            raise ValueError(
                f"{path} is part of the BIDS dataset {root}, whose sidecars would not be read. "
                "Give that root, with --subject (subjects=)."
            )
    found, left_out, known = [], [], {*others}
    for name, folders, files in os.walk(path):
        folder = Path(name)
        study = Manifest(folder)
        known |= study.results(study.records())
        inner = [folder / one for one in sorted([*folders, *files]) if not one.startswith(".")]
        folders.clear()
        for one in (one for one in inner if one not in known):
            ending = split_name(one)[1]
            is_plain = not (ending in FOLDER_ENDINGS or one.is_symlink() or is_root(one))
            if one.is_dir() and is_plain:
                folders.append(one.name)
            elif ending in _ENDINGS and not _OTHER_FIF.search(one.name.lower()):
                found.append(one)
            else:
                left_out.append(one)
    parts = {file for one in found for file in companions(one)}
    if names := [one.name for one in left_out if one not in parts]:
        logger.info(f"Leaving out other files, linked folders and BIDS datasets: {listed(names)}")
    if not found:
        raise ValueError(
            f"The folder {path} holds no recording, such as an .edf, .fif, .set or .vhdr file, "
            "that is not the result of a cleaning. Name other files one by one."
        )
    return found
