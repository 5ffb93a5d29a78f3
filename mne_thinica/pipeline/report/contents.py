"""Everything that a report shows, measured and drawn, for the templates."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...adapters.events import conditions
from ...adapters.highpass import HIGHPASS, fitting_copy
from ...adapters.recordings import Instance, Recording, check_instance, is_raw, settled
from ...artifacts.findings import Findings
from ...artifacts.geometry import Geometry
from ...artifacts.judging import run_detectors
from ...artifacts.preparation import Subspace, prepare_sound
from ...artifacts.registry import noun
from ...core.data.linalg import Array
from ...core.data.threads import block_threads
from ...ica.base import BaseICA
from ...viz.components import PANEL_WIDTHS
from ...viz.pictures import AFTER, BEFORE, page_style
from ..fitting import labelled_estimator
from . import faults, figures, text
from .comparison import Comparison, compare
from .components import portraits
from .measures import LOWPASS, Evidence
from .methods import describe_methods, facts_of
from .responses import responses

_JUDGED_VALUES = 1_000_000  # of the components' courses
_LEAST_JUDGED_SECONDS = 45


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
    check_instance(before, "before")
    ica = labelled_estimator(ica, before)
    quality, comparison = compare(before, after, ica, removal)
    before = comparison.recording.inst if comparison else settled(before)
    rows = text.component_rows(ica, _opinions(ica, comparison) if comparison else ())
    labels = {row.index: row.label for row in rows}
    evidence = Evidence(comparison, ica, labels) if comparison else None
    info, spans = figures.placed_info(ica, before), faults.list_spans(before, quality)
    posterior = Geometry(info, np.ones(info["nchan"], bool)).posterior
    with page_style():
        maps, map_hint = figures.component_maps(ica, info)
        measured = _measured(evidence, posterior, spans) if evidence else None
        dipoles, dipole_chart = (
            figures.component_dipoles(ica, info, before, rows, measured["portraits"])
            if measured and measured["portraits"]
            else (None, None)
        )
        timeline = faults.timeline_chart(before, spans) if spans else None
    return {
        "ica": ica,
        "quality": quality,
        "noun": noun,
        "posterior": posterior,
        "is_raw": is_raw(before),
        "notes": [notes] if isinstance(notes, str) else list(notes),
        "reviewed": reviewed,
        "recording": text.describe_recording(before, ica),
        "rows": rows,
        "summary": text.summary(rows),
        "not_found": [noun(label) for label in text.sought(ica) if not ica.labels_[label]],
        "cautions": text.cautions(ica, quality, rows, evidence),
        "remarks": list(text.remarks(ica, rows, quality.removal)),
        "bad_channels": dict.fromkeys(before.info["bads"], "marked by you") | quality.bad_channels,
        "spans": spans,
        "kept": text.kept(ica, quality),
        "rank": text.rank_left(ica, removal),
        "changes": text.changes(quality),
        "fault_summary": faults.summary(quality, spans),
        "timeline": timeline,
        "maps": maps,
        "map_hint": map_hint,
        "dipoles": dipoles,
        "dipole_chart": dipole_chart,
        "measured": measured,
        "variance_removed": comparison.variance_removed if comparison else {},
        "details": text.details(before, ica, quality.removal or removal),
        "methods": describe_methods([facts_of(ica, quality, removal, reviewed)]),
        "layout": {"before": BEFORE, "after": AFTER, "panels": PANEL_WIDTHS},
    }


def _opinions(ica: BaseICA, comparison: Comparison) -> Findings:
    """Judge the components on which the ICA has no finding, on as much data as is quick."""
    unjudged = sorted({*range(ica.n_components_)} - {row.component for row in ica.findings_})
    recording, sfreq = comparison.recording, comparison.recording.info["sfreq"]
    if not unjudged or not comparison.before.any() or len(comparison.timeline) < 2 * sfreq:
        return Findings()
    most = max(_JUDGED_VALUES // len(unjudged), int(_LEAST_JUDGED_SECONDS * sfreq))
    sample = replace(recording.segments, spans=comparison.sound).limited(most, most // 4)
    if sample.n_samples <= sample.n_channels:
        return Findings()
    copy = fitting_copy([replace(recording, segments=sample)], {})
    prepared = prepare_sound(Recording.open(copy, np.arange(sample.n_channels)), Subspace())
    unmixing = ica._unmixing().pick(unjudged)
    findings = run_detectors("auto", ica, unmixing, prepared)[2]
    return Findings(replace(row, component=unjudged[row.component]) for row in findings)


def _measured(evidence: Evidence, posterior: Array, spans: list[faults.Spans]) -> dict[str, Any]:
    """Return the numbers and the charts, the most telling first."""
    onsets = conditions(evidence.comparison.recording.inst)
    averages = figures.average_charts(evidence)
    spectra = figures.spectrum_charts(evidence, posterior)
    shares = evidence.comparison.variance_removed
    return {
        "variance": {text.type_name(kind): share for kind, share in shares.items()},
        "line_noise": text.line_noise(evidence),
        "seconds": evidence.lengths.sum() / evidence.sfreq,
        "highpass": HIGHPASS,
        "lowpass": LOWPASS,
        "charts": [*averages[:2], *spectra[:1], *averages[2:], *spectra[1:]],
        "excerpt": figures.excerpt_chart(evidence),
        "responses": figures.response_charts(evidence, responses(evidence, onsets)),
        "spans": faults.span_charts(evidence, spans),
        "portraits": portraits(evidence, onsets),
    }
