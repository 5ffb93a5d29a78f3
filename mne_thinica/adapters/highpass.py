"""The high-passed copy on which a cleaning is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from ..core.data.linalg import Array
from ..core.data.segments import Segments, spans_of
from ..core.data.threads import block_threads, map_blocks
from ..core.data.whitened import samples_to_hold
from ..core.signal.filters import band_pass
from .private import pick_info, set_locked
from .progress import Progress
from .recordings import Recording, settled, whole

HIGHPASS = 1.0
_FILTERED_VALUES = 2**20


@block_threads()
def fitting_copy(
    runs: Sequence[Any],
    names: Sequence[str],
    others: Sequence[str] = (),
    courses: dict[str, Array] | None = None,
) -> Any:
    """Return the runs as one loaded, high-passed Raw, with a mark at every join.

    Bad spans, padding and glitches are left out before the filter can spread them. Of a long
    recording it holds only as much as a fit uses.

    Parameters
    ----------
    runs : sequence of Raw or Epochs
        The data, which stay as they are.
    names : sequence of str
        The channels to be fitted.
    others : sequence of str
        Channels to carry along, as EOG and ECG leads are anyway.
    courses : dict of array | None
        Time courses that span all the runs, to carry along as further channels.
    """
    first = runs[0]
    kinds = dict(zip(first.ch_names, first.get_channel_types(), strict=True))
    leads = [name for name in kinds if kinds[name] in ("eog", "ecg") or name in others]
    leads = [name for name in leads if name not in names and all(name in r.ch_names for r in runs)]
    everything = [*names, *leads]
    parts = [_usable(run, list(names), everything, len(runs)) for run in runs]
    lengths = np.concatenate([part.lengths for part in parts])
    courses = courses or {}
    data = np.empty((len(everything) + len(courses), lengths.sum()))
    sizes = [whole(settled(run), np.arange(1)).n_samples for run in runs] if courses else []
    if wrong := [course.shape for course in courses.values() if course.size != sum(sizes)]:
        raise ValueError(
            f"A target array must be a map of the {len(names)} fitted channels or a time course "
            f"of the data's {sum(sizes)} samples, got the shape {wrong[0]}."
        )
    for index, (start, stop) in enumerate(spans_of(np.array([p.n_samples for p in parts]))):
        parts[index].gather(out=data[: len(everything), start:stop])
        for row, course in enumerate(courses.values(), len(everything)):
            own = Segments.from_array(course.reshape(1, -1)[:, sum(sizes[:index]) :])
            data[row, start:stop] = replace(own, spans=parts[index].spans).gather()
    info = pick_info(first.info, np.array([first.ch_names.index(name) for name in everything]))
    # Even data that say they are filtered may have unfiltered leads, or a baseline's offsets.
    is_filtered = all(
        r.info["highpass"] >= HIGHPASS and not getattr(r, "baseline", None) for r in runs
    )
    size = max(min(_FILTERED_VALUES // data.shape[1], len(data) // 4), 1)

    def high_pass(first_row: int) -> None:
        rows = data[first_row : first_row + size]
        rows[:] = band_pass(np.nan_to_num(rows - rows[:, :1]), lengths, info["sfreq"], HIGHPASS)

    map_blocks(high_pass, range(len(names) if is_filtered else 0, len(data), size))
    data -= data.mean(axis=1, keepdims=True)
    set_locked(info, highpass=max(info["highpass"], HIGHPASS))
    copy = mne.io.RawArray(data[: len(everything)], info, copy=None, verbose="error")
    if courses:
        extra = mne.create_info(list(courses), info["sfreq"], "misc")
        extra = mne.io.RawArray(data[len(everything) :], extra, verbose="error")
        copy.add_channels([extra], force_update_info=True)
    joins = lengths.cumsum()[:-1] / info["sfreq"]
    return copy.set_annotations(mne.Annotations(joins, 0, "EDGE boundary"), verbose="error")


def _usable(run: Any, names: list[str], everything: list[str], n_runs: int) -> Segments:
    if missing := [name for name in names if name not in run.ch_names]:
        raise ValueError(f"One of the runs to fit on lacks the channels {missing}.")
    recording = Recording.open(run, np.array([run.ch_names.index(name) for name in names]))
    held = recording.segments.limited(samples_to_hold(len(names), 1) // n_runs)
    progress = Progress()
    recording, _ = replace(recording, segments=held).screened(progress.watch)
    return progress.watch(recording.channels(everything))
