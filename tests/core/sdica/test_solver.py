import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from mne_thinica import Cumulants, subband_ica, thin_ica
from mne_thinica.metrics import amari_error, match_sources, performance_index
from tests.helpers import mixture
from truth.mixtures import SFREQ, coupled_rhythms, shared_noise, shared_sine

rng = np.random.default_rng


def is_dropped(result, frequency):
    """Tell whether the band that holds a frequency, in cycles per sample, was left out."""
    return not result.bands["kept"][np.searchsorted(result.bands["fmax"], frequency)]


def in_epochs(X, length):
    return X.reshape(len(X), -1, length).swapaxes(0, 1)


@pytest.fixture(scope="module")
def rhythms():
    return coupled_rhythms(rng(0), amplitude=1.5, count=8)


@pytest.mark.parametrize(
    ("frequency", "amplitude"), [(0.41, 1), (2.14, 1), (np.pi / 2, 8), (3.0, 0.3)]
)
def test_a_shared_sine_is_separated_to_half_the_papers_error(frequency, amplitude):
    draws = [shared_sine(rng(seed), frequency, amplitude) for seed in range(8)]
    errors = [amari_error(subband_ica(X).filters, mixing) for X, mixing in draws]
    assert np.median(errors) < 0.0025
    assert max(errors) < 0.01


@pytest.mark.parametrize(("seed", "shape"), [(0, (200, 200)), (1, (151, 233))])
def test_pictures_with_shared_noise(seed, shape):
    pytest.importorskip("skimage")
    X, mixing = shared_noise(rng(seed), shape)
    result = subband_ica(X, ndim=2)
    assert amari_error(result.filters, mixing) < 0.025
    assert result.transform(X).shape == result.rebuild(X).shape == X.shape
    assert np.prod(result.bands["fmax"] - result.bands["fmin"], axis=1).sum() == 0.25
    by_rule = subband_ica(X, ndim=2, select="threshold", level=2, decimated=True)
    assert amari_error(by_rule.filters, mixing) < 0.06


@pytest.mark.parametrize("background", ["white", "coloured"])
def test_coupled_rhythms_cost_only_their_band(background):
    X, mixing = coupled_rhythms(rng(1), background, amplitude=1.5)
    result = subband_ica(X)
    assert amari_error(result.filters, mixing) < amari_error(thin_ica(X).filters, mixing) / 4
    dropped = result.bands[~result.bands["kept"]]
    assert 7 < SFREQ * dropped["fmin"].min() < 9
    assert 11 < SFREQ * dropped["fmax"].max() < 13


def test_a_rhythm_is_found_among_more_sources_than_are_screened():
    X, mixing = coupled_rhythms(rng(0), count=48, n_times=40_000)
    result = subband_ica(X, 6)
    assert is_dropped(result, 10 / SFREQ)
    assert performance_index(result.filters, mixing) < 2e-4


@pytest.mark.parametrize("seed", range(3))
def test_a_rhythm_is_found_among_many_noisy_sensors(seed):
    X, mixing = coupled_rhythms(rng(seed))
    sensors = rng(seed).normal(size=(64, 12))
    X = sensors @ np.linalg.solve(mixing, X) + rng(seed + 9).normal(size=(64, X.shape[1]))
    assert amari_error(subband_ica(X, 12).filters, sensors) < 0.025


def test_a_stop_band_does_not_mislead():
    X, mixing = coupled_rhythms(rng(0), count=6)
    X = signal.lfilter(signal.firwin(101, 0.5), 1, X)
    assert amari_error(subband_ica(X).filters, mixing) < 0.08


def test_independent_sources_lose_no_band_and_no_accuracy():
    X, mixing = coupled_rhythms(rng(0), "coloured", amplitude=0)
    result = subband_ica(X)
    assert result.bands["kept"].all()
    assert amari_error(result.filters, mixing) < 1.1 * amari_error(thin_ica(X).filters, mixing)
    assert_array_equal(result.rebuild(X), X)


@pytest.mark.parametrize("count", [None, 3])
def test_white_sources_are_found_by_their_distributions(count):
    X, sources, _ = mixture(20)
    assert match_sources(subband_ica(X, count).transform(X), sources[:3])[1].min() > 0.98


