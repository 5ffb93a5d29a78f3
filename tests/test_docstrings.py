"""The examples in the docstrings run, and print what they show, if they show anything."""

import doctest
import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import pytest

import mne_thinica
from mne_thinica.simulation import simulate_raw

ROOT = Path(mne_thinica.__file__).parent
MODULES = [
    module.name
    for module in pkgutil.walk_packages([str(ROOT)], "mne_thinica.")
    if ">>>" in Path(module.module_finder.find_spec(module.name).origin).read_text(encoding="utf-8")
    and ".study." not in module.name  # those need files; the docs' samples make them
]


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@cache
def objects():
    """Return what an example may use without making it."""
    raw = simulate_raw(n_channels=32, duration=60).raw.filter(1, None)
    cleaned, ica = mne_thinica.clean(raw)
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    recordings = {"raw": raw, "other_raw": raw, "raws": [raw, raw], "epochs": epochs}
    return recordings | {"X": raw.get_data(), "cleaned": cleaned, "ica": ica}


@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
@pytest.mark.parametrize("name", MODULES)
def test_examples_run(name, tmp_path, monkeypatch):
    if name.endswith("estimators"):
        pytest.importorskip("sklearn")
    monkeypatch.chdir(tmp_path)
    public = {key: getattr(mne_thinica, key) for key in mne_thinica.__all__}
    given = public | {"mne": mne} | {key: value.copy() for key, value in objects().items()}
    runner = doctest.DocTestRunner(Checker())
    for example in doctest.DocTestFinder().find(import_module(name), extraglobs=given):
        runner.run(example)
    plt.close("all")
    assert runner.tries and not runner.failures
