"""What all formats must keep, read by other code than their writers'."""

from datetime import UTC, datetime, timedelta

import mne
import numpy as np
import pytest
from scipy.io import loadmat

from mne_thinica import read_export, read_ica
from mne_thinica.pipeline.study import work
from mne_thinica.pipeline.study.exports import eeglab
from tests.pipeline.study.helpers import (
    EXPORTS,
    open_edf,
    read_brainvision,
    read_elsewhere,
    study,
    with_channel,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::mne_thinica.CleaningWarning", "ignore:Estimated head radius"
)
DATE = datetime(2020, 2, 3, 23, 59, 55, tzinfo=UTC)


@pytest.mark.parametrize("fmt", EXPORTS)
def test_samples_are_microvolts_and_codes_are_codes(fmt, recording):
    codes = np.repeat([0, 1, 0, 2, 0, 5], 50)
    outcome = study(with_channel(recording, "STI 014", "stim", codes), fmt)
    read, cleaned = read_elsewhere(outcome.cleaned), read_ica(outcome.ica).apply(recording.copy())
    assert list(read) == recording.ch_names and outcome.removed
    np.testing.assert_allclose([*read.values()][:-1], 1e6 * cleaned[:-1][0], atol=0.01)
    np.testing.assert_array_equal(read["STI 014"], recording[-1][0][0])
    np.testing.assert_array_equal(read_export(outcome.cleaned)[-1][0], recording[-1][0])


@pytest.mark.parametrize("fmt", ["edf", "brainvision"])
@pytest.mark.parametrize("cut", [7, 7.25])
def test_cropped_recording_starts_at_its_first_sample(fmt, cut, recording):
    recording.set_meas_date(DATE).set_annotations(mne.Annotations(10, 0, "go"))
    path = study(recording.crop(cut), fmt).cleaned
    if fmt == "edf":
        with open_edf(path) as edf:
            start = edf.getStartdatetime().replace(microsecond=edf.starttime_subsecond // 10)
            onset = edf.readAnnotations()[0][0]
    else:
        first, event = read_brainvision(path)[1]
        start, onset = datetime.strptime(first[-1], "%Y%m%d%H%M%S%f"), (int(event[2]) - 1) / 128
    assert start.replace(tzinfo=UTC) == DATE + timedelta(seconds=cut)
    assert onset == pytest.approx(10 - cut)
    back = read_export(path)
    assert back.annotations.onset[0] == pytest.approx(10 - cut)


@pytest.mark.parametrize("fmt", EXPORTS)
def test_eye_tracking_comes_back(fmt, recording):
    wave = 500 + 300 * np.sin(recording.times)
    kinds = {"xpos": ("eyegaze", "px", "right", "x"), "size": ("pupil", "au", "left")}
    for name in kinds:
        with_channel(recording, name, "misc", wave)
    mne.preprocessing.eyetracking.set_channel_types_eyetrack(recording, kinds)
    path = study(recording, fmt).cleaned
    back = read_export(path)
    for one, other in zip(back.info["chs"][-2:], recording.info["chs"][-2:], strict=True):
        assert all(one[key] == other[key] for key in ("kind", "coil_type", "unit"))
        np.testing.assert_array_equal(one["loc"][3:5], other["loc"][3:5])
    for values in (back.get_data("xpos")[0], read_elsewhere(path)["xpos"]):
        np.testing.assert_allclose(values, wave, atol=0.01)


@pytest.mark.parametrize("fmt", EXPORTS)
def test_current_source_density_comes_back(fmt, recording):
    density = mne.preprocessing.compute_current_source_density(recording)
    outcome = study(density, fmt)
    back, cleaned = read_export(outcome.cleaned), read_ica(outcome.ica).apply(density.copy())
    assert back.get_channel_types() == density.get_channel_types()
    for one, other in zip(back.info["chs"], density.info["chs"], strict=True):
        assert one["unit"] == other["unit"]
        np.testing.assert_allclose(one["loc"][:3], other["loc"][:3], atol=1e-6)
    np.testing.assert_allclose(back[:][0], cleaned[:][0], atol=1e-4 * np.ptp(cleaned[:][0]))


@pytest.mark.parametrize("fmt", ["brainvision", "eeglab"])
def test_floats_keep_nan_and_wild_samples(fmt, recording):
    recording[:, 1280:1408], recording["O1", 2000] = np.nan, 0.7
    outcome = study(recording.set_annotations(mne.Annotations(10, 1, "BAD_lost")), fmt)
    read = read_elsewhere(outcome.cleaned)["O1"]
    assert np.isnan(read).sum() == 128 and read[2000] == pytest.approx(7e5, abs=100)


@pytest.mark.parametrize("fmt", EXPORTS)
def test_awkward_texts_and_dates_are_written(fmt, recording):
    texts = ["two\nlines", "café, noir", "a@@b", "long" * 200, ""]
    recording.set_meas_date(-1.5e9).set_annotations(mne.Annotations(range(1, 6), 0, texts))
    recording.rename_channels({"O1": "Status", "O2": "EDF Annotations"})
    outcome = study(recording, fmt)
    assert len(read_elsewhere(outcome.cleaned)) == 16
    assert read_export(outcome.cleaned).annotations.description[1] == texts[1]


def test_a_join_is_a_boundary_in_eeglab(recording):
    joined = mne.concatenate_raws([recording.copy().crop(0, 20, include_tmax=False), recording])
    path = study(joined, "eeglab").cleaned
    events = loadmat(path, simplify_cells=True)["event"]
    # EEGLAB counts from 1, and puts a boundary between the two samples.
    assert [one["latency"] for one in events if one["type"] == "boundary"] == [20 * 128 + 0.5]
    assert {*read_export(path).annotations.description} == {"BAD boundary", "EDGE boundary"}


def test_too_much_for_eeglab_is_refused_before_the_fit(recording, monkeypatch):
    monkeypatch.delattr(work, "fit_cleaning")
    monkeypatch.setattr(eeglab, "_MOST_VALUES", 1000)
    with pytest.warns(RuntimeWarning, match="holds 2 GB of samples"):
        study(recording, "eeglab")
