"""The files that make a study's results a BIDS derivative."""

import filecmp
import json
import math
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import __version__
from ...adapters.files import staged, write_text
from .bids import DESCRIPTION, BidsRun, is_root
from .manifest import Manifest, Record
from .review import COLUMNS
from .tables import as_tsv, read_exact

if TYPE_CHECKING:
    from ...adapters.recordings import Instance

IGNORED = ".bidsignore"
_OUR_FRAME = "The head's frame, with the positions of the montage that mne-thinica was given."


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


def write_shared_files(runs: list[BidsRun], root: Path, manifest: Manifest) -> None:
    """Write what belongs to no single recording: the participants, and the sensors' positions.

    Those are the dataset's own, unless a recording of that session was given a montage.
    """
    placed: dict[str, Record] = {}
    for record in manifest.records().values():
        for session, places in record.get("positions", {}).items():
            placed.setdefault(session, {}).update(places)
    copies = {*root.glob("participants.*")}
    for run in runs:
        files = {run.sidecar(ending) for ending in ("electrodes.tsv", "coordsystem.json")}
        theirs = {one for file in files if file for one in (file, file.with_suffix(".json"))}
        stem, places = manifest.out / _session(run), placed.get(_session(run))
        if not places:
            copies |= theirs
            _drop_positions(stem)
            continue
        for file in filter(Path.is_file, theirs):
            copy = manifest.out / file.relative_to(root)
            if copy.parent == stem.parent and copy.is_file() and filecmp.cmp(file, copy, False):
                copy.unlink()  # or a reader would find two sets of positions
                copy.with_suffix(".json").unlink(missing_ok=True)
        _write_positions(stem, run.path.datatype, places, manifest.overwrite)
    for file in filter(Path.is_file, copies):
        if not (copy := manifest.out / file.relative_to(root)).exists() or manifest.overwrite:
            with staged(copy) as temporary:
                shutil.copyfile(file, temporary)
    # Unlike its source, a derivative must describe each space. MNE-BIDS does it with this value.
    for table in manifest.out.glob("sub-*/**/*_space-*_electrodes.tsv"):
        if not (sidecar := table.with_suffix(".json")).exists():
            _write_json(sidecar, {"SpatialReference": "n/a"})


def write_sidecars(
    run: BidsRun, folder: Path, fmt: str, raw: "Instance", labels: list[str], summary: str
) -> None:
    """Describe the table and the cleaned file, in which the channels are called ``labels``."""
    names = run.outputs(fmt, "raw")
    columns = {name: {"Description": text} for name, text in COLUMNS.items()}
    _write_json((folder / names["components"]).with_suffix(".json"), columns)
    source = f"bids:raw:{run.source.relative_to(run.path.root).as_posix()}"
    fields = _merged(run, f"{run.path.datatype}.json") | {
        "Description": summary,
        "Sources": [source],
    }
    _write_json((folder / names["cleaned"]).with_suffix(".json"), fields)
    if fmt == "fif":  # which holds types, bad channels, positions and events itself
        return
    stem = folder / names["cleaned"].rpartition("_")[0]
    for ending in ("events.json", "channels.json"):
        if fields := _merged(run, ending):
            _write_json(Path(f"{stem}_{ending}"), fields)
    if channels := run.sidecar("channels.tsv"):
        write_text(Path(f"{stem}_channels.tsv"), _channels(channels, raw, labels))


def write_events(run: BidsRun, path: Path, added: list[dict[str, Any]]) -> None:
    """Copy the dataset's events, and add the spans that the cleaning has marked."""
    if (source := run.sidecar("events.tsv")) is None:
        return
    shutil.copyfile(source, path)
    if not added:
        return
    header, rows = read_exact(source)
    name = "stim_type" if "stim_type" in header and "trial_type" not in header else "trial_type"
    if all(row.get(name, "n/a") == "n/a" for row in rows):
        # MNE-BIDS named these events by their codes, and would now drop those that have no name.
        rows = [row | {name: row.get("value", "event")} for row in rows]
    rows += [
        {c: row[c] for c in ("onset", "duration")} | {name: row["trial_type"]} for row in added
    ]
    rows.sort(key=lambda row: math.inf if row["onset"] == "n/a" else float(row["onset"]))
    write_text(path, as_tsv([*dict.fromkeys([*header, name])], rows, exact=True))
    fields = _merged(run, "events.json")
    if "Levels" in fields.get(name, {}):
        spans = {row["trial_type"]: "A span that mne-thinica has marked as bad." for row in added}
        fields[name]["Levels"] |= spans
        _write_json(path.with_suffix(".json"), fields)


def _merged(run: BidsRun, ending: str) -> dict[str, Any]:
    """Return a JSON sidecar with all that it inherits."""
    fields: dict[str, Any] = {}
    for file in [*run.inherited(ending), *filter(None, [run.sidecar(ending)])]:
        fields |= json.loads(file.read_bytes())
    return fields


def _channels(path: Path, raw: "Instance", labels: list[str]) -> str:
    """Return the dataset's table of channels, with the user's bad channels and leads."""
    header, rows = read_exact(path)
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


def positions(run: BidsRun, raw: "Instance", labels: list[str]) -> dict[str, Record]:
    """Return the electrodes' positions by their ``labels``, under the name of their session."""
    places = raw.get_montage().get_positions()["ch_pos"]
    pairs = zip(raw.ch_names, labels, strict=True)
    return {
        _session(run): {label: places[name].tolist() for name, label in pairs if name in places}
    }


def _session(run: BidsRun) -> str:
    """Return the start of the names of positions, which BIDS keeps for all runs with one cap."""
    folder, _, stem = run.name.rpartition("/")
    entities = [part for part in stem.split("_") if part.startswith(("sub-", "ses-", "acq-"))]
    space = "Other" if run.path.datatype == "ieeg" else "CapTrak"
    return f"{folder}/{'_'.join(entities)}_space-{space}"


def _write_positions(stem: Path, datatype: str, places: Record, overwrite: bool) -> None:
    table, prefix = Path(f"{stem}_electrodes.tsv"), "iEEG" if datatype == "ieeg" else "EEG"
    earlier = read_exact(table)[1] if table.is_file() and not overwrite else []
    if places.keys() <= {row.get("name") for row in earlier}:
        return
    rows = [
        {"name": name} | {axis: x for axis, x in zip("xyz", place, strict=True) if math.isfinite(x)}
        for name, place in places.items()
    ]
    write_text(table, as_tsv(["name", *"xyz", *["size"] * (prefix == "iEEG")], rows, exact=True))
    frame = {
        f"{prefix}CoordinateSystem": stem.name.rpartition("-")[2],
        f"{prefix}CoordinateUnits": "m",
        f"{prefix}CoordinateSystemDescription": _OUR_FRAME,
    }
    _write_json(Path(f"{stem}_coordsystem.json"), frame)


def _drop_positions(stem: Path) -> None:
    """Delete the positions of a montage that no recording of the session has any more."""
    frame = Path(f"{stem}_coordsystem.json")
    if frame.is_file() and _OUR_FRAME.encode() in frame.read_bytes():
        for ending in ("electrodes.tsv", "electrodes.json", "coordsystem.json"):
            Path(f"{stem}_{ending}").unlink(missing_ok=True)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")
