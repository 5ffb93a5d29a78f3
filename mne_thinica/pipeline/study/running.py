"""Many recordings, from their files to cleaned files, reports and a summary."""

import os
import warnings
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mne.utils import logger, verbose, warn

from ...adapters.files import check_free, write_text
from ...adapters.text import counted, listed
from ...artifacts.registry import ICLABEL_THRESHOLD
from . import bids, derivative
from .executors import choose_runner
from .folders import recordings_in
from .inputs import Entry, Paths, list_inputs, name_entries, without_parts
from .manifest import FOLDER, PAGE, TABLE, Manifest, make_recipe
from .review import TableError, as_table, stray_copies
from .settings import Settings
from .summary import write_summary
from .tasks import Outcome, Task


@verbose
def clean_study(
    inputs: Paths,
    out: str | Path,
    *,
    targets: Any = "auto",
    method: str = "thin",
    n_components: int | float | None = None,
    removal: str = "auto",
    repair: bool | str | Collection[str] = False,
    montage: str | Path | None = None,
    bads: Any = (),
    eog: Any = (),
    ecg: Any = (),
    fmt: str = "fif",
    report: bool = True,
    share_fit: bool = False,
    n_spare: int | None = None,
    iclabel_threshold: float = ICLABEL_THRESHOLD,
    read_options: dict[str, Any] | None = None,
    subjects: Any = None,
    sessions: Any = None,
    tasks: Any = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    scheduler: Any = None,
    verbose: Any = None,
) -> list[Outcome]:
    """Clean recordings on disk, as ``mne-thinica clean`` does.

    A recording ``x.edf`` gives ``x_clean_raw.fif``, ``x-ica.fif``, ``x_components.tsv`` and
    ``x_report.html``, and a row in ``summary.tsv`` and ``summary.html``. One that is finished
    already, from the same input and settings, is skipped. One that fails gives a warning, and the
    others go on. Cleanings that are in doubt give one :class:`CleaningWarning`.

    To overrule a cleaning, edit ``status`` in its table of components, and call this again.

    Parameters
    ----------
    inputs : path-like | list of path-like
        Raw or Epochs files, folders of them, patterns such as ``"eeg/*.edf"``, or the root of one
        BIDS dataset.
    out : path-like
        The folder for the results.
    targets : "auto" | str | list of str
        What to remove, as for :func:`clean`: artifacts, channels or ``"iclabel"``, by name.
    method : "thin" | "subband"
        :class:`ThinICA` or :class:`SubbandICA`.
    n_components : int | float | None
        As for :class:`ThinICA`; by default as many as the targets need.
    removal : "auto" | "subtract" | "wavelet"
        As for :meth:`ThinICA.apply`. A folder that mixes removals gives its recordings a concern.
    repair : bool | "channels" | "bursts" | list of str
        As for :func:`clean`. A long file is repaired piece by piece.
    montage : str | path-like | None
        The name of one of MNE's montages, or a file of positions.
    bads, eog, ecg : str | list of str
        Channels to mark as bad, or to use as EOG or ECG leads. None of them is cleaned. ``"Fp1"``
        matches ``Fp1.`` and ``EEG FP1-Ref`` too.
    fmt : "fif" | "edf" | "brainvision" | "eeglab"
        The format of the cleaned files.
    report : bool
        Whether to write a report for each recording.
    share_fit : bool
        Whether to fit once on all the files, or in BIDS once for each subject, session and
        acquisition.
    n_spare : int | None
        How many blind components to add, so that a reviewer can remove what was missed. They do
        not change the cleaning. By default 8, unless ``n_components`` or ICLabel sets the total.
    iclabel_threshold : float
        For the target ``"iclabel"``, the probability from which an artifact is removed.
    read_options : dict | None
        Arguments for MNE's reader, such as ``{"encoding": "latin1"}``.
    subjects, sessions, tasks : str | list of str | None
        The part of a BIDS dataset to clean.
    overwrite : bool
        Whether to clean everything anew, and replace what is in the way. Inputs never are,
        and reviewers' decisions stay in force.
    n_jobs : int | None
        How many recordings to clean side by side; -1 is one for each core, and -2 all but one.
    scheduler : str | distributed.Client | None
        A Dask scheduler's address, or a client, whose workers see the same files.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    list of Outcome
        For each recording its ``status``, its ``concerns``, its files and its measures.

    Examples
    --------
    >>> outcomes = clean_study("eeg/*.edf", "cleaned", n_jobs=-1)
    >>> for outcome in outcomes:
    ...     print(outcome.name, outcome.removed, *outcome.concerns)
    """
    outcomes = run_study(
        inputs,
        out,
        Settings.among(locals()),
        report=report,
        filters={"subject": subjects, "session": sessions, "task": tasks},
        overwrite=overwrite,
        n_jobs=n_jobs,
        scheduler=scheduler,
        complain=logger.info,
    )
    if causes := [f"{outcome.source}: {outcome.cause}" for outcome in outcomes if outcome.cause]:
        warn("\n".join([f"{len(causes)} of {len(outcomes)} recordings were not cleaned.", *causes]))
    if doubtful := [one for one in outcomes if one.concerns and one.status == "cleaned"]:
        from ...quality.record import CleaningWarning

        lines = [f"{one.name}: {' '.join(one.concerns)}" for one in doubtful]
        warn("\n".join([f"{counted(len(lines), 'recording')} to check.", *lines]), CleaningWarning)
    return outcomes


