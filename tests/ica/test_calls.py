"""Calls mean what they say."""

import pickle

import mne
import numpy as np
import pytest
from mne.preprocessing import ICA

from mne_thinica import ThinICA, read_ica
from mne_thinica.adapters.positions import map_positions, template_positions
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, as_raw, mixed_raw, mixture, relative


def test_zeros_and_ones_are_a_mask(raw):
    ica = ThinICA(5).fit(raw)
    ica.find_artifacts(raw, lambda ica, inst: [0, 0, 0, 0, 1])
    assert ica.exclude == [4]


def test_a_second_recording_is_judged_anew(simulation, raw):
    ica = ThinICA(targets="blink").fit(raw)
    assert ica.find_artifacts(raw)[0].label == "blink"
    assert ica.find_artifacts(simulation.without().filter(1, None))[0].label == ""


def test_epochs_on_disk_that_lose_one(raw):
    raw.set_annotations(mne.Annotations(4.5, 1, "BAD"))
    ica = ThinICA(3).fit(raw)
    sources = ica.get_sources(as_epochs(raw, preload=False))
    assert len(sources.events) == len(sources.get_data()) == 29
    assert ica.find_bads_muscle(as_epochs(raw, preload=False))[1].shape == (3,)
    assert ica.plot_properties(as_epochs(raw, preload=False), 0, show=False)


@pytest.mark.parametrize("option", ["reject", "flat"])
def test_an_unknown_key_of_reject(raw, option):
    with pytest.raises(ValueError, match="'EEG'"):
        ThinICA(1).fit(raw, **{option: {"EEG": 1e-4}})


def test_a_subclass_and_a_square_ica_are_read_as_saved(tmp_path):
    class Mine(ThinICA):
        METHOD = "mine"

    raw, path = mixed_raw()[0], tmp_path / "x-ica.fif"
    ica = Mine(2).fit(raw).save(path)
    assert type(read_ica(path)) is Mine
    Mine.METHOD = "renamed"
    with pytest.raises(ValueError, match="method 'mine'"):
        read_ica(path)
    ica = ThinICA(2).fit(raw)
    ica.exclude = [1]
    ica.to_square().save(path, overwrite=True)
    assert type(square := read_ica(path)) is ICA
    assert relative(square.apply(raw.copy()), ica.apply(raw.copy())) < 1e-8


def test_clone_and_settings_that_outlive_a_fit(cls):
    base = pytest.importorskip("sklearn.base")
    ica = cls(2, fit_params={"tol": 1e-3})
    ica.n_pca_components = 5
    raw = mixed_raw()[0]
    twin = base.clone(ica.fit(raw))
    assert (twin.current_fit, twin.get_params()) == ("unfitted", ica.get_params())
    assert np.linalg.matrix_rank(np.cov(ica.apply(raw).get_data())) == 5


def test_a_lazy_result_can_be_pickled(raw):
    ica = ThinICA(1).fit(raw)
    lazy = pickle.loads(pickle.dumps(ica.apply_lazily(raw, [0])))
    assert relative(lazy, ica.apply(raw, exclude=[0])) < 1e-12


def test_iclabel_names_the_channels_that_it_cannot_judge():
    pytest.importorskip("mne_icalabel")
    raw = as_raw(1e-6 * mixture()[0], ["mag", "eeg"] * 6)
    with pytest.raises(ValueError, match=r"EEG alone.*mag"):
        ThinICA(2).fit(raw).find_artifacts(raw, "iclabel")


def test_maps_of_a_bipolar_chain_lie_at_the_midpoints():
    raw = simulate_raw(n_channels=19, duration=20, artifacts=["blink"]).raw.filter(1, None)
    anodes, cathodes = (
        ["Fp1", "F7", "Fp1", "F3", "Fp2", "Fp2"],
        ["F7", "T7", "F3", "C3", "F8", "F4"],
    )
    chain = mne.set_bipolar_reference(raw, anodes, cathodes).pick(slice(-6, None))
    ica = ThinICA(2).fit(chain)
    ends = template_positions(mne.create_info(["Fp1", "F7"], 1, "eeg"))
    assert np.linalg.norm(map_positions(ica.info)[0] - ends.mean(axis=0)) < 0.01
    assert ica.info["bads"] == []
    assert ica.plot_components(show=False).axes[0].images
    assert ica.plot_properties(chain, 0, show=False)


def test_plots_with_an_electrode_that_has_no_place(raw):
    raw.set_montage(None).rename_channels({"Cz": "mystery"})
    ica = ThinICA(2).fit(raw)
    for inst in (raw, as_epochs(raw)):
        assert ica.plot_properties(inst, 0, show=False)
        assert ica.plot_sources(inst, show=False)
