"""What protects brain activity from every target, however well its evidence adds up."""

from dataclasses import replace

from .findings import Verdict
from .prepared import Prepared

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


def guarded(verdict: Verdict) -> Verdict:
    """Overrule a verdict on what looks like a discharge, a K-complex or a rhythm."""
    for name, side, limit, reason in _OBJECTIONS:
        if side * (verdict.features.get(name, limit) - limit) > 0:
            return replace(verdict, score=min(verdict.score, _OBJECTED_SCORE), reason=reason)
    return verdict


def is_spared(label: str, prepared: Prepared) -> bool:
    """Tell whether an artifact is only reported, unless it is asked for by name.

    A pulse in EEG without an ECG lead might be epileptic activity, and so might anything that
    implanted electrodes record.
    """
    if prepared.is_intracranial:
        return True
    return label == "ecg" and not prepared.has_meg and not prepared.leads.ecg
