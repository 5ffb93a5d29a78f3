"""Fitting the ICA of a cleaning on one or several runs, and choosing its ``exclude``."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mne.utils import logger

from ..adapters.names import types_by_name
from ..adapters.private import in_double
from ..adapters.recordings import Instance, is_raw
from ..artifacts.findings import Findings
from ..artifacts.judging import run_detectors
from ..artifacts.preparation import Subspace, prepare_sound
from ..artifacts.prepared import IMPLANTED, Prepared
from ..artifacts.registry import ICLABEL_THRESHOLD, NAMES, component_labels
from ..artifacts.safety import is_spared
from ..artifacts.targets import AUTO, is_auto, name_targets
from ..core.data.threads import block_threads
from ..ica.base import BaseICA
from ..ica.choosing import judge_and_choose, too_costly
from ..ica.fitting import decompose
from ..ica.imported import ImportedICA, as_estimator
from ..ica.thin import ThinICA
from ..quality.screening import bad_channels
from ..removal.inspection import Inspection
from .assessment import inspect_prepared
from .preparation import channels_to_fit, check_runs, check_threshold, prepare_runs, split_targets

_FOR_DETECTORS = 15  # blind components, for ICLabel or the user's detector to choose from


class Fitted(NamedTuple):
    """A fitted estimator whose ``exclude`` holds the artifacts.

    The ``inspection`` is that of a lone run, and ``faults`` are the bad channels of any run.
    """

    ica: BaseICA
    inspection: Inspection | None
    faults: dict[str, str]


@block_threads()
def fit_cleaning(
    runs: Instance | list[Instance],
    targets: Any = "auto",
    ica: BaseICA | None = None,
    *,
    removal: str = "auto",
    trust_types: bool = False,
    n_spare: int = 0,
    iclabel_threshold: float | None = None,
) -> Fitted:
    """Fit an estimator on one or several runs, and exclude their artifacts.

    With ``trust_types``, no channel is treated by its name. ``n_spare`` blind components are
    added and judged, for a reviewer to choose from, unless the estimator has a number of its own.
    The other arguments are those of :func:`clean`. The data may be on disk, and stay there.
    """
    runs = list(runs) if isinstance(runs, list | tuple) else [runs]
    check_runs(runs)
    ica = ThinICA() if ica is None else as_estimator(ica, runs[0])
    is_fitted = ica.current_fit != "unfitted"
    keeps_choice = is_fitted and is_auto(targets) and bool(ica.exclude)
    targets, detectors = split_targets(
        ica.targets if is_auto(targets) and ica.targets is not None else targets
    )
    threshold = check_threshold(iclabel_threshold, detectors)
    retyped = {} if trust_types else types_by_name(runs[0].info)
    for name, ch_type in retyped.items():
        logger.info(f"Treating channel {name!r} as {ch_type} because of its name")
    names = ica.ch_names if is_fitted else channels_to_fit(runs, retyped, ica.allow_ref_meg)
    named, inspection = {} if keeps_choice else name_targets(targets), None
    if is_fitted:
        ica, (prepared, named) = ica.copy(), prepare_runs(runs, names, retyped, named, Subspace())
        _label(ica, prepared, named, is_auto(targets))
        if isinstance(ica, ImportedICA) and not ica.findings_:
            _name_components(ica, prepared)
    else:
        spare = _FOR_DETECTORS if detectors else n_spare
        is_implanted = bool({*runs[0].get_channel_types(names)} & {*IMPLANTED})
        wanted = (None if is_implanted else "auto") if is_auto(targets) else named or None
        ica = _unfitted(ica, wanted, min(max(spare, 1), max(len(names) // 2, 1)))
        prepared, named = prepare_runs(runs, names, retyped, named, ica._settings().subspace)
        ica.targets = named if isinstance(wanted, dict) else wanted
        inspection = _fit(ica, prepared, spare, removal)
        ica.current_fit = "raw" if is_raw(runs[0]) else "epochs"
        if spare or not inspection:  # the blind components were found in what the targets left
            prepared = prepare_sound(prepared.recording, Subspace(), prepared.origins)
        if n_spare:
            judged = run_detectors("auto", ica, ica._unmixing(), prepared)
            _add_findings(ica, *judged[1:])
    ica.retyped_ = {name: kind for name, kind in retyped.items() if name not in names}
    if detectors:
        ica.exclude = sorted({*ica.exclude, *_detect(ica, prepared, detectors, threshold)})
    if len(runs) == 1 and (detectors or not inspection):
        inspection = inspect_prepared(ica, prepared)
    faults = bad_channels([origin.screening for origin in prepared.origins])
    return Fitted(ica, inspection if len(runs) == 1 else None, faults)


def labelled_estimator(ica: Any, inst: Instance) -> BaseICA:
    """Return one of our estimators as it is, and MNE's as one of ours, with the same choice."""
    if (own := as_estimator(ica, inst)) is not ica:
        with suppress(RuntimeError, ValueError):  # data that cannot be judged still get a report
            _name_components(own, prepare_runs([inst], own.ch_names, {}, {}, Subspace())[0])
    return own


