"""Mixtures whose truth is known, shared by the benchmarks and the tests."""

import numpy as np
from scipy import signal

SFREQ = 250.0
PICTURES = ("astronaut", "camera", "chelsea", "coffee", "coins", "moon", "rocket")


def standardised(sources):
    return (sources - sources.mean(axis=-1, keepdims=True)) / sources.std(axis=-1, keepdims=True)


def paper_simulation(rng):
    """Return the data, the mixing matrix and the noise variance of Cruces and Cichocki's test.

    Twenty sensors see 250 samples of ten sources at 15 dB. The first three are coloured.
    """
    denominators = [[1, 0.4, 0.9, 0.5], [1, 0.6, -0.3], [1, -0.7]]
    coloured = [signal.lfilter([1], poles, rng.choice([-1.0, 1.0], 250)) for poles in denominators]
    sources = standardised(np.vstack([coloured, rng.uniform(-1, 1, (7, 250))]))
    mixing = rng.standard_normal((20, 10))
    variance = (mixing**2).sum(axis=1).max() / 10**1.5
    return mixing @ sources + variance**0.5 * rng.standard_normal((20, 250)), mixing, variance


def resonators(count, n_times, rng):
    """Return Gaussian sources that differ only in their spectra."""
    angles = np.linspace(0.15, 2.9, count)
    noise = rng.standard_normal((count, n_times))
    poles = [[1, -1.8 * np.cos(angle), 0.81] for angle in angles]
    return standardised(
        np.array([signal.lfilter([1], a, x) for a, x in zip(poles, noise, strict=True)])
    )


def mixed(sources, rng):
    mixing = rng.standard_normal((len(sources),) * 2)
    return np.tensordot(mixing, sources, 1), mixing


def shared_sine(rng, frequency=0.41, amplitude=1.0, speech=None, n_times=10_000):
    """Mix a modulated tone, a square wave, hiss and speech, which all carry the same sine.

    Without a recording of ``speech``, bursts of low-passed noise stand in for it.
    """
    times = np.arange(n_times)

    def wave(frequency):
        return np.sin(frequency * times + rng.uniform(0, 2 * np.pi))

    carrier = rng.choice([rng.uniform(0.15, 0.3), rng.uniform(0.6, 1.3)])
    tone = (1 + rng.uniform(0.4, 1) * wave(rng.uniform(0.005, 0.04))) * wave(carrier)
    hiss = signal.lfilter(
        *signal.butter(4, rng.uniform(0.4, 0.7), "high"), rng.normal(size=n_times)
    )
    if speech is None:
        voice = signal.lfilter([1], [1, -1.2, 0.5], rng.laplace(size=n_times)) * wave(0.004) ** 2
    else:
        voice = speech[rng.integers(len(speech) - n_times) :][:n_times]
    sources = standardised(np.array([tone, np.sign(wave(rng.uniform(0.03, 0.15))), hiss, voice]))
    return mixed(sources + amplitude * np.array([wave(frequency) for _ in sources]), rng)


def shared_noise(rng, shape=(256, 256)):
    """Mix four of scikit-image's pictures, with the same noise on each at 29.1 dB."""
    from skimage import color, data, transform

    photos = [getattr(data, name)() for name in rng.choice(PICTURES, 4, replace=False)]
    greys = [color.rgb2gray(photo) if photo.ndim == 3 else photo for photo in photos]
    sources = standardised(np.array([transform.resize(grey, shape).ravel() for grey in greys]))
    sources += 10 ** (-29.1 / 20) * rng.standard_normal(sources.shape[1])
    return mixed(sources.reshape(4, *shape), rng)


def coupled_rhythms(rng, background="white", amplitude=1.0, count=12, n_times=15_000):
    """Mix Laplace sources, of which half share a rhythm of 9 to 11 Hz at different phases."""
    sources = rng.laplace(size=(count, n_times))
    if background == "coloured":
        sources = np.array([signal.lfilter([1], [1, -rng.uniform(0.3, 0.95)], s) for s in sources])
    band = signal.butter(4, [9, 11], "bandpass", fs=SFREQ, output="sos")
    rhythm = signal.hilbert(signal.sosfiltfilt(band, rng.standard_normal(n_times), padtype="even"))
    phases = np.exp(2j * np.pi * rng.random((count // 2, 1)))
    sources = standardised(sources)
    sources[: count // 2] += amplitude * standardised((phases * rhythm).real)
    return mixed(sources, rng)


def with_drifts(raw, rng, cutoff=0.3, size=200e-6):
    """Return a copy with a random walk of its own in each channel, low-passed at ``cutoff`` Hz."""
    drifts = rng.standard_normal((len(raw.ch_names), raw.n_times)).cumsum(axis=1)
    if cutoff:
        sections = signal.butter(4, cutoff, fs=raw.info["sfreq"], output="sos")
        drifts = signal.sosfiltfilt(sections, drifts)
    return raw.copy().apply_function(lambda x: x + size * standardised(drifts), channel_wise=False)
