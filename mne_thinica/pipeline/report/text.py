"""The report's sentences: what was done, why, and what to look at before trusting it."""

import platform
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import scipy

from ... import __version__
from ...adapters.recordings import Instance, is_raw, settled
from ...adapters.text import counted, listed
from ...artifacts.findings import THRESHOLD, Finding
from ...artifacts.registry import ARTIFACTS, component_labels, members, noun
from ...ica.base import BaseICA
from ...ica.planning import labels_of
from ...quality.record import Quality
from ...removal.filters import owned_by
from ...removal.measure import BANDS
from .measures import Evidence

_TYPES = {"mag": "MEG mag", "grad": "MEG grad", "seeg": "sEEG", "ecog": "ECoG"}
_UNSTABLE = 0.7
_KEPT = 0.5  # of an artifact's average; less is left if it went with another one's components
_UNCHANGED = 0.99  # of a removed component's variance


@dataclass(frozen=True)
class Row:
    """What the page says of one component. ``label`` may be only what it looks like."""

    index: int
    label: str
    score: float | None
    reason: str
    is_removed: bool
    is_labelled: bool
    stability: float | None

    @property
    def name(self) -> str:
        """The component's name in MNE."""
        return f"ICA{self.index:03}"

    @property
    def kind(self) -> str:
        """What it is taken to be, in words."""
        if not self.label:
            return "not judged" if self.score is None else "unlabelled"
        return noun(self.label) if self.is_labelled else f"looks like {noun(self.label)}"


def type_name(ch_type: str) -> str:
    """Return a channel type's name in prose."""
    return _TYPES.get(ch_type, ch_type.upper())


def amount(value: float, unit: str) -> str:
    """Give a value to two digits, with its unit."""
    return f"{float(f'{value:.2g}'):g}\u00a0{unit}"


def component_rows(ica: BaseICA, opinions: Iterable[Finding]) -> list[Row]:
    """Describe every component: the removed ones first, then those that look like artifacts.

    ``opinions`` stand in where the ICA has no finding of its own.
    """
    findings = {finding.component: finding for finding in (*opinions, *ica.findings_)}
    labels = component_labels(ica.labels_)
    stability = getattr(ica, "stability_", [None] * ica.n_components_)
    rows = []
    for index in range(ica.n_components_):
        label, score, reason = labels.get(index, ""), None, ""
        if finding := findings.get(index):
            score, reason = finding.score, finding.reason
            if finding.label and (not label or finding.label in members(label.split("/")[0])):
                label = finding.label
        is_removed = index in ica.exclude
        rows.append(Row(index, label, score, reason, is_removed, index in labels, stability[index]))
    return sorted(rows, key=lambda row: (not row.is_removed, not row.label))


def summary(rows: list[Row]) -> str:
    """Say what was removed."""
    removed = [row for row in rows if row.is_removed]
    return f"Removed {_named(removed)}." if removed else "Nothing was removed."


def sought(ica: BaseICA) -> list[str]:
    """List the labels that were looked for, by the fit or afterwards. A group yields to members."""
    labels = [label for label in ica.labels_ if "/" not in label]
    return [label for label in labels if label in ARTIFACTS or not {*labels} & {*members(label)}]


def kept(ica: BaseICA, quality: Quality) -> list[str]:
    """List the artifacts that are still there because none of their components was removed."""
    labels = labels_of(ica)
    removed = {kind for i in ica.exclude for kind in members(labels.get(i, "").split("/")[0])}
    return [one for one, share in quality.left.items() if one not in removed and share > _KEPT]


def rank_left(ica: BaseICA, removal: str) -> int:
    """Return the rank of the cleaned data: each component that is subtracted whole takes one."""
    if removal == "wavelet":
        return ica.rank_
    bands = owned_by(getattr(ica, "removal_", ()), ica.exclude) if removal == "auto" else ()
    return ica.rank_ - len({*ica.exclude} - {int(i) for one in bands for i in one.owners})


def cautions(
    ica: BaseICA, quality: Quality, rows: list[Row], evidence: Evidence | None
) -> list[str]:
    """List what a reader should check: the verification's concerns, and then the choices made."""
    found: list[str] = list(quality.concerns)
    if ica.converged_ is not None and not ica.converged_:
        found.append(
            f"The fit did not converge in {counted(ica.n_iter_, 'iteration')}, so components may "
            "be mixtures. Raise max_iter, or ask for fewer components."
        )
    if not evidence:
        found.append("The cleaning could not be measured: all the data are bad or not finite.")
    elif _is_unchanged(evidence):
        found.append(
            "The cleaned data still hold the excluded components, so they are not this ICA's "
            "result. The verification is of the ICA; the charts are of the data as given."
        )
    removed = [row for row in rows if row.is_removed]
    if doubtful := [row for row in removed if row.score is not None and row.score < THRESHOLD]:
        found.append(f"Removed, though no detector sees an artifact there: {_names(doubtful)}.")
    if shaky := [row for row in removed if row.stability is not None and row.stability < _UNSTABLE]:
        found.append(f"Removed, though refits do not find it again: {_names(shaky)}.")
    return found


