"""Small recordings whose sources are known."""

import mne
import numpy as np
from scipy.signal import lfilter

from mne_thinica.adapters.private import set_locked
from mne_thinica.metrics import match_sources


def bumps(n_times, rng, every=300, width=8):
    """Return a sparse train of smooth, one-sided bumps."""
    impulses = np.zeros(n_times)
    places = np.arange(every // 2, n_times - every // 2, every)
    impulses[places + rng.integers(-every // 4, every // 4, len(places))] = rng.uniform(
        1, 2, len(places)
    )
    course = np.convolve(impulses, np.hanning(4 * width), "same")
    return (course - course.mean()) / course.std()


def mixture(n_channels=12, n_times=6000, seed=0):
    """Return data, sources and mixing: bumps, Laplace and uniform noise, and Gaussian ones."""
    rng = np.random.default_rng(seed)
    sources = lfilter([1], [1, -0.3], rng.standard_normal((n_channels, n_times)))
    sources[:3] = (
        3 * bumps(n_times, rng),
        1.5 * rng.laplace(size=n_times),
        rng.uniform(-2, 2, n_times),
    )
    left, right = (np.linalg.qr(rng.standard_normal((n_channels,) * 2))[0] for _ in range(2))
    mixing = left * rng.uniform(0.5, 2, n_channels) @ right
    return mixing @ sources, sources, mixing


def as_raw(data, types="eeg", sfreq=100.0, names=None, first_samp=0):
    """Wrap data as a Raw that says it is high-passed."""
    info = mne.create_info(names or [f"C{index:03}" for index in range(len(data))], sfreq, types)
    set_locked(info, highpass=1.0)
    return mne.io.RawArray(data.copy(), info, first_samp)


def mixed_raw(n_channels=12, n_times=6000, seed=0):
    data, sources, _ = mixture(n_channels, n_times, seed)
    return as_raw(1e-5 * data), sources


def as_epochs(raw, duration=2.0, **options):
    return mne.make_fixed_length_epochs(raw, duration, **{"preload": True} | options)


def sources_of(ica, inst):
    sources = ica.get_sources(inst).get_data()
    return sources if sources.ndim == 2 else np.hstack(sources)


def likeness(estimated, true):
    """Return the correlation of the worst-matched true source."""
    return match_sources(estimated, true)[1].min()


def band_error(inst, truth):
    """Return the relative error at 1 to 40 Hz, under the average reference."""
    got, wanted = (x.copy().filter(1, 40).set_eeg_reference().get_data() for x in (inst, truth))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def relative(actual, expected):
    """Return the largest error of any channel, relative to that channel's size."""
    actual, expected = (
        x if isinstance(x, np.ndarray) else x.get_data() for x in (actual, expected)
    )
    sizes = abs(expected).max(axis=-1, keepdims=True)
    return (abs(actual - expected) / np.where(sizes > 0, sizes, 1)).max()
