import numpy as np
import pytest

from mne_thinica.artifacts.line import Harmonics
from mne_thinica.core.data.segments import covered
from mne_thinica.removal.frames import QuietFrames, band_covariances


@pytest.mark.parametrize("sfreq", [100, 256, 1000])
def test_the_amplitudes_hold_each_signals_power_at_its_frequency(sfreq):
    times = np.arange(20 * sfreq) / sfreq
    signals = np.array([3 * np.sin(2 * np.pi * 10.3 * times), np.sin(2 * np.pi * 25 * times)])
    frames = QuietFrames.between([], np.array([len(times)]), sfreq, 2)
    bands = np.array([frames.freqs < 17, frames.freqs > 17])
    np.testing.assert_allclose(
        band_covariances(frames.amplitudes(signals), bands),
        [np.diag([4.5, 0]), np.diag([0, 0.5])],
        atol=0.01,
    )


def test_frames_avoid_the_events_and_the_joins(stages):
    prepared, inspection = stages
    events, lengths = (
        inspection.detections.found[0].events,
        np.array([5000, prepared.lengths.sum() - 5000]),
    )
    samples = QuietFrames.between([events], lengths, prepared.sfreq, 16).samples
    assert not covered(events.spans, samples[:, 12:-12]).any()
    assert ((samples < 5000).sum(axis=1) % samples.shape[1] == 0).all()


def test_harmonics_tell_a_peak_from_the_noise_under_it():
    noise = np.random.default_rng(0).standard_normal((2, 25000))
    noise[0] += np.sin(2 * np.pi * 50.05 * np.arange(25000) / 250)
    excess = Harmonics.of(noise, np.array([25000]), 250, 50, 100).excess
    np.testing.assert_allclose(excess, [[0.5, 0], [0, 0]], atol=0.02)
