"""EDF files as EDFlib reads them."""

import re
from datetime import UTC, datetime
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import read_export, read_ica
from mne_thinica.pipeline.study import work
from tests.pipeline.study.helpers import open_edf, read_elsewhere, study, with_channel

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


def expected(outcome):
    """Return the cleaned samples in µV, by channel."""
    raw = read_ica(outcome.ica).apply(mne.io.read_raw("x.fif", preload=True, verbose="error"))
    return dict(zip(raw.ch_names, 1e6 * raw.get_data(), strict=True))


def test_date_before_1985_is_left_out_with_a_note(recording):
    recording.set_meas_date(datetime(1924, 5, 6, 7, 8, 9, tzinfo=UTC))
    outcome = study(recording.set_annotations(mne.Annotations(3.5, 0, "go")), "edf")
    assert "1924-05-06 is left out" in " ".join(outcome.notes)
    assert b"Startdate X " in outcome.cleaned.read_bytes()[:256]
    with open_edf(outcome.cleaned) as edf:
        assert edf.getStartdatetime().strftime("%H:%M:%S") == "07:08:09"
        assert [column.tolist() for column in edf.readAnnotations()] == [[3.5], [0], ["go"]]


@pytest.mark.parametrize(
    ("subject", "written"),
    [
        ({"first_name": "Anne Marie", "last_name": "Müller"}, b"X X X Anne_Marie_Muller "),
        ({"his_id": "P 07é", "sex": 2}, b"P_07e F X X "),
        ({"last_name": "Long" * 30, "his_id": "9" * 90, "hand": 1}, b"9" * 24 + b" X X LongLong"),
    ],
)
def test_names_are_written_as_the_header_allows(subject, written, recording):
    recording.info.update(subject_info=subject, device_info={"type": "Ampli n° 2"})
    outcome = study(recording, "edf")
    assert outcome.cleaned.read_bytes()[8:].startswith(written)
    assert sum("EDF's header gives the" in note for note in outcome.notes) >= 2
    with open_edf(outcome.cleaned) as edf:
        assert edf.getEquipment() == "Ampli n 2"


@pytest.mark.parametrize("is_marked", [True, False])
def test_nan_is_bridged_under_a_bad_span(is_marked, recording):
    recording[:, 1280:1408] = np.nan
    recording.set_annotations(mne.Annotations(10, 1, "BAD_lost") if is_marked else None)
    outcome = study(recording, "edf")
    assert "cannot hold NaN" in " ".join(outcome.notes)
    with open_edf(outcome.cleaned) as edf:
        marks = [column.tolist() for column in edf.readAnnotations()]
    assert marks == [[10], [1], ["BAD_lost" if is_marked else "BAD_not_finite"]]
    wanted, read = expected(outcome)["Fp1"], read_elsewhere(outcome.cleaned)["Fp1"]
    assert np.nanmax(abs(read - wanted)) < 0.01 and np.isnan(wanted).sum() == 128


def test_channel_of_nan_becomes_a_bad_one(recording):
    recording["O1"] = np.nan
    outcome = study(recording, "edf")
    assert read_export(outcome.cleaned).info["bads"] == ["O1"]
    assert abs(read_elsewhere(outcome.cleaned)["O1"]).max() < 0.01


@pytest.mark.parametrize("codes", [[0, 1, 2, 5, 255], [0, 1, 40_000, 65_535], [65_536, 65_541]])
def test_trigger_codes_are_whole(codes, recording):
    outcome = study(with_channel(recording, "STI 014", "stim", np.repeat(codes, 100)), "edf")
    np.testing.assert_array_equal(read_elsewhere(outcome.cleaned)["STI 014"], recording[-1][0][0])
    assert not Path("out/x_clean_raw_triggers.tsv").exists()


def test_wild_samples_cost_the_others_nothing(recording):
    recording["O1", 2000] = 0.7
    outcome = study(recording, "edf")
    assert "1 wild sample in O1 had to be clipped" in " ".join(outcome.notes)
    errors = abs(read_elsewhere(outcome.cleaned)["O1"] - expected(outcome)["O1"])
    assert np.flatnonzero(errors > 0.1).tolist() == [2000]


def test_wild_samples_of_a_headset(data_folder):
    names, *lines = (data_folder / "headsets" / "emotiv.csv").read_text().splitlines()
    info = mne.create_info(names.replace(",P,", ",P7,").split(",")[:-1], 128, "eeg")
    outcome = study(mne.io.RawArray(1e-6 * np.loadtxt(lines, delimiter=",").T[:-1], info), "edf")
    said = re.search(r"(\d+) wild samples(?:.* steps of up to (\S+) µV)?", " ".join(outcome.notes))
    step = float(said[2] or 0.2)  # Only coarser steps get a note.
    read = read_elsewhere(outcome.cleaned)
    errors = np.array([read[name][: len(x)] - x for name, x in expected(outcome).items()])
    assert (abs(errors) > step).sum() == int(said[1]) and step < 2


def test_coarse_steps_get_a_note_and_only_electrodes_are_clipped(recording):
    recording["O1"] = recording["O1"][0] + np.linspace(0, 0.2, recording.n_times)
    pulses = 5.0 * (np.arange(recording.n_times) == 900)
    outcome = study(with_channel(recording, "Photo", "bio", pulses), "edf")
    assert "round O1, Photo to steps of up to 76 µV" in " ".join(outcome.notes)
    assert read_elsewhere(outcome.cleaned)["Photo"].max() == pytest.approx(5e6)


@pytest.mark.parametrize("size", [2e-6, 1e-3, 1e6])
def test_channel_of_any_size_is_written(size, recording):
    wave = size * np.sin(np.arange(recording.n_times))
    outcome = study(with_channel(recording, "Other", "misc", wave), "edf")
    np.testing.assert_allclose(read_elsewhere(outcome.cleaned)["Other"], wave, atol=1e-4 * size)


@pytest.mark.parametrize("size", [1e-12, 1e9])
def test_what_the_header_cannot_hold_is_refused_before_the_fit(size, recording, monkeypatch):
    monkeypatch.delattr(work, "fit_cleaning")
    with pytest.warns(RuntimeWarning, match="seven digits, and channel 'Other' reaches 1e"):
        study(with_channel(recording, "Other", "misc", size), "edf")
