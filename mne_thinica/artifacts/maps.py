"""The maps of what repeats with an artifact's events."""

from dataclasses import replace

import numpy as np

from ..core.data.linalg import Array, unit_rows
from ..core.data.numerics import NEGLIGIBLE
from ..core.tica.optimizers import Stopping
from .detections import Detection, Detections
from .events import Events, Waves
from .eyes import LEAST_EVENTS
from .prepared import Prepared
from .registry import ARTIFACTS
from .safety import is_spared

ABOVE_CHANCE = 1.45  # a map's size in the average, over that which noise alone gives
_MAP_ERROR = 0.003  # the share of a main map's power that is not worth estimating
_SHUFFLES = 16  # with six, chance itself was off by a tenth


def with_maps(
    detection: Detection, prepared: Prepared, earlier: Detections, stopping: Stopping
) -> Detection:
    """Estimate an artifact's maps from its average: the main one, and those that beat chance.

    The main map is Thin ICA's, with the power of the event-locked average as its contrast.
    """
    if not (events := detection.events):
        return detection
    stopped, room = earlier.patterns(prepared), earlier.room(prepared)
    # What may be the brain's own activity loses no more than its main map.
    most = 1 if is_spared(detection.label, prepared) else ARTIFACTS[detection.label].most_maps
    maps, sizes = repeating_maps(prepared, events, stopped, most)
    count = int(np.cumprod((sizes > ABOVE_CHANCE) | _is_main(len(sizes), detection)).sum())
    maps = maps[:, : min(count, room)]
    if detection.is_further or not maps.size:
        return replace(detection, maps=maps, is_further=True)
    average = _whitened_in_time(events.waves, prepared.is_used)
    start = detection.maps[:, 0] if detection.maps.size else maps[:, 0]
    main, solution = prepared.noise.extract(average, start, stopped, stopping)
    return replace(detection, maps=np.c_[unit_rows(main), maps[:, 1:]], solution=solution)


def _whitened_in_time(waves: Waves, is_used: Array) -> Array:
    """Return the average with little weight on the waveforms that its noise has, such as gait's."""
    axes, sizes, _ = np.linalg.svd(waves.average[is_used], full_matrices=False)
    main, deviations = axes[:, 0].astype(waves.values.dtype), waves.deviations[:, is_used]
    # Along the main map the events differ in size and width, which is no noise.
    deviations -= main[:, np.newaxis] * (main @ deviations)[:, np.newaxis]
    deviations = deviations.reshape(-1, deviations.shape[-1])
    noise = (deviations.T @ deviations).astype(float)
    noise += (_MAP_ERROR * sizes[0] ** 2 + 1e-30) * np.eye(len(noise))
    return np.linalg.solve(np.linalg.cholesky(noise / noise.diagonal().min()), waves.average.T).T


def _is_main(count: int, detection: Detection) -> Array:
    return np.arange(count) < (not detection.is_further)


def repeating_maps(
    prepared: Prepared, events: Events, stopped: Array, most: int
) -> tuple[Array, Array]:
    """Return the average's largest maps beside the ``stopped`` ones, and their sizes over chance.

    Chance is the largest map of the same average with random signs, in which nothing repeats.
    """
    noise, waves = prepared.noise, events.waves
    emphasis = events.emphasis(prepared.is_used)
    free = np.eye(len(stopped)) - stopped @ noise.filters(stopped)
    average = free @ waves.average * emphasis
    axes, sizes, shapes = np.linalg.svd(noise.whitener @ average, full_matrices=False)
    maps = unit_rows(shapes[:most] @ average.T).T
    if len(waves) < LEAST_EVENTS:
        return maps, np.zeros(maps.shape[1])
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (_SHUFFLES, len(waves)))
    shuffled = noise.whitener @ free @ np.tensordot(signs, waves.deviations, 1) * emphasis
    chances = []
    for axis in axes.T[:most]:  # along a true map, the events differ in size too
        shuffled -= axis[:, np.newaxis] * (axis @ shuffled)[:, np.newaxis]
        chances.append(np.linalg.eigvalsh(shuffled.mT @ shuffled)[:, -1].mean())
    chance = np.sqrt(np.abs(chances) * len(waves) / (len(waves) - 1))
    return maps, sizes[:most] / np.maximum(chance, NEGLIGIBLE * sizes[0] + 1e-300)
