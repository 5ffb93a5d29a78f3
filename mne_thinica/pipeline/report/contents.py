"""Everything that a report shows, measured and drawn, for the templates."""

from collections.abc import Iterable
from typing import Any

import mne

from ...adapters.events import conditions
from ...adapters.highpass import HIGHPASS
from ...adapters.recordings import Instance, is_raw, settled
from ...artifacts.findings import Findings
from ...artifacts.registry import noun
from ...core.data.checks import check_choice
from ...core.data.threads import block_threads
from ...ica.base import BaseICA
from ...quality.record import Quality
from ...viz.components import PANEL_WIDTHS
from ...viz.pictures import AFTER, BEFORE, page_style
from . import faults, figures, text
from .comparison import Comparison, compare
from .components import portraits
from .measures import LOWPASS, Evidence
from .methods import describe_methods
from .responses import responses


@block_threads()
def contents(
    before: Instance,
    after: Instance,
    ica: BaseICA,
    removal: str,
    notes: Iterable[str],
    reviewed: bool,
) -> dict[str, Any]:
    """Return the values of the templates; the arguments are those of ``write_report``."""
    check_choice("removal", removal, ("subtract", "wavelet"))
    comparison = compare(before, after, ica)
    before = comparison.recording.inst if comparison else settled(before)
    quality = _quality(ica, before)
    rows = text.component_rows(ica, _opinions(ica, comparison) if comparison else ())
    labels = {row.index: row.label for row in rows}
    evidence = Evidence(comparison, ica, labels, quality) if comparison else None
    info, spans = figures.placed_info(ica, before), faults.list_spans(before, quality)
    with page_style():
        maps, map_hint = figures.component_maps(ica, info)
        measured = _measured(evidence, info, spans) if evidence else None
        timeline = faults.timeline_chart(before, spans) if spans else None
    return {
        "ica": ica,
        "quality": quality,
        "noun": noun,
        "is_raw": is_raw(before),
        "notes": [notes] if isinstance(notes, str) else list(notes),
        "reviewed": reviewed,
        "recording": text.describe_recording(before, ica),
        "rows": rows,
        "summary": text.summary(rows),
        "not_found": text.not_found(ica),
        "cautions": text.cautions(ica, quality, rows, evidence),
        "remarks": list(text.remarks(ica, rows, removal)),
        "bad_channels": dict.fromkeys(before.info["bads"], "marked by you") | quality.bad_channels,
        "spans": spans,
        "fault_summary": faults.summary(quality, spans),
        "timeline": timeline,
        "maps": maps,
        "map_hint": map_hint,
        "measured": measured,
        "variance_removed": comparison.variance_removed if comparison else {},
        "details": text.details(before, ica, removal),
        "methods": describe_methods(ica, removal=removal, reviewed=reviewed),
        "layout": {"before": BEFORE, "after": AFTER, "panels": PANEL_WIDTHS},
    }


def _quality(ica: BaseICA, inst: Instance) -> Quality:
    return getattr(ica, "quality_", None) or Quality()


def _opinions(ica: BaseICA, comparison: Comparison) -> Findings:
    """Judge the components on which the ICA has no finding."""
    if len(ica.findings_) == ica.n_components_ or not comparison.before.any():
        return Findings()
    try:
        return ica.copy().find_artifacts(comparison.recording.inst, verbose="error")
    except (RuntimeError, ValueError):  # the data are too few or too broken to judge by
        return Findings()


def _measured(evidence: Evidence, info: mne.Info, spans: list[faults.Spans]) -> dict[str, Any]:
    """Return the numbers and the charts, the most telling first."""
    onsets = conditions(evidence.comparison.recording.inst)
    averages = figures.average_charts(evidence)
    spectra = figures.spectrum_charts(evidence, figures.is_posterior(info))
    shares = evidence.comparison.variance_removed
    return {
        "variance": {text.type_name(kind): share for kind, share in shares.items()},
        "line_noise": text.line_noise(evidence),
        "seconds": evidence.context.lengths.sum() / evidence.context.sfreq,
        "highpass": HIGHPASS,
        "lowpass": LOWPASS,
        "charts": [*averages[:2], *spectra[:1], *averages[2:], *spectra[1:]],
        "excerpt": figures.excerpt_chart(evidence),
        "responses": figures.response_charts(evidence, responses(evidence, onsets)),
        "spans": faults.span_charts(evidence, spans),
        "portraits": portraits(evidence, onsets),
    }
