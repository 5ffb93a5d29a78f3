import numpy as np
import pytest

from mne_thinica.core.data.segments import Segments
from mne_thinica.quality.faults import GLITCH, scan
from mne_thinica.removal.patching import SensorModel, patched, with_tails

MIXING = np.exp(-0.5 * ((np.arange(12)[:, np.newaxis] - np.linspace(0, 11, 5)) / 3) ** 2)
MODEL = SensorModel(lambda: MIXING, MIXING[:, :1], np.array(["eeg"] * 12))
SOUND = MIXING @ np.random.default_rng(0).standard_normal((5, 6000)) + 100 * np.arange(12)[:, None]


def mended(added, joins=(), pops=()):
    data = SOUND + np.outer(np.arange(12) == 4, added)
    segments = Segments.from_array(data).without(np.repeat(joins, 2))
    windows, is_used = scan(segments, 100, [np.arange(12)]), np.ones(12, bool)
    windows.faults[list(pops), 4] = GLITCH
    homes = np.searchsorted(segments.spans[:, 1], windows.spans[:, 0], "right")
    is_faulty = with_tails(windows, homes, windows.faults > 0, MODEL, is_used)
    return patched(segments, windows, homes, is_faulty, MODEL, is_used), is_faulty[:, 4]


@pytest.mark.parametrize("decay", [30, 160, np.inf])
def test_a_pop_is_predicted_away_with_its_whole_tail(decay):
    delays = np.arange(6000) - 2010
    segments, is_faulty = mended(200 * np.exp(-delays.clip(0) / decay) * (delays > 0), pops=[40])
    assert abs(segments.read(0, 6000) - SOUND).max() < 5
    assert not is_faulty[:40].any() and is_faulty[-40:].any() == (decay == np.inf)
    np.testing.assert_allclose(segments.read(2031, 2077), segments.read(0, 6000)[:, 2031:2077])


def test_a_segment_that_is_faulty_throughout_keeps_its_offset():
    segments, is_faulty = mended(-SOUND[4] * (np.arange(6000) // 100 == 20), joins=[2000, 2100])
    assert is_faulty.sum() == 2 and abs(segments.read(0, 6000) - SOUND).max() < 1
