"""The paragraph that a paper's methods section needs, for one recording or a study."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from inspect import signature
from statistics import median
from typing import Any

import mne

from ... import __version__
from ...adapters.text import counted
from ...artifacts.registry import ARTIFACTS, REMOVALS, component_labels, noun
from ...core.data.checks import check_choice
from ...ica.base import BaseICA
from ...ica.imported import ImportedICA, as_estimator
from ...ica.planning import labels_of, removal_done
from ...quality.record import Quality
from ...quality.repair.running import UNREPAIRED
from ...removal.filters import owned_by
from .faults import WHOLE_CHANNEL, covered_seconds
from .text import brief, kept, sought, type_name

Facts = Mapping[str, Any]

_BANDS = ("alpha", "beta", "gamma")
_EVENTS = [label for label, one in ARTIFACTS.items() if one.window]
_METHODS = {
    "thinica": "Thin ICA (Cruces & Cichocki, 2003)",
    "subbandica": "sub-band ICA (after Kopriva & Seršić, 2008) on the Thin ICA solver "
    "(Cruces & Cichocki, 2003)",
}
_OTHER_SOLVERS = {
    "fastica": "FastICA",
    "infomax": "Infomax ICA",
    "picard": "Picard ICA",
    "imported_eeglab": "an ICA from EEGLAB",
}
# Each is listed if the paragraph cites its key.
_REFERENCES = {
    "Cruces & Cichocki, 2003": "Cruces, S., & Cichocki, A. (2003). Combining blind source "
    "extraction with joint approximate diagonalization: Thin algorithms for ICA. 4th International "
    "Symposium on Independent Component Analysis and Blind Signal Separation, 463–468.",
    "Gramfort et al., 2013": "Gramfort, A., et al. (2013). MEG and EEG data analysis with "
    "MNE-Python. Frontiers in Neuroscience, 7, 267.",
    "Kopriva & Seršić, 2008": "Kopriva, I., & Seršić, D. (2008). Wavelet packets approach to blind "
    "separation of statistically dependent sources. Neurocomputing, 71, 1642–1655.",
    "Pion-Tonachini et al., 2019": "Pion-Tonachini, L., Kreutz-Delgado, K., & Makeig, S. (2019). "
    "ICLabel: An automated electroencephalographic independent component classifier, dataset, "
    "and website. NeuroImage, 198, 181–197.",
}


def describe_methods(
    ica: BaseICA | Iterable[BaseICA | Facts], *, removal: str = "auto", reviewed: bool = False
) -> str:
    """Write the paragraph of a paper that describes a cleaning, followed by its references.

    It gives the versions, the settings and the counts. For several recordings each count is a
    median with its range, and a setting that differs is given with the recordings that had it.
    The versions are those that run now, also for an estimator that was read from a file.

    Parameters
    ----------
    ica : ThinICA | SubbandICA | mne.preprocessing.ICA | list
        The fitted estimator whose ``exclude`` was removed, or one for each recording. The list
        may hold what :func:`~mne_thinica.pipeline.report.fit_facts` gives in their place.
    removal : "auto" | "subtract" | "wavelet"
        How the estimators' components were removed, which they do not record.
    reviewed : bool
        Whether a person chose the estimators' ``exclude``.

    Returns
    -------
    str
        The paragraph, an empty line, and a line for each reference.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> print(describe_methods(ica))

    For a study:

    >>> print(describe_methods([clean(raw)[1] for raw in raws]))
    """
    given: Iterable[Any] = ica if isinstance(ica, Iterable) else [ica]
    fits = [
        one if isinstance(one, Mapping) else fit_facts(one, removal=removal, reviewed=reviewed)
        for one in ([ica] if isinstance(ica, Mapping) else given)
    ]
    if not fits:
        raise ValueError("ica must hold at least one fitted estimator, got an empty list.")
    paragraph = " ".join(
        [*_procedure(fits), *_removals(fits), *_screening(fits), *_verification(fits)]
    )
    cited = [reference for key, reference in _REFERENCES.items() if key in paragraph]
    return "\n".join([paragraph, "", *cited])


def fit_facts(ica: BaseICA, *, removal: str = "auto", reviewed: bool = False) -> dict[str, Any]:
    """Return what :func:`~mne_thinica.describe_methods` needs of one recording's cleaning.

    Parameters
    ----------
    ica, removal, reviewed
        As for :func:`~mne_thinica.describe_methods`, for one estimator.

    Returns
    -------
    dict
        Settings and counts, which JSON can hold. They keep the versions that are running now.

    Examples
    --------
    >>> facts = [fit_facts(clean(raw)[1]) for raw in raws]
    >>> print(describe_methods(facts))
    """
    ica = as_estimator(ica)
    ica._check_fitted()
    check_choice("removal", removal, REMOVALS)
    return facts_of(ica, getattr(ica, "quality_", None), removal, reviewed)


def facts_of(ica: BaseICA, quality: Quality | None, removal: str, reviewed: bool) -> dict[str, Any]:
    """Do as :func:`fit_facts`, with a verification that need not be the estimator's own."""
    labels, kinds = component_labels(ica.labels_), labels_of(ica)
    removed = Counter(noun(kinds.get(i, "other").split("/")[0]) for i in sorted({*ica.exclude}))
    types = [type_name(kind) for kind in ica.info.get_channel_types(unique=True)]
    filters = owned_by(getattr(ica, "removal_", ()), ica.exclude)
    guided = {*ica.exclude} if ica.targets is not None else set()
    facts = {
        "software": f"mne-thinica {__version__} and MNE-Python {mne.__version__}",
        "method": _method(ica),
        "settings": _settings(ica),
        "types": _joined(sorted(types)),
        "highpass": float(ica.info["highpass"]),
        "targets": _joined(sorted(map(noun, sought(ica)))),
        "iclabel": next(
            filter(None, (row.features.get("threshold") for row in ica.findings_)), None
        ),
        "removal": (done := removal_done(ica, removal)),
        "by_events": any(row.label in _EVENTS for row in ica.findings_ if row.component in guided),
        "by_bands": removal != "subtract" and bool(filters),
        "by_lead": removal != "subtract" and any(one.lead for one in filters),
        "reviewed": bool(reviewed),
        "n_channels": len(ica.ch_names),
        "rank": int(ica.rank_),
        "n_components": int(ica.n_components_),
        "removed": dict(removed),
    }
    if not quality:
        return facts
    # A verification of other components says nothing about these.
    is_current = {*ica.exclude} == {*(labels if quality.exclude is None else quality.exclude)}
    is_current &= quality.removal in (None, done)
    verified = _verification_facts(quality, kept(ica, quality)) if is_current else {}
    return facts | _screening_facts(quality) | verified


