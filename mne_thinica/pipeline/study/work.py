"""One unit of a study's work: read the runs, fit once, and write each run's results."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mne
from mne.utils import logger

from ...adapters.recordings import is_raw
from ...artifacts.targets import NAMES
from ...ica.base import BaseICA
from ...ica.subband import SubbandICA
from ...ica.thin import ThinICA
from ..cleaning import apply_cleaning, fit_cleaning
from ..report.page import variance_removed, write_report
from . import bids
from .channels import match_channels, prepare_channels
from .exports import check_format, files_of, load, read_recording, write_recording
from .inputs import Entry, split_name
from .manifest import Record, make_recipe, stamp
from .saved import read_saved
from .settings import Settings
from .tasks import Outcome, Task

# Data of up to this many values (128 MB) are loaded, which saves reading them several times.
_MOST_LOADED = 2**24
# Warnings, the log and figures belong to the process, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()


@dataclass
class _Run:
    entry: Entry
    inst: Any
    notes: list[str]


def perform(task: Task) -> list[Outcome]:
    """Return an outcome for each recording that is due; an error becomes that outcome."""
    with _one_at_a_time, _only_progress(task):
        began = time.perf_counter()
        runs, stamps, errors = _open_runs(task)
        notes = [f"{entry.name} is broken, and left out of the shared fit." for entry in errors]
        outcomes = {entry: Outcome.of_error(entry, error) for entry, error in errors.items()}
        runs_due = [run for run in runs if run.entry in task.due]
        try:
            with _noting(notes):
                ica = _fit(task, runs, notes) if runs_due else None
        except Exception as error:
            outcomes |= {run.entry: Outcome.of_error(run.entry, error) for run in runs_due}
            runs_due = []
        share = (time.perf_counter() - began) / len(task.runs)
        for run in runs_due:
            run.notes += notes
            try:
                outcomes[run.entry] = _write(task, run, ica, stamps, time.perf_counter() - share)
            except Exception as error:
                outcomes[run.entry] = Outcome.of_error(run.entry, error)
        return [outcomes[entry] for entry in task.due]


def _open_runs(task: Task) -> tuple[list[_Run], dict[Path, list[int]], dict[Entry, Exception]]:
    """Return the runs that open, the stamps of all files, and the errors of the other runs."""
    runs, errors = [], {}
    stamps: dict[Path, list[int]] = {}
    for entry in task.runs:
        notes: list[str] = []
        try:
            stamps |= {
                path: stamp(path) for path in (entry.source, *entry.sidecars) if path.is_file()
            }
            with _noting(notes):
                inst = entry.read() if isinstance(entry, bids.Run) else read_recording(entry.source)
                files = files_of(entry.source, inst)
                stamps |= {path: stamp(path) for path in files if path not in stamps}
                check_format(inst, task.settings.fmt)
                notes += prepare_channels(inst, task.settings)
                n_times = inst.n_times if is_raw(inst) else len(inst.events) * len(inst.times)
                if n_times * len(inst.ch_names) * len(task.runs) <= _MOST_LOADED:
                    load(inst)
            runs.append(_Run(entry, inst, notes))
        except Exception as error:
            errors[entry] = error
    return runs, stamps, errors


def _fit(task: Task, runs: list[_Run], notes: list[str]) -> Any:
    settings = task.settings
    if settings.ica is not None:
        if not _is_ours(ica := read_saved(settings)):
            notes.append("The ICA is MNE's own, for which there is no report.")
        return ica
    targets = settings.targets
    if targets != "auto":
        targets = match_channels(targets, runs[0].inst.ch_names, "targets", NAMES)
    ica = fit_cleaning(
        [run.inst for run in runs],
        targets,
        {"thin": ThinICA, "subband": SubbandICA}[settings.method](settings.n_components),
        trust_types=any(path.name.endswith("channels.tsv") for path in runs[0].entry.sidecars),
    )
    if len(runs) > 1:
        notes.append(f"The fit is shared by {len(runs)} runs.")
    return ica


def _write(task: Task, run: _Run, ica: Any, stamps: dict[Path, Any], began: float) -> Outcome:
    entry, before, settings = run.entry, run.inst, task.settings
    names = entry.outputs(settings.fmt, "raw" if is_raw(before) else "epo")
    files = {role: names[role] for role in task.roles if role != "report" or _is_ours(ica)}
    ledger = replace(task.ledger, inputs=task.ledger.inputs | stamps.keys())
    labels = _labels(ica)
    facts: Record = {
        "inputs": {os.path.relpath(path, entry.source.parent): stamps[path] for path in stamps},
        "rank": int(ica.rank_) if _is_ours(ica) else None,
        "removed": [f"ICA{index:03} {labels.get(index, '')}".strip() for index in ica.exclude],
        "notes": run.notes,
    }
    is_fif = split_name(entry.source)[1].startswith(".fif")
    is_double = is_fif and is_raw(before) and before.orig_format == "double"
    recipe = make_recipe(entry, task.runs, settings)
    with ledger.publish(entry, recipe, files, facts) as folder:
        with _noting(run.notes):
            after = _cleaned(before, ica, settings)
            is_bids = isinstance(entry, bids.Run)
            written = write_recording(
                after, folder / files["cleaned"], double=is_double, bids=is_bids
            )
            files["cleaned"] = written.name
            if not after.preload:  # reading the file is quicker than cleaning it again
                after = read_recording(written)
            facts["variance_removed"] = (
                variance_removed(before, after, ica) if _is_ours(ica) else {}
            )
            if "ica" in files:
                ica.save(folder / files["ica"])
            if isinstance(entry, bids.Run):
                entry.write_sidecars(folder, settings.fmt, after.info, ica, labels)
        if "report" in files:
            with _noting(run.notes):
                write_report(
                    folder / files["report"],
                    before,
                    after,
                    ica,
                    title=entry.source.name,
                    removal=settings.removal,
                    notes=tuple(run.notes),
                )
        for name, kind in getattr(ica, "retyped_", {}).items():  # the report says so by itself
            run.notes.append(f"Channel {name!r} is treated as {kind} because of its name.")
        facts["seconds"] = time.perf_counter() - began
    return Outcome.of_record(entry.name, ledger.record(entry.name), "cleaned", ledger)


def _is_ours(ica: Any) -> bool:
    return isinstance(ica, BaseICA)


def _cleaned(inst: Any, ica: Any, settings: Settings) -> Any:
    if not _is_ours(ica):
        if [name for name in inst.ch_names if name in ica.ch_names] != list(ica.ch_names):
            raise ValueError("MNE's own ICA needs all the channels of its fit, in their order.")
        return ica.apply(inst.copy().load_data())
    if is_raw(inst) and not inst.preload and settings.fmt == "fif":  # the exporters load anyway
        return ica.apply_lazily(inst, removal=settings.removal)
    return apply_cleaning(ica, inst.copy().load_data(), settings.removal)


def _labels(ica: Any) -> dict[int, str]:
    """Return each labelled component's label; ``"eog"`` yields to a more exact one."""
    labels = sorted(ica.labels_, key=lambda label: label != "eog")
    return {int(index): label for label in labels for index in ica.labels_[label]}


@contextmanager
def _noting(notes: list[str]) -> Iterator[None]:
    """Add the warnings that concern the data to the notes, each once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, FutureWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        yield
    said = (" ".join(str(warning.message).split()) for warning in caught)
    notes[:] = dict.fromkeys([*notes, *said])


@contextmanager
def _only_progress(task: Task) -> Iterator[None]:
    """Keep the log to the progress of long steps, under the recording's name."""

    def keep(record: logging.LogRecord) -> bool:
        if record.module == "progress":
            record.msg = f"{task.due[0].name}: {record.msg.strip()}"
        return record.module == "progress" or task.log_level <= logging.DEBUG

    logger.addFilter(keep)
    try:
        with mne.use_log_level(min(task.log_level, logging.WARNING)):  # above it, MNE never warns
            yield
    finally:
        logger.removeFilter(keep)
