"""A BIDS dataset as a study, and its results as a derivative."""

import csv
import json
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import __version__
from .inputs import Entry
from .manifest import write_text
from .settings import EXTENSIONS, as_words, require
from .tables import as_tsv

DESCRIPTION, IGNORED = "dataset_description.json", ".bidsignore"
_DATATYPES = ("eeg", "ieeg", "meg")
_EXTENSIONS = (".bdf", ".con", ".ds", ".edf", ".fif", ".mefd", ".pdf", ".set", ".sqd", ".vhdr")
_PREFIXES = {"subject": "sub-", "session": "ses-", "task": "task-"}
# mne-icalabel's words, where ours differ.
_IC_TYPES = {"blink": "eog", "saccade": "eog", "line": "line_noise"}
_COMPONENT_COLUMNS = {
    "component": "The component's index in the ICA, from 0.",
    "type": "Always ica.",
    "description": "Always Independent Component.",
    "status": "bad if the component was removed, and good if it was kept.",
    "status_description": "The artifact that the component is, and the evidence.",
    "annotate_method": "What labelled the component.",
    "annotate_author": "The person who labelled it, if any.",
    "ic_type": "Its class: eog, ecg, muscle, line_noise or other.",
}


@dataclass(frozen=True)
class Run(Entry):
    """A recording in a BIDS dataset, whose ``path`` is its ``mne_bids.BIDSPath``."""

    path: Any = field(default=None, compare=False)

    def outputs(self, fmt: str, kind: str) -> dict[str, str]:
        """Return mne-bids-pipeline's names, or for an exported file the one that BIDS allows."""
        cleaned = self._processed("clean", kind) if fmt == "fif" else self._exported()
        return {
            "cleaned": cleaned + EXTENSIONS[fmt],
            "ica": self._processed("ica", "ica") + ".fif",
            "report": self._processed("ica", "report") + ".html",
        }

    def read(self) -> Any:
        """Open the Raw, with the types, the bad channels and the events of its sidecars."""
        from mne_bids import read_raw_bids

        return read_raw_bids(self.path)

    def write_sidecars(
        self, folder: Path, fmt: str, info: Any, ica: Any, labels: dict[int, str]
    ) -> None:
        """Write the table of components, and what describes the cleaned file."""
        table = folder / self._processed("ica", "components")
        rows = [_component(ica, index, labels.get(index)) for index in range(ica.n_components_)]
        write_text(table.with_suffix(".tsv"), as_tsv(list(_COMPONENT_COLUMNS), rows))
        columns = {name: {"Description": text} for name, text in _COMPONENT_COLUMNS.items()}
        _write_json(table.with_suffix(".json"), columns)
        sidecars = {path.name.rpartition("_")[2]: path for path in self.sidecars}
        own = sidecars.get(f"{self.path.datatype}.json")
        _write_json(
            (folder / self.outputs(fmt, "raw")["cleaned"]).with_suffix(".json"),
            (json.loads(own.read_text("utf-8-sig")) if own else {})
            | {
                "Description": f"Cleaned by the removal of {len(ica.exclude)} ICA components.",
                "Sources": [f"bids:raw:{self.source.relative_to(self.path.root).as_posix()}"],
            },
        )
        if fmt == "fif":  # which holds types, bad channels and events itself
            return
        stem = self._exported().rpartition("_")[0]
        for ending in sidecars.keys() & {"events.tsv", "events.json"}:
            shutil.copyfile(sidecars[ending], folder / f"{stem}_{ending}")
        if "channels.tsv" in sidecars:
            write_text(folder / f"{stem}_channels.tsv", _channels(sidecars["channels.tsv"], info))

    def _processed(self, step: str, suffix: str) -> str:
        return self._renamed(suffix, processing=(self.path.processing or "") + step)

    def _exported(self) -> str:
        return self._renamed(self.path.datatype, description="clean")

    def _renamed(self, suffix: str, **entities: str) -> str:
        path = self.path.copy().update(split=None, suffix=None, extension=None, **entities)
        return f"{path.basename}_{suffix}"


def is_root(path: Path) -> bool:
    """Tell whether a path is the root of a BIDS dataset."""
    return (path / DESCRIPTION).is_file()


