"""The summary of everything in an output folder, as a table and as a page."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote

from ...adapters.files import write_text
from ...adapters.text import counted
from ..pages import render
from .manifest import (
    FOLDER,
    PAGE,
    TABLE,
    Manifest,
    Record,
    changed,
    concerns_of,
    describe,
    faults,
    removal_of,
)
from .review import TableError, decides
from .tables import as_tsv

_BAND_CHANGES = ("alpha_changed", "beta_changed", "gamma_changed")
COLUMNS = (
    *("recording", "status", "outlier", "rank", "n_removed", "removed", "variance_removed"),
    *("seconds", "settings", "notes", "cleaned", "report", "source", "concerns", "bad_channels"),
    *("bad_seconds", "blinks_per_minute", "blink_left", "review", "components", "removal"),
    *_BAND_CHANGES,
)
# The least spread that each measure is given, since most recordings may agree exactly.
_SPREADS = {"rank": 0.5, "n_removed": 0.6, "variance_removed": 0.05}
_WORDS = {"rank": "rank", "n_removed": "components removed", "variance_removed": "variance removed"}
NO_BLINKS = (
    "No blink was found, though most of the study's recordings have some. Unless the eyes were "
    "closed, they may all be there still."
)
_DIGITS = {"seconds": 2, "bad_seconds": 1, "blinks_per_minute": 1, "blink_left": 3}
_DIGITS |= dict.fromkeys(_BAND_CHANGES, 3)
Row = dict[str, Any]


def tally(n_processed: int, n_to_check: int, n_failed: int) -> str:
    """Say how many recordings need a look."""
    failed = f", {n_failed} failed" if n_failed else ""
    return f"{n_processed} processed, {n_to_check} to check{failed}"


def write_summary(manifest: Manifest, given: set[str]) -> dict[str, list[str]]:
    """Bring both files up to date, and return the concerns that only the whole study shows.

    Each concern comes with the names of its recordings. ``given`` are the names that this command
    was asked for.
    """
    # Another command may finish meanwhile, so the last word is a reading that changes nothing.
    is_new = True
    while is_new:
        rows = _rows(manifest, given)
        concerns = _add_study_concerns(rows)
        done = [row for row in rows if row["status"] != "failed"]
        current = [row for row in rows if row["status"] == "cleaned" and row["methods"]]
        to_check = [row for row in done if row["concerns"] or row["status"] == "outdated"]
        page = render(
            PAGE,
            rows=rows,
            tally=tally(len(done), len(to_check), len(rows) - len(done)),
            settings=sorted({row["settings"] for row in done}),
            methods=_methods(manifest, [row["methods"] for row in current]),
            n_undescribed=len(rows) - len(current),
        )
        is_new = write_text(manifest.out / TABLE, as_tsv(COLUMNS, rows))
        is_new |= write_text(manifest.out / PAGE, page)
    return concerns


def _add_study_concerns(rows: list[Row]) -> dict[str, list[str]]:
    """Add to the rows the concerns that come from comparing them, and return who has each."""
    found = {NO_BLINKS: [row for row in rows if row["lacks_blinks"]]}
    compared = [row for row in rows if row["removal"] and row["has_data"]]
    if len(counts := Counter(row["removal"] for row in compared)) > 1:
        found[_mixed_removals(counts)] = compared
    for concern, affected in found.items():
        for row in affected:
            row["doubts"] = (*row["doubts"], concern)
            row["concerns"] = " ".join(row["doubts"])
    return {concern: [row["recording"] for row in affected] for concern, affected in found.items()}


def _mixed_removals(counts: Counter[str]) -> str:
    kinds = ", ".join(f"{name} in {counted(n, 'recording')}" for name, n in sorted(counts.items()))
    return (
        f"This folder mixes removals that change the brain signal differently: {kinds}. Before you "
        "compare the recordings, clean them all again with --overwrite (overwrite=True) and one "
        "--removal."
    )


def _methods(manifest: Manifest, facts: list[Record]) -> str:
    """Return the study's methods. The text is kept, since its writer is slow to import."""
    if not facts:
        return ""
    path, key = manifest.out / FOLDER / "methods.txt", str(zlib.crc32(json.dumps(facts).encode()))
    kept_key, _, text = (path.read_text("utf-8") if path.is_file() else "").partition("\n")
    if kept_key != key:
        from ..report.methods import describe_methods

        text = describe_methods(facts)
        write_text(path, f"{key}\n{text}")
    return text


