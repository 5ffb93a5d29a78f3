from pathlib import Path

import pytest

from mne_thinica import clean_study
from mne_thinica.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@pytest.mark.parametrize("out", ["out", "eeg", "eeg/cleaned"])
def test_recordings_of_a_folder_are_cleaned_and_its_results_are_not(out, recording, capsys):
    Path("eeg/day2/.trash").mkdir(parents=True)
    for name in ("a_raw.fif", "day2/b_raw.fif", "day2/.trash/c_raw.fif"):
        recording.save(f"eeg/{name}")
    recording.get_montage().save("eeg/cap-dig.fif")
    Path("eeg/notes.txt").write_text("no recording")
    Path("eeg/loop").symlink_to(".")
    assert main(["clean", "eeg", f"--out={out}", "--no-report"]) == 0
    assert "cap-dig.fif, loop, notes.txt" in capsys.readouterr().out
    outcomes = clean_study("eeg", out, report=False)
    assert [(one.name, one.status) for one in outcomes] == [
        ("a_raw", "skipped"),
        ("b_raw", "skipped"),
    ]


def test_header_and_its_data_are_one_recording(recording):
    pytest.importorskip("pybv")
    Path("eeg").mkdir()
    recording.export("eeg/a.vhdr", verbose="error")
    assert [one.source.name for one in clean_study("eeg", "out", report=False)] == ["a.vhdr"]


def test_refusals():
    Path("bids/sub-01/eeg").mkdir(parents=True)
    with pytest.raises(ValueError, match="holds no recording"):
        clean_study("bids", "out")
    Path("bids/dataset_description.json").write_text("{}")
    with pytest.raises(ValueError, match=r"part of the BIDS dataset .* with --subject"):
        clean_study("bids/sub-01", "out")
