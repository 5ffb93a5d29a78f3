"""Every limit on a removal: what goes, and what is then a concern."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..artifacts.events import Events, Waves
from ..artifacts.evidence import SURE
from ..artifacts.registry import is_ocular
from ..core.data.linalg import Array
from ..core.data.numerics import ROUNDING
from ..quality.record import Concern
from . import text
from .inspection import SLOWER_THAN_MUSCLE, Inspection
from .measure import BANDS, RHYTHMS, Changes, Footprint, Residue, measure_changes, measure_gain

#: The RMS that the brain's rhythms may lose between the events, as a share of theirs.
MOST_HARM = 0.5
#: The same for an artifact that is too faint to see, and that other programs would subtract whole.
MOST_NEEDLESS_HARM = 0.2
#: The same for the eyes, whose subtraction from 19 channels can take over half in any ICA.
MOST_EYES_HARM = 0.75
_BEYOND_THE_LIDS = (BANDS["alpha"][0], RHYTHMS[1])  # under it, frequent blinks leave no rest
_EYES_COUNT = 3.0  # times their power: what is left of them does not average out

# Beyond these limits a cleaning has a concern.
_MOST_BLINK_LEFT = 0.2  # of the average
_MOST_UNSURE = 0.25  # the same, with what the error of its map may leave
_MOST_LEFT_IN_PART = 0.15  # that is surely left on any channel in any part of the time
_UNCERTAIN = 0.65  # the probability of the eyes
_MOST_WAVES_LOST = 0.33  # of recurring brain waves
_MOST_LEFT = 0.5  # of any other artifact
_MOST_ALPHA_CHANGE = 0.1  # of the power at the back of the head
_MOST_GROWTH = 1.1  # of any channel's RMS
_MOST_BAD = 0.25  # of the channels, or of the time
_LEAST_GROSS = 3  # windows, which can hide blinks
_VISIBLE = 2.0  # an average's peak, over a usual channel's RMS
_MOST_PARTS = 6
_LEAST_IN_PART = 4


class Proposal(NamedTuple):
    """Components that go or stay together, their artifact's events, and its probability."""

    label: str
    components: list[int]
    events: list[Events]
    score: float = 1.0


def choose(
    proposals: list[Proposal],
    inspection: Inspection,
    removal: Footprint,
    subtraction: Footprint,
) -> dict[int, str]:
    """Return, by their place, the reason for each proposal that must stay in the data.

    Each is tried in turn, beside those that have passed. It must gain more than it costs, and the
    harm of the eyes together, or of the others together, must stay within the limit. Other programs
    subtract the components whole, so that must do no great harm either.
    """
    chosen: list[Proposal] = []
    reasons = {}
    for place, proposal in enumerate(proposals):
        own = removal.of_components(proposal.components)
        changes = measure_changes(inspection, own)
        gain = measure_gain(inspection, own, proposal.events)
        # Of some artifacts, such as ICLabel's channel noise, no gain can be measured.
        has_gain = bool(proposal.events) or proposal.label in ("line", "muscle")
        is_faint = proposal.label == "ecg" and not any(
            _is_visible(one, inspection.is_used) for one in proposal.events
        )
        is_eye = is_ocular(proposal.label)
        alike = [one for one in chosen if is_ocular(one.label) == is_eye and not is_faint]
        together = subtraction.of_components(
            [index for one in (*alike, proposal) for index in one.components]
        )
        harm = max(
            one.harm(inspection.is_used, _BEYOND_THE_LIDS if is_eye else RHYTHMS)
            for one in (changes, measure_changes(inspection, together))
        )
        most = MOST_EYES_HARM if is_eye else MOST_NEEDLESS_HARM if is_faint else MOST_HARM
        cost = changes.cost
        if proposal.label == "ecg":  # it beats on in the bursts that were not learnt on
            cost *= inspection.loudness
        elif is_eye:
            # Unless the eyes are sure, the slow waves between their events may be the brain's.
            slow = changes.removed[:, inspection.is_used].sum() - cost
            cost = cost / _EYES_COUNT + slow * (proposal.score <= SURE)
        if has_gain and gain < cost:
            reasons[place] = text.TOO_COSTLY
        elif harm > most:
            reasons[place] = text.too_harmful(harm)
        else:
            chosen.append(proposal)
    return reasons


