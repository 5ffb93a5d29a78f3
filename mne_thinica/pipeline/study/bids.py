"""A BIDS dataset as a study."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mne.utils import logger, warn

from ...adapters.text import listed
from .inputs import Entry
from .reading import restore_units, split_name, unreadable
from .settings import EXTENSIONS, as_words, require
from .tables import guessed_encoding, read_exact

if TYPE_CHECKING:
    from ...adapters.recordings import Instance

DESCRIPTION = "dataset_description.json"
_DATATYPES = ("eeg", "ieeg", "meg")
# All that BIDS allows, so that one that MNE cannot read fails by name. BTi's folders have none.
_EXTENSIONS = {"", ".bdf", ".con", ".ds", ".edf", ".fif", ".kdf", ".mefd", ".nwb", ".pdf", ".raw"}
_EXTENSIONS |= {".set", ".sqd", ".vhdr"}
_COMPANIONS = {".chn", ".eeg", ".fdt", ".json", ".mhd", ".mrk", ".trg", ".vmrk"}
_PREFIXES = {"subject": "sub-", "session": "ses-", "task": "task-"}


@dataclass(frozen=True)
class BidsRun(Entry):
    """A recording in a BIDS dataset, whose ``path`` is its ``mne_bids.BIDSPath``."""

    path: Any = field(default=None, compare=False)

    def outputs(self, fmt: str, kind: str) -> dict[str, str]:
        """Return mne-bids-pipeline's names, or for an exported file the one that BIDS allows."""
        exported = self._renamed(self.path.datatype, "description", "clean")
        cleaned = self._renamed(kind, "processing", "clean") if fmt == "fif" else exported
        return {
            "cleaned": cleaned + EXTENSIONS[fmt],
            "ica": self._renamed("ica", "processing", "ica") + ".fif",
            "report": self._renamed("report", "processing", "ica") + ".html",
            "components": self._renamed("components", "processing", "ica") + ".tsv",
        }

    def descriptions(self) -> tuple[Path, ...]:
        """Return the sidecars, and those that they inherit from."""
        endings = [f"{suffix}.json" for suffix in (self.path.datatype, "events", "channels")]
        return (*self.sidecars, *(file for ending in endings for file in self.inherited(ending)))

    def read(self, options: dict[str, Any]) -> "Instance":
        """Open the Raw, with the types, the bad channels and the events of its sidecars."""
        from mne_bids import read_raw_bids

        bads = self._bad_channels()
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Did not find any events.tsv")  # which is allowed
                raw = read_raw_bids(self.path, dict(options))
        except Exception as error:  # each reader fails in its own ways
            suspects = self.sidecars if isinstance(error, UnicodeDecodeError) else ()
            odd = [path.name for path in suspects if guessed_encoding(path)]
            raise unreadable(error, f"Save {listed(odd)} as UTF-8." * bool(odd)) from error
        raw.info["bads"] = list(
            dict.fromkeys([*raw.info["bads"], *(n for n in bads if n in raw.ch_names)])
        )
        return restore_units(raw, self.source)

    def _bad_channels(self) -> list[str]:
        """Read the statuses, since MNE-BIDS passes over a column ``Status`` in silence."""
        if (path := self.sidecar("channels.tsv")) is None:
            return []
        header, rows = read_exact(path)
        for name in ("name", "type"):
            if spelt := [one for one in header if one != name and one.strip().lower() == name]:
                raise ValueError(f"{path} has the column {spelt[0]!r}, which BIDS spells {name!r}.")
        statuses = {row.get("name", ""): row.get("status", "").strip().lower() for row in rows}
        if odd := sorted({*statuses.values()} - {"good", "bad", "n/a", ""}):
            warn(f"{path.name} has the status {odd[0]!r}, which counts as good. Write good or bad.")
        return [name for name, status in statuses.items() if status == "bad"]

    def sidecar(self, ending: str) -> Path | None:
        """Return the nearest sidecar of a kind, such as ``"events.tsv"``."""
        return next((path for path in self.sidecars if path.name.endswith(ending)), None)

    def inherited(self, ending: str) -> list[Path]:
        """Return every sidecar of a kind that applies, from the most general to the nearest."""
        own = set(self.source.name.split("_")[:-1])
        folders = [path for path in self.source.parents if path.is_relative_to(self.path.root)]
        return [
            file
            for folder in reversed(folders)
            for file in sorted(folder.glob(f"*{ending}"), key=lambda file: len(file.name))
            if set(file.name.split("_")) - own == {ending}
        ]

    def _renamed(self, suffix: str, entity: str, step: str) -> str:
        """Add to an entity's value, so that names that differ in it still do."""
        value = {entity: (getattr(self.path, entity) or "") + step}
        path = self.path.copy().update(split=None, suffix=None, extension=None, **value)
        return f"{path.basename}_{suffix}"


