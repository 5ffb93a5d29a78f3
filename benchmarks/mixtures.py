"""Mixtures whose truth is known, shared by the benchmarks and the tests."""

import numpy as np
from scipy.signal import lfilter


def standardised(sources):
    return (sources - sources.mean(axis=-1, keepdims=True)) / sources.std(axis=-1, keepdims=True)


def paper_simulation(rng):
    """Return the data, the mixing matrix and the noise variance of Cruces and Cichocki's test.

    Twenty sensors see 250 samples of ten sources at 15 dB. The first three are coloured.
    """
    denominators = [[1, 0.4, 0.9, 0.5], [1, 0.6, -0.3], [1, -0.7]]
    coloured = [lfilter([1], poles, rng.choice([-1.0, 1.0], 250)) for poles in denominators]
    sources = standardised(np.vstack([coloured, rng.uniform(-1, 1, (7, 250))]))
    mixing = rng.standard_normal((20, 10))
    variance = (mixing**2).sum(axis=1).max() / 10**1.5
    return mixing @ sources + variance**0.5 * rng.standard_normal((20, 250)), mixing, variance


def resonators(count, n_times, rng):
    """Return Gaussian sources that differ only in their spectra."""
    angles = np.linspace(0.15, 2.9, count)
    noise = rng.standard_normal((count, n_times))
    poles = [[1, -1.8 * np.cos(angle), 0.81] for angle in angles]
    return standardised(np.array([lfilter([1], a, x) for a, x in zip(poles, noise, strict=True)]))
