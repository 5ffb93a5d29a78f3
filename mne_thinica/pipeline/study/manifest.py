"""The output folder's memory: what each result was made from, and whether it is still whole.

A recording's record is written just before its files move into place, and holds their stamps.
So a result counts only once every file has arrived, and what a killed run left is known as ours.
"""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import __version__
from ...adapters.files import staged
from .inputs import Entry
from .settings import Settings

FOLDER = ".mne-thinica"
Record = dict[str, Any]
_REMEDY = "Use --overwrite (overwrite=True), or another output folder."


def stamp(path: Path) -> list[int]:
    """Return a file's size, time and checksum."""
    status, checksum = path.stat(), 0
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return [status.st_size, status.st_mtime_ns, checksum]


def changed(folder: Path, stamps: dict[str, list[int]]) -> list[str]:
    """Return the files that are gone or differ. Only one with a new time is read."""

    def is_same(path: Path, size: int, time: int, checksum: int) -> bool:
        if not path.is_file() or (status := path.stat()).st_size != size:
            return False
        return status.st_mtime_ns == time or stamp(path)[2] == checksum

    paths = {name: Path(os.path.normpath(folder / name)) for name in stamps}
    return [name for name in stamps if not is_same(paths[name], *stamps[name])]


def write_text(path: Path, text: str) -> bool:
    """Replace a small file in one step, and tell whether its content had to change."""
    content = text.encode(errors="backslashreplace")
    if path.is_file() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged(path) as temporary:
        temporary.write_bytes(content)
    return True


def make_recipe(entry: Entry, fitted_on: list[Entry], settings: Settings) -> Record:
    """Return all that decides a recording's results, but for the content of its inputs."""
    inputs = [path for run in fitted_on for path in (run.source, *run.sidecars)]
    return {
        "version": __version__,
        "settings": settings.chosen(),
        "checksums": [stamp(path)[2] for path in settings.files],
        "inputs": sorted({os.path.relpath(path, entry.source.parent) for path in inputs}),
    }