def _rows(manifest: Manifest, given: set[str]) -> list[Row]:
    rows = {name: _row(manifest, name, record) for name, record in manifest.records().items()}
    for name, failure in manifest.records("failed").items():
        if name in rows:
            cause = f"These are earlier results. The last attempt failed: {failure['cause']}"
            rows[name] |= {"status": "outdated", "notes": cause}
        elif name in given or Path(failure["source"]).exists():
            rows[name] = {"recording": name, "status": "failed", "notes": failure["cause"]}
            rows[name]["source"] = failure["source"]
    blank = dict.fromkeys([*COLUMNS, "links", "doubts", "methods", "lacks_blinks", "has_data"])
    return _ranked([blank | row for row in rows.values()])


def _row(manifest: Manifest, name: str, record: Record) -> Row:
    files = {role: Path(name).with_name(file).as_posix() for role, file in record["files"].items()}
    shares, changes = record["variance_removed"], _changes(manifest, name, record)
    measures = {k: round(record[k], n) for k, n in _DIGITS.items() if record.get(k) is not None}
    return {
        **files,
        **measures,
        **{key: record.get(key) for key in ("rank", "source", "review", "methods")},
        "recording": name,
        "status": "outdated" if changes else "cleaned",
        "doubts": concerns_of(record),
        "concerns": " ".join(concerns_of(record)),
        "bad_channels": ", ".join(record.get("bad_channels", ())),
        "n_removed": len(record["removed"]),
        "removed": ", ".join(record["removed"]),
        "removal": removal_of(record),
        "has_data": (manifest.out / files["cleaned"]).exists(),
        "variance_removed": round(max(shares.values()), 4) + 0.0 if shares else None,
        "settings": describe(record["recipe"]["settings"]),
        "notes": " ".join(changes or record["notes"]),
        "links": {role: quote(os.fsencode(file)) for role, file in files.items()},
    }


def _changes(manifest: Manifest, name: str, record: Record) -> list[str]:
    """Say what has happened since a result was made."""
    folder, source = manifest.folder(name), Path(record["source"])
    changes = [f"{file} is missing or has changed." for file in faults(folder, record)]
    if source.exists():
        inputs = changed(source.parent, record["inputs"])
        changes += [f"The input {Path(file).name} has changed." for file in inputs]
    try:
        if decides(manifest.edits(name, record)):
            changes.append("A reviewer has edited its table. Run its command again.")
    except TableError as error:
        changes.append(str(error))
    return changes


def _ranked(rows: list[Row]) -> list[Row]:
    """Mark the outliers and the rows without blinks, and put first what most needs a look."""
    cleaned = [row for row in rows if row["status"] == "cleaned"]
    rates = [row["blinks_per_minute"] for row in cleaned if row["blinks_per_minute"] is not None]
    for row in cleaned if len(rates) >= 3 and median(rates) > 0 else ():
        row["lacks_blinks"] = row["blinks_per_minute"] == 0 and not row["doubts"]
    distances = {row["recording"]: 0.0 for row in rows}
    for row, reason, distance in _outliers(cleaned):
        distances[row["recording"]] = max(distances[row["recording"]], distance)
        row["outlier"] = ", ".join(filter(None, [row["outlier"], reason]))

    def place(row: Row) -> tuple[Any, ...]:
        status = ("failed", "outdated", "cleaned").index(row["status"])
        return status, -_doubt(row), -distances[row["recording"]], row["recording"]

    return sorted(rows, key=place)


def _outliers(rows: list[Row]) -> Iterator[tuple[Row, str, float]]:
    """Yield each way in which a row is unlike most, with its size in robust standard deviations."""
    for measure, least in _SPREADS.items():
        if len(measured := [row for row in rows if row[measure] is not None]) < 3:
            continue
        centre = median(row[measure] for row in measured)
        spread = max(1.4826 * median(abs(row[measure] - centre) for row in measured), least)
        for row in measured:
            if (distance := abs(row[measure] - centre) / spread) > 3:
                side = "high" if row[measure] > centre else "low"
                yield row, f"{_WORDS[measure]} {side}", distance


def _doubt(row: Row) -> float:
    """Count a recording's concerns, and each tenth of the blink that is left as one more.

    Blinks that were not found may all be there still. If nothing else is amiss, the eyes were more
    likely closed, but that needs a look more than a lone concern about something else does.
    """
    if row["lacks_blinks"]:
        return 2.5
    if not row["doubts"]:
        return 0
    return len(row["doubts"]) + 10 * (row["blinks_per_minute"] == 0 or row["blink_left"] or 0)
