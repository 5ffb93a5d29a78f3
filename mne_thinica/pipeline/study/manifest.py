"""The output folder's memory: what each result was made from, and whether it is still whole.

A recording's record is written just before its files move into place, and holds their stamps.
So a result counts only once every file has arrived, and what a killed run left is known as ours.
"""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import locket

from ... import __version__
from ...adapters.files import staged, way_to, write_text
from .inputs import TABLE_END, Entry
from .review import Edits, decides, read_edits
from .settings import Settings

FOLDER = ".mne-thinica"
TABLE, PAGE = "summary.tsv", "summary.html"
Record = dict[str, Any]
_REMEDY = "Use --overwrite (overwrite=True), or another output folder."
_EXPORT = " To keep it and add the other format, use mne-thinica export (export_study)."
# What a record from before the removal by bands did, by the removal in its settings.
_EARLIER_REMOVALS = {None: "subtract", "wavelet": "wavelet (earlier release)"}
_UNCHECKED = "An earlier release made this cleaning, and did not verify it. --overwrite does."


def stamp(path: Path) -> list[int]:
    """Return a file's size, time and checksum."""
    status, checksum = path.stat(), 0
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return [status.st_size, status.st_mtime_ns, checksum]


def is_unchanged(path: Path, earlier: list[int] | None) -> bool:
    """Tell whether a file is still the one of a stamp. Only one with a new time is read."""
    if not earlier or not path.is_file() or (status := path.stat()).st_size != earlier[0]:
        return False
    return status.st_mtime_ns == earlier[1] or stamp(path)[2] == earlier[2]


def changed(folder: Path, stamps: dict[str, list[int]]) -> list[str]:
    """Return the files that are gone or differ."""
    paths = {name: Path(os.path.normpath(folder / name)) for name in stamps}
    return [name for name in stamps if not is_unchanged(paths[name], stamps[name])]


def faults(folder: Path, record: Record) -> list[str]:
    """Return the results that are gone or differ, but for the table, which may be edited."""
    return [name for name in changed(folder, record["outputs"]) if not name.endswith(TABLE_END)]


def concerns_of(record: Record) -> tuple[str, ...]:
    """Return the doubts about a result. Release 0.1.0 recorded none, since it checked nothing."""
    return tuple(record.get("concerns", [_UNCHECKED]))


def removal_of(record: Record) -> str | None:
    """Return how the components were removed, which may differ from the removal asked for."""
    if "removal" in record:
        return record["removal"]
    asked = record["recipe"]["settings"].get("removal")
    return _EARLIER_REMOVALS[asked] if record["removed"] else None


def make_recipe(entry: Entry, fitted_on: list[Entry], settings: Settings) -> Record:
    """Return all that decides a recording's results, but for the content of its inputs."""
    inputs = [path for run in fitted_on for path in (run.source, *run.sidecars)]
    return {
        "version": __version__,
        "settings": settings.chosen(),
        "removal": settings.removal,  # even the default, whose meaning a release may change
        "checksums": [stamp(path)[2] for path in settings.files],
        "inputs": sorted({way_to(path, entry.source.parent) for path in inputs}),
    }


