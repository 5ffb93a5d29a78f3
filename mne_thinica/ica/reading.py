"""Reading a saved ICA as the class that saved it."""

from pathlib import Path
from typing import Any

from mne.utils import verbose

from . import storage
from .subband import SubbandICA
from .thin import ThinICA


@verbose
def read_ica(fname: str | Path, verbose: Any = None) -> Any:
    """Read an ICA from a ``-ica.fif`` file.

    Parameters
    ----------
    fname : path-like
        The file.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    ThinICA | SubbandICA | mne.preprocessing.ICA
        The class that was saved, with its settings, ``exclude`` and ``labels_``.
    """
    plain, state = storage.read(Path(fname).expanduser())
    if state is None:
        return plain
    cls = ThinICA if state["method"] == ThinICA.METHOD else SubbandICA
    return cls._restore(plain, state)
