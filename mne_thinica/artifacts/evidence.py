"""From measured features to a probability, and to a reason in words.

The evidence for the eyes and the heart is fitted, by ``python -m benchmarks.labs.fit``, and stands
in ``evidence.json``. Each feature has a curve of log odds, with straight lines between its knots
and level ends. The curves of the features that could be measured add up.

Every feature is a ratio, a shape or a time, so the data's unit changes nothing.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from scipy.special import expit

from .findings import Verdict

#: A probability that ends a search, and under which the eyes get no benefit of the doubt.
SURE = 0.85
_STEEPNESS = 4  # log odds for each factor of e by which a feature passes a limit
_MOST_FOR = 3  # log odds, so that no one feature outweighs all others
_SHOWN = 3
_WORDS = {
    "n_events": "{:.0f} events",
    "per_minute": "{:.0f} a minute",
    "height": "{:.0f} times the background",
    "between": "other waves {:.0%} as large between them",
    "width_ms": "{:.0f} ms wide",
    "fast_share": "{:.0%} of the wave faster than a blink",
    "rhythm": "{:.0%} of the waves' power in one rhythm",
    "echo": "a wave {:.0%} as high after each",
    "irregularity": "intervals that vary by {:.0%}",
    "tail": "{:.0%} of the wave after its peak",
    "sharpness": "{:.0%} of the signal in the band of a QRS complex",
    "other_maps": "{:.0%} of the wave in further maps",
    "likeness": "events whose maps agree at r = {:.2f}",
    "agreeing": "{:.0%} of the large waves belong to it",
    "event_odds": "a usual step is a glance with a probability of {chance:.0%}",
    "eye_fit": "the eyes explain {:.0%} of the map",
    "eye_odds": "a map that is the eyes' with a probability of {chance:.0%}",
    "eye_distance": "the nearest electrode is {:.0f}° from the eyes",
    "vertical": "{:.0%} vertical",
    "near_eyes": "{:.0%} of the field near the eyes",
    "focus": "{:.0%} of the map on a quarter of the sensors",
    "other_sign": "a map that is {:.0%} as large with the other sign",
    "second_channel": "{:.0%} as large on a second channel",
    "lead_match": "r = {:.2f} with an EOG lead",
    "steady": "{:.0%} of the beats steady",
    "between_beats": "peaks {:.0%} as high between the beats",
    "seen_by": "seen by {:.0%} of the sensors",
    "repeats": "{:.0%} of it repeats with the heartbeat",
    "above_chance": "an average beat {:.1f} times chance",
    "share": "{:.0%} of its power at the mains frequency",
    "peak_height": "a peak {:.0f} times as high as its flanks",
    "tilt": "{:.1f} times as large above 25 Hz as below",
    "burst_size": "bursts of {:.0f} times the background",
    "match": "r = {:.2f} with the reference, on samples left out",
    "map_match": "map r = {:.2f} with the given one",
}


@cache
def fitted() -> dict[str, Any]:
    """Return the fitted ``models`` and ``eyes``."""
    return json.loads(files(__package__).joinpath("evidence.json").read_text("utf-8"))


def _evidence(model: str, features: Mapping[str, Any]) -> dict[str, Any]:
    curves = fitted()["models"][model]["curves"]
    return {name: np.interp(features[name], *curves[name]) for name in curves if name in features}


def log_odds(model: str, features: Mapping[str, Any]) -> Any:
    """Return the log odds of one set of features, or of arrays with a value for each event."""
    return fitted()["models"][model]["intercept"] + sum(_evidence(model, features).values())


def can_hold(model: str, features: Mapping[str, float]) -> bool:
    """Tell whether the best values of all other features could still make the answer yes."""
    curves = fitted()["models"][model]["curves"]
    best = {name: knots[np.argmax(odds)] for name, (knots, odds) in curves.items()}
    return bool(log_odds(model, best | dict(features)) >= 0)


def weigh(model: str, features: Mapping[str, float]) -> Verdict:
    """Return a fitted model's probability."""
    curves, evidence = fitted()["models"][model]["curves"], _evidence(model, features)
    beyond_usual = {name: one - np.mean(curves[name][1]) for name, one in evidence.items()}
    return _verdict(log_odds(model, features), beyond_usual, features)


def against_limits(features: Mapping[str, float], limits: Mapping[str, float]) -> Verdict:
    """Score what a limit defines, as it does line noise: at the limits the score is a half."""
    evidence = {
        name: min(_STEEPNESS * np.log(max(features[name] / limit, 1e-12)), _MOST_FOR)
        for name, limit in limits.items()
    }
    return _verdict(sum(evidence.values()), evidence, features)


def _verdict(odds: float, evidence: dict[str, float], features: Mapping[str, float]) -> Verdict:
    """Give as the reason the features that speak most for the answer."""
    telling = sorted(evidence, key=evidence.__getitem__, reverse=bool(odds >= 0))
    reason = ", ".join(
        _WORDS[name].format(features[name], chance=expit(features[name]))
        for name in telling[: _SHOWN if odds >= 0 else 2]
    )
    return Verdict(float(expit(odds)), reason, {name: float(features[name]) for name in evidence})
