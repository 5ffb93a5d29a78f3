"""A cleaned study in another format and folder, from its own results and with no new fit."""

import shutil
from pathlib import Path
from typing import Any

from mne.utils import logger, use_log_level, verbose, warn

from ...adapters.files import write_text
from ...adapters.recordings import is_raw
from ...ica.reading import read_ica
from . import bids
from .exports.sidecars import read_export
from .exports.writing import check_format
from .inputs import Entry
from .manifest import FOLDER, Manifest, Record, faults
from .results import noting, write_cleaned
from .review import TableError, as_table, decides, stray_copies
from .running import open_folder, summarise
from .settings import Settings
from .tasks import Outcome

_REMEDY = "Run the study's own command again, and then export it."


@verbose
def export_study(
    folder: str | Path, out: str | Path, fmt: str, *, overwrite: bool = False, verbose: Any = None
) -> list[Outcome]:
    """Write a cleaned study in another format and folder, as ``mne-thinica export`` does.

    The data are the study's cleaned files, with every decision of its reviewers. Nothing is fitted,
    and nothing in the study changes. The ICAs, the tables and the reports are copied along. A
    second call writes only the recordings whose cleaning has changed since. A recording that
    cannot be exported gives a warning, and the others go on.

    Parameters
    ----------
    folder : path-like
        The output folder of :func:`clean_study` or of the command.
    out : path-like
        The folder for the export.
    fmt : "edf" | "brainvision" | "eeglab" | "fif"
        The format; see :doc:`/exports`.
    overwrite : bool
        Whether to export everything anew, and replace what is in the way. The study's own files
        and its inputs never are.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    list of Outcome
        For each recording its files, and ``notes`` on what the format has changed. Its ``status``
        is ``"cleaned"`` if it was written.

    Examples
    --------
    >>> outcomes = clean_study("eeg/*.edf", "cleaned")
    >>> exported = export_study("cleaned", "for_eeglab", "eeglab")
    """
    outcomes = run_export(folder, out, fmt, overwrite)
    if causes := [f"{outcome.name}: {outcome.cause}" for outcome in outcomes if outcome.cause]:
        warn(
            "\n".join([f"{len(causes)} of {len(outcomes)} recordings were not exported.", *causes])
        )
    return outcomes


def run_export(folder: str | Path, out: str | Path, fmt: str, overwrite: bool) -> list[Outcome]:
    """Do the work of :func:`export_study`."""
    Settings(fmt=fmt)  # which checks the format and its extra
    folder, out = (Path(path).expanduser().resolve() for path in (folder, out))
    study = Manifest(folder)
    if not (records := study.records("failed") | study.records()):
        raise ValueError(
            f"{folder} is not a cleaned study: it has no records in a hidden folder {FOLDER}. Give "
            "the output folder of mne-thinica clean, and copy that hidden folder with the rest."
        )
    if out == folder:
        raise ValueError("The export needs another folder than the study's own.")
    entries, root = _entries(study, records, out)
    own = study.results(records) | {entry.source for entry in entries}
    manifest = Manifest(out, overwrite, frozenset(one for one in own if out in one.parents))
    open_folder(manifest, root)
    outcomes: dict[str, Outcome] = {}
    try:
        for number, entry in enumerate(entries, 1):
            try:
                outcome = _export(entry, records[entry.name], study, manifest, fmt)
                done = "exported" if outcome.status == "cleaned" else "skipped, it is up to date"
                lines = [f"[{number}/{len(entries)}] {entry.name}: {done}", outcome.review]
                logger.info("\n    ".join(filter(None, [*lines, *outcome.notes])))
            except Exception as error:
                outcome = Outcome.of_error(entry, error)
            outcomes[entry.name] = outcome
    finally:
        manifest.sweep(entries, fmt)
        summarise(manifest, entries, outcomes, root)
    return list(outcomes.values())