def is_root(path: Path) -> bool:
    """Tell whether a path is the root of a BIDS dataset."""
    return (path / DESCRIPTION).is_file()


def is_run_name(name: str, file: Path) -> bool:
    """Tell whether a study's name for a file is that of a recording in a BIDS dataset."""
    return name.startswith("sub-") and "/" in name and file.parent.name in _DATATYPES


def find_runs(root: Path, out: Path, filters: dict[str, Any]) -> list[Entry]:
    """Return the dataset's recordings that pass the filters on subject, session and task."""
    require("mne_bids", "bids", "A BIDS dataset")
    if out.is_relative_to(root) and not out.is_relative_to(root / "derivatives"):
        raise ValueError(
            f"The results would be mixed into the BIDS dataset. Put them outside it, or in "
            f"{root / 'derivatives' / 'mne-thinica'}."
        )
    if not (paths := _recordings(root)):
        raise ValueError(f"The BIDS dataset {root} holds no EEG, iEEG or MEG recording.")
    for entity, values in filters.items():
        words = " ".join(as_words(values)).split()
        wanted = {word.removeprefix(_PREFIXES[entity]) for word in words}
        present = {getattr(path, entity) for path in paths.values()} - {None}
        if absent := sorted(wanted - present):
            raise ValueError(
                f"No recording has the {entity} {absent[0]!r}: there are {sorted(present)}."
            )
        paths = {f: p for f, p in paths.items() if not wanted or getattr(p, entity) in wanted}
    runs = sorted(map(_run, paths, paths.values()), key=lambda run: run.name)
    if twice := [name for name, count in Counter(run.name for run in runs).items() if count > 1]:
        raise ValueError(f"The dataset holds {twice[0]} in two formats, which BIDS does not allow.")
    return runs


def _recordings(root: Path) -> dict[Path, Any]:
    """Return each recording's ``BIDSPath``, and name the files that are left out."""
    from mne_bids import get_bids_path_from_fname

    patterns = [f"sub-*/{ses}{kind}/sub-*_{kind}*" for ses in ("", "ses-*/") for kind in _DATATYPES]
    paths, left_out = {}, []
    for file in sorted(file for pattern in patterns for file in root.glob(pattern)):
        stem, extension = split_name(file)
        if extension in _COMPANIONS or re.search(
            r"_split-(?!0*1_)|_acq-(calibration|crosstalk)_", stem
        ):
            continue
        datatype = file.parent.name
        is_empty_room = datatype == "meg" and re.search("^sub-emptyroom_|_task-noise_", stem)
        if is_empty_room or extension not in _EXTENSIONS or not stem.endswith(f"_{datatype}"):
            left_out.append(file.name)
            continue
        path = get_bids_path_from_fname(file, check=False)
        paths[file] = path.update(root=root, datatype=datatype, extension=file.suffix or ".pdf")
    if left_out:
        logger.info(f"Leaving out empty rooms, and what BIDS has no name for: {listed(left_out)}")
    return paths


def run_at(file: Path) -> Entry | None:
    """Return the recording that a file is, if it has the name and the place of one in BIDS."""
    file, datatype = file.absolute(), file.absolute().parent.name
    is_named = datatype in _DATATYPES and file.stem.endswith(f"_{datatype}")
    if not (is_named and file.is_file() and any(map(is_root, file.parents[2:4]))):
        return None
    require("mne_bids", "bids", "A BIDS dataset")
    from mne_bids import get_bids_path_from_fname

    return _run(file, get_bids_path_from_fname(file, check=False))


def _run(source: Path, path: Any) -> Entry:
    endings = [(path.datatype, ".json"), ("channels", ".tsv"), ("events", ".tsv")]
    endings += [("events", ".json"), ("electrodes", ".tsv"), ("coordsystem", ".json")]
    sidecars = [path.find_matching_sidecar(*ending, on_error="ignore") for ending in endings]
    folder = path.directory.relative_to(path.root).as_posix()
    stem = path.copy().update(split=None, suffix=None, extension=None).basename
    # Tasks and runs share a fit. Another acquisition may be another cap.
    group = f"{folder}/{re.sub(r'_(task|run)-[^_]*', '', stem)}"
    return BidsRun(source, f"{folder}/{stem}", group, tuple(Path(s) for s in sidecars if s), path)


def check_one_subject(runs: list[Entry], ica: Path) -> None:
    """Refuse to apply one person's ICA to the recordings of others."""
    subjects = {run.name.partition("/")[0] for run in runs}
    if len(subjects := subjects | set(re.findall(r"^sub-[^\W_]+", ica.name))) > 1:
        raise ValueError(
            f"An ICA suits one person's sitting, but {ica.name} and these recordings span "
            f"{listed(sorted(subjects))}. Choose its own with --subject, or add --any-subject."
        )
