import numpy as np
import pytest
from scipy.signal import sosfiltfilt, welch

from mne_thinica.core.signal import filters
from mne_thinica.core.signal.filters import band_pass, power_spectrum


@pytest.mark.parametrize("sfreq", [100, 62.5])
def test_the_spectrum_is_welchs(sfreq):
    signals = 5 + np.random.default_rng(0).standard_normal((3, 2000))
    size = int(2 * sfreq)
    expected = welch(signals, sfreq, nperseg=size, noverlap=size - size // 2)
    for ours, theirs in zip(
        power_spectrum(signals, np.array([2000]), sfreq), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("lengths", [[300, 300, 300], [4000, 5000, 6000], [1, 2, 40, 45, 700]])
def test_no_filter_crosses_the_end_of_a_segment(lengths):
    levels = np.repeat(np.arange(len(lengths), dtype=float), lengths)
    np.testing.assert_allclose(band_pass(levels, np.array(lengths), 100, 1), 0, atol=1e-10)
    np.testing.assert_allclose(
        band_pass(levels, np.array(lengths), 100, None, 10), levels, atol=1e-10
    )


def test_many_short_segments_are_filtered_in_few_calls(monkeypatch):
    calls = []

    def counted(*arguments, **options):
        calls.append(arguments)
        return sosfiltfilt(*arguments, **options)

    monkeypatch.setattr(filters.signal, "sosfiltfilt", counted)
    lengths = np.random.default_rng(0).integers(50, 400, 1000)
    band_pass(np.zeros((2, lengths.sum())), lengths, 100, 1, 10)
    assert 0 < len(calls) < 10
