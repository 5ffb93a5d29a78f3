"""The files that make a study's results a BIDS derivative."""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import __version__
from ...adapters.files import staged, write_text
from .bids import DESCRIPTION, BidsRun, is_root
from .review import COLUMNS
from .settings import Settings
from .tables import as_tsv

if TYPE_CHECKING:
    from ...adapters.recordings import Instance

IGNORED = ".bidsignore"


def describe_dataset(root: Path, out: Path, overwrite: bool) -> None:
    """Write the description of ``out`` as a derivative of ``root``."""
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
    unnamed += ["*_triggers.tsv"]
    write_text(out / IGNORED, "\n".join([*unnamed, ""]))
    _write_json(out / DESCRIPTION, description)


def copy_shared_files(runs: list[BidsRun], root: Path, out: Path, overwrite: bool) -> None:
    """Copy what belongs to no single recording: the participants, and the sensors' positions."""
    endings = ("electrodes.tsv", "coordsystem.json")
    files = {file for run in runs for ending in endings if (file := run.sidecar(ending))}
    files |= {file.with_suffix(".json") for file in files} | {*root.glob("participants.*")}
    for file in filter(Path.is_file, files):
        if not (copy := out / file.relative_to(root)).exists() or overwrite:
            with staged(copy) as temporary:
                shutil.copyfile(file, temporary)


def write_sidecars(
    run: BidsRun, folder: Path, settings: Settings, raw: "Instance", labels: list[str], summary: str
) -> None:
    """Describe the table and the cleaned file, in which the channels are called ``labels``."""
    names = run.outputs(settings.fmt, "raw")
    columns = {name: {"Description": text} for name, text in COLUMNS.items()}
    _write_json((folder / names["components"]).with_suffix(".json"), columns)
    source = f"bids:raw:{run.source.relative_to(run.path.root).as_posix()}"
    fields = _merged(run, f"{run.path.datatype}.json") | {
        "Description": summary,
        "Sources": [source],
    }
    _write_json((folder / names["cleaned"]).with_suffix(".json"), fields)
    if settings.fmt == "fif":  # which holds types, bad channels, positions and events itself
        return
    stem = folder / names["cleaned"].rpartition("_")[0]
    for ending in ("events.json", "channels.json"):
        if fields := _merged(run, ending):
            _write_json(Path(f"{stem}_{ending}"), fields)
    if channels := run.sidecar("channels.tsv"):
        write_text(Path(f"{stem}_channels.tsv"), _channels(channels, raw, labels))
    if settings.montage is not None:
        _write_positions(stem, run.path.datatype, raw, labels)


def write_events(run: BidsRun, path: Path, added: list[dict[str, Any]]) -> None:
    """Copy the dataset's events, and add the spans that the cleaning has marked."""
    if (source := run.sidecar("events.tsv")) is None:
        return
    shutil.copyfile(source, path)
    if added:
        header, rows = _read(source)
        # MNE-BIDS names the annotations by the first of these that the table has.
        name = next((c for c in ("trial_type", "stim_type", "value") if c in header), "trial_type")
        rows += [
            {c: row[c] for c in ("onset", "duration")} | {name: row["trial_type"]} for row in added
        ]
        write_text(path, as_tsv([*dict.fromkeys([*header, name])], rows, exact=True))


def _read(path: Path) -> tuple[list[str], list[dict[str, Any]]]:
    """Return the columns and the rows of a BIDS table, whose cells are taken literally."""
    header, *lines = (line.split("\t") for line in path.read_text("utf-8-sig").splitlines() if line)
    return header, [dict(zip(header, line, strict=False)) for line in lines]


def _merged(run: BidsRun, ending: str) -> dict[str, Any]:
    """Return a JSON sidecar with all that it inherits."""
    fields: dict[str, Any] = {}
    for file in [*run.inherited(ending), *filter(None, [run.sidecar(ending)])]:
        fields |= json.loads(file.read_bytes())
    return fields


def _channels(path: Path, raw: "Instance", labels: list[str]) -> str:
    """Return the dataset's table of channels, with the user's bad channels and leads."""
    header, rows = _read(path)
    types = raw.get_channel_types()
    # MNE-BIDS has made the names agree, unless the table has another number of rows.
    indices = {name: index for index, name in enumerate(raw.ch_names)}
    for position, row in enumerate(rows):
        index = position if len(rows) == len(labels) else indices.get(row["name"])
        if index is not None:
            row["name"] = labels[index]
            row["status"] = "bad" if raw.ch_names[index] in raw.info["bads"] else "good"
            if (kind := types[index].upper()) in ("EOG", "ECG") and not row["type"].endswith(kind):
                row["type"] = kind
    return as_tsv([*dict.fromkeys([*header, "status"])], rows, exact=True)


def _write_positions(stem: Path, datatype: str, raw: "Instance", labels: list[str]) -> None:
    """Write the user's montage under the recording's own name, so that it goes before others."""
    places = raw.get_montage().get_positions()["ch_pos"]
    rows = [
        {"name": label}
        | {axis: x if x == x else None for axis, x in zip("xyz", places[name], strict=True)}
        for name, label in zip(raw.ch_names, labels, strict=True)
        if name in places
    ]
    write_text(Path(f"{stem}_electrodes.tsv"), as_tsv(["name", *"xyz"], rows, exact=True))
    prefix = "iEEG" if datatype == "ieeg" else "EEG"
    frame = {f"{prefix}CoordinateSystem": "CapTrak", f"{prefix}CoordinateUnits": "m"}
    _write_json(Path(f"{stem}_coordsystem.json"), frame)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")
