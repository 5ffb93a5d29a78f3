"""What protects brain activity from every target, however well its evidence adds up."""

from dataclasses import replace

from .context import Context
from .findings import Verdict

# A feature, the sign of the side on which it objects, its limit, and what lies beyond it.
_OBJECTIONS = [
    (
        "spread",
        1,
        0.8,
        "it is nearly as large at Fz as on the forehead, like a K-complex or a discharge",
    ),
    ("one_map", -1, 0.65, "its map changes in the course of each wave, like that of a discharge"),
    ("echo", 1, 0.65, "it is rhythmic"),
]
_OBJECTED_SCORE = 0.4
# The share of the alpha power at the back of the head that all components together may change.
ALPHA_BUDGET = 0.04
ALPHA_FOR_SACCADES = 0.075
ALPHA_IN_DOUBT = 0.1
# Blinks, and a heartbeat that stands out, must go even where few channels make that dear.
ALPHA_FOR_PLAIN = 0.25
MOST_GROWTH = 1.1  # of any channel's RMS at 1 to 20 Hz


def further_budget(left: float) -> float:
    """Return the change in alpha power that it is worth to take what is ``left`` of a blink."""
    return float(min(max(0.4 * left, ALPHA_BUDGET), ALPHA_FOR_PLAIN))


def guarded(verdict: Verdict) -> Verdict:
    """Overrule a verdict on what looks like a discharge, a K-complex or a rhythm."""
    for name, side, limit, reason in _OBJECTIONS:
        if side * (verdict.features.get(name, limit) - limit) > 0:
            return replace(verdict, score=min(verdict.score, _OBJECTED_SCORE), reason=reason)
    return verdict


def is_spared(label: str, context: Context) -> bool:
    """Tell whether an artifact is only reported, unless it is asked for by name.

    A pulse in EEG without an ECG lead might be epileptic activity, and so might anything that
    implanted electrodes record.
    """
    if context.is_intracranial:
        return True
    return label == "ecg" and not context.has_meg and not context.leads("ecg")