@dataclass(frozen=True)
class Manifest:
    """An output folder, and the rules for writing into it.

    ``inputs`` are the files that the study reads, which nothing may replace.
    """

    out: Path
    overwrite: bool = False
    inputs: frozenset[Path] = frozenset()

    def folder(self, name: str) -> Path:
        """Return where a recording's results go."""
        return (self.out / name).parent

    def records(self, kind: str = "done") -> dict[str, Record]:
        """Return every record of finished or of ``"failed"`` recordings, by name."""
        root = self.out / FOLDER / kind
        # Unlike a pattern, a walk bears with the folders that another command makes and deletes.
        paths = (Path(folder, file) for folder, _, files in os.walk(root) for file in files)
        names = sorted(path.relative_to(root).as_posix()[:-5] for path in paths)
        names = [name for name in names if ".partial-" not in name]
        return {name: record for name in names if (record := self.record(name, kind))}

    def twin(self, record: Record) -> Path:
        """Return where a recording is if it was copied or moved together with the study."""
        return Path(os.path.normpath(self.out / way_to(record["source"], record["out"])))

    def sources(self, given: list[Path]) -> dict[str, Path]:
        """Return each name's recording, or its twin among ``given``."""
        return {
            name: twin if (twin := self.twin(record)) in given else Path(record["source"])
            for name, record in (self.records("failed") | self.records()).items()
        }

    def is_finished(self, entry: Entry, recipe: Record, wanted: Iterable[str]) -> bool:
        """Tell whether the ``wanted`` results are there already, or refuse to replace others."""
        record = self.record(entry.name)
        if not record:
            return False
        edits = self.edits(entry.name, record)
        if self.overwrite:
            return False
        self.check_way(entry, recipe, record["outputs"])
        is_whole = not faults(self.folder(entry.name), record) and {*wanted} <= {*record["files"]}
        return is_whole and not decides(edits)

    def edits(self, name: str, record: Record) -> Edits:
        """Return what a reviewer has changed in a table of components since it was written."""
        if "components" not in record:
            return {}
        folder, table = self.folder(name), record["files"]["components"]
        if not (path := folder / table).is_file() or is_unchanged(path, record["outputs"][table]):
            return {}
        # After a kill between two renames, this may still be the table that was last obeyed.
        if is_unchanged(path, record["replaced"].get(table)) and faults(folder, record):
            return {}
        return read_edits(path, record["components"])

    def intact(self, entry: Entry, role: str) -> Path | None:
        """Return an earlier result, if it is still what was written."""
        record, folder = self.record(entry.name), self.folder(entry.name)
        file = record.get("files", {}).get(role)
        is_intact = file and is_unchanged(folder / file, record["outputs"][file])
        return folder / file if is_intact else None

    def is_current(self, entry: Entry, recipe: Record) -> bool:
        """Tell whether the earlier results were made from these inputs, with these settings."""
        record = self.record(entry.name)
        return bool(record) and not _difference(entry, record, recipe)

    @contextmanager
    def locked(self, entry: Entry, timeout: float | None = None) -> Iterator[None]:
        """Keep other commands off a recording's results. A lock ends with its process."""
        path = self._path(entry.name, "locks").with_suffix(".lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            with suppress(OSError):  # some clusters' file systems have no locks
                stack.enter_context(locket.lock_file(path, timeout=timeout))
            yield

    @contextmanager
    def publish(
        self, entry: Entry, recipe: Record, files: dict[str, str], facts: Record
    ) -> Iterator[Path]:
        """Yield a hidden folder to write to; its files then replace the earlier results.

        ``facts`` go into the record as they are at the end.
        """
        folder, table = self.folder(entry.name), files["components"]
        self.check_way(entry, recipe, files.values())
        folder.mkdir(parents=True, exist_ok=True)
        obeyed = {table: stamp(folder / table)} if (folder / table).is_file() else {}
        with staged(folder / files["cleaned"]) as temporary:
            yield temporary.parent
            outputs = {file.name: stamp(file) for file in sorted(temporary.parent.iterdir())}
            self.check_way(entry, recipe, outputs)
            if changed(folder, obeyed):
                raise FileExistsError(f"{folder / table} was edited meanwhile. Run this again.")
            earlier = self.record(entry.name).get("outputs", {})
            for name in earlier.keys() - outputs.keys():
                if is_unchanged(folder / name, earlier[name]) and not self.is_input(folder / name):
                    (folder / name).unlink()
            record = {"recipe": recipe, "files": files, "outputs": outputs}
            self.write(entry, "done", record | {"replaced": earlier | obeyed} | facts)

    def sweep(self, entries: list[Entry], fmt: str) -> None:
        """Delete what a killed process left of these recordings' results, and of no others."""
        owners = {
            (self.folder(entry.name), Path(entry.outputs(fmt, kind)["cleaned"]).stem): entry
            for entry in entries
            for kind in ("raw", "epo")
        }
        for folder in {folder for folder, _ in owners}:
            for partial in list(folder.glob(".partial-*")):
                # It may be a running command's, which holds the lock or has just finished.
                with suppress(OSError, locket.LockError):
                    for file in list(partial.iterdir()):
                        if owner := owners.get((folder, file.stem.replace("_split-01", ""))):
                            with self.locked(owner, timeout=0):
                                shutil.rmtree(partial)

    def results(self, names: Iterable[str]) -> set[Path]:
        """Return the files that earlier runs made of these recordings, with the summary."""
        outputs = {name: self.record(name).get("outputs", ()) for name in names}
        files = {self.folder(name) / file for name in outputs for file in outputs[name]}
        return files | {self.out / name for name in (TABLE, PAGE) if files}

    def set_failure(self, entry: Entry, cause: str) -> None:
        """Keep the cause of a failure for the summary; without one, forget the last."""
        if cause:
            self.write(entry, "failed", {"cause": cause})
        else:
            self._path(entry.name, "failed").unlink(missing_ok=True)

    def is_input(self, path: Path) -> bool:
        """Tell whether a file is one that the study reads, under any of its names."""
        return path.exists() and any(path.samefile(one) for one in self.inputs if one.exists())

    def check_way(self, entry: Entry, recipe: Record, names: Iterable[str]) -> None:
        """Refuse to write files of these names if that would replace what must stay."""
        folder, record = self.folder(entry.name), self.record(entry.name)
        ours = record.get("outputs", {})
        there = [name for name in names if (folder / name).exists()]
        if kept := [name for name in there if (folder / name).is_dir()]:
            raise FileExistsError(f"{folder / kept[0]} is a folder. Move it out of the way.")
        if self.overwrite:
            if kept := [name for name in there if self.is_input(folder / name)]:
                raise FileExistsError(
                    f"{folder / kept[0]} is an input, which is never replaced. Use another "
                    "output folder."
                )
            return
        if earlier := [name for name in ours if (folder / name).exists()]:
            name = folder / min(earlier, key=lambda name: name != record["files"]["cleaned"])
            if reason := _difference(entry, record, recipe):
                formats = {one["settings"].get("fmt") for one in (recipe, record["recipe"])}
                remedy = _EXPORT if len(formats) > 1 and recipe["inputs"] else ""
                raise FileExistsError(f"{name} exists, but was made {reason}. {_REMEDY}{remedy}")
            self._check_earlier_fit(entry, record, recipe)
        for name in sorted(there):
            # After a kill between two renames, some files are still those that were to be replaced.
            stamps = ours.get(name), record.get("replaced", {}).get(name)
            is_table = name in ours and name.endswith(TABLE_END)
            if not (is_table or any(is_unchanged(folder / name, one) for one in stamps)):
                raise FileExistsError(
                    f"{folder / name} exists, and is not what an earlier run wrote. {_REMEDY}"
                )

    def _check_earlier_fit(self, entry: Entry, record: Record, recipe: Record) -> None:
        """Refuse to replace another release's cleaning by a new fit, which would differ from it."""
        folder, files, earlier = self.folder(entry.name), record["files"], record["recipe"]
        if earlier["version"] == recipe["version"] and "removal" in earlier:
            return
        cleaned = folder / files["cleaned"]
        if "ica" in files and cleaned.exists() and not (folder / files["ica"]).exists():
            raise FileExistsError(
                f"{cleaned} was made by another release, and its ICA {files['ica']} is missing. "
                f"Put that file back, since a new fit would change the cleaning. {_REMEDY}"
            )

    def _path(self, name: str, kind: str) -> Path:
        return self.out / FOLDER / kind / f"{name}.json"

    def record(self, name: str, kind: str = "done") -> Record:
        """Return a recording's record, which is empty if there is none."""
        try:
            return json.loads(self._path(name, kind).read_bytes())
        except (FileNotFoundError, ValueError):  # a damaged record vouches for nothing
            return {}

    def write(self, entry: Entry, kind: str, record: Record) -> None:
        """Replace a recording's record."""
        text = json.dumps(record | {"source": str(entry.source), "out": str(self.out)})
        write_text(self._path(entry.name, kind), text)


def describe(settings: dict[str, str]) -> str:
    """Return the settings of a recipe in one line."""
    return " ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"


def _difference(entry: Entry, record: Record, recipe: Record) -> str:
    """Say how an earlier result was made differently, or nothing if it was not.

    The release makes no difference, because the saved ICA is used again.
    """
    earlier = record["recipe"]
    settings = earlier["settings"]
    if settings | {"removal": None} != recipe["settings"] | {"removal": None}:
        return f"with other settings ({describe(settings)})"
    # A recipe that names no removal subtracted, and so does "auto" with the ICA of that time.
    asked = earlier.get("removal", settings.get("removal"))
    same = {asked, removal_of(record)} if asked else {"auto", "subtract"}
    if recipe["removal"] not in same:
        return f"with other settings ({describe(settings | {'removal': asked or 'subtract'})})"
    if earlier["checksums"] != recipe["checksums"]:
        return "with another ICA or montage file"
    if earlier["inputs"] != recipe["inputs"]:
        return "from other input files"
    if names := changed(entry.source.parent, record["inputs"]):
        return f"before the input {Path(names[0]).name} changed"
    return ""
