"""Many recordings, from their files to cleaned files, reports and a summary."""

import os
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from mne.utils import logger, verbose, warn

from ...adapters.files import check_free
from . import bids
from .executors import choose_runner
from .inputs import Entry, list_inputs, name_entries, without_parts
from .manifest import FOLDER, Ledger, make_recipe
from .settings import Settings
from .summary import PAGE, TABLE, write_summary
from .tasks import Outcome, Task


@verbose
def clean_study(
    inputs: Any,
    out: str | Path,
    *,
    targets: Any = "auto",
    method: str = "thin",
    n_components: int | float | None = None,
    removal: str = "subtract",
    montage: str | Path | None = None,
    bads: Any = (),
    eog: Any = (),
    ecg: Any = (),
    fmt: str = "fif",
    report: bool = True,
    share_fit: bool = False,
    subjects: Any = None,
    sessions: Any = None,
    tasks: Any = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    scheduler: Any = None,
    verbose: Any = None,
) -> list[Outcome]:
    """Clean recordings on disk, as ``mne-thinica clean`` does.

    A recording ``x.edf`` gives ``x_clean_raw.fif``, ``x-ica.fif`` and ``x_report.html``, and a
    row in ``summary.tsv`` and ``summary.html``. One that is finished already, from the same input
    and settings, is skipped. One that fails gives a warning, and the others go on.

    Parameters
    ----------
    inputs : path-like | list of path-like
        Raw or Epochs files, patterns such as ``"eeg/*.edf"``, or the root of one BIDS dataset.
    out : path-like
        The folder for the results.
    targets : "auto" | str | list of str
        What to remove, as for :func:`clean`: artifacts or channels, by name.
    method : "thin" | "subband"
        :class:`ThinICA` or :class:`SubbandICA`.
    n_components : int | float | None
        As for :class:`ThinICA`; by default as many as the targets need.
    removal : "subtract" | "wavelet"
        As for :meth:`ThinICA.apply`.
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
        Whether to fit once on all the files, or in BIDS once for each subject and session.
    subjects, sessions, tasks : str | list of str | None
        The part of a BIDS dataset to clean.
    overwrite : bool
        Whether to clean everything anew, and replace what is in the way. Inputs never are.
    n_jobs : int | None
        How many recordings to clean side by side; -1 is one for each core.
    scheduler : str | distributed.Client | None
        A Dask scheduler's address, or a client, whose workers see the same files.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    list of Outcome
        For each recording its ``status``, its files and its measures.
    """
    settings = Settings(
        targets, method, n_components, removal, montage, bads, eog, ecg, fmt, share_fit
    )
    outcomes = run_study(
        inputs,
        out,
        settings,
        report=report,
        filters={"subject": subjects, "session": sessions, "task": tasks},
        overwrite=overwrite,
        n_jobs=n_jobs,
        scheduler=scheduler,
        complain=logger.info,
    )
    if causes := [f"{outcome.source}: {outcome.cause}" for outcome in outcomes if outcome.cause]:
        warn("\n".join([f"{len(causes)} of {len(outcomes)} recordings were not cleaned.", *causes]))
    return outcomes


def run_study(
    inputs: Any,
    out: str | Path,
    settings: Settings,
    *,
    report: bool,
    filters: dict[str, Any],
    overwrite: bool,
    n_jobs: int | None,
    scheduler: Any,
    complain: Callable[[str], None],
) -> list[Outcome]:
    """Do the work of :func:`clean_study`, or apply a saved ICA.

    ``complain`` is told of each failure as it happens.
    """
    run = choose_runner(n_jobs, scheduler)
    _check_files_in(settings)
    paths, out = list_inputs(inputs), Path(out).expanduser().resolve()
    # Only inputs under the output folder can be in the way of another recording's results.
    inside = [path for path in paths if out in (*path.parents, *path.resolve().parents)]
    ledger = Ledger(out, overwrite, frozenset([*inside, *settings.files]))
    entries = _find_entries(paths, ledger, filters)
    root = paths[0] if bids.is_root(paths[0]) else None
    _open_folder(ledger, [TABLE, PAGE, *([bids.DESCRIPTION, bids.IGNORED] if root else [])])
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
            if outcome := _earlier_outcome(entry, runs, settings, roles, ledger):
                conclude(outcome)
        if due := [entry for entry in runs if entry.name not in outcomes]:
            tasks.append(Task(runs, due, settings, roles, ledger, logger.getEffectiveLevel()))
    pending = [entry for task in tasks for entry in task.due]
    try:
        ledger.sweep(pending, settings.fmt)
        if tasks:
            with closing(run(tasks)) as results:
                for result in results:
                    for outcome in result:
                        conclude(outcome)
    finally:
        ledger.sweep(pending, settings.fmt)
        _summarise(ledger, entries, outcomes, root)
    return [outcomes[entry.name] for entry in entries]


