import numpy as np
import pytest

from mne_thinica.simulation import FAULTS, plant_artifacts, simulate_raw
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


def test_the_released_seeds_give_the_same_data():
    data = simulate_raw(n_channels=8, duration=9, leads=True, rng=3).raw.get_data()
    released = [1.57949e-05, -3.86388e-05, -6.77224e-06]
    np.testing.assert_allclose(data[[0, 5, 8], [100, 1000, 2000]], released, rtol=1e-4)


@pytest.mark.parametrize("kind", ["eeg", "meg"])
def test_faults_lie_where_their_truth_says(kind):
    background = simulate_raw(kind, n_channels=32, duration=20, sfreq=100, artifacts=[]).raw
    planted = plant_artifacts(background, FAULTS)
    assert relative(planted.without(), background) < 1e-12 < relative(planted.raw, background)
    for name in FAULTS:
        power = (planted.patterns[name] @ planted.sources[name]) ** 2
        inside = np.zeros(power.shape, bool)
        for fault in planted.faults[planted.faults.description == name]:
            rows = [background.ch_names.index(c) for c in fault.get("ch_names", [])] or slice(None)
            first, last = background.time_as_index(fault["onset"] + np.r_[0, fault["duration"]])
            inside[rows, first : last + 1] = True
        assert power[inside].sum() > 0.99 * power.sum() and inside.mean() < 0.2


def test_planting_scales_spares_leads_and_needs_positions(simulation):
    once, twice = (plant_artifacts(simulation.raw, {"movement": size}) for size in (1, 2))
    np.testing.assert_allclose(twice.patterns["movement"], 2 * once.patterns["movement"])
    assert not once.patterns["movement"][32:].any()
    with pytest.raises(ValueError, match="set_montage"):
        plant_artifacts(simulation.raw.copy().set_montage(None))
    with pytest.raises(ValueError, match="sneeze"):
        plant_artifacts(simulation.raw, ["sneeze"])
    with pytest.raises(TypeError, match="Raw"):
        plant_artifacts(simulation)