def artifact_concerns(
    inspection: Inspection,
    footprint: Footprint,
    residues: list[Residue],
    left: dict[str, float],
    withheld: dict[str, str],
) -> Iterator[Concern]:
    """Yield what is in doubt about the artifacts in the cleaned data."""
    found, is_used = inspection.detections, inspection.is_used
    for doubt in found.doubts:
        if Residue.of("blink", doubt.events, footprint, is_used).share > _MOST_LEFT:
            yield text.doubtful(doubt)
    for waves in found.waves:
        average, removed = (
            one.average[is_used] for one in (waves.events.waves, footprint.removed(waves.events))
        )
        if (lost := np.vdot(average, removed) / np.vdot(average, average)) > _MOST_WAVES_LOST:
            yield text.brain_waves_lost(waves, lost)
    for one in found.found:
        if (
            is_ocular(one.label)
            and one.label in footprint.labels
            and one.verdict.score < _UNCERTAIN
            and not one.is_further
        ):
            yield text.uncertain(one)
    for one, residue in zip((one for one in found.found if one.events), residues, strict=True):
        # What stays of a small saccade's average is mostly the brain's response to it.
        if (
            one.label != "saccade"
            or not one.maps.size
            or _left_along(one.maps[:, 0], residue, is_used) > _MOST_LEFT
        ):
            yield from _about_events(inspection, residue, one.label in footprint.labels, withheld)
    for label in ("line", "muscle"):
        if label in withheld and left.get(label, 1) > _MOST_LEFT:
            yield text.withheld(label, None, withheld[label])
    if left.get("line", 0) > _MOST_LEFT and "line" not in withheld:
        yield text.left("line", left["line"])
    if "blink" in found.sought and "blink" not in left and not found.doubts:
        if not inspection.can_see_blinks:
            yield text.EASILY_MISSED
        elif _is_gross(inspection).sum() >= _LEAST_GROSS:
            yield text.HIDDEN


def _about_events(
    inspection: Inspection, residue: Residue, is_removed: bool, withheld: dict[str, str]
) -> Iterator[Concern]:
    label, events, after, share = residue.label, residue.events, residue.after, residue.share
    is_used, most = inspection.is_used, _MOST_BLINK_LEFT if label == "blink" else _MOST_LEFT
    is_removed |= share < _MOST_LEFT  # as vertical glances go with the blinks
    if label != "blink" and (
        share <= most
        or not (
            is_removed or (label == "ecg" and label in withheld) or _is_visible(events, is_used)
        )
    ):
        return
    wave, noise = events.waves.average[is_used] @ events.basis.T, _noise(events, is_used)
    if share > most and (not is_removed or residue.sure > most):
        if label in withheld and share > _MOST_LEFT:
            yield text.withheld(label, len(events.samples), withheld[label])
        elif is_removed or label != "ecg" or inspection.spared != ("ecg",):
            yield text.left(label, share)
        # The reference of many a recording picks up the heart, and keeping that is no doubt.
        elif inspection.refused or np.median(wave.std(axis=1)) >= noise:
            yield text.PULSE_KEPT
    elif label == "blink":
        is_meg = np.isin(inspection.types, ["mag", "grad"]).any()
        main = np.linalg.svd(events.waves.average[is_used], full_matrices=False)[2][0]
        worst, channel, samples = _worst_part(events.waves, after, main, is_used)
        error = events.map_noise * _map_error(events.waves, after, main, is_used)
        if np.hypot(share, error) > _MOST_UNSURE and not is_meg:
            yield text.FAINT
        elif worst > _MOST_LEFT_IN_PART:
            yield text.left_in_part(
                label, worst, inspection.names[channel], samples, inspection.origins
            )


