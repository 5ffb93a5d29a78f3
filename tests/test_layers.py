"""Each layer imports only from those before it, and no module leads back to itself.

Imports inside functions and under ``TYPE_CHECKING`` count like any other.
"""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import mne_thinica

LAYERS = [
    "core.data",
    "core.signal",
    "core.tica",
    "core.sdica",
    "simulation estimators",
    "adapters",
    "dipoles",
    "metrics",
    "quality",
    "artifacts",
    "removal",
    "viz",
    "ica",
    "pipeline.preparation",
    "pipeline.assessment",
    "pipeline.fitting",
    "pipeline.cleaning pipeline.description",
    "pipeline.pages pipeline.report",
    "pipeline.study",
    "cli",
    "__main__",
]
CORE_MAY_USE = {"numpy", "scipy", "pywt", "threadpoolctl", *sys.stdlib_module_names}


def read_imports(root):
    """Return, for each module under ``root``, the dotted names that it imports."""
    found = {}
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root.parent).with_suffix("").parts
        names = found[".".join(parts).removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = [*(parts[: -node.level] if node.level else []), *filter(None, [node.module])]
                names |= {".".join([*base, alias.name]) for alias in node.names}
    return found


def is_within(name, package):
    return f"{name}.".startswith(f"{package}.")


def layer_of(name):
    for index, layer in enumerate(LAYERS):
        if any(is_within(name, f"mne_thinica.{package}") for package in layer.split()):
            return index
    pytest.fail(f"{name} is in none of the LAYERS")


def check_cycles(imports):
    def module_of(name):
        return max((known for known in imports if is_within(name, known)), key=len, default=name)

    graph = {module: set(map(module_of, names)) - {module} for module, names in imports.items()}
    TopologicalSorter(graph).prepare()


IMPORTS = read_imports(Path(mne_thinica.__file__).parent)


@pytest.mark.parametrize("module", [module for module, names in IMPORTS.items() if names])
def test_imports_go_one_way(module):
    for name in IMPORTS[module] - {"mne_thinica.__version__"}:
        if is_within(name, "mne_thinica"):
            assert layer_of(name) <= layer_of(module), f"{module} imports {name}"
        elif is_within(module, "mne_thinica.core"):
            assert name.split(".")[0] in CORE_MAY_USE
        elif is_within(name, "mne") and module != "mne_thinica.adapters.private":
            assert not re.search(r"\._", name)


def test_there_is_no_cycle():
    check_cycles(IMPORTS)


def test_a_cycle_through_a_local_import_is_seen(tmp_path):
    (tmp_path / "package" / "inner").mkdir(parents=True)
    (tmp_path / "package" / "first.py").write_text("from .inner import second")
    (tmp_path / "package" / "inner" / "second.py").write_text("def f():\n from ..first import g")
    with pytest.raises(CycleError):
        check_cycles(read_imports(tmp_path / "package"))


def test_the_array_functions_load_neither_mne_nor_matplotlib():
    code = "import sys; from mne_thinica import thin_ica, subband_ica, metrics; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mne", "matplotlib", "sklearn"} & set(modules)
