import pickle

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.subband import SFREQ, coupled_rhythms
from mne_thinica import SubbandICA, ThinICA, read_ica, subband_ica, thin_ica
from mne_thinica.metrics import amari_error
from mne_thinica.simulation import simulate_raw
from mne_thinica.viz.bands import plot_bands
from tests.helpers import as_epochs, as_raw


@pytest.fixture(scope="module")
def coupled():
    data, mixing = coupled_rhythms(np.random.default_rng(0), amplitude=1.5, count=8)
    return as_raw(1e-6 * data, sfreq=SFREQ), mixing


@pytest.fixture(scope="module")
def fitted(coupled):
    return SubbandICA().fit(coupled[0])


@pytest.mark.parametrize(("as_inst", "decim"), [(None, None), (None, 2), (as_epochs, None)])
def test_bands_are_in_hertz(coupled, as_inst, decim):
    raw, mixing = coupled
    ica = SubbandICA().fit(as_inst(raw) if as_inst else raw, decim=decim)
    assert amari_error(ica.filters_, mixing) < 0.025
    bands, worst = ica.bands_, ica.bands_[ica.bands_["dependence"].argmax()]
    assert_array_equal(np.r_[bands["fmin"], SFREQ / 2], np.r_[0, bands["fmax"]])
    assert not worst["kept"]
    assert 7 < worst["fmin"] < worst["fmax"] < 13


def test_bands_and_settings_survive_saving_copying_and_pickling(coupled, tmp_path):
    settings = {"wavelet": "db6", "level": 4, "select": "threshold", "decimated": True}
    ica = SubbandICA(3, **settings).fit(coupled[0])
    ica.save(tmp_path / "x-ica.fif")
    for twin in read_ica(tmp_path / "x-ica.fif"), ica.copy(), pickle.loads(pickle.dumps(ica)):
        assert_array_equal(twin.bands_, ica.bands_)
        assert twin.get_params().items() >= settings.items()


@pytest.mark.parametrize("select", ["auto", "threshold"])
def test_no_filter_reaches_into_a_bad_span(coupled, select):
    raw = coupled[0].copy().set_annotations(mne.Annotations([20, 21.1], [1, 0.5], "BAD"))
    first = SubbandICA(select=select).fit(raw)
    raw[:, 5000:5250] = 1.0
    assert not first.bands_["kept"].all()
    assert_allclose(SubbandICA(select=select).fit(raw).filters_, first.filters_)


def test_a_function_as_contrast(coupled, tmp_path):
    raw, mixing = coupled
    ica = SubbandICA(contrast=lambda signals: thin_ica(signals).filters).fit(raw)
    assert amari_error(ica.filters_, mixing) < 0.025
    ica.save(tmp_path / "x-ica.fif")
    assert_allclose(read_ica(tmp_path / "x-ica.fif").filters_, ica.filters_, rtol=1e-5)


def test_targets_alone_leave_one_whole_band(raw):
    bands = SubbandICA(targets="blink").fit(raw).bands_
    assert bands[["fmin", "fmax", "kept"]].tolist() == [(0, 80, True)]


@pytest.mark.parametrize(("n_channels", "epoched"), [(8, False), (19, False), (32, True)])
def test_blinks_and_line_noise_keep_their_bands(n_channels, epoched):
    raw = simulate_raw(n_channels=n_channels).raw.filter(1, None)
    inst = as_epochs(raw, 1.0) if epoched else raw
    assert_array_equal(SubbandICA(5).fit(inst).filters_, ThinICA(5).fit(inst).filters_)


@pytest.mark.parametrize("name", ["S001R03", "S002R01", "S003R01"])
def test_real_eeg_keeps_every_band(data_folder, name):
    raw = mne.io.read_raw(next(data_folder.rglob(f"{name}.edf")), preload=True).filter(1, None)
    assert SubbandICA(10).fit(raw).bands_["kept"].all()


def test_bad_settings_fail_at_once():
    with pytest.raises(ValueError, match="orthogonal wavelet"):
        SubbandICA(wavelet="bior2.2")
    with pytest.raises(RuntimeError, match="fit the ICA first"):
        SubbandICA().plot_bands()


def test_the_plot_shows_every_node_and_marks_the_dropped_bands(fitted):
    axes = fitted.plot_bands(show=False).axes[0]
    assert_allclose(axes.collections[0].get_array(), fitted.tree_["dependence"])
    red = [patch.get_x() for patch in axes.patches if np.ptp(patch.get_facecolor()[:3])]
    assert sorted(red) == fitted.bands_["fmin"][~fitted.bands_["kept"]].tolist()
    assert axes.get_xlabel() == "Frequency (Hz)"


def test_pictures_are_plotted_as_a_map():
    X = np.random.default_rng(0).laplace(size=(3, 64, 80)).cumsum(axis=1)
    result = subband_ica(X, ndim=2, select="threshold", level=2)
    axes = plot_bands(result, show=False).axes[0]
    assert len(axes.patches) == (~result.bands["kept"]).sum() > 0
