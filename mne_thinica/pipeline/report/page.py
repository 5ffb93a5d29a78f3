"""The report of a cleaning: as a page of its own, or as a section of an ``mne.Report``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4

import mne

from ...adapters.files import check_free, staged
from ...adapters.recordings import Instance
from ...ica.base import BaseICA
from ..pages import render
from .comparison import compare
from .contents import contents


def variance_removed(
    before: Instance, after: Instance, ica: BaseICA, removal: str = "auto"
) -> dict[str, float]:
    """Return the share by which a cleaning lowered the variance of each channel type.

    It is measured on the fitted channels above 1 Hz, so that offsets and drifts do not count, and
    without bad channels, bad spans and padding. Of a long recording, evenly spread pieces are read.

    Parameters
    ----------
    before, after : Raw | Epochs
        The data and their cleaned version, loaded or on disk.
    ica : ThinICA | SubbandICA | mne.preprocessing.ICA
        The fitted estimator.
    removal : "auto" | "subtract" | "wavelet"
        How the components were removed.

    Returns
    -------
    dict of float
        The share for each fitted type, negative if the variance rose. It is empty if no sample
        is usable.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> variance_removed(raw, cleaned, ica)["eeg"] > 0
    True
    """
    _, comparison = compare(before, after, ica, removal)
    return comparison.variance_removed if comparison else {}


def write_report(
    path: str | Path,
    before: Instance,
    after: Instance,
    ica: BaseICA,
    *,
    title: str = "",
    removal: str = "auto",
    notes: Iterable[str] = (),
    reviewed: bool = False,
    overwrite: bool = False,
) -> None:
    """Write the report of a cleaning, as one HTML file that needs no network and no script.

    Its first screen says what was removed, what is in doubt, and what changed. Below are the bad
    channels and spans, the evoked responses, and each component with its map, dipole, time course,
    spectrum and event-locked image.

    Parameters
    ----------
    path : path-like
        The file to write.
    before, after : Raw | Epochs
        The data and their cleaned version, loaded or on disk. The charts use a bounded sample.
    ica : ThinICA | SubbandICA | mne.preprocessing.ICA
        The fitted estimator, whose ``exclude`` was removed. It stays unchanged. The verification
        is its ``quality_``, and is made anew unless that is of this recording and ``exclude``.
    title : str
        The heading, such as the recording's name.
    removal : "auto" | "subtract" | "wavelet"
        How the components were removed.
    notes : iterable of str
        Sentences to show under the heading.
    reviewed : bool
        Whether a reviewer decided which components go. The page then says so.
    overwrite : bool
        Whether to replace an existing file.

    See Also
    --------
    add_to_report

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> write_report("sub-01_report.html", raw, cleaned, ica, title="sub-01")
    """
    path = Path(path).expanduser()
    check_free(path, overwrite)
    with staged(path) as temporary:
        values = contents(before, after, ica, removal, notes, reviewed)
        write_page(temporary, title or "Cleaning report", values)


def write_page(path: Path, title: str, values: dict[str, Any]) -> None:
    """Write the page of the values that :func:`contents` gives."""
    path.write_text(render("report.html", title=title, prefix="", **values), encoding="utf-8")


def add_to_report(
    report: "mne.Report",
    before: Instance,
    after: Instance,
    ica: BaseICA,
    *,
    title: str = "ICA cleaning",
    removal: str = "auto",
    notes: Iterable[str] = (),
    reviewed: bool = False,
    tags: str | Iterable[str] = ("ica",),
    section: str | None = None,
    replace: bool = False,
) -> None:
    """Add everything that :func:`write_report` shows to an :class:`mne.Report`.

    Parameters
    ----------
    report : mne.Report
        The report, which is changed in place.
    before, after, ica, removal, notes, reviewed
        As for :func:`write_report`.
    title, tags, section, replace
        As for :meth:`mne.Report.add_html`.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> report = mne.Report(title="sub-01")
    >>> add_to_report(report, raw, cleaned, ica)
    >>> report.save("sub-01.html", open_browser=False)
    """
    if not isinstance(report, mne.Report):
        raise TypeError(f"report must be an instance of mne.Report, got {type(report).__name__}.")
    values = contents(before, after, ica, removal, notes, reviewed)
    # Several cleanings may share a report, and their links must not cross.
    html = render("section.html", title="", prefix=f"thinica-{uuid4().hex[:8]}-", **values)
    report.add_html(html, title, tags=tags, section=section, replace=replace)
