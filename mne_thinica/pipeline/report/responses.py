"""The evoked responses before and after a cleaning, where a recording has events."""

from dataclasses import dataclass

import numpy as np

from ...adapters.recordings import is_raw
from ...core.data.linalg import Array
from ...core.signal.filters import band_pass
from .measures import LOWPASS, Curves, Evidence

_WINDOW = (0.2, 0.8)  # seconds before and after an event of a Raw
_MOST_CONDITIONS = 6
_LEAST_TRIALS = 4
_READ_VALUES = 20_000_000  # of each recording


@dataclass(frozen=True)
class Response:
    """One condition's average, of ``n_averaged`` evenly spread trials out of ``n_trials``."""

    name: str
    n_averaged: int
    n_trials: int
    curves: Curves


def responses(evidence: Evidence, onsets: dict[str, Array]) -> list[Response]:
    """Average the commonest conditions of the unfiltered data, outside bad spans."""
    inst, sfreq = evidence.comparison.recording.inst, evidence.sfreq
    if is_raw(inst):
        lags = np.arange(-round(_WINDOW[0] * sfreq), round(_WINDOW[1] * sfreq) + 1)
        times = lags / sfreq
    else:
        times, lags = inst.times, np.arange(len(inst.times)) - abs(inst.times).argmin()
    good = evidence.comparison.sound
    starts = {name: _inside(good, at + lags[0], len(lags)) for name, at in onsets.items()}
    common = sorted(starts, key=lambda name: -len(starts[name]))[:_MOST_CONDITIONS]
    names = [name for name in starts if name in common and len(starts[name]) >= _LEAST_TRIALS]
    found = []
    for name in names:
        most = max(_READ_VALUES // (len(names) * len(lags) * len(evidence.patterns)), _LEAST_TRIALS)
        count = min(most, len(starts[name]))
        chosen = starts[name][np.linspace(0, len(starts[name]) - 1, count).round().astype(int)]
        total, count = _sum(evidence, chosen, len(lags))
        if count < _LEAST_TRIALS:
            continue
        means = band_pass(total / count, np.r_[len(lags)], sfreq, None, LOWPASS)
        baseline = times < 0 if times[0] < 0 else slice(None)
        before, after = means - means[..., baseline].mean(axis=-1, keepdims=True)
        # The response's own peak comes first, and then what is largest before the cleaning.
        rows = evidence.ranked(abs(after).max(axis=1))
        rows[1:] = rows[1:][np.argsort(-abs(before[rows[1:]]).max(axis=1))]
        curves = Curves(rows, times, before[rows], after[rows])
        found.append(Response(name, count, len(starts[name]), curves))
    return found


def _inside(spans: Array, starts: Array, size: int) -> Array:
    """Keep the windows that lie wholly in one of the spans."""
    homes = spans[(np.searchsorted(spans[:, 0], starts, "right") - 1).clip(0)]
    return starts[(starts >= homes[:, 0]) & (starts + size <= homes[:, 1])]


def _sum(evidence: Evidence, starts: Array, size: int) -> tuple[Array, int]:
    """Add up the trials that are finite, before and after, and count them."""
    total, count = np.zeros((2, len(evidence.patterns), size)), 0
    for start in starts.tolist():
        trial = np.array([data.read(start, start + size) for data in evidence.comparison.originals])
        if np.isfinite(trial).all(axis=(0, 2))[evidence.is_sound].all():
            total, count = total + trial, count + 1
    return np.nan_to_num(total, posinf=0, neginf=0), count
