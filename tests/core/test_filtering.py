import numpy as np
import pytest
from scipy.signal import welch

from mne_thinica.core.signal.filters import power_spectrum


@pytest.mark.parametrize("sfreq", [100, 62.5])
def test_the_spectrum_is_welchs(sfreq):
    signals = 5 + np.random.default_rng(0).standard_normal((3, 2000))
    size = int(2 * sfreq)
    expected = welch(signals, sfreq, nperseg=size, noverlap=size - size // 2)
    for ours, theirs in zip(
        power_spectrum(signals, np.array([2000]), sfreq), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs)
