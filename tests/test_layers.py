"""Each layer imports only from those before it."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mne_thinica

ROOT = Path(mne_thinica.__file__).parent
FILES = [path for path in sorted(ROOT.rglob("*.py")) if path != ROOT / "__init__.py"]
LAYERS = [
    "core",
    "metrics",
    "simulation",
    "estimators",
    "adapters",
    "quality",
    "artifacts",
    "viz",
    "ica",
]
LAYERS += ["pipeline", "cli", "__main__"]


def imports(path):
    package = ["mne_thinica", *path.relative_to(ROOT).parent.parts]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_imports_go_one_way(path):
    layer = path.relative_to(ROOT).with_suffix("").parts[0]
    for names in imports(path):
        if names[0] == "mne_thinica":
            assert names[1] in [*LAYERS[: LAYERS.index(layer) + 1], "__version__"]
        elif layer == "core":
            assert names[0] in {"numpy", "scipy", "pywt", "threadpoolctl", *sys.stdlib_module_names}
        elif names[0] == "mne" and path.name != "private.py":
            assert not re.search(r"\._", ".".join(names))


def test_the_array_functions_load_neither_mne_nor_matplotlib():
    code = "import sys; from mne_thinica import thin_ica, subband_ica; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mne", "matplotlib", "sklearn"} & set(modules)
