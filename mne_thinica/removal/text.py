"""The words of each concern. Nothing is decided here."""

import numpy as np

from ..adapters.recordings import is_raw
from ..adapters.text import listed
from ..artifacts.detections import BrainWaves, Detection, Doubt
from ..artifacts.prepared import Origin
from ..artifacts.registry import noun
from ..core.data.linalg import Array
from ..quality.record import Concern

TOO_COSTLY = "the removal would take more brain signal than artifact"
EASILY_MISSED = Concern(
    "No blinks were found, but with too few known positions and no EOG lead they are easily "
    "missed. Check the channels nearest to the eyes.",
    "maybe_missed",
    "blink",
)
HIDDEN = Concern(
    "No blinks were found, but there are gross artifacts, which can hide them.",
    "maybe_missed",
    "blink",
)
FAINT = Concern(
    "The blinks are too small or too few to be sure that all of them have gone.", "faint", "blink"
)
PULSE_KEPT = Concern(
    "A pulse like a heartbeat was found and kept: without a sound ECG lead it might be epileptic "
    'activity. If it is the heart, add "ecg" to the targets.',
    "spared",
    "ecg",
)


def too_harmful(harm: float) -> str:
    """Give the reason for keeping an artifact whose removal passes the limit on harm."""
    return f"the removal would change the brain's rhythms by {harm:.0%}"


def withheld(label: str, count: int | None, reason: str) -> Concern:
    """Say that an artifact was found and not removed."""
    what = f"{noun(label).capitalize()} was" if count is None else f"{count} {noun(label)}s were"
    return Concern(f"{what} found and kept, because {reason}.", "kept", label)


def doubtful(doubt: Doubt) -> Concern:
    """Say that waves like blinks are still there."""
    return Concern(
        f"{len(doubt.events.samples)} waves like blinks, largest at {doubt.channel}, were kept, "
        f"since they may be something else: {doubt.verdict.reason}."
        + " Check the channels' names and positions."
        * doubt.is_misplaced,
        "doubtful",
        "blink",
    )


def uncertain(found: Detection) -> Concern:
    """Say that what was removed may be something else."""
    return Concern(
        f"Waves were removed as {noun(found.label)}s, with a probability of only "
        f"{found.verdict.score:.0%}. Check that they are not brain activity.",
        "uncertain",
        found.label,
    )


def brain_waves_lost(waves: BrainWaves, share: float) -> Concern:
    """Say that the removal takes a part of some large waves that are not the eyes'."""
    return Concern(
        f"{len(waves.events.samples)} large waves at {waves.channel} do not come from the eyes, "
        f"but lose {share:.0%} with them. If they are spikes or other brain activity, "
        "remove less.",
        "other_waves",
    )


def left(label: str, share: float) -> Concern:
    """Say how much of an artifact is still there."""
    what = noun(label) if label == "line" else f"average {noun(label)}"
    return Concern(f"{share:.0%} of the {what} is still there.", "left", label)


def left_in_part(
    label: str, share: float, channel: str, samples: Array, origins: tuple[Origin, ...]
) -> Concern:
    """Say that an artifact is still there in a part of the time."""
    first, last = (_when(origins, sample) for sample in samples[[0, -1]])
    sentence = f"From {first} to {last}, {share:.0%} of the {noun(label)} is left at {channel}."
    return Concern(sentence, "left_in_part", label)


def _when(origins: tuple[Origin, ...], position: int) -> str:
    """Say where a sample of the working copy lies in the user's data."""
    starts = np.cumsum([0, *(origin.segments.n_samples for origin in origins)])
    run = int(np.searchsorted(starts, position, "right")) - 1
    sample = int(origins[run].segments.locate(position - starts[run]))
    recording = origins[run].screening.recording
    place = (
        f"{recording.seconds(sample):.0f} s"
        if is_raw(recording.inst)
        else f"epoch {sample // len(recording.inst.times)}"
    )
    return place + f" of run {run + 1}" * (len(origins) > 1)


def harmed(harm: float) -> Concern:
    """Say that a removal passes the limit on harm."""
    return Concern(
        f"Between the artifacts, the cleaning changes the signal at 4 to 30 Hz by {harm:.0%}.",
        "harm",
    )


def alpha_changed(change: float) -> Concern:
    """Say that the alpha rhythm is affected."""
    return Concern(
        f"Alpha power changes by {change:+.0%} between the artifacts, so brain activity is "
        "affected.",
        "alpha",
    )


def grown(channel: str, growth: float) -> Concern:
    """Say that the cleaning adds to a channel."""
    return Concern(
        f"The cleaning makes {channel} grow by {growth - 1:.0%} at 1 to 20 Hz.", "growth"
    )


def many_bad(bad: dict[str, str], n_channels: int) -> Concern:
    """Say that many channels are faulty."""
    return Concern(
        f"{len(bad)} of the {n_channels} channels are faulty: {listed(bad)}.", "bad_channels"
    )


def much_gross(share: float) -> Concern:
    """Say that much of the time is spoilt."""
    return Concern(
        f"{share:.0%} of the recording holds gross artifacts, and was not learnt on.", "bad_spans"
    )
