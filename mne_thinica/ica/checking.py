"""The checks of a removal, as the record and the sentences that users get."""

import numpy as np
from mne.utils import logger

from ..adapters.text import listed
from ..artifacts.extraction import Extraction
from ..artifacts.registry import noun
from ..artifacts.safety import ALPHA_IN_DOUBT, MOST_GROWTH, is_spared
from ..core.data.linalg import Array
from ..quality.record import Quality
from ..quality.screening import annotate
from ..quality.verification import Events, held_out_left, plain_left, share_left, worst_part
from .training import Training

# The shares of an average that may stay, in all and on any channel in any part, without a concern.
_MOST_LEFT = {"blink": (0.2, 0.2)}
_MOST_LEFT_OTHERWISE = (0.5, np.inf)
_HELD_OUT_MARGIN = 1.3  # what chance adds to a share that is measured on half of the events
_FAINT = 0.85  # so a blink under about four times the noise is too small to be sure of
_LEAST_PLACED = 8
_LEAST_GROSS = 3  # windows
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
    is_used = scene.is_used
    concerns = [
        sentence
        for pattern, sentence in job.concerns  # unless another component has taken it since
        if np.linalg.norm((pattern - patterns @ (filters @ pattern))[is_used])
        > np.linalg.norm(pattern[is_used]) / 2
    ]
    kept = " ".join(concerns)
    counts: dict[str, int] = {}
    left: dict[str, float] = {}
    for label, events in job.seen:
        if is_removed is not None and is_removed.any():
            is_own = np.array([one.label == label for one in job.components])[is_removed]
            share = held_out_left(events, patterns, is_own, job.background())
        else:
            share = share_left(events, patterns, filters, is_used)
        counts[label], left[label] = (
            counts.get(label, 0) + events.n_found,
            max(left.get(label, 0), share),
        )
        if f"{noun(label)}s were found and kept" not in kept:
            concerns += _about_events(job, training, label, events, share, patterns, filters)
    alpha = None
    if is_used.any():
        alpha = job.alpha_change(patterns, filters) - job.own_alpha * bool(
            len(filters) and left.get("ecg", 1) < 0.5
        )
    if is_used.any() and (job.seen or is_removed is None):
        if abs(alpha or 0) > ALPHA_IN_DOUBT:
            concerns.append(
                f"Alpha power changes by {alpha:+.0%} between the artifacts, so brain "
                "activity is affected."
            )
        if (growth := scene.spectra.growth(patterns, filters) * is_used).max() > MOST_GROWTH:
            name = context.recording.info.ch_names[growth.argmax()]
            concerns.append(
                f"The cleaning makes {name} grow by {growth.max() - 1:.0%} at 1 to 20 Hz."
            )
    is_gross = np.concatenate([one.is_gross for one in training.screenings])
    if "blink" in job.sought and "blink" not in counts and not concerns:
        if not (
            len(scene.geometry.eeg) + len(scene.geometry.meg) >= _LEAST_PLACED
            or context.leads("eog")
        ):
            concerns.append(
                "No blinks were found, but with too few known positions and no EOG lead they are "
                "easily missed. Check the channels nearest to the eyes."
            )
        elif is_gross.sum() >= _LEAST_GROSS:
            concerns.append(
                "No blinks were found, but there are gross artifacts, which can hide them."
            )
    bad = {name: reason for one in training.screenings for name, reason in one.bad_channels.items()}
    if len(bad) > _MOST_BAD * len(is_used):
        concerns.append(f"{len(bad)} of the {len(is_used)} channels are faulty: {listed(bad)}.")
    if (gross := is_gross.mean()) > _MOST_BAD:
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
    job: Extraction,
    training: Training,
    label: str,
    events: Events,
    share: float,
    patterns: Array,
    filters: Array,
) -> list[str]:
    context, is_used = job.scene.context, job.scene.is_used
    most, most_in_part = _MOST_LEFT.get(label, _MOST_LEFT_OTHERWISE)
    if label != "blink" and not job.is_visible(events):
        return []
    if share > most and is_spared(label, context) and not context.is_intracranial:
        # The reference of many a recording picks up the heart, and keeping that is no doubt.
        if not context.refused and np.median(events.average[is_used].std(axis=1)) < events.noise(
            is_used
        ):
            return []
        return [
            "A pulse like a heartbeat was found and kept: without a sound ECG lead it might be "
            'epileptic activity. If it is the heart, add "ecg" to the targets.'
        ]
    plain = plain_left(events, patterns, filters, is_used)
    if min(share, _HELD_OUT_MARGIN * plain) > most:
        return [f"{share:.0%} of the average {noun(label)} is still there."]
    if (
        label == "blink"
        and max(plain, _FAINT * events.noise(is_used) / abs(events.average).max()) > most
        and not context.has_meg
    ):
        return ["The blinks are too small or too few to be sure that all of them have gone."]
    worst, channel, part = worst_part(events, patterns, filters, job.scene.is_used)
    if worst > most_in_part:
        first, last = (
            training.when(context.recording.segments.locate(s)) for s in part.samples[[0, -1]]
        )
        name = context.recording.info.ch_names[channel]
        return [f"From {first} to {last}, {worst:.0%} of the {noun(label)} is left at {name}."]
    return []
