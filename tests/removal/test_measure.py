"""The measures and the policy, on removals whose effects are known."""

from dataclasses import replace

import numpy as np
import pytest

from mne_thinica.adapters.highpass import high_pass
from mne_thinica.removal import policy, text
from mne_thinica.removal.measure import Footprint, measure_changes
from mne_thinica.removal.verification import verify


@pytest.fixture(scope="module")
def taking(stages, truth):
    """A function that gives the footprint of shares of the true blinks and of the true brain."""
    prepared, inspection = stages
    blinks, brain = (
        high_pass(one, prepared.lengths, prepared.sfreq) / prepared.scales[:, np.newaxis]
        for one in (truth.patterns["blink"] @ truth.sources["blink"], truth.without().get_data())
    )

    def footprint(of_blinks, of_brain=0.0):
        courses = of_blinks * blinks + of_brain * brain
        return Footprint.of(inspection, np.eye(16), ["blink"] * 16, np.zeros(16, int), courses)

    return footprint


def codes(stages, footprint, withheld=()):
    return [one.code for one in verify(stages[1], footprint, dict(withheld)).concerns]


@pytest.mark.parametrize("share", [0, 0.6, 1])
def test_what_is_left_is_the_share_that_was_not_taken(stages, taking, share):
    quality = verify(stages[1], taking(share), {})
    assert quality.left["blink"] == pytest.approx(1 - share, abs=0.12)
    assert max(quality.changed[band] for band in ("alpha", "beta", "gamma")) < 0.01


def test_the_change_is_measured_by_channel_and_band(stages, taking):
    quality = verify(stages[1], taking(1, 0.3 * (np.arange(16) == 5)[:, np.newaxis]), {})
    shares = list(quality.changed_by_channel["beta"].values())
    assert shares == pytest.approx(0.3 * (np.arange(16) == 5), abs=0.01)
    assert measure_changes(stages[1], taking(1, 0.3)).harm(stages[1].is_used) == pytest.approx(
        0.3, abs=0.01
    )
    assert verify(stages[1], taking(1, 0.3), {}).alpha_change == pytest.approx(0.7**2 - 1, abs=0.01)


@pytest.mark.parametrize(
    ("of_blinks", "of_brain", "expected"),
    [
        (1, 0.02, []),
        (0.5, 0, ["left"]),
        (1, 0.1, ["alpha"]),
        (1, 0.6, ["harm", "alpha"]),
        (1, -0.5 * (np.arange(16) == 8)[:, np.newaxis], ["growth"]),
    ],
)
def test_each_effect_has_its_concern(stages, taking, of_blinks, of_brain, expected):
    found = codes(stages, taking(of_blinks, of_brain))
    assert found == expected or (expected == ["growth"] and "growth" in found)


def test_a_blink_that_is_left_in_a_part_of_the_time(stages, taking):
    is_early = np.arange(stages[0].lengths.sum()) < 0.75 * stages[0].lengths.sum()
    assert "left_in_part" in codes(stages, taking(np.where(is_early, 1, 0.6)))


def test_a_withheld_artifact_is_a_concern_only_while_it_is_there(stages, taking):
    withheld = {"blink": text.TOO_COSTLY}
    assert (codes(stages, taking(0), withheld), codes(stages, taking(1), withheld)) == (
        ["kept"],
        [],
    )


@pytest.mark.parametrize(
    ("by_bands", "whole", "reason"),
    [
        ((1, 0.1), (1, 0.3), ""),
        ((0.001, 0.3), (1, 0.3), "more brain"),
        ((1, 0.1), (1, 0.6), ""),
        ((1, 0.8), (1, 0.3), "by 80%"),
        ((1, 0.1), (1, 0.8), "by 80%"),
    ],
)
def test_a_removal_must_be_worth_its_cost_and_harmless_in_other_programs(
    stages, taking, by_bands, whole, reason
):
    proposal = policy.Proposal("blink", [0], [stages[1].detections.found[0].events])
    reasons = policy.choose([proposal], stages[1], taking(*by_bands), taking(*whole))
    assert reason in reasons[0] if reason else not reasons


def test_the_harm_of_all_removals_adds_up(stages, taking):
    halves = replace(taking(1, 0.6), owners=np.arange(16) % 2)
    proposals = [policy.Proposal("other", [index], []) for index in (0, 1)]
    assert list(policy.choose(proposals, stages[1], halves, halves)) == [1]


def test_many_faults_are_concerns(stages, taking):
    inspection = stages[1]
    (origin,) = inspection.origins
    is_gross = np.arange(len(origin.screening.is_gross)) % 3 == 0
    screening = replace(origin.screening, is_gross=is_gross, bad=dict.fromkeys(range(5), "flat"))
    spoilt = replace(inspection, origins=(origin._replace(screening=screening),))
    assert codes((None, spoilt), taking(1)) == ["bad_channels", "bad_spans"]


@pytest.mark.parametrize(
    ("can_see", "n_gross", "count"), [(True, 0, 0), (False, 0, 1), (True, 3, 1)]
)
def test_finding_no_blinks_is_a_concern_where_they_could_hide(
    stages, taking, can_see, n_gross, count
):
    (origin,) = stages[1].origins
    screening = replace(
        origin.screening, is_gross=np.arange(len(origin.screening.is_gross)) < n_gross
    )
    blind = replace(
        stages[1],
        detections=replace(stages[1].detections, found=()),
        can_see_blinks=can_see,
        origins=(origin._replace(screening=screening),),
    )
    assert codes((None, blind), taking(0)) == ["maybe_missed"] * count
