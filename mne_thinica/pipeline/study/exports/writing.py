"""Writing a recording, and reading it back before anyone relies on the file."""

import copy
import warnings
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA
from mne.utils import logger, verbose

from ....adapters.files import check_free, staged
from ....adapters.private import DerivedRaw, info_for_fif
from ....adapters.progress import Progress
from ....adapters.recordings import Instance, check_instance, is_raw
from ..reading import read_recording
from ..settings import require
from .brainvision import write_brainvision
from .edf import STEPS, check_edf, for_edf, write_edf
from .eeglab import check_eeglab, write_eeglab
from .sidecars import KINDS, sidecar, write_sidecars


@verbose
def export_eeglab(
    fname: str | Path, inst: Instance, ica: ICA, *, overwrite: bool = False, verbose: Any = None
) -> None:
    """Write a recording and its ICA as one EEGLAB dataset.

    EEGLAB rebuilds the data from the components that it keeps, so it needs one for each channel.
    The ICA's own come first, in their order, and the principal components of the rest follow.
    Those in ``exclude`` are marked for rejection. :func:`read_ica` reads the ICA back. EEGLAB
    subtracts whole components, so its result is that of ``removal="subtract"``, not of the default.

    What the format cannot hold, such as bad channels, goes into tables beside the file, which
    :func:`read_export` reads too. This needs the extra ``export``.

    Parameters
    ----------
    fname : path-like
        A name that ends in ``.set``.
    inst : Raw | Epochs
        EEG with the fitted channels, written as it is. To choose the components in EEGLAB, pass
        it uncleaned.
    ica : ThinICA | SubbandICA | mne.preprocessing.ICA
        The fitted estimator.
    overwrite : bool
        Whether to replace an existing file and its tables.
    verbose : bool | str | int | None
        MNE's logging level.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> export_eeglab("x.set", raw, ica)
    >>> read_ica("x.set").exclude == ica.exclude
    True
    """
    path = Path(fname).expanduser()
    check_instance(inst)
    if not isinstance(ica, ICA):
        raise TypeError(f"ica must be a fitted ICA, got {type(ica).__name__}.")
    if path.suffix != ".set":
        raise ValueError(f"fname must end in .set, got {path.name!r}.")
    require("eeglabio", "export", "EEGLAB's format")
    inst = inst if inst.preload else inst.copy().load_data()
    check_format(inst, "eeglab")
    tables = [sidecar(path, kind) for kind in KINDS]
    for file in (path, *tables):
        check_free(file, overwrite)
    with staged(path) as temporary:
        notes = write_recording(inst, temporary, ica)[2]
        stale = [table for table in tables if not temporary.with_name(table.name).exists()]
    for table in stale:
        table.unlink(missing_ok=True)
    for note in notes:
        logger.info(note)


def check_format(inst: Instance, fmt: str) -> None:
    """Refuse a format that cannot hold the recording."""
    if fmt != "fif" and "meg" in inst:
        raise ValueError(f"The format {fmt} cannot hold MEG sensors. Use fif.")
    if fmt not in ("fif", "eeglab") and not is_raw(inst):
        raise ValueError(f"The format {fmt} cannot hold Epochs. Use fif or eeglab.")
    if check := {"edf": check_edf, "eeglab": check_eeglab}.get(fmt):
        check(inst)


def write_recording(
    inst: Instance, path: Path, ica: ICA | None, *, double: bool = False, bids: bool = False
) -> tuple[Path, Instance, list[str]]:
    """Write a Raw or Epochs in the format of the path's extension, with the ICA if that can be.

    Return the file to open, which is ``path`` unless it is split under BIDS names, the recording
    as it is read back, and a note on each change and on each table that is kept beside it.
    """
    notes: list[str] = []
    if path.suffix == ".fif":
        path = _write_fif(inst, path, double, bids)
    elif path.suffix == ".set":
        notes = write_eeglab(inst, path, ica)
    elif path.suffix == ".edf":
        inst, notes = for_edf(inst)
        write_edf(inst, path)
    else:
        write_brainvision(inst, path)
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        if path.suffix == ".fif" and not is_raw(inst):
            back = mne.read_epochs(path, proj=False)  # loaded, or the file would stay open
        else:
            back = read_recording(path, {"allow_maxshield": "yes"} if path.suffix == ".fif" else {})
        _check_data(inst, back, path)
    return path, back, [*notes, *write_sidecars(inst, back, path, is_bids=bids)]


def _write_fif(inst: Instance, path: Path, double: bool, bids: bool) -> Path:
    inst = copy.copy(inst) if inst.preload else _showing_progress(inst)
    inst.info = info_for_fif(inst.info)
    naming = "bids" if bids else "neuromag"
    parts = inst.save(path, fmt="double" if double else "single", split_naming=naming)
    if len(parts) > 1 and max(map(ord, path.name)) > 255:
        raise ValueError(
            "The result needs several FIF files, which can only refer to each other by names "
            "in Latin-1. Rename the recording."
        )
    return Path(parts[0])


def _showing_progress(raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
    progress = Progress()

    def read(start: int, stop: int) -> np.ndarray:
        progress.say(f"writing the cleaned data: {start / raw.n_times:.0%}")
        return raw[:, start:stop][0]

    return DerivedRaw(raw, read)


def _check_data(inst: Instance, back: Instance, path: Path) -> None:
    """Refuse a file whose samples are not the recording's. Of a FIF file, the end is compared."""
    is_fif, is_edf = path.suffix == ".fif", path.suffix == ".edf"
    if is_raw(inst):
        part = {"start": max(inst.n_times - 256, 0) * is_fif, "stop": inst.n_times}
        # FIF leaves out the samples of a skipped acquisition.
        given = inst.get_data(**part, reject_by_annotation="NaN" if is_fif else None)
    else:
        part = {"item": slice(-1 if is_fif else 0, None)}
        given = inst.get_data(**part)
    if (read := back.get_data(**part)).shape != given.shape:
        raise RuntimeError(f"{path.name} reads back in the shape {read.shape}, not {given.shape}.")
    for index, kind in enumerate(inst.get_channel_types()):
        is_finite = np.isfinite(given[..., index, :])
        one, other = given[..., index, :][is_finite], read[..., index, :][is_finite]
        # EDF's header gives each channel's range in eight characters.
        slack = 3 * np.ptp(one) / STEPS + 1e-6 * abs(one).max() + 2e-10 if is_edf else 1e-37
        # Trigger codes that have changed are kept in a table.
        if kind != "stim" and not np.allclose(other, one, rtol=1e-6, atol=slack):
            name = inst.ch_names[index]
            raise RuntimeError(f"Channel {name!r} reads back from {path.name} with other values.")