def run_study(
    inputs: Paths,
    out: str | Path,
    settings: Settings,
    *,
    report: bool,
    filters: dict[str, Any],
    overwrite: bool,
    n_jobs: int | None,
    scheduler: Any,
    complain: Callable[[str], None],
    any_subject: bool = False,
) -> list[Outcome]:
    """Do the work of :func:`clean_study`, or apply a saved ICA.

    ``complain`` is told of each failure as it happens.
    """
    run = choose_runner(_perform, n_jobs, scheduler)
    _check_files_in(settings)
    paths, out = list_inputs(inputs), Path(out).expanduser().resolve()
    paths = [*dict.fromkeys(one for path in paths for one in recordings_in(path, settings.files))]
    # Only inputs under the output folder can be in the way of another recording's results.
    inside = [path for path in paths if out in (*path.parents, *path.resolve().parents)]
    manifest = Manifest(out, overwrite, frozenset([*inside, *settings.files]))
    entries = _find_entries(paths, manifest, filters, settings)
    root = paths[0] if bids.is_root(paths[0]) else None
    if root and settings.ica and not any_subject:
        bids.check_one_subject(entries, settings.ica)
    open_folder(manifest, root)
    roles = ("cleaned", *["ica"] * (settings.ica is None), *["report"] * report)
    outcomes: dict[str, Outcome] = {}

    def conclude(outcome: Outcome) -> None:
        outcomes[outcome.name] = outcome
        if outcome.cause:
            complain(f"{outcome.source}: {outcome.cause}")
        else:
            logger.info(f"[{len(outcomes)}/{len(entries)}] {_describe(outcome)}")

    tasks = []
    for runs in _groups(entries, settings.share_fit):
        for entry in runs:
            if outcome := _earlier_outcome(entry, runs, settings, roles, manifest):
                conclude(outcome)
        if due := [entry for entry in runs if entry.name not in outcomes]:
            tasks.append(Task(runs, due, settings, roles, manifest, logger.getEffectiveLevel()))
    pending = [entry for task in tasks for entry in task.due]
    try:
        manifest.sweep(pending, settings.fmt)
        if tasks:
            with closing(run(tasks)) as results:
                for result in results:
                    for outcome in result:
                        conclude(outcome)
    finally:
        manifest.sweep(pending, settings.fmt)
        summarise(manifest, entries, outcomes, root)
    return [outcomes[entry.name] for entry in entries]


def _perform(task: Task) -> list[Outcome]:
    from .work import perform  # slow to import, and a finished study needs none of it

    return perform(task)


def _check_files_in(settings: Settings) -> None:
    """Read the montage and the saved ICA once, so that a fault in them is told once."""
    if settings.montage is not None:
        from .channels import read_montage

        with warnings.catch_warnings(action="ignore"):
            read_montage(settings.montage)
    if settings.ica is not None:
        from .saved import read_saved

        read_saved(settings)


def _find_entries(
    paths: list[Path], manifest: Manifest, filters: dict[str, Any], settings: Settings
) -> list[Entry]:
    if any(map(bids.is_root, paths)):
        if len(paths) > 1:
            raise ValueError("A BIDS root must be the only input.")
        return bids.find_runs(paths[0], manifest.out, filters)
    if given := [entity for entity, values in filters.items() if values is not None]:
        raise ValueError(
            f"A filter by {given[0]} needs a BIDS root, a folder with a {bids.DESCRIPTION}."
        )
    if around := [path for path in paths if path.suffix and manifest.out.is_relative_to(path)]:
        raise ValueError(f"The output folder must not be the input {around[0]}, or lie in it.")
    # In the recordings' own folder, a pattern catches their results on the second run.
    results = manifest.results(n for n, one in manifest.sources(paths).items() if one in paths)
    if caught := [path.name for path in paths if path in results]:
        logger.info(f"Leaving out {len(caught)} earlier results, such as {caught[0]}")
    paths = [path for path in paths if path not in results]
    return name_entries(without_parts(paths, settings.read_options or {}), manifest.sources(paths))


