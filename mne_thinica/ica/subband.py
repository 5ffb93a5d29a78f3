"""Sub-band ICA on Raw and Epochs."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from mne.preprocessing import ICA
from mne.utils import logger
from numpy.lib.recfunctions import append_fields

from ..core.data.linalg import Array
from ..core.data.segments import runs_of
from ..core.data.whitened import Whitened
from ..core.sdica.bands import BandOptions, Selection, leaves_of, unused_options
from ..core.sdica.emphasis import select_bands, weighted_points
from ..core.sdica.solver import check_wavelet_is_used, solve_in_bands, suits_tiles
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options
from ..viz.bands import plot_bands
from .base import BaseICA
from .fitting import Fit, FitSettings
from .methods import without_method


class SubbandICA(BaseICA):
    """A decomposition for the study of brain sources, learnt on weighted frequency bands.

    Sources are told apart by their spectra, under a model in which each sensor has noise of its
    own in each band. Drifts, mains and shared rhythms get no weight, so the data need no filter.
    The sources keep all their bands, and may correlate. The filters are the inverse of the
    patterns, so ``get_sources``, ``apply`` and plain MNE treat the result like any other ICA.

    Parameters
    ----------
    n_components, targets, extraction, rank, noise_cov, fit_params, max_iter
        As in :class:`ThinICA`. All components are fitted, and the best ``n_components`` kept.
    contrast : "auto" | "sobi" | "jade" | "kurtosis" | Cumulants | callable
        The inner ICA, which for any but ``"auto"`` runs on the filtered signals in place of our
        models. A function gets those signals, whitened and of shape (n_signals, n_samples), and
        returns filters as rows. It is not saved with the fit.
    bands : list of (float, float) | None
        The bands to learn on in Hz, such as ``[(1, 8), (13, 40)]``, with ``None`` for an open end.
        By default they are found from the data.
    wavelet, level, select, threshold, decimated, dependence
        How the bands are made and chosen, as in :func:`~mne_thinica.subband_ica`. The automatic
        level has bands of 0.65 to 1.3 Hz, if the segments are long enough. An option that would
        have no effect is refused.
    rng, random_state, allow_ref_meg, verbose
        As in :class:`ThinICA`.

    Attributes
    ----------
    tree_ : structured array
        A record for each node: its ``level``, its edges ``fmin`` and ``fmax`` in Hz, its
        ``dependence``, its ``weight`` from 0 to 1, whether all of it was ``kept``, and whether it
        is a ``leaf``.
    filters_, patterns_, scores_, rank_, converged_, history_, findings_
        As in :class:`ThinICA`. Patterns and scores come from the weighted bands. Under sensor
        noise, a score says how well the sensors determine the source, and is 0 for the components
        that only complete the space.

    References
    ----------
    P. Ablin, J.-F. Cardoso and A. Gramfort, "Spectral independent component analysis with noise
    modeling for M/EEG source separation", Journal of Neuroscience Methods 356 (2021), 109144.

    I. Kopriva and D. Seršić, "Wavelet packets approach to blind separation of statistically
    dependent sources", Neurocomputing 71 (2008), 1642–1655.

    Examples
    --------
    >>> from mne_thinica.simulation import simulate_raw
    >>> raw = simulate_raw(n_channels=19, duration=30).raw
    >>> ica = SubbandICA(bands=[(2, 30)]).fit(raw, verbose=False)
    >>> kept = ica.bands_[ica.bands_["kept"]]
    >>> round(kept["fmin"].min()), round(kept["fmax"].max())
    (2, 30)
    """

    METHOD = "subbandica"
    FITTED = (*BaseICA.FITTED, "tree_")

    @without_method
    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        targets: Any = None,
        contrast: Any = "auto",
        extraction: str = "simultaneous",
        bands: Any = None,
        wavelet: str = "sym8",
        level: int | str = "auto",
        select: str = "auto",
        threshold: float = 0.05,
        decimated: bool = False,
        dependence: str = "cumulant",
        rank: Any = None,
        noise_cov: Any = None,
        fit_params: dict[str, Any] | None = None,
        max_iter: int | str = "auto",
        rng: Any = None,
        random_state: Any = None,
        allow_ref_meg: bool = False,
        verbose: Any = None,
    ) -> None:
        self.bands = bands
        self.wavelet = wavelet
        self.level = level
        self.select = select
        self.threshold = threshold
        self.decimated = decimated
        self.dependence = dependence
        super().__init__(
            n_components,
            targets=targets,
            contrast=contrast,
            extraction=extraction,
            rank=rank,
            noise_cov=noise_cov,
            fit_params=fit_params,
            max_iter=max_iter,
            rng=rng,
            random_state=random_state,
            allow_ref_meg=allow_ref_meg,
            verbose=verbose,
        )

    @property
    def bands_(self) -> Array:
        """The leaves of ``tree_``, which tile the spectrum, in frequency order."""
        return leaves_of(self.tree_)

    def plot_bands(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot each band's weight and dependence against frequency in Hz.

        Parameters
        ----------
        axes : matplotlib.axes.Axes | None
            Where to draw; by default in a new figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        self._check_fitted()
        return plot_bands(self, axes=axes, show=show)

    def _band_options(self) -> BandOptions:
        return BandOptions(
            1,
            self.wavelet,
            self.level,
            self.select,
            self.threshold,
            self.decimated,
            self.dependence,
            self.bands,
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        check_wavelet_is_used(self._band_options(), self._is_tiled)

    @property
    def _is_noisy(self) -> bool:
        return self.fit_params.get("noise_cov") is not None

    @property
    def _is_tiled(self) -> bool:
        return suits_tiles(self._options()) and not (callable(self.contrast) or self._is_noisy)

    @property
    def NEEDS_HIGHPASS(self) -> bool:  # type: ignore[override]
        """Whether drifts would spoil the fit. Only the blind default finds its lower edge."""
        return self.select != "auto" or self.targets is not None

    def _options(self) -> Options:
        if not callable(self.contrast):
            return super()._options()
        judge = copy(self)  # the default contrast scores what a function finds
        judge.contrast = "auto"
        return judge._options()

    def _settings(self) -> FitSettings:
        return replace(super()._settings(), weigh=self._weigh)

    def _refit_settings(self) -> FitSettings:
        """Refit all components. That takes no longer, and a source may just miss the best few."""
        settings = self._settings()
        if self._is_tiled and isinstance(self.n_components, int) and not settings.targets:
            return replace(settings, subspace=replace(settings.subspace, n_components=None))
        return settings

    def _weigh(
        self, data: Whitened, is_guided: bool, has_blind: bool
    ) -> tuple[Callable[[Whitened], Array] | None, dict[str, Any]]:
        """Weigh the bands for the targets, and refuse the options that these cannot use."""
        options = self._band_options()
        unused = [] if has_blind else options.changed
        if is_guided:  # the default rule weighs the bands with ideal filters
            unused = [name for name in unused if name == "wavelet" and self.select == "auto"]
        if unused:
            raise ValueError(
                f"{unused[0]} has no effect on these targets alone. The bands' weights shape the "
                "filters of blinks, saccades and the heart, and a wavelet those of blind "
                "components. Leave it out, or ask for further components with n_components."
            )
        if not is_guided:
            return None, {}
        selection = select_bands(data, options)
        tree = selection.table(data.sfreq or 1.0)
        return partial(weighted_points, selection=selection), {"tree_": tree}

    def _solve(
        self, data: Whitened, count: int, options: Options
    ) -> tuple[Solution, dict[str, Any]]:
        inner = self.contrast if callable(self.contrast) else None
        solution, selection = solve_in_bands(
            data, count, options, self._band_options(), inner, is_noisy=self._is_noisy
        )
        return solution, {"tree_": selection.table(data.sfreq or 1.0)}

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        if not hasattr(self, "tree_"):  # only targets were fitted, and none that has events
            self.tree_ = Selection.whole(1).table(self.info["sfreq"])
        bands = self.bands_
        dropped = [
            f"{bands['fmin'][first]:.3g}-{bands['fmax'][last - 1]:.3g} Hz"
            for first, last in runs_of(~bands["kept"])
        ]
        logger.info(f"    Bands left out: {', '.join(dropped) or 'none'}")

    @classmethod
    def _restore(cls, plain: ICA, state: dict[str, Any]) -> Self:
        ica = super()._restore(plain, state)
        if "bands" not in state["settings"]:
            # Such a file has no weights, and may hold settings that had no effect on its fit.
            ica.__dict__.update({"bands": None} | unused_options(ica.select))
            if ica.select == "auto" and not (ica.contrast == "auto" and ica._is_tiled):
                ica.wavelet = BandOptions.wavelet
            ica.tree_ = append_fields(ica.tree_, "weight", 1.0 * ica.tree_["kept"], usemask=False)
        return ica
