"""What the checks before and after a cleaning found."""

from dataclasses import dataclass, field

import mne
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


def _no_spans() -> mne.Annotations:
    return mne.Annotations([], [], [])


@dataclass(frozen=True)
class Quality:
    """The faults of a recording, and how well it was cleaned. It is saved with the ICA.

    Attributes
    ----------
    bad_channels : dict of str
        Each faulty channel or lead, with the reason. ``info["bads"]`` is never changed.
    bad_spans : mne.Annotations
        The spans that were not learnt on. Those of single channels carry their names.
    n_events : dict of int
        The number of blinks, saccades and heartbeats that were found, by label.
    left : dict of float
        The share of each artifact that remains, measured on events left out of its estimate.
    concerns : tuple of str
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
    concerns: tuple[str, ...] = ()
    seconds: float = 0.0
    alpha_change: float | None = None
    repairs: mne.Annotations = field(default_factory=_no_spans)
    exclude: tuple[int, ...] | None = None
    checksum: int | None = field(default=None, repr=False, compare=False)


def warn_of(quality: Quality) -> None:
    """Give one warning for all the concerns, if there are any."""
    if quality.concerns:
        warn(" ".join(["The cleaning is in doubt.", *quality.concerns]), CleaningWarning)
