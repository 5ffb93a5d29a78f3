"""The repair of a whole recording, in memory or on disk."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

import mne
import numpy as np
from mne.utils import logger

from ...adapters.events import event_design
from ...adapters.private import DerivedRaw, loaded_data
from ...adapters.recordings import Instance, annotated_gaps, check_instance, is_raw, whole
from ...adapters.text import counted
from ...core.data.checks import check_choice
from ...core.data.linalg import Array
from ...core.data.segments import Segments
from ...core.data.threads import block_threads
from ..record import Concern, Quality, append_spans
from .bursts import Burst, BurstRemoval
from .channels import ChannelRepair
from .concerns import burst_concerns, channel_concerns
from .interpolation import eeg_and_meg
from .spans import Note, faulty_spans, to_annotations

REPAIRS = ("channels", "bursts")
UNREPAIRED = "BAD_unrepaired"

_BLOCK_VALUES, _SHORTEST_BLOCK = 2**20, 20.0  # the second in seconds
_FEWEST_EVENTS = 5  # the average of fewer is mostly their own background and bursts


def check_repair(repair: bool | str | Collection[str] | None) -> tuple[str, ...]:
    """Return the repairs that the argument ``repair`` asks for."""
    if repair is None or isinstance(repair, bool | np.bool_):
        return REPAIRS if repair else ()
    names = [repair] if isinstance(repair, str) or not isinstance(repair, Collection) else repair
    for name in names:
        check_choice("repair, unless it is True or False,", name, REPAIRS)
    return tuple(name for name in REPAIRS if name in names)


@block_threads()
def repair_recording(
    cleaned: Instance, quality: Quality, repair: bool | str | Collection[str] = True
) -> tuple[Instance, Quality]:
    """Repair a recording whose eyes have been removed already.

    Parameters
    ----------
    cleaned : Raw | Epochs
        Loaded data are changed in place. A Raw on disk stays there and as it is, and must do so
        until the result has been read.
    quality : Quality
        The screening of the same recording.
    repair : bool | str | collection of str
        As for :func:`mne_thinica.clean`.

    Returns
    -------
    repaired : Raw | Epochs
        ``cleaned``, or for a Raw on disk one that repairs each piece when it is read.
    quality : Quality
        A copy with the ``repairs``, and with their concerns added. No warning is raised.

    Examples
    --------
    >>> repaired, ica.quality_ = repair_recording(ica.apply_lazily(raw), ica.quality_)
    >>> repaired.save("repaired_raw.fif")
    """
    check_instance(cleaned, "cleaned")
    if not (kinds := check_repair(repair)):
        return cleaned, quality
    if not is_raw(cleaned):
        cleaned.load_data()
    plan = _Plan(cleaned, quality, kinds)
    repaired = _repair_lazily(cleaned, plan) if not cleaned.preload else _repair(cleaned, plan)
    names, channels = cleaned.ch_names, plan.channels
    interpolated = [names[patch.sensor] for patch in channels.whole]
    marked = [names[sensor] for sensor in channels.unrepaired]
    bads = dict.fromkeys([*cleaned.info["bads"], *marked])
    repaired.info["bads"] = [name for name in bads if name not in interpolated]
    repairs = to_annotations(repaired, list(plan.notes()))
    if is_raw(repaired):
        append_spans(repaired, repairs[repairs.description == UNREPAIRED])
    logger.info(
        f"Repaired {counted(len(interpolated), 'channel')}, "
        f"{counted(len(channels.patches), 'span')} of single channels and "
        f"{counted(len(plan.burst_spans), 'burst')}"
    )
    concerns = (*quality.concerns, *(Concern(one, "repair") for one in plan.concerns()))
    return repaired, replace(quality, repairs=repairs, concerns=concerns)


class _Plan:
    """Everything that a block's repair depends on, and what the blocks so far have shown.

    Spans of single channels are interpolated first, since a pop would pass for a burst. Whole
    channels come last, so that they are made of sensors without bursts.
    """

    def __init__(self, inst: Instance, quality: Quality, kinds: tuple[str, ...]) -> None:
        self.info = info = inst.info.copy()
        if not (groups := eeg_and_meg(info)):
            types = sorted(set(info.get_channel_types()))
            raise ValueError(f"repair needs scalp EEG or MEG, and these channels are {types}.")
        self.n_sensors = sum(map(len, groups))
        source = whole(inst, np.arange(info["nchan"]))
        self.n_times = source.n_samples
        size = max(_BLOCK_VALUES // info["nchan"], round(_SHORTEST_BLOCK * info["sfreq"]))
        self.baseline: slice | None = None
        if is_raw(inst):
            source = source.without(annotated_gaps(inst, reject_by_annotation=False))
        else:
            size = max(size // len(inst.times), 1) * len(inst.times)
            if inst.baseline is not None:
                inside = (inst.times >= inst.baseline[0]) & (inst.times <= inst.baseline[1])
                self.baseline = slice(inside.argmax(), inside.argmax() + inside.sum())
        self.source = source
        self.blocks = replace(source, spans=np.array([[0, self.n_times]])).chunks(size)
        # A channel whose spans are listed is sound for the rest of the time.
        at_times = {name for names in quality.bad_spans.ch_names for name in names}
        bad = {*info["bads"], *(quality.bad_channels.keys() - at_times)}
        faulty = {index for index, name in enumerate(info.ch_names) if name in bad}
        spans = faulty_spans(inst, quality, np.concatenate(groups))
        self.channels = ChannelRepair(source, info["sfreq"])
        good = [np.setdiff1d(group, list(faulty)) for group in groups]
        if "channels" in kinds:
            by_sensor = [
                (*span, sensor)
                for sensor in np.unique(spans[spans[:, 2] >= 0, 2])
                for span in _union(source, spans[spans[:, 2] == sensor, :2])
            ]
            for group in groups:
                self.channels.plan(info, group, faulty, np.array(by_sensor, int).reshape(-1, 3))
        self.removal: BurstRemoval | None = None
        self.bursts: list[Burst] = []
        self.lost: list[Array] = []
        if "bursts" in kinds and (good := [group for group in good if len(group)]):
            avoided = spans[spans[:, 2] < 0, :2]
            if is_raw(inst):
                avoided = np.r_[avoided, annotated_gaps(inst, keep_eyes=True)]
            design = event_design(inst, fewest=_FEWEST_EVENTS)
            self.removal = BurstRemoval(
                self.channels.patched, info, good, self.blocks, avoided, design
            )

    def block(self, index: int, *, record: bool = False) -> Array:
        """Return a repaired block, of shape (channels, times)."""
        start, stop = self.blocks[index]
        data = self.channels.patched.read(start, stop)
        if self.removal and self.removal.is_possible:
            bursts, lost = self.removal.remove(index, data)
            if record:
                self.bursts += bursts
                self.lost += lost
        for patch in self.channels.whole:
            patch.apply(data, start)
        if self.baseline:
            shape = len(data), -1, self.source.lengths[0]
            before = self.source.read(start, stop).reshape(shape)[..., self.baseline]
            epochs = data.reshape(shape)
            shifts = np.nan_to_num((epochs[..., self.baseline] - before).mean(-1, keepdims=True))
            data = (epochs - shifts).reshape(data.shape)
        return data

    @property
    def burst_spans(self) -> Array:
        return _union(self.source, [(burst.start, burst.stop) for burst in self.bursts])

    def notes(self) -> Iterator[Note]:
        """Yield all that was changed, and all that could not be repaired."""
        for patch in self.channels.whole:
            yield Note(patch.start, patch.stop, "repaired_channel", patch.sensor)
        for patch in self.channels.patches:
            yield Note(*self._changed(patch.start, patch.stop), "repaired_span", patch.sensor)
        for start, stop in self.burst_spans.tolist():
            yield Note(*self._changed(start, stop), "repaired_burst")
        for start, stop, sensor in self.channels.unpatched:
            yield Note(start, stop, UNREPAIRED, sensor)
        for start, stop in _union(self.source, self.lost).tolist():
            yield Note(start, stop, UNREPAIRED)

    def _changed(self, start: int, stop: int) -> tuple[int, int]:
        """Widen a span to its epoch if it reaches into the baseline, which then moves it all."""
        if not self.baseline:
            return start, stop
        first, last = self.source.spans[start // self.source.lengths[0]].tolist()
        is_in = start - first < self.baseline.stop and stop - first > self.baseline.start
        return (first, last) if is_in else (start, stop)

    def concerns(self) -> Iterator[str]:
        """Yield what is doubtful about the repair."""
        names, sfreq, channels = self.info.ch_names, self.info["sfreq"], self.channels
        sensors = sorted({*channels.unrepaired, *(span[2] for span in channels.unpatched)})
        marked = [names[sensor] for sensor in sensors if names[sensor] not in self.info["bads"]]
        yield from channel_concerns(
            [names[p.sensor] for p in channels.whole], marked, self.n_sensors
        )
        if self.removal and not self.removal.is_possible:
            yield "No bursts were repaired: that takes over 10 s of usable data as the background."
        yield from burst_concerns(self.bursts, self.burst_spans, self.n_times, self.info)
        if len(lost := _union(self.source, self.lost)):
            seconds = np.diff(lost).sum() / sfreq
            yield f"{seconds:.0f} s were beyond repair, and are listed as {UNREPAIRED}."


def _union(source: Segments, spans: Collection[Collection[int]]) -> Array:
    """Merge spans that overlap or touch, and split them at the recording's joins."""
    spans = np.array(spans, int).reshape(-1, 2)
    return source.without(source.without(spans).spans).spans


def _repair(inst: Instance, plan: _Plan) -> Instance:
    """Write each block only after the next has been repaired, since that reads its margin."""
    data, waiting = loaded_data(inst), []
    for index in range(len(plan.blocks) + 1):
        if index < len(plan.blocks):
            waiting.append(plan.block(index, record=True))
        if index:
            (start, stop), block = plan.blocks[index - 1], waiting.pop(0)
            if is_raw(inst):
                data[:, start:stop] = block
            else:
                epochs = block.reshape(len(block), -1, data.shape[2]).swapaxes(0, 1)
                data[start // data.shape[2] : stop // data.shape[2]] = epochs
    return inst


def _repair_lazily(raw: mne.io.BaseRaw, plan: _Plan) -> mne.io.BaseRaw:
    """Go through the blocks once for the record, which must be complete before any is saved."""
    for index in range(len(plan.blocks) if plan.removal else 0):
        plan.block(index, record=True)
    block, size = lru_cache(maxsize=1)(plan.block), plan.blocks[0, 1]

    def compute(start: int, stop: int) -> Array:
        indices = range(start // size, -(-stop // size))
        return np.hstack([block(i)[:, max(start - i * size, 0) : stop - i * size] for i in indices])

    return DerivedRaw(raw, compute)
