"""Sub-band ICA under sensor noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from mne_thinica import ConvergenceWarning, subband_ica, thin_ica
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.core.sdica.noisy import NoiseModel
from mne_thinica.metrics import match_sources

N_SENSORS, N_SOURCES, N_TIMES = 16, 10, 16_000


def rhythms(count, rng, radius):
    angles = rng.permutation(np.linspace(0.2, 2.6, count))
    poles = [[1, -2 * radius * np.cos(angle), radius**2] for angle in angles]
    courses = np.array([signal.lfilter([1], a, rng.normal(size=N_TIMES)) for a in poles])
    return courses / courses.std(axis=1, keepdims=True)


def noisy_mixture(seed):
    """Return ten rhythms at sensors that each have a noise with a spectrum of its own."""
    rng = np.random.default_rng(seed)
    sources, maps = rhythms(N_SOURCES, rng, 0.7), rng.normal(size=(N_SENSORS, N_SOURCES))
    return maps @ sources + 2 * rhythms(N_SENSORS, rng, 0.7), sources, maps


def map_errors(result, maps):
    """Return the sine of the angle between each true map and the nearest pattern."""
    return np.sqrt(1 - abs(unit_rows(maps.T) @ unit_rows(result.patterns.T).T).max(axis=1) ** 2)


def course_shares(result, X, sources):
    """Return each source's correlation with its component, over that of the best filter."""
    best = np.linalg.lstsq(X.T, sources.T)[0].T @ X
    return match_sources(result.transform(X), sources)[1] / best.std(axis=1)


@pytest.mark.parametrize("seed", range(3))
def test_maps_and_courses_are_both_found_under_noise(seed):
    X, sources, maps = noisy_mixture(seed)
    result = subband_ica(X)
    square = thin_ica(X, contrast="sobi")
    assert np.median(map_errors(result, maps)) < np.median(map_errors(square, maps)) / 2
    assert np.median(course_shares(result, X, sources)) > 0.9
    assert_allclose(result.filters @ result.patterns, np.eye(N_SENSORS), atol=1e-9)
    assert result.converged
    assert (np.diff(result.history) > 0).all()


def test_the_gradient_is_that_of_the_likelihood():
    rng = np.random.default_rng(0)
    covariances = np.array([np.cov(rng.normal(size=(6, 20))) for _ in range(4)])
    model = NoiseModel(covariances, np.arange(1, 5) / 10, rng.normal(size=(6, 3)), 0.1)
    point = model.start + 0.02 * rng.normal(size=model.start.shape)
    step = 1e-6 * rng.normal(size=point.shape)
    rise = model.evaluate(point + step).scores - model.evaluate(point - step).scores
    assert rise[0] == pytest.approx(2 * np.vdot(model.evaluate(point).gradient, step), rel=1e-5)


def test_a_few_components_are_the_strongest_of_the_full_fit():
    X, sources, maps = noisy_mixture(0)
    X += 2 * maps[:, :3] @ sources[:3]
    few, full = subband_ica(X, 3), subband_ica(X)
    assert match_sources(few.transform(X), sources[:3])[1].min() > 0.8
    indices = match_sources(full.transform(X), few.transform(X))[0]
    assert_allclose(few.filters, full.filters[indices])
    assert_allclose(few.patterns, full.patterns[:, indices])


def test_sparse_sources_of_one_spectrum_are_kept_apart():
    X, rng = noisy_mixture(0)[0], np.random.default_rng(1)
    onsets = rng.random((2, N_TIMES)) < 0.002
    blinks = signal.lfilter(np.hanning(20), 1, onsets)
    X += 15 * rng.normal(size=(N_SENSORS, 2)) @ blinks
    assert match_sources(subband_ica(X, 4).transform(X), blinks)[1].min() > 0.9


def test_mains_is_gathered_in_two_components():
    X, _, maps = noisy_mixture(0)
    waves = np.sin(1.96 * np.arange(N_TIMES) + np.c_[[0, np.pi / 2]])
    X += 500 * np.random.default_rng(1).normal(size=(N_SENSORS, 2)) @ waves
    result = subband_ica(X)
    shares = 2 * np.square(result.transform(X) @ waves.T / N_TIMES).sum(axis=1)
    assert np.sort(shares)[-3] < 0.1 < 0.9 < np.sort(shares)[-2]
    assert np.median(map_errors(result, maps)) < 0.3
    assert not result.bands["kept"][np.searchsorted(result.bands["fmax"], 1.96 / (2 * np.pi))]


def test_an_average_reference_and_a_flat_channel_do_no_harm():
    X, _, maps = noisy_mixture(0)
    X, maps = (np.vstack([one - one.mean(axis=0), 0 * one[:1]]) for one in (X, maps))
    result = subband_ica(X)
    assert result.rank == N_SENSORS - 1
    square = thin_ica(X, contrast="sobi")
    assert np.median(map_errors(result, maps)) < 0.8 * np.median(map_errors(square, maps))


def test_the_order_and_the_units_of_channels_do_not_matter():
    X, rng = noisy_mixture(0)[0], np.random.default_rng(1)
    other = (X * 10 ** rng.uniform(-12, 6, (N_SENSORS, 1)))[rng.permutation(N_SENSORS)]
    first, second = subband_ica(X, 8), subband_ica(other, 8)
    assert match_sources(first.transform(X), second.transform(other))[1].min() > 0.99
    assert_array_equal(subband_ica(X, 8).filters, first.filters)


def test_the_limits_and_the_callback_reach_the_solver():
    X, seen = noisy_mixture(0)[0], []
    with pytest.warns(ConvergenceWarning, match="in 3 iterations"):
        subband_ica(X, 2, max_iter=3, callback=seen.append)
    assert np.shape(seen) == (3, 2, N_SENSORS)
    assert subband_ica(X, tol=1.0).n_iter < subband_ica(X).n_iter


def test_a_wavelet_or_a_start_selects_the_tiles():
    X = noisy_mixture(0)[0]
    noisy = subband_ica(X)
    assert (noisy.scores == 0).sum() == 2
    for options in {"wavelet": "db4"}, {"init": noisy.filters}:
        assert subband_ica(X, **options).scores.all()


def test_an_ascent_that_cannot_rise_further_has_converged():
    X = noisy_mixture(0)[0][:, :4000]
    assert subband_ica(X, tol=0.0, max_iter=20_000).converged
