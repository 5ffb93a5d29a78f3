"""Writing files so that an interrupt, a kill or a full disk never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


def check_free(path: Path, overwrite: bool, option: str = "overwrite=True") -> None:
    """Refuse to replace a file unasked."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"Destination file exists: {path}. Use {option} to replace it.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to; on success its file replaces ``path``.

    The name stays the same, in a hidden folder beside ``path``, because a split FIF file and a
    BrainVision header name their companions. Whatever else is written into that folder moves
    too, before the file itself.
    """
    # Not a TemporaryDirectory: on Windows its files would stay private to their owner.
    folder = path.parent / f".partial-{uuid4().hex[:12]}"
    folder.mkdir()
    try:
        yield folder / path.name
        written = sorted(folder.iterdir(), key=lambda file: file.name == path.name)
        for file in written:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        for file in written:
            file.replace(path.parent / file.name)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_text(path: Path, text: str) -> bool:
    """Replace a small file in one step, and tell whether its content had to change."""
    content = text.encode(errors="backslashreplace")
    if path.is_file() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged(path) as temporary:
        temporary.write_bytes(content)
    return True


def way_to(path: str | Path, start: str | Path) -> str:
    """Return a path relative to ``start``, or whole if it is on another drive."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return str(path)
