"""The heartbeat: its events from a lead or from a blind search."""

import numpy as np

from ..core.data.linalg import Array
from ..core.data.threads import map_blocks
from ..core.signal.events import windows
from .detections import Detection, Detections
from .events import Events, cut_events, single_waves
from .features import STOP_SEARCH_SCORE, can_hold, weigh
from .findings import Verdict
from .maps import held_out_share, repeating_maps
from .prepared import Prepared
from .pulse import LEAST_BEATS, find_beats

_BEAT = (0.25, 0.45)  # seconds before and after the R peak
_STEP = 0.01
_LONGEST_CYCLE = 1.0  # seconds of a beat that are removed
_HIGHEST = 46.0  # Hz


def find_events(course: Array, prepared: Prepared) -> tuple[Array, Array]:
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
    return cut_events(prepared, samples, weights, (cycle / 4, 3 * cycle / 4), _HIGHEST)


def _pulse(prepared: Prepared, course: Array, pattern: Array) -> tuple[Array, Verdict]:
    """Look for a steady pulse from afar: more sensors see the heart than any part of the brain."""
    beats, features = find_beats(course, prepared.lengths, prepared.sfreq)
    if "steady" not in features:
        return beats, Verdict(0, "too few beats in a row")
    return beats, weigh("pulse", features | {"seen_by": _seen_by(prepared, pattern)})


def _seen_by(prepared: Prepared, pattern: Array) -> float:
    """Return the share of the sensors on which a map is large."""
    types = prepared.types[prepared.has_field]
    power = pattern[prepared.types == ("mag" if "mag" in types else types[0])] ** 2
    return float(power.sum() ** 2 / max(len(power) * (power**2).sum(), 1e-300))


def judge(prepared: Prepared, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component follows an ECG lead, or else whether it is a pulse."""
    if not prepared.leads.ecg:
        return _pulse(prepared, course, pattern)[1]
    beats = find_events(course, prepared)[0]
    waves = course[windows(beats, prepared.lengths, *np.multiply(_BEAT, prepared.sfreq))]
    share = (waves[::2].mean(axis=0) * waves[1::2].mean(axis=0)).mean() / max(waves.var(), 1e-300)
    return weigh("ecg", {"repeats": np.clip(share - 2 / len(beats), 0, 1)})


def find(prepared: Prepared, earlier: Detections, lead: str | None = None) -> Detections:
    """Find what repeats with the beats of the named lead, of the best one, or of a blind source."""
    beats, pulse = (
        prepared.leads.beats.get(lead := lead or next(iter(prepared.leads.ecg), "")),
        None,
    )
    if not lead:
        beats, pulse = _blind_pulse(prepared, earlier)
    if beats is None or len(beats) < LEAST_BEATS or (pulse and not pulse.holds):
        return Detections()
    stopped, weights = earlier.patterns(prepared), np.ones(len(beats))
    waves = single_waves(prepared, beats, weights, _BEAT, _STEP)
    verdict = weigh("ecg", {"repeats": held_out_share(waves, stopped, prepared.noise)})
    if not (verdict.holds or lead):
        return Detections()
    events = cut(prepared, beats, weights)
    maps, sizes = repeating_maps(prepared, events, stopped, 1)
    if pulse:
        features = pulse.features | verdict.features
        verdict = Verdict(min(pulse.score, verdict.score), pulse.reason, features)
    elif not verdict.holds:  # a lead can take out a heartbeat that no spatial filter could
        verdict = weigh("average beat", {"above_chance": sizes[0]})
    found = Detection("ecg", verdict, maps, events, lead=lead or None)
    return Detections((found,) if verdict.holds else ())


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
        if (best := max([best, *found], key=lambda pair: pair[1].score))[
            1
        ].score > STOP_SEARCH_SCORE:
            break
    return best