@dataclass(frozen=True)
class Ledger:
    """An output folder, and the rules for writing into it.

    ``inputs`` are the files that the study reads, which nothing may replace.
    """

    out: Path
    overwrite: bool
    inputs: frozenset[Path]

    def folder(self, name: str) -> Path:
        """Return where a recording's results go."""
        return (self.out / name).parent

    def records(self, kind: str = "done") -> dict[str, Record]:
        """Return every record of finished or of ``"failed"`` recordings, by name."""
        root = self.out / FOLDER / kind
        names = sorted(path.relative_to(root).as_posix()[:-5] for path in root.rglob("*.json"))
        names = [name for name in names if ".partial-" not in name]
        return {name: record for name in names if (record := self.record(name, kind))}

    def sources(self, given: list[Path]) -> dict[str, Path]:
        """Return each name's recording, or its twin among ``given`` if the study was copied."""
        sources = {}
        for name, record in (self.records("failed") | self.records()).items():
            sources[name] = Path(record["source"])
            if record["out"] != str(self.out):
                way = os.path.relpath(record["source"], record["out"])
                if (twin := Path(os.path.normpath(self.out / way))) in given:
                    sources[name] = twin
        return sources

    def is_finished(self, entry: Entry, recipe: Record, wanted: Iterable[str]) -> bool:
        """Tell whether the ``wanted`` results are there already, or refuse to replace others."""
        record = self.record(entry.name)
        if self.overwrite or not record:
            return False
        folder = self.folder(entry.name)
        self._check_way(entry, recipe, record["outputs"])
        if changed(folder, record["outputs"]) or not set(wanted) <= set(record["files"]):
            return False
        self._write(entry, "done", record)  # The study may have moved since.
        return True

    @contextmanager
    def publish(
        self, entry: Entry, recipe: Record, files: dict[str, str], facts: Record
    ) -> Iterator[Path]:
        """Yield a hidden folder to write to; its files then replace the earlier results.

        ``facts`` go into the record as they are at the end.
        """
        folder = self.folder(entry.name)
        self._check_way(entry, recipe, files.values())
        folder.mkdir(parents=True, exist_ok=True)
        with staged(folder / files["cleaned"]) as temporary:
            yield temporary.parent
            outputs = {file.name: stamp(file) for file in sorted(temporary.parent.iterdir())}
            self._check_way(entry, recipe, outputs)
            earlier = self.record(entry.name).get("outputs", {})
            for name in earlier.keys() - outputs.keys() - {*changed(folder, earlier)}:
                if not self.is_input(folder / name):
                    (folder / name).unlink()
            record = {"recipe": recipe, "files": files, "outputs": outputs, "replaced": earlier}
            self._write(entry, "done", record | facts)

    def sweep(self, entries: list[Entry], fmt: str) -> None:
        """Delete what a killed process left of these recordings' results, and of no others."""
        stems = {
            (self.folder(entry.name), Path(entry.outputs(fmt, kind)["cleaned"]).stem)
            for entry in entries
            for kind in ("raw", "epo")
        }
        for folder in {folder for folder, _ in stems}:
            for file in list(folder.glob(".partial-*/*")):
                if {(folder, file.stem), (folder, file.stem.replace("_split-01", ""))} & stems:
                    shutil.rmtree(file.parent, ignore_errors=True)

    def results_of(self, sources: list[Path]) -> set[Path]:
        """Return the files that earlier runs made from these recordings."""
        names = [name for name, source in self.sources(sources).items() if source in sources]
        return {
            self.folder(name) / file
            for name in names
            for file in self.record(name).get("outputs", {})
        }

    def set_failure(self, entry: Entry, cause: str) -> None:
        """Keep the cause of a failure for the summary; without one, forget the last."""
        if cause:
            self._write(entry, "failed", {"cause": cause})
        else:
            self._path(entry.name, "failed").unlink(missing_ok=True)

    def is_input(self, path: Path) -> bool:
        """Tell whether a file is one that the study reads, under any of its names."""
        return path.exists() and any(path.samefile(one) for one in self.inputs if one.exists())

    def _check_way(self, entry: Entry, recipe: Record, names: Iterable[str]) -> None:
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
                raise FileExistsError(f"{name} exists, but was made {reason}. {_REMEDY}")
        foreign = set(there)
        # After a kill between two renames, some files are still those that were to be replaced.
        for stamps in (ours, record.get("replaced", {})):
            stamps = {name: stamps[name] for name in foreign & stamps.keys()}
            foreign -= stamps.keys() - changed(folder, stamps)
        if foreign:
            raise FileExistsError(
                f"{folder / min(foreign)} exists, and is not what an earlier run wrote. {_REMEDY}"
            )

    def _path(self, name: str, kind: str) -> Path:
        return self.out / FOLDER / kind / f"{name}.json"

    def record(self, name: str, kind: str = "done") -> Record:
        """Return a recording's record, which is empty if there is none."""
        try:
            return json.loads(self._path(name, kind).read_bytes())
        except (FileNotFoundError, ValueError):  # a damaged record vouches for nothing
            return {}

    def _write(self, entry: Entry, kind: str, record: Record) -> None:
        text = json.dumps(record | {"source": str(entry.source), "out": str(self.out)})
        write_text(self._path(entry.name, kind), text)


def describe(settings: dict[str, str]) -> str:
    """Return the settings of a recipe in one line."""
    return " ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"


def _difference(entry: Entry, record: Record, recipe: Record) -> str:
    """Say how an earlier result was made differently, or nothing if it was not."""
    earlier = record["recipe"]
    if earlier["settings"] != recipe["settings"]:
        return f"with other settings ({describe(earlier['settings'])})"
    if earlier["checksums"] != recipe["checksums"]:
        return "with another ICA or montage file"
    if earlier["inputs"] != recipe["inputs"]:
        return "from other input files"
    if names := changed(entry.source.parent, record["inputs"]):
        return f"before the input {Path(names[0]).name} changed"
    if earlier["version"] != recipe["version"]:
        return f"by mne-thinica {earlier['version']}"
    return ""
