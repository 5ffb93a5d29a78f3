"""What passes between a study and its workers. It loads quickly, unlike the work itself."""

from dataclasses import dataclass
from pathlib import Path

from mne.utils import logger

from .inputs import Entry
from .manifest import Manifest, concerns_of
from .review import TableError
from .settings import Settings


@dataclass(frozen=True)
class Outcome:
    """What became of one recording.

    Attributes
    ----------
    name : str
        What its results begin with, from the output folder on.
    source : Path
        The recording.
    status : "cleaned" | "skipped" | "refused" | "failed"
        It is skipped if its results were there already, and refused if other files are in
        their way or its table of components cannot be obeyed. Whether a cleaning can be trusted
        is told by ``concerns``.
    cause : str
        Why it was refused or failed.
    cleaned, ica, report : Path | None
        The results.
    rank : int | None
        The dimension that was searched.
    removed : tuple of str
        Each removed component's name and label, such as ``"ICA000 blink"``.
    variance_removed : dict of float | None
        The share that went, for each channel type.
    seconds : float | None
        How long the cleaning took, with its part of a shared fit.
    notes : tuple of str
        Warnings, and the channels that were given another type.
    concerns : tuple of str
        What is in doubt, one sentence each. If there is any, read the report.
    components : Path | None
        The table whose ``status`` a reviewer may edit.
    review : str
        What a reviewer has decided, if anything.

    Examples
    --------
    >>> outcomes = clean_study("eeg/*.edf", "cleaned")
    >>> [outcome.report for outcome in outcomes if outcome.concerns]
    """

    name: str
    source: Path
    status: str
    cause: str = ""
    cleaned: Path | None = None
    ica: Path | None = None
    report: Path | None = None
    rank: int | None = None
    removed: tuple[str, ...] = ()
    variance_removed: dict[str, float] | None = None
    seconds: float | None = None
    notes: tuple[str, ...] = ()
    concerns: tuple[str, ...] = ()
    components: Path | None = None
    review: str = ""

    @classmethod
    def of_record(cls, name: str, status: str, manifest: Manifest) -> "Outcome":
        """Return the outcome that a recording's record holds."""
        record = manifest.record(name)
        files = {role: manifest.folder(name) / file for role, file in record["files"].items()}
        return cls(
            name,
            Path(record["source"]),
            status,
            **files,
            rank=record["rank"],
            removed=tuple(record["removed"]),
            variance_removed=record["variance_removed"],
            seconds=record["seconds"],
            notes=tuple(record["notes"]),
            concerns=concerns_of(record),
            review=record.get("review", ""),
        )

    @classmethod
    def of_error(cls, entry: Entry, error: BaseException) -> "Outcome":
        """Return the outcome of a recording that met an error."""
        logger.debug(f"The error in {entry.source}:", exc_info=error)
        status = "refused" if isinstance(error, FileExistsError | TableError) else "failed"
        return cls(entry.name, entry.source, status, _explain(error))


def _explain(error: BaseException) -> str:
    """Return an error as one line, with its class if the text alone would say little."""
    text = " ".join(str(error).split())
    is_plain = isinstance(error, ValueError | OSError | RuntimeError | ImportError)
    return text if is_plain and text else f"{type(error).__name__}: {text}".strip(": ")


@dataclass(frozen=True)
class Task:
    """One fit on ``runs``, and the cleaning of those among them that are ``due``."""

    runs: list[Entry]
    due: list[Entry]
    settings: Settings
    roles: tuple[str, ...]
    manifest: Manifest
    log_level: int

    def failed(self, error: BaseException) -> list[Outcome]:
        """Return the outcomes if the whole task is lost."""
        return [Outcome.of_error(entry, error) for entry in self.due]
