import pickle
from pathlib import Path

import mne
import numpy as np
import pytest
from numpy.lib.recfunctions import drop_fields
from numpy.testing import assert_allclose, assert_array_equal

from mne_thinica import SubbandICA, ThinICA, clean, read_ica, subband_ica, thin_ica
from mne_thinica.metrics import amari_error, match_sources, repeatability
from mne_thinica.simulation import simulate_raw
from mne_thinica.viz.bands import plot_bands
from tests.helpers import as_epochs, as_raw, likeness, relative, sources_of
from truth.mixtures import SFREQ, coupled_rhythms, with_drifts
from truth.recordings import filtered, read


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


def test_the_targets_filters_are_learnt_on_the_weighted_bands(raw):
    thin = ThinICA(targets="blink").fit(raw)
    ica = clean(raw, "blink", ica=SubbandICA())[1]
    assert ica.bands_["weight"][1] > 0.9 > 0.5 > ica.bands_["weight"][-1]
    assert relative(ica.filters_, thin.filters_) > 1e-3
    assert likeness(sources_of(ica, raw), sources_of(thin, raw)) > 0.995

    def slow_share(bands):
        """Return how much of what the filter lets through between blinks is under 8 Hz."""
        course = sources_of(SubbandICA(targets="blink", bands=bands).fit(raw), quiet)[0]
        return mne.filter.filter_data(course, 160, None, 8).var() / course.var()

    quiet = simulate_raw(n_channels=32, sfreq=160, artifacts=[], leads=True).raw
    quiet.filter(1, None)
    assert slow_share([(1, 8)]) < 0.9 * slow_share([(8, None)])


def test_options_that_the_targets_cannot_use_are_refused(raw):
    with pytest.raises(ValueError, match="wavelet has no effect on these targets"):
        clean(raw, ica=SubbandICA(wavelet="db4"))
    with pytest.raises(ValueError, match="bands has no effect on these targets"):
        SubbandICA(targets="line", bands=[(1, 30)]).fit(raw)
    assert SubbandICA(3, targets="blink", wavelet="db4").fit(raw).n_components_ == 3
    bands = SubbandICA(targets=raw.ch_names[0]).fit(raw).bands_
    assert bands[["fmin", "fmax", "weight"]].tolist() == [(0, 80, 1)]


@pytest.mark.parametrize(("n_channels", "count", "epoched"), [(19, None, False), (32, 5, True)])
def test_one_component_holds_the_blink_of_unfiltered_data(n_channels, count, epoched):
    raw = simulate_raw(n_channels=n_channels).raw
    ica = SubbandICA(count).fit(as_epochs(raw, 1.0) if epoched else raw)
    blink = sources_of(ThinICA(targets="blink").fit(raw.filter(1, None)), raw)
    assert likeness(sources_of(ica, raw), blink) > 0.9


@pytest.mark.parametrize("count", [None, 6])
def test_a_fit_under_sensor_noise_means_the_same_to_plain_mne(count, tmp_path):
    raw = simulate_raw(n_channels=19).raw.filter(1, None)
    ica = SubbandICA(count).fit(raw).save(tmp_path / "x-ica.fif")
    assert count or (ica.scores_ == 0).sum() == 2  # these complete the noise model's 17 sources
    plain, sources = mne.preprocessing.read_ica(tmp_path / "x-ica.fif"), sources_of(ica, raw)
    assert relative(sources_of(plain, raw), sources) < 1e-4
    expected = raw.get_data() - ica.patterns_[:, [0, 3]] @ sources[[0, 3]]
    for one in ica, plain:
        assert relative(one.apply(raw.copy(), exclude=[0, 3]).get_data(), expected) < 1e-4
        assert relative(one.apply(raw.copy()), raw) < 1e-4


def test_only_the_papers_rules_ask_for_a_high_pass(simulation):
    with pytest.warns(RuntimeWarning, match="high-pass"):
        SubbandICA(2, select="node").fit(simulation.raw)


