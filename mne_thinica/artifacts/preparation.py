"""From recordings to the screened and whitened samples on which everything is learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from mne.utils import warn

from ..adapters.highpass import fitting_copy
from ..adapters.progress import Progress
from ..adapters.recordings import Instance, Recording
from ..adapters.sensors import whiten_sensors
from ..core.data.segments import Survey, survey
from ..core.data.threads import block_threads
from ..core.data.whitened import Whitened, samples_to_hold
from ..core.tica.solver import Options, count_components
from ..quality.faults import NOT_FINITE
from ..quality.screening import finite, screen
from .prepared import Origin, Prepared


@dataclass(frozen=True)
class Subspace:
    """The estimator's settings that decide the working copy.

    ``noise_cov`` is MNE's, and ``noise`` the paper's Rn. ``is_open`` says that the targets, and not
    ``n_components``, set the number of components.
    """

    n_components: int | float | None = None
    is_open: bool = True
    rank: Any = None
    noise_cov: mne.Covariance | None = None
    noise: Any = None
    options: Options = Options()  # noqa: RUF009 (it is frozen)


def prepare_unscreened(recording: Recording, subspace: Subspace, step: int = 1) -> Prepared:
    """Whiten a recording for a blind fit, which leaves out only its glitches and its padding."""
    recording, moments = recording.screened(Progress().watch)
    prepared = _whiten(recording, moments, subspace, step)
    names = np.array(recording.info.ch_names)
    if flat := names[~prepared.whitening.inverse.any(axis=1)].tolist():
        warn(f"These channels are flat, and pass through unchanged: {flat}")
    return prepared


def prepare_sound(
    recording: Recording, subspace: Subspace, origins: tuple[Origin, ...] = ()
) -> Prepared:
    """Whiten all of a high-passed copy, whose samples are sound and few enough to be held."""
    moments = survey(Progress().watch(recording.segments))
    moments = replace(moments, mean=0 * moments.mean)  # so that a removal is exactly linear
    return replace(_whiten(recording, moments, subspace, is_limited=False), origins=origins)


def prepare_filtered(recording: Recording, subspace: Subspace, step: int = 1) -> Prepared:
    """Screen and whiten a recording that the user has high-passed."""
    screening = screen(recording)
    has_gaps = (screening.windows.faults == NOT_FINITE).any()
    sound = finite(screening.sound) if has_gaps else screening.sound
    recording = replace(recording, segments=sound).without([])
    prepared = _whiten(recording, survey(Progress().watch(sound)), subspace, step)
    return replace(prepared, origins=(Origin(screening, prepared.recording.segments),))


@block_threads()
def prepare(
    runs: Sequence[Instance],
    names: Sequence[str],
    subspace: Subspace,
    others: dict[str, str | None] | None = None,
    courses: dict[str, Any] | None = None,
) -> Prepared:
    """Screen every sample of the runs, and whiten a high-passed copy of as many as a fit uses.

    Faults are left out before the filter can spread them. ``others`` and ``courses`` are carried
    along, as in :func:`fitting_copy`.
    """
    origins, parts = [], []
    for run in runs:
        if missing := [name for name in names if name not in run.ch_names]:
            raise ValueError(f"One of the runs to fit on lacks the channels {missing}.")
        picks = np.array([run.ch_names.index(name) for name in names])
        recording = Recording.open(run, picks, keep_eyes=True)
        screening = screen(replace(recording, segments=Progress().watch(recording.segments)))
        held = screening.sound.limited(samples_to_hold(len(names), 1) // len(runs))
        parts.append(replace(recording, segments=held).without([]))
        origins.append(Origin(screening, held))
    copy = Recording.open(fitting_copy(parts, others or {}, courses), np.arange(len(names)))
    return prepare_sound(copy, subspace, tuple(origins))


def _whiten(
    recording: Recording,
    moments: Survey,
    subspace: Subspace,
    step: int = 1,
    is_limited: bool = True,
) -> Prepared:
    if np.iscomplexobj(moments.mean):
        raise ValueError("MNE's ICA holds real data only. For complex data, use thin_ica.")
    wanted = subspace.n_components
    whitening, scales = whiten_sensors(
        recording.info,
        moments,
        subspace.rank,
        wanted if isinstance(wanted, float) else None,
        subspace.noise_cov,
        subspace.noise,
    )
    count = 1 if subspace.is_open else count_components(wanted, whitening.rank)
    held = (
        recording.segments.limited(samples_to_hold(whitening.rank, count))
        if is_limited
        else recording.segments
    )
    data = Whitened.load(
        Progress().watch(held),
        whitening,
        double=subspace.options.within(whitening).needs_double,
        whole=held is recording.segments,
    )
    return Prepared(
        replace(recording, segments=held),
        replace(data, sfreq=recording.info["sfreq"], step=step),
        whitening,
        moments,
        scales,
        int(np.ceil(recording.segments.lengths / step).sum()),
    )
