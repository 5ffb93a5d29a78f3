"""The record that users get of a removal."""

import numpy as np
from mne.utils import logger

from ..core.data.linalg import Array
from ..quality.record import LineNoise, Quality
from ..quality.screening import annotate, bad_channels
from . import policy
from .inspection import ALPHA, Inspection
from .measure import BANDS, NEAR_MAINS, Changes, Footprint, Residue, mains_left, measure_changes

_LINE_PROMINENCE = 1.0  # times the power of the noise under a peak
_DECIMALS = 4


def verify(inspection: Inspection, footprint: Footprint, withheld: dict[str, str]) -> Quality:
    """Measure what a removal subtracts from a recording, and say what is in doubt.

    ``withheld`` has the reason for each label that was not removed for its cost.
    """
    is_used, changes = inspection.is_used, measure_changes(inspection, footprint)
    found = inspection.detections
    residues = [
        Residue.of(one.label, one.events, footprint, is_used) for one in found.found if one.events
    ]
    left: dict[str, float] = {}
    events: dict[str, Array] = {}
    for one in residues:
        left[one.label] = max(left.get(one.label, 0), one.share)
        rows = np.c_[one.events.samples, one.events.signs].astype(int)
        events[one.label] = np.vstack([events.get(one.label, rows[:0]), rows])
    is_line = "line" in footprint.labels or "line" in withheld
    if is_line and (line := mains_left(inspection, footprint)) is not None:
        left["line"] = line
    before, after = (
        changes.power(one, ALPHA)[inspection.rear] for one in (changes.before, changes.after)
    )
    alpha = float(np.mean(after[before > 0] / before[before > 0]) - 1) if before.any() else 0.0
    screenings = [origin.screening for origin in inspection.origins]
    bad = bad_channels(screenings)
    for name, reason in inspection.refused.items():
        logger.info(f"    The lead {name} is not used: {reason}")
    overall, by_channel = _shares(inspection, changes)
    concerns = [
        *policy.artifact_concerns(inspection, footprint, residues, left, withheld),
        *policy.signal_concerns(inspection, changes, alpha),
        *policy.recording_concerns(inspection, bad),
    ]
    locate = inspection.origins[0].segments.locate
    return Quality(
        bad_channels=bad | inspection.refused,
        bad_spans=annotate(screenings),
        n_events={label: len(rows) for label, rows in events.items()},
        left=left,
        concerns=tuple({(one.code, one.label): one for one in concerns}.values()),
        seconds=float(inspection.lengths.sum() / inspection.sfreq),
        alpha_change=alpha,
        changed=overall,
        changed_by_channel=by_channel,
        line_noise=_line_noise(inspection, footprint, changes),
        events={label: np.c_[locate(rows[:, 0]), rows[:, 1]] for label, rows in events.items()},
    )


def _shares(
    inspection: Inspection, changes: Changes
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Return the RMS of the change over that of the signal in each band: in all, and by channel."""
    overall, by_channel, is_used = {}, {}, inspection.is_used
    for name, band in BANDS.items():
        removed, before = (
            changes.power(one, band)[is_used] for one in (changes.removed, changes.before)
        )
        if before.any():
            overall[name] = float(np.sqrt(removed.sum() / before.sum()))
            shares = np.sqrt(removed / np.where(before > 0, before, np.inf)).round(_DECIMALS)
            by_channel[name] = dict(
                zip(inspection.names[is_used].tolist(), shares.tolist(), strict=True)
            )
    return overall, by_channel


def _line_noise(inspection: Inspection, footprint: Footprint, changes: Changes) -> LineNoise | None:
    """Return the line noise that is still in the data, if any stands out."""
    found = []
    for line in inspection.mains:
        harmonics = footprint.mains_after(inspection, line)
        excess = harmonics.excess[0] * inspection.is_used
        excess *= excess > _LINE_PROMINENCE * harmonics.floor[0]
        if excess.any():
            row = int(excess.argmax())
            alike = inspection.is_used & (inspection.types == inspection.types[row])
            rest = changes.after[abs(changes.freqs - line) > NEAR_MAINS][:, alike].sum()
            rms = float(np.sqrt(excess[row]) * inspection.scales[row])
            share = float(excess[alike].sum() / (excess[alike].sum() + rest))
            found.append(LineNoise(line, str(inspection.names[row]), rms, share))
    return max(found, key=lambda one: one.share, default=None)
