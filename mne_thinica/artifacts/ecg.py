"""The heartbeat: its events from a lead or from a blind search, and its extraction."""

from itertools import chain

import numpy as np

from ..core.data.linalg import Array
from ..core.data.threads import map_blocks
from ..core.signal.events import windows
from ..quality.verification import held_out_share
from .context import Context
from .extraction import Extraction
from .features import weigh
from .findings import Verdict
from .pulse import LEAST_BEATS, find_beats
from .safety import ALPHA_BUDGET, ALPHA_FOR_PLAIN, ALPHA_IN_DOUBT
from .scene import Scene

_BEAT = (0.25, 0.45)  # seconds before and after the R peak
_STEP = 0.01
_ENOUGH = 0.1  # the share of the average beat that may stay


def find_events(course: Array, context: Context) -> tuple[Array, Array]:
    """Return the samples of the beats in a time course, and a sign for each."""
    beats = find_beats(course, context.lengths, context.sfreq)[0]
    return beats, np.ones(len(beats))


def _lead_beats(context: Context, name: str | None = None) -> Array | None:
    """Return the beats of the named lead, or of the best one."""
    found = [context.beats[key] for key in context.leads("ecg") if name in (None, key)]
    return max(found, key=lambda pair: pair[1])[0] if found else None


def _pulse(scene: Scene, course: Array, pattern: Array) -> tuple[Array, Verdict]:
    """Look for a steady pulse from afar: more sensors see the heart than any part of the brain."""
    context = scene.context
    beats, features = find_beats(course, context.lengths, context.sfreq)
    if "steady" not in features:
        return beats, Verdict(0, "too few beats in a row")
    types = context.types[scene.has_field]
    power = pattern[context.types == ("mag" if "mag" in types else types[0])] ** 2
    seen_by = power.sum() ** 2 / max(len(power) * (power**2).sum(), 1e-300)
    return beats, weigh("pulse", features | {"seen_by": seen_by})


def judge(scene: Scene, course: Array, pattern: Array) -> Verdict:
    """Judge whether a component follows an ECG lead, or else whether it is a pulse."""
    context = scene.context
    if (beats := _lead_beats(context)) is None:
        return _pulse(scene, course, pattern)[1]
    waves = course[windows(beats, context.lengths, *np.multiply(_BEAT, context.sfreq))]
    share = (waves[::2].mean(axis=0) * waves[1::2].mean(axis=0)).mean() / max(waves.var(), 1e-300)
    return weigh("ecg", {"repeats": np.clip(share - 2 / len(beats), 0, 1)})


def extract(job: Extraction, lead: str | None = None, label: str = "ecg") -> None:
    """Extract what repeats with the beats of a lead, or with those of a blind source."""
    scene, context = job.scene, job.scene.context
    beats, pulse = _lead_beats(context, lead), None
    if beats is None and lead is None:
        sources = job.free(np.vstack([scene.blind, scene.fast]))
        sources = sources[sources.any(axis=1)]

        def pulses(batch: Array) -> list[tuple[Array, Verdict]]:
            courses, maps = scene.data.outputs(batch), batch @ scene.mixing.T
            return [_pulse(scene, *source) for source in zip(courses, maps, strict=True)]

        batches = [sources[first : first + 2] for first in range(0, len(sources), 2)]
        found = chain(*map_blocks(pulses, batches, scene.data.z.shape[1]))
        beats, pulse = max(found, key=lambda pair: pair[1].score, default=(None, None))
    if beats is None or len(beats) < LEAST_BEATS or (pulse and not pulse.holds):
        return
    events = scene.events(beats, np.ones(len(beats)), _BEAT, _STEP)
    verdict = weigh("ecg", {"repeats": held_out_share(events, job.patterns, job.background())})
    if verdict.holds:
        if pulse:
            verdict = Verdict(
                min(pulse.score, verdict.score), pulse.reason, pulse.features | verdict.features
            )
        if label in job.only_reported:
            job.report(label, events, verdict)
        else:
            faint = ALPHA_BUDGET if job.is_default else ALPHA_IN_DOUBT
            budget = ALPHA_FOR_PLAIN if job.is_visible(events) else faint
            # A pulse in EEG may be the brain's own, so no more is taken than the pulse itself.
            enough = _ENOUGH if context.has_meg or not pulse else 1
            job.offer(label, events, verdict, enough, budget, is_pulse=True)
