"""The recipes in the docs, as they are written there, give the right result."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import ThinICA
from mne_thinica.simulation import simulate_raw
from tests.helpers import relative

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text(encoding="utf-8")


def samples(heading):
    (section,) = (one for one in re.split("^#+ ", PAGE, flags=re.M) if one.startswith(heading))
    return re.findall(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


@pytest.fixture
def cook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(heading):
        names = {}
        exec("\n".join([*samples("Recipes"), *samples(heading)]), names)
        return names

    return run


def blink_of(ica, raw):
    sources = ica.get_sources(raw).get_data()
    return int(abs(np.corrcoef(raw.get_data("VEOG"), sources)[0, 1:]).argmax())


def test_mnes_own_detector_finds_the_blink_in_the_square_file(cook):
    made = cook("MNE without")
    ica, raw, theirs = made["ica"], made["raw"], made["theirs"]
    assert theirs.exclude == [blink_of(ica, raw)] and theirs.n_components_ == ica.rank_ == 31
    assert relative(theirs.apply(raw.copy()), ica.apply(raw.copy(), exclude=theirs.exclude)) < 1e-8
    assert np.allclose(theirs.get_sources(raw).get_data().std(axis=1), 1, atol=0.02)
    ica.save("own-ica.fif")
    assert not mne.preprocessing.read_ica("own-ica.fif").find_bads_eog(raw, "VEOG")[0]


@pytest.mark.filterwarnings("ignore:The provided ICA instance was fitted with")
def test_iclabel_sees_our_own_sources_and_maps(cook):
    features = pytest.importorskip("mne_icalabel.iclabel.features")
    made = cook("ICLabel")
    ica, raw = made["ica"], made["raw"]
    blink = blink_of(ica, raw)
    assert made["labels"][blink] == "eye blink" and made["probabilities"][blink] >= 0.8
    # The same filters and maps, as a decomposition of the full rank whose unmixing is square.
    ours = features.get_iclabel_features(raw, ica.to_square())
    full = features.get_iclabel_features(raw, ica.to_square(full=True))
    direct = features.get_iclabel_features(raw, ica)
    assert np.allclose(ours[0][..., :12], direct[0], atol=1e-3)  # the maps
    assert np.allclose(ours[2][..., :12], full[2][..., :12], atol=1e-3)  # the autocorrelations
    assert not np.allclose(ours[2][..., :12], direct[2], atol=0.05)


@pytest.mark.filterwarnings("ignore:The provided ICA instance was fitted with")
def test_iclabel_gives_the_recipe_the_answer_that_it_gives_us(cook):
    pytest.importorskip("mne_icalabel")
    made = cook("ICLabel")
    findings = made["ica"].find_artifacts(made["raw"], "iclabel")
    for row, label, chance in zip(findings, made["labels"], made["probabilities"], strict=True):
        assert f"ICLabel says {label} (" in row.reason
        assert row.features["probability"] == pytest.approx(chance, abs=0.02)


def test_a_streams_chunks_are_cleaned_as_the_whole_recording_is(cook):
    made = cook("A live stream")
    data = made["raw"].get_data()
    chunks = np.split(data, [1, 2, 34, *range(100, data.shape[1], 257)], axis=1)
    streamed = np.hstack([made["clean_chunk"](chunk) for chunk in chunks])
    assert relative(streamed, made["cleaned"]) < 1e-8 and relative(streamed, data) > 0.5


def test_the_square_form_of_meg_has_the_full_rank():
    raw = simulate_raw("meg", duration=12, sfreq=100, artifacts=["blink"]).raw.filter(1, None)
    ica = ThinICA(2).fit(raw)
    square = ica.to_square(full=True)
    assert square.n_components_ == ica.rank_
    assert (
        relative(square.apply(raw.copy(), exclude=[0]), ica.apply(raw.copy(), exclude=[0])) < 1e-8
    )


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # MNE's use of pandas
def test_mne_bids_pipeline_applies_our_ica(tmp_path, monkeypatch):
    pytest.importorskip("mne_bids_pipeline")
    mne_bids = pytest.importorskip("mne_bids")
    monkeypatch.chdir(tmp_path)
    simulation = simulate_raw(n_channels=19, duration=60, sfreq=128, artifacts=["blink"])
    raw = simulation.raw.set_annotations(mne.Annotations(np.arange(2, 58, 2), 0, "tone"))
    raw.info["line_freq"] = 50
    for run in (1, 2):
        path = mne_bids.BIDSPath("01", "a", "listen", run=run, datatype="eeg", root="bids")
        options = {"allow_preload": True, "format": "BrainVision", "overwrite": True}
        mne_bids.write_raw_bids(raw, path, event_id={"tone": 1}, verbose="error", **options)
    Path("config.py").write_text(
        'bids_root = "bids"\nch_types = ["eeg"]\ntask = "listen"\nconditions = ["tone"]\n'
        'spatial_filter = "ica"\nl_freq = 0.5\n'
    )

    def shell(line):
        command, *words = shlex.split(line)
        done = subprocess.run(
            [Path(sys.executable).parent / command, *words], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    first, script, last = samples("mne-bids-pipeline")
    made = {}
    shell(first)
    exec(script, made)
    shell(last)
    ica, folder = made["ica"], made["folder"]
    theirs = mne.io.read_raw_fif(next(folder.glob("*run-*1_proc-clean_raw.fif")))
    assert ica.exclude and relative(theirs, made["cleaned"]) < 1e-5
    before, after = (
        mne.read_epochs(folder / f"sub-01_ses-a_task-listen{name}_epo.fif")
        for name in ("", "_proc-ica")
    )
    ours = ica.apply(before.copy(), on_baseline="ignore", removal="subtract")
    assert relative(after, ours) < 1e-4
    assert np.ptp(after.get_data("Fp1")) < 0.5 * np.ptp(before.get_data("Fp1"))