def _method(ica: BaseICA) -> str:
    if isinstance(ica, ImportedICA):
        return _OTHER_SOLVERS.get(ica.solver_["method"], ica.solver_["method"])
    return _METHODS.get(ica.METHOD, type(ica).__name__)


def _settings(ica: BaseICA) -> str:
    """Give the estimator's arguments that differ from their defaults and change its result."""
    if isinstance(ica, ImportedICA):
        given = [f"{key} = {brief(value)}" for key, value in ica.solver_.items() if key != "method"]
        return ", ".join(given) or "settings that its file does not record"
    defaults = signature(type(ica)).parameters
    return ", ".join(
        f"{name} = {brief(value)}"
        for name, value in ica.get_params().items()
        if name not in ("targets", "n_components", "rng", "random_state")
        and brief(value) != brief(defaults[name].default)
    )


def _screening_facts(quality: Quality) -> dict[str, Any]:
    repairs = quality.repairs
    is_whole, is_lost = (repairs.description == k for k in (WHOLE_CHANNEL, UNREPAIRED))
    is_brief = ~is_whole & ~is_lost
    return {
        "n_bad_channels": len(quality.bad_channels),
        "bad_seconds": covered_seconds(quality.bad_spans.onset, quality.bad_spans.duration),
        "n_interpolated": len({name for names in repairs.ch_names[is_whole] for name in names}),
        "repaired_seconds": covered_seconds(repairs.onset[is_brief], repairs.duration[is_brief]),
    }


