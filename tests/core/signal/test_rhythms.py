"""Steady rhythms go before the search for the eyes, and regular blinks do not."""

import numpy as np
import pytest

from mne_thinica.core.signal.rhythms import without_rhythms

SFREQ = 100
TIMES = np.arange(60 * SFREQ) / SFREQ


@pytest.fixture
def noise():
    return np.random.default_rng(0).standard_normal((4, len(TIMES)))


def test_the_steps_of_walking_go_and_the_noise_stays(noise):
    phases = 2 * np.pi * 1.83 * TIMES + np.c_[[0, 1, 2, 4]]  # each electrode sways in its own way
    steps = 3 * np.sin(phases) + np.sin(2 * phases)
    left = without_rhythms(noise + steps, SFREQ, noise + steps, SFREQ) - noise
    assert np.linalg.norm(left) < 0.2 * np.linalg.norm(steps)


def test_data_without_lines_come_back_themselves(noise):
    assert without_rhythms(noise, SFREQ, noise, SFREQ) is noise


@pytest.mark.parametrize("interval", [0.8, 1, 2])
def test_blinks_on_a_regular_cue_are_no_rhythm(noise, interval):
    blinks = np.exp(-(((TIMES % interval - interval / 2) / 0.12) ** 2))
    signals = noise + np.outer([20, 10, 3, 1], blinks)
    assert without_rhythms(signals, SFREQ, signals, SFREQ) is signals
