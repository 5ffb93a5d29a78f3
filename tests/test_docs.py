"""The samples in the README and the docs run as written, each page in a folder of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mne_thinica.adapters.names import WORDS

ROOT = Path(__file__).parents[1]
SAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = {"studies.md": ["mne_bids", "pybv", "joblib", "distributed"], "methods.md": ["sklearn"]}


def samples(page):
    found = SAMPLE.findall(page.read_text(encoding="utf-8"))
    return [(kind, code) for kind, code in found if "dask_jobqueue" not in code]  # needs SLURM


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


def test_the_documented_channel_words_are_the_real_ones():
    text = (ROOT / "docs" / "artifacts.md").read_text(encoding="utf-8")
    for words in WORDS.values():
        assert f"| {', '.join(words.split())} |" in text
