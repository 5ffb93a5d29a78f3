"""Fit the package's ``evidence.json`` from nothing, on the development people alone."""

import json
import re
import warnings
from functools import partial
from pathlib import Path

import mne

from mne_thinica.artifacts import evidence
from truth.people import DEVELOPMENT
from truth.sources import BRAIN

from ..harness import in_parallel
from . import additive, dipoles, examples
from .additive import FALLS, FREE, RISES

N_DRAWS = 4000
CREDIT = (
    "Fitted by benchmarks/labs/fit.py, against model-labelled truth, on recordings from: PhysioNet "
    "EEG Motor Movement/Imagery (Schalk et al. 2004, doi:10.13026/C28G6P, ODC-By 1.0); MDD "
    "Patients and Healthy Controls EEG Data (Mumtaz 2016, doi:10.6084/m9.figshare.4244171.v2, "
    "CC BY 4.0); intensive-care EEG (Jing, Ge et al. 2023, Neurology, ODC-By 1.0); PhysioNet EEG "
    "During Mental Arithmetic Tasks (Zyma et al. 2019, doi:10.13026/C2JQ1P, ODC-By 1.0); "
    "OpenNeuro ds002778 (Rockhill et al., CC0); and MNE-Python's test data (BSD-3-Clause)."
)
# Where the physics says which way a feature points, its curve may not turn back.
_WAVES = {
    "n_events": RISES,
    "per_minute": FREE,
    "height": RISES,
    "likeness": RISES,
    "agreeing": RISES,
    "between": FALLS,
    "width_ms": FREE,
    "fast_share": FALLS,
    "rhythm": FALLS,
    "echo": FALLS,
    "irregularity": RISES,
    "other_maps": FALLS,
    "tail": RISES,
    "second_channel": RISES,
    "lead_match": RISES,
}
_PLACE = {"eye_fit": RISES, "eye_odds": RISES, "eye_distance": FALLS}
_EVENT = {"height": RISES, "likeness": RISES, "relative_likeness": RISES}
_PULSE = {
    "per_minute": FREE,
    "steady": RISES,
    "height": RISES,
    "between_beats": FALLS,
    "sharpness": RISES,
}
_EITHER_WAY = {"near_eyes": RISES, "vertical": FREE, **_PLACE}
SHAPES = {
    "blink event": _EVENT | {"relative_height": FREE},
    "saccade event": _EVENT
    | _EITHER_WAY
    | {"rise_ms": FREE, "spike": FALLS, "range": FREE, "held": RISES},
    "blink": _WAVES | _PLACE,
    "blink without positions": _WAVES | {"focus": RISES, "other_sign": FALLS, "near_eyes": RISES},
    "saccade": _EITHER_WAY
    | dict.fromkeys(
        ("n_events", "height", "likeness", "agreeing", "event_odds", "lead_match"), RISES
    ),
    "ECG lead": _PULSE,
    "pulse": _PULSE | {"seen_by": RISES},
    "heart component": {"repeats": RISES},
    "average beat": {"above_chance": RISES, "n_events": RISES},
}


def rows_for(model, rows):
    """Return a model's examples. Any blink's candidate serves the model without positions."""
    rows = [row for row in rows if row["model"] == model.removesuffix(" without positions")]
    rows = [row for row in rows if model != "blink" or "eye_fit" in row["features"]]
    return [row | {"weight": row["weight"] * _prior(model, row)} for row in rows]


def _prior(model, row):
    """Return how common a wave of the brain is taken to be, beside its share of the draws.

    Clinical EEG nearly always has electrode names, and a pulse in it is not removed, so those two
    models seldom meet it. For the others, the patients' real waves count more than planted ones.
    """
    is_patient = row["draw"]["kind"] == "patient"
    if row["label"] or not (is_patient or set(row["draw"]["added"]) & set(BRAIN)):
        return 1.0
    if model in ("blink without positions", "pulse"):
        return 0.25
    return 2.0 if is_patient and model in ("blink", "saccade") else 1.0


def gather(group, seeds):
    return [row for rows in in_parallel(partial(examples.collect, group), seeds) for row in rows]


def write(fitted):
    text = re.sub(r"\n\s*(?=[-\d\]])", "", json.dumps(fitted, indent=1))
    Path(evidence.__file__).with_suffix(".json").write_text(text + "\n", encoding="utf-8")
    evidence.fitted.cache_clear()


def main():
    """Fit the events' models first, from a search that takes every peak, and then the others."""
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    models = {name: {"intercept": 0, "curves": {}} for name in SHAPES}
    fitted = {"credit": CREDIT, "models": models, "eyes": dipoles.fit_eyes(DEVELOPMENT)}
    write(fitted)
    events = [name for name in SHAPES if name.endswith("event")]
    stages = [(events, N_DRAWS // 10), (events, N_DRAWS // 4), (SHAPES.keys() - events, N_DRAWS)]
    for names, count in stages:
        rows = gather(DEVELOPMENT, range(count))
        models |= {name: additive.fit(rows_for(name, rows), SHAPES[name])[0] for name in names}
        write(fitted)


if __name__ == "__main__":
    main()
