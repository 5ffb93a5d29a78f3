"""What a cleaning says when it keeps waves at the eyes, or takes a part of other waves."""

import numpy as np
import pytest

from mne_thinica import ThinICA, clean
from mne_thinica.artifacts import evidence
from mne_thinica.removal import covariances
from mne_thinica.simulation import simulate_raw
from truth import hardships, measures
from truth import recordings as real
from truth.sources import bell

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@pytest.fixture(scope="module")
def eyes():
    return simulate_raw(n_channels=21, duration=80, sfreq=160, artifacts=["blink", "saccade"])


def codes(ica):
    return [(one.code, one.label) for one in ica.quality_.concerns]


def judge_blinks(monkeypatch, odds):
    for name in ("blink", "blink without positions"):
        monkeypatch.setitem(evidence.fitted()["models"], name, {"intercept": odds, "curves": {}})


@pytest.mark.parametrize("is_named", [True, False])
def test_blinks_that_stay_are_a_concern_whatever_the_judge_thinks(eyes, monkeypatch, is_named):
    judge_blinks(monkeypatch, -20)
    raw = eyes.without("saccade")
    assert ("doubtful", "blink") in codes(
        clean(raw if is_named else hardships.unnamed(raw), "blink")[1]
    )


def test_a_close_verdict_is_a_concern(eyes, monkeypatch):
    assert codes(clean(eyes.raw)[1]) == []
    judge_blinks(monkeypatch, 0.2)
    assert ("uncertain", "blink") in codes(clean(eyes.raw)[1])


def with_spikes(raw):
    times, onsets = raw.times[:, np.newaxis], np.arange(3.3, 78, 6.1)
    course = -1e-4 * (bell(times, onsets, 0.012) + 0.6 * bell(times, onsets + 0.18, 0.07)).sum(
        axis=1
    )
    pattern = real.bump(raw, "F7", 0.045)
    return real.plant(raw, pattern, course), pattern, course


def test_spikes_beside_the_eyes_are_spared(eyes, monkeypatch):
    planted, pattern, course = with_spikes(eyes.raw)
    ica = clean(planted)[1]
    assert ica.labels_["saccade"] and codes(ica) == []
    kept = measures.kept_by(ica, planted, eyes.raw, pattern, course)
    assert kept > 0.9
    monkeypatch.setattr(covariances, "_SPARED", 0)
    assert measures.kept(eyes.raw, pattern, course) < kept - 0.03


def test_the_loss_of_spikes_is_a_concern(eyes):
    planted = with_spikes(eyes.raw)[0]
    blind = ThinICA(6).fit(planted.copy().filter(1, None))
    blind.exclude = list(range(6))
    assert ("other_waves", "") in codes(clean(planted, ica=blind)[1])
