"""The last stage of a full decomposition, in which each source has its own density."""

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

from mne_thinica import ThinICA, thin_ica
from mne_thinica.core.data.linalg import polar_rows, unit_rows
from mne_thinica.core.data.whitened import Whitened
from mne_thinica.core.tica.contrasts.densities import AdaptiveNegentropy
from mne_thinica.metrics import amari_error, mutual_information_reduction
from tests.helpers import likeness
from truth import recordings

LAWS = [stats.laplace(), stats.gamma(8), stats.t(5), stats.beta(2, 2), stats.norm()]


def white(laws, n_times, rng):
    sources = np.array([law.rvs(n_times, random_state=rng) for law in laws])
    centred = sources - sources.mean(axis=1, keepdims=True)
    return Whitened((polar_rows(centred) * n_times**0.5).astype(np.float32), np.r_[n_times])


def test_the_score_is_the_negentropy():
    data, rows = white(LAWS, 100_000, np.random.default_rng(0)), np.eye(len(LAWS))
    expected = [stats.norm(0, law.std()).entropy() - law.entropy() for law in LAWS]
    scores = AdaptiveNegentropy(data, rows).evaluate(rows).scores
    np.testing.assert_allclose(scores, expected, rtol=0.1, atol=0.002)


@pytest.mark.parametrize("step", [1, 3])
def test_the_gradient_is_that_of_the_score(step):
    rng = np.random.default_rng(0)
    data = white(LAWS[:4], 60_000, rng).thinned(60_000 // step)
    rows = unit_rows(np.eye(4) + 0.2 * rng.standard_normal((4, 4)))
    objective = AdaptiveNegentropy(data, rows)
    gradient = objective.evaluate(rows).gradient
    up, down = (objective.evaluate(rows + h * unit_rows(gradient)).scores for h in (0.02, -0.02))
    np.testing.assert_allclose((up - down) / 0.04, np.linalg.norm(gradient, axis=1), rtol=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("draw", "times_better"),
    [
        (lambda rng, shape: rng.gamma(8, size=shape), 4),
        (lambda rng, shape: rng.choice([-1.0, 1], shape), 2),
        (lambda rng, shape: rng.laplace(size=shape), 1),
    ],
    ids=["skewed", "binary", "Laplace"],
)
def test_own_densities_beat_the_fixed_one(draw, times_better, seed):
    rng = np.random.default_rng(seed)
    mixing = rng.standard_normal((10, 10))
    X = mixing @ draw(rng, (10, 8000))
    own, fixed = thin_ica(X), thin_ica(X, orthogonal=True)
    assert times_better * amari_error(own.filters, mixing) < amari_error(fixed.filters, mixing)
    assert (np.diff(own.history) > 0).all()


def test_gaussian_rows_of_long_data_are_skipped_and_weak_sources_are_not():
    rng = np.random.default_rng(0)
    data = white([stats.logistic(), stats.gamma(30), *[stats.norm()] * 62], 40_000, rng)
    objective = AdaptiveNegentropy(data, np.eye(64), skip_noise=True)
    assert objective.is_fitted[:2].all()
    assert objective.is_fitted.sum() < 16
    assert not objective.evaluate(np.eye(64)).gradient[~objective.is_fitted].any()


def test_long_data_give_the_same_sources_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    sources = np.vstack([rng.exponential(size=(3, 140_000)), rng.standard_normal((9, 140_000))])
    X = rng.standard_normal((12, 12)) @ sources
    with threadpool_limits(1):
        alone = thin_ica(X)
    with threadpool_limits(3):
        np.testing.assert_array_equal(thin_ica(X).filters, alone.filters)
    assert likeness(alone.transform(X), sources[:3]) > 0.9999


def test_pure_noise_ends_without_a_warning():
    result = thin_ica(np.random.default_rng(0).standard_normal((6, 40_000)))
    assert result.scores.max() < 0.002


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize("name", ["S001R03", "S008R03"])
def test_own_densities_gain_on_real_eeg(name):
    raw = recordings.filtered(recordings.read(name)).crop(0, 60)
    own, fixed = (
        mutual_information_reduction(ica.fit(raw).filters_, raw.get_data(), over_pca=True)
        for ica in (ThinICA(), ThinICA(fit_params={"orthogonal": True}))
    )
    assert own > 1.04 * fixed
