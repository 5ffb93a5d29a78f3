import numpy as np
import pytest

from mne_thinica.simulation import simulate_raw
from tests.helpers import relative


@pytest.mark.parametrize("kind", ["eeg", "meg"])
def test_the_truth_accounts_for_the_artifacts(kind):
    full = simulate_raw(kind, n_channels=20, duration=8, rng=3)
    bare = simulate_raw(kind, n_channels=20, duration=8, rng=3, artifacts=[])
    assert relative(full.without(), bare.raw) < 1e-12
    assert relative(full.raw, bare.raw) > 1


def test_the_seed_decides_and_blinks_are_frontal():
    first, again, other = (simulate_raw(duration=5, rng=seed, leads=True) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.raw.get_data(), again.raw.get_data())
    assert relative(first.raw, other.raw) > 0.5
    assert first.raw.ch_names[first.patterns["blink"][:64].argmax()] in ("Fp1", "Fp2", "Fpz")
    assert first.raw.get_channel_types()[64:] == ["eog", "eog", "ecg"]
