import numpy as np
import pytest

from mne_thinica import metrics


def test_amari_error_and_index_have_their_known_values():
    assert metrics.amari_error(np.eye(3)[::-1] * [2, -1, 5j]) == 0
    assert metrics.amari_error(np.ones((4, 4))) == 2
    assert metrics.amari_error([[1, 0.1], [0, 1]], np.eye(2)) == pytest.approx(0.1)
    assert metrics.performance_index([[2, 1, 0, 0]]) == pytest.approx(0.25 / 4)
    with pytest.raises(ValueError, match="performance_index"):
        metrics.amari_error(np.ones((2, 3)))


def test_each_source_gets_a_match_of_its_own():
    true = np.random.default_rng(0).standard_normal((3, 500))
    indices, correlations = metrics.match_sources(-2 * true[[2, 0]] + 1, true)
    assert indices.tolist() == [1, -1, 0]
    np.testing.assert_allclose(correlations, [1, 0, 1])


def test_whitening_gaussians_removes_their_known_mutual_information():
    factor = np.linalg.cholesky([[1, 0.8], [0.8, 1]])
    X = factor @ np.random.default_rng(0).standard_normal((2, 50000))
    reduction = metrics.mutual_information_reduction(np.linalg.inv(factor), X)
    assert reduction == pytest.approx(-0.5 * np.log(1 - 0.8**2), abs=0.01)
    assert abs(metrics.mutual_information_reduction(np.linalg.inv(factor), X, over_pca=True)) < 0.01
