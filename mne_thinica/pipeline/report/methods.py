"""The paragraph that a paper's methods section needs, for one recording or a study."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from statistics import median
from typing import Any

import mne

from ... import __version__
from ...adapters.text import counted
from ...artifacts.registry import component_labels, noun
from ...core.data.checks import check_choice
from ...ica.base import BaseICA

Facts = Mapping[str, Any]

_METHODS = {
    "thinica": "Thin ICA (Cruces & Cichocki, 2003)",
    "subbandica": "sub-band ICA (Kopriva & Seršić, 2008) with the Thin ICA solver "
    "(Cruces & Cichocki, 2003)",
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
    ica: BaseICA | Iterable[BaseICA | Facts], *, removal: str = "subtract", reviewed: bool = False
) -> str:
    """Write the paragraph of a paper that describes a cleaning, followed by its references.

    It gives the versions, the settings and the counts. For several recordings each count is a
    median with its range, and a setting that differs is given with the recordings that had it.

    Parameters
    ----------
    ica : ThinICA | SubbandICA | list
        The fitted estimator whose ``exclude`` was removed, or one for each recording. The list
        may hold what :func:`~mne_thinica.pipeline.report.fit_facts` gives in their place.
    removal : "subtract" | "wavelet"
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
    paragraph = " ".join([*_procedure(fits), *_results(fits)])
    cited = [reference for key, reference in _REFERENCES.items() if key in paragraph]
    return "\n".join([paragraph, "", *cited])


def fit_facts(ica: BaseICA, *, removal: str = "subtract", reviewed: bool = False) -> dict[str, Any]:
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
    if not isinstance(ica, BaseICA):
        raise TypeError(f"ica must be a ThinICA or a SubbandICA, got {type(ica).__name__}.")
    ica._check_fitted()
    check_choice("removal", removal, ("subtract", "wavelet"))
    labels = component_labels(ica.labels_)
    removed = Counter(noun(labels.get(index, "other").split("/")[0]) for index in set(ica.exclude))
    return {
        "software": f"mne-thinica {__version__} and MNE-Python {mne.__version__}",
        "method": _METHODS.get(ica.METHOD, type(ica).__name__),
        "removal": removal,
        "reviewed": reviewed,
        "n_channels": len(ica.ch_names),
        "removed": dict(removed),
    }


def _procedure(fits: list[Facts]) -> Iterator[str]:
    yield (
        f"Artifacts were removed with {_setting(fits, 'method')}, using "
        f"{_setting(fits, 'software')} (Gramfort et al., 2013)."
    )


def _results(fits: list[Facts]) -> Iterator[str]:
    counts = [sum(fit["removed"].values()) for fit in fits]
    yield f"The number of components removed was {_spread(counts)}."


def _setting(fits: list[Facts], name: str) -> str:
    counts = Counter(fit[name] for fit in fits)
    if len(counts) == 1:
        return fits[0][name]
    return " or ".join(f"{value} in {counted(n, 'recording')}" for value, n in counts.items())


def _spread(values: list[float]) -> str:
    if min(values) == max(values):
        return f"{values[0]:g}"
    return f"a median of {median(values):g} (range {min(values):g} to {max(values):g})"
