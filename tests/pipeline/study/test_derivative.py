"""BIDS tables as other programs write them, and our derivative as the validator sees it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import clean_study, export_study, read_export
from tests.pipeline.study.helpers import WRITERS, rows_of

mne_bids = pytest.importorskip("mne_bids")
pytest.importorskip("pybv")
pytestmark = pytest.mark.filterwarnings(
    "ignore::mne_thinica.CleaningWarning", "ignore:Estimated head radius"
)
STEM = "sub-01/eeg/sub-01_task-go"


def dataset(raw, runs=(None,)):
    raw.info["line_freq"] = 50
    raw.set_annotations(mne.Annotations([5, 15, 35], 0, ["go", "stop", "go"]))
    for run in runs:
        path = mne_bids.BIDSPath("01", task="go", run=run, datatype="eeg", root="bids")
        mne_bids.write_raw_bids(
            raw, path, format="BrainVision", allow_preload=True, overwrite=True, verbose="error"
        )


def errors_in(folder):
    pytest.importorskip("bids_validator_deno")
    code = "from bids_validator_deno import cli; cli()"
    done = subprocess.run(
        [sys.executable, "-c", code, folder, "--json"],
        capture_output=True,
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
    )
    return [
        one for one in json.loads(done.stdout)["issues"]["issues"] if one["severity"] == "error"
    ]


@pytest.mark.parametrize("fmt", ["fif", "edf", "brainvision", "eeglab"])
@pytest.mark.parametrize("is_placed", [False, True])
def test_derivative_with_a_montage_is_valid(fmt, is_placed, recording):
    pytest.importorskip(WRITERS[fmt])
    dataset(recording if is_placed else recording.set_montage(None), ["1", "2"])
    clean_study("bids", "out", fmt=fmt, montage="biosemi64", report=False)
    assert errors_in("out") == []


def test_datasets_own_positions_are_valid_in_a_derivative(recording):
    dataset(recording)
    for file in Path("bids").rglob("*electrodes.json"):  # which only a derivative needs
        file.unlink()
    clean_study("bids", "out", fmt="brainvision", report=False)
    assert errors_in("out") == []


def test_positions_follow_the_montage_of_the_last_cleaning(recording):
    dataset(recording)
    mne.channels.make_standard_montage("biosemi64", head_size=0.08).save("cap-dig.fif")
    places = []
    for montage in (None, "cap-dig.fif", None):
        options = {"fmt": "brainvision", "montage": montage, "overwrite": True, "report": False}
        (outcome,) = clean_study("bids", "out", **options)
        places.append(read_export(outcome.cleaned).info["chs"][0]["loc"][:3].tolist())
    assert places[0] == places[2] != places[1]


def test_export_is_a_valid_derivative(recording):
    pytest.importorskip("edfio")
    dataset(recording.set_montage(None))
    (cleaned,) = clean_study("bids", "out", montage="biosemi64", bads="O1")
    (outcome,) = export_study("out", "other", "edf")
    back, source = read_export(outcome.cleaned), mne.io.read_raw(cleaned.cleaned)
    assert (back.info["bads"], [*back.annotations.description]) == (["O1"], ["go", "stop", "go"])
    np.testing.assert_allclose(back[:][0], source[:][0], atol=1e-8)
    np.testing.assert_allclose(back.info["chs"][0]["loc"][:3], source.info["chs"][0]["loc"][:3])
    assert errors_in("other") == []
    next(Path("other").rglob("*coordsystem.json")).unlink()
    assert errors_in("other")


@pytest.mark.parametrize("has_gap", [False, True])
def test_codes_stay_codes_after_a_repair(has_gap, recording):
    if has_gap:  # which no repair can mend, so that a span is added to the events
        recording[:, 2560:2944] = 3e-3 * np.random.default_rng(0).standard_normal((16, 384))
    dataset(recording)
    Path(f"bids/{STEM}_events.json").unlink()
    table = "onset\tduration\tvalue\tStatus\n5.0\t0\t7\thit\n15.0\t0\t12\thit\n35.0\t0\t7\thit\n"
    Path(f"bids/{STEM}_events.tsv").write_text(table)
    (outcome,) = clean_study("bids", "out", fmt="brainvision", repair=True, report=False)
    rows = rows_of(f"out/{STEM}_desc-clean_events.tsv")
    assert [row["value"] for row in rows if row["value"] != "n/a"] == ["7", "12", "7"]
    assert (len(rows) > 3) == has_gap and rows[0]["Status"] == "hit"
    path = mne_bids.get_bids_path_from_fname(outcome.cleaned)
    back, codes = mne_bids.read_raw_bids(path, return_event_dict=True, verbose="error")
    assert codes.items() >= {"7": 7, "12": 12}.items()
    assert any(name.startswith("BAD") for name in back.annotations.description) == has_gap
    assert errors_in("out") == []


@pytest.mark.parametrize("fmt", ["fif", "brainvision"])
@pytest.mark.parametrize(("column", "bad"), [("Status", "bad"), ("status", "Bad ")])
def test_status_counts_in_any_spelling(column, bad, fmt, recording):
    recording.info["bads"] = ["O1"]
    dataset(recording)
    table = Path(f"bids/{STEM}_channels.tsv")
    text = table.read_text("utf-8").replace("\tstatus\t", f"\t{column}\t")
    table.write_text(text.replace("\tbad\t", f"\t{bad}\t"), "utf-8")
    (outcome,) = clean_study("bids", "out", fmt=fmt, report=False)
    assert read_export(outcome.cleaned).info["bads"] == ["O1"]


def test_other_faults_of_the_channels_table_are_named(recording):
    dataset(recording)
    table = Path(f"bids/{STEM}_channels.tsv")
    text = table.read_text("utf-8")
    table.write_text(text.replace("\tgood\t", "\tnoisy\t", 1), "utf-8")
    assert "the status 'noisy'" in " ".join(clean_study("bids", "out", report=False)[0].notes)
    table.write_text(text.replace("\ttype\t", "\tType\t"), "utf-8")
    with pytest.warns(RuntimeWarning, match="column 'Type', which BIDS spells 'type'"):
        clean_study("bids", "other", report=False)


def test_sidecar_that_mne_bids_cannot_decode_is_named(recording):
    dataset(recording)
    Path(f"bids/{STEM}_eeg.json").write_text('{"InstitutionName": "Universität"}', "cp1252")
    with pytest.warns(RuntimeWarning, match=r"Save sub-01_task-go_eeg\.json as UTF-8"):
        clean_study("bids", "out", report=False)


def test_channels_table_in_a_code_page(recording):
    pytest.importorskip("mne_bids", "0.20")  # before which it is named, as above
    recording.info["bads"] = ["O1"]
    dataset(recording)
    table = Path(f"bids/{STEM}_channels.tsv")
    table.write_text(table.read_text("utf-8-sig").replace("\tV\t", "\tµV\t"), "cp1252")
    (outcome,) = clean_study("bids", "out", fmt="brainvision", report=False)
    assert read_export(outcome.cleaned).info["bads"] == ["O1"]


def test_export_needs_the_dataset(recording):
    dataset(recording)
    clean_study("bids", "out", report=False)
    Path("bids").rename("moved")
    with pytest.raises(FileNotFoundError, match="needs the sidecars of the BIDS dataset"):
        export_study("out", "other", "brainvision")
    assert clean_study("moved", "out", report=False)[0].status == "skipped"
    assert export_study("out", "other", "brainvision")[0].status == "cleaned"
