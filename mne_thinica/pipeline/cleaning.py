"""The whole job for one recording: fit, remove, verify and repair."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from mne.utils import verbose

from ..adapters.names import retype
from ..adapters.recordings import Instance, check_instance, is_raw, whole
from ..artifacts.registry import REMOVALS
from ..core.data.checks import check_choice
from ..core.data.threads import block_threads
from ..ica import applying, planning
from ..ica.base import BaseICA
from ..quality.record import Concern, warn_of
from ..quality.repair import check_repair, repair_recording
from ..removal.inspection import Inspection
from .assessment import assess, inspect_recording
from .fitting import fit_cleaning


@verbose
def clean(
    inst: Instance,
    targets: Any = "auto",
    *,
    ica: BaseICA | None = None,
    fit_on: Instance | list[Instance] | None = None,
    removal: str = "auto",
    repair: bool | str | Collection[str] = False,
    iclabel_threshold: float | None = None,
    verbose: Any = None,
) -> tuple[Instance, BaseICA]:
    """Remove artifacts from a recording, and check the result.

    Faulty channels and gross artifacts are found first, and not learnt on. The artifacts are found
    in a copy that is high-passed at 1 Hz, and removed from the data as they are, so their band and
    their baseline stay. A removal that would cost more brain signal than it gains is not made. What
    remains in doubt is one :class:`CleaningWarning`.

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
    ica : ThinICA | SubbandICA | mne.preprocessing.ICA | None
        An estimator to use, which stays unchanged too. One that is fitted is not fitted again:
        its own ``exclude`` is removed, and the targets that you name among its components. MNE's
        own ICA must be fitted, and comes back with the methods of ours.
    fit_on : Raw | Epochs | list | None
        Other data to fit on, such as the Raw behind the Epochs, or a list of runs.
    removal : "auto" | "subtract" | "wavelet"
        As for :meth:`ThinICA.apply`. By default each artifact goes only from the frequency bands
        that hold it.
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
    check_choice("removal", removal, REMOVALS)
    repair = check_repair(repair)
    is_own = fit_on is None or fit_on is inst
    ica, inspection, faults = fit_cleaning(
        inst if is_own else fit_on,
        targets,
        ica,
        removal=removal,
        iclabel_threshold=iclabel_threshold,
    )
    cleaned = clean_recording(
        inst, ica, inspection if is_own else None, removal, repair, faults=faults
    )
    warn_of(ica.quality_)
    return cleaned, ica


@block_threads()
def clean_recording(
    inst: Instance,
    ica: BaseICA,
    inspection: Inspection | None,
    removal: str,
    repair: bool | str | Collection[str] = False,
    *,
    lazily: bool = False,
    faults: dict[str, str] | None = None,
    questions: Iterable[Concern] = (),
) -> Instance:
    """Return a copy without ``ica.exclude``, and put its verification in ``ica.quality_``.

    The ``inspection`` of the fit serves if that was of this recording alone. With ``lazily``, a Raw
    on disk stays there. ``faults`` are the fit's bad channels, and ``questions``
    further concerns.
    """
    inspection = inspection or inspect_recording(ica, inst)
    lazily = lazily and is_raw(inst) and not inst.preload
    source = inst if lazily else inst.copy().load_data()
    plan = planning.plan(ica, source, applying.choose(ica, None, None, None), removal)
    if plan.removal == "bands" and not lazily:  # to be verified and removed, and filtered once
        plan = plan.held(whole(source, plan.picks).n_samples)
    quality = assess(ica, source, plan, inspection)
    del inspection
    cleaned = applying.apply_lazily(plan, source) if lazily else applying.apply(plan, source)
    cleaned, quality = repair_recording(
        retype(cleaned, getattr(ica, "retyped_", {})), quality, repair
    )
    others = {name: f"{reason} in the data of the fit" for name, reason in (faults or {}).items()}
    ica.quality_ = replace(
        quality,
        bad_channels=others | quality.bad_channels,
        concerns=(*quality.concerns, *questions),
    )
    return cleaned
