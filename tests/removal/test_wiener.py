from functools import partial

import numpy as np
import pytest

from mne_thinica.removal import wiener


@pytest.fixture(params=range(8))
def model(request):
    """Two maps, their sources' covariance, and that of a noise with weak directions."""
    rng = np.random.default_rng(request.param)
    mixing, spread = rng.normal(size=(16, 16)) * np.logspace(0, -2, 16), rng.normal(size=(2, 2))
    return rng.normal(size=(16, 2)), spread @ spread.T, mixing @ mixing.T


def test_unit_gain_passes_each_map_alone(model):
    maps, _, noise = model
    filters, outputs = wiener.unit_gain(maps, noise)
    np.testing.assert_allclose(filters @ maps, np.eye(2), atol=1e-8)
    np.testing.assert_allclose(filters @ noise @ filters.T, outputs, rtol=1e-6)


def test_no_other_filter_has_less_error(model):
    maps, powers, noise = model
    best = wiener.wiener(maps, 1e-3 * powers, noise)
    others = best + 1e-3 * np.random.default_rng(0).normal(size=(20, 2, 16))
    least, *errors = (wiener.error(maps, one, noise, 1e-3 * powers) for one in (best, *others))
    assert least < min(errors)


def test_the_sources_powers_are_found_and_bounded(model):
    maps, powers, noise = model
    artifact = maps @ powers @ maps.T
    np.testing.assert_allclose(wiener.source_powers(maps, artifact, noise), powers, rtol=1e-6)
    assert not wiener.source_powers(maps, -artifact, noise).any()
    bounded = wiener.source_powers(maps, 1e9 * artifact, noise, 0.99)
    assert np.linalg.eigvalsh(noise - maps @ bounded @ maps.T).min() > 0


def test_the_prior_is_as_heavy_as_it_can_be_at_a_small_cost(model):
    maps, powers, noise = model
    solve = partial(wiener.wiener, maps, powers)
    cost = partial(wiener.error, maps, noise=noise, powers=powers)
    weight = wiener.prior_weight(solve, cost, noise, 0.01 * np.eye(16))
    least, taken, heavier = (
        cost(solve(noise + 0.01 * one * np.eye(16))) for one in (0, weight, 2 * weight + 0.003)
    )
    assert least <= taken < 1.07 * least and heavier > 1.05 * least


def test_no_drift_is_enlarged():
    maps = np.exp(-np.arange(16) / 4)[:, np.newaxis]
    smooth = np.exp(-0.5 * ((np.arange(16)[:, np.newaxis] - np.arange(16)) / 3) ** 2)
    noise, solve = smooth + 1e-5 * np.eye(16), partial(wiener.wiener, maps, 1e6 * np.eye(1))
    filters = wiener.without_enlarging(solve, maps, noise, np.ones(16))
    assert (
        wiener.largest_gains(maps, filters).max()
        <= 1
        < wiener.largest_gains(maps, solve(noise)).max()
    )
    assert filters @ maps == pytest.approx(1, abs=1e-3)
