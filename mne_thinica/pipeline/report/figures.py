"""The report's charts and maps, each with its title and its remark."""

from dataclasses import dataclass, replace

import mne
import numpy as np

from ...adapters.positions import HOW_TO_SET, map_positions, place_electrodes
from ...adapters.private import flat_positions
from ...adapters.recordings import Instance, is_raw
from ...adapters.text import counted
from ...artifacts.registry import noun
from ...core.data.linalg import Array
from ...dipoles.fitting import DIPOLAR, Dipoles, NoDipolesError, fit_dipoles
from ...ica.base import BaseICA
from ...viz.components import can_map, draw_maps
from ...viz.dipoles import dipoles_picture
from ...viz.overlays import draw_average, draw_spectra, draw_traces
from ..description.words import is_brain, peak_rows
from .components import Portrait
from .measures import Curves, Evidence
from .responses import Response
from .text import Row, amount, type_name


@dataclass(frozen=True)
class Chart:
    """A picture's address, and the words above it."""

    title: str
    remark: str
    picture: str


def placed_info(ica: BaseICA, inst: Instance) -> mne.Info:
    """Return the fitted channels, with any positions that the data have gained since."""
    info = ica.info.copy()
    place_electrodes(info, inst.info)
    return info


def component_maps(ica: BaseICA, info: mne.Info) -> tuple[dict[str, list[str]], str]:
    """Return each channel type's maps, with every peak in red, and a hint if some lack places."""
    types, patterns = np.array(info.get_channel_types()), ica.patterns_
    patterns *= np.sign(patterns[peak_rows(patterns, ica.scales_), range(patterns.shape[1])])
    places = flat_positions(map_positions(info))
    places[~np.isin(types, ["eeg", "csd", "mag", "grad"])] = np.nan  # the others are not on a scalp
    maps, hints = {}, []
    for kind in dict.fromkeys(types.tolist()):
        rows = types == kind
        maps[type_name(kind)] = list(draw_maps(patterns[rows], places[rows], kind == "grad"))
        if not can_map(places[rows]):
            hints.append("Bars give each channel's weight, in the channels' order.")
            hints += [HOW_TO_SET] * (kind == "eeg")
        elif count := int(np.isnan(places[rows, 0]).sum()):
            hints.append(
                f"{type_name(kind)} channels that have no position, and so are not on the maps: "
                f"{count}."
            )
    return maps, " ".join(dict.fromkeys(hints))


def component_dipoles(
    ica: BaseICA, info: mne.Info, inst: Instance, rows: list[Row], portraits: list[Portrait]
) -> tuple[Dipoles | None, Chart | None]:
    """Fit every component's dipole if the sensors allow, and draw the dipolar ones of the brain."""
    try:
        dipoles = fit_dipoles(ica.patterns_, info, inst.info)
    except NoDipolesError:
        return None, None
    left = dipoles.residual_variances
    drawn = [
        row.index
        for row in rows
        if is_brain(row.label, row.is_removed, left[row.index], portraits[row.index].peak)
    ]
    if not drawn:
        return dipoles, None
    remark = f"Kept components with under {DIPOLAR:.0%} of residual variance, and no fast noise"
    return dipoles, Chart(counted(len(drawn), "dipole"), remark, dipoles_picture(dipoles, drawn))


def average_charts(evidence: Evidence) -> list[Chart]:
    """Draw the average of each artifact."""
    charts = []
    for label, curves in evidence.averages.items():
        title = f"Average of {counted(len(evidence.events[label].thinned().samples), noun(label))}"
        charts.append(_average(evidence, title, "{name} in bold", curves))
    return charts


def response_charts(evidence: Evidence, responses: list[Response]) -> list[Chart]:
    """Draw the evoked response of each condition."""
    charts = []
    for one in responses:
        part = f"{one.n_averaged} of " * (one.n_averaged < one.n_trials)
        remark = f"{part}{one.n_trials} trials; {{name}} in bold"
        charts.append(_average(evidence, one.name, remark, one.curves))
    return charts


def _average(evidence: Evidence, title: str, remark: str, curves: Curves) -> Chart:
    factor, unit = evidence.unit(curves.rows[0])
    picture = draw_average(curves.times, factor * curves.before, factor * curves.after, unit)
    return Chart(title, remark.format(name=evidence.ica.ch_names[curves.rows[0]]), picture)


def spectrum_charts(evidence: Evidence, posterior: Array) -> list[Chart]:
    """Draw the mean spectrum of each channel type, and then that of its posterior sensors."""
    groups = evidence.comparison.rows_by_type()
    selections = {type_name(kind): rows for kind, rows in groups.items()}
    selections |= {
        f"Posterior {name}": np.intersect1d(rows, posterior) for name, rows in selections.items()
    }
    freqs, power = evidence.spectra
    charts = []
    for name, rows in selections.items():
        if len(freqs) > 1 and power[0, rows].any():
            factor, unit = evidence.unit(rows[0])
            picture = draw_spectra(freqs, factor**2 * power[:, rows].mean(axis=1), unit)
            remark = f"Mean of {counted(len(rows), 'channel')}; alpha shaded"
            charts.append(Chart(f"{name} spectrum", remark, picture))
    return charts


def excerpt_chart(evidence: Evidence) -> Chart:
    """Draw a few channels around a typical artifact."""
    epoch, curves = evidence.excerpt()
    chart = traces_chart(evidence, "An excerpt" if epoch is None else f"Epoch {epoch}", curves)
    order = "most changed" if (curves.before != curves.after).any() else "most active"
    return replace(chart, remark=f"from the {order} channel to the least; {chart.remark}")


def traces_chart(evidence: Evidence, title: str, curves: Curves) -> Chart:
    """Draw channels one above the other, with the annotations that begin meanwhile."""
    inst, times = evidence.comparison.recording.inst, curves.times
    factor, unit = evidence.unit(curves.rows[0])
    before, after = factor * curves.before, factor * curves.after
    gap = float(f"{0.5 * np.ptp(np.r_[before, after], axis=1).max() or 1:.1g}")
    marks = []
    if is_raw(inst):
        onsets = inst.annotations.onset - inst.first_time
        inside = np.flatnonzero((onsets >= times[0]) & (onsets < times[-1]))
        marks = [(onsets[index], str(inst.annotations.description[index])) for index in inside]
    names = [evidence.ica.ch_names[row] for row in curves.rows]
    picture = draw_traces(times, before, after, gap, names, marks)
    return Chart(title, f"{amount(gap, unit)} between traces", picture)
