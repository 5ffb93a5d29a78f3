import numpy as np
import pytest

from mne_thinica.core.data.segments import Segments
from mne_thinica.core.signal.bands import filter_bands, kernels, whole_cycles

PEAKS = np.array([0.0, 4, 10, 20])


def bank(sfreq):
    return kernels(PEAKS, np.eye(4)[:, np.newaxis], sfreq, 0.5)


@pytest.mark.parametrize("sfreq", [30, 160, 600.615, 5000])
def test_the_bands_add_up_to_the_data_and_only_the_lowest_passes_an_offset(sfreq):
    taps = bank(sfreq)[:, 0]
    np.testing.assert_allclose(
        taps.sum(axis=0), np.eye(taps.shape[1])[taps.shape[1] // 2], atol=1e-12
    )
    np.testing.assert_allclose(taps.sum(axis=1), [1, 0, 0, 0], atol=1e-12)
    np.testing.assert_allclose(taps, taps[:, ::-1], atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_any_spans_equal_the_convolution_of_each_mirrored_segment(seed):
    rng = np.random.default_rng(seed)
    data, weights, taps = rng.normal(size=(3, 9000)), rng.normal(size=(4, 2, 3)), bank(100)
    segments = Segments.from_array(data).without([[10, 10], [13, 40], [5000, 5000]])
    data[:, 13:40] = np.nan
    expected = np.zeros((2, 9000))
    for start, stop in segments.spans:
        padded = weights @ np.pad(data[:, start:stop], [(0, 0), (50, 50)], "symmetric")
        for band, kernel in zip(padded, taps[:, 0], strict=True):
            expected[:, start:stop] += [np.convolve(row, kernel, "valid") for row in band]
    wanted = np.r_[0, np.sort(rng.choice(np.arange(1, 9000), 5, replace=False))].reshape(-1, 2)
    np.testing.assert_allclose(
        filter_bands(segments, weights, taps, wanted),
        np.hstack([expected[:, start:stop] for start, stop in wanted]),
        atol=1e-10,
    )


def test_a_sine_passes_its_band_up_to_the_very_ends():
    sine = np.sin(2 * np.pi * 50 * np.arange(300) / 256 + 1)[np.newaxis]
    taps = kernels(np.array([0, 48.25, 49.25, 50.75, 51.75]), np.array([[[0, 0, 1, 1, 0]]]), 256, 1)
    arguments = Segments.from_array(sine), np.ones((1, 1, 1)), taps, np.array([[0, 300]])
    assert abs(filter_bands(*arguments, whole_cycles(50, 256)) - sine).max() < 0.01
    assert abs(filter_bands(*arguments) - sine).max() > 0.1
