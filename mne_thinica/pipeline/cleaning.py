"""The whole job for one recording: fit on a high-passed copy, and clean the original."""

from typing import Any

import numpy as np
from mne.utils import logger, verbose

from ..adapters.highpass import fitting_copy
from ..adapters.names import types_by_name
from ..adapters.private import resolve_picks
from ..adapters.recordings import Recording, check_instance, is_raw
from ..artifacts.context import Context
from ..artifacts.detection import spared_labels
from ..artifacts.targets import NAMES, name_targets
from ..core.data.checks import check_choice
from ..ica.base import BaseICA
from ..ica.thin import ThinICA


@verbose
def clean(
    inst: Any,
    targets: Any = "auto",
    *,
    ica: Any = None,
    fit_on: Any = None,
    removal: str = "subtract",
    verbose: Any = None,
) -> tuple[Any, Any]:
    """Remove artifacts from a recording.

    The ICA is fitted on a copy that is high-passed at 1 Hz, and applied to the data as they are,
    so their band and their baseline stay. A channel that is loaded as EEG but named as an EOG,
    ECG, status or motion channel is treated by its name, and reported.

    Parameters
    ----------
    inst : Raw | Epochs
        The data, which stay unchanged.
    targets : "auto" | str | array | list | dict
        What to remove, as for :class:`ThinICA`. ``"auto"`` is the estimator's own targets if it
        has any. Otherwise it is the eyes, and the heart if there is an ECG lead or the data are
        MEG; in other EEG a heart-like component is labelled and kept, and nothing is removed from
        sEEG or ECoG.
    ica : ThinICA | SubbandICA | None
        An estimator to use, which stays unchanged too. One that is fitted is not fitted again:
        its own ``exclude`` is removed, or if that is empty, the targets among its components.
    fit_on : Raw | Epochs | list | None
        Other data to fit on, such as the Raw behind the Epochs, or a list of runs.
    removal : "subtract" | "wavelet"
        As for :meth:`ThinICA.apply`.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    cleaned : Raw | Epochs
        A loaded copy of ``inst`` to which ``ica`` has been applied.
    ica : ThinICA | SubbandICA
        The fitted estimator, with ``labels_``, ``exclude`` and ``findings_``.
    """
    check_instance(inst)
    check_choice("removal", removal, ("subtract", "wavelet"))
    ica = fit_cleaning(inst if fit_on is None else fit_on, targets, ica)
    return apply_cleaning(ica, inst.copy().load_data(), removal), ica


def apply_cleaning(ica: Any, inst: Any, removal: str) -> Any:
    """Clean loaded data in place, keeping their baseline."""
    # Subtraction keeps a baseline by itself, since the fitting copy's mean is zero.
    on_baseline = "reapply" if removal == "wavelet" and ica.exclude else "ignore"
    return ica.apply(inst, removal=removal, on_baseline=on_baseline)


def fit_cleaning(
    runs: Any, targets: Any = "auto", ica: Any = None, *, trust_types: bool = False
) -> Any:
    """Return a fitted estimator whose ``exclude`` holds the artifacts of one or several runs.

    With ``trust_types``, no channel is treated by its name. The other arguments are those of
    :func:`clean`. The data may be on disk, and stay there.
    """
    runs = list(runs) if isinstance(runs, list | tuple) else [runs]
    _check_runs(runs)
    ica = ThinICA() if ica is None else ica
    if not isinstance(ica, BaseICA):
        raise TypeError(f"ica must be a ThinICA or a SubbandICA, got {type(ica).__name__}.")
    is_fitted = ica.current_fit != "unfitted"
    if is_fitted and ica.exclude:
        return ica.copy()
    is_auto = isinstance(targets, str) and targets == "auto"
    if is_auto and ica.targets is not None:
        targets, is_auto = ica.targets, False
    retyped = {} if trust_types else types_by_name(runs[0].info)
    for name, ch_type in retyped.items():
        logger.info(f"Treating channel {name!r} as {ch_type} because of its name")
    names = ica.ch_names if is_fitted else _channels_to_fit(runs, retyped, ica.allow_ref_meg)
    named = name_targets(["eog", "ecg"] if is_auto else targets)
    copy, named = _high_passed(runs, names, retyped, named)
    picks = np.arange(len(names))
    context = Context(Recording.open(copy, picks), np.ones(len(names)))
    spared = spared_labels(context) if is_auto else set()
    if is_fitted:
        ica = ica.copy()
        _label(ica, copy, named)
    else:
        settings = ica.get_params()
        settings["targets"] = None if "eog" in spared else named
        if not settings["targets"] and settings["n_components"] is None:
            settings["n_components"] = 1
        ica = type(ica)(**settings).fit(copy, picks)
        ica.current_fit = "raw" if is_raw(runs[0]) else "epochs"
    ica.retyped_ = retyped
    ica.exclude = sorted({i for label in named.keys() - spared for i in ica.labels_.get(label, [])})
    if "ecg" in spared and ica.labels_.get("ecg"):
        logger.info(
            f'Keeping the heart-like components {ica.labels_["ecg"]}: ask for "ecg" to remove them'
        )
    return ica


def _check_runs(runs: list[Any]) -> None:
    if not runs:
        raise ValueError("fit_on holds no data.")
    for run in runs:
        check_instance(run, "fit_on")
    if len(rates := {run.info["sfreq"] for run in runs}) > 1:
        raise ValueError(f"Runs that share a fit need one sampling rate, got {sorted(rates)}.")


def _channels_to_fit(runs: list[Any], retyped: dict[str, str], allow_ref_meg: bool) -> list[str]:
    """Return the data channels that are good in every run."""
    unfit = {*retyped, *(name for run in runs for name in run.info["bads"])}
    names = [runs[0].ch_names[pick] for pick in resolve_picks(runs[0].info, None, allow_ref_meg)]
    if len(names := [name for name in names if name not in unfit]) < 2:
        raise ValueError(f"Cleaning needs at least two good data channels, got {names}.")
    return names


def _high_passed(
    runs: list[Any], names: list[str], retyped: dict[str, str], targets: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the fitting copy, and the targets with their time courses cut and filtered like it."""
    courses = {
        f"target: {label}": target
        for label, target in targets.items()
        if not isinstance(target, str) and target.size != len(names)
    }
    leads = {name: kind for name, kind in retyped.items() if kind in ("eog", "ecg")}
    asked = [target for target in targets.values() if isinstance(target, str)]
    copy = fitting_copy(runs, names, [*leads, *asked], courses)
    retype = {name: kind for name, kind in leads.items() if name in copy.ch_names[len(names) :]}
    copy.set_channel_types(retype, verbose="error")
    filtered = {key.removeprefix("target: "): copy.get_data(key)[0] for key in courses}
    return copy, targets | filtered


def _label(ica: Any, copy: Any, targets: dict[str, Any]) -> None:
    """Find the targets that a fitted estimator has no label for among its components."""
    wanted = [label for label in targets if label not in ica.labels_]
    if unknown := [label for label in wanted if label not in NAMES]:
        raise ValueError(
            f"The ICA is fitted already, and not for the targets {unknown}. Pass an unfitted one."
        )
    if wanted:
        ica.find_artifacts(copy, wanted)
