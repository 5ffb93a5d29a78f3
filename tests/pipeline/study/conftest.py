import pytest

from mne_thinica.simulation import simulate_raw


@pytest.fixture(scope="session")
def _blinking():
    return simulate_raw(n_channels=16, duration=40, sfreq=128, artifacts=["blink"]).raw


@pytest.fixture
def recording(_blinking):
    """Forty seconds of 16 electrodes with blinks, which a test may change."""
    return _blinking.copy()


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