def _verification_facts(quality: Quality, spared: list[str]) -> dict[str, Any]:
    left = {label: share for label, share in quality.left.items() if label not in spared}
    return {
        "left": {noun(label): 100 * float(share) for label, share in left.items()},
        "kept": [noun(label) for label in spared],
        "alpha_change": None if quality.alpha_change is None else 100 * float(quality.alpha_change),
        "changed": {
            band: 100 * quality.changed[band] for band in _BANDS if band in quality.changed
        },
        "has_concerns": bool(quality.concerns),
    }


def _procedure(fits: list[Facts]) -> Iterator[str]:
    count = sum(bool(fit["removed"]) for fit in fits)
    verb, link = ("removed", "from") if count else ("sought", "in")
    scope = f" {link} {f'{count} of ' * (0 < count < len(fits))}{len(fits)} recordings"
    scope *= len(fits) > 1
    yield (
        f"Artifacts were {verb}{scope} with {_setting(fits, 'method')}, using "
        f"{_setting(fits, 'software')} (Gramfort et al., 2013)."
    )
    if len(fits) > 1:
        yield "Numbers that differ between recordings are medians, with their ranges."
    is_filtered = any(fit["highpass"] for fit in fits)
    band = f", high-passed at {_figure(fits, 'highpass', ' Hz')}" * is_filtered
    settings = _setting(fits, "settings", "the default settings")
    yield (
        f"The decomposition was fitted on {_figure(fits, 'n_channels')} {_setting(fits, 'types')} "
        f"channels of rank {_figure(fits, 'rank')}{band}, with {settings}, and gave "
        f"{_figure(fits, 'n_components', ' component(s)')}."
    )
    if any(fit["targets"] for fit in fits):
        yield f"The artifacts sought were: {_setting(fits, 'targets', 'none')}."
    # The facts that earlier releases kept of a study lack some of these keys.
    if count := sum(fit.get("by_events", False) for fit in fits):
        yield (
            f"The maps of blinks, saccades and heartbeats were estimated from their event-locked "
            f"averages{_in(count, fits)}. This is a second-order solution, as in denoising source "
            "separation (DSS), and assumes no independence."
        )
    if limits := [100 * fit["iclabel"] for fit in fits if fit["iclabel"]]:
        yield (
            f"ICLabel (Pion-Tonachini et al., 2019) classified the components"
            f"{_in(len(limits), fits)}, and took one for an artifact at a probability of "
            f"{_spread(limits, '%')} or more."
        )
    if count := sum(fit.get("is_shared", False) for fit in fits):  # which only a study knows
        yield f"The fit was shared between runs{_in(count, fits)}."
    if count := sum(fit["reviewed"] for fit in fits):
        yield f"A reviewer decided which components to remove{_in(count, fits)}."
    if count := sum(fit.get("by_bands", False) for fit in fits):
        yield (
            f"Each artifact that was found as a target was removed{_in(count, fits)} by a linear, "
            "zero-phase multichannel Wiener filter, learnt in each frequency band from the "
            "activity between the blinks and saccades. The eyes' main maps had a gain of 1 up to "
            "4 Hz."
        )
    if count := sum(fit.get("by_lead", False) for fit in fits):
        yield f"The rest of the heartbeat was regressed on the ECG lead{_in(count, fits)}."
    if count := sum(fit["removal"] == "subtract" and bool(fit["removed"]) for fit in fits):
        yield f"The components were subtracted at all frequencies{_in(count, fits)}."
    if count := sum(fit["removal"] == "wavelet" for fit in fits):
        yield (
            "Only the parts of the removed components that stood out from their background in a "
            f"wavelet transform were subtracted{_in(count, fits)}."
        )


