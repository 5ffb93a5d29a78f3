import dataclasses

import numpy as np
import pytest
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from mne_thinica import ConvergenceWarning, Cumulants, thin_ica
from mne_thinica.metrics import amari_error, mutual_information_reduction, performance_index
from tests.helpers import likeness, mixture
from truth import peers
from truth.mixtures import paper_simulation, resonators

CONTRASTS = ["auto", "kurtosis", "jade", "sobi", Cumulants(3) + Cumulants(4, [(0, 1, 1)])]
unconverged = pytest.mark.filterwarnings("ignore::mne_thinica.ConvergenceWarning")


def among_gaussians(wanted, rng, n_channels=6):
    wanted = np.atleast_2d(wanted)

    def gaussian(*shape):
        values = rng.standard_normal(shape)
        return values + 1j * rng.standard_normal(shape) if np.iscomplexobj(wanted) else values

    sources = np.vstack([wanted, gaussian(n_channels - len(wanted), wanted.shape[1])])
    return gaussian(n_channels, n_channels) @ sources


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("optimizer", ["auto", "fixed-point"])
@pytest.mark.parametrize("extraction", ["simultaneous", "hierarchical"])
@pytest.mark.parametrize("contrast", ["auto", "kurtosis", "jade"])
def test_extracts_the_non_gaussian_sources(contrast, extraction, optimizer, seed):
    X, sources, _ = mixture(seed=seed)
    result = thin_ica(X, 3, contrast=contrast, extraction=extraction, optimizer=optimizer)
    found = result.transform(X)
    assert likeness(found, sources[:3]) > 0.97
    np.testing.assert_allclose(np.cov(found, bias=True), np.eye(3), atol=1e-8)
    np.testing.assert_allclose(result.filters @ result.patterns, np.eye(3), atol=1e-10)
    assert len(result.history) == result.n_iter + 1


@pytest.mark.parametrize("noise_cov", ["given", "auto", None])
def test_the_papers_simulation(noise_cov):
    found = 0
    for seed in range(100):
        X, mixing, variance = paper_simulation(np.random.default_rng(seed))
        noise = variance if noise_cov == "given" else noise_cov
        result = thin_ica(
            X, 3, contrast=Cumulants(2, range(1, 8)), n_inner=2, rank=10, noise_cov=noise
        )
        found += set(abs(result.filters @ mixing).argmax(axis=1)) == {0, 1, 2}
    assert found >= 99


def test_taking_off_the_noise_removes_the_bias():
    rng = np.random.default_rng(0)
    mixing, variances = rng.standard_normal((8, 4)), rng.uniform(0.5, 2, 8)
    X = mixing @ resonators(4, 40000, rng) + variances[:, None] ** 0.5 * rng.standard_normal(
        (8, 40000)
    )
    plain, robust = (thin_ica(X, contrast="sobi", rank=4, noise_cov=n) for n in (None, variances))
    assert amari_error(robust.filters, mixing) < min(0.03, amari_error(plain.filters, mixing) / 3)
    np.testing.assert_allclose(robust.transform(X).std(axis=1), 1)
    assert (
        thin_ica(
            mixing @ rng.laplace(size=(4, 5000)) + 0.1 * rng.standard_normal((8, 5000)),
            noise_cov="auto",
        ).rank
        == 4
    )


def test_kurtosis_agrees_with_cubic_fastica():
    pytest.importorskip("sklearn")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8, 8)) @ rng.laplace(size=(8, 30000))
    assert amari_error(peers.cubic_fastica(X), thin_ica(X, contrast="kurtosis").patterns) < 0.005


def test_order_2_and_jade_agree_with_joint_diagonalisation():
    rjd = pytest.importorskip("pyriemann.geometry.ajd").rjd
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6, 6)) @ resonators(6, 4000, rng)
    result = thin_ica(X, contrast=Cumulants(2, range(1, 6)))
    assert amari_error(peers.joint_diagonaliser(X, range(1, 6)), result.patterns) < 0.001
    X = rng.standard_normal((5, 5)) @ rng.gamma([[1], [2], [3], [4], [0.5]], size=(5, 3000))
    z, eye = thin_ica(X, contrast="jade").transform(X), np.eye(5)
    tensor = np.einsum("it,jt,kt,lt->ijkl", z, z, z, z) / 3000
    tensor -= sum(np.einsum(f"{pair}->ijkl", eye, eye) for pair in ("ij,kl", "ik,jl", "il,jk"))
    assert amari_error(rjd(tensor.reshape(25, 5, 5))[0]) < 0.001