def _entries(
    study: Manifest, records: dict[str, Record], out: Path
) -> tuple[list[Entry], Path | None]:
    """Return the study's recordings, and the BIDS dataset whose sidecars describe them."""
    entries = [
        Entry(twin if (twin := study.twin(record)).exists() else Path(record["source"]), name)
        for name, record in sorted(records.items())
    ]
    in_bids = [entry for entry in entries if bids.is_run_name(entry.name, entry.source)]
    if not in_bids or not bids.is_root(study.out):
        return entries, None
    root = in_bids[0].source.parents[in_bids[0].name.count("/")]
    if not bids.is_root(root):
        raise FileNotFoundError(
            f"The export needs the sidecars of the BIDS dataset {root}, which is not there. After "
            "moving it, run the study's own command again."
        )
    runs = {run.name: run for run in bids.find_runs(root, out, {})}
    return [runs.get(entry.name, entry) for entry in entries], root


def _export(entry: Entry, record: Record, study: Manifest, manifest: Manifest, fmt: str) -> Outcome:
    _check_finished(entry, record, study)
    # The study's files are this recipe's inputs. A change in them is no reason to refuse.
    settings = record["recipe"]["settings"] | {"fmt": fmt}
    recipe = record["recipe"] | {"settings": settings, "inputs": []}
    made_of = {name: stamp[2] for name, stamp in record["outputs"].items()}
    with manifest.locked(entry):
        earlier, status = manifest.record(entry.name), "skipped"
        if not manifest.overwrite and earlier:
            if manifest.edits(entry.name, earlier):
                raise TableError(
                    f"{earlier['files']['components']} was edited in {manifest.out}, where it is "
                    "only a copy. Make that change in the study, and export with --overwrite "
                    "(overwrite=True)."
                )
            manifest.check_way(entry, recipe, earlier["outputs"])
        is_new = earlier.get("made_of") != made_of
        if manifest.overwrite or is_new or faults(manifest.folder(entry.name), earlier):
            _write(entry, record | {"recipe": recipe, "made_of": made_of}, study, manifest, fmt)
            status = "cleaned"
        return Outcome.of_record(entry.name, status, manifest)


def _check_finished(entry: Entry, record: Record, study: Manifest) -> None:
    """Refuse a recording whose cleaned data are not what its record and its table say."""
    if "cause" in record:
        raise ValueError(f"The study has not cleaned it. {record['cause']}")
    folder, files = study.folder(entry.name), record["files"]
    others = [files.get(role) for role in ("ica", "report")]
    if lost := [name for name in faults(folder, record) if name not in others]:
        raise FileNotFoundError(f"{folder / lost[0]} is missing or has changed. {_REMEDY}")
    if decides(study.edits(entry.name, record)):
        raise TableError(
            f"{folder / files['components']} has decisions that are not in the data yet. {_REMEDY}"
        )


def _write(entry: Entry, record: Record, study: Manifest, manifest: Manifest, fmt: str) -> None:
    source = study.folder(entry.name)
    cleaned = source / record["files"]["cleaned"]
    notes = [note for note in record["notes"] if note not in record.get("format_notes", ())]
    copied = {role: path for role in ("ica", "report") if (path := study.intact(entry, role))}
    with use_log_level("warning"), noting(notes):
        inst = read_export(cleaned)
        inst = inst if fmt == "fif" and is_raw(inst) else inst.load_data()
        check_format(inst, fmt)
        ica = read_ica(copied["ica"]) if "ica" in copied and fmt == "eeglab" else None
    if fmt == "eeglab" and ica is None:
        notes.append("The EEGLAB dataset holds no ICA, because the study has no file of it.")
    if cleaned.suffix == ".edf":
        notes.append(f"These data come from {cleaned.name}, and have its 16 bits.")
    names = entry.outputs(fmt, "raw" if is_raw(inst) else "epo")
    files = {role: names[role] for role in ("cleaned", *copied, "components")}
    facts = {key: record[key] for key in record.keys() - {"files", "outputs", "replaced"}}
    facts |= {"inputs": {}, "notes": notes}
    with manifest.publish(entry, record["recipe"], files, facts) as folder:
        for role, path in copied.items():
            shutil.copyfile(path, folder / files[role])
        if "components" in record:
            edits = study.edits(entry.name, record)  # remarks, which need no new cleaning
            rows = [row | edits.get(i, {}) for i, row in enumerate(record["components"])]
            write_text(folder / files["components"], as_table(rows))
            facts["components"] = rows
            notes += stray_copies(source / record["files"]["components"])
        with use_log_level("warning"), noting(notes):
            write_cleaned(entry, inst, ica, folder, files, facts, record["recipe"]["settings"])
        if "components" not in record:  # as in a study of the first release
            del files["components"]
