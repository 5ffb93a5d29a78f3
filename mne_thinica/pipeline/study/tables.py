"""Tab-separated text that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any


def as_tsv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    """Return a header and one line for each row, with ``n/a`` for what is missing."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerows([columns, *([_cell(row.get(name)) for name in columns] for row in rows)])
    return stream.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return str(value)
    text = "".join(letter if letter.isprintable() else " " for letter in value or "").strip()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text or "n/a"
