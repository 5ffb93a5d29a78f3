import mne
import numpy as np
import pytest

from mne_thinica import ThinICA, clean
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, relative
from truth.recordings import error


@pytest.mark.parametrize("shape", [lambda raw: raw, as_epochs], ids=["raw", "epochs"])
def test_the_wavelet_removal_keeps_more_of_the_brain(shape):
    truth = simulate_raw(n_channels=8, duration=200, artifacts=["blink"])
    dirty, wanted = (shape(raw.copy().filter(1, None)) for raw in (truth.raw, truth.without()))
    whole, part = (
        error(clean(dirty, removal=how)[0].get_data(), wanted.get_data())
        for how in ("subtract", "wavelet")
    )
    assert part < whole / 1.4


@pytest.mark.parametrize("source", ["epochs", "annotations", "stim", "events"])
def test_each_conditions_average_is_that_of_the_linear_removal(source):
    raw = simulate_raw(n_channels=16, duration=120, sfreq=100, artifacts=["blink"]).raw
    events = mne.make_fixed_length_events(raw, start=1, stop=118, duration=1.4)
    events[1::2, 2] = 2
    raw.set_annotations(None)
    ica = clean(raw)[1]
    assert ica.exclude

    def cut(inst):
        return mne.Epochs(inst, events, None, -0.2, 1, baseline=None, picks="eeg", preload=True)

    if source == "annotations":
        raw.set_annotations(mne.annotations_from_events(events, 100))
    if source == "stim":
        stim = mne.io.RawArray(np.zeros((1, raw.n_times)), mne.create_info(["STI"], 100, "stim"))
        raw.add_channels([stim], force_update_info=True).add_events(events, "STI")
    if source == "epochs":
        gentle = ica.apply(cut(raw), removal="wavelet")
    else:
        gentle = cut(
            ica.apply(raw.copy(), removal="wavelet", events=events if source == "events" else None)
        )
    linear = ica.apply(cut(raw)) if source == "epochs" else cut(ica.apply(raw.copy()))
    assert relative(gentle, linear) > 0.05
    for condition in "12":
        assert relative(gentle[condition].average(), linear[condition].average()) < 1e-4


def test_line_noise_goes_whole_and_an_evoked_is_refused():
    raw = simulate_raw(n_channels=32, duration=20, artifacts=["line"]).raw
    cleaned, ica = clean(raw, "line", removal="wavelet")
    assert relative(cleaned, ica.apply(raw.copy())) < 1e-12 < relative(cleaned, raw)
    with pytest.raises(ValueError, match="Evoked"):
        ica.apply(as_epochs(raw).average(), removal="wavelet")


@pytest.mark.parametrize("removal", ["auto", "subtract", "wavelet"])
def test_cleaning_lazily_equals_cleaning_in_memory(raw, removal, tmp_path):
    raw.crop(3).set_annotations(mne.Annotations([5, 9], 1, ["go", "BAD"])).save(
        tmp_path / "x_raw.fif"
    )
    on_disk = mne.io.read_raw(tmp_path / "x_raw.fif")
    ica = ThinICA(2, targets="blink").fit(on_disk)
    lazy = ica.apply_lazily(on_disk, [0], removal=removal)
    assert not (lazy.preload or on_disk.preload)
    lazy.save(tmp_path / "y_raw.fif", fmt="double")
    saved, expected = (
        mne.io.read_raw(tmp_path / "y_raw.fif"),
        ica.apply(on_disk.copy().load_data(), exclude=[0], removal=removal),
    )
    assert relative(saved, expected) < 1e-12
    assert (
        relative(lazy.copy().crop(2, 4).pick(["Cz"]), expected.copy().crop(2, 4).pick(["Cz"]))
        < 1e-12
    )
    assert (saved.first_samp, list(saved.annotations.onset)) == (
        480,
        list(expected.annotations.onset),
    )