def open_folder(manifest: Manifest, root: Path | None) -> None:
    """Make sure that the folder can be written to, and that our own files replace no others."""
    out = manifest.out
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"The output folder {out} is a file.")
    for name in [TABLE, PAGE, *([bids.DESCRIPTION, derivative.IGNORED] if root else [])]:
        if not (out / FOLDER).exists():
            if manifest.is_input(out / name):
                raise FileExistsError(f"{out / name} is an input. Use another output folder.")
            if (out / TABLE).is_file() and (out / PAGE).is_file() and not manifest.overwrite:
                raise FileExistsError(
                    f"{out / TABLE} exists, but the hidden folder {FOLDER} beside it is missing, "
                    "which says how the results were made. Copy that too, or clean anew with "
                    "--overwrite (overwrite=True), which obeys the tables of components."
                )
            check_free(out / name, manifest.overwrite, "--overwrite (overwrite=True)")
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise PermissionError(f"The output folder {out} cannot be written to.")


def _groups(entries: list[Entry], share_fit: bool) -> list[list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.group if share_fit else entry.name, []).append(entry)
    return [sorted(runs, key=lambda run: run.source) for runs in groups.values()]


def _earlier_outcome(
    entry: Entry, runs: list[Entry], settings: Settings, roles: tuple[str, ...], manifest: Manifest
) -> Outcome | None:
    """Return the outcome of a recording that needs no work, or that must be left alone."""
    if not manifest.record(entry.name) or not entry.source.exists():
        return None
    try:
        with manifest.locked(entry):
            if "components" not in manifest.record(entry.name):
                from .upgrading import add_table

                add_table(entry, manifest, settings)
            if not manifest.is_finished(entry, make_recipe(entry, runs, settings), roles):
                return None
            record = manifest.record(entry.name)
            manifest.write(entry, "done", record)  # The study may have moved.
            outcome = Outcome.of_record(entry.name, "skipped", manifest)
            if outcome.components and not outcome.components.exists():
                write_text(outcome.components, as_table(record["components"]))
            return outcome
    except (OSError, TableError) as error:
        return Outcome.of_error(entry, error)


def summarise(
    manifest: Manifest, entries: list[Entry], outcomes: dict[str, Outcome], root: Path | None
) -> None:
    """Write what concerns the whole folder, and give the ``outcomes`` the study's own concerns."""
    if not (manifest.out / FOLDER).exists() and (len(entries) == 1 or not outcomes):
        return  # A lone failure leaves nothing behind.
    (manifest.out / FOLDER).mkdir(exist_ok=True)
    for entry in entries:
        outcome = outcomes.get(entry.name)
        # A refusal leaves earlier results as they are, and their row too.
        if outcome and not (outcome.status == "refused" and manifest.record(entry.name)):
            manifest.set_failure(entry, outcome.cause)
    if root is not None:
        derivative.describe_dataset(root, manifest.out, manifest.overwrite)
        runs = [
            run for run in entries if isinstance(run, bids.BidsRun) and manifest.record(run.name)
        ]
        derivative.write_shared_files(runs, root, manifest)
    for concern, names in write_summary(manifest, {entry.name for entry in entries}).items():
        if names := sorted(outcomes.keys() & names):
            logger.info(f"To check: {listed(names)}: {concern}")
        for name in names:
            outcomes[name] = replace(outcomes[name], concerns=(*outcomes[name].concerns, concern))


def _describe(outcome: Outcome) -> str:
    if outcome.status == "skipped":
        lines = [f"{outcome.name}: skipped, its results are up to date"]
        lines += stray_copies(outcome.components) if outcome.components else []
    else:
        shares = (outcome.variance_removed or {}).items()
        variance = ", ".join(f"{share:.0%} of the {kind} variance" for kind, share in shares)
        removed = ", ".join(outcome.removed) + f" ({variance})" * bool(variance)
        removed = removed if outcome.removed else "nothing"
        lines = [f"{outcome.name}: removed {removed} in {outcome.seconds:.1f} s"]
        lines += filter(None, [outcome.review, *outcome.notes])
    return "\n    ".join([*lines, *(f"To check: {concern}" for concern in outcome.concerns)])