@pytest.mark.parametrize(
    "options", [{}, {"contrast": "jade"}, {"optimizer": "fixed-point"}, {"projection": False}]
)
@pytest.mark.parametrize("symbols", [[1, 1j, -1, -1j], [1, -1 + 0j]], ids=["QPSK", "BPSK"])
def test_complex_sources(symbols, options):
    rng = np.random.default_rng(0)
    wanted = rng.choice(symbols, (2, 4000))
    X = among_gaussians(wanted, rng)
    assert likeness(thin_ica(X, 2, **options).transform(X), wanted) > 0.99


@pytest.mark.parametrize("optimizer", ["auto", "fixed-point"])
def test_each_order_finds_its_own_kind_of_source(optimizer):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((2, 5000))
    flipping = np.r_[lfilter([1], [1, -0.8], noise[0]), lfilter([1], [1, 0.8], noise[1])]
    for wanted, contrast in [
        (rng.exponential(size=(2, 10000)), Cumulants(3)),
        (rng.choice([-1.0, 1], (1, 10000)), Cumulants(6)),
        (flipping[None], Cumulants(2, [1], n_segments=2)),
        (np.exp(0.7j * np.arange(10000))[None], Cumulants(2, [1])),
    ]:
        X = among_gaussians(wanted, rng)
        result = thin_ica(X, len(wanted), contrast=contrast, optimizer=optimizer)
        assert likeness(result.transform(X), wanted) > 0.99


def test_auto_separates_coloured_gaussian_sources():
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((6, 6))
    assert amari_error(thin_ica(mixing @ resonators(6, 20000, rng)).filters, mixing) < 0.05


def test_a_full_decomposition_lets_sources_correlate_unless_told_not_to():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(4, 20000))
    sources += 0.6 * rng.standard_normal(20000)
    X = rng.standard_normal((4, 4)) @ sources
    free, held = thin_ica(X), thin_ica(X, orthogonal=True)
    np.testing.assert_allclose(np.cov(held.transform(X), bias=True), np.eye(4), atol=1e-8)
    np.testing.assert_allclose(free.transform(X).std(axis=1), 1)
    assert mutual_information_reduction(free.filters, X) > mutual_information_reduction(
        held.filters, X
    )


@unconverged
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("extraction", ["simultaneous", "hierarchical"])
@pytest.mark.parametrize("contrast", CONTRASTS, ids=repr)
def test_the_accelerated_optimizer_never_descends(contrast, extraction, seed):
    X = mixture(6, 1500, seed)[0]
    result = thin_ica(
        X, 2 + 2 * seed, contrast=contrast, extraction=extraction, init="identity", max_iter=30
    )
    assert result.history[-1] > result.history[0]
    assert (np.diff(result.history) >= 0).all()


@unconverged
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("n_inner", [1, 3])
@pytest.mark.parametrize(
    "term", [Cumulants(2, [1, 2, 5]), Cumulants(3, [(1, 3), (0, 1)]), Cumulants(4)], ids=repr
)
def test_the_papers_iteration_never_descends_without_the_projection(term, n_inner, is_complex):
    X = mixture(6, 800)[0] + (1j * mixture(6, 800, 1)[0] if is_complex else 0)
    options = {"projection": False, "n_inner": n_inner, "init": "identity", "max_iter": 25}
    history = thin_ica(X, 1, contrast=term, **options).history
    assert history[-1] > history[0]
    assert (np.diff(history) >= -1e-12 * history[-1]).all()


@pytest.mark.parametrize("contrast", CONTRASTS[:3], ids=repr)
def test_results_depend_on_neither_channel_order_nor_scale(contrast):
    X, rng = mixture(8)[0], np.random.default_rng(0)
    other = (X * 10.0 ** rng.uniform(-13, 6, (8, 1)))[rng.permutation(8)]
    first, second = (thin_ica(x, 3, contrast=contrast).transform(x) for x in (X, other))
    np.testing.assert_allclose(first, second, atol=0.02)


def test_threads_do_not_change_the_result():
    X = mixture(20, 60000)[0]
    with threadpool_limits(1):
        alone = thin_ica(X, 5)
    with threadpool_limits(3):
        np.testing.assert_array_equal(thin_ica(X, 5).filters, alone.filters)


