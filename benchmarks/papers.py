"""Thin ICA against its paper, and against the methods that it contains as special cases."""

import numpy as np

from mne_thinica import Cumulants, thin_ica
from mne_thinica.metrics import amari_error, performance_index
from truth.mixtures import paper_simulation, resonators
from truth.peers import cubic_fastica, joint_diagonaliser

from .harness import Table, timed


def simulation():
    table = Table(
        "The paper's simulation, 100 runs (it reports 100, in 3 to 6 iterations)",
        ["Start", "Wanted three found", "Iterations: median", "95th percentile", "Median index"],
    )
    for init in ("auto", "identity"):
        found, iterations, indices = 0, [], []
        for seed in range(100):
            X, mixing, variance = paper_simulation(np.random.default_rng(seed))
            path = []
            result = thin_ica(
                X, 3, contrast=Cumulants(2, range(1, 8)), n_inner=2, init=init, rank=10,
                noise_cov=variance, callback=path.append,
            )  # fmt: skip
            found += set(abs(result.filters @ mixing).argmax(axis=1)) == {0, 1, 2}
            course = np.array([performance_index(filters, mixing) for filters in path])
            iterations.append(1 + np.argmax(course <= 1.1 * course[-1]))
            indices.append(course[-1])
        table.add(init, found, *np.quantile(iterations, [0.5, 0.95]), np.median(indices))
    yield table


def special_cases():
    table = Table(
        "P = N = 64 on 100,000 samples, against the same criterion in another library",
        ["Contrast", "Peer", "Ours, s", "Peer, s", "Times faster", "Amari error between them"],
    )
    rng, lags = np.random.default_rng(0), range(1, 13)
    mixing = rng.standard_normal((64, 64))
    peaky, coloured = (
        mixing @ rng.laplace(size=(64, 100_000)),
        mixing @ resonators(64, 100_000, rng),
    )
    for name, peer, X, contrast, function in (
        ("kurtosis", "scikit-learn FastICA", peaky, "kurtosis", cubic_fastica),
        (
            "order 2",
            "pyRiemann rjd",
            coloured,
            Cumulants(2, lags),
            lambda X: joint_diagonaliser(X, lags),
        ),
    ):
        ours, result = timed(lambda: thin_ica(X, contrast=contrast))  # noqa: B023
        theirs, filters = timed(lambda: function(X), 5)  # noqa: B023
        table.add(name, peer, ours, theirs, theirs / ours, amari_error(filters, result.patterns))
    yield table


SECTIONS = {"paper": simulation, "special-cases": special_cases}