def _removals(fits: list[Facts]) -> Iterator[str]:
    kinds = dict.fromkeys(kind for fit in fits for kind in fit["removed"])
    parts = [f"{kind} {_spread([fit['removed'].get(kind, 0) for fit in fits])}" for kind in kinds]
    total = _spread([sum(fit["removed"].values()) for fit in fits])
    yield f"The number of components removed was {total}{': ' * bool(parts)}{', '.join(parts)}."


def _screening(fits: list[Facts]) -> Iterator[str]:
    if not (checked := [fit for fit in fits if "n_bad_channels" in fit]):
        return
    yield (
        f"Automatic screening{_in(len(checked), fits)} found "
        f"{_figure(checked, 'n_bad_channels', ' bad channel(s)')} and "
        f"{_figure(checked, 'bad_seconds', ' s')} of bad data."
    )
    if repaired := [fit for fit in checked if fit["n_interpolated"] or fit["repaired_seconds"]]:
        yield (
            f"A repair{_in(len(repaired), fits)} interpolated "
            f"{_figure(repaired, 'n_interpolated', ' whole channel(s)')} and mended "
            f"{_figure(repaired, 'repaired_seconds', ' s')} of briefer faults."
        )


def _verification(fits: list[Facts]) -> Iterator[str]:
    if not (checked := [fit for fit in fits if "has_concerns" in fit]):
        return
    left = [
        f"{_spread([fit['left'][kind] for fit in checked if kind in fit['left']], '%')} of the "
        f"average {kind}"
        for kind in dict.fromkeys(kind for fit in checked for kind in fit["left"])
    ]
    if left:
        yield f"The cleaning left {_joined(left)}."
    for kind, count in Counter(kind for fit in checked for kind in fit.get("kept", ())).items():
        yield f"The {kind} artifact was found but not removed{_in(count, fits)}."
    if changes := [fit["alpha_change"] for fit in checked if fit["alpha_change"] is not None]:
        yield f"Posterior alpha power changed by {_spread(changes, '%')}."
    shares = [fit.get("changed", {}) for fit in checked if fit["removed"]]
    if parts := [
        f"{_spread([one[band] for one in shares if band in one], '%')} in the {band} band"
        for band in _BANDS
        if any(band in one for one in shares)
    ]:
        yield f"Between the artifacts, the RMS change over all channels was {_joined(parts)}."
    count = sum(fit["has_concerns"] for fit in checked)
    raised = f"a concern{_in(count, fits)}" if count else "no concern"
    yield f"The automatic checks raised {raised}."


def _in(count: int, fits: list[Facts]) -> str:
    """Say to how many recordings something applies, unless it does to all."""
    return f" in {count} of the {len(fits)} recordings" * (count < len(fits))


def _setting(fits: list[Facts], name: str, empty: str = "") -> str:
    counts = Counter(fit[name] or empty for fit in fits)
    if len(counts) == 1:
        return next(iter(counts))
    return " or ".join(f"{value} (in {counted(n, 'recording')})" for value, n in counts.items())


def _figure(fits: list[Facts], name: str, unit: str = "") -> str:
    return _spread([fit[name] for fit in fits], unit)


def _spread(values: list[float], unit: str = "") -> str:
    """Give the median with its unit, whose "(s)" marks a plural, and the range if there is one."""
    low, middle, high = (f"{round(pick(values), 1) + 0:g}" for pick in (min, median, max))
    unit = unit.replace("(s)", "s" * (middle != "1"))
    return f"{middle}{unit}" + f" ({low} to {high})" * (low != high)


def _joined(words: Iterable[str]) -> str:
    *most, last = list(words) or [""]
    return f"{', '.join(most)} and {last}" if most else last