@pytest.mark.parametrize("contrast", ["auto", "kurtosis"])
def test_the_search_does_not_rest_on_a_saddle(contrast):
    grid = np.linspace(-1, 1, 60)
    sources = np.array(np.meshgrid(grid, grid)).reshape(2, -1)
    sources = np.random.default_rng(0).permutation(sources, axis=1)
    mixing = np.array([[1, 0.5], [0.5, 1]])
    assert amari_error(thin_ica(mixing @ sources, contrast=contrast).filters, mixing) < 0.02


def test_a_given_start_decides_which_source_comes_out():
    X, _, mixing = mixture()
    for index in range(3):
        start = np.linalg.inv(mixing)[index] + 0.05
        gains = thin_ica(X, 1, init=start).filters @ mixing
        assert abs(gains).argmax() == index
        assert performance_index(gains) < 0.005


@pytest.mark.parametrize("dtype", [np.int16, np.float32, ">f8"])
def test_any_number_type_and_epochs(dtype):
    X, sources, _ = mixture()
    epochs = (1000 * X).astype(dtype).reshape(12, 20, 300).swapaxes(0, 1)
    assert likeness(np.hstack(thin_ica(epochs, 3).transform(epochs)), sources[:3]) > 0.97


def test_rank_and_shares_of_variance():
    X = mixture()[0]
    assert thin_ica(X - X.mean(axis=0), 2).rank == 11
    assert thin_ica(X, 2, rank=5).rank == 5
    variances = np.linalg.eigvalsh(np.cov(X))[::-1]
    assert (
        len(thin_ica(X, 0.8).filters) == np.argmax(variances.cumsum() > 0.8 * variances.sum()) + 1
    )


def test_the_result_is_frozen_and_says_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning, match=r"Components \[.* of 0\.\d+ .* 0\.001 was"):
        result = thin_ica(mixture()[0], 3, init="identity", max_iter=1, tol=1e-3)
    assert not result.converged
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.n_iter = 0
    with pytest.raises(ValueError, match="read-only"):
        result.filters[0] = 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X: X[0], {}, "must have shape"),
        (lambda X: X.T[:100], {}, "more samples than channels"),
        (lambda X: 0 * X, {}, "flat"),
        (lambda X: np.where(np.arange(6000) == 77, np.inf, X), {}, "channel 0 at sample 77"),
        (lambda X: np.zeros((5000, 2)), {}, "limit of 4096"),
        (lambda X: X - X.mean(axis=0), {"n_components": 12}, "which is 11"),
        (lambda X: X - X.mean(axis=0), {"rank": 12}, "which is 11"),
        (
            lambda X: X.reshape(12, -1, 10).swapaxes(0, 1),
            {"contrast": Cumulants(2, [10])},
            "longest here has 10",
        ),
        (
            lambda X: np.random.default_rng(0).random((130, 300)),
            {"contrast": "jade"},
            "rank of 128",
        ),
        (None, {"contrast": Cumulants(2, [0.1])}, "no sampling rate"),
        (None, {"contrast": "tanh"}, "must be one of"),
        (None, {"n_components": 0}, "at least 1"),
        (None, {"n_components": 2.0}, "between 0 and 1"),
        (None, {"n_components": 2, "init": np.ones((2, 12))}, "independent"),
        (None, {"noise_cov": 1e9}, "rise above noise_cov"),
        (None, {"noise_cov": np.eye(3)}, "matrix of shape"),
        (None, {"tol": -1}, "angle in radians"),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    X = mixture()[0]
    with pytest.raises(ValueError, match=message):
        thin_ica(change(X) if change else X, **options)


def test_weak_sources_converge_beside_one_that_scores_a_million_times_more():
    rng = np.random.default_rng(1)
    clicks = np.zeros(20_000)
    clicks[::4000] = [1, -1, 1, -1, 1]
    sources = np.vstack([clicks / clicks.std(), rng.uniform(-1.7, 1.7, (5, 20_000))])
    X = rng.standard_normal((6, 6)) @ sources
    result, exact = (thin_ica(X, contrast=Cumulants(6), tol=tol) for tol in ("auto", 1e-6))
    assert result.scores[0] > 1e6 * result.scores[1]
    assert amari_error(result.filters, exact.patterns) < 5e-4
    assert (np.diff(result.history) >= 0).all()


@pytest.mark.parametrize("lag", [600, 10**10, -(10**10)])
def test_a_lag_beyond_the_epochs_is_refused_at_once(lag):
    X = np.random.default_rng(0).standard_normal((4, 3, 500))
    with pytest.raises(ValueError, match="Use shorter lags"):
        thin_ica(X, 1, contrast=Cumulants(2, [lag]))
