"""The faulty channels and spans of a recording, and what a repair changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import mne
import numpy as np

from ...adapters.recordings import Instance, is_raw
from ...adapters.text import counted, listed
from ...core.data.linalg import Array
from ...quality.record import Quality
from ...quality.repair.running import UNREPAIRED
from ...quality.repair.spans import from_annotations
from ...viz.overlays import draw_spans
from .figures import Chart, traces_chart
from .measures import EXCERPT_SECONDS, Curves, Evidence, spread
from .text import segment_seconds

WHOLE_CHANNEL = "repaired_channel"
_MOST_ROWS = 12
_OWN, _FOUND, _REPAIRED = "Marked by you", "Found", "Repaired"


@dataclass(frozen=True)
class Spans:
    """The spans of one description: who marked them, their channels, and (onset, duration).

    The seconds count from a Raw's first sample, and through Epochs as if they lay end to end.
    """

    source: str
    description: str
    channels: list[str]
    bars: Array

    @property
    def seconds(self) -> float:
        """The time that they cover, counting an overlap once."""
        return covered_seconds(*self.bars.T)

    @property
    def where(self) -> str:
        """The channels, in words."""
        return listed(self.channels) or "all"


def covered_seconds(onsets: Array, durations: Array) -> float:
    """Return the length of the union of spans."""
    order = np.argsort(onsets)
    starts, stops = onsets[order], np.maximum.accumulate((onsets + durations)[order])
    return float((stops - np.maximum(starts, np.r_[-np.inf, stops][:-1])).sum())


def list_spans(inst: Instance, quality: Quality) -> list[Spans]:
    """Group the bad spans that were found, the repairs, and the user's own bad spans."""
    groups: list[Spans] = []
    if is_raw(inst):
        own = inst.annotations
        onsets = own.onset - inst.first_time
        own = mne.Annotations(onsets, own.duration, own.description, ch_names=own.ch_names)
        is_bad = [description.upper().startswith("BAD") for description in own.description]
        groups += _grouped(inst, own[np.flatnonzero(is_bad)], _OWN)
    repairs = [
        replace(one, source="Not repaired") if one.description == UNREPAIRED else one
        for one in _grouped(inst, quality.repairs, _REPAIRED)
    ]
    return [*_grouped(inst, quality.bad_spans, _FOUND), *repairs, *groups]


def _grouped(inst: Instance, notes: mne.Annotations, source: str) -> Iterator[Spans]:
    for description in dict.fromkeys(notes.description.tolist()):
        rows = from_annotations(inst, notes[np.flatnonzero(notes.description == description)])
        if len(rows):
            channels = [] if (rows[:, 2] < 0).any() else np.unique(rows[:, 2]).tolist()
            starts, stops = np.unique(rows[:, :2], axis=0).T / inst.info["sfreq"]
            names = [inst.ch_names[channel] for channel in channels]
            yield Spans(source, description, names, np.c_[starts, stops - starts])


def summary(quality: Quality, groups: list[Spans]) -> str:
    """Count what was found and what was repaired, in one sentence."""
    parts = [counted(len(quality.bad_channels), "bad channel")] * bool(quality.bad_channels)
    whole = [group for group in groups if group.description == WHOLE_CHANNEL]
    parts += [f"{counted(len(group.channels), 'channel')} interpolated" for group in whole]
    brief = [group for group in groups if group.description != WHOLE_CHANNEL]
    for source, noun in ((_FOUND, "bad span"), (_REPAIRED, "repair")):
        if found := [group.bars for group in brief if group.source == source]:
            bars = np.vstack(found)
            parts.append(f"{counted(len(bars), noun)} over {covered_seconds(*bars.T):.1f} s")
    return f"{', '.join(parts)}." if parts else ""


def timeline_chart(inst: Instance, groups: list[Spans]) -> Chart:
    """Draw where in the recording the spans lie."""
    longest = sorted(groups, key=lambda group: -group.seconds)[:_MOST_ROWS]
    shown = [group for group in groups if any(group is one for one in longest)]
    rows = {"your " * (group.source == _OWN) + group.description: group.bars for group in shown}
    length, unit = segment_seconds(inst), "s"
    if not is_raw(inst):
        rows = {name: bars / length for name, bars in rows.items()}
        length, unit = len(inst.events), "Epoch"
    remark = f"the {len(shown)} longest kinds" if len(shown) < len(groups) else ""
    return Chart("Where they lie", remark, draw_spans(rows, length, unit))


def span_charts(evidence: Evidence, groups: list[Spans]) -> list[Chart]:
    """Draw the longest span that was found and the longest repair, before and after."""
    charts = []
    for source, title in ((_FOUND, "The longest bad span"), (_REPAIRED, "The longest repair")):
        spans: list[tuple[float, float, str]] = [
            (a, b, one.description) for one in groups if one.source == source for a, b in one.bars
        ]
        if not spans:
            continue
        onset, duration, description = max(
            spans, key=lambda span: (span[2] != WHOLE_CHANNEL, span[1])
        )
        epoch, curves = _traces(evidence, onset + min(duration, EXCERPT_SECONDS / 2) / 2)
        chart = traces_chart(evidence, title, curves)
        place = f"at {onset:.1f} s" if epoch is None else f"in epoch {epoch}"
        remark = f"{description}, {duration:.3g} s {place}; unfiltered, {chart.remark}"
        charts.append(replace(chart, remark=remark))
    return charts


def _traces(evidence: Evidence, centre: float) -> tuple[int | None, Curves]:
    """Read the seconds around a moment, from the channel with the largest swing to the least."""
    originals = evidence.comparison.originals
    window = evidence.window_at(round(centre * evidence.sfreq), originals[0].spans)
    data = np.array([one.read(window.start, window.stop) for one in originals])
    data = np.nan_to_num(data, posinf=0, neginf=0)
    before, after = data - np.median(data, axis=2, keepdims=True)
    rows = spread(evidence.ranked(np.ptp(before, axis=1), np.ones(len(before), bool)))
    epoch, times = evidence.clock(np.r_[window])
    return epoch, Curves(rows, times, before[rows], after[rows])