def _is_unchanged(evidence: Evidence) -> bool:
    comparison, exclude = evidence.comparison, list(evidence.ica.exclude)
    before = evidence.sources[exclude].var(axis=1)
    after = (evidence.ica.filters_[exclude].astype(np.float32) @ comparison.after).var(axis=1)
    return bool(before.any() and (after >= _UNCHANGED * before).all())


def remarks(ica: BaseICA, rows: list[Row], removal: str | None) -> Iterator[str]:
    """Say what is worth knowing, and is no fault."""
    if kept := [row for row in rows if row.label and not row.is_removed]:
        yield f"Kept, and so still in the data: {_named(kept)}."
    if removal == "bands":
        yield (
            "Each artifact went only from the frequency bands that hold it. With the saved ICA, "
            "plain MNE and EEGLAB subtract whole components, and so change more."
        )
    if removal == "wavelet":
        yield (
            "Wavelet removal is not linear: it takes only the large parts of each component, so "
            "cleaning an average would give another result."
        )
    if retyped := getattr(ica, "retyped_", {}):
        names = listed(f"“{name}” as {kind.upper()}" for name, kind in retyped.items())
        yield f"Loaded as EEG but treated by their names, and left uncleaned: {names}."


def line_noise(evidence: Evidence) -> str:
    """Say how much line noise the cleaned data hold."""
    if not (line := evidence.comparison.quality.line_noise):
        return ""
    row = evidence.ica.ch_names.index(line.channel)
    factor, unit = evidence.unit(row)
    share = f"{line.share:.0%}" if line.share >= 0.01 else "under 1%"
    return (
        f"Line noise at {line.frequency:g} Hz remains: {amount(factor * line.rms, unit)} RMS at "
        f"{line.channel}, and {share} of the cleaned "
        f'{type_name(evidence.types[row])} power. A notch filter or the target "line" '
        "removes it."
    )


def changes(quality: Quality) -> list[tuple[str, float, float, str]]:
    """Return each band's name, its change over all channels, and the largest with its channel."""
    rows = []
    for band, share in quality.changed.items():
        channel, largest = max(quality.changed_by_channel[band].items(), key=lambda item: item[1])
        rows.append((f"{band}, {BANDS[band][0]} to {BANDS[band][1]} Hz", share, largest, channel))
    return rows


def _named(rows: list[Row]) -> str:
    return listed(f"{row.name} ({row.kind})" for row in rows)


def _names(rows: list[Row]) -> str:
    return listed(row.name for row in rows)


def segment_seconds(inst: Instance) -> float:
    """Return the length of a Raw, or of one epoch."""
    return float((inst.n_times if is_raw(inst) else len(inst.times)) / inst.info["sfreq"])


def describe_recording(inst: Instance, ica: BaseICA) -> str:
    """Give the fitted channels, the rate and the length in one line."""
    counts, seconds = Counter(ica.info.get_channel_types()), segment_seconds(inst)
    channels = " + ".join(f"{count} {type_name(kind)}" for kind, count in counts.items())
    length = f"{seconds:.3g} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
    if not is_raw(inst):
        length = f"{counted(len(settled(inst).events), 'epoch')} of {length}"
    return f"{channels} channels · {inst.info['sfreq']:.5g} Hz · {length}"


def details(inst: Instance, ica: BaseICA, removal: str) -> dict[str, dict[str, str]]:
    """Return the tables that let someone repeat the cleaning."""
    retyped = getattr(ica, "retyped_", {})
    others = [name for name in inst.ch_names if name not in ica.ch_names]
    fitted = f"{ica.n_samples_:,} samples, high-passed at {ica.info['highpass']:g} Hz"
    data = {
        "Band": f"{inst.info['highpass']:g} to {inst.info['lowpass']:g} Hz",
        "Fitted on": fitted if ica.n_samples_ else "",
        "Rank at the fit": str(ica.rank_),
        "EEG at the fit": ica.reference_ or "",
        "Treated by name": ", ".join(f"{name} as {kind}" for name, kind in retyped.items()),
        "Channels left as they were": ", ".join(others),
    }
    settings = {"method": type(ica).__name__, "removal": removal}
    given = getattr(ica, "solver_", None) or ica.get_params()
    settings |= {name: brief(value) for name, value in given.items()}
    versions = {"mne-thinica": __version__, "MNE": mne.__version__, "NumPy": np.__version__}
    versions |= {"SciPy": scipy.__version__, "Python": platform.python_version()}
    data = {name: text for name, text in data.items() if text}
    return {"Data": data, "Settings": settings, "Versions": versions}


def brief(value: Any) -> str:
    """Give a setting's value in a few words."""
    if isinstance(value, np.ndarray):
        return f"array of shape {value.shape}"
    if isinstance(value, dict):
        parts = {key: brief(item) for key, item in value.items()}
        return listed([k if k == v else f"{k}: {v}" for k, v in parts.items()], 20) or "None"
    if isinstance(value, list | tuple):
        text = listed([brief(item) for item in value], 20)
        return f"({text})" if isinstance(value, tuple) else text
    return getattr(value, "__name__", str(value))
