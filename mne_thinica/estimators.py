"""The two methods as scikit-learn transformers. They need the extra ``sklearn``."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .core.data.linalg import Array
from .core.sdica.arrays import subband_ica
from .core.tica.arrays import thin_ica
from .core.tica.decomposition import Decomposition


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Takes scikit-learn's (n_samples, n_channels), or MNE's (n_epochs, n_channels, n_times)."""

    _decompose: ClassVar[Callable[..., Decomposition]]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the filters.

        Parameters
        ----------
        X : array, shape (n_samples, n_channels) | (n_epochs, n_channels, n_times)
            The data, with the samples in order of time.
        y : None
            Not used; scikit-learn's pipelines pass it.

        Returns
        -------
        self
            The fitted transformer.
        """
        X = validate_data(self, X, allow_nd=True, ensure_min_samples=2)
        self.decomposition_ = type(self)._decompose(X.T if X.ndim == 2 else X, **self.get_params())
        self.filters_ = self.components_ = self.decomposition_.filters
        self.mixing_, self.patterns_ = self.decomposition_.patterns, self.decomposition_.patterns.T
        self.mean_ = self.decomposition_.mean
        self.n_iter_ = max(self.decomposition_.n_iter, 1)
        self._n_features_out = len(self.filters_)
        return self

    def transform(self, X: Any) -> Array:
        """Return the sources.

        Parameters
        ----------
        X : array, shape (n_samples, n_channels) | (n_epochs, n_channels, n_times)
            Data on the channels of the fit.

        Returns
        -------
        array
            The same layout, with sources in place of channels.
        """
        check_is_fitted(self)
        X = validate_data(self, X, allow_nd=True, reset=False)
        transform = self.decomposition_.transform
        return transform(X.T).T if X.ndim == 2 else transform(X)

    def inverse_transform(self, X: Any) -> Array:
        """Return what sources add to the channels.

        Parameters
        ----------
        X : array, shape (n_samples, n_components) | (n_epochs, n_components, n_times)
            The sources.

        Returns
        -------
        array
            The same layout, with channels in place of sources and with the channels' means.
        """
        check_is_fitted(self)
        X = check_array(X, allow_nd=True)
        if X.ndim == 2:
            return X @ self.mixing_.T + self.mean_
        return self.mixing_ @ X + self.mean_[:, None]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


@dataclass(repr=False, eq=False)
class ThinICATransformer(_Transformer):
    """Thin ICA for scikit-learn's pipelines.

    Parameters
    ----------
    n_components, contrast, extraction, optimizer, projection, n_inner, init
        As in :func:`mne_thinica.thin_ica`.
    rank, noise_cov, max_iter, tol, orthogonal
        Likewise.

    Attributes
    ----------
    decomposition_ : Decomposition
        The whole result.
    components_, mixing_ : array
        Its filters and patterns, as scikit-learn names and shapes them.
    filters_, patterns_ : array, shape (n_components, n_channels)
        The same, as ``mne.decoding`` does.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).laplace(size=(2000, 5))
    >>> ThinICATransformer(2).fit_transform(X).shape
    (2000, 2)
    """

    _decompose = thin_ica

    n_components: int | float | None = None
    _: KW_ONLY
    contrast: Any = "auto"
    extraction: str = "simultaneous"
    optimizer: str = "auto"
    projection: bool = True
    n_inner: int = 1
    init: Any = "auto"
    rank: int | None = None
    noise_cov: Any = None
    max_iter: int | str = "auto"
    tol: float | str = "auto"
    orthogonal: bool | str = "auto"


@dataclass(repr=False, eq=False)
class SubbandICATransformer(_Transformer):
    """Sub-band ICA for pipelines, with the attributes of :class:`ThinICATransformer`.

    Parameters
    ----------
    n_components, bands, wavelet, level, select, threshold, decimated, dependence
        As in :func:`mne_thinica.subband_ica`; ``bands`` are in cycles per sample.
    contrast, extraction, rank, max_iter, tol
        Likewise.

    Examples
    --------
    >>> import numpy as np
    >>> epochs = np.random.default_rng(0).laplace(size=(20, 5, 200))
    >>> SubbandICATransformer(2, bands=[(0.01, 0.3)]).fit_transform(epochs).shape
    (20, 2, 200)
    """

    _decompose = subband_ica

    n_components: int | float | None = None
    _: KW_ONLY
    bands: Any = None
    wavelet: str = "sym8"
    level: int | str = "auto"
    select: str = "auto"
    threshold: float = 0.05
    decimated: bool = False
    dependence: str = "cumulant"
    contrast: Any = "auto"
    extraction: str = "simultaneous"
    rank: int | None = None
    max_iter: int | str = "auto"
    tol: float | str = "auto"
