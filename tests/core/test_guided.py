import numpy as np
import pytest

from mne_thinica.core.tica.guided import Background, largest_gains


@pytest.mark.parametrize("seed", range(40))
def test_safe_filters_part_similar_sources_with_no_gain_over_one(seed):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(16, 16)) * np.logspace(0, -2, 16)
    patterns = rng.normal(size=(16, 1)) + 0.15 * rng.normal(size=(16, 3))
    background = Background(mixing @ mixing.T, np.full(16, 1e-6), np.ones(16, bool))
    best, safe = background.filters(patterns), background.safe_filters(patterns)
    np.testing.assert_allclose(safe @ patterns, np.eye(3), atol=1e-8)
    assert largest_gains(patterns, safe).max() < 1
    assert np.array_equal(safe, best) == (largest_gains(patterns, best).max() <= 0.99)
