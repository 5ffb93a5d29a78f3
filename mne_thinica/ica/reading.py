"""Reading a saved ICA as the class that saved it."""

from pathlib import Path
from typing import Any

from mne.preprocessing import ICA
from mne.utils import verbose

from . import storage
from .base import BaseICA
from .eeglab import read_eeglab
from .methods import METHODS, estimator_class


@verbose
def read_ica(fname: str | Path, verbose: Any = None) -> ICA:
    """Read an ICA from a ``-ica.fif`` file, or from an EEGLAB dataset.

    Parameters
    ----------
    fname : path-like
        The file.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    ThinICA | SubbandICA | mne.preprocessing.ICA
        The class that was saved, with its settings, ``exclude`` and ``labels_``. A ``.set`` file
        gives MNE's class, and excludes the components that are marked for rejection.

    Examples
    --------
    >>> ica = ica.save("example-ica.fif", overwrite=True)
    >>> read_ica("example-ica.fif").exclude == ica.exclude
    True
    """
    if Path(fname).suffix.lower() == ".set":
        return read_eeglab(Path(fname).expanduser())
    plain, state = storage.read(Path(fname).expanduser())
    if state is None:
        return plain
    for method in METHODS:
        estimator_class(method)
    classes = [BaseICA]
    for cls in classes:  # users' subclasses count once they are imported
        if vars(cls).get("METHOD") == state["method"]:
            return cls._restore(plain, state)
        classes += cls.__subclasses__()
    raise ValueError(
        f"{fname} was saved by the method {state['method']!r}, which is not one of ours. Import "
        "the class that defines it first, or use mne.preprocessing.read_ica."
    )
