"""The high-passed copy on which a cleaning is fitted."""

from collections.abc import Sequence
from dataclasses import replace

import mne
import numpy as np

from ..core.data.linalg import Array
from ..core.data.numerics import a_quarter
from ..core.data.segments import Segments, spans_of
from ..core.data.threads import block_threads, map_blocks
from ..core.signal.filters import band_pass
from .private import pick_info, set_locked, wrap_raw
from .progress import Progress
from .recordings import Recording, count_samples

HIGHPASS = 1.0
_FILTERED_VALUES = 2**20


def high_pass(signals: Array, lengths: Array, sfreq: float) -> Array:
    """Return segments that lie end to end without their drifts. A flat signal gives exact zeros."""
    filtered = band_pass(signals - signals[:, :1], lengths, sfreq, HIGHPASS)
    filtered -= filtered.mean(axis=1, keepdims=True)
    return filtered


@block_threads()
def fitting_copy(
    runs: Sequence[Recording],
    others: dict[str, str | None],
    courses: dict[str, Array] | None = None,
) -> mne.io.BaseRaw:
    """Return the samples of the runs as one loaded, high-passed Raw, with a mark at every join.

    It is in single precision, like the solver's working copy.

    Parameters
    ----------
    runs : sequence of Recording
        The channels to be fitted, and the samples to copy. The data stay as they are.
    others : dict
        Channels to carry along, as EOG and ECG leads are anyway, each with a new type or None.
    courses : dict of array | None
        Time courses that span all the runs, to carry along as further channels.
    """
    first, names, insts = runs[0].inst, runs[0].info.ch_names, [run.inst for run in runs]
    kinds = dict(zip(first.ch_names, first.get_channel_types(), strict=True))
    leads = [name for name in kinds if kinds[name] in ("eog", "ecg") or name in others]
    leads = [name for name in leads if name not in names and all(name in r.ch_names for r in insts)]
    everything = [*names, *leads]
    parts = [Progress().watch(run.channels(everything)) for run in runs]
    lengths = np.concatenate([part.lengths for part in parts])
    courses = courses or {}
    sizes = [count_samples(inst) for inst in insts]
    if wrong := [course.shape for course in courses.values() if course.size != sum(sizes)]:
        raise ValueError(
            f"A target array must be a map of the {len(names)} fitted channels or a time course "
            f"of the data's {sum(sizes)} samples, got the shape {wrong[0]}."
        )
    info = pick_info(first.info, np.array([first.ch_names.index(name) for name in everything]))
    for channel in info["chs"][len(names) :]:
        if kind := others.get(channel["ch_name"]):
            channel["kind"] = mne.create_info(1, 1, kind)["chs"][0]["kind"]
    data = np.empty((len(everything) + len(courses), lengths.sum()), np.float32)
    for index, (start, stop) in enumerate(spans_of(np.array([p.n_samples for p in parts]))):
        _gather(parts[index], data[: len(everything), start:stop])
        for row, course in enumerate(courses.values(), len(everything)):
            own = Segments.from_array(course.reshape(1, -1)[:, sum(sizes[:index]) :])
            _gather(replace(own, spans=parts[index].spans), data[row : row + 1, start:stop])
    size = max(min(_FILTERED_VALUES // data.shape[1], a_quarter(len(data))), 1)

    def filter_rows(first_row: int) -> None:
        rows = data[first_row : first_row + size]
        for row in rows:
            if not (is_finite := np.isfinite(row)).all():
                row[~is_finite] = np.median(row[is_finite]) if is_finite.any() else 0
        rows[:] = high_pass(rows, lengths, info["sfreq"])

    # The header is not asked: an EDF's gives the filter of any one channel, such as an EMG.
    map_blocks(filter_rows, range(0, len(data), size))
    info["bads"] = [name for name in info["bads"] if name in leads]
    set_locked(info, highpass=HIGHPASS)
    if courses:
        extra = mne.create_info(list(courses), info["sfreq"], "misc")
        both = [wrap_raw(np.zeros((one["nchan"], 1)), one) for one in (info, extra)]
        info = both[0].add_channels(both[1:], force_update_info=True).info
    joins = mne.Annotations(lengths.cumsum()[:-1] / info["sfreq"], 0, "EDGE boundary")
    return wrap_raw(data, info).set_annotations(joins, verbose="error")


def _gather(segments: Segments, out: Array) -> None:
    """Read samples into single precision, without the offsets that would use it up."""
    packed = segments.packed()
    level = np.nan_to_num(packed.read(0, 1), posinf=0, neginf=0)
    if np.iscomplexobj(level):
        raise ValueError("MNE's ICA holds real data only. For complex data, use thin_ica.")
    with np.errstate(over="ignore"):
        for start, stop, _ in packed.blocks():
            np.subtract(
                packed.read(start, stop), level, out=out[:, start:stop], casting="same_kind"
            )
