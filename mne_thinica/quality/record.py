"""What the checks before and after a cleaning found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import mne
import numpy as np
from mne.utils import warn


class CleaningWarning(RuntimeWarning):
    """A cleaning is in doubt. The same sentences are in ``ica.quality_.concerns``.

    Examples
    --------
    Stop a script at the first doubtful recording:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=CleaningWarning):
    ...     cleaned, ica = clean(raw)
    """


class Concern(str):
    """A sentence on what is in doubt. Its words may change, so let a program read its attributes.

    Attributes
    ----------
    code : str
        The kind of concern, such as ``"left"``; see :doc:`/cleaning`.
    label : str
        The artifact that it is about, or ``""``.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> [concern.code for concern in ica.quality_.concerns if concern.label == "blink"]
    []
    """

    code: str
    label: str

    def __new__(cls, sentence: str, code: str = "", label: str = "") -> Self:
        """Attach the code and the label to the sentence."""
        concern = super().__new__(cls, sentence)
        concern.code, concern.label = code, label
        return concern


class LineNoise(NamedTuple):
    """A line frequency, the channel where it is largest, its RMS there, and its share of power."""

    frequency: float
    channel: str
    rms: float
    share: float


def _no_spans() -> mne.Annotations:
    return mne.Annotations([], [], [])


@dataclass(frozen=True)
class Quality:
    """The faults of a recording, and how well it was cleaned. It is saved with the ICA.

    Attributes
    ----------
    bad_channels : dict of str
        Each faulty channel or lead, with the reason, which says so if the fault is only in other
        data of the fit. ``info["bads"]`` is never changed.
    bad_spans : mne.Annotations
        The spans that were not learnt on. Those of single channels carry their names.
    n_events : dict of int
        The number of blinks, saccades and heartbeats that were found, by label.
    left : dict of float
        The share of each artifact's average that remains over all channels, beyond chance.
    concerns : tuple of Concern
        What remains in doubt, one sentence each.
    seconds : float
        The length of the data in which the events were counted.
    alpha_change : float | None
        The relative change in alpha power at the back of the head, between the artifacts.
    repairs : mne.Annotations
        What ``repair`` changed: ``"repaired_channel"`` and ``"repaired_span"`` with the channel's
        name, and ``"repaired_burst"``. What it could not mend is ``"BAD_unrepaired"``.
    exclude : tuple of int | None
        The components whose removal :func:`~mne_thinica.clean` verified.
    checksum : int | None
        It tells the recording that was verified from others, and is ``None`` for several runs.
    removal : "bands" | "subtract" | "wavelet" | None
        How the components went from the data that were verified.
    changed : dict of float
        For ``"delta"``, ``"theta"``, ``"alpha"``, ``"beta"`` and ``"gamma"``, the RMS of what the
        cleaning took between the blinks and saccades, as a share of the signal's.
    changed_by_channel : dict of dict
        The same for each sound channel, by band and then by name.
    line_noise : LineNoise | None
        The line noise that is in the cleaned data, if any stands out.
    events : dict of array, each of shape (n_events, 2)
        The sample and the sign of each event, by label. Samples count from 0, and through Epochs
        as if they lay end to end.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> ica.quality_.left["blink"] < 0.1
    True
    """

    bad_channels: dict[str, str] = field(default_factory=dict)
    bad_spans: mne.Annotations = field(default_factory=_no_spans)
    n_events: dict[str, int] = field(default_factory=dict)
    left: dict[str, float] = field(default_factory=dict)
    concerns: tuple[Concern, ...] = ()
    seconds: float = 0.0
    alpha_change: float | None = None
    repairs: mne.Annotations = field(default_factory=_no_spans)
    exclude: tuple[int, ...] | None = None
    checksum: int | None = field(default=None, repr=False, compare=False)
    removal: str | None = None
    changed: dict[str, float] = field(default_factory=dict)
    changed_by_channel: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    line_noise: LineNoise | None = None
    events: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    def mark_bad(self, inst: Any) -> Any:
        """Add the bad channels to ``info["bads"]``, and a Raw's bad spans to its annotations.

        Parameters
        ----------
        inst : Raw | Epochs
            The recording that was verified, or its cleaned copy. It is changed in place.

        Returns
        -------
        Raw | Epochs
            ``inst``.

        Examples
        --------
        >>> cleaned, ica = clean(raw)
        >>> cleaned = ica.quality_.mark_bad(cleaned)
        """
        found = [name for name in self.bad_channels if name in inst.ch_names]
        inst.info["bads"] = list(dict.fromkeys([*inst.info["bads"], *found]))
        if isinstance(inst, mne.io.BaseRaw):
            append_spans(inst, self.bad_spans)
        return inst


def append_spans(raw: mne.io.BaseRaw, spans: mne.Annotations) -> None:
    """Add annotations to a Raw. Setting all anew would move those of a cropped, undated Raw."""
    shift = raw.first_time if spans.orig_time is None else 0
    raw.annotations.append(spans.onset + shift, spans.duration, spans.description, spans.ch_names)


def warn_of(quality: Quality) -> None:
    """Give one warning for all the concerns, if there are any."""
    if quality.concerns:
        warn(" ".join(["The cleaning is in doubt.", *quality.concerns]), CleaningWarning)
