import numpy as np
import pytest

from mne_thinica.adapters.recordings import Recording
from mne_thinica.quality.screening import is_high_passed, screen
from tests.helpers import as_raw

RNG = np.random.default_rng(0)
NOISE = RNG.standard_normal((8, 8)) @ RNG.standard_normal((8, 6000))


def screened(data):
    return screen(Recording.open(as_raw(data), np.arange(8)))


def test_a_gross_artifact_is_left_out_with_its_weaker_edges():
    gains = np.repeat(
        np.select([np.arange(120) == 50, abs(np.arange(120) - 50) == 1], [8, 1.9], 1), 50
    )
    assert np.flatnonzero(screened(NOISE * gains).is_gross).tolist() == [49, 50, 51]


@pytest.mark.parametrize(("width", "is_gross"), [(1, True), (25, False)])
def test_one_large_map_is_gross_only_if_it_is_too_brief_for_a_blink(width, is_gross):
    data = NOISE.copy()
    data[:, 2510 : 2510 + width] += 300 * np.linspace(0.7, 1, 8)[:, np.newaxis]
    assert screened(data).is_gross.any() == is_gross


def test_the_data_tell_whether_they_are_high_passed():
    drifting = NOISE + NOISE.cumsum(axis=1) / 10
    filtered = as_raw(drifting).filter(1, None).get_data()
    assert is_high_passed(screened(filtered).windows) and not is_high_passed(
        screened(drifting).windows
    )


def test_recurring_bursts_make_a_recording_loud_and_a_rare_one_does_not():
    times = np.arange(6000)
    assert screened(NOISE * (1 + 9 * (times % 1000 < 200))).loudness > 10
    assert screened(NOISE * (1 + 9 * (times < 200))).loudness < 1.2
