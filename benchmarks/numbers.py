"""Count the numbers that were set by hand in the code that decides a cleaning."""

import ast
from pathlib import Path

import mne_thinica

from .harness import Table

STAGES = {
    "Screening": ("quality/*.py", "adapters/highpass.py"),
    "Detection": (
        "artifacts/*.py",
        "core/signal/events.py",
        "core/signal/covariance.py",
        "core/signal/filters.py",
        "core/signal/rhythms.py",
    ),
    "Removal and its verification": ("removal/*.py",),
}
_GUARD = 1e-9  # and under: what only keeps a division from zero


def literals(patterns):
    """Yield the file, the line and whether it has a name, for each number other than 0 to 3."""
    root = Path(mne_thinica.__file__).parent
    for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            for node in ast.walk(statement):
                value = node.value if isinstance(node, ast.Constant) else None
                if type(value) in (int, float) and value > _GUARD and value not in (1, 2, 3):
                    yield path.name, node.lineno, isinstance(statement, ast.Assign | ast.AnnAssign)


def numbers():
    table = Table("Numbers in the code, other than 0 to 3", ["Stage", "Numbers", "Without a name"])
    for stage, patterns in STAGES.items():
        named = [is_named for *_, is_named in literals(patterns)]
        table.add(stage, len(named), named.count(False))
    yield table


SECTIONS = {"numbers": numbers}