def _name_components(ica: BaseICA, prepared: Prepared) -> None:
    """Label the default artifacts among another solver's components, and exclude none."""
    labels, _, findings = run_detectors(list(AUTO), ica, ica._unmixing(), prepared)
    _add_labels(ica, labels, findings)


def _unfitted(template: BaseICA, targets: Any, n_blind: int) -> BaseICA:
    """Return a new estimator with the settings of another. Without targets it needs a number."""
    settings: dict[str, Any] = template.get_params() | {"targets": targets}
    if targets is None and settings["n_components"] is None:
        settings["n_components"] = n_blind
    ica = type(template)(**settings)
    ica.n_pca_components = template.n_pca_components
    return ica


def _fit(ica: BaseICA, prepared: Prepared, n_spare: int, removal: str) -> Inspection | None:
    """Fit an estimator, and exclude its targets."""
    settings = replace(ica._settings(), n_spare=n_spare, by_bands=removal != "subtract")
    fit = decompose(settings, prepared)
    ica._adopt(fit)
    ica.reject_ = None
    removed = ica.labels_.keys() - fit.spared
    ica.exclude = sorted({index for label in removed for index in ica.labels_[label]})
    return fit.inspection


def _add_findings(ica: BaseICA, found: list[int], findings: Findings) -> None:
    """Add findings on the components that no target has taken."""
    taken = {index for indices in ica.labels_.values() for index in indices}
    rows = {row.component: row for row in findings}
    rows |= {
        row.component: row
        for row in ica.findings_
        if row.component in taken or row.component not in found
    }
    ica.findings_ = Findings(rows[index] for index in sorted(rows))


def _detect(ica: BaseICA, prepared: Prepared, detectors: Any, threshold: float) -> list[int]:
    """Label the components by some detectors, and return those that are worth removing."""
    inst = partial(in_double, prepared.recording.inst)
    labels, chosen, findings = judge_and_choose(ica, prepared, inst, detectors, threshold)
    _add_labels(ica, labels, findings)
    return chosen


def _add_labels(ica: BaseICA, labels: dict[str, list[int]], findings: Findings) -> None:
    _add_findings(ica, [row.component for row in findings if row.label], findings)
    for label, indices in labels.items():
        ica.labels_[label] = list(dict.fromkeys([*ica.labels_.get(label, []), *indices]))


def _label(ica: BaseICA, prepared: Prepared, targets: dict[str, Any], is_default: bool) -> None:
    """Add the targets among a fitted estimator's components to its ``exclude``."""
    wanted = [label for label in targets if label not in ica.labels_]
    if unknown := [label for label in wanted if label not in NAMES]:
        raise ValueError(
            f"The ICA is fitted already, and not for the targets {unknown}. Pass an unfitted one."
        )
    if wanted:
        _detect(ica, prepared, wanted, ICLABEL_THRESHOLD)
    if ica.exclude and (absent := [label for label in wanted if not ica.labels_.get(label)]):
        raise ValueError(
            f"The ICA is fitted already, and none of its components is {absent[0]!r}. Pass an "
            "unfitted one."
        )
    removed = [label for label in targets if not (is_default and is_spared(label, prepared))]
    kinds = component_labels(ica.labels_)
    proposed = {index: kinds[index] for label in removed for index in ica.labels_.get(label, [])}
    reasons = too_costly(ica, prepared, proposed)
    ica.withheld_ = getattr(ica, "withheld_", {}) | {proposed[i]: one for i, one in reasons.items()}
    ica.exclude = sorted({*ica.exclude, *proposed.keys() - reasons.keys()})