def find_runs(root: Path, out: Path, filters: dict[str, Any]) -> list[Entry]:
    """Return the dataset's recordings that pass the filters on subject, session and task."""
    require("mne_bids", "bids", "A BIDS dataset")
    from mne_bids import find_matching_paths

    if out.is_relative_to(root) and not out.is_relative_to(root / "derivatives"):
        raise ValueError(
            f"The results would be mixed into the BIDS dataset. Put them outside it, or in "
            f"{root / 'derivatives' / 'mne-thinica'}."
        )
    found = find_matching_paths(root, datatypes=_DATATYPES, suffixes=_DATATYPES, ignore_nosub=True)
    paths = [path for path in found if _is_recording(path)]
    if not paths:
        raise ValueError(f"The BIDS dataset {root} holds no EEG, iEEG or MEG recording.")
    for entity, values in filters.items():
        words = " ".join(as_words(values)).split()
        wanted = {word.removeprefix(_PREFIXES[entity]) for word in words}
        present = {getattr(path, entity) for path in paths} - {None}
        if absent := sorted(wanted - present):
            raise ValueError(
                f"No recording has the {entity} {absent[0]!r}: there are {sorted(present)}."
            )
        paths = [path for path in paths if not wanted or getattr(path, entity) in wanted]
    runs = sorted(map(_run, paths), key=lambda run: run.name)
    if twice := [name for name, count in Counter(run.name for run in runs).items() if count > 1]:
        raise ValueError(f"The dataset holds {twice[0]} in two formats, which BIDS does not allow.")
    return runs


def _is_recording(path: Any) -> bool:
    return (
        (path.extension or "").lower() in _EXTENSIONS
        and int(path.split or 1) == 1
        and path.subject != "emptyroom"
        and path.task != "noise"
        and path.acquisition not in ("calibration", "crosstalk")
    )


def _run(path: Any) -> Entry:
    endings = [(path.datatype, ".json"), ("channels", ".tsv"), ("events", ".tsv")]
    endings += [("events", ".json"), ("electrodes", ".tsv"), ("coordsystem", ".json")]
    sidecars = [path.find_matching_sidecar(*ending, on_error="ignore") for ending in endings]
    folder = path.directory.relative_to(path.root).as_posix()
    stem = path.copy().update(split=None, suffix=None, extension=None).basename
    return Run(path.fpath, f"{folder}/{stem}", folder, tuple(Path(s) for s in sidecars if s), path)


def describe_derivative(root: Path, out: Path, overwrite: bool) -> None:
    """Write the files that make ``out`` a BIDS derivative of ``root``."""
    if is_root(out) and not overwrite:  # the user may have added authors and a licence
        return
    description = {
        "Name": f"{root.name}, cleaned by mne-thinica",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "mne-thinica", "Version": __version__}],
        "SourceDatasets": [{"URL": root.as_uri()}],
        "DatasetLinks": {"raw": root.as_uri()},
    }
    # BIDS has no names yet for these.
    unnamed = ["summary.*", "*_raw.*", "*_ica.fif", "*_components.*", "*_report.html"]
    write_text(out / IGNORED, "\n".join([*unnamed, ""]))
    _write_json(out / DESCRIPTION, description)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def _component(ica: Any, index: int, label: str | None) -> dict[str, Any]:
    row = {
        "component": index,
        "type": "ica",
        "description": "Independent Component",
        "status": "bad" if index in ica.exclude else "good",
    }
    if label is None:
        return row
    reasons = [one.reason for one in getattr(ica, "findings_", ()) if one.component == index]
    return row | {
        "status_description": ": ".join([label, *reasons]),
        "annotate_method": "mne-thinica",
        "ic_type": _IC_TYPES.get(label, label if label in ("eog", "ecg", "muscle") else "other"),
    }


def _channels(path: Path, info: Any) -> str:
    """Return the dataset's table of channels, with the user's bad channels and leads."""
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines(), delimiter="\t"))
    types = dict(zip(info.ch_names, info.get_channel_types(), strict=True))
    for row in rows:
        row["status"] = "bad" if row["name"] in info["bads"] else "good"
        kind = types.get(row["name"], "").upper()
        if kind in ("EOG", "ECG") and not row["type"].endswith(kind):
            row["type"] = kind
    return as_tsv(list(rows[0]), rows)
