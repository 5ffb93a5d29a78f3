import mne
import numpy as np
import pytest
from scipy.signal import welch

from mne_thinica.pipeline.description.words import describe_activity, is_brain, spectral_peak
from mne_thinica.simulation.background import coloured_noise

INFO = mne.create_info(16, 200.0, "eeg")


def peak_of(gain, seconds=60, seed=0):
    course = coloured_noise(1, np.arange(200 * seconds) / 200, gain, np.random.default_rng(seed))
    freqs, power = welch(course[0], 200, nperseg=400)
    return spectral_peak(freqs[2:], power[2:], seconds)


def bump(freqs, centre):
    return np.exp(-((freqs - centre) ** 2) / 0.3)


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        (lambda f: 1 / (1 + f) + 0.3 * bump(f, 10), "Alpha rhythm at 10 Hz"),
        (lambda f: 1 / (1 + f) + 0.2 * bump(f, 6) + 0.3 * bump(f, 50), "Theta rhythm at 6 Hz"),
        (lambda f: 0.01 + bump(f, 60), "Narrow-band activity at 60 Hz"),
        (lambda f: 1 / (1 + f**2), "Slow activity"),
        (lambda f: 1 / np.sqrt(1 + f), "Broadband activity"),
        (lambda f: 1 + 0 * f, "Fast activity"),
        (lambda f: 1 + 1.5 * bump(f, 80), "Fast activity"),
        (lambda f: 1 / (1 + f) + 0.3 * bump(f, 23), "Beta rhythm at 23 Hz"),
        (lambda f: 1 + 2 * bump(f, 23), "Fast activity"),
    ],
)
def test_a_spectrum_is_named(gain, words):
    assert describe_activity(peak_of(gain), np.arange(16.0), INFO, 15).startswith(words)


@pytest.mark.parametrize("seconds", [10, 60])
def test_noise_is_seldom_called_a_rhythm(seconds):
    peaks = [peak_of(lambda f: 1 / np.sqrt(1 + f), seconds, seed) for seed in range(40)]
    assert sum(peak.height > 0 for peak in peaks) <= 2


def test_a_dipolar_muscle_is_no_brain_source():
    beta = peak_of(lambda f: 0.01 + bump(f, 23))
    assert is_brain("", False, 0.05, beta) and is_brain("brain", False, 0.05, beta)
    assert not is_brain("", False, 0.15, beta)
    assert not is_brain("", False, 0.05, peak_of(lambda f: 1 + 2 * bump(f, 23)))


def test_a_map_of_one_channel_is_told_under_any_reference():
    peak, spike = peak_of(lambda f: 1 + 0 * f), 1.0 * (np.arange(16) == 3)
    assert describe_activity(peak, spike + 2, INFO, 3).endswith("only at 3")
    assert describe_activity(peak, spike + np.roll(spike, 1) / 2, INFO, 3).endswith("largest at 3")