def _left_along(pattern: Array, residue: Residue, is_used: Array) -> float:
    """Return the share of an average that is left in one map, whatever the reference."""
    weights = (pattern - pattern[is_used].mean()) * is_used
    before, after = (weights @ one.average for one in (residue.events.waves, residue.after))
    return float(abs(after @ before) / (before @ before + 1e-300))


def _is_visible(events: Events, is_used: Array) -> bool:
    """Tell whether single events stand out from a usual channel's activity."""
    peak = abs(events.waves.average[is_used] @ events.basis.T).max()
    return bool(peak > _VISIBLE * _noise(events, is_used))


def _noise(events: Events, is_used: Array) -> float:
    """Return the RMS of what does not repeat, in a usual channel around a usual event."""
    waves = events.waves
    deviations = waves.values[:, is_used, 1:]
    deviations -= waves.average[is_used, 1:].astype(deviations.dtype)
    power = np.vecdot(deviations, deviations) * np.bincount(events.pools)[:, np.newaxis]
    return float(np.sqrt(np.median(power) / len(events.basis)))


def _map_error(before: Waves, after: Waves, wave: Array, is_used: Array) -> float:
    """Return the share of further events that would stay, because their average is inexact.

    The events that gave the map cannot show this: their own noise goes with it.
    """
    noise, size = after.deviations[:, is_used] @ wave, before.average[is_used] @ wave
    return float(np.sqrt(2 * np.vdot(noise, noise) / (size @ size)))


def _worst_part(
    before: Waves, after: Waves, wave: Array, is_used: Array
) -> tuple[float, int, Array]:
    """Return the most that is surely left on any channel in any part of the time, and where."""
    worst = (0.0, 0, before.samples)
    sizes, left = (one.values @ wave * is_used for one in (before, after))
    # From one event to the next, a lasting change adds nothing to the scatter.
    scatter = np.median(abs(np.diff(left, axis=0)), axis=0)
    count = min(len(before) // _LEAST_IN_PART, _MOST_PARTS)
    for rows in np.array_split(np.arange(len(before)), max(count, 1)):
        # Over many channels and parts, a mere chance reaches three standard errors.
        sure = abs(np.median(left[rows], axis=0)) - 3 * scatter / np.sqrt(len(rows))
        sure /= abs(sizes[rows].mean(axis=0)).max() + 1e-300
        if sure.max() > worst[0]:
            worst = float(sure.max()), int(sure.argmax()), before.samples[rows]
    return worst


def signal_concerns(inspection: Inspection, changes: Changes, alpha: float) -> Iterator[Concern]:
    """Yield what is in doubt about the brain signal."""
    if (harm := changes.harm(inspection.is_used)) > MOST_HARM:
        yield text.harmed(harm)
    if abs(alpha) > _MOST_ALPHA_CHANGE:
        yield text.alpha_changed(alpha)
    before, after = (
        changes.power(one, SLOWER_THAN_MUSCLE) for one in (changes.before, changes.after)
    )
    for one in inspection.detections.found:
        if one.events and is_ocular(one.label):  # a channel may trade a large artifact for noise
            rate = len(one.events.samples) / inspection.lengths.sum()
            before = before + rate * one.events.waves.repeating.sum(axis=1).clip(0)
    is_judged = inspection.is_used & (before > ROUNDING * np.median(before))
    growth = np.sqrt(after / (before + 1e-300)) * is_judged
    if growth.max() > _MOST_GROWTH:
        yield text.grown(inspection.names[growth.argmax()], growth.max())


def recording_concerns(inspection: Inspection, bad: dict[str, str]) -> Iterator[Concern]:
    """Yield what is in doubt about the recording itself."""
    if len(bad) > _MOST_BAD * len(inspection.names):
        yield text.many_bad(bad, len(inspection.names))
    if (gross := _is_gross(inspection).mean()) > _MOST_BAD:
        yield text.much_gross(gross)


def _is_gross(inspection: Inspection) -> Array:
    return np.concatenate([origin.screening.is_gross for origin in inspection.origins])