def taking_turns(count, n_noises=0, n_times=16_000):
    """Return Gaussian sources of one spectrum, each active at its own times in each of 4 bands."""
    bands = [(0.01, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.99)]
    filters = [signal.butter(6, band, "bandpass", output="sos") for band in bands]
    generator = rng(0)
    parts = np.array([signal.sosfilt(f, generator.normal(size=(count, n_times))) for f in filters])
    # One band is always on, so a source's total power is steady, and its samples are Gaussian.
    turns = generator.integers(4, size=(count, n_times // 400)).repeat(400, axis=1)
    sources = np.take_along_axis(parts, turns[np.newaxis], 0)[0] * 2
    sources = np.vstack([sources, generator.normal(size=(n_noises, n_times))])
    mixing = generator.normal(size=(len(sources),) * 2)
    return mixing @ sources, mixing


def test_tiles_part_sources_that_neither_samples_nor_spectra_can():
    X, mixing = taking_turns(6)
    assert amari_error(subband_ica(X).filters, mixing) < 0.02
    assert amari_error(thin_ica(X).filters, mixing) > 0.1


def test_a_thin_fit_refines_its_start_against_a_background():
    X, mixing = taking_turns(2, 10)
    start = np.linalg.inv(mixing)
    start = start[:2] + 0.15 * start[2:].sum(axis=0)
    result = subband_ica(X, 2, init=start)
    assert performance_index(result.filters, mixing) < performance_index(start, mixing) / 50
    assert_allclose(result.filters @ result.patterns, np.eye(2), atol=1e-9)


def test_wavelet_and_level_shape_the_tiles():
    X, mixing = taking_turns(4)
    fits = [subband_ica(X, **options) for options in ({}, {"wavelet": "db2"}, {"level": 4})]
    assert [len(fit.bands) for fit in fits] == [128, 128, 16]
    errors = [amari_error(fit.filters, mixing) for fit in fits]
    assert max(errors) < 0.03
    assert np.diff(np.sort(errors)).min() > 1e-5


def test_drifts_are_left_out(rhythms):
    X, mixing = rhythms
    drifts = signal.sosfiltfilt(signal.butter(4, 0.002, output="sos"), rng(1).normal(size=X.shape))
    result = subband_ica(X + 1000 * drifts)
    assert not result.bands["kept"][0]
    assert amari_error(result.filters, mixing) < 0.025


def test_a_wide_lowest_band_is_no_drift():
    X = signal.lfilter([1], [1, -0.95], rng(0).laplace(size=(4, 8000)))
    assert subband_ica(X, level=2).bands["weight"][0] == 1


def test_a_floor_of_noise_gets_no_weight():
    sources = signal.lfilter(*signal.butter(4, 0.2), np.linalg.solve(*taking_turns(6)[::-1]))
    X = rng(1).normal(size=(6, 6)) @ sources + 0.05 * rng(2).normal(size=sources.shape)
    bands = subband_ica(X).bands
    assert bands["weight"][bands["fmax"] < 0.08].min() > 0.4
    assert np.median(bands["weight"][bands["fmin"] > 0.25]) < 0.1


def test_given_bands_are_the_only_ones_learnt_on(rhythms):
    X, mixing = rhythms
    result = subband_ica(X, bands=[(0.06, 0.2), (0.2, None)])
    centres = (result.bands["fmin"] + result.bands["fmax"]) / 2
    assert_array_equal(result.bands["kept"], centres > 0.06)
    assert amari_error(result.filters, mixing) < 0.03
    assert amari_error(subband_ica(X, bands=(0.03, 0.05)).filters, mixing) > 0.1


def test_independent_pictures_keep_every_band():
    assert subband_ica(rng(0).laplace(size=(4, 90, 70)), ndim=2).bands["kept"].all()


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_rhythm_with_dimensions_of_its_own_keeps_to_them(noise):
    sources = rng(0).laplace(size=(6, 8000))
    sources[:2] = np.sin(0.7 * np.arange(8000) + np.c_[[0, 1]]) + noise * rng(1).normal(
        size=(2, 8000)
    )
    mixing = rng(2).normal(size=(6, 6))
    result = subband_ica(mixing @ sources)
    assert match_sources(result.transform(mixing @ sources), sources[2:])[1].min() > 0.98
    assert noise or not is_dropped(result, 0.7 / (2 * np.pi))


def test_sources_and_mixtures_are_rebuilt_without_the_rhythm(rhythms):
    X, mixing = rhythms
    own = np.linalg.solve(mixing, X)[4:]
    result = subband_ica(X)
    sources = result.transform(X)
    assert_allclose(sources.std(axis=1), 1, atol=1e-5)
    assert match_sources(sources, np.linalg.solve(mixing, X))[1].min() > 0.995
    assert abs(np.corrcoef(sources) - np.eye(8)).max() > 0.4
    assert abs(np.corrcoef(result.rebuild(sources)) - np.eye(8)).max() < 0.04
    assert match_sources(result.transform(result.rebuild(X)), own)[1].min() > 0.97


def test_thin_patterns_come_from_the_kept_bands(rhythms):
    X, mixing = rhythms
    result = subband_ica(X, 6)
    assert_allclose(result.filters @ result.patterns, np.eye(6), atol=1e-9)
    loadings = np.sort(abs(np.linalg.solve(mixing, result.patterns)), axis=0)
    assert (loadings[-2] / loadings[-1]).max() < 0.07  # least squares on all bands gives over 0.4


@pytest.mark.parametrize(
    "options",
    [
        {"contrast": "jade"},
        {"contrast": Cumulants(4), "optimizer": "fixed-point"},
        {"extraction": "hierarchical"},
        {"level": 6},
        {"select": "threshold"},
        {"select": "threshold", "level": 4, "decimated": True, "wavelet": "db10"},
    ],
    ids=str,
)
def test_other_solvers_and_rules(rhythms, options):
    result = subband_ica(rhythms[0], **options)
    assert is_dropped(result, 10 / SFREQ)
    assert amari_error(result.filters, rhythms[1]) < 0.04


@pytest.mark.parametrize("decimated", [False, True])
@pytest.mark.parametrize("frequency", [0.41, 2.14])
def test_the_papers_threshold_removes_a_sine_that_its_wavelet_leaks(frequency, decimated):
    draws = [shared_sine(rng(seed), frequency, 3) for seed in range(5)]
    fits = [subband_ica(X, select="threshold", level=5, decimated=decimated) for X, _ in draws]
    errors = [
        amari_error(fit.filters, mixing) for fit, (_, mixing) in zip(fits, draws, strict=True)
    ]
    assert np.median(errors) < 0.02


def test_the_entropy_estimator_finds_the_same_band():
    X = coupled_rhythms(rng(0), amplitude=2, count=4, n_times=4000)[0]
    for dependence in "cumulant", "entropy":
        bands = subband_ica(X, select="node", level=2, dependence=dependence).bands
        assert bands["dependence"].argmax() == 0


def test_the_papers_rules_follow_the_tree(rhythms):
    result = subband_ica(rhythms[0], select="threshold", level=4, threshold=0.001)
    assert len(result.tree) == 31
    limit = 0.001 * result.tree["dependence"].max()
    assert_array_equal(result.bands["kept"], result.bands["dependence"] < limit)
    result = subband_ica(rhythms[0], select="node", level=4)
    least = result.tree[result.tree["dependence"].argmin()]
    inside = (result.bands["fmin"] >= least["fmin"]) & (result.bands["fmax"] <= least["fmax"])
    assert_array_equal(result.bands["kept"], inside)


def test_the_papers_automatic_level_splits_only_around_the_rhythm(rhythms):
    bands = subband_ica(rhythms[0], select="threshold").bands
    assert_array_equal(np.r_[bands["fmin"], 0.5], np.r_[0, bands["fmax"]])
    assert bands["level"][bands["fmin"] >= 0.25].max() < bands["level"][~bands["kept"]].min()


def test_a_function_as_the_inner_ica(rhythms):
    X, mixing = rhythms

    def inner(signals):
        assert_allclose(np.cov(signals), np.eye(8), atol=1e-3)
        return 5 * thin_ica(signals, contrast="kurtosis").filters

    assert amari_error(subband_ica(X, contrast=inner).filters, mixing) < 0.04
    assert subband_ica(X, 3, contrast=inner).filters.shape == (3, 8)
    for wrong in np.ones((8, 8)), np.eye(2, 8), np.eye(7), None:
        with pytest.raises(ValueError, match="must return at least 3 finite, linearly independent"):
            subband_ica(X, 3, contrast=lambda signals, wrong=wrong: wrong)


def test_a_start_and_a_callback_speak_of_sensors(rhythms):
    X, mixing = rhythms
    seen = []
    start = np.linalg.inv(mixing)[[2]] + 0.02
    result = subband_ica(X, 1, init=start, callback=seen.append)
    assert abs(result.filters @ mixing).argmax() == abs(seen[-1] @ mixing).argmax() == 2


def test_known_noise_is_taken_off_the_kept_bands():
    X, mixing = coupled_rhythms(rng(3), amplitude=1.5, count=4, n_times=40_000)
    sources = np.linalg.solve(mixing, X) + np.c_[[0.1, 0.1, 0.1, 0.1]]
    mixing = np.linalg.qr(mixing)[0] * [0.6, 1, 2, 3] @ np.linalg.qr(mixing.T)[0]
    X = mixing @ sources + 0.6 * rng(0).normal(size=X.shape)
    plain, known = (
        amari_error(subband_ica(X, contrast="kurtosis", noise_cov=noise).filters, mixing)
        for noise in (None, 0.36)
    )
    assert known < plain / 2


def test_complex_sources_with_a_shared_tone():
    sources = rng(0).laplace(size=(4, 9000, 2)) @ [1, 1j]
    sources += 2 * np.exp(1j * (0.4 * np.arange(9000) + np.c_[:4]))
    mixing = rng(1).normal(size=(4, 4, 2)) @ [1, 1j]
    result = subband_ica(mixing @ sources)
    assert is_dropped(result, 0.4 / (2 * np.pi))
    assert amari_error(result.filters, mixing) < 0.07


@pytest.mark.parametrize("select", ["auto", "threshold"])
def test_the_order_and_units_of_channels_and_the_order_of_epochs_do_not_matter(rhythms, select):
    epochs = in_epochs(rhythms[0], 500)
    order, scales = rng(0).permutation(8), 10 ** rng(1).uniform(-12, 6, 8)
    first = subband_ica(epochs, select=select)
    second = subband_ica((epochs[::-1] * scales[:, np.newaxis])[:, order], select=select)
    assert not first.bands["kept"].all()
    assert_array_equal(first.bands["kept"], second.bands["kept"])
    assert_allclose(abs(second.filters) * scales[order], abs(first.filters[:, order]), atol=0.01)
    assert_array_equal(subband_ica(epochs, select=select).filters, first.filters)


@pytest.mark.parametrize("select", ["auto", "node", "threshold"])
def test_short_epochs_get_a_smaller_tree_or_an_error(rhythms, select):
    assert len(subband_ica(in_epochs(rhythms[0], 5), select=select).tree) == 1
    with pytest.raises(ValueError, match="too few for any bands"):
        subband_ica(in_epochs(rhythms[0], 5), bands=[(0.1, 0.4)])
    with pytest.raises(ValueError, match=r"level=4 .*needs \d+ contiguous samples.* have 20"):
        subband_ica(in_epochs(rhythms[0], 20), select=select, level=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 11}, "above the limit of 10"),
        ({"level": 6, "ndim": 2}, "above the limit of 5"),
        ({"level": "deep"}, "level.* must be an integer"),
        ({"select": "best"}, "select must be one of"),
        ({"dependence": "hsic"}, "dependence must be one of"),
        ({"threshold": 0}, "threshold is a share"),
        ({"decimated": "yes"}, "True or False"),
        ({"threshold": 0.1}, "threshold has no effect with select='auto'"),
        ({"threshold": 0.1, "select": "node"}, "threshold has no effect"),
        ({"decimated": True}, "decimated has no effect"),
        ({"dependence": "entropy"}, "dependence has no effect"),
        ({"bands": [(0.1, 0.2)], "select": "node"}, "bands has no effect"),
        ({"wavelet": "db4", "contrast": "jade"}, "wavelet has no effect"),
        ({"bands": []}, "pairs of a lower and a higher"),
        ({"bands": "alpha"}, "pairs of a lower and a higher"),
        ({"bands": [(0.2, 0.1)]}, "pairs of a lower and a higher"),
        ({"bands": [(1, 40)]}, "Nyquist frequency of 0.5 cycles per sample"),
        ({"bands": [(0.1, 0.1001)]}, "holds no leaf"),
        ({"ndim": 3}, "ndim is 3"),
        ({"ndim": 2}, r"\(n_channels, height, width\)"),
    ],
    ids=str,
)
def test_bad_settings_are_named(rhythms, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        subband_ica(rhythms[0], **options)


def test_memory_stays_small_however_many_nodes():
    X = coupled_rhythms(rng(0), count=64, n_times=150_000)[0]
    rules = [{"select": "threshold", "level": level} for level in (2, 5)]
    for options in {}, *rules:
        tracemalloc.start()
        result = subband_ica(X, 3, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (0.75 if options else 1) * X.nbytes  # the default separates all 64
    assert is_dropped(result, 10 / SFREQ)
