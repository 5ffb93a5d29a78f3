"""
The Thin ICA paper's simulation
===============================

This redraws figure 2 of Cruces and Cichocki (2003). Twenty noisy sensors record 250 samples of
ten sources. Three of them are correlated in time, and lagged covariances pick out just those.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter

from mne_thinica import ConvergenceWarning, Cumulants, thin_ica
from mne_thinica.metrics import performance_index

warnings.simplefilter("ignore", ConvergenceWarning)  # every run is cut off at 25 iterations
POLES = [[1, 0.4, 0.9, 0.5], [1, 0.6, -0.3], [1, -0.7]]


def experiment(seed, init):
    """Return the global matrix G = filters @ mixing after each of 25 iterations."""
    rng = np.random.default_rng(seed)
    wanted = [lfilter([1], poles, rng.choice([-1.0, 1.0], 250)) for poles in POLES]
    sources = np.vstack([wanted, rng.uniform(-1, 1, (7, 250))])
    mixing = rng.standard_normal((20, 10))
    noise = (mixing**2).sum(axis=1).max() / 10**1.5  # 15 dB at the best sensor
    X = mixing @ (sources / sources.std(axis=1, keepdims=True))
    X += noise**0.5 * rng.standard_normal(X.shape)
    path = []
    thin_ica(
        X,
        3,
        contrast=Cumulants(2, lags=range(1, 8)),
        optimizer="fixed-point",
        n_inner=2,
        init=init,
        rank=10,
        noise_cov=noise,
        max_iter=25,
        callback=path.append,
    )
    return [path[min(step, len(path) - 1)] @ mixing for step in range(25)]


# %%
# The paper starts from the identity. Every source is a local maximum, so from there a few runs
# end on another source. The default start searches first.

runs = {init: [experiment(seed, init) for seed in range(100)] for init in ("identity", "auto")}
for init, paths in runs.items():
    hits = sum(set(abs(path[-1]).argmax(axis=1)) == {0, 1, 2} for path in paths)
    print(f'init="{init}": the wanted sources in {hits} of 100 runs')

# %%

indices = [[performance_index(gains) for gains in path] for path in runs["identity"]]
figure, (upper, lower) = plt.subplots(2, figsize=(6.5, 5.5), layout="constrained")
for percentile, style in ((95, "k--"), (50, "k"), (5, "k:")):
    curve = np.percentile(indices, percentile, axis=0)
    upper.semilogy(range(1, 26), curve, style, label=f"{percentile}th percentile")
upper.set(xlabel="Iteration", ylabel="Performance index")
upper.legend()
for row, gains in enumerate(abs(runs["identity"][0][-1])):
    lower.bar(np.arange(1, 11) + (row - 1) / 4, gains, 0.25, label=f"Output {row + 1}")
lower.set(xlabel="Source", ylabel="|G| in one run", xticks=range(1, 11))
lower.legend()
plt.show()
