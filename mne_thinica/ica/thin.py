"""Thin ICA on Raw and Epochs."""

from typing import Any

from ..core.data.whitened import Whitened
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options, solve
from .base import BaseICA


class ThinICA(BaseICA):
    """Extract only the sources that are wanted, as a :class:`mne.preprocessing.ICA`.

    The method is that of Cruces and Cichocki (2003). It needs no seed: the same data give the
    same components, with the same signs, in order of the variance that they explain.

    Parameters
    ----------
    n_components : int | float | None
        An integer is P, the number to extract out of the data's full rank N; it never truncates
        the PCA. ``None`` is all N or, with ``targets``, as many as they need. A float sets N by
        the share of the variance to keep, and extracts all of them.
    targets : str | array | list | dict | None
        Artifacts to ask for: ``"blink"``, ``"saccade"``, ``"eog"`` (both), ``"ecg"``,
        ``"line"``, ``"muscle"``, a channel's name, a time course, or a map on the fitted
        channels; ``"auto"`` is the eyes and the heart. They fill ``labels_``; a dict gives the
        labels to use. A target that is not there gets an empty label. With targets, the data are
        screened first, and the result is checked.
    contrast : "auto" | "sobi" | "jade" | "kurtosis" | Cumulants
        What makes a source stand out.
    extraction : "simultaneous" | "hierarchical"
        Treat all sources alike, or let each yield to those before it.
    rank : None | "info" | "full" | int | dict
        N, the dimension that is searched. ``None`` finds it from the data and from ``info``.
    noise_cov : mne.Covariance | None
        As in MNE, it only scales the sensors, which matters when ``rank`` or a float
        ``n_components`` truncates the PCA.
    fit_params : dict | None
        The remaining options of :func:`~mne_thinica.thin_ica`, its ``noise_cov`` among them.
    max_iter : int | "auto"
        The most iterations of each stage.
    rng, random_state : int | numpy.random.Generator | None
        The seed of :meth:`estimate_stability`. The fit uses none.
    allow_ref_meg : bool
        Whether MEG reference channels may be fitted.
    verbose : bool | str | int | None
        MNE's logging level.

    Attributes
    ----------
    filters_ : array, shape (n_components, n_channels)
        They give sources of unit variance from ``data - mean_``, in the order of ``ch_names``.
    patterns_ : array, shape (n_channels, n_components)
        What each source adds to the channels, in their own units.
    scores_ : array, shape (n_components,)
        The contrast of each component.
    rank_ : int
        N.
    converged_ : bool
        Whether every component has converged.
    history_ : array
        The total contrast at each iteration of the last stage.
    findings_ : Findings
        A score and a reason for each component that was asked for or judged.
    quality_ : Quality
        With ``targets``: the faults that were found, what is left of each artifact, and concerns.

    References
    ----------
    Cruces, S. and Cichocki, A. (2003). Combining blind source extraction with joint approximate
    diagonalization: thin algorithms for ICA. *Proceedings of ICA 2003*, 463-468.

    Examples
    --------
    >>> filtered = raw.copy().filter(1, None)
    >>> ThinICA(5).fit(filtered).n_components_
    5
    >>> ica = ThinICA(targets="blink").fit(filtered)
    >>> cleaned = ica.apply(raw.copy(), exclude=ica.labels_["blink"])
    """

    METHOD = "thinica"

    def _solve(
        self, data: Whitened, count: int, options: Options
    ) -> tuple[Solution, dict[str, Any]]:
        return solve(data, count, options), {}
