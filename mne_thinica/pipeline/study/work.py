"""One unit of a study's work: read the runs, fit once, and have each run's results written."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import mne
from mne.utils import logger

from ...adapters.recordings import Instance, count_samples
from ...artifacts.registry import NAMES
from ...ica.base import BaseICA
from ...ica.methods import estimator_class
from ..fitting import Fitted, fit_cleaning
from .channels import match_channels, prepare_channels
from .exports.writing import check_format
from .inputs import Entry
from .manifest import stamp
from .reading import files_of, load
from .results import Job, Stamps, noting
from .saved import read_saved
from .settings import N_SPARE
from .tasks import Outcome, Task

# Data of up to this many values (128 MB) are loaded, which saves reading them several times.
_MOST_LOADED = 2**24
# Warnings, the log and figures belong to the process, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()
Runs = dict[Entry, tuple[Instance, list[str]]]  # each opened recording, with the notes on it


def perform(task: Task) -> list[Outcome]:
    """Return an outcome for each recording that is due; an error becomes that outcome."""
    with _one_at_a_time, _only_progress(task):
        began = time.perf_counter()
        runs, stamps, errors = _open_runs(task)
        notes = [f"{entry.name} is broken, and left out of the shared fit." for entry in errors]
        outcomes = {entry: Outcome.of_error(entry, error) for entry, error in errors.items()}
        jobs = [Job(task, entry, *runs[entry], stamps) for entry in runs if entry in task.due]
        try:
            with noting(notes):
                is_due = any(job.needs_fit for job in jobs)
                fitted = _fit(task, runs, notes) if is_due else None
        except Exception as error:
            outcomes |= {job.entry: Outcome.of_error(job.entry, error) for job in jobs}
            jobs = []
        share = (time.perf_counter() - began) / len(task.runs)
        for job in jobs:
            try:
                outcomes[job.entry] = job.finish(fitted, notes, time.perf_counter() - share)
            except Exception as error:
                outcomes[job.entry] = Outcome.of_error(job.entry, error)
        return [outcomes[entry] for entry in task.due]


def _open_runs(task: Task) -> tuple[Runs, Stamps, dict[Entry, Exception]]:
    """Return the runs that open, the stamps of all files, and the errors of the other runs."""
    runs, errors = {}, {}
    stamps: Stamps = {}
    for entry in task.runs:
        notes: list[str] = []
        try:
            described = (entry.source, *entry.descriptions())
            stamps |= {path: stamp(path) for path in described if path.is_file()}
            with noting(notes):
                inst = entry.read(task.settings.read_options or {})
                files = files_of(entry.source, inst)
                stamps |= {path: stamp(path) for path in files if path not in stamps}
                notes += prepare_channels(inst, task.settings)
                notes += _drop_far_date(inst)
                if count_samples(inst) * len(inst.ch_names) * len(task.runs) <= _MOST_LOADED:
                    load(inst)
                check_format(inst, task.settings.fmt)
            runs[entry] = inst, notes
        except Exception as error:
            errors[entry] = error
    return runs, stamps, errors


def _drop_far_date(inst: Instance) -> list[str]:
    """Take off a date that FIF cannot hold, such as one that was shifted to hide the true one."""
    if (date := inst.info["meas_date"]) is None or abs(date.timestamp()) < 2**31 - 1:
        return []
    inst.set_meas_date(None)
    return [f"The results have no date: FIF holds 1902 to 2037, and this is of {date:%Y-%m-%d}."]


def _fit(task: Task, runs: Runs, notes: list[str]) -> Fitted:
    settings = task.settings
    if settings.ica is not None:
        if not isinstance(ica := read_saved(settings), BaseICA):
            notes.append("The ICA is MNE's own, for which there is no report and no verification.")
        return Fitted(ica, None, {})
    targets, insts = settings.targets, [inst for inst, _ in runs.values()]
    if targets != "auto":
        named, keywords = [word for word in targets if word != "auto"], sorted([*NAMES, "iclabel"])
        named = match_channels(named, insts[0].ch_names, "targets", keywords)
        targets = ["auto"] * ("auto" in targets) + named
    fitted = fit_cleaning(
        insts,
        targets,
        estimator_class(settings.method)(settings.n_components),
        removal=settings.removal,
        trust_types=any(path.name.endswith("channels.tsv") for path in next(iter(runs)).sidecars),
        n_spare=N_SPARE if settings.n_spare is None else settings.n_spare,
        iclabel_threshold=settings.iclabel_threshold if settings.has_iclabel else None,
    )
    if len(runs) > 1:
        notes.append(f"The fit is shared by {len(runs)} runs.")
    return fitted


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
