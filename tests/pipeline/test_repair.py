"""``clean(repair=...)``: the repair on the real screening, after the eyes."""

import mne
import numpy as np
import pytest

from mne_thinica import CleaningWarning, clean, read_ica
from mne_thinica.adapters.positions import template_positions
from mne_thinica.simulation import FAULTS, plant_artifacts, simulate_raw
from tests.helpers import as_epochs, band_error, relative

quiet = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@pytest.fixture(scope="module")
def brain():
    return simulate_raw(n_channels=32, duration=60, sfreq=160, artifacts=[]).raw


@pytest.fixture(scope="module")
def messy(brain):
    return plant_artifacts(brain, {"blink": 1, "noisy": 1, "pop": 0.5, "movement": 0.5}).raw


@quiet
def test_the_repair_is_recorded_saved_and_never_the_default(brain, messy, tmp_path):
    before = messy.get_data()
    plain, unrepaired = clean(messy)
    repaired, ica = clean(messy, repair=True)
    assert band_error(repaired, brain) < 0.15 * band_error(plain, brain)
    np.testing.assert_array_equal(messy.get_data(), before)
    assert not (len(unrepaired.quality_.repairs) or len(repaired.annotations))
    is_equal = repaired.get_data() == plain.get_data()
    assert 0.75 < is_equal.mean() < 0.95
    ica.save(tmp_path / "x-ica.fif")
    assert read_ica(tmp_path / "x-ica.fif").quality_.repairs == ica.quality_.repairs


def test_its_concerns_are_in_the_one_warning(brain):
    raw = brain.copy()
    raw.info["bads"] = raw.ch_names[5:12]
    with pytest.warns(CleaningWarning, match="interpolated 7 of 32") as caught:
        assert not clean(raw, repair="channels")[0].info["bads"]
    assert len(caught) == 1 and len(raw.info["bads"]) == 7


@quiet
def test_a_fault_of_the_other_run_is_not_repaired(brain, messy):
    raw = plant_artifacts(brain, ["blink"], rng=1).raw
    repaired, ica = clean(raw, fit_on=messy, repair="channels")
    assert ica.quality_.bad_channels and not len(ica.quality_.repairs)
    assert relative(repaired, ica.apply(raw.copy())) == 0


@quiet
def test_epochs_without_times_of_their_own_are_told_apart(brain):
    data = as_epochs(brain).get_data()
    data[7, 20, 80:240] = 0
    repaired = clean(mne.EpochsArray(data, brain.info), repair="channels")[0].get_data()
    assert np.argwhere((repaired != data).any(axis=2)).tolist() == [[7, 20]]


@quiet
def test_marked_spans_are_interpolated_and_dropouts_are_marked(brain):
    raw = brain.copy().set_annotations(mne.Annotations(10, 5, "BAD_loose", ch_names=[["Cz"]]))
    raw["Cz", 1600:2400] = -brain.get_data("Cz", 1600, 2400)
    raw[:, 4800:5120] = raw[:, -100:] = 0
    repaired, _ = clean(raw, repair=True)
    got, wanted = (x.get_data("Cz", 1600, 2400)[0] for x in (repaired, brain))
    assert np.corrcoef(got, wanted)[0, 1] > 0.8
    assert list(repaired.annotations.description) == ["BAD_loose", "BAD_unrepaired"]
    assert (repaired.annotations.onset[1], repaired.annotations.duration[1]) == (30, 2)


def test_an_unknown_repair_is_refused(brain):
    with pytest.raises(ValueError, match="'pops'"):
        clean(brain, repair="pops")


@quiet
def test_real_eeg_loses_its_faults_and_little_else(data_folder):
    base = mne.io.read_raw(next(data_folder.rglob("S001R02.edf")), preload=True).crop(0, 59)
    mne.datasets.eegbci.standardize(base)
    places = dict(zip(base.ch_names, template_positions(base.info), strict=True))
    layout = mne.channels.make_dig_montage(places, coord_frame="head")
    base.set_annotations(None).set_montage(layout)
    messy = plant_artifacts(base, ["blink", "saccade", "line", *FAULTS]).raw
    assert band_error(clean(base, repair=True)[0], base) < 0.06
    assert band_error(clean(messy, repair=True)[0], base) < 0.3