def test_given_bands_are_in_hertz(coupled, tmp_path):
    SubbandICA(bands=[(13, None)]).fit(coupled[0]).save(tmp_path / "x-ica.fif")
    ica = read_ica(tmp_path / "x-ica.fif")
    assert ica.bands == [(13, None)]
    assert abs(ica.bands_["fmin"][ica.bands_["weight"] > 0].min() - 13) < 0.5
    assert amari_error(ica.filters_, coupled[1]) < 0.03
    with pytest.raises(ValueError, match="Nyquist frequency of 125 Hz"):
        SubbandICA(bands=[(1, 200)]).fit(coupled[0])


def test_a_file_of_the_first_version_plots_and_refits(coupled, tmp_path):
    ica = read_ica(Path(__file__).parent / "data" / "version1_SubbandICA-ica.fif")
    assert_array_equal(ica.bands_["weight"], ica.bands_["kept"])
    ica.plot_bands(show=False)
    # That version took options which had no effect, and had no bands.
    settings = ica.get_params() | {"decimated": True, "wavelet": "db4", "contrast": "jade"}
    del settings["bands"]
    fitted = {"tree_": drop_fields(ica.tree_, "weight"), "scales_": ica.scales_}
    ica = SubbandICA._restore(ica, {"settings": settings, "fitted": fitted})
    ica.targets = None
    assert not ica.fit(coupled[0]).bands_["kept"].all()


def test_real_components_repeat_between_runs_and_survive_drifts(data_folder):
    first, second = (read(name).crop(0, 120) for name in ("S001R03", "S001R04"))
    fits = [SubbandICA().fit(filtered(raw)) for raw in (first, second)]
    assert (repeatability(*fits, filtered(first))[1] > 0.9).sum() >= 4  # Infomax has 3
    assert fits[0].bands_["weight"][fits[0].bands_["fmin"] > 50].max() < 0.3
    drifting = SubbandICA().fit(with_drifts(first, np.random.default_rng(0)))
    best = SubbandICA(10).fit(filtered(first))
    courses = [sources_of(ica, filtered(first)) for ica in (drifting, best)]
    assert np.median(match_sources(*courses)[1]) > 0.85


def test_bad_settings_fail_at_once():
    with pytest.raises(ValueError, match="orthogonal wavelet"):
        SubbandICA(wavelet="bior2.2")
    with pytest.raises(ValueError, match="wavelet has no effect"):
        SubbandICA(wavelet="db4", extraction="hierarchical")
    with pytest.raises(RuntimeError, match="fit the ICA first"):
        SubbandICA().plot_bands()


def test_the_plot_shows_the_weights_and_marks_the_dropped_bands(fitted):
    axes = fitted.plot_bands(show=False).axes[0]
    weights, dropped = (patch.get_data() for patch in axes.patches)
    assert_array_equal(weights.values, fitted.bands_["weight"])
    assert_array_equal(weights.edges[1:], fitted.bands_["fmax"])
    assert_array_equal(dropped.values == 0, fitted.bands_["kept"])
    assert axes.get_xlabel() == "Frequency (Hz)"


def test_pictures_are_plotted_as_a_map():
    X = np.random.default_rng(0).laplace(size=(3, 64, 80)).cumsum(axis=1)
    result = subband_ica(X, ndim=2, select="threshold", level=2)
    axes = plot_bands(result, show=False).axes[0]
    assert len(axes.patches) == (~result.bands["kept"]).sum() > 0


def test_a_component_is_as_stable_among_a_few_as_among_all():
    raw = simulate_raw(n_channels=19, duration=60).raw.filter(1, None)
    few, every = SubbandICA(6, rng=0).fit(raw), SubbandICA(rng=0).fit(raw)
    same, likeness = match_sources(sources_of(every, raw), sources_of(few, raw))
    assert likeness.min() > 0.99
    ours, expected = (one.estimate_stability(raw, n_resamples=3) for one in (few, every))
    assert (ours > expected[same] - 0.01).all()