def _check_files_in(settings: Settings) -> None:
    """Read the montage and the saved ICA once, so that a fault in them is told once."""
    if settings.montage is not None:
        from .channels import read_montage

        with warnings.catch_warnings(action="ignore"):
            read_montage(settings.montage)
    if settings.ica is not None:
        from .saved import read_saved

        read_saved(settings)


def _find_entries(paths: list[Path], ledger: Ledger, filters: dict[str, Any]) -> list[Entry]:
    if any(map(bids.is_root, paths)):
        if len(paths) > 1:
            raise ValueError("A BIDS root must be the only input.")
        return bids.find_runs(paths[0], ledger.out, filters)
    if given := [entity for entity, values in filters.items() if values is not None]:
        raise ValueError(
            f"A filter by {given[0]} needs a BIDS root, a folder with a {bids.DESCRIPTION}."
        )
    if around := [path for path in paths if path.suffix and ledger.out.is_relative_to(path)]:
        raise ValueError(f"The output folder must not be the input {around[0]}, or lie in it.")
    # In the recordings' own folder, a pattern catches their results on the second run.
    if results := ledger.results_of(paths):
        results |= {ledger.out / TABLE, ledger.out / PAGE}
    if caught := [path.name for path in paths if path in results]:
        logger.info(f"Leaving out {len(caught)} earlier results, such as {caught[0]}")
    paths = [path for path in paths if path not in results]
    return name_entries(without_parts(paths), ledger.sources(paths))


def _open_folder(ledger: Ledger, own_files: list[str]) -> None:
    """Make sure that the folder can be written to, and that our own files replace no others."""
    out = ledger.out
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"The output folder {out} is a file.")
    for name in own_files:
        if not (out / FOLDER).exists():
            if ledger.is_input(out / name):
                raise FileExistsError(f"{out / name} is an input. Use another output folder.")
            check_free(out / name, ledger.overwrite, "--overwrite (overwrite=True)")
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise PermissionError(f"The output folder {out} cannot be written to.")


def _groups(entries: list[Entry], share_fit: bool) -> list[list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.group if share_fit else entry.name, []).append(entry)
    return [sorted(runs, key=lambda run: run.source) for runs in groups.values()]


def _earlier_outcome(
    entry: Entry, runs: list[Entry], settings: Settings, roles: tuple[str, ...], ledger: Ledger
) -> Outcome | None:
    """Return the outcome of a recording that needs no work, or that must be left alone."""
    try:
        if entry.source.exists() and ledger.is_finished(
            entry, make_recipe(entry, runs, settings), roles
        ):
            return Outcome.of_record(entry.name, ledger.record(entry.name), "skipped", ledger)
    except OSError as error:
        return Outcome.of_error(entry, error)
    return None


def _summarise(
    ledger: Ledger, entries: list[Entry], outcomes: dict[str, Outcome], root: Path | None
) -> None:
    if not (ledger.out / FOLDER).exists() and (len(entries) == 1 or not outcomes):
        return  # A lone failure leaves nothing behind.
    (ledger.out / FOLDER).mkdir(exist_ok=True)
    for entry in entries:
        outcome = outcomes.get(entry.name)
        # A refusal leaves earlier results as they are, and their row too.
        if outcome and not (outcome.status == "refused" and ledger.record(entry.name)):
            ledger.set_failure(entry, outcome.cause)
    if root is not None:
        bids.describe_derivative(root, ledger.out, ledger.overwrite)
    write_summary(ledger, {entry.name for entry in entries})


def _describe(outcome: Outcome) -> str:
    if outcome.status == "skipped":
        return f"{outcome.name}: skipped, its results are up to date"
    shares = (outcome.variance_removed or {}).items()
    variance = ", ".join(f"{share:.0%} of the {kind} variance" for kind, share in shares)
    removed = f"{', '.join(outcome.removed)} ({variance})" if outcome.removed else "nothing"
    line = f"{outcome.name}: removed {removed} in {outcome.seconds:.1f} s"
    return "\n    ".join([line, *outcome.notes])
