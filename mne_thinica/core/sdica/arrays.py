"""Sub-band ICA on arrays (Kopriva and Seršić 2008)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.linalg import Array
from ..data.segments import Segments
from ..data.threads import block_threads
from ..tica.arrays import conclude, prepare
from ..tica.contrasts.terms import Contrast
from ..tica.decomposition import Decomposition
from ..tica.solver import Options
from .bands import BandOptions, Selection, leaves_of
from .solver import InnerICA, solve_in_bands


@dataclass(frozen=True, eq=False)
class SubbandDecomposition(Decomposition):
    """P sources, and the bands that they were learnt on.

    Attributes
    ----------
    tree : structured array
        A record for each node: its ``level``, its edges ``fmin`` and ``fmax`` in cycles per sample
        (for pictures a pair each: down, and across), its ``dependence``, its ``weight`` from 0 to
        1, whether all of it was ``kept``, and whether it is a ``leaf``.

    Examples
    --------
    >>> result = subband_ica(np.random.default_rng(0).laplace(size=(3, 5000)))
    >>> float(result.bands["fmax"][-1]), float(result.bands["weight"].max())
    (0.5, 1.0)
    """

    tree: Array
    _selection: Selection = field(repr=False)

    @property
    def bands(self) -> Array:
        """The leaves of ``tree``, which tile the spectrum, in frequency order."""
        return leaves_of(self.tree)

    def transform(self, X: Any) -> Array:
        """Return the sources, with all their bands.

        Parameters
        ----------
        X : array, shape ([n_epochs,] n_channels, n_times) | (n_channels, height, width)
            Data on the channels of the fit.

        Returns
        -------
        array
            The same shape, with sources in place of channels.
        """
        if self._selection.kept.ndim == 1:
            return super().transform(X)
        X = _check_pictures(X)
        return super().transform(X.reshape(len(X), -1)).reshape(-1, *X.shape[1:])

    def rebuild(self, X: Any) -> Array:
        """Return mixtures or sources without the bands that were dropped.

        Parameters
        ----------
        X : array, shape (..., n_times) | (..., height, width)
            Any signals at the sampling rate of the fit, such as the data or ``transform(data)``.

        Returns
        -------
        array
            The signals without the bands of weight 0; the others keep their size.
        """
        X, ndim = np.asarray(X), self._selection.kept.ndim
        if X.ndim < ndim or X.size == 0:
            raise ValueError(f"X must hold samples on its last {ndim} axes, got shape {X.shape}.")
        X = X.astype(np.result_type(X, float))
        return X if self._selection.kept.all() else self._selection.rebuild(X)


@block_threads()
def subband_ica(
    X: Any,
    n_components: int | float | None = None,
    *,
    ndim: int = 1,
    bands: Any = None,
    wavelet: Any = "sym8",
    level: int | str = "auto",
    select: str = "auto",
    threshold: float = 0.05,
    decimated: bool = False,
    dependence: str = "cumulant",
    contrast: Contrast | InnerICA = "auto",
    rank: int | None = None,
    noise_cov: Any = None,
    verbose: Any = None,
    **solver_options: Any,
) -> SubbandDecomposition:
    """Separate sources on the frequency bands in which they are independent.

    By default each band has a weight, which is 0 where sources share a rhythm or a drift. Sources
    are then told apart by their spectra, under a model with noise at each sensor. Pictures, and
    mixtures that show no such noise, are separated by their tiles of time and frequency instead.

    Parameters
    ----------
    X : array, shape ([n_epochs,] n_channels, n_times) | (n_channels, height, width)
        The data, real or complex. No filter crosses from one epoch to the next.
    n_components : int | float | None
        P, as in :func:`thin_ica`. By default these are the best of a fit of all sources.
    ndim : 1 | 2
        Whether the channels hold time series or pictures.
    bands : list of (float, float) | None
        The bands to learn on, in cycles per sample from 0 to 0.5, with ``None`` for an open end.
        For pictures they are rings. By default ``select="auto"`` finds them.
    wavelet : str | pywt.Wavelet
        Any orthogonal wavelet. It shapes the tiles, or the nodes of the paper's rules. The model
        with sensor noise has ideal filters, so naming a wavelet selects the tiles.
    level : int | "auto"
        The depth of the tree, at most 10, or 5 for pictures. ``"auto"`` is at most 7, or 4 for
        pictures, and for the paper's rules splits a band only where that pays.
    select : "auto" | "node" | "threshold"
        ``"auto"`` weighs each band by the dependence that is left in it after separation, and by
        its level above the noise. The paper's rules score the mixtures: ``"node"`` keeps the
        least dependent node, and ``"threshold"`` the leaves under ``threshold``.
    threshold : float
        A share of the highest dependence in the tree, for ``select="threshold"``.
    decimated : bool
        Whether the paper's rules use the decimated tree, which is faster, or the shift-invariant.
    dependence : "cumulant" | "entropy"
        How the paper's rules estimate mutual information: by its Eq. 11, or by kernel densities.
    contrast : "auto" | "sobi" | "jade" | "kurtosis" | Cumulants | callable
        The inner ICA, which for any but ``"auto"`` runs on the filtered signals in place of our
        models. A function gets those signals, whitened and of shape (n_signals, n_samples), and
        returns at least P filters as rows.
    rank, noise_cov, verbose
        As in :func:`thin_ica`.
    **solver_options
        The other options of :func:`thin_ica`, such as ``extraction`` and ``max_iter``.

    Returns
    -------
    SubbandDecomposition
        Filters for the original data, patterns from the kept bands, and the bands.

    Raises
    ------
    ValueError
        If an option is given that the chosen rule or solver does not use.

    References
    ----------
    I. Kopriva and D. Seršić, "Wavelet packets approach to blind separation of statistically
    dependent sources", Neurocomputing 71 (2008), 1642–1655.

    Examples
    --------
    Three sources share a sine, each at its own phase. The band that holds it is left out:

    >>> rng = np.random.default_rng(0)
    >>> sources = rng.laplace(size=(3, 8000)) + 2 * np.sin(0.65 * np.arange(8000) + np.c_[:3])
    >>> bands = subband_ica(rng.normal(size=(3, 3)) @ sources).bands
    >>> float(bands["weight"][np.searchsorted(bands["fmax"], 0.65 / (2 * np.pi))])
    0.0
    """
    settings = BandOptions(ndim, wavelet, level, select, threshold, decimated, dependence, bands)
    inner = contrast if callable(contrast) else None
    options = Options("auto" if callable(contrast) else contrast, **solver_options)
    if ndim == 2:
        X = _check_pictures(X).swapaxes(0, 1)  # each row of the picture is a stretch
    whitening, data, count = prepare(Segments.from_array(X), n_components, rank, noise_cov, options)
    solution, selection = solve_in_bands(
        data, count, options.within(whitening), settings, inner, is_noisy=noise_cov is not None
    )
    result = conclude(solution, whitening, options)
    return SubbandDecomposition(**vars(result), tree=selection.table(), _selection=selection)


def _check_pictures(X: Any) -> Array:
    if (X := np.asarray(X)).ndim != 3:
        raise ValueError(
            f"With ndim=2, X must have shape (n_channels, height, width), got {X.shape}."
        )
    return X
