"""A saved ICA with the user's own exclusions."""

from mne.preprocessing import ICA

from ...ica.base import BaseICA
from ...ica.reading import read_ica
from .settings import Settings


def read_saved(settings: Settings) -> ICA:
    """Read the ICA, and replace its exclusions by the indices or labels in the settings."""
    ica = read_ica(settings.ica)
    if (settings.removal == "wavelet" or settings.repair) and not isinstance(ica, BaseICA):
        raise ValueError(
            f"{settings.ica} is MNE's own ICA, which can only be subtracted, with no repair."
        )
    is_reduced = ica.n_components_ < len(ica.ch_names)
    if ica.current_fit == "eeglab" and is_reduced and not ica.exclude and settings.exclude is None:
        raise ValueError(
            f"{settings.ica} marks no component for rejection, so nothing would be removed. Mark "
            "them in EEGLAB and save the dataset without removing them, or give --exclude."
        )
    if settings.exclude is not None:
        known = ica.labels_ | {str(index): [index] for index in range(ica.n_components_)}
        if unknown := [word for word in settings.exclude if word not in known]:
            raise ValueError(
                f"Cannot exclude {unknown[0]!r}: the ICA has the components 0 to "
                f"{ica.n_components_ - 1}, and the labels {sorted(ica.labels_)}."
            )
        ica.exclude = sorted({int(index) for word in settings.exclude for index in known[word]})
    return ica
