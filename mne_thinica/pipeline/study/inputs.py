"""Which recordings the user's paths stand for, and what their results are called."""

import glob
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mne.utils import use_log_level

from .reading import companions, files_of, read_recording, split_name
from .settings import EXTENSIONS

if TYPE_CHECKING:
    from ...adapters.recordings import Instance

TABLE_END = "_components.tsv"
Paths = str | os.PathLike | Iterable[str | os.PathLike]


@dataclass(frozen=True)
class Entry:
    """One recording of a study.

    Attributes
    ----------
    source : Path
        Its file or folder.
    name : str
        What its results begin with, from the output folder on, such as ``"day2/x"``.
    group : str
        Recordings of one group can share a fit.
    sidecars : tuple of Path
        The files that describe it.
    """

    source: Path
    name: str
    group: str = ""
    sidecars: tuple[Path, ...] = ()

    def outputs(self, fmt: str, kind: str) -> dict[str, str]:
        """Return the file names of the results, for ``kind`` ``"raw"`` or ``"epo"``."""
        stem = Path(self.name).name
        return {
            "cleaned": f"{stem}_clean_{kind}{EXTENSIONS[fmt]}",
            "ica": f"{stem}-ica.fif",
            "report": f"{stem}_report.html",
            "components": stem + TABLE_END,
        }

    def descriptions(self) -> tuple[Path, ...]:
        """Return every file beside the recording's own that its results depend on."""
        return self.sidecars

    def read(self, options: dict[str, Any]) -> "Instance":
        """Open the recording, with ``options`` for MNE's reader."""
        return read_recording(self.source, options)


def list_inputs(inputs: Paths) -> list[Path]:
    """Return each path once, with patterns expanded. A link to a file keeps its own name."""
    paths: dict[Path, Path] = {}
    for given in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        path = Path(given).expanduser()
        matches = [] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        for match in [Path(name) for name in matches] or [path]:
            whole = match.resolve() if match.is_dir() else match.parent.resolve() / match.name
            paths.setdefault(whole.resolve(), whole)
    if not paths:
        raise ValueError("No recording is given.")
    return list(paths.values())


def without_parts(paths: list[Path], read_options: dict[str, Any]) -> list[Path]:
    """Leave out the files that another one reads: later parts of a FIF file, and companions."""
    parts: dict[Path, list[Path]] = {}
    for path in paths:
        name = re.sub(r"-\d+(?=\.fif(\.gz)?$)", "", path.name)
        first = path.parent / re.sub(r"(?<=_split-)\d+(?=_.*\.fif)", "01", name)
        if first != path and first in paths:
            parts.setdefault(first, []).append(path)
    later = {file.resolve() for path in paths for file in companions(path)}
    for first, likely in parts.items():
        # A broken one fails in its turn, and its parts must not pass as whole recordings.
        with suppress(OSError, ValueError), use_log_level("error"):
            likely = files_of(first, read_recording(first, read_options))[1:]
        later.update(path.resolve() for path in likely)
    return [path for path in paths if path.resolve() not in later]


def name_entries(paths: list[Path], known: dict[str, Path]) -> list[Entry]:
    """Give each recording the shortest name that is its own.

    ``known`` holds the source of each name that the output folder has already. A recording keeps
    its name, and no other takes it while that recording exists.
    """
    kept = {source: name for name, source in known.items() if source in paths or source.exists()}
    options = {path: _possible_names(path) for path in [*kept, *paths]}
    claims = Counter(name.casefold() for names in options.values() for name in names)
    claims.update(name.casefold() for name in kept.values())
    return [
        Entry(path, kept.get(path) or next(n for n in options[path] if claims[n.casefold()] == 1))
        for path in paths
    ]


def _possible_names(path: Path) -> list[str]:
    stem, extension = split_name(path)
    stems = dict.fromkeys([stem, stem + extension.replace(".", "_")])
    folders = path.parent.parts[1:]
    starts = range(len(folders), -1, -1)
    names = ["/".join([*folders[start:], stem]) for start in starts for stem in stems]
    return [*names, f"{stem}_{zlib.crc32(os.fsencode(path)):08x}"]
