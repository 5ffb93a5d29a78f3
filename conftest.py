import os
import warnings
from pathlib import Path

import matplotlib
import mne
import pytest

import mne_thinica
from mne_thinica.simulation import simulate_raw

matplotlib.use("agg")
mne.set_log_level("warning")

ROOT = Path(__file__).parent
OURS = [
    Path(mne_thinica.__file__).parent,
    *(ROOT / name for name in ("tests", "truth", "benchmarks")),
]
DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data_folder" in getattr(item, "fixturenames", ()):
            item.add_marker("recordings")


@pytest.fixture(autouse=True)
def _our_deprecations_fail(monkeypatch):
    """Tell them by their file: MNE's warnings name MNE as the module, whoever made the call."""
    show = warnings.showwarning

    def show_or_raise(message, category, filename, *details):
        if issubclass(category, DEPRECATIONS) and any(map(Path(filename).is_relative_to, OURS)):
            raise message
        show(message, category, filename, *details)

    monkeypatch.setattr(warnings, "showwarning", show_or_raise)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def data_folder():
    if "MNE_THINICA_DATA" not in os.environ:
        pytest.skip("set MNE_THINICA_DATA to the folder of real recordings")
    return Path(os.environ["MNE_THINICA_DATA"])


@pytest.fixture(scope="session")
def simulation():
    """A minute of unfiltered 32-channel EEG with blinks and EOG and ECG leads. Never change it."""
    return simulate_raw(n_channels=32, duration=60, sfreq=160, artifacts=["blink"], leads=True)


@pytest.fixture
def raw(simulation):
    """That recording, high-passed."""
    return simulation.raw.copy().filter(1, None)


@pytest.fixture(params=["ThinICA", "SubbandICA"])
def cls(request):
    """Each estimator in turn."""
    return getattr(mne_thinica, request.param)
