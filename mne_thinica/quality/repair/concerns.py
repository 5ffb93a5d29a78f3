"""What makes a repair doubtful."""

from collections.abc import Iterator

import mne
import numpy as np

from ...adapters.text import counted, listed
from ...core.data.linalg import Array, unit_rows
from .bursts import Burst

_MOST_TIME, _MOST_CHANNELS = 0.25, 0.15  # shares of the recording
_LONGEST = 8.0  # seconds
_MUSCLE = 30.0  # Hz, which a muscle's activity exceeds
_RECURRING, _ALIKE = 4, 0.85  # bursts, and the cosine between their maps
_ONE_SENSOR = 0.6  # of a map's power. No source in the brain is as focal.
_MOST_COMPARED = 1000


def channel_concerns(interpolated: list[str], marked: list[str], n_sensors: int) -> Iterator[str]:
    """Yield the doubts about the sensors that were interpolated, or marked bad instead."""
    if len(interpolated) > _MOST_CHANNELS * n_sensors:
        yield (
            f"The repair interpolated {len(interpolated)} of {n_sensors} channels "
            f"({listed(interpolated)}), which now hold nothing of their own."
        )
    if marked:
        yield (
            f"The repair marked faults in {listed(marked)} as bad instead of interpolating them, "
            "which takes the sensors' positions (set a montage) and enough good sensors."
        )


def burst_concerns(
    bursts: list[Burst], spans: Array, n_times: int, info: mne.Info
) -> Iterator[str]:
    """Yield the doubts about the bursts that were removed, which together cover ``spans``."""
    lengths, sfreq = np.diff(spans)[:, 0], info["sfreq"]
    if lengths.sum() > _MOST_TIME * n_times:
        yield f"The repair removed bursts from {lengths.sum() / n_times:.0%} of the recording."
    if lengths.max(initial=0) > _LONGEST * sfreq:
        start, stop = spans[lengths.argmax()]
        burst = max(bursts, key=lambda one: min(one.stop, stop) - max(one.start, start))
        low, high = burst.band
        yield (
            f"The repair removed activity at {low:.0f} to {high:.0f} Hz, largest at "
            f"{info.ch_names[burst.sensor]}, from {start / sfreq:.0f} to {stop / sfreq:.0f} s. "
            + ("A tense muscle looks like that." if high > _MUSCLE else "Check for a seizure.")
        )
    if (count := _recurrences(bursts)) >= _RECURRING:
        yield (
            f"The repair removed {counted(count, 'wave')} with the same map. Check that they are "
            "no K-complexes, epileptic discharges or responses to a stimulus."
        )


def _recurrences(bursts: list[Burst]) -> int:
    """Count the largest set of waves whose maps are like one of them."""
    if not (patterns := [burst.pattern for burst in bursts if burst.is_wave]):
        return 0
    maps = unit_rows(np.array(patterns))
    maps = maps[np.square(maps).max(axis=1) < _ONE_SENSOR]
    likeness = abs(maps[:: len(maps) // _MOST_COMPARED + 1] @ maps.T)
    return int((likeness > _ALIKE).sum(axis=1).max(initial=0))
