import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from benchmarks.subband import SFREQ, coupled_rhythms, shared_noise, shared_sine
from mne_thinica import Cumulants, subband_ica, thin_ica
from mne_thinica.metrics import amari_error, match_sources, performance_index
from tests.helpers import mixture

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


@pytest.mark.parametrize("count", [None, 2])
@pytest.mark.parametrize("high_pass", [False, True])
def test_independent_sources_give_exactly_thin_ica(count, high_pass):
    for X in mixture()[0], coupled_rhythms(rng(0), "coloured", amplitude=0)[0]:
        if high_pass:
            X = signal.sosfiltfilt(signal.butter(4, 0.01, "high", output="sos"), X)
        result = subband_ica(X, count)
        assert result.bands["kept"].all()
        assert_array_equal(result.filters, thin_ica(X, count).filters)
        assert_array_equal(result.rebuild(X), X)


def test_independent_pictures_keep_every_band():
    assert subband_ica(rng(0).laplace(size=(4, 90, 70)), ndim=2).bands["kept"].all()


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_rhythm_with_dimensions_of_its_own_stays(noise):
    sources = rng(0).laplace(size=(6, 8000))
    sources[:2] = np.sin(0.7 * np.arange(8000) + np.c_[[0, 1]]) + noise * rng(1).normal(
        size=(2, 8000)
    )
    assert subband_ica(rng(2).normal(size=(6, 6)) @ sources).bands["kept"].all()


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


@pytest.mark.parametrize("select", ["auto", "threshold"])
def test_an_automatic_level_splits_only_around_the_rhythm(rhythms, select):
    bands = subband_ica(rhythms[0], select=select).bands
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
    assert_allclose(second.filters * scales[order], first.filters[:, order], atol=2e-3)
    assert_array_equal(subband_ica(epochs, select=select).filters, first.filters)


@pytest.mark.parametrize("select", ["auto", "node", "threshold"])
def test_short_epochs_get_a_smaller_tree_or_an_error(rhythms, select):
    assert len(subband_ica(in_epochs(rhythms[0], 5), select=select).tree) == 1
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
        assert peak < 0.75 * X.nbytes
    assert is_dropped(result, 10 / SFREQ)
