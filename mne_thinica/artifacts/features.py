"""The one table by which components and events are judged.

Every feature is a ratio, a shape or a time, so the data's unit changes nothing. Its row gives the
evidence, in log odds, at a few of its values, with straight lines between them and level ends.
The evidence of all features that could be measured adds up, and the score is its logistic.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .findings import Verdict


class Feature(NamedTuple):
    """How a value is put in words, and what it says."""

    text: str
    evidence: dict[float, float]


_LEAD = Feature("r = {:.2f} with an EOG lead", {0.5: 0, 0.85: 2.5})
_PULSE = {
    "per_minute": Feature("{:.0f} peaks a minute", {25: -6, 40: 0, 170: 0, 210: -6}),
    "steady": Feature("{:.0%} of them steady", {0.3: -3, 0.65: -1, 0.9: 1.5}),
    "height": Feature("{:.0f} SD high", {2.5: -5, 3.5: -1.5, 6: 1, 12: 3}),
    "between_beats": Feature("peaks {:.0%} as high between them", {0.25: 3, 0.55: 0, 0.8: -4}),
}
TABLE: dict[str, dict[str, Feature]] = {
    "blink": {
        "n_occasions": Feature("on {:.0f} occasions", {1: -7, 2: -4, 4: -2, 8: -1.1, 16: 0.5}),
        "height": Feature("{:.0f} SD high", {3.5: -6, 4.5: -2.5, 6: 0, 10: 1.5, 20: 2}),
        "width_ms": Feature("{:.0f} ms wide", {30: -6, 60: 0, 105: 0, 135: -1.3, 280: -2, 500: -6}),
        "echo": Feature("an echo of {:.0%}", {0.15: 1, 0.35: 0, 0.6: -4, 0.8: -9}),
        "other_side": Feature("other troughs {:.0%} as deep", {0.4: 0.5, 0.7: 0, 1.1: -1}),
        "periodic": Feature("{:.0%} of them periodic", {0.4: 0, 0.75: -3}),
        "one_map": Feature("{:.0%} in one map", {0.7: -8, 0.8: -4.5, 0.88: -2, 0.95: 0}),
        "map_fit": Feature(
            "map r = {:.2f} with a frontal source", {0.6: -9, 0.85: -3, 0.93: 0, 0.97: 1}
        ),
        "spread": Feature(
            "{:.0%} as large at Fz as on the forehead",
            {0.1: 2.2, 0.35: 1.5, 0.5: 0, 0.6: -1.7, 0.8: -5},
        ),
        "near_eyes": Feature("{:.0%} of the field near the eyes", {0.2: -8, 0.4: 0, 0.6: 2}),
        "focus": Feature(
            "{:.0%} on a quarter of the sensors", {0.6: -7, 0.78: -2, 0.88: 1, 0.98: 3}
        ),
        "other_sign": Feature("{:.0%} as large with the other sign", {0.25: 1, 0.45: -1, 0.7: -4}),
        "second_channel": Feature("{:.0%} as large on a second channel", {0.15: -8, 0.5: 0}),
        "lead_match": _LEAD,
    },
    "saccade": {
        "n_occasions": Feature("on {:.0f} occasions", {2: -9, 4: -3.5, 8: -1, 16: 0.5}),
        "height": Feature("steps of {:.0f} SD", {3.8: -2.5, 5: -0.5, 8: 1, 15: 2}),
        "rise_ms": Feature("rising in {:.0f} ms", {35: 1, 50: -0.5, 70: -3, 100: -7}),
        "held": Feature("{:.0%} of each step holds", {0: -5, 0.2: -0.5, 0.35: 0.5}),
        "rarer_way": Feature("{:.0%} in the rarer direction", {0.05: -5, 0.2: -0.5, 0.35: 0.5}),
        "sideways_fit": Feature(
            "map r = {:.2f} with a sideways glance", {0.5: -9, 0.75: -2.5, 0.85: 0, 0.95: 1.5}
        ),
        "map_fit": Feature("map r = {:.2f} with a frontal source", {0.6: -9, 0.88: -3, 0.97: 0}),
        "spread": Feature("{:.0%} as large at Fz as on the forehead", {0.35: 0, 0.5: -1, 0.7: -6}),
        "near_eyes": Feature("{:.0%} of the field near the eyes", {0.2: -8, 0.4: -0.5, 0.6: 1}),
        "lead_match": Feature(_LEAD.text, {0.3: -1, 0.5: 0, 0.85: 2.5}),
    },
    "lead": _PULSE,
    "pulse": _PULSE
    | {
        "steady": Feature("{:.0%} of them steady", {0.5: -9, 0.7: -2, 0.9: 1}),
        "seen_by": Feature("seen by {:.0%} of the sensors", {0.08: -9, 0.22: -1.5, 0.4: 0.5}),
    },
    "ecg": {
        "repeats": Feature("{:.0%} of it repeats with the heartbeat", {0: -6, 0.08: 0, 0.4: 5})
    },
    "average beat": {
        "above_chance": Feature("an average beat {:.1f} times chance", {1: -6, 1.7: 0, 3: 3})
    },
    "line": {
        "share": Feature("{:.0%} of its power at the mains frequency", {0.05: -9, 0.3: -1, 0.8: 3}),
        "peak_db": Feature("{:.0f} dB above the flanks", {4: -9, 10: -1, 20: 2}),
    },
    "muscle": {
        "tilt_db": Feature("{:+z.0f} dB above 25 Hz", {-9: -9, -3: -2, 3: 1, 8: 4}),
        "burst_size": Feature("bursts of {:.0f} times the background", {1.5: -3, 2.5: 0, 5: 2}),
        "focus": Feature("{:.0%} on a quarter of the sensors", {0.3: -9, 0.55: -1.5, 0.8: 0.5}),
    },
    "reference": {
        "match": Feature(
            "r = {:.2f} with the reference, on samples left out", {0: -4, 0.2: 0, 0.8: 5}
        ),
        "map_match": Feature("map r = {:.2f} with the given one", {0.6: -6, 0.85: 0, 0.97: 4}),
    },
}
_SHOWN = 4
STOP_SEARCH_SCORE = 0.85


def can_hold(kind: str, features: Mapping[str, float]) -> bool:
    """Tell whether the best values of all other features could still make the answer yes."""
    best = {
        name: max(row.evidence, key=row.evidence.__getitem__) for name, row in TABLE[kind].items()
    }
    return weigh(kind, best | dict(features)).holds


def weigh(kind: str, features: Mapping[str, float]) -> Verdict:
    """Add up the evidence. The reason for a no is the feature that speaks most against it."""
    table = TABLE[kind]
    features = {name: float(value) for name, value in features.items()}
    evidence = {
        name: float(
            np.interp(value, list(table[name].evidence), list(table[name].evidence.values()))
        )
        for name, value in features.items()
    }
    total = sum(evidence.values())
    telling = sorted(evidence, key=lambda name: evidence[name] * (-1 if total >= 0 else 1))
    shown = [name for name in table if name in telling[: _SHOWN if total >= 0 else 1]]
    reason = ", ".join(table[name].text.format(features[name]) for name in shown)
    return Verdict(float(expit(total)), reason, features)
