"""Blinks and saccades: how to know them, and how to extract them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..core.data.linalg import Array
from ..core.signal.events import (
    background,
    large_peaks,
    locked_rows,
    robust_scores,
    sharpen,
    upright,
    windows,
)
from .context import Context, Found, Judge, Scene
from .findings import Verdict, all_of, any_of, criterion
from .rhythm import RhythmGauge

_MAX_COMPONENTS = 3
_BAND = (1.0, 10.0)
_BURST = 0.22  # seconds over which the variance of eye activity changes
_PEAK = 0.07  # seconds on either side of a blink's peak
_CYCLE = 1.1  # seconds, the longest cycle of the delta rhythm
_LEAST_BLINKS = 2
_AVERAGED_BLINKS = 5
_LEAST_SACCADES = 4
_LEFT = 0.1  # the share of the average blink that may stay
_ALPHA_BUDGET = 0.03


def find_blinks(course: Array, context: Context) -> tuple[Array, Array]:
    """Return the samples at which blinks peak, and the filtered course in robust deviations."""
    scores = upright(robust_scores(context.band(course, None, _BAND[1])))
    scores /= np.clip(4 * background(scores, int(0.4 * context.sfreq)), 0.1, 1)
    return large_peaks(scores, 4.0, 0.3 * context.sfreq), scores


def judge_blink(course: Array, pattern: Array, context: Context) -> Verdict:
    """Look for isolated, one-sided waves of a blink's width that come from the eyes."""
    peaks, scores = find_blinks(course, context)
    sfreq = context.sfreq
    if len(peaks) < _LEAST_BLINKS:
        return Verdict(0.1 * len(peaks), "no recurring large waves")
    shape = np.median(scores[windows(peaks, context.lengths, 0.5 * sfreq, 0.5 * sfreq)], axis=0)
    height = np.median(scores[peaks])
    width = 1000 * (shape > height / 2).sum() / sfreq
    undershoot = _other_side(scores, len(peaks), sfreq)
    one_sided = criterion(undershoot, 0.68, 0.4, f"undershoot {undershoot:.0%}")
    fast = context.band(course, 7, 20).var() / course.var()
    criteria = [
        criterion(_sure_height(height, peaks), 5.3, 9, f"{len(peaks)} waves of {height:.0f} SD"),
        criterion(abs(np.log(max(width, 1) / 150)), 1.05, 0.4, f"{width:.0f} ms wide"),
        criterion(fast, 0.17, 0.07, f"{fast:.0%} of its power at 7 to 20 Hz"),
    ]
    if origin := _origin("blink", course, pattern, context):
        rebound = _rebounds(scores, peaks, height, width, context)
        return all_of(*criteria, any_of(one_sided, rebound), any_of(*origin))
    # With neither map nor lead, this alone must rule out discharges and a few bouts of movement.
    gaps = np.diff(peaks) / sfreq
    bouts, jitter = 1 + (gaps > 1).sum(), gaps.std() / gaps.mean()
    power = np.sort((pattern - np.median(pattern)) ** 2)[::-1]
    focus = power[: -(-len(power) // 4)].sum() / max(power.sum(), 1e-300)
    return all_of(
        *criteria,
        one_sided,
        criterion(bouts, 7, 15, f"on {bouts} separate occasions"),
        criterion(jitter, 0.25, 0.5, f"intervals vary by {jitter:.0%}"),
        criterion(focus, 0.6, 0.85, f"{focus:.0%} on a quarter of the sensors"),
    )


def _sure_height(height: float, peaks: Array) -> float:
    """Discount the height of a few peaks, which can be high by chance."""
    return height - 8 / len(peaks)


def _rebounds(
    scores: Array, peaks: Array, height: float, width: float, context: Context
) -> Verdict:
    """Judge whether the troughs are only a filter's answer to the peaks.

    An amplifier's high-pass narrows a blink and gives it a trough as deep as it is high. But
    unlike a rhythm the wave has no echo a cycle away, and unlike saccades it only goes one way.
    """
    sfreq = context.sfreq
    around = windows(peaks, context.lengths, _CYCLE * sfreq, _CYCLE * sfreq)
    delays = abs(np.linspace(-_CYCLE, _CYCLE, around.shape[1]))
    echo = np.quantile(scores[around[:, delays > 0.25]], 0.6, axis=0).max() / height
    rest, near = scores.copy(), around[:, delays < 0.5]
    rest[near] = np.maximum(rest[near], 0)
    stray = _other_side(rest, len(peaks), sfreq)
    verdict = all_of(
        criterion(echo, 0.45, 0.2, f"an echo of {echo:.0%}"),
        criterion(stray, 0.6, 0.35, f"other troughs {stray:.0%} as deep"),
        criterion(_sure_height(height, peaks), 6.5, 10, f"only {height:.0f} SD high"),
        criterion(width, 270, 170, f"{width:.0f} ms wide"),
    )
    return Verdict(verdict.score, "one-sided but for a rebound")


def _other_side(scores: Array, count: int, sfreq: float) -> float:
    """Compare the ``count`` deepest troughs with as many of the highest peaks."""
    down, up = (
        np.sort(side[large_peaks(side, 0, 0.3 * sfreq, share=0)])[-count:]
        for side in (-scores, scores)
    )
    return float(np.median(down) / np.median(up)) if len(down) and len(up) else 0.0


def find_saccades(course: Array, context: Context) -> tuple[Array, Array]:
    """Return the samples at which the gaze jumps, and the velocity in robust deviations."""
    smooth = context.band(course, None, 15)
    steps = np.diff(smooth, prepend=smooth[0], append=smooth[-1])
    steps[context.lengths.cumsum()] = 0  # none crosses a join
    velocity = robust_scores(steps[1:] + steps[:-1])
    return large_peaks(abs(velocity), 4.5, 0.15 * context.sfreq, share=0.2), velocity


def judge_saccade(course: Array, pattern: Array, context: Context) -> Verdict:
    """Look for abrupt steps in both directions that come from the eyes."""
    jumps, velocity = find_saccades(course, context)
    sfreq = context.sfreq
    if len(jumps) < _LEAST_SACCADES:
        return Verdict(0.05 * len(jumps), "no recurring steps")
    signs = np.sign(velocity[jumps])
    samples = windows(jumps, context.lengths, 0.15 * sfreq, 0.15 * sfreq)
    shape = np.median(signs[:, np.newaxis] * course[samples], axis=0)
    pace = np.median(signs[:, np.newaxis] * velocity[samples], axis=0)
    rise = 1000 * (pace > pace.max() / 2).sum() / sfreq  # the flank of a delta wave is slower
    third = max(len(shape) // 3, 1)
    held = (shape[-third:].mean() - shape[:third].mean()) / max(np.ptp(shape), 1e-300)
    rarer = min((signs > 0).mean(), (signs < 0).mean())
    # The two flanks of a blink are steps too, but a blink only ever goes one way.
    balance = _other_side(find_blinks(course, context)[1], len(jumps) // 3, sfreq)
    speed = np.median(abs(velocity[jumps]))
    return all_of(
        criterion(speed, 6.5, 10, f"{len(jumps)} steps of {speed:.0f} SD"),
        criterion(rise, 80, 50, f"rising in {rise:.0f} ms"),
        criterion(held, 0.5, 0.8, f"{max(held, 0):.0%} of each step holds"),
        criterion(balance, 0.5, 0.75, f"swings {balance:.0%} as far the other way"),
        criterion(rarer, 0.15, 0.35, f"{rarer:.0%} in the rarer direction"),
        _any_origin(course, pattern, context),
    )


def _origin(kind: str, course: Array, pattern: Array, context: Context) -> list[Verdict]:
    """Collect the evidence that a component comes from the eyes."""
    verdicts = context.geometry.judge(kind, pattern)
    for name, lead in context.leads("eog").items():
        match = abs(np.corrcoef(context.band(np.array([course, lead]), *_BAND))[0, 1])
        verdicts.append(criterion(match, 0.55, 0.85, f"r = {match:.2f} with {name}"))
    return verdicts


def _any_origin(course: Array, pattern: Array, context: Context) -> Verdict:
    """Take the best evidence of either sideways or vertical movement."""
    found = _origin("saccade", course, pattern, context) + context.geometry.judge("blink", pattern)
    return any_of(*found or [Verdict(0, "no positions or EOG to show where it comes from")])


def extract_eyes(scene: Scene, kinds: Collection[str]) -> dict[str, list[Found]]:
    """Extract up to three components of ``"blink"`` and ``"saccade"``.

    Each takes some brain activity with it, so together they have a budget of alpha power.
    """
    gauge = RhythmGauge(scene)
    found: dict[str, list[Found]] = {"blink": [], "saccade": []}

    def offer(kind: str, candidates: Iterable[tuple[Array, Verdict]]) -> bool:
        rows = [one.row for ones in found.values() for one in ones]
        for row, verdict in candidates if len(rows) < _MAX_COMPONENTS and scene.n_free else ():
            # A plain blink has to go at any price, which with few channels can be high.
            is_plain = not rows and verdict.score > 0.75
            if verdict.holds and (is_plain or gauge.loss(np.array([*rows, row])) < _ALPHA_BUDGET):
                found[kind].append(scene.take(row, verdict, len(found[kind])))
                return True
        return False

    def seek(kind: str, judge: Judge, *, blindly: bool) -> bool:
        return offer(kind, _refined(scene, _guided(scene, kind), judge)) or (
            blindly and offer(kind, _refined(scene, _likely(scene, judge), judge, is_source=True))
        )

    # A strong frontal rhythm can hide the blinks from every reference, but not from a blind search.
    is_blinking = "blink" in kinds and seek("blink", judge_blink, blindly=True)
    if "saccade" in kinds:
        seek("saccade", judge_saccade, blindly=scene.context.has_meg)
    while is_blinking and offer("blink", _rest_of_blink(scene, found["blink"][0].row)):
        pass
    if "saccade" in kinds:
        offer("saccade", _refined(scene, _guided(scene, "blink"), judge_saccade))
    if is_blinking:
        first = found["blink"][0]
        found["blink"][0] = replace(first, direction=_at_peaks(scene, first.row))
    return found


def _at_peaks(scene: Scene, row: Array) -> Array:
    """Return the direction of the average blink at its peak, as far as it surely differs.

    A real blink's map changes as the lid moves, so the pattern of least squares, ``row``, leaves
    some of the peak. Where what it leaves is only noise, that pattern is the more exact one.
    """
    course, pattern, context = scene.view(row)
    peaks, _ = find_blinks(course, context)
    if len(peaks) < _AVERAGED_BLINKS:
        return row
    samples = windows(peaks, context.lengths, _PEAK * context.sfreq, _PEAK * context.sfreq)
    blinks = (scene.data.z[:, samples] @ np.hanning(samples.shape[1] + 2)[1:-1]).T
    left = blinks - np.outer(blinks @ row, row)
    sizes = left @ (pattern**3 @ scene.maps)  # where the blink is largest
    trust = max(1 - sizes.var(ddof=1) / len(sizes) / max(sizes.mean() ** 2, 1e-300), 0)
    return row + trust * left.mean(axis=0) / (blinks @ row).mean()


def _guided(scene: Scene, kind: str) -> Array:
    """Return starting rows: from the EOG leads, the positions, or the largest activity."""
    geometry = scene.context.geometry
    starts = [scene.regress(lead) for lead in scene.context.leads("eog").values()]
    starts.append(geometry.model(kind) @ scene.maps)
    if len(geometry.frontal_meg) or not geometry.is_known:
        maps = scene.maps[geometry.frontal_meg] if len(geometry.frontal_meg) else scene.maps
        starts += list(np.linalg.svd(maps - maps @ scene.taken.T @ scene.taken, False)[2][:2])
    return np.array(starts)


def _likely(scene: Scene, judge: Judge) -> Array:
    """Return the blind sources that are not yet taken and come near passing, the largest first."""
    rows = scene.blind[np.linalg.norm(scene.blind @ scene.taken.T, axis=1) < 0.7]
    rows = rows[np.argsort(-np.linalg.norm(rows @ scene.maps.T, axis=1))]
    return rows[scene.scores(judge, rows) > 0.25]


def _refined(
    scene: Scene, starts: Array, judge: Judge, is_source: bool = False
) -> Iterator[tuple[Array, Verdict]]:
    """Sharpen and judge each start; one that stays far from passing is not worth finishing."""
    width = _BURST * scene.context.sfreq
    for start in scene.free(starts):
        if not start.any():
            continue
        row = sharpen(scene.data, start, width, scene.taken, 3)
        if judge(*scene.view(row)).score > 0.1:
            row = sharpen(scene.data, row, width, scene.taken, 12)
            yield row, judge(*scene.view(row))
        if is_source:  # sharpening may have drifted off to larger bursts of another kind
            yield start, judge(*scene.view(start))


def _rest_of_blink(scene: Scene, first: Array) -> Iterator[tuple[Array, Verdict]]:
    """Judge the largest direction of what the components so far leave of the average blink."""
    course, pattern, context = scene.view(first)
    peaks, _ = find_blinks(course, context)
    samples = windows(peaks, context.lengths, 0.2 * context.sfreq, 0.4 * context.sfreq)
    size = abs(pattern).max() * np.mean(course[samples].mean(axis=0) ** 2) ** 0.5
    rows, powers = locked_rows(scene.data, samples, scene.taken)
    course, pattern, _ = scene.view(rows[0])
    left = abs(pattern).max() * max(powers[0], 0) ** 0.5 / size
    yield (
        rows[0],
        all_of(
            criterion(left, _LEFT, 3 * _LEFT, f"a further {left:.0%} of the average blink"),
            criterion(
                powers[0] / course[samples].var(), 0.25, 0.6, f"repeats over {len(peaks)} blinks"
            ),
            _any_origin(course, pattern, context),
        ),
    )
