"""The report's charts, each of something before and after the cleaning."""

import numpy as np
from mne.defaults import DEFAULTS

from ...adapters.highpass import HIGHPASS
from ...core.data.linalg import Array
from ...viz.charts import Chart, padded_limits, round_step, round_ticks
from .measures import ALPHA, Average, Evidence
from .text import EVENTS, counted, type_name

_SMALL, _WIDE = (208, 128), (704, 204)
_FAINT_CHANNELS = 12
_HIGHEST = 200.0  # Hz
_MARK_PIXELS = 80  # the room that an annotation's name needs


def average_chart(evidence: Evidence, average: Average) -> Chart:
    """Draw an artifact's average: its peak channel in bold, and others across the whole range."""
    factor, unit = _unit(evidence, average.rows)
    name = evidence.ica.ch_names[average.rows[0]]
    shown = np.arange(0, len(average.rows), -(-len(average.rows) // _FAINT_CHANNELS))
    before, after = factor * average.before[shown], factor * average.after[shown]
    span, limits = (average.times[0], average.times[-1]), padded_limits(np.r_[before, after])
    title = f"Average of {len(average.events)} {EVENTS[average.kind]}s"
    remark = f"{average.left:.0%} of the peak is left at {name}"
    chart = Chart(title, remark, _SMALL, span, limits, "s", unit)
    chart.x_ticks, chart.y_ticks = round_ticks(*span, 6), round_ticks(*limits, 6)
    chart.draw("before faint", average.times, before[1:])
    chart.draw("after faint", average.times, after[1:])
    chart.draw("before bold", average.times, before[0])
    chart.draw("after bold", average.times, after[0])
    return chart


def spectrum_charts(evidence: Evidence) -> list[Chart]:
    """Draw the mean spectrum of each channel type, and then that of its posterior sensors."""
    groups = evidence.comparison.rows_by_type()
    selections = [(type_name(kind), rows) for kind, rows in groups.items()]
    for name, rows in list(selections):
        selections.append((f"Posterior {name}", rows[evidence.is_posterior[rows]]))
    freqs, power = evidence.spectra
    shown = (freqs >= HIGHPASS) & (freqs <= _HIGHEST) & (freqs < freqs[-1])
    charts = []
    for name, rows in selections:
        if shown.sum() < 2 or not power[0, rows].any():
            continue
        factor, unit = _unit(evidence, rows)
        density = factor**2 * power[:, rows][..., shown].mean(axis=1)
        levels = 10 * np.log10(np.maximum(density, 1e-7 * density.max()))
        x, limits = np.log(freqs[shown]), padded_limits(levels)
        remark = f"Mean of {counted(len(rows), 'channel')}; alpha shaded"
        unit = f"dB re 1 {f'({unit})' if '/' in unit else unit}²/Hz"
        title = f"{name} spectrum"
        chart = Chart(title, remark, _SMALL, (x[0], x[-1]), limits, "Hz", unit)
        ticks = [(np.log(freq), str(freq)) for freq in (1, 2, 5, 10, 20, 50, 100, 200)]
        chart.x_ticks = [tick for tick in ticks if x[0] - 1e-9 <= tick[0] <= x[-1] + 1e-9]
        chart.y_ticks = round_ticks(*limits, 6)
        chart.band = np.log(ALPHA).clip(x[0], x[-1]).tolist()
        chart.draw("before bold", x, levels[0])
        chart.draw("after bold", x, levels[1])
        charts.append(chart)
    return charts


def stretch_chart(evidence: Evidence) -> Chart:
    """Draw a few channels one above the other."""
    stretch = evidence.stretch
    factor, unit = _unit(evidence, stretch.rows)
    before, after = factor * stretch.before, factor * stretch.after
    gap = round_step(0.4 * float(np.ptp(np.r_[before, after], axis=1).max()) or 1)
    offsets = -gap * np.arange(len(before))
    before, after = before + offsets[:, np.newaxis], after + offsets[:, np.newaxis]
    span, limits = (stretch.times[0], stretch.times[-1]), padded_limits(np.r_[before, after])
    title = "A stretch of the signal" if stretch.epoch is None else f"Epoch {stretch.epoch}"
    order = "from the most changed channel to the least; " * bool(evidence.ica.exclude)
    remark = f"{order}{gap:g} {unit} between traces"
    chart = Chart(title, remark, _WIDE, span, limits, "s", "")
    names = [evidence.ica.ch_names[row] for row in stretch.rows]
    chart.x_ticks, chart.y_ticks = round_ticks(*span, 10), list(zip(offsets, names, strict=True))
    for onset, description in stretch.marks:
        if not chart.marks or chart.x(onset) - chart.x(chart.marks[-1][0]) > _MARK_PIXELS:
            chart.marks.append((onset, description))
    chart.draw("before", stretch.times, before)
    chart.draw("after", stretch.times, after)
    return chart


def _unit(evidence: Evidence, rows: Array) -> tuple[float, str]:
    """Return the factor from SI to the usual unit of these channels, and its name."""
    ch_type = evidence.context.types[rows[0]]
    if ch_type in ("seeg", "ecog", "dbs"):
        ch_type = "eeg"
    return DEFAULTS["scalings"].get(ch_type, 1.0), DEFAULTS["units"].get(ch_type, "AU")
