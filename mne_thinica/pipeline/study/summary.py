"""The summary of everything in an output folder, as a table and as a page."""

import os
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote

from ..pages import render
from .manifest import Ledger, Record, changed, describe, write_text
from .tables import as_tsv

TABLE, PAGE = "summary.tsv", "summary.html"
COLUMNS = (
    "recording",
    "status",
    "outlier",
    "rank",
    "n_removed",
    "removed",
    "variance_removed",
    "seconds",
    "settings",
    "notes",
    "cleaned",
    "report",
    "source",
)
# The least spread that each measure is given, since most recordings may agree exactly.
_SPREADS = {"rank": 0.5, "n_removed": 0.6, "variance_removed": 0.05}
_WORDS = {"rank": "rank", "n_removed": "components removed", "variance_removed": "variance removed"}
Row = dict[str, Any]


def write_summary(ledger: Ledger, given: set[str]) -> None:
    """Bring both files up to date. ``given`` are the names that this command was asked for."""
    # Another command may finish meanwhile, so the last word is a reading that changes nothing.
    is_new = True
    while is_new:
        rows = _rows(ledger, given)
        is_new = write_text(ledger.out / TABLE, as_tsv(COLUMNS, rows))
        settings = sorted({row["settings"] for row in rows} - {None})
        is_new |= write_text(ledger.out / PAGE, render(PAGE, rows=rows, settings=settings))


def _rows(ledger: Ledger, given: set[str]) -> list[Row]:
    rows = {name: _row(ledger, name, record) for name, record in ledger.records().items()}
    for name, failure in ledger.records("failed").items():
        if name in rows:
            cause = f"These are earlier results. The last attempt failed: {failure['cause']}"
            rows[name] |= {"status": "outdated", "notes": cause}
        elif name in given or Path(failure["source"]).exists():
            rows[name] = {"recording": name, "status": "failed", "notes": failure["cause"]}
            rows[name]["source"] = failure["source"]
    return _ranked([dict.fromkeys([*COLUMNS, "link"]) | row for row in rows.values()])


def _row(ledger: Ledger, name: str, record: Record) -> Row:
    folder, source = ledger.folder(name), Path(record["source"])
    faults = [f"{file} is missing or has changed." for file in changed(folder, record["outputs"])]
    if source.exists():
        inputs = changed(source.parent, record["inputs"])
        faults += [f"The input {Path(file).name} has changed." for file in inputs]
    files = {role: Path(name).with_name(file).as_posix() for role, file in record["files"].items()}
    shares = record["variance_removed"]
    return files | {
        "recording": name,
        "status": "outdated" if faults else "cleaned",
        "rank": record["rank"],
        "n_removed": len(record["removed"]),
        "removed": ", ".join(record["removed"]),
        "variance_removed": round(max(shares.values()), 4) + 0.0 if shares else None,
        "seconds": round(record["seconds"], 2),
        "settings": describe(record["recipe"]["settings"]),
        "notes": " ".join(faults or record["notes"]),
        "source": str(source),
        "link": quote(os.fsencode(files.get("report", ""))),
    }


def _ranked(rows: list[Row]) -> list[Row]:
    """Mark the outliers, and put failures first, outliers next, and the rest by name.

    An outlier is more than three robust standard deviations from the median in some measure.
    """
    distances = {row["recording"]: 0.0 for row in rows}
    for measure, least in _SPREADS.items():
        measured = [row for row in rows if row["status"] == "cleaned" and row[measure] is not None]
        if len(measured) < 3:
            continue
        centre = median(row[measure] for row in measured)
        spread = max(1.4826 * median(abs(row[measure] - centre) for row in measured), least)
        for row in measured:
            if (distance := abs(row[measure] - centre) / spread) > 3:
                distances[row["recording"]] = max(distances[row["recording"]], distance)
                reason = f"{_WORDS[measure]} {'high' if row[measure] > centre else 'low'}"
                row["outlier"] = ", ".join(filter(None, [row["outlier"], reason]))
    order = ("failed", "outdated", "cleaned")
    return sorted(
        rows, key=lambda r: (order.index(r["status"]), -distances[r["recording"]], r["recording"])
    )
