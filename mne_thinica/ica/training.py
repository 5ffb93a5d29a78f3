"""The screened samples on which targets are learnt, from one recording or several runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..adapters.highpass import fitting_copy
from ..adapters.progress import Progress
from ..adapters.recordings import Instance, Recording, is_raw
from ..core.data.linalg import Array
from ..core.data.segments import Segments
from ..core.data.threads import block_threads
from ..core.data.whitened import samples_to_hold
from ..quality.faults import NOT_FINITE
from ..quality.screening import Screening, finite, screen


@dataclass(frozen=True)
class Training:
    """Sound samples, and what the screening found beside them.

    Attributes
    ----------
    recording : Recording
        The samples to learn on.
    screenings : list of Screening
        The faults of each run.
    copied : list of Segments | None
        The samples of each run that lie end to end in ``recording``, if that is a copy.
    """

    recording: Recording
    screenings: list[Screening]
    copied: list[Segments] | None = None

    @classmethod
    def as_it_is(cls, recording: Recording) -> "Training":
        """Screen a recording that is high-passed already."""
        screening = screen(recording)
        has_gaps = (screening.windows.faults == NOT_FINITE).any()
        sound = finite(screening.sound) if has_gaps else screening.sound
        return cls(replace(recording, segments=sound).without([]), [screening])

    @classmethod
    @block_threads()
    def high_passed(
        cls,
        runs: Sequence[Instance],
        names: Sequence[str],
        others: Sequence[str] = (),
        courses: dict[str, Array] | None = None,
    ) -> "Training":
        """Screen every sample of the runs, and make a high-passed copy of as many as a fit uses.

        Faults are left out before the filter can spread them. ``others`` and ``courses`` are
        carried along, as in :func:`fitting_copy`.
        """
        screenings, parts = [], []
        for run in runs:
            if missing := [name for name in names if name not in run.ch_names]:
                raise ValueError(f"One of the runs to fit on lacks the channels {missing}.")
            recording = Recording.open(
                run, np.array([run.ch_names.index(name) for name in names]), keep_eyes=True
            )
            screenings.append(
                screen(replace(recording, segments=Progress().watch(recording.segments)))
            )
            held = screenings[-1].sound.limited(samples_to_hold(len(names), 1) // len(runs))
            parts.append(replace(recording, segments=held).without([]))
        copy = fitting_copy(parts, others, courses)
        return cls(
            Recording.open(copy, np.arange(len(names))),
            screenings,
            [part.segments for part in parts],
        )

    @property
    def is_unused(self) -> Array:
        """The channels that are too faulty in any run for a filter to use."""
        return np.any([screening.is_unused for screening in self.screenings], axis=0)

    @property
    def bursts(self) -> Array:
        """What the gross artifacts add to the covariance."""
        return np.mean([screening.bursts for screening in self.screenings], axis=0)

    @property
    def drift(self) -> Array:
        """The variance of each channel's own drift, which a copy has lost."""
        return np.mean([screening.drift for screening in self.screenings], axis=0)

    @property
    def lapses(self) -> dict[int, Array]:
        """The spans of ``recording`` in which an unused channel is faulty, unless it always is."""
        lapses = {}
        for channel in np.flatnonzero(self.is_unused).tolist():
            spans = [one.faulty_spans(channel) for one in self.screenings]
            if self.copied:
                starts = np.cumsum([0, *(part.n_samples for part in self.copied)])
                spans = [
                    part.positions(own) + start
                    for part, own, start in zip(self.copied, spans, starts, strict=False)
                ]
            if (
                self.recording.segments.without(np.vstack(spans)).n_samples
                > 0.1 * self.recording.segments.n_samples
            ):
                lapses[channel] = np.vstack(spans)
        return lapses

    def when(self, sample: int) -> str:
        """Say where a sample of ``recording`` lies in the user's data."""
        run = 0
        if self.copied:
            starts = np.cumsum([0, *(part.n_samples for part in self.copied)])
            run = int(np.searchsorted(starts, sample, "right")) - 1
            sample = self.copied[run].locate(sample - starts[run])
        recording = self.screenings[run].recording
        place = (
            f"{recording.seconds(sample):.0f} s"
            if is_raw(recording.inst)
            else f"epoch {sample // len(recording.inst.times)}"
        )
        return place + f" of run {run + 1}" * (len(self.screenings) > 1)
