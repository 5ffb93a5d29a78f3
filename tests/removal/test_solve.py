from dataclasses import replace

import numpy as np
import pytest

from mne_thinica.removal.covariances import noise_covariances
from mne_thinica.removal.solve import solve
from mne_thinica.removal.targeting import decide


def solved(stages, found):
    return solve(found, *stages, noise_covariances(*stages))


def test_a_blink_goes_whole_up_to_4_hz_and_not_at_all_from_gamma(stages):
    (bands,) = solved(stages, list(stages[1].detections.found)).bands
    gains = (bands.weights @ bands.maps)[:, 0, 0]
    assert gains[:2] == pytest.approx(1, abs=1e-3) and gains[2] > 0.3 > 10 * gains[-1]


def test_a_further_map_that_is_not_worth_subtracting_belongs_to_the_main_component(stages):
    (blink,) = stages[1].detections.found
    faint = np.random.default_rng(0).standard_normal((16, 1)) / 4
    removal = solved(stages, [replace(blink, maps=np.c_[blink.maps[:, :1], faint])])
    assert len(removal.components) == 1 and removal.bands[0].owners.tolist() == [0, 0]
    np.testing.assert_allclose(removal.filters @ removal.patterns, 1)


def test_a_wrong_detection_is_withheld_and_leaves_no_trace(stages):
    prepared, inspection = stages
    (blink,) = inspection.detections.found
    alpha = np.linalg.svd(inspection.amplitudes[5], full_matrices=False)[0][:, :1]
    events = replace(blink.events, samples=blink.events.samples - 100)
    waves = replace(
        events.waves, values=prepared.mixing @ events.cut(prepared.data.z, prepared.lengths)
    )
    wrong = replace(blink, label="saccade", maps=alpha, events=replace(events, waves=waves))
    right = decide(prepared, inspection, (), None)
    both = decide(
        prepared, replace(inspection, detections=inspection.detections.plus(wrong)), (), None
    )
    assert (right.withheld, list(both.withheld)) == ({}, ["saccade"])
    np.testing.assert_allclose(both.removal.filters, right.removal.filters, atol=0.05)
