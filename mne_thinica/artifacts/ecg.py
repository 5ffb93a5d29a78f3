"""The heartbeat: its events from a lead or from a blind search."""

import numpy as np

from ..core.data.linalg import Array
from ..core.data.numerics import QUARTER
from ..core.data.threads import map_blocks
from ..core.signal.events import windows
from .detections import Detection, Detections
from .events import Events, cut_events
from .evidence import SURE, can_hold, weigh
from .findings import Verdict
from .maps import repeating_maps
from .prepared import Prepared
from .pulse import find_beats

_BEAT = (0.25, 0.45)  # seconds before and after the R peak
_LONGEST_CYCLE = 1.0  # seconds of a beat that are removed
_HIGHEST = 46.0  # Hz


def find_events(course: Array, pattern: Array, prepared: Prepared) -> tuple[Array, Array]:
    """Return the samples of the beats in the best ECG lead or else in a course, and their signs."""
    lead = next(iter(prepared.leads.ecg), None)
    beats = (
        prepared.leads.beats[lead]
        if lead
        else find_beats(course, prepared.lengths, prepared.sfreq)[0]
    )
    return beats, np.ones(len(beats))


def cut(prepared: Prepared, samples: Array, weights: Array) -> Events:
    """Cut out the beats at these samples, with one whole cycle of the heart each."""
    period = np.median(np.diff(samples)) / prepared.sfreq if len(samples) > 1 else _LONGEST_CYCLE
    cycle = min(period, _LONGEST_CYCLE)
    return cut_events(
        prepared, samples, weights, (QUARTER * cycle, (1 - QUARTER) * cycle), _HIGHEST
    )


def pulse_features(
    prepared: Prepared, course: Array, pattern: Array
) -> tuple[Array, dict[str, float]]:
    """Look for a steady pulse from afar: more sensors see the heart than any part of the brain."""
    beats, features = find_beats(course, prepared.lengths, prepared.sfreq)
    return beats, features | {
        "seen_by": _seen_by(prepared, pattern)
    } if "steady" in features else {}


def _pulse(prepared: Prepared, course: Array, pattern: Array) -> tuple[Array, Verdict]:
    beats, features = pulse_features(prepared, course, pattern)
    return beats, weigh("pulse", features) if features else Verdict(0, "too few beats in a row")


def _seen_by(prepared: Prepared, pattern: Array) -> float:
    """Return the share of the sensors on which a map is large."""
    types = prepared.types[prepared.has_field]
    power = pattern[prepared.types == ("mag" if "mag" in types else types[0])] ** 2
    return float(power.sum() ** 2 / max(len(power) * (power**2).sum(), 1e-300))


def component_features(prepared: Prepared, course: Array, beats: Array) -> dict[str, float]:
    """Return the share of a time course that repeats with a lead's beats."""
    waves = course[windows(beats, prepared.lengths, *np.multiply(_BEAT, prepared.sfreq))]
    share = (waves[::2].mean(axis=0) * waves[1::2].mean(axis=0)).mean() / max(waves.var(), 1e-300)
    return {"repeats": np.clip(share - 2 / len(beats), 0, 1)}


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component follows an ECG lead, or else whether it is a pulse."""
    if not prepared.leads.ecg:
        return _pulse(prepared, course, pattern)[1]
    beats = find_events(course, pattern, prepared)[0]
    return weigh("heart component", component_features(prepared, course, beats))


def average_beat(
    prepared: Prepared, beats: Array, stopped: Array
) -> tuple[Events, Array, dict[str, float]]:
    """Return the waves at some beats, their main map, and how far their average beats chance."""
    events = cut(prepared, beats, np.ones(len(beats)))
    maps, sizes = repeating_maps(prepared, events, stopped, 1)
    return events, maps, {"above_chance": sizes[0], "n_events": len(beats)}


def find(prepared: Prepared, earlier: Detections, lead: str | None = None) -> Detections:
    """Find what repeats with the beats of the named lead, of the best one, or of a blind source."""
    lead = lead or next(iter(prepared.leads.ecg), None)
    beats, pulse = (
        (prepared.leads.beats.get(lead), None) if lead else _blind_pulse(prepared, earlier)
    )
    if beats is None or (pulse and not pulse.holds):
        return Detections()
    events, maps, features = average_beat(prepared, beats, earlier.patterns(prepared))
    verdict = pulse or weigh("average beat", features)
    return Detections(
        (Detection("ecg", verdict, maps, events, lead=lead),) if verdict.holds else ()
    )


def _blind_pulse(prepared: Prepared, earlier: Detections) -> tuple[Array | None, Verdict]:
    """Return the beats of the independent source that is most like a pulse."""
    best: tuple[Array | None, Verdict] = None, Verdict(0, "no source is seen from afar")

    def pulse(unmixing: Array) -> tuple[Array, Verdict]:
        return _pulse(prepared, prepared.data.outputs(unmixing), prepared.mixing @ unmixing)

    for kind in ("fast", "blind"):  # each is solved only when it is asked for
        sources = [
            row
            for row in earlier.free(prepared, getattr(prepared, kind))
            if row.any()
            and can_hold("pulse", {"seen_by": _seen_by(prepared, prepared.mixing @ row)})
        ]
        found = map_blocks(pulse, sources, prepared.data.z.shape[1])
        if (best := max([best, *found], key=lambda pair: pair[1].score))[1].score > SURE:
            break
    return best
