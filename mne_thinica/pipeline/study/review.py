"""Reading a reviewer's edits from a table of components."""

import csv
from contextlib import suppress
from pathlib import Path

from .tables import as_tsv, read_table

COLUMNS = {
    "component": "The component's index in the ICA, from 0.",
    "type": "Always ica.",
    "description": "Always Independent Component.",
    "status": "bad if the component is removed, and good if it is kept. A reviewer may edit it.",
    "status_description": "The artifact that the component is, and the evidence.",
    "annotate_method": "What decided: mne-thinica, or manual for a reviewer.",
    "annotate_author": "The reviewer, if they gave their name.",
    "ic_type": "Its class: eog, ecg, muscle, line_noise or other.",
    "fit": "A mark of the decomposition to which the indices belong.",
}
_OURS = ("component", "type", "description", "annotate_method", "fit")
# What R, pandas, MATLAB and spreadsheets write back for an empty cell.
_MISSING = {"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null", "<missing>"}
_OTHER_ENDINGS = (".csv", ".txt", ".tsv.txt", ".TSV", ".xlsx", ".xls", ".ods", ".numbers")
Row = dict[str, str]
Edits = dict[int, Row]


class TableError(ValueError):
    """A table of components cannot be obeyed."""


def as_table(rows: list[Row]) -> str:
    """Return the table's text, with any columns that a reviewer has added."""
    return as_tsv([*dict.fromkeys(column for row in rows for column in row)], rows)


def read_edits(path: Path, written: list[Row]) -> Edits:
    """Return the cells that differ from those that were ``written``, by component.

    A row in which a reviewer has only put their name confirms its ``status``.
    """
    edits = {}
    for index, row in read_rows(path, written).items():
        cells = {
            column: cell
            for column, cell in row.items()
            if column not in _OURS and cell != written[index].get(column, "n/a")
        }
        if cells.get("annotate_author", "n/a") != "n/a":
            cells["status"] = row["status"]
        if cells:
            edits[index] = cells
    return edits


def decides(edits: Edits) -> bool:
    """Tell whether any of the edits is a decision, and not only a remark."""
    return any("status" in cells for cells in edits.values())


def read_rows(path: Path, written: list[Row]) -> dict[int, Row]:
    """Return a table's rows by component, if it has those that were ``written``."""
    try:
        return _by_component(path, written)
    except csv.Error as error:
        raise TableError(f"{path} is not a table: {error}") from error
    except ValueError as error:
        raise TableError(str(error)) from error


def _by_component(path: Path, written: list[Row]) -> dict[int, Row]:
    rows: dict[int, Row] = {}
    fit, last = written[0]["fit"], len(written) - 1
    for line, row in read_table(path, ("component", "status"), COLUMNS).items():
        row = {name: "n/a" if cell in _MISSING else cell for name, cell in row.items()}
        where = f"Line {line} of {path}"
        if row.get("fit", "n/a").lower() not in (fit, "n/a"):
            raise ValueError(
                f"{where} belongs to another fit or recording ({row['fit']}, not {fit}), whose "
                "components have other numbers. Delete the table, and run this again for a new one."
            )
        if (index := _index(row["component"])) not in range(last + 1):
            raise ValueError(
                f"{where} has the component {row['component']!r}, but there are 0 to {last}."
            )
        if index in rows:
            raise ValueError(f"{where} has the component {row['component']} a second time.")
        if (status := row["status"].lower()) not in ("good", "bad"):
            raise ValueError(
                f"{where} has the status {row['status']!r}. Write bad to remove the component, or "
                "good to keep it."
            )
        rows[index] = row | {"status": status}
    if absent := sorted({*range(last + 1)} - rows.keys()):
        raise ValueError(
            f"{path} has no row for component {absent[0]}. Put it back with its status, or delete "
            "the table and run this again for a new one."
        )
    return rows


def _index(cell: str) -> int:
    """Read 3, ICA003 or 3,00; anything else is -1."""
    with suppress(ValueError):
        if (number := float(cell.upper().removeprefix("ICA").replace(",", "."))).is_integer():
            return int(number)
    return -1


def stray_copies(table: Path) -> list[str]:
    """Return a sentence on each newer copy that a spreadsheet has saved in another format."""
    copies = [table.with_suffix(ending) for ending in _OTHER_ENDINGS] if table.is_file() else []
    return [
        f"{copy.name} is not read. To have it obeyed, save it as text under the name {table.name}."
        for copy in copies
        if copy.is_file() and copy.stat().st_mtime > table.stat().st_mtime
    ]
