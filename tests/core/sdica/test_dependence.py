from itertools import combinations

import numpy as np
import pytest

from mne_thinica.core.sdica.dependence import ESTIMATORS, cumulant_dependence, entropy_dependence

EACH_ESTIMATOR = pytest.mark.parametrize("estimate", ESTIMATORS.values(), ids=ESTIMATORS)


def cumulant(*x):
    """Return the joint cumulant of two to four centred series, from its definition."""
    moment = np.prod(x, axis=0).mean()
    if len(x) < 4:
        return moment
    pairings = [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2)]
    return moment - sum(cumulant(x[a], x[b]) * cumulant(x[c], x[d]) for a, b, c, d in pairings)


def test_the_matrix_products_give_equation_11():
    rng = np.random.default_rng(0)
    signals = rng.standard_normal((4, 4)) @ rng.exponential(size=(4, 3000))
    expected = 0
    for a, b in combinations(signals - signals.mean(axis=1, keepdims=True), 2):
        for order, weight in {2: 1 / 4, 3: 1 / 12, 4: 1 / 48}.items():
            terms = [cumulant(*[a] * n, *[b] * (order - n)) for n in range(1, order)]
            expected += weight * np.sum(np.square(terms))
    assert cumulant_dependence(signals) == pytest.approx(expected)


@pytest.mark.parametrize("correlation", [0.5, 0.8])
def test_entropy_is_near_the_information_of_a_gaussian_pair(correlation):
    covariance = [[1, correlation], [correlation, 1]]
    pair = np.random.default_rng(0).multivariate_normal([3, 0], covariance, 4000).T
    exact = -np.log(1 - correlation**2) / 2
    assert entropy_dependence(pair * [[1e-6], [1e3]]) == pytest.approx(exact, rel=0.3)


@EACH_ESTIMATOR
def test_both_grow_with_a_shared_part(estimate):
    rng = np.random.default_rng(0)
    own, shared = rng.uniform(-1, 1, (3, 5000)), rng.standard_normal(5000)
    values = [estimate(own + size * shared) for size in (0, 0.4, 0.7, 1)]
    assert values == sorted(values)
    assert values[0] < values[-1] / 30


@EACH_ESTIMATOR
def test_both_see_dependence_without_correlation(estimate):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 1000))
    coupled = estimate(np.array([np.sin(angles[0]), np.cos(angles[0])]))
    assert coupled > 3 * estimate(np.sin(angles))


@EACH_ESTIMATOR
def test_the_two_parts_of_one_complex_signal_do_not_count(estimate):
    real = np.random.default_rng(0).uniform(-1, 1, (2, 1000))
    assert estimate(real * (1 + 1j)) < estimate(real[[0, 0]] * (1 + 1j)) / 30
