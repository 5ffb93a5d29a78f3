import pytest

from mne_thinica.artifacts.preparation import Subspace, prepare
from mne_thinica.artifacts.targets import find_targets, name_targets
from mne_thinica.removal.inspection import inspect
from mne_thinica.simulation import simulate_raw


@pytest.fixture(scope="session")
def truth():
    """Sixteen channels with blinks, and nothing else. Never change it."""
    return simulate_raw(n_channels=16, duration=80, sfreq=128, artifacts=["blink"])


@pytest.fixture(scope="session")
def stages(truth):
    """The working copy of that recording, and its inspection."""
    prepared = prepare([truth.raw], truth.raw.ch_names, Subspace())
    prepared, detections = find_targets(prepared, name_targets("blink"))
    return prepared, inspect(prepared, detections)
