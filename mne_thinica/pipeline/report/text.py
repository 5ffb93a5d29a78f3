"""The report's sentences: what was done, why, and what to look at before trusting it."""

import platform
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import scipy

from ... import __version__
from ...adapters.recordings import is_raw, settled
from ...artifacts.findings import THRESHOLD
from .measures import Evidence

EVENTS = {"blink": "blink", "saccade": "saccade", "ecg": "heartbeat"}
_LABELS = EVENTS | {"eog": "eye", "line": "line noise"}
_TYPES = {"mag": "MEG mag", "grad": "MEG grad", "seeg": "sEEG", "ecog": "ECoG"}
_ALPHA_CHANGE = 0.1
_VARIANCE_RISE = 0.05
_LINE_SHARE = 0.5
_BORDERLINE = 0.6
_ARTIFACT_LEFT = 0.3
_UNSTABLE = 0.7
_SHORT_SECONDS = 20


@dataclass(frozen=True)
class Row:
    """What the table says of one component."""

    index: int
    label: str
    score: float | None
    reason: str
    is_removed: bool
    peak: str
    stability: float | None


def type_name(ch_type: str) -> str:
    """Return a channel type's name in prose."""
    return _TYPES.get(ch_type, ch_type.upper())


def counted(number: int, noun: str) -> str:
    """Return a number with its noun."""
    return f"{number} {noun}{'s' * (number != 1)}"


def component_rows(ica: Any, evidence: Evidence | None) -> list[Row]:
    """Describe every component: the removed ones first, then the labelled ones."""
    findings = {finding.component: finding for finding in ica.findings_}
    # MNE's detectors add labels such as "eog/0/VEOG" beside the plain ones.
    plain_last = sorted(ica.labels_, key=lambda label: "/" not in label)
    labels = {index: label for label in plain_last for index in ica.labels_[label]}
    opinions = evidence.opinions if evidence else {}
    peaks = abs(ica.patterns_.T / ica.scales_).argmax(axis=1)
    stability = getattr(ica, "stability_", [None] * ica.n_components_)
    rows = []
    for index in range(ica.n_components_):
        label, score, is_removed = labels.get(index, ""), None, index in ica.exclude
        reason = "listed in labels_" if label else "chosen by you" if is_removed else "not judged"
        if (finding := findings.get(index)) and (finding.label or not (label or is_removed)):
            label, score, reason = finding.label, finding.score, finding.reason
        elif index in opinions:
            kind, verdict = opinions[index]
            likeness = f"like {_LABELS.get(kind, kind)}: {verdict.reason}"
            reason += f"; {likeness if verdict.holds else 'no detector takes it for an artifact'}"
            score = verdict.score
        label, peak = _LABELS.get(label, label), ica.ch_names[peaks[index]]
        rows.append(Row(index, label, score, reason, is_removed, peak, stability[index]))
    return sorted(rows, key=lambda row: (not row.is_removed, not row.label))


def summary(rows: list[Row]) -> str:
    """Say what was removed."""
    counts = Counter(row.label or "chosen by you" for row in rows if row.is_removed)
    if not counts:
        return "Nothing was removed."
    parts = _some([f"{label} ({count})" for label, count in counts.items()])
    return f"Removed {counted(counts.total(), 'component')}: {parts}."


def not_found(ica: Any) -> list[str]:
    """List what was sought in vain."""
    absent = [label for label, indices in ica.labels_.items() if not indices and "/" not in label]
    if {"blink", "saccade"} & ica.labels_.keys():
        absent = [label for label in absent if label != "eog"]
    return [_LABELS.get(label, label) for label in absent]


def cautions(ica: Any, rows: list[Row], evidence: Evidence | None, removal: str) -> list[str]:
    """List what a reader should check, the gravest first."""
    found = []
    if not ica.converged_:
        found.append(
            f"The fit did not converge in {counted(ica.n_iter_, 'iteration')}, so components may "
            "be mixtures. Raise max_iter, or ask for fewer components."
        )
    if evidence:
        found += _about_the_data(ica, evidence)
    else:
        found.append("The cleaning could not be measured: all the data are bad or not finite.")
    found += _about_the_components(rows, evidence)
    if removal == "wavelet" and ica.exclude:
        found.append(
            "Wavelet removal is not linear: it takes only the large parts of each component, so "
            "cleaning an average would give another result."
        )
    if retyped := getattr(ica, "retyped_", {}):
        listed = _some([f"“{name}” as {kind.upper()}" for name, kind in retyped.items()])
        found.append(f"Loaded as EEG but treated by their names, and left unchanged: {listed}.")
    return found


