"""One HTML page that tells whether a cleaning can be trusted."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...adapters.files import check_free, staged
from ...adapters.highpass import HIGHPASS
from ...adapters.positions import HOW_TO_SET, place_electrodes
from ...artifacts.geometry import Geometry
from ...core.data.checks import check_choice
from ...core.data.linalg import Array
from ...core.data.threads import block_threads
from ...viz.maps import draw_maps
from ..pages import render
from . import figures, text
from .comparison import compare
from .measures import Evidence


def variance_removed(before: Any, after: Any, ica: Any) -> dict[str, float]:
    """Return the share by which a cleaning lowered the variance of each channel type.

    It is measured on the fitted channels above 1 Hz, so that offsets and drifts do not count, and
    without bad spans, padding and glitches. Of a long recording, evenly spread pieces are read.

    Parameters
    ----------
    before, after : Raw | Epochs
        The data and their cleaned version, loaded or on disk.
    ica : ThinICA | SubbandICA
        The fitted estimator.

    Returns
    -------
    dict of float
        The share for each fitted type, negative if the variance rose. It is empty if no sample
        is usable.
    """
    comparison = compare(before, after, ica)
    return comparison.variance_removed if comparison else {}


@block_threads()
def write_report(
    path: str | Path,
    before: Any,
    after: Any,
    ica: Any,
    *,
    title: str = "",
    removal: str = "subtract",
    notes: Iterable[str] = (),
    reviewed: bool = False,
    overwrite: bool = False,
) -> None:
    """Write the report of a cleaning, as one HTML file that needs no network and no script.

    Parameters
    ----------
    path : path-like
        The file to write.
    before, after : Raw | Epochs
        The data and their cleaned version, loaded or on disk. Only a bounded sample is read.
    ica : ThinICA | SubbandICA
        The fitted estimator, whose ``exclude`` was removed.
    title : str
        The heading, such as the recording's name.
    removal : "subtract" | "wavelet"
        How the components were removed.
    notes : iterable of str
        Sentences to show under the heading.
    reviewed : bool
        Whether a reviewer decided which components go. The page then says so.
    overwrite : bool
        Whether to replace an existing file.
    """
    path = Path(path).expanduser()
    check_choice("removal", removal, ("subtract", "wavelet"))
    check_free(path, overwrite)
    comparison = compare(before, after, ica)
    directions = _directions(ica, before)
    evidence = Evidence(comparison, ica, directions) if comparison else None
    rows = text.component_rows(ica, evidence)
    page = render(
        "report.html",
        title=title or "Cleaning report",
        notes=[notes] if isinstance(notes, str) else list(notes),
        ica=ica,
        rows=rows,
        recording=text.describe_recording(before, ica),
        summary=text.summary(rows) + " A reviewer decided this." * reviewed,
        not_found=text.not_found(ica),
        cautions=text.cautions(ica, rows, evidence, removal),
        details=text.details(before, ica, removal),
        measured=_measured(evidence) if evidence else None,
        **_maps(ica, directions),
    )
    with staged(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _directions(ica: Any, inst: Any) -> Array:
    """Return the unit vector to each fitted sensor, or NaN if it has no place on a map."""
    info = ica.info.copy()
    place_electrodes(info, inst.info)
    geometry = Geometry(info, by_name=False)
    is_placed = np.isin(range(info["nchan"]), [*geometry.eeg, *geometry.meg])
    is_placed &= np.array([name not in info["bads"] for name in info.ch_names])
    return np.where(is_placed[:, np.newaxis], geometry.directions, np.nan)


def _maps(ica: Any, directions: Array) -> dict[str, Any]:
    types, patterns = np.array(ica.info.get_channel_types()), ica.patterns_
    maps = [
        draw_maps(kind, patterns[types == kind], directions[types == kind])
        for kind in dict.fromkeys(types.tolist())
    ]
    hint = ""
    if any(one.ch_type == "eeg" and one.dots is None for one in maps):
        hint = HOW_TO_SET
    elif count := int((np.isnan(directions[:, 0]) & (types == "eeg")).sum()):
        hint = f"EEG channels that have no position, and so are not on the maps: {count}."
    return {"maps": maps, "map_hint": hint}


def _measured(evidence: Evidence) -> dict[str, Any]:
    """Return the numbers and the charts, the most telling first."""
    averages = [figures.average_chart(evidence, average) for average in evidence.averages]
    spectra = figures.spectrum_charts(evidence)
    shares = evidence.comparison.variance_removed
    return {
        "variance": {text.type_name(kind): share for kind, share in shares.items()},
        "alpha": evidence.alpha_change,
        "has_posterior": evidence.is_posterior.any(),
        "seconds": evidence.context.lengths.sum() / evidence.context.sfreq,
        "highpass": HIGHPASS,
        "charts": [*averages[:2], *spectra[:1], *averages[2:], *spectra[1:]],
        "stretch": figures.stretch_chart(evidence),
    }
