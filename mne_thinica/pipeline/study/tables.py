"""Tab-separated text that is safe to open in a spreadsheet, and to save from one."""

import csv
import io
import locale
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

_FORMULA = ("=", "+", "-", "@")


def as_tsv(columns: Sequence[str], rows: Iterable[dict[str, Any]], *, exact: bool = False) -> str:
    """Return a header and one line for each row, with ``n/a`` for what is missing.

    A table for programs that match its text against names is ``exact``: nothing is escaped.
    """
    lines = [columns, *([row.get(name) for name in columns] for row in rows)]
    if exact:
        return "".join("\t".join(map(as_cell, line)) + "\n" for line in lines)
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerows([_escaped(value) for value in line] for line in lines)
    return stream.getvalue()


def as_cell(value: Any) -> str:
    """Return a value as the text that :func:`read_table` gives back for it."""
    text = "" if value is None else str(value)
    return "".join(letter if letter.isprintable() else " " for letter in text).strip() or "n/a"


def _escaped(value: Any) -> str:
    text = as_cell(value)
    return f"'{text}" if text.startswith(_FORMULA) and not isinstance(value, int | float) else text


def read_text(path: Path) -> str:
    """Return a table's text, be it Unicode or in a code page of Windows."""
    return str(_decoded(path))


def guessed_encoding(path: Path) -> list[str]:
    """Return a sentence on a table whose letters beyond ASCII may have been misread."""
    if not path.is_file() or (encoding := _decoded(path).encoding).startswith(("utf", "ascii")):
        return []
    return [
        f"{path.name} was not saved as UTF-8, and was read as {encoding}. Its statuses hold, but "
        "check any names in it."
    ]


def _decoded(path: Path) -> Any:
    from charset_normalizer import from_path

    encodings = ["utf_8", "utf_16", locale.getencoding(), "cp1252", "latin_1"]
    return from_path(path, cp_isolation=encodings, threshold=9).best()


def read_table(
    path: Path, needed: Collection[str], optional: Collection[str] = ()
) -> dict[int, dict[str, str]]:
    """Return a table's rows by their line, however a spreadsheet has saved it.

    The header is the first line that has the ``needed`` columns. Those and the ``optional`` ones
    may be spelt with capitals and spaces. Columns without a name, and empty rows, are left out.
    """
    text = read_text(path)
    known = {_plain(name): name for name in (*needed, *optional)}
    for delimiter in "\t,;":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
        for line in reader:
            header = [known.get(_plain(name), name.strip()) for name in line]
            if {*needed} <= {*header}:
                if twice := [name for name in needed if header.count(name) > 1]:
                    raise ValueError(f"{path} has the column {twice[0]!r} twice.")
                lines = ((reader.line_num, cells) for cells in reader)
                rows = {n: cells for n, cells in lines if "".join(cells).strip()}
                # R puts a name before each row, and none before the header.
                first = all(len(cells) == len(header) + 1 and cells[-1] for cells in rows.values())
                return {n: _row(header, cells[first:]) for n, cells in rows.items()}
    raise ValueError(
        f"{path} has no line that names the columns {', '.join(needed)}. Save it as "
        "tab-separated text, with its header."
    )


def read_exact(path: Path) -> tuple[list[str], list[dict[str, Any]]]:
    """Return the columns and the rows of a BIDS table, whose cells are taken literally."""
    header, *lines = [line.split("\t") for line in read_text(path).splitlines() if line] or [[]]
    if path.name.endswith("channels.tsv") and "status" not in header:
        header = ["status" if _plain(name) == "status" else name for name in header]
    return header, [dict(zip(header, line, strict=False)) for line in lines]


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _row(header: list[str], cells: list[str]) -> dict[str, str]:
    cells = [as_cell(cell) for cell in [*cells, *[""] * len(header)]]
    cells = [cell[1:] if cell[0] == "'" and cell[1:2] in _FORMULA else cell for cell in cells]
    return {name: cell for name, cell in zip(header, cells, strict=False) if name}
