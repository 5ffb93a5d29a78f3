"""The checks of a removal, as the record and the sentences that users get."""

import numpy as np
from mne.utils import logger

from ..adapters.text import listed
from ..artifacts.extraction import Extraction
from ..artifacts.registry import noun
from ..artifacts.safety import MOST_GROWTH, is_spared
from ..core.data.linalg import Array
from ..quality.record import Quality
from ..quality.screening import annotate
from ..quality.verification import Events, held_out_left, plain_left, share_left, worst_part
from .training import Training

# The shares of an average that may stay, in all and on any channel in any part, without a concern.
_MOST_LEFT = {"blink": (0.2, 0.2)}
_MOST_LEFT_OTHERWISE = (0.5, np.inf)
_HELD_OUT_MARGIN = 1.3  # what chance adds to a share that is measured on half of the events
_MOST_ALPHA = 0.1
_MOST_BAD = 0.25  # of the channels, or of the time


def verify(
    job: Extraction,
    training: Training,
    patterns: Array,
    filters: Array,
    is_removed: Array | None = None,
) -> Quality:
    """Measure a removal on the artifacts that a search has found.

    If it is that of the search's own components ``is_removed``, they are learnt anew on half of
    the events, and measured on the other half.
    """
    scene, context = job.scene, job.scene.context
    concerns, is_used = list(job.concerns), scene.is_used
    counts: dict[str, int] = {}
    left: dict[str, float] = {}
    for label, events in job.seen:
        share = share_left(events, patterns, filters, is_used)
        if is_removed is not None and is_removed.any():
            is_own = np.array([one.label == label for one in job.components])[is_removed]
            share = held_out_left(events, patterns, is_own, job.background())
        counts[label], left[label] = (
            counts.get(label, 0) + events.n_found,
            max(left.get(label, 0), share),
        )
        if not any(f"{noun(label)}s were found" in concern for concern in job.concerns):
            concerns += _about_events(job, training, label, events, share, patterns, filters)
    alpha = None
    if is_used.any():
        alpha = job.alpha_change(patterns, filters) - job.own_alpha * bool(
            len(filters) and left.get("ecg", 1) < 0.5
        )
    if is_used.any() and (job.seen or is_removed is None):
        if abs(alpha or 0) > _MOST_ALPHA:
            concerns.append(
                f"Alpha power changes by {alpha:+.0%} between the artifacts, so brain "
                "activity is affected."
            )
        if (growth := scene.spectra.growth(patterns, filters) * is_used).max() > MOST_GROWTH:
            name = context.recording.info.ch_names[growth.argmax()]
            concerns.append(
                f"The cleaning makes {name} grow by {growth.max() - 1:.0%} at 1 to 20 Hz."
            )
    bad = {name: reason for one in training.screenings for name, reason in one.bad_channels.items()}
    if len(bad) > _MOST_BAD * len(is_used):
        concerns.append(f"{len(bad)} of the {len(is_used)} channels are faulty: {listed(bad)}.")
    if (gross := np.concatenate([one.is_gross for one in training.screenings]).mean()) > _MOST_BAD:
        concerns.append(
            f"{gross:.0%} of the recording holds gross artifacts, and was not learnt on."
        )
    for name, reason in context.refused.items():
        logger.info(f"    The lead {name} is not used: {reason}")
    return Quality(
        bad_channels=bad | context.refused,
        bad_spans=annotate(training.screenings),
        n_events=counts,
        left=left,
        concerns=tuple(concerns),
        seconds=float(context.lengths.sum() / context.sfreq),
        alpha_change=alpha,
    )


def _about_events(
    job: Extraction, training: Training, label: str, events: Events, share: float, patterns: Array, filters: Array
) -> list[str]:
    context, is_used = job.scene.context, job.scene.is_used
    most, most_in_part = _MOST_LEFT.get(label, _MOST_LEFT_OTHERWISE)
    if label != "blink" and not job.is_visible(events):
        return []
    if share > most and is_spared(label, context) and not context.is_intracranial:
        return [
            "A pulse like a heartbeat was found and kept: without a sound ECG lead it might be "
            'epileptic activity. If it is the heart, add "ecg" to the targets.'
        ]
    plain = plain_left(events, patterns, filters, is_used)
    if min(share, _HELD_OUT_MARGIN * plain) > most:
        return [f"{share:.0%} of the average {noun(label)} is still there."]
    if label == "blink" and plain > most and not context.has_meg:
        return [
            f"The blinks are too small or too few to be sure of: up to {plain:.0%} of their "
            "average may still be there."
        ]
    worst, channel, part = worst_part(events, patterns, filters, job.scene.is_used)
    if worst > most_in_part:
        first, last = (
            training.when(context.recording.segments.locate(s)) for s in part.samples[[0, -1]]
        )
        name = context.recording.info.ch_names[channel]
        return [f"From {first} to {last}, {worst:.0%} of the {noun(label)} is left at {name}."]
    return []
