"""The whole job for one recording: screen, fit on a high-passed copy, verify, and clean."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from mne.utils import logger, verbose

from ..adapters.names import retype, types_by_name
from ..adapters.recordings import Instance, check_instance, is_raw
from ..artifacts.context import Context
from ..artifacts.detection import run_detectors
from ..artifacts.findings import Findings
from ..artifacts.registry import ICLABEL_THRESHOLD, NAMES
from ..artifacts.safety import is_spared
from ..artifacts.targets import is_auto, name_targets
from ..core.data.checks import check_choice
from ..core.data.threads import block_threads
from ..ica.base import BaseICA, check_estimator
from ..ica.fitting import decompose
from ..ica.thin import ThinICA
from ..ica.training import Training
from ..quality.record import warn_of
from ..quality.repair import check_repair, repair_recording
from .assessment import assess, assess_training, scope
from .preparation import (
    channels_to_fit,
    check_runs,
    check_threshold,
    high_passed_copy,
    split_targets,
)

_FOR_DETECTORS = 15  # blind components, for ICLabel or the user's detector to choose from


@verbose
def clean(
    inst: Instance,
    targets: Any = "auto",
    *,
    ica: BaseICA | None = None,
    fit_on: Instance | list[Instance] | None = None,
    removal: str = "subtract",
    repair: bool | str | Collection[str] = False,
    iclabel_threshold: float | None = None,
    verbose: Any = None,
) -> tuple[Instance, BaseICA]:
    """Remove artifacts from a recording, and check the result.

    Faulty channels and gross artifacts are found first, and not learnt on. The ICA is fitted on
    a copy that is high-passed at 1 Hz, and applied to the data as they are, so their band and
    their baseline stay. What remains in doubt is one :class:`CleaningWarning`.

    Parameters
    ----------
    inst : Raw | Epochs
        The data, which stay unchanged.
    targets : "auto" | str | array | callable | list | dict
        What to remove, as for :class:`ThinICA`, and also what ``"iclabel"`` or your own
        ``detector(ica, inst)`` finds among further, blind components. ``"auto"`` is the
        estimator's own targets if it has any. Otherwise it is the eyes, and the heart if there is
        an ECG lead or the data are MEG; in other EEG a heart-like component is labelled and kept,
        and nothing is removed from sEEG or ECoG.
    ica : ThinICA | SubbandICA | None
        An estimator to use, which stays unchanged too. One that is fitted is not fitted again:
        its own ``exclude`` is removed, and the targets that you name among its components.
    fit_on : Raw | Epochs | list | None
        Other data to fit on, such as the Raw behind the Epochs, or a list of runs.
    removal : "subtract" | "wavelet"
        As for :meth:`ThinICA.apply`.
    repair : bool | "channels" | "bursts" | list of str
        Whether to go on and interpolate faulty channels and pops, and subtract bursts of muscle
        and movement. ``ica.quality_.repairs`` lists every change. This is not linear, and cannot
        tell a seizure or a K-complex from a movement; see :doc:`/repair`.
    iclabel_threshold : float | None
        The probability that the target ``"iclabel"`` needs to remove a component; 0.8 by default.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    cleaned : Raw | Epochs
        A loaded copy of ``inst`` to which ``ica`` has been applied. A channel that was loaded as
        EEG but is named as an EOG, ECG, status or motion channel has that type now.
    ica : ThinICA | SubbandICA
        The fitted estimator, with ``labels_``, ``exclude``, ``findings_`` and ``quality_``.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> ica.quality_.concerns
    ()
    >>> cleaned, ica = clean(epochs, ["eog", "line"], fit_on=raw)
    >>> repaired, ica = clean(raw, repair=True)
    """
    check_instance(inst)
    check_choice("removal", removal, ("auto", "subtract", "wavelet"))
    repair = check_repair(repair)
    ica = fit_cleaning(
        inst if fit_on is None else fit_on, targets, ica, iclabel_threshold=iclabel_threshold
    )
    fitted = ica.quality_
    own = fitted if fit_on is None or fit_on is inst else assess(ica, inst)
    cleaned = apply_cleaning(ica, inst.copy().load_data(), removal)
    cleaned, own = repair_recording(cleaned, own, repair)
    concerns = tuple(dict.fromkeys([*own.concerns, *fitted.concerns]))
    ica.quality_ = replace(
        own, bad_channels=fitted.bad_channels | own.bad_channels, concerns=concerns
    )
    warn_of(ica.quality_)
    return cleaned, ica


def apply_cleaning(ica: BaseICA, inst: Instance, removal: str) -> Instance:
    """Clean loaded data in place, keeping their baseline, and give leads their true types."""
    # Subtraction keeps a baseline by itself, since the fitting copy's mean is zero.
    on_baseline = "reapply" if removal == "wavelet" and ica.exclude else "ignore"
    ica.apply(inst, removal=removal, on_baseline=on_baseline)
    return retype(inst, getattr(ica, "retyped_", {}))


@block_threads()
def fit_cleaning(
    runs: Instance | list[Instance],
    targets: Any = "auto",
    ica: BaseICA | None = None,
    *,
    trust_types: bool = False,
    n_spare: int = 0,
    iclabel_threshold: float | None = None,
) -> BaseICA:
    """Return a fitted estimator whose ``exclude`` holds the artifacts of one or several runs.

    With ``trust_types``, no channel is treated by its name. ``n_spare`` blind components are
    added and judged, for a reviewer to choose from, unless the estimator has a number of its own.
    The other arguments are those of :func:`clean`. The data may be on disk, and stay there.
    """
    runs = list(runs) if isinstance(runs, list | tuple) else [runs]
    check_runs(runs)
    ica = ThinICA() if ica is None else ica
    check_estimator(ica)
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
    training, named = high_passed_copy(
        runs, names, retyped, {} if keeps_choice else name_targets(targets)
    )
    if is_fitted:
        ica = ica.copy()
        _label(ica, training, named, is_auto(targets))
    else:
        spare = _FOR_DETECTORS if detectors else n_spare
        ica = _fit(ica, training, "auto" if is_auto(targets) else named, spare)
        ica.current_fit = "raw" if is_raw(runs[0]) else "epochs"
        if n_spare:
            _judge_the_rest(ica, training, "auto", threshold)
    ica.retyped_ = {name: kind for name, kind in retyped.items() if name not in names}
    if detectors:
        ica.exclude = sorted(
            {*ica.exclude, *_judge_the_rest(ica, training, detectors, threshold, is_choice=True)}
        )
    if is_fitted or detectors or not hasattr(ica, "quality_"):
        ica.quality_ = assess_training(ica, training)
    ica.quality_ = replace(ica.quality_, **scope(ica, runs))
    return ica


def _fit(template: BaseICA, training: Training, targets: Any, n_spare: int) -> BaseICA:
    """Fit a new estimator with the settings of another, and exclude its targets."""
    settings: dict[str, Any] = template.get_params() | {"targets": targets or None}
    context = Context(training.recording, np.ones(training.recording.info["nchan"]))
    if is_auto(targets) and context.is_intracranial:
        settings["targets"] = None
    if settings["targets"] is None and settings["n_components"] is None:
        settings["n_components"] = min(max(n_spare, 1), max(len(context.scales) // 2, 1))
    ica = type(template)(**settings)
    ica.n_pca_components = template.n_pca_components
    fit = decompose(replace(ica._settings(), n_spare=n_spare), training)
    ica._adopt(fit)
    ica.reject_ = None
    ica.exclude = sorted(
        {index for label in ica.labels_.keys() - fit.spared for index in ica.labels_[label]}
    )
    return ica


def _judge_the_rest(
    ica: BaseICA, training: Training, detectors: Any, threshold: float, *, is_choice: bool = False
) -> list[int]:
    """Add findings on the components that no target has taken, and return the artifacts."""
    labels, found, findings = run_detectors(
        detectors, ica, ica._unmixing(), ica.scales_, training.recording, threshold
    )
    taken = {index for indices in ica.labels_.values() for index in indices}
    rows = {row.component: row for row in findings}
    rows |= {
        row.component: row
        for row in ica.findings_
        if row.component in taken or row.component not in found
    }
    ica.findings_ = Findings(rows[index] for index in sorted(rows))
    for label, indices in labels.items() if is_choice else ():
        ica.labels_[label] = list(dict.fromkeys([*ica.labels_.get(label, []), *indices]))
    return found


def _label(ica: BaseICA, training: Training, targets: dict[str, Any], is_default: bool) -> None:
    """Add the targets among a fitted estimator's components to its ``exclude``."""
    wanted = [label for label in targets if label not in ica.labels_]
    if unknown := [label for label in wanted if label not in NAMES]:
        raise ValueError(
            f"The ICA is fitted already, and not for the targets {unknown}. Pass an unfitted one."
        )
    if wanted:
        _judge_the_rest(ica, training, wanted, ICLABEL_THRESHOLD, is_choice=True)
    if ica.exclude and (absent := [label for label in wanted if not ica.labels_.get(label)]):
        raise ValueError(
            f"The ICA is fitted already, and none of its components is {absent[0]!r}. Pass an "
            "unfitted one."
        )
    context = Context(training.recording, ica.scales_)
    removed = [label for label in targets if not (is_default and is_spared(label, context))]
    ica.exclude = sorted(
        {*ica.exclude, *(index for label in removed for index in ica.labels_.get(label, []))}
    )
