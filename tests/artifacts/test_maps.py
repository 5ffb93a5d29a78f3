import numpy as np
import pytest

from mne_thinica.artifacts import blink
from mne_thinica.artifacts.preparation import Subspace, prepare
from mne_thinica.artifacts.targets import find_targets, name_targets
from mne_thinica.simulation import simulate_raw
from truth import recordings as real


@pytest.fixture(scope="module")
def truth():
    return simulate_raw(n_channels=16, duration=80, sfreq=128, artifacts=["blink"])


def detections(raw):
    return find_targets(prepare([raw], raw.ch_names, Subspace()), name_targets("blink"))[1]


def outside(maps, pattern):
    return np.linalg.norm(pattern - maps @ np.linalg.lstsq(maps, pattern)[0]) / np.linalg.norm(
        pattern
    )


@pytest.mark.parametrize("size", [0, 4e-5])
def test_a_second_map_is_found_only_if_it_is_there(truth, size):
    second = real.bump(truth.raw, "F3", 0.06)
    (found,) = detections(
        real.plant(truth.raw, size * second, np.roll(truth.sources["blink"][0], 15))
    ).found
    assert found.maps.shape[1] == 1 + (size > 0)
    assert outside(found.maps, truth.patterns["blink"][:, 0]) < 0.15
    assert not size or outside(found.maps, second) < 0.3


def test_a_blink_amid_much_else_counts_less_in_the_average(truth):
    prepared = prepare([truth.raw], truth.raw.ch_names, Subspace())
    peaks = detections(truth.raw).found[0].events.samples
    prepared.data.z[:, peaks[3] - 30 : peaks[3] + 30] += 10 * np.hanning(60).astype("f4")
    votes = blink.cut(prepared, peaks, np.ones(len(peaks))).waves.votes[:, 0]
    assert votes[3] < 0.1 * np.median(votes)


def test_blinks_are_found_though_glances_outnumber_them(data_folder):
    raw = real.read("S014R04")
    assert len(detections(raw).found[0].events.samples) >= 4


def test_every_one_of_dense_blinks_is_counted(data_folder):
    raw = real.read("S022R03")
    count = sum(len(one.events.samples) for one in detections(raw).found)
    assert count == pytest.approx(len(real.blink_peaks(raw)[1]), rel=0.1)
