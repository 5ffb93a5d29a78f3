"""Writing files so that an interrupt, a kill or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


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
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        written = sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name)
        for file in written:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        for file in written:
            file.replace(path.parent / file.name)