def _about_the_data(ica: Any, evidence: Evidence) -> Iterator[str]:
    if abs(change := evidence.alpha_change or 0) > _ALPHA_CHANGE:
        where = "at the back of the head" if evidence.is_posterior.any() else "on a typical channel"
        yield (
            f"Alpha power {where} {'fell' if change < 0 else 'rose'} by {abs(change):.0%}: the "
            "removed components may hold brain activity."
        )
    for kind, share in evidence.comparison.variance_removed.items():
        if share < -_VARIANCE_RISE:
            yield (
                f"{type_name(kind)} variance rose by {-share:.0%}: the ICA may not suit these "
                "data. Check that the reference and the sensors are those of the fit."
            )
    for average in evidence.averages:
        is_removed = set(evidence.components_of(average.kind)) & set(ica.exclude)
        if is_removed and average.left > _ARTIFACT_LEFT and average.stands_out:
            yield f"{average.left:.0%} of the average {EVENTS[average.kind]} is still there."
    line, share = evidence.line_noise
    if share > _LINE_SHARE:
        yield (
            f"Line noise at {line:g} Hz is {share:.0%} of the cleaned data's power, and can hide "
            'other artifacts from the fit. Filter it out first, or add "line" to the targets.'
        )
    if count := evidence.comparison.n_non_finite:
        yield (
            f"At least {counted(count, 'sample')} outside bad spans could not be cleaned, because "
            "of a NaN or an infinity."
        )
    if (seconds := ica.n_samples_ / ica.info["sfreq"]) < _SHORT_SECONDS:
        yield f"The fit had only {seconds:.2g} s of data, too little to find artifacts reliably."


def _about_the_components(rows: list[Row], evidence: Evidence | None) -> Iterator[str]:
    removed = [row for row in rows if row.is_removed]
    kept = [row for row in rows if row.label and not row.is_removed]
    if hearts := [row for row in kept if row.label == EVENTS["ecg"]]:
        is_doubtful = evidence and not evidence.context.has_meg and not evidence.ecg_leads
        if is_doubtful:
            kept = [row for row in kept if row not in hearts]
            yield (
                f"Heart-like but kept: {_listed(hearts)}. Without an ECG lead it might be "
                'epileptic activity. If it is the heart, add "ecg" to the targets.'
            )
    if kept:
        yield f"Labelled but kept, and so still in the data: {_listed(kept)}."
    scored = [(row, row.score) for row in removed if row.score is not None]
    if doubtful := [row for row, score in scored if score < THRESHOLD]:
        yield f"Removed, though no detector sees an artifact there: {_listed(doubtful)}."
    if narrow := [row for row, score in scored if THRESHOLD <= score < _BORDERLINE]:
        yield f"Removed on a score that only just passes: {_listed(narrow)}."
    if shaky := [row for row in removed if row.stability is not None and row.stability < _UNSTABLE]:
        yield f"Removed, though refits do not find it again: {_listed(shaky)}."
    if not removed and evidence and evidence.context.is_intracranial:
        yield "From implanted electrodes nothing is removed unless you name the targets."
    elif not removed and not any(row.label for row in rows):
        yield "No artifact was found or chosen. If the signal shows one, it is still in the data."


def describe_recording(inst: Any, ica: Any) -> str:
    """Give the fitted channels, the rate and the length in one line."""
    counts, sfreq = Counter(ica.info.get_channel_types()), inst.info["sfreq"]
    channels = " + ".join(f"{count} {type_name(kind)}" for kind, count in counts.items())
    seconds = (inst.n_times if is_raw(inst) else len(inst.times)) / sfreq
    length = f"{seconds:.3g} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
    if not is_raw(inst):
        length = f"{counted(len(settled(inst).events), 'epoch')} of {length}"
    return f"{channels} channels · {sfreq:.5g} Hz · {length}"


def details(inst: Any, ica: Any, removal: str) -> dict[str, dict[str, str]]:
    """Return the tables that let someone repeat the cleaning."""
    spans = Counter(inst.annotations.description if is_raw(inst) else [])
    bad_spans = [f"{name} ({n})" for name, n in spans.items() if name.upper().startswith("BAD")]
    retyped = getattr(ica, "retyped_", {})
    others = [name for name in inst.ch_names if name not in ica.ch_names]
    data = {
        "Band": f"{inst.info['highpass']:g} to {inst.info['lowpass']:g} Hz",
        "Fitted on": f"{ica.n_samples_:,} samples, high-passed at {ica.info['highpass']:g} Hz",
        "EEG at the fit": ica.reference_,
        "Bad channels": ", ".join(inst.info["bads"]),
        "Bad spans": _some(bad_spans, 20),
        "Treated by name": ", ".join(f"{name} as {kind}" for name, kind in retyped.items()),
        "Channels left as they were": ", ".join(others),
    }
    settings = {"method": type(ica).__name__, "removal": removal}
    settings |= {name: _brief(value) for name, value in ica.get_params().items()}
    versions = {"mne-thinica": __version__, "MNE": mne.__version__, "NumPy": np.__version__}
    versions |= {"SciPy": scipy.__version__, "Python": platform.python_version()}
    data = {name: text for name, text in data.items() if text}
    return {"Data": data, "Settings": settings, "Versions": versions}


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"array of shape {value.shape}"
    if isinstance(value, dict):
        parts = {key: _brief(item) for key, item in value.items()}
        return _some([k if k == v else f"{k}: {v}" for k, v in parts.items()], 20) or "None"
    if isinstance(value, list | tuple):
        return _some([_brief(item) for item in value], 20)
    return getattr(value, "__name__", str(value))


def _listed(rows: list[Row]) -> str:
    return f"component{'s' * (len(rows) > 1)} {_some([str(row.index) for row in rows])}"


def _some(items: list[str], most: int = 6) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most} more" * (len(items) > most)
