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
    steps = np.outer([3, 2, 1, 2], np.sin(2 * np.pi * 1.83 * TIMES) + np.sin(23 * TIMES) / 2)
    left = without_rhythms(noise + steps, SFREQ, noise + steps, SFREQ) - noise
    assert np.linalg.norm(left) < 0.2 * np.linalg.norm(steps)


def test_data_without_lines_come_back_themselves(noise):
    assert without_rhythms(noise, SFREQ, noise, SFREQ) is noise


def test_blinks_on_a_regular_cue_are_no_rhythm(noise):
    signals = noise + np.outer([20, 10, 3, 1], np.exp(-(((TIMES % 2 - 1) / 0.08) ** 2)))
    assert without_rhythms(signals, SFREQ, signals, SFREQ) is signals
