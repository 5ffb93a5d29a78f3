"""The samples in the README and the docs run as written, each page in a folder of its own."""

import os
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mne_thinica import cli
from mne_thinica.adapters.names import WORDS

ROOT = Path(__file__).parents[1]
SAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = {
    "exports.md": ["eeglabio"],
    "studies.md": ["mne_bids", "pybv", "joblib", "distributed"],
    "methods.md": ["sklearn"],
    "recipes.md": ["mne_icalabel"],
}


def samples_in(text):
    found = SAMPLE.findall(text)
    return [(kind, code) for kind, code in found if "dask_jobqueue" not in code]  # needs SLURM


def samples(page):
    return samples_in(page.read_text(encoding="utf-8"))


def released_pages():
    text = (ROOT / "tests" / "data" / "released_samples.txt").read_text(encoding="utf-8")
    return {page.split()[0]: samples_in(page) for page in text.split("\n## ")[1:]}


@pytest.mark.parametrize("page", [*filter(samples, PAGES)], ids=lambda page: page.name)
def test_samples_run(page, tmp_path):
    for name in EXTRAS.get(page.name, []):
        pytest.importorskip(name)
    steps = [
        code if kind == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        for kind, code in samples(page)
    ]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(["import subprocess", *steps])],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning", "ignore::ResourceWarning")
@pytest.mark.filterwarnings("ignore:::mne", "ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "name",  # test_samples_run covers the pages that are still the same
    [name for name, steps in released_pages().items() if steps not in map(samples, PAGES)],
)
def test_released_samples_run_unchanged(name, tmp_path, monkeypatch):
    for package in EXTRAS.get(name, []):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for kind, code in released_pages()[name]:
        if kind == "python":
            exec(code, namespace)
            continue
        # In this process, because starting Python would take longer than the commands do.
        for line in code.splitlines():
            matches = [sorted(Path().glob(w)) if "*" in w else [w] for w in shlex.split(line)[1:]]
            assert cli.main([str(word) for words in matches for word in words]) == 0, line


@pytest.mark.parametrize(
    "names",
    [
        ":clean clean_study read_ica thin_ica subband_ica Cumulants ConvergenceWarning",
        ":ThinICA.apply_lazily ThinICA.find_artifacts ThinICA.estimate_stability ThinICA.to_square",
        ":ThinICA.get_params ThinICA.plot_contrast ThinICA.plot_convergence SubbandICA.plot_bands",
        ":Decomposition.transform",
        ".pipeline.report:write_report",
        ".artifacts.findings:Finding",
        ".core.sdica:SubbandDecomposition.rebuild",
        ".viz:plot_bands plot_contrast plot_convergence",
        ".estimators:ThinICATransformer SubbandICATransformer",
        ".metrics:amari_error performance_index match_sources mutual_information_reduction",
        ".simulation:simulate_raw Simulation",
    ],
)
def test_released_names_keep_their_paths(names):
    module, members = names.split(":")
    if module == ".estimators":
        pytest.importorskip("sklearn")
    for member in members.split():
        assert callable(pkgutil.resolve_name(f"mne_thinica{module}:{member}"))


def test_the_documented_channel_words_are_the_real_ones():
    text = (ROOT / "docs" / "artifacts.md").read_text(encoding="utf-8")
    for words in WORDS.values():
        assert f"| {', '.join(words.split())} |" in text
